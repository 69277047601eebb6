"""`coevo promote`: the champion takes the live program's place, if it beats it on held-out cases."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from coevo.config.arguments import PathLike, confinement, overrides
from coevo.config.layers import nested
from coevo.config.revising import revise
from coevo.config.settings import GameSettings, TaskSettings
from coevo.errors import BadInput
from coevo.models.credentials import approve_named
from coevo.records import SUCCESS_RANGE, TASK_ROLE, FileChange, ProgramResult, Promotion, Row, pack, unpack
from coevo.runs import trust
from coevo.runs.contest import Contest, game_scores, task_scores
from coevo.runs.format import FILE_NAME
from coevo.runs.program_files import fixed_patterns, seed_path
from coevo.runs.progress import Display
from coevo.runs.run import Run, open
from coevo.runs.verdict import Verdict, verdict
from coevo.sandbox.workers import worker_count
from coevo.tasks.seeds import Seed
from coevo.tasks.versions import Versions, fingerprint

_Changes = dict[str, str | None]  # each changed file's new text, or None to remove it. A lone file's name is empty.


def promote(
    run: PathLike | Run,
    *,
    to: PathLike | None = None,
    program: str | None = None,
    undo: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    sandbox: bool = True,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Promotion:
    """Replace the live program with a run's champion, if that is better on held-out cases. The old version is kept.

    Args:
        run: A run or its folder. With `undo`, the live program's path may be given here instead.
        to: The live file or folder. By default the run's seed.
        program: The id of a program to promote in place of the champion.
        undo: Take the last promotion back.
        dry_run: Give the verdict, and change nothing.
        workers: Processes. By default one a core, up to 8.
        sandbox: False runs generated code unconfined.
        set: For an evaluator that asks the model, overrides of settings under `budget` or `model`.
        quiet: Show no progress.

    Returns:
        Its `status` is `promoted`, `refused`, `undone`, or after a dry run `qualified`.

    Raises:
        BadInput: The run is not trusted or has no held-out cases, or the live program cannot be replaced.
    """
    if undo:
        if program or dry_run:
            raise BadInput("--undo takes the last promotion back; leave out --program and --dry-run")
        return _undo(run, to)
    run = _open_trusted(run)
    versions = _versions(_seed_of(run) if to is None else to, will_change=not dry_run)
    champion = _champion(run, program)
    live = Seed.read(versions.live, "the live program", fixed_patterns(run.settings))
    as_scored = fingerprint(versions.live)
    source, changes = _as_promoted(run, champion, live, versions.live)
    result: Promotion = {
        "program": champion["id"],
        "live": str(versions.live),
        "kept": None,
        "status": "refused",
        "reason": "the champion is the live program already",
        "held_out": {},
    }
    if not changes:
        return result

    contest = Contest(live, champion["id"], source, confinement(sandbox), worker_count(workers))
    with Display(quiet) as display:
        display.stage("held-out cases")
        outcome = _judge(run, contest, overrides(set, {}), display)
    result["reason"] = outcome.reason
    result["held_out"] = outcome.table
    if outcome.table:
        result["seeds"] = outcome.seeds
    result["changes"] = _described(changes, live, is_folder="files" in champion)
    if outcome.better and dry_run:
        result["status"] = "qualified"
    elif outcome.better:
        result["status"] = "promoted"
        note = {"run": str(run.path.resolve()), **result}
        result["kept"] = str(versions.install(changes, as_scored, note))
    return result


def _undo(run: PathLike | Run, to: PathLike | None) -> Promotion:
    if to is None:
        to = _live_path(run)
    versions = _versions(to, will_change=True)
    kept, note = versions.undo()
    reason = f"restored the files in {versions.live} that {note.get('program')} had changed"
    return {"status": "undone", "reason": reason, "live": str(versions.live), "kept": str(kept)}


def _live_path(run_or_live: PathLike | Run) -> PathLike:
    if isinstance(run_or_live, Run) or Path(run_or_live, FILE_NAME).exists():
        return _seed_of(_open_trusted(run_or_live))
    return run_or_live


def _open_trusted(run: PathLike | Run) -> Run:
    run = open(run)
    if not run.stored.trusted:
        raise trust.refusal(run.path, "would have its evaluator run unconfined, and your files replaced")
    return run


def _seed_of(run: Run) -> str:
    path = seed_path(run.settings)
    if path is None:
        raise BadInput("this run has no seed of yours; name the live program with --to")
    return path


def _versions(path: PathLike, will_change: bool) -> Versions:
    """The history of the live program at `path`, once any promotion that was killed midway is settled."""
    live = Path(path).resolve()
    shipped = Path(str(files("coevo.experiments"))).resolve()
    if live.is_relative_to(shipped):
        raise BadInput(
            f"{live} ships with coevo; copy it with coevo new DIR --from EXPERIMENT, and name that with --to"
        )
    if not live.name:
        raise BadInput(f"{live} cannot be a live program")
    versions = Versions(live)
    versions.recover()
    if Path.cwd().is_relative_to(live) and will_change:
        raise BadInput(f"your working folder would be moved aside with the old version; leave {live} first")
    return versions


def _champion(run: Run, id: str | None) -> ProgramResult:
    champion = run.champion if id is None else run.program(id)
    if not champion["valid"]:
        raise BadInput(f"{champion['id']} cannot be promoted: {champion['reason']}")
    if champion["role"] in run.sides[1:]:
        raise BadInput(f"{champion['id']} cannot be promoted: it is of the side that tests the champion")
    return champion


def _as_promoted(run: Run, champion: ProgramResult, live: Seed, path: Path) -> tuple[str, _Changes]:
    """The source of the live program as it would become, and the changes that make it so."""
    is_folder = "files" in champion
    if is_folder != path.is_dir():
        raise BadInput(f"the champion is a {'folder' if is_folder else 'file'}, and {path} is not")
    if is_folder:
        return _folder_as_promoted(run, champion, live, path)
    if champion["source"] == live.source:
        return live.source, {}
    return champion["source"], {"": champion["source"]}


def _folder_as_promoted(run: Run, champion: ProgramResult, live: Seed, path: Path) -> tuple[str, _Changes]:
    """Only what search did to the seed is done to the live folder, so the user's edits to other files stay."""
    if run.path.resolve().is_relative_to(path):
        raise BadInput(f"the run lies inside {path}, and would be moved aside with it")
    seed = run.program(f"{champion['role']}-seed")["files"]
    evolved = champion["files"]
    before = unpack(live.source)
    for name in sorted(seed.keys() & evolved.keys()):
        if name.endswith(".py") and name not in before:
            raise BadInput(f"{path} is not the skill that the run began with: it lacks {name}")
    removed = seed.keys() - evolved.keys()
    after = {name: text for name, text in before.items() if name not in removed}
    after |= {name: text for name, text in evolved.items() if text != seed.get(name)}
    changes = {name: after.get(name) for name in sorted(before | after) if before.get(name) != after.get(name)}
    return pack(after), changes


