"""`coevo export`: a run's programs and tables as ordinary files."""

import hashlib
import json
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.config.files import writing
from coevo.config.settings import GameSettings, TaskSettings
from coevo.errors import BadInput
from coevo.game.capabilities import Exports
from coevo.runs import tables
from coevo.runs.capsule import capsule_of
from coevo.runs.program_files import files_of
from coevo.runs.replay_record import record_of
from coevo.runs.run import Run, open
from coevo.runs.standalone import standalone
from coevo.runs.trust import Untrusted

_Files = Mapping[Path, str | bytes]


def export(
    run: PathLike | Run,
    *,
    program: str | None = None,
    record: bool = False,
    capsule: bool = False,
    out: PathLike | None = None,
) -> list[Path]:
    """Write the front as source files, with tables; of a game also the archives and the meta-policy.

    Args:
        run: A run or its folder.
        program: Write only the program with this id.
        record: Write only one JSON file, from which the run can be replayed.
        capsule: Write only an archive of `program`, or else of the champion, with its scores and lineage.
        out: A folder, by default `export` in the run's. For one program or a record it may name the file. Of a game,
            `NAME.py` gets the meta-policy alone, which needs numpy and not coevo.

    Returns:
        The files.

    Raises:
        BadInput: One of them exists with other contents. Then none is written.
    """
    run = open(run)
    target = run.path / "export" if out is None else Path(out)
    names_a_file = out is not None and not target.is_dir()
    if record:
        if program is not None or capsule:
            raise BadInput("a record is of the whole run; leave out --program and --capsule")
        text = json.dumps(record_of(run), separators=(",", ":"), allow_nan=False) + "\n"
        return _write({target if names_a_file else target / "record.json": text})
    if capsule:
        return _write(_capsule(run, program, target))
    if program is not None:
        return _write(_one_program(run, program, target, is_chosen=out is not None))
    return _write(_whole_run(run, target))


def source_of(run: Run, id: str) -> str:
    """A program's source. Raises BadInput if the proposal held none."""
    program = run.program(id)
    if not program["source"]:
        raise BadInput(f"{id} has no source: {program['reason']}")
    return program["source"]


def save_artifacts(run: Run) -> None:
    """Write the artifacts into the run's folder. One from before a resume stays, as the user may have edited it."""
    files = {run.path / name: text for name, text in _artifacts(run).items()}
    _write({path: text for path, text in files.items() if not path.exists()})


def _capsule(run: Run, id: str | None, folder: Path) -> _Files:
    if folder.suffix in (".tar", ".gz", ".tgz", ".zip") or folder.is_file():
        raise BadInput(f"a capsule is named by its SHA-256, so --out must be a folder, not {folder}")
    data = capsule_of(run, id or run.champion["id"])
    return {folder / f"{hashlib.sha256(data).hexdigest()}.tar": data}


def _one_program(run: Run, id: str, target: Path, is_chosen: bool) -> _Files:
    """A target that the user has chosen becomes the program, unless that is a file and the target is a folder."""
    source_of(run, id)
    files = _programs(run, [id])
    is_folder = "files" in run.program(id)
    if is_chosen and (is_folder or not target.is_dir()):
        return {target / name.partition("/")[2]: data for name, data in files.items()}
    return {target / name: data for name, data in files.items()}


def _whole_run(run: Run, target: Path) -> _Files:
    settings = run.stored.settings
    files: Mapping[str, str | bytes]
    if isinstance(settings, GameSettings):
        if target.suffix == ".py":
            return {target: standalone(run)}
        programs = tables.notable_programs(run)
        files = {**_meta_policy(run), **tables.game_tables(run), **_programs(run, programs)}
    elif isinstance(settings, TaskSettings):
        if target.suffix and target.suffix == Path(settings.task.seed).suffix:
            raise BadInput(f"a whole run is exported to a folder, not to {target}; for one file add --program ID")
        front = [program["id"] for program in run.front]
        files = {**tables.task_tables(run), **_programs(run, front), **_artifacts(run)}
    else:
        files = tables.study_tables(run, settings)
    return {target / name: data for name, data in files.items()}


def _programs(run: Run, ids: Iterable[str]) -> dict[str, bytes]:
    """Each program's file or folder, named after its id."""
    files = {}
    for id in ids:
        for name, data in files_of(run.stored, id).items():
            _, slash, within_folder = name.partition("/")
            new_name = f"{id}/{within_folder}" if slash else id + Path(name).suffix
            files[new_name] = data
    return files


def _artifacts(run: Run) -> dict[str, str]:
    """The files that the evaluator attached to any program, on the front or not, each set beside its program."""
    seed_name = Path(run.settings.get("task", {}).get("seed", "")).name
    files = {}
    for program in run.stored.programs.values():
        if not program.score.artifacts:
            continue
        attached = {name: text for name, text in program.score.artifacts.items() if name != seed_name}
        for name, text in {**attached, **program.files}.items():
            files[f"artifacts/{program.id}/{name}"] = text
    return files


def _meta_policy(run: Run) -> dict[str, str]:
    """Making it loads the domain. Someone else's run is exported without it, if that would run their code."""
    with suppress(Untrusted):
        if isinstance(run.stored.domain_spec(sandbox=True).load(), Exports):
            return {"meta_policy.py": standalone(run)}
    return {}


def _write(files: _Files) -> list[Path]:
    contents = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    for path, data in contents.items():
        with writing(path):
            if path.exists() and path.read_bytes() != data:
                raise BadInput(f"{path} already exists with other contents; choose another --out")
    for path, data in contents.items():
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            if data.startswith(b"#!"):
                path.chmod(path.stat().st_mode | stat.S_IXUSR)
    return list(files)
