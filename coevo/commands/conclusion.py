"""The last step of `run`, `resume` and `replay`: the files that a run leaves beside its store."""

from coevo.commands import analysis
from coevo.commands.export import save_artifacts
from coevo.runs.preparation import WorkOptions
from coevo.runs.run import Run


def conclude(run: Run, options: WorkOptions) -> Run:
    """Write a run's artifacts, and its figures and report if its settings ask for them. Returns the run."""
    output = run.stored.settings.output
    save_artifacts(run)
    if output.figures:
        analysis.plot(run, formats=["png"])
    if output.report:
        analysis.report(run, workers=options.workers, sandbox=options.sandbox)
    return run
