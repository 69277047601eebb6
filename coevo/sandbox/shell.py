"""Commands that an evaluator runs confined, such as a compiler and the program that it makes."""

import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from coevo.errors import BadInput, Cause
from coevo.sandbox import usage
from coevo.sandbox.client import ChildFailed, parse
from coevo.sandbox.listener import make_executable
from coevo.sandbox.trial import Trial

_GRACE_SECONDS = 30  # the supervisor enforces the time limit, so our deadline only guards against its own hanging


@dataclass(frozen=True)
class Finished:
    """How a command ended.

    Attributes:
        returncode: Its exit code, which is negative if a signal ended it.
        stdout: What it printed.
        stderr: What it printed as errors.
        cpu_seconds: The processor time that it used, with all that it started.
    """

    returncode: int
    stdout: str
    stderr: str
    cpu_seconds: float


class Shell:
    """Runs commands for one trial, within that trial's limits.

    Attributes:
        folder: The candidate's scratch folder.
        file: The name of the candidate's source in that folder.
    """

    def __init__(self, trial: Trial) -> None:
        self.folder = trial.folder
        self.file = trial.file
        self._trial = trial

    def run(
        self,
        command: Sequence[str | os.PathLike[str]],
        input: str | bytes = "",
        seconds: float | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Finished:
        """Run a command in `folder`, and wait for it.

        Args:
            command: The program and its arguments. No shell reads them.
            input: Its standard input.
            seconds: A time limit for this command alone.
            env: Further environment variables.

        Raises:
            Invalid: It broke a limit. If that was `seconds`, the evaluator may catch this and carry on.
            FileNotFoundError: There is no such program.
        """
        if isinstance(command, str) or not command:
            raise TypeError('shell.run takes a list of words, such as ["gcc", shell.file]')
        words = [os.fspath(word) for word in command]
        make_executable(str(self.folder))
        program = self._find(words[0])
        # The command itself may be read wherever it is installed, unless the candidate chose what that is.
        readable = [] if Path(program).is_relative_to(self.folder) else [str(Path(program).resolve())]
        variables = {"PATH": search_path(), "LANG": "C.UTF-8", **(env or {})}
        stdin = input if isinstance(input, bytes) else input.encode()
        finished = supervised(self._trial, partial(_execute, program, words, variables), stdin, seconds, readable)
        self._trial.answers.update(repr((finished.returncode, finished.stdout)).encode())
        return finished

    def _find(self, name: str) -> str:
        program = str(self.folder / name) if "/" in name else shutil.which(name, path=search_path())
        if program is None or not Path(program).is_file():
            raise FileNotFoundError(f"no such command: {name}")
        return program


def search_path() -> str:
    """The PATH for commands: this Python's folder, so that `python` is the one that coevo runs in, then the user's."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def supervised(
    trial: Trial,
    job: Callable[[], object],
    stdin: bytes,
    seconds: float | None,
    readable: Sequence[str] = (),
    stages: int = 1,
) -> Finished:
    """Run a job that may start processes in a confined child, and charge the trial for what it uses.

    Args:
        trial: The trial whose scratch folder and limits apply.
        job: A picklable function, whose module must be preloaded.
        stdin: Its standard input.
        seconds: A time limit for this job alone. Breaking it does not fail the trial.
        readable: Paths that it may read besides those of the trial's grant.
        stages: How many stages it has, each with the whole time limit: see `supervisor.restart_clock`.

    Raises:
        Invalid: It broke a limit, or the trial had failed before.
        BadInput: This system cannot confine commands.
    """
    if trial.failure:
        raise trial.failure
    if not trial.sandbox.protections()["imports"]:
        raise BadInput("this system has no Landlock, so it cannot confine commands; pass --sandbox off to run them")
    allowed = trial.seconds if seconds is None else min(trial.seconds, seconds)
    has_tighter_limit = allowed < trial.seconds
    grant = replace(trial.grant, readable=(*trial.grant.readable, *readable))
    try:
        with trial.sandbox.start(job, stdin, allowed, stages, grant=grant, supervised=True) as child:
            deadline = time.monotonic() + stages * usage.wall_limit(allowed) + _GRACE_SECONDS
            report = parse(child.receive(deadline))
            output = child.receive(deadline)
            errors = child.receive(deadline)
    except ChildFailed as failure:
        raise trial.fail(failure) from None

    trial.read.update(map(tuple, report["read"]))
    trial.seconds -= report["seconds"]
    trial.cpu_seconds += report["cpu_seconds"]
    trial.memory_mb = max(trial.memory_mb, report["memory_mb"])
    stdout = trial.tidy(output.decode(errors="replace"))
    stderr = trial.tidy(errors.decode(errors="replace"))
    trial.note(stderr)

    broken_limit = report["broken_limit"]
    if broken_limit == usage.OUT_OF_TIME:
        if has_tighter_limit:
            raise ChildFailed(f"ran out of time ({seconds:g} s)", Cause.TIMEOUT)
        raise trial.fail(ChildFailed(broken_limit, Cause.TIMEOUT))
    if broken_limit:
        raise trial.fail(ChildFailed(broken_limit))
    return Finished(report["code"], stdout, stderr, report["cpu_seconds"])


def _execute(program: str, words: list[str], variables: dict[str, str]) -> None:
    """Replace the confined child with the command."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it, which the command would inherit
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    os.execve(program, words, inherited | variables)
