"""Run format 1: rows in one SQLite file, with no pickles and no generator state. See docs/run-format.md."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import cast

import numpy as np

from coevo.errors import Cause
from coevo.records import Ending, GameResult, HeldOut, Row, Score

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
_MOST_CELLS_STORED_WHOLE = 2500  # beyond, all moves' matrices would grow with the cube of the archive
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


def stored_game(game: GameResult, before: Sequence[Sequence[float]]) -> Row:
    """A move's game. Of a large matrix it has only the `changes` since the move `before`, as [row, column, payoff]."""
    stored: Row = dict(game)
    if len(game["policies"]) * len(game["environments"]) > _MOST_CELLS_STORED_WHOLE:
        payoff = np.array(stored.pop("payoff"))
        earlier = np.full(payoff.shape, np.nan)
        if before:
            earlier[: len(before), : len(before[0])] = before
        changed = np.argwhere(payoff != earlier).tolist()
        stored["changes"] = [[row, column, game["payoff"][row][column]] for row, column in changed]
    return stored


def history_from(stored_games: Iterable[Row]) -> list[GameResult]:
    """The game after each move, with its whole matrix."""
    history: list[GameResult] = []
    for game in stored_games:
        if "changes" in game:
            earlier = history[-1]["payoff"] if history else []
            rows = [*earlier, *[[]] * (len(game["policies"]) - len(earlier))]
            game["payoff"] = [row + [0.0] * (len(game["environments"]) - len(row)) for row in rows]
            for row, column, payoff in game.pop("changes"):
                game["payoff"][row][column] = payoff
        history.append(cast(GameResult, game))
    return history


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
