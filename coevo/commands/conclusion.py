"""What a run leaves beside its rows."""

from coevo.commands import analysis
from coevo.commands.export import save_artifacts
from coevo.runs.preparation import Where
from coevo.runs.run import Run


def conclude(run: Run, where: Where) -> Run:
    """Write a run's artifacts, figures and report, as its settings ask."""
    save_artifacts(run)
    if run.stored.settings.output.figures:
        analysis.plot(run, formats=["png"])
    if run.stored.settings.output.report:
        analysis.report(run, workers=where.workers, sandbox=where.sandbox)
    return run
