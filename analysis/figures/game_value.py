"""A game's value round by round, and the regret that each new column found."""

from matplotlib.axes import Axes

from coevo import Run
from coevo.records import Row

from ..statistics.names import caption
from ..statistics.roles import shown_range, sides, wording
from ..statistics.rounds import last_moves, new_columns
from .chart import Chart
from .drawing import column, legend_below, marker_step, padded, whole_numbers
from .palette import BLACK, BLUE, ORANGE


def game_value_chart(run: Run) -> Chart:
    """The value after each round as a line, and as a bar the greatest regret that a column of that round found."""
    words = wording(run)
    joined = {row["round"]: row for row in sorted(new_columns(run), key=lambda row: (row["round"], row["regret"]))}
    rows = []
    for round, move in last_moves(run).items():
        game = run.history[move]
        row: Row = {"round": round, "value": game["value"], "gap": game["gap"]}
        if new := joined.get(round):
            row |= {words.column: new["id"], words.payoff: new["payoff"], "regret": new["regret"]}
        rows.append(row)

    def draw(ax: Axes) -> None:
        regrets = column(list(joined.values()), "regret")
        label = f"regret found by the new {sides(run).columns}" if regrets else ""
        ends_of_bars = [0, *regrets] if regrets else []
        ax.bar(list(joined), regrets, 0.6, color=ORANGE, label=label)
        values = column(rows, "value")
        line: Row = {"color": BLUE, "markevery": marker_step(len(rows)), "label": "game value after the round"}
        ax.plot(column(rows, "round"), values, "o-", **line)
        ax.axhline(0, color=BLACK, linewidth=0.6)
        ax.set(
            xlabel="round",
            ylabel=words.scale,
            ylim=padded(shown_range(run, [*values, *regrets, 0]), including=ends_of_bars),
        )
        whole_numbers(ax.xaxis)
        legend_below(ax)

    return Chart("Game value and regret", caption([run]), rows, draw)
