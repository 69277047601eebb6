"""`coevo promote`: the champion takes the live program's place, if it beats it on held-out cases."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from coevo.config import experiment as _experiment
from coevo.config.arguments import PathLike, confinement, overrides
from coevo.config.layers import nested
from coevo.config.settings import GameSettings, TaskSettings
from coevo.errors import BadInput
from coevo.models.credentials import approve_named
from coevo.records import Row, pack, unpack
from coevo.runs import contest
from coevo.runs import trust as _trust
from coevo.runs.capsule import seed_of
from coevo.runs.format import FILE_NAME
from coevo.runs.progress import Display
from coevo.runs.run import Run, open
from coevo.sandbox.workers import worker_count
from coevo.tasks.seeds import Seed
from coevo.tasks.versions import Versions, fingerprint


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
) -> Row:
    """The `status` is promoted, refused, undone, or after a `dry_run` qualified. `kept` is the version that was live.

    `to` is the live file or folder, by default the run's seed. To `undo`, it may be given in place of the run.
    """
    if undo and (program or dry_run):
        raise BadInput("--undo takes the last promotion back; leave out --program and --dry-run")
    if undo and to is None and not isinstance(run, Run) and not Path(run, FILE_NAME).exists():
        to = run
    if (to is None or not undo) and not (run := open(run)).stored.trusted:
        raise _trust.refusal(run.path, "would have its evaluator run unconfined, and your files replaced")
    versions = Versions(_live(run, to))
    versions.recover()
    if Path.cwd().is_relative_to(versions.live) and not dry_run:
        raise BadInput(f"your working folder would be moved aside with the old version; leave {versions.live} first")
    if undo:
        kept, note = versions.undo()
        reason = f"restored the files in {versions.live} that {note.get('program')} had changed"
        return {"status": "undone", "reason": reason, "live": str(versions.live), "kept": str(kept)}
    run = open(run)
    champion = run.champion if program is None else run.program(program)
    if not champion["valid"] or champion["role"] in run.sides[1:]:
        raise BadInput(
            f"{champion['id']} cannot be promoted: {champion['reason'] or 'it is of the side that tests the champion'}"
        )
    live = Seed.read(versions.live, "the live program", seed_of(run.settings)[1])
    before, (challenger, changes) = fingerprint(versions.live), _challenger(run, champion, live, versions.live)
    result = {"program": champion["id"], "live": str(versions.live), "kept": None}
    if not changes:
        return result | {"status": "refused", "reason": "the champion is the live program already", "held_out": {}}
    with Display(quiet) as display:
        display.stage("held-out cases")
        found = _verdict(run, live, (champion["id"], challenger), set, confinement(sandbox), workers, display)
    old = unpack(live.source) if "files" in champion else {"": ""}
    kinds = {n: "removed" if text is None else "changed" if n in old else "new" for n, text in changes.items()}
    status = "refused" if not found.pop("better") else "qualified" if dry_run else "promoted"
    result |= found | {"status": status, "changes": {name or live.file: kind for name, kind in kinds.items()}}
    if status == "promoted":
        result["kept"] = str(versions.install(changes, before, found | {"run": str(run.path.resolve())} | result))
    return result


def _live(run: PathLike | Run, to: PathLike | None) -> Path:
    if (named := seed_of(open(run).settings)[0] if to is None else to) is None:
        raise BadInput("this run has no seed of yours; name the live program with --to")
    if (live := Path(named).resolve()).is_relative_to(Path(str(files("coevo.experiments"))).resolve()):
        raise BadInput(
            f"{live} ships with coevo; copy it with coevo new DIR --from EXPERIMENT, and name that with --to"
        )
    if not live.name:
        raise BadInput(f"{live} cannot be a live program")
    return live


def _challenger(run: Run, champion: Row, live: Seed, path: Path) -> tuple[str, dict[str, str | None]]:
    """The live program as it would become, and its files that change. Those that search left alone stay."""
    if ("files" in champion) != path.is_dir():
        raise BadInput(f"the champion is a {'folder' if 'files' in champion else 'file'}, and {path} is not")
    if "files" not in champion:
        return champion["source"], {"": champion["source"]} if champion["source"] != live.source else {}
    if run.path.resolve().is_relative_to(path):
        raise BadInput(f"the run lies inside {path}, and would be moved aside with it")
    old, seed, ours = unpack(live.source), run.program(f"{champion['role']}-seed")["files"], champion["files"]
    if lacking := sorted(name for name in seed.keys() & ours.keys() - old.keys() if name.endswith(".py")):
        raise BadInput(f"{path} is not the skill that the run began with: it lacks {lacking[0]}")
    new = {name: text for name, text in old.items() if name in ours or name not in seed}
    new |= {name: text for name, text in ours.items() if text != seed.get(name)}
    return pack(new), {name: new.get(name) for name in sorted(old | new) if old.get(name) != new.get(name)}


def _verdict(
    run: Run,
    live: Seed,
    challenger: tuple[str, str],
    given: Mapping[str, Any] | None,
    confine: bool,
    workers: int | None,
    display: Display,
) -> Row:
    settings, count = _experiment.revise(run.stored.runnable_settings, overrides(given, {})), worker_count(workers)
    approve_named(settings.model, nested(overrides(given, {})))
    if isinstance(settings, GameSettings):
        scores = contest.of_game(settings, [live.source, challenger[1]], confine, count)
        return contest.verdict(scores, {"success": "max"}, {}, ())
    assert isinstance(settings, TaskSettings)
    scores = contest.of_task(run, settings, live, challenger, confine, count, display)
    weights = run.learned.get("program", {}).get("elitist", {}).get("weights", {})
    objectives = {name: way for name, way in settings.task.objectives.items() if name != "diversity"}
    return contest.verdict(scores, objectives or settings.task.objectives, weights, settings.timings)
