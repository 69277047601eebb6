"""`--from RUN`: an earlier run's front as starting programs."""

from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.config.settings import AnySettings, GameSettings, StudySettings
from coevo.errors import BadInput
from coevo.records import INHERITED, Program, Row, Score, Slot
from coevo.runs.run import Run, open


def inherit(earlier: PathLike | Run, settings: AnySettings) -> tuple[list[Row], dict[str, Row]]:
    """The programs, and by their new ids where each came from."""
    if isinstance(settings, StudySettings):
        raise BadInput(f"--from takes programs into a search, and a [{settings.kind}] has none")
    run = open(earlier)
    theirs, ours = _kind(run.stored.settings), _kind(settings)
    if theirs != ours:
        raise BadInput(f"--from: the run in {run.path} is {theirs}, and this experiment is {ours}")
    if isinstance(settings, GameSettings) and any(
        settings.game.side(role).parents != "population" for role in settings.game.sides
    ):
        raise BadInput('--from adds to a population, so both sides need parents = "population"')
    if not run.front:
        raise BadInput(f"--from: the run in {run.path} has no front yet")
    programs, origins = [], {}
    for index, row in enumerate(run.front):
        slot = Slot(1, row["role"], 0, index)
        programs.append({"role": row["role"], "source": row["source"]})
        origins[slot.id] = {
            "run": str(run.path.resolve()),
            "program": row["id"],
            **{key: row[key] for key in ("objectives", "origin")},
        }
    return programs, origins


def restore(rows: list[Row]) -> list[Program]:
    return [
        Program(Slot(1, row["role"], 0, at), {"": row["source"]}, (), INHERITED, Score()) for at, row in enumerate(rows)
    ]


def _kind(settings: AnySettings) -> str:
    if isinstance(settings, StudySettings):
        return f"a {settings.kind}'s"
    if isinstance(settings, GameSettings):
        return f"a game in {Path(settings.game.domain).name}"
    return f"a task on {Path(settings.task.seed).suffix or 'plain'} files"
