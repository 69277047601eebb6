"""An exported meta-policy in a fresh environment that has `minigrid` and no coevo, beside `coevo evaluate`.

It exports the demo, and a short run whose policies are still weak. Given maze runs, it exports those instead.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import coevo

EPISODES = 50
TOO_SLOW = "MiniGrid-ObstructedMaze-Full-v1"  # a lost episode has 3,600 steps
SHORT = {"game.rounds": 2, "search.generations": 6, "game.solver": "uniform"}
LOOP = """
import importlib.util, sys, gymnasium, minigrid, meta_policy

assert importlib.util.find_spec("coevo") is None
env, first, count, wins = gymnasium.make(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), 0
for seed in range(first, first + count):
    env.reset(seed=seed)
    meta_policy.reset(seed)
    over = False
    while not over:
        _, reward, terminated, truncated, _ = env.step(meta_policy.act(env))
        over = terminated or truncated
    wins += reward > 0
print(wins / count)
"""


def main(folder: Path) -> None:
    venv.create(folder / "clean", with_pip=True)
    python = folder / "clean/bin/python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "minigrid"], check=True)
    made = (coevo.run("maze", folder / name, set=own, quiet=True) for name, own in (("demo", {}), ("short", SHORT)))
    for run in map(coevo.open, sys.argv[1:]) if sys.argv[1:] else made:
        (folder / "meta_policy.py").unlink(missing_ok=True)
        coevo.export(run, out=folder / "meta_policy.py")
        measure(run, python, folder)


def measure(run: coevo.Run, python: Path, folder: Path) -> None:
    print(f"{'environment':36}coevo evaluate      same seeds  other seeds")
    for row in run.evaluate(episodes=EPISODES, quiet=True):
        if row["policy"] == "meta" and row["environment"] != TOO_SLOW:
            loops = [
                subprocess.Popen(
                    [python, "-B", "-c", LOOP, row["environment"], str(first), str(EPISODES)],
                    cwd=folder,
                    stdout=subprocess.PIPE,
                )
                for first in (0, 10_000)
            ]
            same, other = (float(loop.communicate()[0].split()[-1]) for loop in loops)
            told = f"{row['success']:.2f} ({row['low']:.2f}-{row['high']:.2f})"
            print(f"{row['environment']:36}{told:20}{same:<12.2f}{other:.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
