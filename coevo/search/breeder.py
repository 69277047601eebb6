"""Taking a generation's slots through proposal, gates, measurement and repair."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from coevo.config.plugins import blame, is_plugin, label, resolve
from coevo.config.settings import Search
from coevo.errors import BadInput, Invalid, OutOfBudget, Unrepairable
from coevo.records import INHERITED, UNREADABLE, Program, Score, Slot, stream
from coevo.search.engine import Engine
from coevo.search.history import History
from coevo.search.method import Operator, Order
from coevo.search.operators import PARENTS, parent_count, without_model
from coevo.search.strategies import Strategy
from coevo.tasks.gate import Gate
from coevo.tasks.task import Task
from coevo.variation.llm.prompted import Prompted

_Result = Future[Score] | Invalid | Score  # on its way, rejected by a gate, or stored


class Breeder:
    def __init__(
        self, task: Task, settings: Search, engine: Engine, history: History, known: Sequence[Program]
    ) -> None:
        self.left = settings.planned
        self._task, self._settings, self._engine, self._history = task, settings, engine, history
        self._gate = Gate(
            task.brief, [program for program in known if not self._is_new(program)], not engine.calls.offline
        )
        self.prompted = Prompted(task.brief, task.objectives, task.situation, settings, history.examples)
        maker = without_model(task.brief) if engine.calls.offline else self.prompted
        self.built_in: dict[str, Operator] = {name: getattr(maker, name) for name in PARENTS}
        self._operators = {
            name: resolve(name, self.built_in, "search.operators") for name in [*PARENTS, *settings.operators]
        }
        self._parents = {name: parent_count(name) for name in self._operators}
        self._progress = 0.0

    def admit(self, start: Sequence[Program]) -> list[Program]:
        """Score the starting programs. Those from an earlier run meet this one's gates."""
        past, round = self._engine.past, self._task.round
        start = [(self._is_new(program) and past.program(program.slot)) or program for program in start]
        pending = [
            self._recall(p, score)
            if (score := past.score(p.id, round))
            else self._submit(p.id, partial(str, p.source), "")
            if self._is_new(p)
            else (p.source, self._task.measure(p.id, p.source, False))
            for p in start
        ]
        measured = []
        with suppress(OutOfBudget):
            for program, result in zip(start, pending, strict=True):
                measured.append(self._settle(program, *result))
        return measured

    def plan(self, generation: int, strategy: Strategy, weights: Mapping[str, float], rng: Generator) -> list[Order]:
        task, settings, engine = self._task, self._settings, self._engine
        choices, count = list(weights), settings.offspring  # a last, short one begins as a whole one would
        self._progress = min(1.0, engine.done / max(1, engine.planned - min(count, max(1, self.left))))
        names = [choices[index] for index in rng.choice(len(choices), count, p=list(weights.values()))]
        if task.round == generation == 1:
            fresh = int(settings.initialise * count)
            names[count - fresh :] = ["initialise"] * fresh
        if self._history.wants_ideas():
            names[count // 2 :] = ["explore"] * (count - count // 2)
        wanted = sum(self._parents[name] for name in names)
        with blame(settings.strategy):
            parents = list(strategy.ask(wanted, rng)) if wanted else []
        if len(parents) != wanted or not all(isinstance(parent, Program) for parent in parents):
            raise BadInput(f"search.strategy: ask({wanted}, rng) must return {wanted} of the programs it was told")
        orders = []
        for index, name in enumerate(names):
            own = [parents.pop(0) for _ in range(self._parents[name])]
            if name == "crossover" and own[0] is own[1]:
                name, own = "mutate", own[:1]
            slot = Slot(task.round, task.role, generation, index)
            orders.append(Order(slot, name, self._operators[name], own, own[0].source if own else ""))
        return orders

    def breed(self, orders: list[Order]) -> list[Program]:
        """The proposals and their repairs, in slot order."""
        children: list[Program] = []
        repairs: list[Order] = []
        capped = self._settings.proposals is not None  # then repairs count too
        orders = self._within_limit(orders)
        while orders and any(allowed := self._engine.allow([o.slot for o in orders], max(o.calls for o in orders))):
            made = self._fill([(order, calls) for order, calls in zip(orders, allowed, strict=True) if calls])
            self._engine.advance(counted := sum(capped or not child.slot.attempt for _, child in made))
            self.left -= counted
            children += [child for _, child in made]
            repairs += [self._repair(order, child) for order, child in made if self._is_repairable(child)]
            if not (orders := [order for order, calls in zip(orders, allowed, strict=True) if not calls]):
                repairs.sort(key=lambda order: order.slot)
                orders, repairs = self._within_limit(repairs) if capped else repairs, []
        return sorted(children, key=lambda child: child.slot)

    def _within_limit(self, orders: list[Order]) -> list[Order]:
        return [order for at, order in enumerate(orders) if at < self.left or self._engine.past.has(order.slot)]

    def _fill(self, orders: list[tuple[Order, float]]) -> list[tuple[Order, Program]]:
        """Proposals arrive in any order, are gated in slot order, and are measured while later ones are on the way."""
        calls, past = self._engine.calls, self._engine.past
        stored = {order.slot: program for order, _ in orders if (program := past.program(order.slot))}
        jobs = {
            order.slot: partial(self._propose, order, allowed) for order, allowed in orders if order.slot not in stored
        }
        proposals = {slot: job if calls.offline else calls.start(job).result for slot, job in jobs.items()}
        pending: deque[tuple[Order, Program, str, _Result]] = deque()
        made = []
        for order, _ in orders:
            if program := stored.get(order.slot):
                pending.append((order, program, *self._recall(program, program.score)))
            else:
                program = Program(order.slot, {}, tuple(p.id for p in order.parents), label(order.name), Score())
                with suppress(OutOfBudget):
                    submitted = self._submit(order.slot.id, proposals[order.slot], order.base, order.finish)
                    pending.append((order, program, *submitted))
            last = order is orders[-1][0]
            while pending and (last or not isinstance(result := pending[0][3], Future) or result.done()):
                oldest, child, source, result = pending.popleft()
                try:
                    made.append((oldest, self._settle(child, source, result)))
                except OutOfBudget:  # its evaluator's calls; a later slot might be its duplicate, so those wait too
                    return made
        return made

    def _submit(
        self, id: str, propose: Callable[[], str], base: str, finish: Callable[[str], str] = str
    ) -> tuple[str, _Result]:
        source = ""
        try:
            source = self._gate.mend(proposal := propose(), base)
            if (finished := finish(source)) != source:
                source = proposal = finished
            self._gate.check(id, source, proposal)
        except Invalid as rejection:
            return source, rejection
        except RecursionError:  # in reading the reply, or in editing a parent
            return source, Invalid("the program is nested too deeply", UNREADABLE)
        return source, self._task.measure(id, source, True)

    def _recall(self, program: Program, score: Score) -> tuple[str, _Result]:
        """What this run found before it was stopped."""
        if score.violation < UNREADABLE:
            self._gate.note(program.id, program.source)
        return program.source, score

    def _settle(self, program: Program, source: str, result: _Result) -> Program:
        if isinstance(result, Score):
            return replace(program, score=result)
        if isinstance(result, Invalid):
            score = Score(reason=result.reason, violation=UNREADABLE, final=isinstance(result, Unrepairable))
        else:
            score = result.result()
        task = self._task
        files = task.brief.files(source, task.role) if source else {}
        program = self._engine.past.confirm(replace(program, files=files, score=score), task.round)
        self._engine.store.add_programs([program], task.round)
        return program

    def _is_repairable(self, child: Program) -> bool:
        hopeless = self._engine.calls.offline or child.score.final
        return not (child.valid or hopeless) and child.slot.attempt < self._settings.repairs

    def _repair(self, order: Order, child: Program) -> Order:
        slot, base = replace(order.slot, attempt=order.slot.attempt + 1), child.source or order.base
        return Order(slot, "repair", partial(self.prompted.repair, base), [child], base, finish=order.finish)

    def _propose(self, order: Order, allowed: float) -> str:
        ask = self._engine.calls.asker(order.slot.id, allowed, order.name, self._progress, order.advice)
        try:
            with blame(order.name):
                source = order.operator(list(order.parents), stream(self._engine.seed, order.slot.id), ask)
        except Invalid as rejection:
            if not is_plugin(order.name):
                raise
            raise Unrepairable(rejection.reason) from None  # it has given up, and left no program to repair
        if not isinstance(source, str):
            raise BadInput(
                f"search.operators: {label(order.name)} must return source text, not {type(source).__name__}"
            )
        return source.encode(errors="replace").decode()

    def _is_new(self, program: Program) -> bool:
        return program.operator == INHERITED and program.slot.round == self._task.round
