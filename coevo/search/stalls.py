"""Saying why a search got nowhere."""

from collections import Counter
from collections.abc import Sequence

from coevo.errors import gist
from coevo.records import Program
from coevo.search.breeder import readable
from coevo.search.engine import Engine
from coevo.search.operators import STALL


def stall(proposals: Sequence[Program], engine: Engine, what: str = "proposal") -> str | None:
    """Why a search stalled, if none of its proposals is valid or a model's last ones held nothing to measure."""
    last = proposals[-STALL:]
    if not engine.calls.offline and len(last) == STALL and not readable(last):
        proposals = last
    if not proposals or any(program.valid for program in proposals):
        return None
    return f"stalled with no valid {what} in the last {len(proposals)}; {rejections(proposals)}"


def rejections(programs: Sequence[Program]) -> str:
    """The commonest reason among programs of which some are rejected, in words."""
    reasons = Counter(gist(program.score.reason) for program in programs if program.score.reason)
    [(reason, count)] = reasons.most_common(1)
    return f"{count} rejected as: {reason}"
