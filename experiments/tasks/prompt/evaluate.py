"""The candidate is a prompt. `ask` sends it through the run's own client, so every call is budgeted and stored."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import numpy as np

from coevo import Invalid

CASES = 6
NOTES = {
    "train": ("Invoice due {}.", "The audit is on {}, in room 12.", "Order 2041 ships {}."),
    "held-out": ("Your lease ends {}.", "On {} we meet at gate 7.", "Ticket 1999 was closed {}."),
}
FORMS = ("%d/%m/%y", "%d.%m.%Y", "%B %d, %Y", "%d %b %y")


def evaluate(candidate: Any, seed: int, split: str, ask: Callable[[list[str]], list[str]]) -> dict[str, Any]:
    if candidate.source.count("{note}") != 1:
        raise Invalid("the prompt must hold {note} once")
    rng = np.random.default_rng(seed)
    days = [date(2015, 1, 1) + timedelta(int(count)) for count in rng.integers(5000, size=CASES)]
    notes = [rng.choice(NOTES[split]).format(day.strftime(rng.choice(FORMS))) for day in days]
    replies = ask([candidate.source.replace("{note}", note) for note in notes])
    wrong = [
        f"{note!r} got {reply[:200]!r}, not {day.isoformat()!r}"
        for note, reply, day in zip(notes, replies, days, strict=True)
        if reply != day.isoformat()
    ]
    return {"accuracy": 1 - len(wrong) / CASES, "feedback": "\n".join(wrong)}
