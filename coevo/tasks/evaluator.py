"""An evaluator in coevo's format: trusted code, which runs in a worker and calls the candidate through the sandbox."""

import contextlib
import copy
import inspect
import os
import random
import signal
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path

import cloudpickle
import numpy as np

from coevo.config.files import read_text, suggestion
from coevo.errors import BadInput, Cause, CoevoError, Invalid
from coevo.records import CRASHED, MAX_VIOLATION
from coevo.sandbox.client import ChildFailed
from coevo.sandbox.proxy import Candidate, Raised
from coevo.sandbox.shell import Shell
from coevo.sandbox.trial import Trial
from coevo.sandbox.usage import wall_limit
from coevo.tasks import faults
from coevo.tasks.asking import Asker
from coevo.tasks.spec import TaskSpec

_OPTIONAL_PARAMETERS = ("seed", "split", "shell", "options", "ask")
_PACKAGE = Path(__file__).parents[1]


class Evaluator:
    """The user's `evaluate` function. Creating this imports its file, and raises BadInput if that cannot be used.

    Attributes:
        takes: The optional parameters that `evaluate` has.
    """

    def __init__(self, spec: TaskSpec) -> None:
        self._spec = spec
        self._path = Path(spec.task.evaluator)
        self._module = _import(self._path)
        _pickle_neighbours_by_value(self._path, readable=set(spec.files.values()))
        evaluate = getattr(self._module, "evaluate", None)
        if not callable(evaluate):
            raise BadInput(f"{self._path} has no function `evaluate`{suggestion('evaluate', vars(self._module))}")
        self._evaluate: Callable[..., object] = evaluate
        self.takes = _optional_parameters(evaluate, self._path)
        if spec.task.options and "options" not in self.takes:
            raise BadInput(f"task.options is set, but `evaluate` in {self._path} has no parameter `options`")

    def notes(self) -> list[str]:
        """What the evaluator's `doctor(options)`, if it has one, says about this machine."""
        doctor = getattr(self._module, "doctor", None)
        if not doctor:
            return []
        try:
            notes = doctor(copy.deepcopy(self._spec.task.options))
            return [str(note) for note in notes or ()]
        except CoevoError:
            raise
        except Exception as error:  # noqa: BLE001 (reported with its traceback)
            raise _with_trace(BadInput(f"`doctor` in {self._path} raised {_describe(error)}"), error) from None

    def __call__(self, trial: Trial, seed: int, split: str) -> object:
        """Return what `evaluate` returns. Raises Invalid for the candidate's faults, RunFailed for the machine's."""
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (an evaluator that draws from it repeats too)
        offered = {
            "seed": seed,
            "split": split,
            "shell": Shell(trial),
            "ask": Asker(trial, seed, split, self._spec.task.asks),
            "options": copy.deepcopy(self._spec.task.options),
        }
        keywords = {name: offered[name] for name in self.takes}
        candidate = Candidate(trial, self._spec.classes)
        try:
            with alarm(self._spec.task.timeout + wall_limit(self._spec.limits.seconds)):
                return self._evaluate(candidate, **keywords)
        except Overdue as error:
            rejection = Invalid("the evaluator did not finish in time (task.timeout)", CRASHED, Cause.TIMEOUT)
            raise _with_trace(rejection, error) from None
        except (Raised, ChildFailed) as error:  # the candidate raised, crashed or broke a limit
            raise _with_trace(Invalid(error.reason, error.violation, error.cause), error) from None
        except Invalid as error:  # one of the task's constraints, which rank ahead of all built-in gates
            raise Invalid(str(error.reason), min(error.violation, MAX_VIOLATION), _cause_of(error)) from None
        except CoevoError:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 (most often at a value that it did not expect)
            raise _with_trace(_blame(error), error) from None


class Overdue(BaseException):
    """The time given to `alarm` is up. It is not an Exception, which an evaluator might catch."""


@contextlib.contextmanager
def alarm(seconds: float) -> Iterator[None]:
    """Raise Overdue inside the block after `seconds`.

    A candidate's answer can send trusted code round in circles: a tour with a loop, say.
    """

    def ring(*_: object) -> None:
        raise Overdue

    if threading.current_thread() is not threading.main_thread():  # only that one gets signals; workers use it
        yield
        return
    previous_handler = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)


def _import(path: Path) -> types.ModuleType:
    """Import the evaluator. Its folder becomes the working folder, and the first place to look for modules."""
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    sys.dont_write_bytecode = True
    module = types.ModuleType("coevo_evaluator")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(read_text(path, "the evaluator"), str(path), "exec"), vars(module))
    except CoevoError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (reported with its traceback)
        raise _with_trace(BadInput(f"importing the evaluator {path} raised {_describe(error)}"), error) from None
    return module


def _pickle_neighbours_by_value(evaluator: Path, readable: set[str]) -> None:
    """A candidate can import only the `readable` modules beside the evaluator, so the others' classes travel whole."""
    for module in list(sys.modules.values()):
        with contextlib.suppress(TypeError, ValueError):  # it has no file, or is no real module
            file = Path(vars(module).get("__file__"))  # type: ignore[arg-type]
            if file.parent == evaluator.parent and str(file) not in readable:
                cloudpickle.register_pickle_by_value(module)


def _optional_parameters(evaluate: Callable[..., object], path: Path) -> list[str]:
    signature = inspect.signature(evaluate)
    after_candidate = list(signature.parameters)[1:]
    taken = [name for name in _OPTIONAL_PARAMETERS if name in after_candidate]
    try:
        signature.bind(None, **dict.fromkeys(taken))
    except TypeError as error:
        offered = ", ".join(_OPTIONAL_PARAMETERS)
        raise BadInput(f"{path}: `evaluate` takes the candidate, and by name any of {offered}: {error}") from None
    return taken


def _cause_of(rejection: Invalid) -> Cause:
    """An evaluator may catch a time-out and reject the candidate in other words. That is still a time-out."""
    caught = rejection.__context__
    if rejection.cause is Cause.OTHER and isinstance(caught, Invalid):
        return _cause_of(caught)
    return rejection.cause


def _blame(error: BaseException) -> CoevoError:
    """What an exception of the evaluator's becomes: the end of the run, a rejection, or a doubtful rejection."""
    if faults.is_of_the_machine(error):
        return faults.machine_fault(_describe(error))
    reason = f"the evaluator raised {_describe(error)}"
    if isinstance(error, faults.BAD_ANSWER_ERRORS):
        return Invalid(reason, CRASHED)
    return faults.Doubtful(reason, CRASHED)


def _describe(error: BaseException) -> str:
    """An exception's class and message. Unlike `str`, this cannot fail."""
    return f"{type(error).__name__}: {traceback.TracebackException.from_exception(error)}".removesuffix(": ")


def _with_trace(ours: CoevoError, error: BaseException) -> CoevoError:
    """Add the traceback of `error` to `ours` as a note, with only the user's frames."""
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not _is_engine_file(frame.filename)]
    lines = trace.stack.format() if isinstance(error, Invalid) else trace.format(chain=False)
    ours.add_note("".join(lines).rstrip())
    return ours


def _is_engine_file(name: str) -> bool:
    """The shipped evaluators are installed inside the package, but count as the user's."""
    return name.startswith(f"{_PACKAGE}/") and not name.startswith(f"{_PACKAGE}/experiments/")
