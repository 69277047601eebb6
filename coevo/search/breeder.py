"""Taking a generation's slots through proposal, gates, measurement and repair."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from coevo.config.plugins import blame, is_plugin, label
from coevo.errors import BadInput, Invalid, OutOfBudget, Unrepairable
from coevo.protocols import Order
from coevo.records import INHERITED, UNREADABLE, Program, Score, Slot, stream
from coevo.search.engine import Engine
from coevo.search.operators import Job, Proposer
from coevo.search.task import Task
from coevo.tasks.gate import Gate


@dataclass(frozen=True)
class _Pending:
    """A program on its way to a score."""

    program: Program
    score: Future[Score]
    stored: bool = False  # the journal has it already


class Breeder:
    """Makes and measures one search's programs. Whatever the journal has of them is taken from there."""

    def __init__(self, task: Task, proposer: Proposer, engine: Engine) -> None:
        self._task = task
        self._proposer = proposer
        self._engine = engine
        self._journal = engine.journal
        known = [program for program in (*task.start, *task.known) if not self._is_newcomer(program)]
        self._gate = Gate(task.brief, known, proposer.abridges)
        self._left = task.settings.planned  # proposals
        self._repairs_count = task.settings.proposals is not None  # toward that limit
        self._barren = 0  # proposals in a row with nothing to measure
        self._progress = 0.0  # of the run as this generation began, which sets the temperature

    def goes_on(self, generation: int) -> bool:
        """Whether there are proposals, budget and hope left for that generation. A stored one needs none of these."""
        if self._journal.has(Slot(self._task.round, self._task.role, generation)):
            return True
        return self._left > 0 and not self._engine.refusal and self._barren < self._proposer.patience

    def admit(self) -> list[Program]:
        """The task's starting programs, scored afresh. It ends early if the budget does."""
        admitted = []
        with suppress(OutOfBudget):
            for pending in [self._start_over(program) for program in self._task.start]:
                admitted.append(self._settle(pending))
        return admitted

    def breed(self, orders: Sequence[Order]) -> list[Program]:
        """The proposals and their repairs, in slot order. There are none if the budget has ended."""
        last_generation = min(self._task.settings.offspring, max(1, self._left))
        self._progress = min(1.0, self._engine.done / max(1, self._engine.planned - last_generation))
        children: list[Program] = []
        orders = self._within_limit(orders)
        while orders:
            made, complete = self._fill_all(orders)
            children += [child for _, child in made]
            if not complete:
                break
            orders = [self._repair(order, child) for order, child in made if self._is_repairable(child)]
            if self._repairs_count:
                orders = self._within_limit(orders)
        self._barren = 0 if readable(children) else self._barren + len(children)
        return sorted(children, key=lambda child: child.slot)

    def _within_limit(self, orders: Sequence[Order]) -> list[Order]:
        return [order for at, order in enumerate(orders) if at < self._left or self._journal.has(order.slot)]

    def _fill_all(self, orders: Sequence[Order]) -> tuple[list[tuple[Order, Program]], bool]:
        """In as many waves as the budget asks for. Returns what was made, and whether the budget let all go ahead."""
        made = []
        while orders:
            allowances = self._engine.allow([order.slot for order in orders], max(order.calls for order in orders))
            if not any(allowances):
                break
            wave = self._fill([(order, calls) for order, calls in zip(orders, allowances, strict=True) if calls])
            counted = sum(self._repairs_count or not child.slot.attempt for _, child in wave)
            self._engine.advance(counted)
            self._left -= counted
            made += wave
            orders = [order for order, calls in zip(orders, allowances, strict=True) if not calls]
        return sorted(made, key=lambda pair: pair[0].slot), not orders

    def _fill(self, wave: Sequence[tuple[Order, float]]) -> list[tuple[Order, Program]]:
        """Proposals arrive in any order, are gated in slot order, and are measured while later ones are on the way."""
        gatings = [(order, self._begin(order, calls)) for order, calls in wave]
        pending: deque[tuple[Order, _Pending]] = deque()
        made = []

        def settle_oldest() -> None:
            order, oldest = pending.popleft()
            made.append((order, self._settle(oldest)))

        # An evaluator's own calls may end the budget. A later slot might be that program's duplicate, so it waits too.
        with suppress(OutOfBudget):
            for order, gate in gatings:
                with suppress(OutOfBudget):
                    pending.append((order, gate()))
                while pending and pending[0][1].score.done():
                    settle_oldest()
            while pending:
                settle_oldest()
        return made

    def _begin(self, order: Order, calls: float) -> Callable[[], _Pending]:
        """Start a proposal. Returns what waits for it and takes it through the gates."""
        if stored := self._journal.program(order.slot):
            return partial(self._recall, stored)
        proposal = self._proposer.start(partial(self._propose, order, calls))
        parents = tuple(parent.id for parent in order.parents)
        child = Program(order.slot, {}, parents, label(order.name), Score())
        return partial(self._submit, child, proposal, order.base, order.finish)

    def _start_over(self, program: Program) -> _Pending:
        """A newcomer meets this run's gates. The other starting programs have passed them."""
        newcomer = self._is_newcomer(program)
        if newcomer and (stored := self._journal.program(program.slot)):
            return self._recall(stored)
        if newcomer:
            return self._submit(program, lambda: program.source, "", str)
        if score := self._journal.score(program.id, self._task.round):
            return self._recall(replace(program, score=score))
        return _Pending(
            self._with_source(program, program.source), self._task.measure(program.id, program.source, False)
        )

    def _recall(self, program: Program) -> _Pending:
        if readable([program]):
            self._gate.note(program.id, program.source)
        return _Pending(program, known(program.score), stored=True)

    def _submit(self, child: Program, proposal: Job, base: str, finish: Callable[[str], str]) -> _Pending:
        source = ""
        try:
            proposed = proposal()
            source = self._gate.mend(proposed, base)
            if (finished := finish(source)) != source:
                source = proposed = finished
            self._gate.check(child.id, source, proposed)
        except Invalid as rejection:
            final = isinstance(rejection, Unrepairable)
            score = known(replace(Score.rejected(rejection), violation=UNREADABLE, final=final))
        except RecursionError:  # in reading the reply, or in editing a parent
            score = known(Score(reason="the program is nested too deeply", violation=UNREADABLE))
        else:
            score = self._task.measure(child.id, source, True)
        return _Pending(self._with_source(child, source), score)

    def _with_source(self, program: Program, source: str) -> Program:
        return replace(program, files=self._task.brief.files(source, self._task.role) if source else {})

    def _settle(self, pending: _Pending) -> Program:
        program = replace(pending.program, score=pending.score.result())
        return program if pending.stored else self._journal.add_measured(program, self._task.round)

    def _is_repairable(self, child: Program) -> bool:
        return not child.valid and not child.score.final and child.slot.attempt < self._proposer.repairs

    def _repair(self, order: Order, child: Program) -> Order:
        slot = replace(order.slot, attempt=order.slot.attempt + 1)
        base = child.source or order.base
        return Order(slot, "repair", partial(self._proposer.prompts.repair, base), [child], base, finish=order.finish)

    def _propose(self, order: Order, calls: float) -> str:
        ask = self._engine.calls.asker(order.slot.id, calls, order.name, self._progress, order.advice)
        try:
            with blame(order.name):
                source = order.operator(list(order.parents), stream(self._engine.seed, order.slot.id), ask)
        except Invalid as rejection:
            if is_plugin(order.name):  # it has given up, and left no program to repair
                raise Unrepairable(rejection.reason) from None
            raise
        if not isinstance(source, str):
            kind = type(source).__name__
            raise BadInput(f"search.operators: {label(order.name)} must return source text, not {kind}")
        return source.encode(errors="replace").decode()

    def _is_newcomer(self, program: Program) -> bool:
        """Whether it comes from an earlier run, and this is its first search here."""
        return program.operator == INHERITED and program.slot.round == self._task.round


def readable(programs: Sequence[Program]) -> list[Program]:
    """Those that are any use as parents, as text that does not compile and a duplicate are not."""
    return [program for program in programs if program.score.violation < UNREADABLE]


def known(score: Score) -> Future[Score]:
    """A score that needs no measuring, in the form of one that does."""
    future: Future[Score] = Future()
    future.set_result(score)
    return future
