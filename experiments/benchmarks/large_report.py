"""Time and size of `coevo report` on runs of 20,000 programs: a task with a mock's replies, and an offline game.

The mock pads each program with random numbers, which pack worse than real code. Given runs, it times those instead.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mock_server import serving

import coevo

BARE = {"output.figures": False, "output.report": False}


def task(folder: Path) -> coevo.Run:
    (folder / "seed.py").write_text("def point():\n    return 0.1, 0.1\n")
    (folder / "evaluate.py").write_text(
        "def evaluate(candidate):\n    x, y = candidate.point()\n    return {'x': x, 'y': y, 'z': 2 - x * x - y}\n"
    )
    (folder / "experiment.toml").write_text(
        '[task]\nseed = "seed.py"\nevaluator = "evaluate.py"\nobjectives = ["x", "y", "z"]\nretests = 0\n'
        "[search]\npopulation = 32\noffspring = 100\nproposals = 20000\nsimilarity = 1\n"
    )
    with serving(lines=60) as url:
        return coevo.run(folder, folder / "task", model="mock", base_url=url, set=BARE, quiet=True)


def game(folder: Path) -> coevo.Run:
    return coevo.run("maze", folder / "game", set=BARE | {"game.rounds": 51}, quiet=True)


def main() -> None:
    Path("runs").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="large-", dir="runs"))
    for run in map(coevo.open, sys.argv[1:]) if sys.argv[1:] else (make(folder) for make in (task, game)):
        began = time.monotonic()
        subprocess.run([sys.executable, "-P", "-m", "coevo", "report", run.path], check=True, capture_output=True)
        seconds = time.monotonic() - began
        stored, page = ((run.path / name).stat().st_size / 1e6 for name in ("run.sqlite", "report.html"))
        print(f"{run.path}: {len(run.programs):,} programs, {len(run.front):,} on the front, {stored:.0f} MB stored")
        print(f"  the report takes {seconds:.1f} s and has {page:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
