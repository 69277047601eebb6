"""Commands that an evaluator runs confined."""

import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from coevo.errors import BadInput
from coevo.sandbox import usage
from coevo.sandbox.client import ChildFailed, parse
from coevo.sandbox.listener import make_executable
from coevo.sandbox.trial import Trial


@dataclass(frozen=True)
class Finished:
    returncode: int  # negative if a signal ended it
    stdout: str
    stderr: str
    cpu_seconds: float


class Shell:
    """`folder` is the candidate's scratch folder, and `file` the name of its source there."""

    def __init__(self, trial: Trial) -> None:
        self.folder, self.file = trial.folder, trial.file
        self._trial = trial

    def run(
        self,
        command: Sequence[str | os.PathLike[str]],
        input: str | bytes = "",
        seconds: float | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Finished:
        """Run a command in `folder`. It raises Invalid at a limit; if that is `seconds`, the evaluator may carry on."""
        if isinstance(command, str) or not command:
            raise TypeError('shell.run takes a list of words, such as ["gcc", shell.file]')
        words = [os.fspath(word) for word in command]
        make_executable(str(self.folder))
        program = str(self.folder / words[0]) if "/" in words[0] else shutil.which(words[0], path=search_path())
        if program is None or not Path(program).is_file():
            raise FileNotFoundError(f"no such command: {words[0]}")
        variables = {"PATH": search_path(), "LANG": "C.UTF-8", **(env or {})}
        own = Path(program).resolve()
        # The command itself may be read wherever it is installed, unless the candidate chose what that is.
        readable = [] if Path(program).is_relative_to(self.folder) else [str(own)]
        job = partial(_execute, program, words, variables)
        done = supervised(self._trial, job, input if isinstance(input, bytes) else input.encode(), seconds, readable)
        self._trial.answers.update(repr((done.returncode, done.stdout)).encode())
        return done


def search_path() -> str:
    """The user's, behind the folder of this Python, so that `python` is the one that coevo runs in."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def supervised(
    trial: Trial,
    job: Callable[[], object],
    stdin: bytes,
    seconds: float | None,
    readable: Sequence[str] = (),
    stages: int = 1,
) -> Finished:
    """Run `job`, which may start processes, in a confined child. Each of its `stages` has the whole time limit."""
    if trial.failure:
        raise trial.failure
    if not trial.sandbox.protections()["imports"]:
        raise BadInput("this system has no Landlock, so it cannot confine commands; pass --sandbox off to run them")
    own_limit = seconds is not None and seconds < trial.seconds
    allowed = min(trial.seconds, trial.seconds if seconds is None else seconds)
    grant = replace(trial.grant, readable=(*trial.grant.readable, *readable))
    try:
        with trial.sandbox.start(job, stdin, allowed, stages, grant=grant, supervised=True) as child:
            deadline = time.monotonic() + stages * usage.wall_limit(allowed) + 30
            report, out, err = parse(child.receive(deadline)), child.receive(deadline), child.receive(deadline)
    except ChildFailed as failure:
        raise trial.fail(failure) from None
    trial.read.update(map(tuple, report["read"]))
    trial.seconds -= report["seconds"]
    trial.cpu_seconds += report["cpu_seconds"]
    trial.memory_mb = max(trial.memory_mb, report["memory_mb"])
    stdout, stderr = (trial.tidy(data.decode(errors="replace")) for data in (out, err))
    trial.note(stderr)
    if report["stopped"] == usage.OUT_OF_TIME and own_limit:
        raise ChildFailed(f"ran out of time ({seconds:g} s)")
    if report["stopped"]:
        raise trial.fail(ChildFailed(report["stopped"]))
    return Finished(report["code"], stdout, stderr, report["cpu_seconds"])


def _execute(program: str, words: list[str], variables: dict[str, str]) -> None:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    os.execve(program, words, inherited | variables)
