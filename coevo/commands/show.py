"""`coevo show`: the state of a run."""

from coevo.config.arguments import PathLike
from coevo.records import RunResult
from coevo.runs.run import Run, open


def show(run: PathLike | Run) -> RunResult:
    """All that `coevo show --json` prints.

    Args:
        run: A run or its folder. It need not be finished.

    Raises:
        BadInput: The folder holds no run, or a damaged or a newer one.
    """
    run = open(run)
    facts = run.stored.facts
    return {
        "experiment": run.experiment,
        "status": run.status,
        "reason": run.reason,
        "version": facts["version"],
        "packages": facts["packages"],
        "sandbox": facts["sandbox"],
        "settings": run.settings,
        "usage": run.usage,
        "front": [program["id"] for program in run.front],
        "game": run.game if run.history else None,
        "objectives": run.objectives,
        "fresh": run.fresh,
        "held_out": run.held_out,
        "summary": run.summary,
        "generations": run.generations,
        "learned": run.learned,
        "programs": run.programs,
        "arms": run.arms,
        "trials": run.trials,
    }
