"""`coevo resume`: going on with a run, whatever stopped it."""

import math
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from coevo.commands.conclusion import conclude
from coevo.config import copies as _copies
from coevo.config import experiment as _experiment
from coevo.config import secrets as _secrets
from coevo.config.arguments import PathLike, overrides
from coevo.config.layers import nested
from coevo.errors import BadInput
from coevo.models.credentials import approve_named
from coevo.models.ensemble import connect
from coevo.records import Row
from coevo.runs import snapshot as reading
from coevo.runs import trust as _trust
from coevo.runs.announcement import announcement, packages
from coevo.runs.execution import execute, start_engine
from coevo.runs.inheritance import restore
from coevo.runs.journal import ResumedJournal
from coevo.runs.keeper import Keeper, require_whole, settings_facts
from coevo.runs.preparation import Where, prepared
from coevo.runs.relocation import Provenance, on_run_copies, scratch_root
from coevo.runs.run import Run
from coevo.runs.store import Store
from coevo.runs.task_plan import TaskPlan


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
    """Fill a run's empty slots. No stored reply is paid for again. `set` may raise its budget or its length."""
    folder = run.path if isinstance(run, Run) else Path(run)
    where = Where(workers, cluster, sandbox, quiet)
    reading.check(folder)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(folder)))
        earlier = Run(folder)
        state, facts = earlier.stored.snapshot, earlier.stored.facts
        if facts.get("replay_of"):
            raise BadInput(f"the run in {folder} is a replay; resume the run that it replays")
        given = overrides(set, {"model.base_url": base_url})
        stored = settings = _experiment.revise(earlier.stored.unsealed_settings, given)
        if earlier.status == "finished" and settings == earlier.stored.unsealed_settings:
            return conclude(earlier, where)
        require_whole(settings, folder)
        approve_named(settings.model, nested(given))
        notes = [
            f"Note: {name} was {then} when the run began, and is {now}."
            for name, now in packages().items()
            if (then := facts["packages"].get(name, now)) != now
        ]
        if unanswered := facts.get("unanswered", {}).get("calls"):
            notes.append(
                f"Note: {unanswered:.0f} calls were left in flight. The budget counts the most they could cost."
            )
        origin = Provenance(folder, earlier.stored.trusted)
        edited = _copies.changed(facts) if origin.trusted else []
        if edited or not origin.trusted:
            origin = replace(origin, root=stack.enter_context(scratch_root()))
            settings = on_run_copies(stored, facts, origin)
        notes += _edits(edited if origin.trusted else _edited_here(facts))
        work, display, watcher = stack.enter_context(prepared(settings, where, origin))
        if not origin.trusted and isinstance(work, TaskPlan) and stored.model_dump()["task"]["format"] == "coevo":
            _check_seed(work, earlier)
        seats = stack.enter_context(connect(settings.model, folder, display.say))
        journal = ResumedJournal(store, state)
        store.reopen()
        weakest = {name: holds and facts["sandbox"][name] for name, holds in work.protections.items()}
        revised = settings_facts(stored)
        if origin.trusted:
            _trust.remember(facts | revised)
        store.set(**revised, sandbox=weakest)
        if watcher:
            secrets = _secrets.telling(_secrets.values(settings.model))
            Keeper(store, facts | revised, secrets, display.say, origin.root).follow(watcher)
        kept = f"Resuming with {len(state.programs):,} programs and {len(journal.replies):,} replies stored."
        display.say("\n".join([announcement(earlier.experiment, settings, folder, work), kept, *notes]))
        execute(work, restore(facts["inherited"]), start_engine(settings, journal, seats, display, work.proposals))
    return conclude(Run(folder), where)


def _check_seed(work: TaskPlan, run: Run) -> None:
    """A confined evaluator may score otherwise, for want of a variable or a file."""
    then, now = run.stored.snapshot.scores.get(1, {}).get("program-seed"), work.seed_score
    if not (then and now):
        return
    for name in sorted(then.objectives.keys() - {"diversity", *run.stored.settings.timings}):
        if not math.isclose(then.objectives[name], now.objectives[name]):
            scores = f"{now.objectives[name]:.6g} in place of {then.objectives[name]:.6g}"
            raise _trust.refusal(run.path, f"has an evaluator that, confined, gives the seed's {name} as {scores}")


def _edited_here(facts: Row) -> list[str]:
    """Of a run that may come from another machine, where it is no news that a file is missing."""
    return [entry["path"] for entry in facts["files"] if Path(entry["path"]).is_file() and _copies.has_changed(entry)]


def _edits(paths: list[str]) -> list[str]:
    names = ", ".join(paths[:10]) + f" and {len(paths) - 10} more" * (len(paths) > 10)
    return [f"Note: changed or gone since the run began: {names}. It goes on with its own copies."] if paths else []
