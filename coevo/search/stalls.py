"""Saying why a search got nowhere."""

from collections import Counter
from collections.abc import Sequence

from coevo.errors import gist
from coevo.records import UNREADABLE, Program

STALL = 100  # a model's proposals in a row with nothing to measure, after which more are a waste of money


def stall(proposals: Sequence[Program], offline: bool, what: str = "proposal") -> str | None:
    last = proposals[-STALL:]
    if not offline and len(last) == STALL and all(program.score.violation >= UNREADABLE for program in last):
        proposals = last
    if not proposals or any(program.valid for program in proposals):
        return None
    return f"stalled with no valid {what} in the last {len(proposals)}; {rejections(proposals)}"


def rejections(programs: Sequence[Program]) -> str:
    reason, count = Counter(gist(p.score.reason) for p in programs if p.score.reason).most_common(1)[0]
    return f"{count} rejected as: {reason}"
