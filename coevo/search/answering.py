"""The run's side of an evaluator's `ask`: its calls are budgeted, stored and replayed like any other."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Protocol, TypeVar

from coevo.errors import OutOfBudget
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.tasks.asking import Wanted, attempt

EVALUATE = "evaluate"  # the name under which those calls are made
T = TypeVar("T")


class Submit(Protocol):
    def __call__(self, id: str, job: Callable[..., T], /, *arguments: object) -> "Future[T]":
        """Start a job that evaluates a program. Calls are booked to `id`, and the result may be OutOfBudget."""


def submitter(workers: Pool, engine: Engine | None) -> Submit:
    """Without an engine, for an evaluator that does not ask."""
    return _Answering(workers, engine).submit if engine else lambda _, job, *rest: workers.submit(job, *rest)


class _Job(Future[Any]):
    """It goes on only while somebody waits for a result, when no proposal's call is in flight."""

    def __init__(self, id: str, start: Callable[[dict[str, str]], "Future[Any]"], wave: Callable[[], None]) -> None:
        super().__init__()
        self.id, self.start, self.replies, self._wave = id, start, dict[str, str](), wave
        self.latest = start({})

    def result(self, timeout: float | None = None) -> Any:
        while not self.done():
            self._wave()
        return super().result(timeout)


class _Answering:
    def __init__(self, workers: Pool, engine: Engine) -> None:
        self._workers, self._engine = workers, engine
        self._open: list[_Job] = []
        self._replies: dict[str, str] = {}

    def submit(self, id: str, job: Callable[..., T], /, *arguments: object) -> "Future[T]":
        start = partial(self._workers.submit, attempt)
        self._open.append(_Job(id, lambda replies: start(replies, job, *arguments), self._wave))
        return self._open[-1]

    def _wave(self) -> None:
        """The oldest jobs go first, and no more than keep the model busy, so that a budget leaves few half done."""
        wants: dict[_Job, dict[str, str]] = {}
        for job in self._open:
            if sum(map(len, wants.values())) >= 2 * self._engine.calls.concurrency:
                break
            if isinstance(result := job.latest.result(), Wanted):
                wants[job] = result.args[0]
            else:
                job.set_result(result)
        prompts = {f"{job.id}+{key}": prompt for job, own in wants.items() for key, prompt in own.items()}
        new = {key: prompt for key, prompt in prompts.items() if key not in self._replies}
        self._replies |= self._engine.consult(EVALUATE, new, needed=False, measuring=True)
        for job, own in wants.items():
            if all(f"{job.id}+{key}" in self._replies for key in own):
                job.replies = job.replies | {key: self._replies[f"{job.id}+{key}"] for key in own}
                job.latest = job.start(job.replies)
            else:
                job.set_exception(OutOfBudget(self._engine.refusal))
        self._open = [job for job in self._open if not job.done()]
