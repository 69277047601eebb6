"""The processor time that a maze run's meta-policy takes a step on the held-out suite, planning and sandbox included.

Usage: python step_time.py [RUN]...   By default it replays the two recorded maze games.
"""

import sys

from coevo.environments.levels.episodes import Play

import coevo
from coevo.sandbox.watching import watching

SEEDS = range(20)

if __name__ == "__main__":
    for run in map(coevo.open, sys.argv[1:]) if sys.argv[1:] else map(coevo.replay, ("maze-llm-0", "maze-llm-1")):
        domain = run.stored.domain_spec(sandbox=True).load()
        for id in (id for id, weight in run.mixtures()["meta"].items() if weight):
            source, times = run.program(id)["source"], {}
            for name in domain.held_out:
                episodes = list(zip(SEEDS, domain.load(name, SEEDS), strict=True))
                with watching(source) as watch:
                    steps = sum(outcome.steps for outcome in domain.score(source, episodes, Play()))
                times[name] = 1000 * watch.total.cpu_seconds, steps
            each = ", ".join(f"{name} {spent / steps:.2f}" for name, (spent, steps) in times.items())
            spent, steps = map(sum, zip(*times.values(), strict=True))
            print(f"{run.path} {id}: {spent / steps:.2f} ms a step; {each}", flush=True)
