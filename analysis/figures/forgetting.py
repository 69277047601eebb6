"""Forgetting: the worst case round by round, for the meta-policy and for simpler mixtures."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from coevo import Run
from coevo.records import Row

from ..statistics.cross_play import CrossPlay, PlayOptions, play_common_pool
from ..statistics.estimates import iqm
from ..statistics.names import caption, run_names
from ..statistics.roles import shown_range, wording
from ..statistics.rounds import last_moves, mixture_payoffs
from ..statistics.settings import by_setting
from .chart import Chart
from .drawing import column, legend_below, marker_step, open_frame, padded, plain, whole_numbers
from .palette import BLACK, series_style

_MIXTURES = ("meta", "newest", "uniform", "best-single")
_MEAN_STYLE: Row = {"color": BLACK, "linewidth": 1.0}


def forgetting_chart(runs: Sequence[Run], options: PlayOptions) -> Chart:
    """A panel for each setting, with a line for each mixture.

    Args:
        runs: Games of one domain. One is held to the environments that it has met so far. Several are played on one
            common pool of their environments.
        options: How several are played.
    """
    moves = {run: len(run.history) - 1 for run in runs if run.history}
    played = play_common_pool(moves, _MIXTURES, options) if len(runs) > 1 and moves else None
    groups = by_setting(runs)
    names = run_names(runs)
    rows = [
        {"series": setting, "run": names[run], "round": round, **_standing(run, move, played)}
        for setting, group in groups.items()
        for run in group
        for round, move in last_moves(run).items()
    ]
    lines = {setting: _over_seeds(rows, setting, len(group)) for setting, group in groups.items()}

    subtitle = caption(runs)
    if len(groups) < len(runs):
        subtitle += "; interquartile means"
        rows += [row for line in lines.values() for row in line]
    if played:
        subtitle += f". {played.note}"
    words = wording(runs[0])
    opponents = "a common pool" if played else f"the {words.columns} met so far"
    title = f"Forgetting: worst case {words.on} {opponents}"
    label = words.payoff if played else f"worst {words.payoff}"
    across, down = _grid(len(groups))
    size = (max(6.0, 0.8 + 2.7 * across), 1.7 + 2.7 * down)
    shown = [row[key] for row in rows for name in _MIXTURES for key in (name, f"{name} mean") if key in row]
    limits = padded(shown_range(runs[0], shown))
    return Chart(title, subtitle, rows, lambda ax: _draw(ax, lines, label, limits, with_mean=played is not None), size)


def _standing(run: Run, move: int, played: CrossPlay | None) -> Row:
    """Each mixture's worst and mean payoff after a move."""
    mixtures = run.mixtures(move)
    worst = {}
    means = {}
    for name in _MIXTURES:
        if played:
            payoffs = played.mixture_payoffs(run, mixtures[name])
            worst[name] = float(payoffs[played.winnable].min())
        else:
            payoffs = mixture_payoffs(run.history[move], mixtures[name])
            worst[name] = float(payoffs.min())
        means[f"{name} mean"] = float(payoffs.mean())
    return worst | means


def _over_seeds(rows: Sequence[Row], setting: str, seeds: int) -> list[Row]:
    """A setting's interquartile means, for the rounds that all its runs reached."""
    by_round: dict[int, list[Row]] = {}
    for row in rows:
        if row["series"] == setting:
            by_round.setdefault(row["round"], []).append(row)
    line = []
    for round, reached in sorted(by_round.items()):
        if len(reached) == seeds:
            means = {key: float(iqm(column(reached, key))) for key in (*_MIXTURES, "meta mean")}
            line.append({"series": setting, "run": "interquartile mean", "round": round, **means})
    return line


def _grid(panels: int) -> tuple[int, int]:
    """How many panels go across, and how many down."""
    across = 2 if panels == 4 else min(3, panels)
    return across, math.ceil(panels / across)


def _draw(ax: Axes, lines: Mapping[str, list[Row]], label: str, limits: tuple[float, float], with_mean: bool) -> None:
    across, down = _grid(len(lines))
    several = len(lines) > 1
    if several:
        ax.set(xticks=[], yticks=[], frame_on=False)
    for index, (setting, line) in enumerate(lines.items()):
        panel = _inset(ax, index, across, down) if several else ax
        _draw_lines(panel, line, with_mean)
        leftmost = index % across == 0
        lowest = index + across >= len(lines)
        if leftmost:
            panel.set_ylabel(label)
        if lowest:
            panel.set_xlabel("round")
        if several:
            panel.set_title(plain(setting, 32), fontsize="small")
        panel.set_ylim(limits)
        panel.tick_params(labelleft=leftmost)
        open_frame(panel)
        whole_numbers(panel.xaxis)

    entries = [Line2D([], [], **series_style(i), fillstyle="none", label=name) for i, name in enumerate(_MIXTURES)]
    if with_mean:
        entries.append(Line2D([], [], **_MEAN_STYLE, label="meta, its mean"))
    legend_below(ax, entries)


def _inset(ax: Axes, index: int, across: int, down: int) -> Axes:
    row, place = divmod(index, across)
    bottom = 1 - (row + 1) / down
    if row < down - 1:
        bottom += 0.08 / down  # room for its numbers, above the title of the panel below
    return ax.inset_axes((place / across, bottom, 0.93 / across, 0.8 / down))


def _draw_lines(panel: Axes, line: list[Row], with_mean: bool) -> None:
    rounds = column(line, "round")
    for index, name in enumerate(_MIXTURES):
        weight: Row = {"markersize": 8, "linewidth": 2.4} if name == "meta" else {"markersize": 5, "linewidth": 1.2}
        panel.plot(
            rounds,
            column(line, name),
            fillstyle="none",
            markevery=marker_step(len(line)),
            **series_style(index) | weight,
        )
    if with_mean:  # one hard environment in a pool would leave nothing but zeros to see
        panel.plot(rounds, column(line, "meta mean"), **_MEAN_STYLE)
