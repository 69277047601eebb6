"""Which programs a program descends from."""

from collections import deque
from collections.abc import Iterable

from coevo import Run


def ancestors(run: Run, ids: Iterable[str]) -> list[str]:
    """The given ids, followed by those of their parents and so on, nearest first."""
    parents = {program["id"]: program["parents"] for program in run.programs}
    found = dict.fromkeys(ids)
    queue = deque(found)
    while queue:
        for parent in parents[queue.popleft()]:
            if parent in parents and parent not in found:
                found[parent] = None
                queue.append(parent)
    return list(found)
