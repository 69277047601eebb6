"""`coevo run`: from an experiment to a finished run."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, overload

from coevo.commands.conclusion import conclude
from coevo.commands.dry_run import preview
from coevo.config import copies, secrets
from coevo.config.arguments import PathLike, overrides
from coevo.config.experiment import Experiment, load
from coevo.config.layers import nested
from coevo.errors import BadInput
from coevo.models.credentials import approve_named
from coevo.models.ensemble import connect
from coevo.records import DryRun, Origin, Row
from coevo.runs.announcement import announcement
from coevo.runs.beginning import beginning, new_folder
from coevo.runs.execution import execute, start_engine
from coevo.runs.inheritance import inherit, inherited_programs
from coevo.runs.journal import StoreJournal
from coevo.runs.keeper import Keeper, refuse_keys_in_seed
from coevo.runs.preparation import WorkOptions, prepared
from coevo.runs.run import Run
from coevo.runs.sealing import settings_facts
from coevo.runs.store import Store


@overload
def run(
    experiment: PathLike,
    out: PathLike | None = None,
    *,
    seed: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    workers: int | None = None,
    from_: PathLike | Run | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    dry_run: Literal[False] = False,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run: ...
@overload
def run(
    experiment: PathLike,
    out: PathLike | None = None,
    *,
    seed: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    workers: int | None = None,
    from_: PathLike | Run | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    dry_run: Literal[True],
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> DryRun: ...
@overload
def run(
    experiment: PathLike,
    out: PathLike | None = None,
    *,
    seed: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    workers: int | None = None,
    from_: PathLike | Run | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    dry_run: bool,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run | DryRun: ...
def run(
    experiment: PathLike,
    out: PathLike | None = None,
    *,
    seed: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    workers: int | None = None,
    from_: PathLike | Run | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    dry_run: bool = False,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run | DryRun:
    """Run an experiment: search, score on held-out data, and write the figures and the report.

    Args:
        experiment: The name of a shipped one, a TOML file, or a folder of ours, OpenEvolve's or ShinkaEvolve's.
        out: A new or an empty folder for the run. By default `runs/EXPERIMENT-SEED`.
        seed: The run's, in place of the experiment's.
        model: `offline`, `manual`, `local`, `local:FILE`, `local:HUB_ID`, or the name of a server's model.
        base_url: An OpenAI-compatible server. By default OPENAI_BASE_URL.
        workers: Processes. By default one a core, up to 8.
        from_: An earlier run, whose front to start from.
        cluster: The address of a Dask scheduler, whose workers do the measuring.
        sandbox: False runs generated code unconfined.
        dry_run: Call no model and keep nothing, but give the first prompts and an estimate of the cost.
        set: Overrides of settings, as in `{"search.generations": 3}`.
        quiet: Show no progress.

    Returns:
        The run, also if its budget stopped it; or the result of a dry run.

    Raises:
        BadInput: A setting, file or argument is wrong.
        RunFailed: Something that the run depends on broke. What was stored can be resumed.
    """
    options = WorkOptions(workers, cluster, sandbox, quiet)
    given = overrides(set, {"seed": seed, "model.name": model, "model.base_url": base_url})
    loaded = load(experiment, given)
    folder = new_folder(out, f"{loaded.name}-{loaded.settings.seed}")
    if base_url and loaded.settings.model.offline:
        raise BadInput("--base-url needs --model NAME; without one the run would be offline")
    inherited, origins = ([], {}) if from_ is None else inherit(from_, loaded.settings)
    if dry_run:
        return preview(loaded, inherited_programs(inherited), options)
    _start(loaded, given, inherited, origins, folder, options)
    return conclude(Run(folder), options)


def _start(
    experiment: Experiment,
    given: Row,
    inherited: list[Row],
    origins: Mapping[str, Origin],
    folder: Path,
    options: WorkOptions,
) -> None:
    """Try everything of the user's, then create the run's folder, and then execute the plan."""
    settings = experiment.settings
    files = copies.files_of(settings.model_dump())  # before the evaluator has left any of its own
    keys = secrets.telling([*secrets.values(settings.model), *experiment.keys])
    refuse_keys_in_seed(settings.model_dump(), files, keys)
    approve_named(settings.model, nested(given))
    with prepared(settings, options) as (plan, display, watcher):
        assert watcher  # a new experiment is trusted
        for note in experiment.notes:
            display.say(note)
        with connect(settings.model, folder, display.say) as seats, closing(Store(folder)) as store:
            facts = settings_facts(settings)
            file_holds_secrets = experiment.keys or facts["sealed"]
            with beginning(store, plan):
                store.set(**facts, experiment=experiment.name, inherited=inherited, origins=origins)
                keeper = Keeper(store, facts, keys, display.say)
                keeper.begin(files, private=experiment.file if file_holds_secrets else None)
                keeper.follow(watcher)
            display.say(announcement(experiment.name, settings, folder, plan))
            engine = start_engine(settings, StoreJournal(store), seats, display, plan.proposals)
            execute(plan, inherited_programs(inherited), engine)
