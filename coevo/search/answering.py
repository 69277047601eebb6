"""The run's side of an evaluator's `ask`: its calls are budgeted, stored and replayed like any other.

A worker has no line to the model. Its job ends at a prompt whose reply it lacks, and is started again with the replies.
"""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from coevo.errors import OutOfBudget
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.tasks.asking import Wanted, attempt
from coevo.variation.llm.replies import answer_in

EVALUATE = "evaluate"  # the name under which those calls are made
T = TypeVar("T")


class Submit(Protocol):
    """A way to start the jobs that evaluate programs."""

    def __call__(self, id: str, job: Callable[..., T], /, *arguments: object) -> Future[T]:
        """Start a job. Its model calls are booked to the program `id`, and its result may raise OutOfBudget."""


def submitter(workers: Pool, engine: Engine | None) -> Submit:
    """How to start jobs on these workers. Pass the engine only if the evaluator asks the model."""
    if engine:
        return _Answering(workers, engine).submit
    return lambda _, job, *arguments: workers.submit(job, *arguments)


def submit_apart(workers: Pool, engine: Engine, id: str, job: Callable[..., T], /, *arguments: object) -> Future[T]:
    """As a `Submit`, for the schedule `steady`: a thread sees the job through, whether or not anybody waits for it."""
    future: Future[T] = Future()

    def see_through() -> None:
        replies: dict[str, str] = {}
        try:
            while isinstance(result := workers.submit(attempt, replies, job, *arguments).result(), Wanted):
                wanted = result.args[0]
                answers = _answers(engine, {f"{id}+{key}": prompt for key, prompt in wanted.items()}, needed=True)
                replies = replies | {key: answers[f"{id}+{key}"] for key in wanted}
            future.set_result(result)
        except BaseException as error:  # noqa: BLE001 (raised again where the result is taken)
            future.set_exception(error)

    threading.Thread(target=see_through, daemon=True).start()
    return future


def _answers(engine: Engine, prompts: Mapping[str, str], needed: bool) -> dict[str, str]:
    """Scores must compare through a run, so the temperature stays at its first value. A cut-off reply counts."""
    replies = engine.consult(EVALUATE, prompts, needed, progress=0)
    return {key: answer_in(reply.text).strip() for key, reply in replies.items()}


class _Job(Future[Any]):
    """An evaluation that may take several tries.

    Its calls are made only while somebody waits for a result. No proposal's call is in flight then, so the order in
    which the budget is spent does not depend on timing.
    """

    def __init__(self, id: str, start: Callable[[dict[str, str]], Future[Any]], advance: Callable[[], None]) -> None:
        super().__init__()
        self.id = id
        self.latest_try = start({})
        self._start = start
        self._advance = advance
        self._replies: dict[str, str] = {}

    def try_again(self, replies: dict[str, str]) -> None:
        self._replies = self._replies | replies
        self.latest_try = self._start(self._replies)

    def result(self, timeout: float | None = None) -> Any:
        while not self.done():
            self._advance()
        return super().result(timeout)


class _Answering:
    def __init__(self, workers: Pool, engine: Engine) -> None:
        self._workers = workers
        self._engine = engine
        self._open: list[_Job] = []
        self._replies: dict[str, str] = {}  # by program and key

    def submit(self, id: str, job: Callable[..., T], /, *arguments: object) -> Future[T]:
        def start(replies: dict[str, str]) -> Future[Any]:
            return self._workers.submit(attempt, replies, job, *arguments)

        self._open.append(_Job(id, start, self._advance))
        return self._open[-1]

    def _advance(self) -> None:
        """Answer one wave of prompts, and start their jobs again."""
        wants = self._collect()
        prompts = {f"{job.id}+{key}": prompt for job, wanted in wants.items() for key, prompt in wanted.items()}
        new = {key: prompt for key, prompt in prompts.items() if key not in self._replies}
        self._replies |= _answers(self._engine, new, needed=False)
        for job, wanted in wants.items():
            if all(f"{job.id}+{key}" in self._replies for key in wanted):
                job.try_again({key: self._replies[f"{job.id}+{key}"] for key in wanted})
            else:
                job.set_exception(OutOfBudget(self._engine.refusal))
        self._open = [job for job in self._open if not job.done()]

    def _collect(self) -> dict[_Job, dict[str, str]]:
        """The oldest jobs' prompts, and no more than keep the model busy, so that a budget leaves few half done."""
        wants: dict[_Job, dict[str, str]] = {}
        for job in self._open:
            if sum(map(len, wants.values())) >= 2 * self._engine.calls.concurrency:
                break
            result = job.latest_try.result()
            if isinstance(result, Wanted):
                wants[job] = result.args[0]
            else:
                job.set_result(result)
        return wants
