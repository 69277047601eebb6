"""The schedule `steady`: proposing, repairing and measuring overlap, and a free slot is refilled at once.

All that depends on timing is in the steps, which pass through the journal. A resumed run takes the stored steps again,
and then starts whatever they have left open. A replay ends where they do.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypedDict

from coevo.errors import BadInput, Invalid, OutOfBudget
from coevo.protocols import Order
from coevo.records import Program, Slot
from coevo.search.breeder import Breeder, Draft, Pending
from coevo.search.engine import Engine
from coevo.search.task import Task

_PER_WORKER = 2  # programs to have at hand, so that none idles


class Step(TypedDict):
    """What has happened since the last step, and what may happen now."""

    proposed: list[str]  # the ids of those whose source has come
    measured: list[str]  # and of those whose score has
    free: int  # the most new slots
    left: int  # the proposals that the search may still make, which a resumed run may have raised


@dataclass
class _Job:
    """An order, until nothing more can come of it.

    Attributes:
        order: As it was planned.
        draft: Of its latest attempt.
        started: Whether that attempt has been given its budget.
        pending: That attempt, once it has passed the gates.
        attempts: The earlier ones.
    """

    order: Order
    draft: Draft
    started: bool = False
    pending: Pending | None = None
    attempts: list[Program] = field(default_factory=list)

    @property
    def awaited(self) -> Future[Any] | None:
        """None if there is nothing to wait for, as with an offline operator."""
        return self.pending.score if self.pending else self.draft.call

    @property
    def is_due(self) -> bool:
        return not self.awaited or self.awaited.done()

    @property
    def is_refused(self) -> bool:
        """Whether the budget has ended on it. It then stays open, for a resumed run."""
        return bool(self.awaited and self.awaited.done() and isinstance(self.awaited.exception(), OutOfBudget))


class Pipeline:
    """One search's slots, from their orders to their scores. They are numbered as if they came in generations.

    Attributes:
        offspring: The slots of a generation.
    """

    def __init__(self, task: Task, breeder: Breeder, engine: Engine) -> None:
        self.offspring = task.settings.offspring
        self._task = task
        self._breeder = breeder
        self._engine = engine
        self._repairs_count = task.settings.proposals is not None  # toward the limit
        self._open: dict[str, _Job] = {}  # by the id of the latest attempt
        self._finished: list[_Job] = []
        self._slots = 0  # given out so far
        self._offered: Sequence[Slot] = ()  # the latest of those
        self._counted = 0  # toward the limit
        self._limit = 0
        self._free = 0

    @property
    def oldest_generation(self) -> int:
        """The first that is not over."""
        return min([self._slot(self._slots), *(job.order.slot for job in self._open.values())]).generation

    def steps(self) -> Iterator[int]:
        """Whenever something has come, move it on, and yield the number of that step."""
        journal = self._engine.journal
        has_looked = False
        for number in count():
            key = f"{self._task.role} {self._task.round} step {number}"
            if key in journal:
                step: Step = journal.once(key, _stored)
            elif not journal.closed and (new := self._next_step(may_wait=has_looked)):
                has_looked = True
                step = journal.once(key, new.copy)
            else:
                break
            self._take(step)
            yield number
        if self._open or (self._counted < self._task.settings.planned and not self._breeder.has_given_up):
            self._engine.refuse()

    def finished(self) -> tuple[list[Order], list[Program]]:
        """The orders that this step has completed, and their children with all repairs. Both are in slot order."""
        jobs, self._finished = self._finished, []
        orders, children = _results(jobs)
        self._breeder.count_barren(children)
        return orders, children

    def unrepaired(self) -> tuple[list[Order], list[Program]]:
        """The same for the rejected proposals whose repair the budget has left open."""
        return _results([job for job in self._open.values() if job.attempts])

    def free_slots(self, ready: float) -> Sequence[Slot]:
        """The next slots to fill in this step, which are of one generation.

        Args:
            ready: How many the methods can plan. With nothing open there is nothing to wait for, so they get one.
        """
        in_generation = self.offspring - self._slots % self.offspring
        size = int(min(self._free, self._limit - self._counted, in_generation, ready if self._open else max(ready, 1)))
        self._offered = [self._slot(self._slots + at) for at in range(size)]
        self._slots += size
        self._counted += size
        self._free -= size
        return self._offered

    def begin(self, orders: Sequence[Order]) -> None:
        """Open the orders for the slots that were just given out."""
        for order in orders:
            if order.slot not in self._offered or order.slot.id in self._open:
                raise BadInput('search.methods: with search.schedule = "steady", `plan` must keep to the given slots')
            self._open[order.slot.id] = _Job(order, self._draft(order))

    def _slot(self, number: int) -> Slot:
        generations, index = divmod(number, self.offspring)
        return Slot(self._task.round, self._task.role, generations + 1, index)

    def _draft(self, order: Order) -> Draft:
        progress = min(1.0, (self._engine.done + len(self._open)) / max(1, self._engine.planned - 1))
        return self._breeder.draft(order, math.inf, progress)

    def _take(self, step: Step) -> None:
        self._free = step["free"]
        self._limit = self._counted + step["left"]
        for id in step["proposed"]:
            job = self._open[id]
            job.started = True
            job.pending = self._breeder.gate(job.draft)
        settled = [self._settle(self._open.pop(id)) for id in step["measured"]]
        if done := sum(self._repairs_count or not child.slot.attempt for child in settled):
            self._engine.advance(done)

    def _settle(self, job: _Job) -> Program:
        """Store a job's latest attempt, and open its repair or finish it."""
        assert job.pending
        child = self._breeder.settle(job.pending)
        job.attempts.append(child)
        repair = self._breeder.repair(job.draft.order, child)
        if repair and not (self._repairs_count and self._counted >= self._limit):
            self._counted += self._repairs_count
            self._open[repair.slot.id] = _Job(job.order, self._draft(repair), attempts=job.attempts)
        else:
            self._finished.append(job)
        return child

    # The rest depends on timing, and a stored step takes its place.

    def _next_step(self, may_wait: bool) -> Step | None:
        """Start what can start, and wait until something comes. None if nothing will."""
        while True:
            self._start_what_fits()
            under_way = [job for job in self._open.values() if job.started and not job.is_refused]
            if may_wait and under_way and not any(job.is_due for job in under_way):
                wait([job.awaited for job in under_way if job.awaited], return_when=FIRST_COMPLETED)
            due = [job for job in under_way if job.is_due and not job.is_refused]
            for job in due:
                _raise_if_fatal(job.awaited)
            proposed = [job.draft.order.slot.id for job in due if not job.pending]
            measured = [job.draft.order.slot.id for job in due if job.pending]
            left = self._task.settings.planned - self._counted
            free = min(left, self._room(len(proposed), len(measured)))
            if due or free:
                return Step(proposed=proposed, measured=measured, free=free, left=left)
            if not under_way:
                return None
            may_wait = True

    def _start_what_fits(self) -> None:
        """In slot order, so repairs go first."""
        waiting = [job for job in self._open.values() if not job.started]
        for job in sorted(waiting, key=lambda job: job.order.slot):
            if self._affords(job.draft.order.slot, job.draft.order.calls):
                job.started = True
                self._breeder.start(job.draft)

    def _affords(self, slot: Slot, calls: int) -> bool:
        """Whether the budget has these calls, beside those that the started jobs are yet to make."""
        asking = [job for job in self._open.values() if job.draft.call and not job.draft.call.done()]
        promised = sum(job.draft.order.calls for job in asking) - self._engine.calls.purse.in_flight
        return self._engine.affords(slot, calls + max(0, promised))

    def _room(self, proposed: int, measured: int) -> int:
        """How many new slots fit, once that many proposals and scores have been taken in.

        The model is kept busy unless the workers fall behind, since a program that queues is bred from stale parents.
        """
        jobs = self._open.values()
        if self._breeder.has_given_up or self._engine.refusal or not all(job.started for job in jobs):
            return 0
        if not self._affords(self._slot(self._slots), 1):
            return 0
        calls = self._engine.calls
        backlog = _PER_WORKER * self._task.workers()
        still_open = len(jobs) - measured
        if calls.offline:
            return max(0, backlog - still_open)
        asking = sum(not job.pending for job in jobs) - proposed
        most_open = calls.concurrency + max(calls.concurrency, backlog)
        return max(0, min(calls.concurrency - asking, most_open - still_open))


def _stored() -> Step:
    raise AssertionError("the journal has this step, so nothing is made")


def _results(jobs: Sequence[_Job]) -> tuple[list[Order], list[Program]]:
    in_order = sorted(jobs, key=lambda job: job.order.slot)
    return [job.order for job in in_order], [child for job in in_order for child in job.attempts]


def _raise_if_fatal(future: Future[Any] | None) -> None:
    """Before a step is stored with it, so that a resumed run need not wait for this one job."""
    error = future.exception() if future else None
    if error and not isinstance(error, Invalid | RecursionError):
        raise error
