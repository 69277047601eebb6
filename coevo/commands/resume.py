"""`coevo resume`: going on with a run, whatever stopped it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from coevo.commands.conclusion import conclude
from coevo.config import copies, secrets
from coevo.config.arguments import PathLike, overrides
from coevo.config.layers import nested
from coevo.config.revising import revise
from coevo.config.settings import AnySettings, TaskSettings
from coevo.errors import BadInput
from coevo.models.credentials import approve_named
from coevo.models.ensemble import connect
from coevo.records import Row
from coevo.runs import snapshot, trust
from coevo.runs.announcement import announcement
from coevo.runs.execution import execute, start_engine
from coevo.runs.inheritance import inherited_programs
from coevo.runs.journal import ResumedJournal
from coevo.runs.keeper import Keeper
from coevo.runs.packages import changed_since, installed_versions
from coevo.runs.plans import Plan
from coevo.runs.preparation import WorkOptions, needs_cage, prepared
from coevo.runs.relocation import Provenance, on_run_copies, scratch_root
from coevo.runs.run import Run
from coevo.runs.sealing import require_unsealed, settings_facts
from coevo.runs.store import Store
from coevo.runs.stored_run import StoredRun
from coevo.runs.task_plan import TaskPlan

_MOST_FILES_NAMED = 10


def resume(
    run: PathLike | Run,
    *,
    base_url: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run:
    """Go on with a run that was stopped, killed or failed. No stored reply is paid for again.

    Args:
        run: A run or its folder.
        base_url: The model server's address, if it has changed.
        workers: Processes. By default one a core, up to 8.
        cluster: The address of a Dask scheduler, whose workers do the measuring.
        sandbox: False runs generated code unconfined.
        set: Overrides that raise its budget or its length, or change a setting under `model`.
        quiet: Show no progress.

    Returns:
        The run as it stands afterwards.

    Raises:
        BadInput: The run is a replay or is going on already, or an override would change work that is stored.
        RunFailed: Something that the run depends on broke.
    """
    folder = run.path if isinstance(run, Run) else Path(run)
    options = WorkOptions(workers, cluster, sandbox, quiet)
    snapshot.check(folder)
    with closing(Store(folder)) as store:
        earlier = Run(folder)  # under the lock, so that nothing is added to it meanwhile
        if earlier.stored.facts.get("replay_of"):
            raise BadInput(f"the run in {folder} is a replay; resume the run that it replays")
        given = overrides(set, {"model.base_url": base_url})
        revised = revise(earlier.stored.unsealed_settings, given)
        if earlier.status == "finished" and revised == earlier.stored.unsealed_settings:
            return conclude(earlier, options)
        require_unsealed(revised, folder)
        approve_named(revised.model, nested(given))
        _go_on(earlier.stored, revised, store, options)
    return conclude(Run(folder), options)


def _go_on(run: StoredRun, revised: AnySettings, store: Store, options: WorkOptions) -> None:
    """Execute the run from the top, with a journal that has all it has done. Until `reopen`, nothing is written."""
    facts = run.facts
    edited = _edited_files(run)
    with ExitStack() as stack:
        settings, provenance = stack.enter_context(_on_unchanged_files(run, revised, edited))
        plan, display, watcher = stack.enter_context(prepared(settings, options, provenance))
        if isinstance(settings, TaskSettings) and needs_cage(settings, provenance):
            _require_same_seed_score(plan, run)
        seats = stack.enter_context(connect(settings.model, run.path, display.say))
        journal = ResumedJournal(store, run.snapshot)

        store.reopen()
        new_facts = settings_facts(revised)
        if provenance.trusted:
            trust.remember(facts | new_facts)
        held_throughout = {name: holds and facts["sandbox"][name] for name, holds in plan.protections.items()}
        store.set(**new_facts, sandbox=held_throughout)
        if watcher:
            keys = secrets.telling(secrets.values(settings.model))
            Keeper(store, facts | new_facts, keys, display.say, provenance.root).follow(watcher)

        display.say(announcement(facts["experiment"], settings, run.path, plan))
        display.say(f"Resuming with {len(run.programs):,} programs and {len(journal.replies):,} replies stored.")
        for note in _notes(facts, edited):
            display.say(note)
        engine = start_engine(settings, journal, seats, display, plan.proposals)
        execute(plan, inherited_programs(facts["inherited"]), engine)


def _edited_files(run: StoredRun) -> list[str]:
    if run.trusted:
        return copies.changed(run.facts)
    # It may come from another machine, where it is no news that a file is missing.
    present = [entry for entry in run.facts["files"] if Path(entry["path"]).is_file()]
    return [entry["path"] for entry in present if copies.has_changed(entry)]


@contextmanager
def _on_unchanged_files(
    run: StoredRun, settings: AnySettings, edited: list[str]
) -> Iterator[tuple[AnySettings, Provenance]]:
    """Settings that lead to the original files if the run is trusted and none is edited, and else to its copies."""
    trusted = run.trusted
    if trusted and not edited:
        yield settings, Provenance(run.path, trusted)
        return
    with scratch_root() as root:
        provenance = Provenance(run.path, trusted, root)
        yield on_run_copies(settings, run.facts, provenance), provenance


def _require_same_seed_score(plan: Plan, run: StoredRun) -> None:
    """A confined evaluator may score otherwise, for want of a variable or a file."""
    assert isinstance(plan, TaskPlan)
    then = run.snapshot.scores.get(1, {}).get("program-seed")
    now = plan.seed_score
    if not (then and now):
        return
    for name in sorted(then.objectives.keys() - {"diversity", *run.settings.timings}):
        if not math.isclose(then.objectives[name], now.objectives[name]):
            scores = f"{now.objectives[name]:.6g} in place of {then.objectives[name]:.6g}"
            raise trust.refusal(run.path, f"has an evaluator that, confined, gives the seed's {name} as {scores}")


def _notes(facts: Row, edited: list[str]) -> Iterator[str]:
    """What is not as it was when the run stopped."""
    for name in changed_since(facts["packages"]):
        yield f"Note: {name} was {facts['packages'][name]} when the run began, and is {installed_versions()[name]}."
    if unanswered := facts.get("unanswered", {}).get("calls"):
        yield f"Note: {unanswered:.0f} calls were left in flight. The budget counts the most they could cost."
    if edited:
        names = ", ".join(edited[:_MOST_FILES_NAMED])
        if len(edited) > _MOST_FILES_NAMED:
            names += f" and {len(edited) - _MOST_FILES_NAMED} more"
        yield f"Note: changed or gone since the run began: {names}. It goes on with its own copies."
