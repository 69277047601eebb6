"""The share of each held-out task's resets that the solver proves: it finds a plan, and replaying the plan wins.

The plan must fit the share of the task's own step limit that admission allows.
"""

import time

from coevo.environments.levels.batch import replay
from coevo.environments.levels.episodes import Play
from coevo.environments.maze._layout import Layout
from coevo.environments.maze._proof import PROOF_SHARE
from coevo.environments.maze._solver import solve

from coevo import Invalid
from coevo.game.spec import DomainSpec

RESETS = 1000


def plan(level: Layout) -> bytes:
    try:
        return solve(level, int(PROOF_SHARE * level.max_steps)).actions
    except Invalid:
        return b""


def main() -> None:
    maze = DomainSpec("maze").load()
    for name in maze.held_out:
        levels = maze.load(name, range(RESETS))
        began = time.process_time()
        plans = [plan(level) for level in levels]
        each = (time.process_time() - began) / RESETS
        proved = sum(outcome.payoff for outcome in replay(maze.simulate(levels, Play()), plans))
        print(f"{name:34} {proved:.0f}/{RESETS} proved, {1000 * each:.2f} ms each, longest plan {max(map(len, plans))}")


if __name__ == "__main__":
    main()
