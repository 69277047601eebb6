"""`coevo run packing` or `maze-partial` over run seeds, against the baselines on the suites that papers use.

Usage: python published_suites.py EXPERIMENT [FOLDER]   It makes the runs of five seeds that FOLDER lacks.

`maze-partial` is also played on JaxUED's eight test mazes, which are read from its package without importing it:
pip install --no-deps jaxued
"""

import ast
import sys
import tempfile
import time
from importlib.metadata import distribution
from pathlib import Path
from statistics import fmean

import coevo
from coevo.records import Evaluation

SEEDS = range(5)
TEST_MAZES = (
    "SixteenRooms",
    "SixteenRooms2",
    "Labyrinth",
    "LabyrinthFlipped",
    "Labyrinth2",
    "StandardMaze",
    "StandardMaze2",
    "StandardMaze3",
)


def runs_of(experiment: str, folder: Path) -> list[coevo.Run]:
    for seed in SEEDS:
        if not (folder / str(seed)).exists():
            began = time.monotonic()
            coevo.run(experiment, folder / str(seed), seed=seed, quiet=True)
            print(f"seed {seed}: {time.monotonic() - began:.0f} s", flush=True)
    return [coevo.open(folder / str(seed)) for seed in SEEDS]


def write_test_mazes(folder: Path) -> list[Path]:
    """Each is a string at the top level of one module."""
    module = Path(str(distribution("jaxued").locate_file("jaxued/environments/maze/level.py")))
    for node in ast.parse(module.read_text()).body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(layout))):
                (folder / name).write_text(layout)
    return [folder / name for name in TEST_MAZES]


def print_means(by_run: list[list[Evaluation]], measure: str) -> None:
    """A line for each environment, with means over the runs; and then one for each run."""
    rows = [row for rows in by_run for row in rows]
    policies = list(dict.fromkeys(row["policy"] for row in rows))
    names = dict.fromkeys(Path(row["environment"]).name for row in rows)
    lines = {name: [row for row in rows if Path(row["environment"]).name == name] for name in names}
    lines |= {f"run seed {seed}": rows for seed, rows in zip(SEEDS, by_run, strict=True)} | {"mean": rows}
    print(f"\n{measure:18}", *(f"{policy:>13}" for policy in policies))
    for name, some in lines.items():
        means = [fmean(row[measure] for row in some if row["policy"] == policy) for policy in policies]
        print(f"{name:18}", *(f"{mean:13.4g}" for mean in means))


def main(experiment: str, folder: str = "") -> None:
    runs = runs_of(experiment, Path(folder or f"runs/{experiment}-seeds"))
    if experiment == "packing":
        print_means([run.held_out for run in runs], "excess")
        return
    with tempfile.TemporaryDirectory() as scratch:
        mazes = write_test_mazes(Path(scratch))
        on_test_mazes = [run.evaluate(on=mazes, episodes=20, quiet=True) for run in runs]
    for results in ([run.held_out for run in runs], on_test_mazes):
        print_means(results, "success")
        print_means(results, "mean_steps")


if __name__ == "__main__":
    main(*sys.argv[1:])
