"""`coevo export`: a run's programs and payoff matrix as ordinary files."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.config.files import writing
from coevo.config.settings import StudySettings
from coevo.errors import BadInput
from coevo.game.capabilities import Exports
from coevo.records import Row
from coevo.runs.capsule import contents, packed
from coevo.runs.progress import printable
from coevo.runs.record import record_of
from coevo.runs.run import Run, open
from coevo.runs.standalone import standalone
from coevo.runs.trust import Untrusted


def export(
    run: PathLike | Run,
    *,
    program: str | None = None,
    record: bool = False,
    capsule: bool = False,
    out: PathLike | None = None,
) -> list[Path]:
    """Write one program to a file, or to a folder the front, its tables and a game's archives and meta-policy.

    With a game and `out="NAME.py"`, only the meta-policy is written. It needs numpy, and not coevo. A `capsule` is an
    archive of one program, by default the champion, with its scores and lineage.
    """
    run = open(run)
    target = run.path / "export" if out is None else Path(out)
    files: Mapping[Path, str | bytes]
    if record and (program is not None or capsule):
        raise BadInput("a record is of the whole run; leave out --program and --capsule")
    if record:
        text = json.dumps(record_of(run), separators=(",", ":"), allow_nan=False) + "\n"
        files = {target / "record.json" if out is None or target.is_dir() else target: text}
    elif capsule:
        if target.suffix in (".tar", ".gz", ".tgz", ".zip") or target.is_file():
            raise BadInput(f"a capsule is named by its SHA-256, so --out must be a folder, not {target}")
        data = packed(run, program or run.champion["id"])
        files = {target / f"{hashlib.sha256(data).hexdigest()}.tar": data}
    elif program is not None and source_of(run, program):
        own, as_named = (
            _files(run, program),
            out is not None and (not target.is_dir() or "files" in run.program(program)),
        )
        files = {target / (name.partition("/")[2] if as_named else name): data for name, data in own.items()}
    elif "game" in run.settings and target.suffix == ".py":
        files = {target: standalone(run)}
    elif target.suffix and target.suffix == Path(run.settings.get("task", {}).get("seed", "")).suffix:
        raise BadInput(f"a whole run is exported to a folder, not to {target}; for one file add --program ID")
    else:
        whole = _task if "task" in run.settings else _game if "game" in run.settings else _study
        files = {target / name: text for name, text in whole(run).items()}
    return _write(files)


def save_artifacts(run: Run) -> None:
    """One that is there from before a resume stays, as the user may have edited it."""
    _write({run.path / name: text for name, text in _artifacts(run).items() if not (run.path / name).exists()})


def _write(files: Mapping[Path, str | bytes]) -> list[Path]:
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
                path.chmod(path.stat().st_mode | 0o100)
    return list(files)


def source_of(run: Run, program: str) -> str:
    row = run.program(program)
    if not row["source"]:
        raise BadInput(f"{program} has no source: {row['reason']}")
    return str(row["source"])


def _files(run: Run, *ids: str) -> dict[str, str | bytes]:
    """Each program's file, or its folder, under its id."""
    return {
        f"{id}/{name.partition('/')[2]}" if "/" in name else id + Path(name).suffix: data
        for id in ids
        for name, data in contents(run, id).items()
    }


def _artifacts(run: Run) -> dict[str, str]:
    """The files that the evaluator attached to any program, on the front or not, each set beside its program."""
    name = Path(run.settings.get("task", {}).get("seed", "")).name
    return {
        f"artifacts/{program.id}/{file}": text
        for program in run.stored.snapshot.programs
        if program.score.artifacts
        for file, text in {**{f: t for f, t in program.score.artifacts.items() if f != name}, **program.files}.items()
    }


