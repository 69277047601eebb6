"""Policy steps per CPU second in navigation and driving, at 100 episodes, with highway-env's rate beside them.

Ours count the simulator, the fork server with its start-up, and every child. The policies use the helpers, and the
levels are each domain's held-out suite, one task to a cell.
"""

import os
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

import gymnasium
from coevo.environments.levels.episodes import Play

from coevo.game.spec import DomainSpec

EPISODES, CELLS, REPEATS = 100, 20, 3
POLICIES = {
    "navigation": {
        "seed policy": "def act(obs):\n    return to_goal(obs)\n",
        "wall follower": "def act(obs):\n    return to_goal(obs) if gains(obs, 5) else follow_wall(obs, 'left', 1)\n",
    },
    "driving": {
        "seed policy": "def act(obs):\n    return drive(obs, 9)\n",
        "four rules": """
def act(obs):
    for thing in ("pedestrian", "lead car", "red light", "crossing car"):
        if near(obs, thing, 20):
            return stop_for(obs, thing)
    return drive(obs, 8)
""",
    },
}


def confined(name: str, policy: str, cells: Sequence[Any]) -> int:
    domain = DomainSpec(name).load()
    outcomes = [outcome for cell in islice(cycle(cells), CELLS) for outcome in domain.score(policy, cell, Play())]
    domain.sandbox.close()  # its CPU time, and its children's, is counted once it has ended
    if any(outcome.fault for outcome in outcomes):
        raise SystemExit("the policy failed, so the rate would mean nothing")
    return sum(outcome.steps for outcome in outcomes)


def highway(decisions: int) -> int:
    """A plain loop on its continuous intersection, with that many steps to a simulated second."""
    config = {"policy_frequency": decisions, "spawn_probability": 0.6 / decisions}
    with warnings.catch_warnings(action="ignore"):
        env, steps, until = gymnasium.make("highway_env:intersection-v1", config=config), 0, time.monotonic() + 5
    while time.monotonic() < until:
        env.reset(seed=steps)
        while steps := steps + 1:
            if any(env.step([0.0, 0.0])[2:4]):
                break
    return steps


def rate(work: Callable[[], int]) -> float:
    rates = []
    for _ in range(REPEATS):
        before = sum(os.times()[:4])
        rates.append(work() / (sum(os.times()[:4]) - before))
    return statistics.median(rates)


def main() -> None:
    theirs = {decisions: rate(partial(highway, decisions)) for decisions in (1, 5)}
    print(f"highway-env: {theirs[1]:.1f} steps per CPU second as it comes, {theirs[5]:.1f} at our 0.2 s a step")
    for name, policies in POLICIES.items():
        domain = DomainSpec(name).load()
        cells = [list(enumerate(domain.load(task, range(EPISODES)))) for task in domain.held_out]
        for label, policy in policies.items():
            ours = rate(partial(confined, name, policy, cells))
            print(f"{name}, {label}: {ours:,.0f} steps per CPU second, {ours / theirs[5]:,.0f}x highway-env at 0.2 s")


if __name__ == "__main__":
    main()
