"""The schedule `generations`: a generation's proposals go in one wave, and then their repairs in another."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from coevo.errors import OutOfBudget
from coevo.protocols import Order
from coevo.records import Program, Slot
from coevo.search.breeder import Breeder, Pending
from coevo.search.engine import Engine
from coevo.search.task import Task


class Waves:
    """One search's generations. Duplicates and budgets are settled in slot order, so timing changes nothing."""

    def __init__(self, task: Task, breeder: Breeder, engine: Engine) -> None:
        self._task = task
        self._breeder = breeder
        self._engine = engine
        self._journal = engine.journal
        self._left = task.settings.planned  # proposals
        self._repairs_count = task.settings.proposals is not None  # toward that limit
        self._progress = 0.0  # of the run as this generation began, which sets the temperature

    def goes_on(self, generation: int) -> bool:
        """Whether there are proposals, budget and hope left for that generation. A stored one needs none of these."""
        if self._journal.has(Slot(self._task.round, self._task.role, generation)):
            return True
        return self._left > 0 and not self._engine.refusal and not self._breeder.has_given_up

    def slots(self, generation: int) -> list[Slot]:
        """A whole generation's. A last, short one is cut later, so that it begins as a whole one would."""
        task = self._task
        return [Slot(task.round, task.role, generation, index) for index in range(task.settings.offspring)]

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
            orders = list(filter(None, (self._breeder.repair(order, child) for order, child in made)))
            if self._repairs_count:
                orders = self._within_limit(orders)
        self._breeder.count_barren(children)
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
        drafts = [self._breeder.draft(order, calls, self._progress) for order, calls in wave]
        for draft in drafts:
            self._breeder.start(draft)
        pending: deque[tuple[Order, Pending]] = deque()
        made = []

        def settle_oldest() -> None:
            order, oldest = pending.popleft()
            made.append((order, self._breeder.settle(oldest)))

        # An evaluator's own calls may end the budget. A later slot might be that program's duplicate, so it waits too.
        with suppress(OutOfBudget):
            for draft in drafts:
                with suppress(OutOfBudget):
                    pending.append((draft.order, self._breeder.gate(draft)))
                while pending and pending[0][1].score.done():
                    settle_oldest()
            while pending:
                settle_oldest()
        return made
