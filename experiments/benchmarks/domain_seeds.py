"""`coevo run navigation` or `driving` over run seeds: wall time, and held-out success against the baselines.

Usage: python domain_seeds.py DOMAIN [SEED]...   The runs are kept in a new folder under runs/.
With DOMAIN FOLDER, it reports on the runs that are there.

"Single call" is the best policy `return helper(obs, ...)`. It is picked on the held-out suite, which favours it.
"""

import inspect
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import numpy as np

import coevo
from coevo.game import Match, jobs
from coevo.game.spec import DomainSpec
from coevo.sandbox.workers import Workers, worker_count
from coevo.variation.offline.grammar import values_of

EPISODES = 100


def single_calls(spec: DomainSpec) -> list[str]:
    brief, calls = spec.load().briefs["policy"], []
    for helper in brief.helpers:
        if (signature := inspect.signature(helper)).return_annotation == brief.returns:
            choices = [values_of(parameter.annotation) for parameter in list(signature.parameters.values())[1:]]
            for values in itertools.product(*choices):
                calls.append(f"{helper.__name__}({', '.join(['obs', *map(repr, values)])})")
    return calls


def on_held_out(spec: DomainSpec, policies: dict[str, str]) -> dict[str, list[float]]:
    """Each policy's success by task, on the episodes of a run's own table."""
    domain = spec.load()
    suite = [Match(domain.outside(task, range(EPISODES), None), range(EPISODES)) for task in domain.held_out]
    with Workers(worker_count(None)) as workers:
        cells = {name: [workers.submit(jobs.play, spec, policies[name], [cell]) for cell in suite] for name in policies}
        return {name: [fmean(o.payoff for o in cell.result()[0]) for cell in row] for name, row in cells.items()}


def report(name: str, runs: list[coevo.Run]) -> None:
    spec = DomainSpec(name)
    tasks = spec.load().held_out
    firsts = [next(game["policies"][-1] for game in run.history if len(game["policies"]) > 1) for run in runs]
    calls = {call: f"def act(obs):\n    return {call}\n" for call in single_calls(spec)}
    sources = {str(run.path): run.program(first)["source"] for run, first in zip(runs, firsts, strict=True)}
    scores = on_held_out(spec, calls | sources)
    best = max(calls, key=lambda call: fmean(scores[call]))
    table = {
        policy: np.array([[row["success"] for row in run.held_out if row["policy"] == policy] for run in runs])
        for policy in ("meta", "best-single", "newest", "uniform", "seed")
    } | {"first round": np.array([scores[key] for key in sources]), "single call": np.array([scores[best]])}
    print(f"{'':24}", *(f"{policy:>12}" for policy in table))
    for column, task in enumerate(tasks):
        print(f"{task:24}", *(f"{own[:, column].mean():12.2f}" for own in table.values()))
    print(f"{'mean':24}", *(f"{own.mean():12.3f}" for own in table.values()))
    print(f"The best of {len(calls)} single calls is {best}")
    for at, (run, first) in enumerate(zip(runs, firsts, strict=True)):
        game, row = run.game, run.payoff[run.game["policies"].index(first)]
        moves = [game for game in run.history if game["round"] and game["role"] == "policy"]
        mixed = sum(np.count_nonzero(move["policy_weights"]) > 1 for move in moves)
        needed = sum(move["value"] > np.min(move["payoff"], axis=1).max() + 1e-9 for move in moves)
        print(
            f"seed {run.settings['seed']}: held-out",
            ", ".join(f"{policy} {table[policy][at].mean():.3f}" for policy in ("meta", "best-single", "first round")),
            f"\n  the first round's policy by environment: {' '.join(f'{value:.2f}' for value in row)}",
            f"\n  it mixes after {mixed} of {len(moves)} rounds, and after {needed} that raises the value",
            f"\n  final value {game['value']:.3f}, against {run.payoff.min(axis=1).max():.3f} for the best single",
        )


def main(name: str, *seeds: str) -> None:
    if seeds and Path(seeds[0]).is_dir() and not seeds[0].isdigit():
        folder = Path(seeds[0])
    else:
        Path("runs").mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-seeds-", dir="runs"))
        for seed in seeds or "012":
            began = time.monotonic()
            command = [sys.executable, "-P", "-m", "coevo", "run", name, "--seed", seed, "--out", str(folder / seed)]
            subprocess.run(command, check=True, capture_output=True)
            print(f"seed {seed}: {time.monotonic() - began:.0f} s, in {folder / seed}", flush=True)
    report(name, [coevo.open(path) for path in sorted(folder.iterdir())])


if __name__ == "__main__":
    main(*sys.argv[1:])
