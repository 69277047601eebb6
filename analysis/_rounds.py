"""A game round by round: its value, the regret that each environment found, and forgetting."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from coevo import Run

from . import _pool
from ._chart import BLACK, BLUE, ORANGE, Chart, column, legend, plain, style, whole_numbers
from ._runs import caption, names_of
from ._settings import by_setting
from ._statistics import iqm
from ._text import Row

MIXTURES = ("meta", "newest", "uniform", "best-single")
_MEAN: Row = {"color": BLACK, "linewidth": 1.0}


def success(game: Row, weights: Mapping[str, float]) -> Any:
    """A mixture's, on each environment of the archive."""
    return np.array([weights.get(id, 0.0) for id in game["policies"]]) @ np.array(game["payoff"])


def newcomers(run: Run) -> list[Row]:
    """Each environment that search found, with how the meta-policy did on it just before."""
    rows = []
    for move, (before, game) in enumerate(pairwise(run.history)):
        if len(game["environments"]) > len(before["environments"]):
            earlier = success(game, run.mixtures(move)["meta"])
            facts = {"success": float(earlier[-1]), "regret": float(earlier[:-1].min() - earlier[-1])}
            rows.append({"round": game["round"], "environment": game["environments"][-1], **facts})
    return rows


def forgotten(run: Run, name: str, last: int) -> float:
    """By how much that mixture's success on an environment ends below its best since the environment joined."""
    each = [success(run.history[move], run.mixtures(move)[name]) for move in range(last + 1)]
    best = [max(own[at] for own in each if at < len(own)) for at in range(len(each[-1]))]
    return float(np.mean(best - each[-1]).round(9))


def _last_moves(run: Run) -> dict[int, int]:
    return {game["round"]: move for move, game in enumerate(run.history)}


def game_value(run: Run) -> Chart:
    found = {row["round"]: row for row in newcomers(run)}
    rows = [
        {"round": round, "value": run.history[move]["value"], "gap": run.history[move]["gap"], **found.get(round, {})}
        for round, move in _last_moves(run).items()
    ]

    def draw(ax: Axes) -> None:
        new, label = list(found.values()), "regret found by the new environment"
        ax.bar(column(new, "round"), column(new, "regret"), 0.6, color=ORANGE, label=label if new else "")
        ax.plot(column(rows, "round"), column(rows, "value"), "o-", color=BLUE, label="game value after the round")
        ax.axhline(0, color=BLACK, linewidth=0.6)
        ax.set(xlabel="round", ylabel="success rate", ylim=(min(0, *column(new, "regret"), 0) - 0.04, 1.04))
        whole_numbers(ax.xaxis)
        legend(ax)

    return Chart("Game value and regret", caption([run]), rows, draw)


def forgetting(runs: Sequence[Run], pool: int = _pool.POOL, episodes: int = _pool.EPISODES, **options: Any) -> Chart:
    """One run is held to the environments that it has met so far. Several are held to one pool of all theirs."""
    moves = {run: len(run.history) - 1 for run in runs if run.history}
    played = _pool.play(moves, MIXTURES, pool, episodes, **options) if len(runs) > 1 and moves else None
    groups, names = by_setting(runs), names_of(runs)

    def standing(run: Run, move: int) -> Row:
        mixtures = run.mixtures(move)
        each = {n: played.of(run, mixtures[n]) if played else success(run.history[move], mixtures[n]) for n in MIXTURES}
        worst = {name: float(own[played.telling if played else ...].min()) for name, own in each.items()}
        return worst | {f"{name} mean": float(own.mean()) for name, own in each.items()}

    rows = [
        {"series": label, "run": names[run], "round": round, **standing(run, move)}
        for label, own in groups.items()
        for run in own
        for round, move in _last_moves(run).items()
    ]
    return _forgetting(runs, groups, rows, played.note if played else "")


def _forgetting(runs: Sequence[Run], groups: Mapping[str, Sequence[Run]], rows: list[Row], note: str) -> Chart:
    lines: dict[str, list[Row]] = {}
    for label, own in groups.items():
        for round in sorted({row["round"] for row in rows}):
            if len(now := [row for row in rows if (row["series"], row["round"]) == (label, round)]) == len(own):
                middle = {name: float(iqm(column(now, name))) for name in (*MIXTURES, "meta mean")}
                lines.setdefault(label, []).append(
                    {"series": label, "run": "interquartile mean", "round": round} | middle
                )
    across = 2 if len(groups) == 4 else min(3, len(groups))
    down = -(-len(groups) // across)

    def draw(ax: Axes) -> None:
        entries = [Line2D([], [], **style(at), fillstyle="none", label=name) for at, name in enumerate(MIXTURES)]
        entries += [Line2D([], [], **_MEAN, label="meta, its mean")] * bool(note)
        if len(groups) > 1:
            ax.set(xticks=[], yticks=[], frame_on=False)
        for place, label in enumerate(groups):
            row, left = divmod(place, across)
            box = (left / across, 1 - (row + 1) / down + 0.08 * (row < down - 1) / down, 0.93 / across, 0.8 / down)
            panel, own = ax.inset_axes(box) if len(groups) > 1 else ax, lines.get(label, [])
            for at, name in enumerate(MIXTURES):
                look: Row = style(at) | {
                    "fillstyle": "none",
                    "markersize": 5 if at else 8,
                    "linewidth": 1.2 if at else 2.4,
                }
                panel.plot(column(own, "round"), column(own, name), **look)
            if note:  # one hard environment in a pool would leave nothing but zeros to see
                panel.plot(column(own, "round"), column(own, "meta mean"), **_MEAN)
            ylabel = ("success" if note else "worst success") * (not left)
            panel.set(xlabel="round" * (place + across >= len(groups)), ylabel=ylabel, ylim=(-0.04, 1.04))
            panel.spines[["top", "right"]].set_visible(False)
            panel.tick_params(labelleft=not left)
            whole_numbers(panel.xaxis)
            if panel is not ax:
                panel.set_title(plain(label, 32), fontsize="small")
        legend(ax, entries)

    several = any(len(own) > 1 for own in groups.values())
    title = "Forgetting: worst case on " + ("a common pool" if note else "the environments met so far")
    told = caption(runs) + "; interquartile means" * several + f". {note}" * bool(note)
    size = (max(6.0, 0.8 + 2.7 * across), 1.7 + 2.7 * down)
    return Chart(title, told, rows + [row for own in lines.values() for row in own] * several, draw, size)
