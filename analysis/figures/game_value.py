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
    """The value after each round as a line. A bar rises from the mixture's payoff on a new column, by the regret."""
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
        payoffs = column(list(joined.values()), "payoff")
        tops = [payoff + regret for payoff, regret in zip(payoffs, regrets, strict=True)]
        values = column(rows, "value")
        line: Row = {"color": BLUE, "markevery": marker_step(len(rows)), "label": "game value after the round"}
        ax.plot(column(rows, "round"), values, "o-", zorder=3, **line)
        if joined:
            label = f"{words.meta} on the new {sides(run).columns}"
            ax.plot(list(joined), payoffs, "_", color=BLACK, mew=2, markersize=min(14, 200 / len(rows)), label=label)
            ax.bar(list(joined), regrets, 0.5, payoffs, color=ORANGE, label=f"regret: up to the run's best {words.row}")
        ax.set(xlabel="round", ylabel=words.scale, ylim=padded(shown_range(run, [*values, *payoffs, *tops])))
        whole_numbers(ax.xaxis)
        legend_below(ax)

    return Chart("Game value and regret", caption([run]), rows, draw)
