"""Which episodes of a game the report animates."""

import base64

from coevo import BadInput, Run, RunFailed
from coevo.records import Animation, GameResult, Row

from ..statistics.arrays import evenly
from ..statistics.pareto import distinct, front_of
from ..statistics.roles import has_pictures, sides
from .summaries import cell_key, shown_game

Pairing = tuple[str, str]  # the ids of the row's program and of the column's

_MOST_FIRST = 16  # of the equilibrium's cells, and of each front's points
_MOST_BYTES = 8_000_000  # of all the animations


def animated_episodes(run: Run, seconds: float, workers: int | None, sandbox: bool) -> Row:
    """Play episodes for at most `seconds`, the most interesting first.

    Returns:
        For detail.js: the `episodes` by cell, each with the index of its animation in `gifs`; the `rivals` that each
        role's programs are shown against; and a `note` on why any episodes are missing.
    """
    rivals = _rivals(run)
    pairings = _pairings(run, rivals)
    played = []
    note = ""
    if seconds:
        try:
            played = run.animate(pairings, seconds=seconds, workers=workers, sandbox=sandbox)
        except (BadInput, RunFailed) as error:
            note = f"No episodes could be played: {error}"
    episodes, gifs = _as_many_as_fit(played)
    if len(episodes) < len(pairings) and not note:
        if len(episodes) < len(played):
            limit = "the page has room for"
        else:
            limit = f"were played in {seconds:g} s; --animate SECONDS allows more"
        shown = "animated" if gifs or has_pictures(run) else "shown"
        note = f"{len(episodes):,} of {len(pairings):,} episodes are {shown}, which is as many as {limit}."
    return {"episodes": episodes, "gifs": gifs, "rivals": rivals, "note": note}


def _rivals(run: Run) -> dict[str, str]:
    """For each role, the program that the other side's mixture weighs most."""
    game = run.game
    return {
        sides(run).rows: _heaviest(game["environments"], game["environment_weights"]),
        sides(run).columns: _heaviest(game["policies"], game["policy_weights"]),
    }


def _heaviest(ids: list[str], weights: list[float]) -> str:
    """Of equals, the newest."""
    return ids[max(range(len(ids)), key=lambda index: (weights[index], index))]


def _pairings(run: Run, rivals: dict[str, str]) -> list[Pairing]:
    """The equilibrium's cells, then the fronts' points, then the other cells."""
    in_equilibrium, others = _cells(shown_game(run))
    points = []
    for role, objectives in run.objectives.items():
        for program in evenly(distinct(front_of(run, role), objectives), _MOST_FIRST):
            if role == sides(run).rows:
                points.append((program["id"], rivals[role]))
            else:
                points.append((rivals[role], program["id"]))
    return list(dict.fromkeys([*in_equilibrium[:_MOST_FIRST], *points, *in_equilibrium, *others]))


def _cells(game: GameResult) -> tuple[list[Pairing], list[Pairing]]:
    """Those that both mixtures weigh, and the others with the meta-policy's rows first; each from the newest back."""
    in_equilibrium = []
    others = []
    for row, row_weight in enumerate(game["policy_weights"]):
        for column, column_weight in enumerate(game["environment_weights"]):
            pairing = (game["policies"][row], game["environments"][column])
            age = -(row + column)
            if row_weight and column_weight:
                in_equilibrium.append((age, pairing))
            else:
                others.append((not row_weight, age, pairing))
    return [pairing for _, pairing in sorted(in_equilibrium)], [pairing for _, _, pairing in sorted(others)]


def _as_many_as_fit(played: list[Animation]) -> tuple[dict[str, Row], list[str]]:
    """The episodes by cell, and their animations in base64. Equal animations are kept once."""
    indices: dict[bytes, int] = {}
    episodes: dict[str, Row] = {}
    size = 0
    for episode in played:
        gif = episode["gif"]
        if gif and gif not in indices:
            size += len(gif) * 4 // 3  # as base64
            if size > _MOST_BYTES:
                break
            indices[gif] = len(indices)
        episodes[cell_key(episode["policy"], episode["environment"])] = {**episode, "gif": indices.get(gif or b"")}
    return episodes, [base64.b64encode(gif).decode() for gif in indices]
