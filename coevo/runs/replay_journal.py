"""The journal of a replay, which does all the work again and compares each result with the record."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from coevo.errors import Cause, RunFailed
from coevo.records import TASK_ROLE, Program, Role, Row, Score, Slot, digest
from coevo.runs.format import score_from, stored_cause
from coevo.runs.journal import StoreJournal, as_measured
from coevo.runs.store import Store

_RECORDED = ("objectives", "standing", "reason", "violation", "final", "features")  # the fields of a score


def expectation(program: Program, score: Score) -> Row:
    """What a record keeps of a measurement. Of the source that is only a hash, since a replay makes it again."""
    score = as_measured(score)
    fields = {name: getattr(score, name) for name in _RECORDED if getattr(score, name)}
    return {"source": digest(program.source)[:16], **fields, **stored_cause(score)}


class ReplayJournal(StoreJournal):
    """It has a record's inputs, and holds the run to the record's slots and scores.

    Args:
        store: Of the replay's own folder.
        record: As `coevo export --record` writes it.
        timings: The objectives that no two runs measure alike.

    Attributes:
        time_outs: How many verdicts hung on a time limit, and were taken from the record.
        as_elsewhere: The programs that have scored as on the record's other processor.
    """

    closed = True

    def __init__(self, store: Store, record: Row, timings: Collection[str]) -> None:
        super().__init__(store)
        self.time_outs = 0
        self.as_elsewhere: list[str] = []
        self._inputs = dict(record.get("inputs", {}))
        self._asked = {reply["call"][0] for reply in record["replies"]}
        self._timings = timings
        self._expected: dict[tuple[int, str], Row] = {
            (int(round), id): then for round, by_id in record["expected"].items() for id, then in by_id.items()
        }
        self._unseen = dict.fromkeys(self._expected)

    def has(self, slot: Slot) -> bool:
        return (slot.round, slot.id) in self._expected

    def has_reply(self, slot: str) -> bool:
        return slot in self._asked

    def has_search(self, round: int, role: Role) -> bool:
        return any(then == round and id.startswith(f"{role}-") for then, id in self._expected)

    def add_measured(self, program: Program, round: int) -> Program:
        """Raises RunFailed if it differs from the record."""
        if then := self._expected.get((round, program.id)):  # or else the recorded run was stopped before it got here
            self._unseen.pop((round, program.id), None)
            recorded = score_from({name: value for name, value in then.items() if name not in ("source", "elsewhere")})
            where = program.id if program.role == TASK_ROLE else f"{program.id} in round {round}"
            self._check(where, program, recorded, then)
            # Going on with the recorded numbers keeps a last digit, or a timing, from changing who is selected.
            taken = ("objectives", "standing", "reason", "violation", "features", "cause")
            score = replace(program.score, **{name: getattr(recorded, name) for name in taken})
            program = replace(program, score=score)
        return super().add_measured(program, round)

    def compare(self, where: str, now: Any, then: Any) -> None:
        """Raise RunFailed at the first difference between two pieces of JSON. A key that is new is none."""
        if isinstance(now, dict) and isinstance(then, dict) and now.keys() >= then.keys():
            for key in then:
                if key not in self._timings:
                    self.compare(f"{where}, {key}", now[key], then[key])
        elif isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
            for at, (item, recorded) in enumerate(zip(now, then, strict=True)):
                self.compare(f"{where}[{at}]", item, recorded)
        elif not _is_same(now, then):
            raise _difference(where, f"it is {str(now)[:200]}, and was {str(then)[:200]}")

    def require_complete(self) -> None:
        """Raise RunFailed if the record has a program that the replay has not made."""
        for _, id in self._unseen:
            raise _difference(id, "the record has it, and the replay never made it")

    def _check(self, where: str, program: Program, recorded: Score, then: Row) -> None:
        """Reasons are not compared in their wording, which differs between versions of Python and of coevo."""
        now = program.score
        if digest(program.source)[:16] != then["source"]:
            raise _difference(where, "its source is not the recorded one")
        rejected_alike = now.reason and recorded.reason and math.isclose(now.violation, recorded.violation)
        if now.reason != recorded.reason and Cause.TIMEOUT in (now.cause, recorded.cause):
            self.time_outs += 1
        elif now.reason != recorded.reason and not rejected_alike:
            raise _difference(where, f"it is {_verdict(now)}, and was {_verdict(recorded)}")
        else:
            self._compare_objectives(where, dict(now.objectives), dict(recorded.objectives), then.get("elsewhere"))

    def _compare_objectives(self, where: str, now: Row, then: Row, elsewhere: Row | None) -> None:
        """Another processor's rounding can lead an optimiser to another optimum, which a record lists `elsewhere`."""
        try:
            self.compare(where, now, then)
        except RunFailed:
            if not (elsewhere and all(math.isclose(now[name], value) for name, value in elsewhere.items())):
                raise
            self.compare(where, now, then | elsewhere)
            self.as_elsewhere.append(where)


def _is_same(now: object, then: object) -> bool:
    if isinstance(now, float) and isinstance(then, float):
        return math.isclose(now, then, abs_tol=1e-12)
    return now == then


def _verdict(score: Score) -> str:
    return f"rejected ({score.reason})" if score.reason else "valid"


def _difference(where: str, what: str) -> RunFailed:
    return RunFailed(f"the replay differs first at {where}: {what}")
