"""`coevo replay`: a run again, from its recorded replies, with everything executed afresh."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from coevo.commands.conclusion import conclude
from coevo.commands.run import beginning, new_folder
from coevo.config import copies as _copies
from coevo.config.arguments import PathLike
from coevo.config.experiment import shipped_records
from coevo.config.files import suggestion
from coevo.config.layers import merge
from coevo.config.settings import from_storage
from coevo.errors import BadInput, RunFailed, Unrepairable
from coevo.models.ensemble import Seat
from coevo.records import UNREADABLE, CallKey, Reply, Request, Row, name_of
from coevo.runs import record as records
from coevo.runs import trust as _trust
from coevo.runs.announcement import packages
from coevo.runs.execution import execute, start_engine
from coevo.runs.inheritance import restore
from coevo.runs.keeper import write_copies
from coevo.runs.preparation import Where, prepared
from coevo.runs.relocation import Provenance, on_copies, scratch_root
from coevo.runs.replay_journal import ReplayJournal
from coevo.runs.run import Run
from coevo.runs.store import Store


class _Recorded:
    def __init__(self, record: Row) -> None:
        self._replies: Mapping[CallKey, Reply] = {
            tuple(row.pop("call")): Reply(**row) for row in map(dict, record["replies"])
        }
        self._refusals = {
            id: then.get("reason")
            for scores in record["expected"].values()
            for id, then in scores.items()
            if then.get("final")
        }

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        if reply := self._replies.get(request.key):
            return reply
        if reason := self._refusals.get(request.key[0]):  # the server would not take the prompt
            raise Unrepairable(reason, UNREADABLE)
        raise RunFailed(f"the replay differs first at {name_of(request.key)}: the record has no such call")


def replay(
    run: PathLike | Run,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> Run:
    """Replay a run, or a record by its path or name. Raises RunFailed at the first difference, timings apart."""
    path = run.path if isinstance(run, Run) else Path(run)
    if not path.exists() and not (path := (known := shipped_records()).get(str(path), path)).exists():
        hint = suggestion(str(path), known)
        raise BadInput(f"{path} does not exist, and is no shipped record ({', '.join(known)}){hint}")
    record, where = records.load(path), Where(workers, cluster, sandbox, quiet)
    if path.resolve() in (own.resolve() for own in shipped_records().values()):
        _trust.remember(record)
    with ExitStack() as stack:
        origin = Provenance(path, _trust.is_known(record), stack.enter_context(scratch_root()))
        with records.undamaged(path):
            copies = records.copies_in(record)
            plain = merge(record["settings"], {"memory": {"file": None}}) | {"budget": {}}
            settings = on_copies(from_storage(plain), record, copies, origin)
            inherited = restore(record["inherited"])
            source, expected = _Recorded(record), record["results"]
            others = [
                f"{name} {then}" for name, then in record["packages"].items() if packages().get(name, then) != then
            ]
            facts = {key: record[key] for key in ("experiment", "settings", "files", "inherited", "origins")}
            lost = [entry["path"] for entry in record["files"] if not entry["copy"] and _copies.has_changed(entry)]
        folder = new_folder(out, f"{Path(str(record['experiment'])).name}-{settings.seed}-replay")
        work, display, _ = stack.enter_context(prepared(settings, where, origin))
        store = stack.enter_context(closing(Store(folder)))
        with records.undamaged(path):
            journal = ReplayJournal(store, record, settings.timings)
        with beginning(store, work):
            write_copies({entry["name"]: copies[entry["name"]] for entry in record["files"] if entry["copy"]}, folder)
            store.set(**facts, listings=record.get("listings", {}), replay_of=str(path.resolve()))
            store.set(**{f"input/{key}": value for key, value in record.get("inputs", {}).items()})
        display.say(f"Replaying {path}, with no model calls. Writing to {folder}")
        if about := record.get("about"):
            display.say(str(about))
        if others:
            display.say(f"Note: it was recorded with {', '.join(others)}.")
        if lost:
            display.say(f"Note: changed or gone, and the record has no copy: {', '.join(lost)}.")

        def verify() -> None:
            journal.require_complete()
            for name, now in records.results(Run(folder)).items() if expected else ():
                journal.compare(name, now, expected[name])

        seats = [Seat(model, member, source) for model, member in settings.model.members()]
        execute(work, inherited, start_engine(settings, journal, seats, display, work.proposals), verify)
        taken = f" Verdicts that hung on a time limit were taken from the record: {journal.time_outs}." * bool(
            journal.time_outs
        )
        display.say(f"The replay matches the record.{taken}")
        if journal.as_elsewhere:
            names = " and ".join(journal.as_elsewhere)
            display.say(f"Note: {names} scored what it lists for another processor; the run has the recorded scores.")
    return conclude(Run(folder), where)
