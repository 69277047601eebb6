"""What a run already knows as it begins. A run is a function of its seed and its replies, so a resumed one starts from
the top, and takes each stored result in place of the work. A replay does the work, and compares."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from coevo.errors import RunFailed
from coevo.records import GUIDE, Program, Role, Row, Score, Slot, digest

SEARCHED_WITH = "searched_with"  # among the metrics of a program that was rejected after its search: its score in it
_TIME_OUTS = ("ran out of time", "did not finish in time")


class Past:
    """For a new run it is empty."""

    open = True  # whether slots that it lacks may be filled
    asked: Collection[str] = ()  # if not, the slots that it has replies for

    def __init__(
        self,
        programs: Collection[Program] = (),
        scores: Mapping[int, Mapping[str, Score]] | None = None,
        cells: Mapping[str, float] | None = None,
        inputs: Row | None = None,
    ) -> None:
        self.cells, self.inputs = cells or {}, inputs or {}
        self._programs, self._scores = {program.slot: program for program in programs}, scores or {}

    def has(self, slot: Slot) -> bool:
        return slot in self._programs

    def began(self, round: int, role: Role) -> bool:
        """Whether that search has scored its starting programs, though the budget may have ended just then."""
        return any(id.startswith(role) for id in self._scores.get(round, ()))

    def program(self, slot: Slot) -> Program | None:
        """With the score that it was born with."""
        score = self.score(slot.id, slot.round) if slot in self._programs else None
        return replace(self._programs[slot], score=score) if score else None

    def score(self, id: str, round: int) -> Score | None:
        score = self._scores.get(round, {}).get(id)
        return score and as_measured(score)

    def confirm(self, program: Program, round: int) -> Program:
        """A program that has just been measured, as the run is to go on with it."""
        return program


def as_measured(score: Score) -> Score:
    """A stored score without what came to it later."""
    if score.reason and SEARCHED_WITH in score.metrics:
        return Score(**score.metrics[SEARCHED_WITH])
    if not score.features:
        return score
    standing = {name: value for name, value in score.standing.items() if name not in ("diversity", GUIDE)}
    return replace(score, objectives=score.objectives | {"diversity": 0.0}, standing=standing)


def expectation(program: Program, score: Score) -> Row:
    """What a record keeps of a measurement. Of the source only a hash: a replay makes it again."""
    score = as_measured(score)
    kept = {
        name: getattr(score, name) for name in ("objectives", "standing", "reason", "violation", "final", "features")
    }
    return {"source": digest(program.source)[:16], **{name: value for name, value in kept.items() if value}}


class Replay(Past):
    """`expected` holds expectations by round and id. `timings` are objectives that no two runs measure alike."""

    open = False

    def __init__(
        self, expected: Mapping[str, Mapping[str, Row]], timings: Collection[str], inputs: Row, asked: Collection[str]
    ) -> None:
        super().__init__(inputs=inputs)
        self.asked = asked
        self.time_outs = 0  # that were taken from the record
        self.as_elsewhere: list[str] = []  # the programs that have scored as on the record's other processor
        self._expected, self._timings = expected, timings
        self._unseen = dict.fromkeys((round, id) for round in expected for id in expected[round])

    def has(self, slot: Slot) -> bool:
        return slot.id in self._expected.get(str(slot.round), ())

    def began(self, round: int, role: Role) -> bool:
        return any(id.startswith(role) for id in self._expected.get(str(round), ()))

    def confirm(self, program: Program, round: int) -> Program:
        if (then := self._expected.get(str(round), {}).get(program.id)) is None:
            return program  # the recorded run was stopped before it got here
        self._unseen.pop((str(round), program.id), None)
        now, where = (
            expectation(program, program.score),
            program.id + f" in round {round}" * (program.role != "program"),
        )
        recorded = Score(**{name: value for name, value in then.items() if name not in ("source", "elsewhere")})
        if now["source"] != then["source"]:
            raise RunFailed(f"the replay differs first at {where}: its source is not the recorded one")
        reasons = [now.get("reason"), then.get("reason")]
        if reasons[0] != reasons[1] and any(sign in str(reason) for reason in reasons for sign in _TIME_OUTS):
            self.time_outs += 1
        elif reasons[0] != reasons[1] and not (
            all(reasons) and math.isclose(program.score.violation, recorded.violation)
        ):
            # Wording is not compared, as it differs between versions of Python and of coevo.
            verdicts = [f"rejected ({reason})" if reason else "valid" for reason in reasons]
            raise RunFailed(f"the replay differs first at {where}: it is {verdicts[0]}, and was {verdicts[1]}")
        else:
            self._compare_scores(where, program.objectives, recorded.objectives, then.get("elsewhere"))
        # Going on with the recorded numbers keeps a last digit, or a timing, from changing who is selected.
        taken = {
            name: getattr(recorded, name) for name in ("objectives", "standing", "reason", "violation", "features")
        }
        return replace(program, score=replace(program.score, **taken))

    def _compare_scores(self, where: str, now: Any, then: Row, elsewhere: Row | None) -> None:
        """Another processor's rounding can lead an optimiser to another optimum, which a record lists `elsewhere`."""
        try:
            self.compare(where, now, then)
        except RunFailed:
            if not (elsewhere and all(math.isclose(now[name], value) for name, value in elsewhere.items())):
                raise
            self.compare(where, now, then | elsewhere)
            self.as_elsewhere.append(where)

    def compare(self, where: str, now: Any, then: Any) -> None:
        """Raises at the first difference between two pieces of plain data."""
        if isinstance(now, dict) and isinstance(then, dict) and now.keys() == then.keys():
            for key in (key for key in then if key not in self._timings):
                self.compare(f"{where}, {key}", now[key], then[key])
        elif isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
            for at, pair in enumerate(zip(now, then, strict=True)):
                self.compare(f"{where}[{at}]", *pair)
        elif now != then and not (
            isinstance(now, float) and isinstance(then, float) and math.isclose(now, then, abs_tol=1e-12)
        ):
            raise RunFailed(f"the replay differs first at {where}: it is {str(now)[:200]}, and was {str(then)[:200]}")

    def finish(self) -> None:
        if missing := next(iter(self._unseen), None):
            raise RunFailed(
                f"the replay differs first at {missing[1]}: the record has it, and the replay never made it"
            )
