"""`coevo sweep`: seeds times settings, each an ordinary run in a process of its own."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coevo
from coevo import BadInput, RunFailed

from ._output import say, writing
from ._runs import MANIFEST, below
from ._settings import INCIDENTAL
from ._sweep_file import described
from ._sweep_plan import Arm, arms, as_toml, require_same
from ._text import Row, counted

_PATIENCE = 10  # seconds to wait for the runs of a killed sweep to stop


@dataclass(frozen=True)
class _Job:
    arm: Arm
    seed: int
    path: Path

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.arm.label, f"seed {self.seed}")))

    @property
    def log(self) -> Path:
        return self.path.with_suffix(".log")

    @property
    def begun(self) -> bool:
        return (self.path / "run.sqlite").exists()


def sweep(
    experiment: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    seeds: int | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    seed: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    parallel: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> list[Row]:
    """Run `seeds` seeds, from `seed` up, of every combination in `vary`. The same call again goes on where it stopped.

    The experiment's budget is the whole sweep's, and is split equally. `parallel` runs go at once, each with `workers`.
    `experiment` may be a sweep file, which the arguments then add to.
    """
    if not all(isinstance(given or {}, Mapping) for given in (set, vary)):
        raise BadInput('set and vary must be dicts, as in vary={"search.population": [8, 32]}')
    if parallel is not None and parallel < 1:
        raise BadInput(f"parallel must be 1 or more, not {parallel}")
    flags = {"seed": seed, "model.name": model, "model.base_url": base_url}
    common = dict(set or {}) | {key: value for key, value in flags.items() if value is not None}
    name, experiment, seeds, vary, common, from_file = described(experiment, seeds, vary or {}, common)
    own = arms(experiment, seeds, vary, common, workers=workers, cluster=cluster, sandbox=sandbox)
    if base_url and not _models(*own):
        raise BadInput("--base-url needs --model NAME; without one the sweep would be offline")
    first, name = own[0].preview["settings"]["seed"], name or own[0].preview["experiment"]
    folder = Path(f"runs/{name}-sweep" if out is None else out)
    # Seed by seed, so that a sweep that is stopped has compared all its settings.
    jobs = [_Job(arm, at, folder / arm.folder / f"seed-{at}") for at in range(first, first + seeds) for arm in own]
    with _holding(folder, own, jobs) as lock:
        waiting = [job for job in jobs if not _is_done(job, len(jobs))]
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        alone = "local" in _models(*own)  # each would load the model
        parallel = max(1, min(parallel or (1 if alone else cores // (workers or 1)), len(waiting)))
        where = [f"--cluster={cluster}" if cluster else f"--workers={workers or min(8, max(1, cores // parallel))}"]
        where += ["--sandbox=off"] * (not sandbox)
        for line in _announcement(name, own, seeds, len(waiting), parallel, folder):
            say(line, quiet)
        commands = {job.path: [*_command(experiment, job), *where] for job in waiting}
        variables = {"COEVO_OVERRIDES_FROM_A_FILE": "1"} if from_file else {}  # then they approve no server
        failures = _carry_out(waiting, lambda job: _start(job, commands[job.path], variables, lock), parallel, quiet)
    if failures:
        raise RunFailed(f"{counted(len(failures), 'run')} failed, and the same command tries again. {failures[0]}")
    return [_row(job) for arm in own for job in jobs if job.arm is arm]


def _models(*own: Arm) -> set[str]:
    """Their names, with "local" for any local one. Offline search is none."""
    models = [arm.preview["settings"]["model"] for arm in own]
    names = (member["name"] for model in models for member in (model, *model["ensemble"]))
    return {"local" if name.startswith("local:") else name for name in names} - {"offline"}


def _announcement(name: str, own: Sequence[Arm], seeds: int, left: int, parallel: int, folder: Path) -> Iterator[str]:
    proposals = seeds * sum(arm.preview["proposals"] for arm in own)
    offline = not _models(*own)
    yield (
        f"{name}: {counted(len(own), 'setting')} by {counted(seeds, 'seed')}, {counted(proposals, 'proposal')} in all"
        f"{' by offline search (no LLM)' * offline}. {counted(left, 'run')} to do, {parallel} at a time, in {folder}"
    )
    for budget in dict.fromkeys(", ".join(f"{n:,.10g} {unit}" for unit, n in arm.budget.items()) for arm in own):
        yield from [f"A run's share of the budget is {budget}."] * bool(budget)
    if any(memory["file"] and memory["write"] for memory in (arm.preview["settings"]["memory"] for arm in own)):
        yield "Warning: these runs learn from each other. For independent seeds, set memory.write=false."
    yield from dict.fromkeys(note for arm in own for note in arm.preview["notes"])


@contextmanager
def _holding(folder: Path, own: Sequence[Arm], jobs: Sequence[_Job]) -> Iterator[int]:
    """The folder's lock, which its runs inherit, so that it lasts until the last of them has stopped."""
    manifest = folder / MANIFEST
    if folder.exists() and not (manifest.exists() or (folder.is_dir() and not any(folder.iterdir()))):
        raise BadInput(f"{folder} already exists and is not a sweep or an empty folder; choose another --out")
    if strays := sorted({*below(folder)} - {job.path for job in jobs}):
        raise BadInput(f"{strays[0]} is not part of this sweep; repeat the first command, or choose another --out")
    with writing():
        folder.mkdir(parents=True, exist_ok=True)
        file = manifest.open("a", encoding="utf-8")
    with file:
        for patience in reversed(range(10 * _PATIENCE)):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not patience:
                    raise BadInput(f"another sweep is writing to {folder}; wait for it to end, or stop it") from None
                time.sleep(0.1)
            except OSError:  # not every file system has locks
                break
        file.truncate(0)
        print(json.dumps({"format": 1, "folders": [arm.folder for arm in own]}), file=file, flush=True)
        yield file.fileno()