def _described(changes: _Changes, live: Seed, is_folder: bool) -> dict[str, FileChange]:
    if not is_folder:
        return {live.file: "changed"}
    before = unpack(live.source)
    kinds: dict[str, FileChange] = {}
    for name, text in changes.items():
        if text is None:
            kinds[name] = "removed"
        elif name in before:
            kinds[name] = "changed"
        else:
            kinds[name] = "new"
    return kinds


def _judge(run: Run, contest: Contest, given: Row, display: Display) -> Verdict:
    settings = revise(run.stored.runnable_settings, given)
    approve_named(settings.model, nested(given))
    if isinstance(settings, GameSettings):
        objective = "success" if run.payoff_range == SUCCESS_RANGE else "payoff"
        live, champion = game_scores(contest, settings, objective)
        return verdict(live, champion, {objective: "max"}, weights={}, timings=())
    assert isinstance(settings, TaskSettings)
    live, champion = task_scores(contest, settings, run.path, display)
    weights = run.learned.get(TASK_ROLE, {}).get("elitist", {}).get("weights", {})
    # Diversity is relative to other programs, so one program alone has none.
    objectives = {name: direction for name, direction in settings.task.objectives.items() if name != "diversity"}
    return verdict(live, champion, objectives or settings.task.objectives, weights, settings.timings)
