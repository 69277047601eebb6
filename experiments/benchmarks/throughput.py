"""coevo and OpenEvolve in turn, on one trivial task and a loopback mock. coevo's sandbox is on, figures and report off.

Usage: python throughput.py [rate] [growth] [waiting] [stragglers] [help] [--only coevo|openevolve] [--python PYTHON]
OpenEvolve is installed from PyPI into runs/openevolve-venv, unless --python names an environment that has it.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
from mock_server import calls_in_flight, serving

SEED = "def point():\n    return 0.1, 0.1\n"
OURS = "def evaluate(candidate):\n    x, y = candidate.point()\n    return {'x': x, 'y': y}\n"
THEIRS = """import runpy
def evaluate(path):
    x, y = runpy.run_path(path)["point"]()
    open({log!r}, "a").write(".")
    return {{"combined_score": x + y, "x": x, "y": y}}
"""


class Measured(NamedTuple):
    candidates: int
    seconds: float
    cpu_seconds: float
    memory_mb: float
    of_ideal: float = 0  # the share of the possible calls that were in flight, from the first call to the last reply


def watch(command: list[str], folder: Path, memory: bool) -> tuple[float, float, float]:
    """Wall time, and the CPU time and peak summed PSS of the process tree."""
    began, peak, used = time.monotonic(), 0.0, dict[int, float]()
    environment = os.environ | {"OPENAI_API_KEY": "none", "no_proxy": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": ""}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process,
    ):
        while process.poll() is None:
            total = 0.0
            with suppress(psutil.Error):
                for member in (root := psutil.Process(process.pid), *root.children(recursive=True)):
                    with suppress(psutil.Error):
                        # A fork server's short-lived children are counted in it, once it has waited for them.
                        forks = any("sandbox.server" in word for word in member.cmdline())
                        if not (
                            forks
                            and member.ppid() in used
                            and any("sandbox.server" in word for word in psutil.Process(member.ppid()).cmdline())
                        ):
                            used[member.pid] = sum(member.cpu_times()[: 4 if forks else 2])
                        total += member.memory_full_info().pss if memory else 0
            peak = max(peak, total)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1 if memory else 0.25)
    if process.returncode:
        raise SystemExit((folder / "log").read_text()[-2000:])
    return time.monotonic() - began, sum(used.values()), peak / 2**20


def coevo(folder: Path, url: str, count: int, at_once: int, memory: bool) -> Measured:
    (folder / "seed.py").write_text(SEED)
    (folder / "evaluate.py").write_text(OURS)
    (folder / "experiment.toml").write_text(
        '[task]\nseed = "seed.py"\nevaluator = "evaluate.py"\nobjectives = { x = "max", y = "max" }\n'
        f'[search]\nschedule = "steady"\npopulation = 32\noffspring = 100\nproposals = {count}\n'
        f"[model]\nconcurrency = {at_once}\n[output]\nfigures = false\nreport = false\n"
    )
    command = [sys.executable, "-P", "-m", "coevo", "run", ".", "--out", "run", "--model", "mock", "--base-url", url]
    figures = watch(command, folder, memory)
    with closing(sqlite3.connect(folder / "run/run.sqlite")) as db:
        return Measured(db.execute("SELECT COUNT(*) - 1 FROM scores WHERE reason IS NULL").fetchone()[0], *figures)


def openevolve(folder: Path, url: str, count: int, at_once: int, memory: bool) -> Measured:
    (folder / "initial_program.py").write_text(SEED)
    (folder / "evaluator.py").write_text(THEIRS.format(log=str(folder / "evaluated")))
    config = {
        "max_iterations": count,
        "checkpoint_interval": 10 * count,
        "diff_based_evolution": False,
        "log_level": "WARNING",
        "llm": {"api_base": url, "models": [{"name": "mock"}]},
        "evaluator": {"parallel_evaluations": at_once, "cascade_evaluation": False},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    figures = watch([str(PEER), "initial_program.py", "evaluator.py", "--config", "config.yaml"], folder, memory)
    return Measured((folder / "evaluated").stat().st_size - 1, *figures)


def measure(tool: str, count: int, at_once: int, wait: float = 0, slow: float = 0) -> Measured:
    run = {"coevo": coevo, "openevolve": openevolve}[tool]
    with tempfile.TemporaryDirectory() as folder, serving(wait, slow=slow) as url:
        measured = run(Path(folder), url, count, at_once, wait > 0 and not slow)
        return measured._replace(of_ideal=calls_in_flight(url) / at_once)


def help_seconds(tool: str) -> float:
    command, times = [Path(sys.executable).with_name("coevo") if tool == "coevo" else PEER, "--help"], []
    for _ in range(7):
        began = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.monotonic() - began)
    return median(times)


def main(rows: list[str], tools: list[str]) -> None:
    def show(title: str, values: dict[str, float]) -> None:
        ratio = f"; ratio {values['coevo'] / values['openevolve']:.3g}" if len(values) == 2 else ""
        print(f"{title}: {', '.join(f'{tool} {value:.4g}' for tool, value in values.items())}{ratio}", flush=True)

    if {"rate", "growth"} & set(rows):
        short = {tool: measure(tool, 2000, 4) for tool in tools}
        show("candidates a second, 2,000 instant replies", {t: m.candidates / m.seconds for t, m in short.items()})
    if "growth" in rows and "coevo" in tools:  # OpenEvolve would take most of an hour
        idle, runs = measure("coevo", 1, 4), (short["coevo"], measure("coevo", 20_000, 4))
        early, late = (1000 * (run.cpu_seconds - idle.cpu_seconds) / run.candidates for run in runs)
        print(f"coevo's CPU ms a candidate: {early:.3g} at 2,000, {late:.3g} at 20,000; ratio {late / early:.3g}")
    if "waiting" in rows:
        slow = {tool: measure(tool, 640, 64, wait=1) for tool in tools}
        show(
            "candidates a second, 640 replies of 1 s, 64 at once",
            {t: m.candidates / m.seconds for t, m in slow.items()},
        )
        show("share of the ideal rate, net of start-up", {tool: m.of_ideal for tool, m in slow.items()})
        show("peak MB", {tool: measured.memory_mb for tool, measured in slow.items()})
    if "stragglers" in rows:
        shares = {tool: measure(tool, 400, 16, wait=0.3, slow=5).of_ideal for tool in tools}
        show("share of the ideal rate, 400 replies of 0.3 s and one in ten of 5 s, 16 at once", shares)
    if "help" in rows:
        show("seconds for --help", {tool: help_seconds(tool) for tool in tools})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["rate", "growth", "waiting", "stragglers", "help"])
    parser.add_argument("--only", choices=["coevo", "openevolve"])
    parser.add_argument("--python", type=Path, default=Path("runs/openevolve-venv/bin/python"))
    given = parser.parse_args()
    PEER = given.python.absolute().with_name("openevolve-run")
    if given.only != "coevo" and not PEER.exists():
        subprocess.run([sys.executable, "-m", "venv", given.python.parent.parent], check=True)
        subprocess.run([given.python, "-m", "pip", "install", "--quiet", "openevolve==0.4.1"], check=True)
    main(given.rows, [given.only] if given.only else ["openevolve", "coevo"])
