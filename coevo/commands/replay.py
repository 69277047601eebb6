"""`coevo replay`: a run again, from its recorded replies, with everything executed afresh."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from coevo.commands.conclusion import conclude
from coevo.config import copies
from coevo.config.arguments import PathLike
from coevo.config.copies import plug_ins
from coevo.config.files import suggestion
from coevo.config.layers import merge
from coevo.config.locating import shipped_records
from coevo.config.settings import AnySettings, from_storage
from coevo.errors import BadInput, RunFailed, Unrepairable
from coevo.models.ensemble import Seat
from coevo.records import UNREADABLE, CallKey, Reply, Request, Row, name_of
from coevo.runs import trust
from coevo.runs.beginning import beginning, new_folder
from coevo.runs.execution import execute, start_engine
from coevo.runs.inheritance import inherited_programs
from coevo.runs.keeper import write_copies
from coevo.runs.packages import changed_since
from coevo.runs.preparation import WorkOptions, prepared
from coevo.runs.relocation import Provenance, on_copies, scratch_root
from coevo.runs.replay_journal import ReplayJournal
from coevo.runs.replay_record import copies_in, final_results, load_record, reporting_damage
from coevo.runs.run import Run
from coevo.runs.store import Store

_OF_PLUG_INS = (
    "A plug-in must draw its randomness from `rng`, and pass all else that may differ through `journal.once`."
)


def replay(
    run: PathLike | Run,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> Run:
    """Execute a run afresh from its stored replies. No model is called.

    Args:
        run: A run, its folder, a record's file, or the name of a shipped record.
        out: A new or an empty folder for the replay. By default `runs/EXPERIMENT-SEED-replay`.
        workers: Processes. By default one a core, up to 8.
        cluster: The address of a Dask scheduler, whose workers do the measuring.
        sandbox: False runs generated code unconfined.
        quiet: Show no progress.

    Returns:
        The replay, which is a run of its own.

    Raises:
        BadInput: The record is damaged, or is someone else's and would run code unconfined.
        RunFailed: The replay differs from the record, timings apart. It names the first difference.
    """
    options = WorkOptions(workers, cluster, sandbox, quiet)
    path = _locate(run)
    record = load_record(path)
    if any(path.resolve() == shipped.resolve() for shipped in shipped_records().values()):
        trust.remember(record)
    with ExitStack() as stack:
        provenance = Provenance(path, trust.is_known(record), stack.enter_context(scratch_root()))
        with reporting_damage(path):
            contents = copies_in(record)
            settings = on_copies(_settings(record), record, contents, provenance)
            inherited = inherited_programs(record["inherited"])
            model = _RecordedModel(record)
            expected = record["results"]
            notes = _notes(record)
            facts = _facts(record, path)
        folder = new_folder(out, f"{Path(str(record['experiment'])).name}-{settings.seed}-replay")
        plan, display, _ = stack.enter_context(prepared(settings, options, provenance))
        store = stack.enter_context(closing(Store(folder)))
        with reporting_damage(path):
            journal = ReplayJournal(store, record, settings.timings)
        with beginning(store, plan):
            write_copies({entry["name"]: contents[entry["name"]] for entry in record["files"] if entry["copy"]}, folder)
            store.set(**facts)
        display.say("\n".join([f"Replaying {path}, with no model calls. Writing to {folder}", *notes]))
        seats = [Seat(member_settings, member, model) for member_settings, member in settings.model.members()]
        engine = start_engine(settings, journal, seats, display, plan.proposals)
        try:
            execute(plan, inherited, engine, verify=partial(_verify, journal, expected))
        except RunFailed as difference:
            if plug_ins(record["settings"]):
                difference.add_note(_OF_PLUG_INS)
            raise
        display.say(_success_message(journal))
    return conclude(Run(folder), options)


class _RecordedModel:
    """It answers each call as the model once did."""

    def __init__(self, record: Row) -> None:
        self._replies: dict[CallKey, Reply] = {}
        for row in record["replies"]:
            fields = dict(row)
            key = tuple(fields.pop("call"))
            self._replies[key] = Reply(**fields)
        self._refusals: Mapping[str, str | None] = {
            id: expected.get("reason")
            for by_id in record["expected"].values()
            for id, expected in by_id.items()
            if expected.get("final")
        }

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        if reply := self._replies.get(request.key):
            return reply
        slot = request.key[0]
        if reason := self._refusals.get(slot):  # the server would not take the prompt
            raise Unrepairable(reason, UNREADABLE)
        raise RunFailed(f"the replay differs first at {name_of(request.key)}: the record has no such call")


def _locate(run: PathLike | Run) -> Path:
    path = run.path if isinstance(run, Run) else Path(run)
    if path.exists():
        return path
    shipped = shipped_records()
    if str(path) not in shipped:
        hint = suggestion(str(path), shipped)
        raise BadInput(f"{path} does not exist, and is no shipped record ({', '.join(shipped)}){hint}")
    return shipped[str(path)]


def _settings(record: Row) -> AnySettings:
    """A replay has no budget, since the record says where it ends; and no memory, since its inputs hold the cards."""
    without_memory = merge(record["settings"], {"memory": {"file": None}})
    return from_storage(without_memory | {"budget": {}})


def _facts(record: Row, path: Path) -> Row:
    """Those that the replay's own run takes from the record."""
    facts = {key: record[key] for key in ("experiment", "settings", "files", "inherited", "origins")}
    facts["listings"] = record.get("listings", {})
    facts["replay_of"] = str(path.resolve())
    for key, value in record.get("inputs", {}).items():
        facts[f"input/{key}"] = value
    return facts


def _notes(record: Row) -> list[str]:
    """What the record says of itself, and what might make the replay differ."""
    notes = []
    if about := record.get("about"):
        notes.append(str(about))
    versions = [f"{name} {record['packages'][name]}" for name in changed_since(record["packages"])]
    if versions:
        notes.append(f"Note: it was recorded with {', '.join(versions)}.")
    lost = [entry["path"] for entry in record["files"] if not entry["copy"] and copies.has_changed(entry)]
    if lost:
        notes.append(f"Note: changed or gone, and the record has no copy: {', '.join(lost)}.")
    return notes


def _verify(journal: ReplayJournal, expected: Row | None) -> None:
    """A run that was stopped before its final tables has no `expected` results."""
    journal.require_complete()
    if expected:
        for name, result in final_results(Run(journal.folder)).items():
            journal.compare(name, result, expected[name])


def _success_message(journal: ReplayJournal) -> str:
    text = "The replay matches the record."
    if journal.time_outs:
        text += f" Verdicts that hung on a time limit were taken from the record: {journal.time_outs}."
    if journal.as_elsewhere:
        names = " and ".join(journal.as_elsewhere)
        text += f"\nNote: {names} scored what it lists for another processor; the run has the recorded scores."
    return text
