"""Running a sweep's jobs, each as a `coevo` command in a process of its own."""

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import coevo
from coevo import BadInput
from coevo.config import writing

from ..statistics.output import say
from .definition import Definition
from .plan import Job, as_toml
from .resuming import may_change

Process: TypeAlias = "subprocess.Popen[bytes]"

_POLL_SECONDS = 0.05
_BAD_INPUT = 2  # the command's exit code
_ERROR_PREFIX = "coevo: "  # of the line in which the command says why it failed
# It tells a run that a file, and not the user, chose its overrides, so that they approve no server.
_FROM_A_FILE = "COEVO_OVERRIDES_FROM_A_FILE"


@dataclass(frozen=True)
class Launcher:
    """Starts the process of a job.

    Attributes:
        definition: The sweep.
        flags: The command's further flags, which say where the programs are run.
        lock: The file descriptor of the sweep's lock, which each process inherits.
    """

    definition: Definition
    flags: Sequence[str]
    lock: int

    def start(self, job: Job) -> Process:
        """Begin the job's run, or resume it."""
        command = [sys.executable, "-P", str(Path(__file__).with_name("child.py")), *self._arguments(job), *self.flags]
        variables = dict(os.environ)
        if self.definition.file_names_a_server:
            variables[_FROM_A_FILE] = "1"
        with writing("the output"):
            job.path.parent.mkdir(exist_ok=True)
            with job.log.open("ab") as log:
                return subprocess.Popen(
                    command,
                    env=variables,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=[self.lock],
                    start_new_session=True,  # Ctrl-C is for the sweep to handle
                )

    def _arguments(self, job: Job) -> list[str]:
        overrides = job.variant.overrides | {"seed": job.seed}
        path = job.path.absolute()
        if job.begun:
            arguments = ["resume", str(path)]
            overrides = {key: value for key, value in overrides.items() if may_change(key)}
        else:
            experiment = os.fspath(self.definition.experiment)
            if experiment.startswith("-"):  # it would be taken for a flag
                experiment = f"./{experiment}"
            arguments = ["run", experiment, f"--out={path}"]
        return arguments + [f"--set={key}={as_toml(value)}" for key, value in overrides.items()]


def run_jobs(jobs: Sequence[Job], launcher: Launcher, parallel: int, quiet: bool) -> list[str]:
    """Run the jobs, `parallel` at a time. One that fails leaves the others going.

    Returns:
        A message for each job that failed.

    Raises:
        BadInput: A run refused its input. All the others would too, so that ends the sweep.
    """
    for job in jobs:
        as_toml(job.variant.overrides)  # a value that cannot be passed on is refused before any run begins
    waiting = deque(jobs)
    running: dict[Process, Job] = {}
    failures = []
    try:
        while waiting or running:
            while waiting and len(running) < parallel:
                job = waiting.popleft()
                running[launcher.start(job)] = job
                if "manual" in job.variant.models:
                    say(f"{job.name}: answer the prompts in {job.path / 'prompts'}", quiet)
            time.sleep(_POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None]:
                process.communicate()  # closes its pipe
                job = running.pop(process)
                progress = f"[{len(jobs) - len(waiting) - len(running)}/{len(jobs)}]"
                if process.returncode:
                    complaint = _complaint(job, process.returncode)
                    if process.returncode == _BAD_INPUT:
                        raise BadInput(f"{job.name}: {complaint}")
                    failures.append(f"{job.name}: {complaint}")
                    say(f"{progress} {job.name} failed: {complaint}", quiet)
                else:
                    say(f"{progress} {job.name} {_ending(job)}", quiet)
    except KeyboardInterrupt:
        say("Stopping, once the replies in flight are stored. Ctrl-C leaves at once.", quiet)
        say("All work is kept, and the same command goes on with it.", quiet)
        raise
    finally:
        _stop(list(running))
    return failures


def _ending(job: Job) -> str:
    run = coevo.open(job.path)
    return f"{run.status}: {run.reason}" if run.reason else run.status


def _complaint(job: Job, code: int) -> str:
    """The last error in the job's log. If a signal killed the process, any error there is from an earlier try."""
    lines = job.log.read_text(encoding="utf-8", errors="replace").splitlines()
    errors = [line.removeprefix(_ERROR_PREFIX) for line in lines if line.startswith(_ERROR_PREFIX)]
    reason = errors[-1] if errors and code > 0 else f"exit code {code}"
    return f"{reason} (see {job.log})"


def _stop(processes: Sequence[Process]) -> None:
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
