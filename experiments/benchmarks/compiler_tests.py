"""`compiler-tests` offline on the real compilers, beside one-shot generation at the same budget.

Usage: python compiler_tests.py [SEED]...   The runs are kept in a new folder under runs/.
"""

import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from statistics import fmean

import coevo
from coevo.search.diversity import isolation

GENERATE = f"{files('coevo.experiments') / 'tasks/compiler-tests' / 'c_edits.py'}:generate"
ARMS = {"evolved": {}, "one-shot": {"search.operators": [GENERATE]}}


def main(seeds: list[int]) -> None:
    Path("runs").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="compiler-tests-", dir="runs"))
    for seed in seeds:
        for arm, settings in ARMS.items():
            run = coevo.run(
                "compiler-tests", folder / f"{arm}-{seed}", seed=seed, set={**settings, "task.retests": 0}, quiet=True
            )
            valid = [program for program in run.stored.snapshot.programs[1:] if program.valid]
            # Each run reports diversity against a set of its own, so here it is taken among the run's own programs.
            columns = {name: [program.objectives[name] for program in valid] for name in run.objectives["program"]}
            columns["diversity"] = [isolation(program, valid) for program in valid]
            scores = ", ".join(f"{name} {fmean(own):.3g} (best {max(own):.3g})" for name, own in columns.items())
            found = sum(bool(program.score.artifacts) for program in valid)
            counts = f"{len(valid)} valid of {len(run.programs) - 1}, {found} disagreements"
            print(f"seed {seed}, {arm}: {counts}; means: {scores}", flush=True)


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 1])
