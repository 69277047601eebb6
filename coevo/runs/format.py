"""Run format 1: rows in one SQLite file, with no pickles and no generator state. See docs/run-format.md."""

from dataclasses import fields
from typing import cast

from coevo.errors import Cause
from coevo.records import Ending, HeldOut, Row, Score

FILE_NAME = "run.sqlite"
VERSION = 1
APPLICATION_ID = int.from_bytes(b"COEV")
# The facts that every run has from the start, and their types.
FACTS = {
    **dict.fromkeys(("settings", "packages", "sandbox", "origins"), dict),
    **dict.fromkeys(("files", "inherited", "held_out"), list),
    **dict.fromkeys(("experiment", "version", "status"), str),
}
SEARCHED_WITH = "searched_with"  # among the stored metrics
_GUIDE = "(guide)"  # in the standing of some stored scores; a method works it out again


def stored_cause(score: Score) -> Row:
    """The key `cause`, which only a rejection has."""
    return {"cause": score.cause.value} if score.reason else {}


def stored_metrics(score: Score) -> Row:
    """A score's metrics. That of a program which was rejected at the archive holds its score in the search."""
    earlier = score.searched_with
    if not earlier:
        return dict(score.metrics)
    names = [field.name for field in fields(Score) if field.name not in ("cause", "guide", "searched_with")]
    return {SEARCHED_WITH: {name: getattr(earlier, name) for name in names}}


def score_from(stored: Row) -> Score:
    """A score from its fields as a run or a record has them."""
    values = dict(stored)
    values["standing"] = {name: value for name, value in stored.get("standing", {}).items() if name != _GUIDE}
    if stored.get("reason"):
        values["cause"] = Cause(stored["cause"]) if "cause" in stored else _cause_in(stored["reason"])
        if SEARCHED_WITH in stored.get("metrics", {}):
            values["searched_with"] = score_from(values.pop("metrics")[SEARCHED_WITH])
    return Score(**values)


def ending_from(facts: Row) -> frozenset[Ending]:
    """What cut a run short. One that was stored without the fact `ending` shows it in the words of its reason."""
    if "ending" in facts:
        return frozenset(ending for ending in Ending if ending in facts["ending"])
    if facts["status"] == "failed":  # its reason is an error's message
        return frozenset()
    reason = facts.get("reason") or ""
    shown = {
        Ending.BUDGET: reason.startswith("budget."),
        Ending.STALL: reason.startswith("stalled") or "; stalled" in reason,
        Ending.INTERRUPT: reason == "interrupted",
    }
    return frozenset(ending for ending in shown if shown[ending])


def held_out_from(stored: Row) -> HeldOut:
    """A row of the held-out table. A game's may have been stored with its payoff only under `success`."""
    if "success" in stored:
        stored = {"payoff": stored["success"], **stored}
    return cast(HeldOut, stored)


def _cause_in(reason: str) -> Cause:
    """A rejection that was stored without its cause shows it in these words."""
    if reason.startswith("duplicate"):
        return Cause.DUPLICATE
    if "ran out of time" in reason or "did not finish in time" in reason:
        return Cause.TIMEOUT
    return Cause.OTHER
