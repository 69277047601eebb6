"""Which episodes the report animates."""

import base64
from typing import Any

from coevo import BadInput, Run, RunFailed

from ._pareto import distinct, evenly
from ._text import Row

_POINTS = 16  # of each side's front
_ROOM = 8_000_000  # bytes


def rivals(run: Run) -> dict[str, str]:
    """Whom a program of each role is shown against: the one that the other side's mixture weighs most."""
    game = run.game
    return {
        role: max(zip(game[f"{other}_weights"], range(len(ids)), ids, strict=True))[2]
        for role, other, ids in (
            ("policy", "environment", game["environments"]),
            ("environment", "policy", game["policies"]),
        )
    }


def episodes(run: Run, seconds: float, **options: Any) -> Row:
    """The equilibrium's cells come first, then the fronts' points, then the other cells from the newest back."""
    game, against = run.game, rivals(run)
    rows = list(zip(game["policies"], game["policy_weights"], strict=True))
    columns = list(zip(game["environments"], game["environment_weights"], strict=True))
    cells = sorted(
        ((not (p * q), not p, -row - column), (policy, environment))
        for row, (policy, p) in enumerate(rows)
        for column, (environment, q) in enumerate(columns)
    )
    points = [
        (program["id"], against[role]) if role == "policy" else (against[role], program["id"])
        for role, objectives in run.objectives.items()
        for program in evenly(distinct([p for p in run.front if p["role"] == role], objectives), _POINTS)
    ]
    first = [pair for (unused, *_), pair in cells if not unused][:_POINTS]
    pairs = list(dict.fromkeys([*first, *points, *(pair for _, pair in cells)]))
    try:
        played, note = run.animate(pairs, seconds=seconds, **options) if seconds else [], ""
    except (BadInput, RunFailed) as error:
        played, note = [], f"No episodes could be played: {error}"
    gifs: dict[bytes, int] = {}
    shown, size = {}, 0
    for row in played:
        if (gif := row.pop("gif")) and gif not in gifs:
            if (size := size + len(gif) * 4 // 3) > _ROOM:
                break
            gifs[gif] = len(gifs)
        shown[f"{row['policy']} {row['environment']}"] = row | {"gif": gifs.get(gif)}
    if len(shown) < len(pairs) and not note:
        limit = (
            "the page has room for" if size > _ROOM else f"were played in {seconds:g} s; --animate SECONDS allows more"
        )
        note = f"{len(shown):,} of {len(pairs):,} episodes are animated, which is as many as {limit}."
    return {
        "episodes": shown,
        "gifs": [base64.b64encode(gif).decode() for gif in gifs],
        "rivals": against,
        "note": note,
    }
