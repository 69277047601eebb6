"""Taking one slot through proposal, gates, measurement and repair."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from coevo.config.plugins import blame, is_plugin, label
from coevo.errors import BadInput, Invalid, OutOfBudget, Unrepairable
from coevo.protocols import Order
from coevo.records import INHERITED, UNREADABLE, Program, Score, stream
from coevo.search.engine import Engine
from coevo.search.history import History
from coevo.search.operators import Proposer
from coevo.search.task import Task
from coevo.tasks.gate import Gate
from coevo.variation.llm.prompted import Examples


@dataclass
class Draft:
    """An order on its way to a source.

    Attributes:
        order: What is to be proposed.
        job: Makes the source.
        call: That job, once it runs in a model's thread. Otherwise it runs when its source is needed.
    """

    order: Order
    job: Callable[[], str]
    call: Future[str] | None = None

    def source(self) -> str:
        """Wait for it. Raises what the operator does."""
        return self.call.result() if self.call else self.job()


@dataclass(frozen=True)
class Pending:
    """A program on its way to a score."""

    program: Program
    score: Future[Score]
    stored: bool = False  # the journal has it already


class Breeder:
    """Makes and measures one search's programs. Whatever the journal has of them is taken from there."""

    def __init__(self, task: Task, proposer: Proposer, history: History, engine: Engine) -> None:
        self._task = task
        self._proposer = proposer
        self._history = history
        self._engine = engine
        self._journal = engine.journal
        known = [program for program in (*task.start, *task.known) if not self._is_newcomer(program)]
        self._gate = Gate(task.brief, known, proposer.abridges)
        self._barren = 0  # proposals in a row with nothing to measure

    @property
    def has_given_up(self) -> bool:
        """Whether so many proposals in a row have held nothing to measure that more are a waste."""
        return self._barren >= self._proposer.patience

    def admit(self) -> list[Program]:
        """The task's starting programs, scored afresh. It ends early if the budget does."""
        admitted = []
        with suppress(OutOfBudget):
            for pending in [self._start_over(program) for program in self._task.start]:
                admitted.append(self.settle(pending))
        return admitted

    def draft(self, order: Order, calls: float, progress: float) -> Draft:
        """Fix what an order's prompt will show, whenever that is written.

        Args:
            order: What is to be proposed.
            calls: The most that it may make.
            progress: Of the run, from 0 to 1, which sets the temperature.
        """
        return Draft(order, partial(self._propose, order, calls, progress, self._history.examples))

    def start(self, draft: Draft) -> None:
        """Have the model work on a draft, beside the others."""
        if not (self._engine.calls.offline or self._journal.program(draft.order.slot)):
            draft.call = self._engine.calls.start(draft.job)

    def gate(self, draft: Draft) -> Pending:
        """Wait for a proposal, check it, and start measuring it. Of two equal ones, the later here is the duplicate."""
        order = draft.order
        if stored := self._journal.program(order.slot):
            return self._recall(stored)
        parents = tuple(parent.id for parent in order.parents)
        child = Program(order.slot, {}, parents, label(order.name), Score())
        return self._submit(child, draft.source, order.base, order.finish)

    def settle(self, pending: Pending) -> Program:
        """Wait for a program's score, and store both."""
        program = replace(pending.program, score=pending.score.result())
        return program if pending.stored else self._journal.add_measured(program, self._task.round)

    def repair(self, order: Order, child: Program) -> Order | None:
        """The order to mend a rejected child, if that is worth a try."""
        if child.valid or child.score.final or child.slot.attempt >= self._proposer.repairs:
            return None
        slot = replace(order.slot, attempt=order.slot.attempt + 1)
        base = child.source or order.base
        return Order(slot, "repair", partial(self._proposer.prompts.repair, base), [child], base, finish=order.finish)

    def count_barren(self, children: Sequence[Program]) -> None:
        """Note whether these, the latest, held anything to measure."""
        self._barren = 0 if readable(children) else self._barren + len(children)

    def _start_over(self, program: Program) -> Pending:
        """A newcomer meets this run's gates. The other starting programs have passed them."""
        newcomer = self._is_newcomer(program)
        if newcomer and (stored := self._journal.program(program.slot)):
            return self._recall(stored)
        if newcomer:
            return self._submit(program, lambda: program.source, "", str)
        if score := self._journal.score(program.id, self._task.round):
            return self._recall(replace(program, score=score))
        score_to_come = self._task.measure(program.id, program.source, False)
        return Pending(self._with_source(program, program.source), score_to_come)

    def _recall(self, program: Program) -> Pending:
        if readable([program]):
            self._gate.note(program.id, program.source)
        return Pending(program, known(program.score), stored=True)

    def _submit(self, child: Program, proposal: Callable[[], str], base: str, finish: Callable[[str], str]) -> Pending:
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
        return Pending(self._with_source(child, source), score)

    def _with_source(self, program: Program, source: str) -> Program:
        return replace(program, files=self._task.brief.files(source, self._task.role) if source else {})

    def _propose(self, order: Order, calls: float, progress: float, examples: Examples) -> str:
        ask = self._engine.calls.asker(order.slot.id, calls, order.name, progress, order.advice)
        try:
            with blame(order.name), self._proposer.prompts.showing(examples):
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