def _task(run: Run) -> Mapping[str, str | bytes]:
    names, resources = list(run.objectives["program"]), run.resources
    again = {"fresh": run.fresh, "held_out": run.held_out}
    columns = [
        (split, name, key) for split in again if again[split] for name in names for key in ("value", "low", "high")
    ]
    scores = {(split, row["program"]): row["objectives"] for split, rows in again.items() for row in rows}
    failures = {f"{split} failures": {r["program"]: r["failures"] for r in own} for split, own in again.items() if own}
    front = [
        [
            p["id"],
            *map(p["objectives"].get, names),
            *(scores.get((split, p["id"]), {}).get(name, {}).get(key) for split, name, key in columns),
            *(counts.get(p["id"]) for counts in failures.values()),
        ]
        for p in sorted(run.front, key=lambda p: [p["objectives"][name] for name in names])
    ]
    used = [name for name in ("cpu_seconds", "memory_mb") if name not in names]
    programs = [
        [
            p["id"],
            p["generation"],
            p["operator"],
            " ".join(p["parents"]),
            p["reason"],
            *map(p["objectives"].get, names),
            *map(resources.get(p["id"], {}).get, used),
        ]
        for p in run.programs
    ]
    return {
        "front.csv": _csv(
            [["id", *names, *(f"{name} {split} {key}" for split, name, key in columns), *failures], *front]
        ),
        "programs.csv": _csv([["id", "generation", "operator", "parents", "reason", *names, *used], *programs]),
        "generations.csv": _generations(run.generations, names),
        **_files(run, *(program["id"] for program in run.front)),
        **_artifacts(run),
    }


def _generations(rows: Sequence[Row], names: Sequence[str]) -> str:
    plain = ["generation", "proposals", "valid", "hypervolume", "tokens", "gain_per_token"]
    columns = [(name, key) for name in names for key in ("best", "mean", "variance")]
    body = [[*map(row.get, plain), *(row[key][name] for name, key in columns)] for row in rows]
    return _csv([[*plain, *(f"{name} {key}" for name, key in columns)], *body])


def _game(run: Run) -> Mapping[str, str | bytes]:
    game, front = run.game, [program["id"] for program in run.front]
    ids, weights = game["environments"] + game["policies"], game["environment_weights"] + game["policy_weights"]
    weight = dict(zip(ids, weights, strict=True))
    programs = [run.program(id) for id in dict.fromkeys(ids + front)]
    names = list(dict.fromkeys(name for objectives in run.objectives.values() for name in objectives))
    rows = [
        [p["id"], p["role"], weight.get(p["id"]), p["id"] in front, p["scored_in"], *map(p["objectives"].get, names)]
        for p in programs
    ]
    heading = ["id", "role", "weight", "on_front", "scored_in", *names]
    payoff = [[id, *row] for id, row in zip(game["policies"], game["payoff"], strict=True)]
    return {
        **_meta_policy(run),
        "front.csv": _csv([heading, *(row for row in rows if row[0] in front)]),
        "payoff.csv": _csv([["policy", *game["environments"]], *payoff]),
        "programs.csv": _csv([heading, *rows]),
        **_files(run, *(program["id"] for program in programs)),
    }


def _meta_policy(run: Run) -> dict[str, str]:
    """Making it loads the domain. Someone else's run is exported without it, if that would run their code."""
    with suppress(Untrusted):
        if isinstance(run.stored.domain_spec(sandbox=True).load(), Exports):
            return {"meta_policy.py": standalone(run)}
    return {}


def _study(run: Run) -> dict[str, str]:
    if not run.trials:
        raise BadInput(f"the run in {run.path} has finished no trial yet")
    assert isinstance(run.stored.settings, StudySettings)
    tables = run.stored.settings.exports(run.trials)
    return {name: _csv([list(rows[0]), *(list(row.values()) for row in rows)]) for name, rows in tables.items()}


def _csv(rows: Iterable[Sequence[object]]) -> str:
    """A spreadsheet would take text that starts with a sign for a formula."""
    safe = [
        [re.sub(r"^(?=\s*[=+@-])", "'", printable(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    ]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(safe)
    return text.getvalue()
