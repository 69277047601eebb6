"""The user's own evaluator: trusted code, which runs in a worker and reaches the candidate through the sandbox."""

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

OFFERED = ("seed", "split", "shell", "options", "ask")


class Evaluator:
    def __init__(self, spec: TaskSpec) -> None:
        self._spec, self._path = spec, Path(spec.task.evaluator)
        self._module = _import(self._path, shared=set(spec.files.values()))
        if not callable(evaluate := getattr(self._module, "evaluate", None)):
            raise BadInput(f"{self._path} has no function `evaluate`{suggestion('evaluate', vars(self._module))}")
        self._evaluate: Callable[..., object] = evaluate
        signature = inspect.signature(evaluate)
        self.takes = [name for name in OFFERED if name in list(signature.parameters)[1:]]
        try:
            signature.bind(None, **dict.fromkeys(self.takes))
        except TypeError as error:
            raise BadInput(
                f"{self._path}: `evaluate` takes the candidate, and by name any of {', '.join(OFFERED)}: {error}"
            ) from None
        if spec.task.options and "options" not in self.takes:
            raise BadInput(f"task.options is set, but `evaluate` in {self._path} has no parameter `options`")

    def notes(self) -> list[str]:
        """What the evaluator's own `doctor(options)` has to say of this machine."""
        doctor = getattr(self._module, "doctor", None)
        try:
            return [str(note) for note in doctor(copy.deepcopy(self._spec.task.options)) or ()] if doctor else []
        except CoevoError:
            raise
        except Exception as error:  # noqa: BLE001 (reported with its traceback)
            raise _broken(f"`doctor` in {self._path} raised", error) from None

    def __call__(self, trial: Trial, seed: int, split: str) -> object:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (an evaluator that draws from it repeats too)
        offers = {
            "seed": seed,
            "split": split,
            "shell": Shell(trial),
            "ask": Asker(trial, seed, split, self._spec.task.asks),
            "options": copy.deepcopy(self._spec.task.options),
        }
        candidate = Candidate(trial, self._spec.classes)
        try:
            with alarm(self._spec.task.timeout + wall_limit(self._spec.limits.seconds)):
                return self._evaluate(candidate, **{name: offers[name] for name in self.takes})
        except Overdue as error:
            rejection = Invalid("the evaluator did not finish in time (task.timeout)", CRASHED, Cause.TIMEOUT)
            raise _with_trace(rejection, error) from None
        except (Raised, ChildFailed) as error:
            raise _with_trace(Invalid(error.reason, error.violation, error.cause), error) from None
        except Invalid as error:
            raise Invalid(str(error.reason), min(error.violation, MAX_VIOLATION), _cause_of(error)) from None
        except CoevoError:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 (most often at a value that it did not expect)
            if faults.is_of_the_machine(error):
                raise _with_trace(faults.stop(_named(error)), error) from None
            raise _with_trace(faults.kind_for(error)(f"the evaluator raised {_named(error)}", CRASHED), error) from None


class Overdue(BaseException):
    """Not an Exception, which an evaluator might catch."""


@contextlib.contextmanager
def alarm(seconds: float) -> Iterator[None]:
    """An answer can send an evaluator round in circles: a tour with a loop, say."""

    def ring(*_: object) -> None:
        raise Overdue

    if threading.current_thread() is not threading.main_thread():  # only that one gets signals; workers use it
        yield
        return
    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _import(path: Path, shared: set[str]) -> types.ModuleType:
    """Import it as a script's neighbours would expect: from its folder, which is also the working folder."""
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    sys.dont_write_bytecode = True
    module = sys.modules["coevo_evaluator"] = types.ModuleType("coevo_evaluator")
    module.__file__ = str(path)
    try:
        exec(compile(read_text(path, "the evaluator"), str(path), "exec"), vars(module))
    except CoevoError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (reported with its traceback)
        raise _broken(f"importing the evaluator {path} raised", error) from None
    for other in list(sys.modules.values()):  # a child cannot import these, so their classes travel whole
        with contextlib.suppress(TypeError, ValueError):
            file = Path(vars(other).get("__file__"))  # type: ignore[arg-type]
            if file.parent == path.parent and str(file) not in shared:
                cloudpickle.register_pickle_by_value(other)
    return module


def _cause_of(rejection: Invalid) -> Cause:
    """An evaluator may catch a time-out and raise a rejection in its own words. That is still a time-out."""
    if rejection.cause is Cause.OTHER and isinstance(rejection.__context__, Invalid):
        return _cause_of(rejection.__context__)
    return rejection.cause


def _named(error: BaseException) -> str:
    """Unlike `str`, this cannot fail."""
    return f"{type(error).__name__}: {traceback.TracebackException.from_exception(error)}".removesuffix(": ")


def _broken(start: str, error: BaseException) -> CoevoError:
    return _with_trace(BadInput(f"{start} {_named(error)}"), error)


def _with_trace(ours: CoevoError, error: BaseException) -> CoevoError:
    """Add the user's traceback as a note, without coevo's own frames."""
    trace = traceback.TracebackException.from_exception(error)
    engine = str(Path(__file__).parent.parent / "_")
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(engine)]
    text = "".join(trace.format(chain=False)) if not isinstance(error, Invalid) else "".join(trace.stack.format())
    ours.add_note(text.rstrip())
    return ours
