"""`--from RUN`: an earlier run's front as starting programs."""

from collections.abc import Sequence
from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.config.settings import AnySettings, GameSettings, StudySettings
from coevo.errors import BadInput
from coevo.records import INHERITED, Origin, Program, Role, Row, Score, Slot
from coevo.runs.run import Run, open


def inherit(earlier: PathLike | Run, settings: AnySettings) -> tuple[list[Row], dict[str, Origin]]:
    """What a new run with these settings takes from an earlier one.

    Returns:
        The facts `inherited`, with each program's role and source; and `origins`, by the programs' new ids.

    Raises:
        BadInput: The earlier run is of another kind or has no front, or the new one has no population to add to.
    """
    if isinstance(settings, StudySettings):
        raise BadInput(f"--from takes programs into a search, and a [{settings.kind}] has none")
    run = open(earlier)
    _require_fitting(run, settings)
    inherited = []
    origins = {}
    for index, program in enumerate(run.front):
        inherited.append({"role": program["role"], "source": program["source"]})
        origins[_slot(program["role"], index).id] = Origin(
            run=str(run.path.resolve()),
            program=program["id"],
            objectives=program["objectives"],
            origin=program["origin"],
        )
    return inherited, origins


def inherited_programs(inherited: Sequence[Row]) -> list[Program]:
    """The fact `inherited`, as programs that are yet to be measured."""
    return [
        Program(_slot(row["role"], index), {"": row["source"]}, (), INHERITED, Score())
        for index, row in enumerate(inherited)
    ]


def _slot(role: Role, index: int) -> Slot:
    return Slot(round=1, role=role, generation=0, index=index)


def _require_fitting(run: Run, settings: AnySettings) -> None:
    theirs = _kind(run.stored.settings)
    ours = _kind(settings)
    if theirs != ours:
        raise BadInput(f"--from: the run in {run.path} is {theirs}, and this experiment is {ours}")
    if isinstance(settings, GameSettings):
        for side in settings.game.sides:
            if settings.game.side(side).parents not in ("population", "mixture"):
                raise BadInput(f'--from adds to a population, so game.{side}.parents must be "population" or "mixture"')
    if not run.front:
        raise BadInput(f"--from: the run in {run.path} has no front yet")


def _kind(settings: AnySettings) -> str:
    if isinstance(settings, StudySettings):
        return f"a {settings.kind}'s"
    if isinstance(settings, GameSettings):
        return f"a game in {Path(settings.game.domain).name}"
    return f"a task on {Path(settings.task.seed).suffix or 'plain'} files"
