"""A game's value round by round, and the regret that each new environment found."""

from matplotlib.axes import Axes

from coevo import Run

from ..statistics.names import caption
from ..statistics.roles import payoff_range
from ..statistics.rounds import last_moves, new_environments
from .chart import Chart
from .drawing import column, legend_below, padded, whole_numbers
from .palette import BLACK, BLUE, ORANGE


def game_value_chart(run: Run) -> Chart:
    """The value after each round as a line, and each new environment's regret as a bar."""
    joined = {row["round"]: row for row in new_environments(run)}
    rows = []
    for round, move in last_moves(run).items():
        game = run.history[move]
        rows.append({"round": round, "value": game["value"], "gap": game["gap"], **joined.get(round, {})})

    def draw(ax: Axes) -> None:
        regrets = column(list(joined.values()), "regret")
        label = "regret found by the new environment" if regrets else ""
        ax.bar(list(joined), regrets, 0.6, color=ORANGE, label=label)
        ax.plot(column(rows, "round"), column(rows, "value"), "o-", color=BLUE, label="game value after the round")
        ax.axhline(0, color=BLACK, linewidth=0.6)
        ax.set(xlabel="round", ylabel="success rate", ylim=padded(payoff_range(run), including=regrets))
        whole_numbers(ax.xaxis)
        legend_below(ax)

    return Chart("Game value and regret", caption([run]), rows, draw)
