"""Policy steps per CPU second: our confined rollouts against a plain `minigrid` loop, in turn, on DoorKey-16x16.

Our side counts the simulator, the fork server with its start-up, and every child.
"""

import os
import statistics
from collections.abc import Callable

import gymnasium
from coevo.environments.levels.episodes import Play
from minigrid.wrappers import FullyObsWrapper

from coevo.game.spec import DomainSpec

TASK, EPISODES, CELLS, REPEATS = "MiniGrid-DoorKey-16x16-v0", 100, 20, 5
CYCLE = (2, 2, 1, 2, 3, 2, 0, 5, 2, 1, 4)  # trivial, but it moves and handles things, as a constant action would not
POLICY = f"""
import itertools
actions = itertools.cycle({CYCLE})
def act(obs):
    return next(actions)
"""


def plain_loop() -> int:
    env, steps = FullyObsWrapper(gymnasium.make(TASK)), 0
    for seed in range(6):
        env.reset(seed=seed)
        for step in range(env.unwrapped.max_steps):
            steps += 1
            if any(env.step(CYCLE[step % len(CYCLE)])[2:4]):
                break
    return steps


def confined_rollouts() -> int:
    maze = DomainSpec("maze").load()
    episodes = list(enumerate(maze.load(TASK, range(EPISODES))))
    outcomes = [outcome for _ in range(CELLS) for outcome in maze.score(POLICY, episodes, Play())]
    maze.sandbox.close()  # its CPU time, and its children's, is counted once it has ended
    if any(outcome.fault for outcome in outcomes):
        raise SystemExit("the policy failed, so the rate would mean nothing")
    return sum(outcome.steps for outcome in outcomes)


def rate(work: Callable[[], int]) -> float:
    before = sum(os.times()[:4])
    return work() / (sum(os.times()[:4]) - before)


def main() -> None:
    ratios = []
    for _ in range(REPEATS):
        theirs, ours = rate(plain_loop), rate(confined_rollouts)
        ratios.append(ours / theirs)
        print(f"minigrid {theirs:,.0f}, coevo {ours:,.0f} steps per CPU second: {ours / theirs:.0f}x")
    print(f"median {statistics.median(ratios):.0f}x")


if __name__ == "__main__":
    main()
