"""`coevo resume`: going on with a run, whatever stopped it."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from coevo import _copies, _experiment
from coevo._api.announcing import announcement, packages, without_passwords
from coevo._api.arguments import PathLike, overrides
from coevo._api.conducting import Start, conclude, conduct
from coevo._api.inheriting import restore
from coevo._api.preparing import Where, prepared
from coevo._api.reading import Run
from coevo._errors import BadInput
from coevo._models.ensemble import connect
from coevo._search.past import Past
from coevo._store import reading
from coevo._store.writing import Store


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
        state, facts = earlier._state, earlier._state.facts
        if facts.get("replay_of"):
            raise BadInput(f"the run in {folder} is a replay; resume the run that it replays")
        stored = settings = _experiment.revise(earlier._settings, overrides(set, {"model.base_url": base_url}))
        if earlier.status == "finished" and settings == earlier._settings:
            return conclude(earlier, where)
        notes = [
            f"Note: {name} was {then} when the run began, and is {now}."
            for name, now in packages().items()
            if (then := facts["packages"].get(name, now)) != now
        ]
        if edited := _copies.changed(facts["files"], stored):
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="coevo-")))
            settings = _copies.restored(stored, facts["files"], folder, root)
            names = ", ".join(edited)
            notes.append(f"Note: changed or gone since the run began: {names}. It goes on with its own copies.")
        work, display = stack.enter_context(prepared(settings, where))
        seats = stack.enter_context(connect(settings.model, folder, display.say))
        cells = {key: cell["success"] for key, cell in reading.read_cells(folder).items()}
        past = Past(state.programs, state.scores, cells, state.under("input"))
        start = Start(restore(facts["inherited"]), past, reading.read_replies(folder), facts["seconds"])
        store.reopen()
        weakest = {name: holds and facts["sandbox"][name] for name, holds in work.protections.items()}
        store.set(settings=without_passwords(stored), sandbox=weakest)
        kept = f"Resuming with {len(state.programs):,} programs and {len(start.paid):,} replies stored."
        display.say("\n".join([announcement(earlier.experiment, settings, folder, work), kept, *notes]))
        conduct(settings, work, start, seats, store, display)
    return conclude(Run(folder), where)