def _is_done(job: _Job, count: int) -> bool:
    if not job.begun:
        return False
    require_same(run := coevo.open(job.path), job.arm, count)
    spent = (run.reason or "").startswith("budget.") and job.arm.budget.items() <= run.settings["budget"].items()
    ended = run.status == "finished" or spent or (run.reason or "").startswith("stalled")
    return ended and ((job.path / "report.html").exists() or not job.arm.preview["settings"]["output"]["report"])


def _command(experiment: str | os.PathLike[str], job: _Job) -> list[str]:
    overrides = job.arm.overrides | {"seed": job.seed}
    if job.begun:
        overrides = {k: v for k, v in overrides.items() if k.startswith("budget.") or INCIDENTAL.fullmatch(k)}
    flags = [f"--set={key}={as_toml(value)}" for key, value in overrides.items()]
    path, name = job.path.absolute(), os.fspath(experiment)
    return (
        ["resume", str(path), *flags]
        if job.begun
        else ["run", "./" * name.startswith("-") + name, f"--out={path}", *flags]
    )


def _carry_out(
    jobs: Sequence[_Job], start: Callable[[_Job], "subprocess.Popen[bytes]"], parallel: int, quiet: bool
) -> list[str]:
    """A run that fails leaves the others going. Bad input would meet them all, so it ends the sweep."""
    waiting, failures = deque(jobs), []
    running: dict[subprocess.Popen[bytes], _Job] = {}
    try:
        while waiting or running:
            while waiting and len(running) < parallel:
                job = waiting.popleft()
                running[start(job)] = job
                if "manual" in _models(job.arm):
                    say(f"{job.name}: answer the prompts in {job.path / 'prompts'}", quiet)
            time.sleep(0.05)
            for process in [process for process in running if process.poll() is not None]:
                process.communicate()
                job, code = running.pop(process), process.returncode
                news = _complaint(job, code) if code else "{status}: {reason}".format_map(_row(job))
                if code == 2:
                    raise BadInput(f"{job.name}: {news}")
                failures += [f"{job.name}: {news}"] * bool(code)
                done = len(jobs) - len(waiting) - len(running)
                say(f"[{done}/{len(jobs)}] {job.name} {'failed: ' * bool(code)}{news.removesuffix(': None')}", quiet)
    except KeyboardInterrupt:
        say("Stopping, once the replies in flight are stored. Ctrl-C leaves at once.", quiet)
        say("All work is kept, and the same command goes on with it.", quiet)
        raise
    finally:
        _stop(list(running))
    return failures


def _stop(processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    """Each run waits for the replies that it has paid for, unless the user interrupts this too."""
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def _start(job: _Job, command: list[str], variables: Mapping[str, str], lock: int) -> "subprocess.Popen[bytes]":
    with writing():
        job.path.parent.mkdir(exist_ok=True)
        with job.log.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("_sweep_run.py"), *command],
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,  # Ctrl-C is for the sweep to handle
            )


def _complaint(job: _Job, code: int) -> str:
    lines = job.log.read_text(encoding="utf-8", errors="replace").splitlines()
    said = [line.removeprefix("coevo: ") for line in lines if line.startswith("coevo: ") and code > 0]
    return f"{said[-1] if said else f'exit code {code}'} (see {job.log})"


def _row(job: _Job) -> Row:
    run = coevo.open(job.path)
    spent = {unit: run.usage[unit] for unit in ("calls", "tokens", "usd")}
    place = {"setting": job.arm.label or run.experiment, "seed": job.seed, "path": str(job.path)}
    return place | {"status": run.status, "reason": run.reason} | spent
