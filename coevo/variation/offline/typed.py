"""Search with no LLM in a domain: blind edits of the entry function, typed by the helpers. It holds no solutions."""

import ast
import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

from numpy.random import Generator

from coevo.models.calls import Ask
from coevo.records import Brief, Program
from coevo.variation.offline.grammar import Grammar, Writer
from coevo.variation.syntax import entry_function, parse

_ODDS = {"insert": 8, "insert_two": 1, "guard": 4, "change": 5, "repeat": 2, "delete": 3, "move": 3}
_EDITS = [edit for edit, odds in _ODDS.items() for _ in range(odds)]


class Offline:
    """The built-in operators, without a model."""

    def __init__(self, brief: Brief) -> None:
        self._grammar, self._seed = Grammar(brief), brief.seed

    def initialise(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        draft = _Draft(self._seed, self._grammar, rng)
        for _ in range(rng.integers(1, 6)):
            draft.writer = Writer(self._grammar, rng)
            draft.insert()
        draft.change()
        return draft.source()

    def mutate(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self._edited(parents[0].source, rng.geometric(0.8), rng)

    def explore(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self._edited(parents[0].source, int(rng.integers(3, 7)), rng)

    def _edited(self, source: str, count: int, rng: Generator) -> str:
        draft = _Draft(source, self._grammar, rng)
        for _ in range(count):
            draft.writer = Writer(self._grammar, rng)
            getattr(draft, draft.writer.pick(_EDITS))()
        return draft.source()

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """A run of the second parent's statements goes into the first, now and then in place of some of its own."""
        draft, donor = (_Draft(parent.source, self._grammar, rng) for parent in parents[:2])
        own = {ast.dump(statement) for statement in draft.body}
        if gifts := [donor.body[i] for i in donor.loose() if ast.dump(donor.body[i]) not in own]:
            first = int(rng.integers(len(gifts)))
            if draft.loose() and draft.writer.chance(0.3):
                draft.delete()
            at = draft.gap()
            draft.body[at:at] = gifts[first : first + rng.geometric(0.6)]
        else:
            draft.change()
        return draft.source()


class _Draft:
    """A program being edited."""

    def __init__(self, source: str, grammar: Grammar, rng: Generator) -> None:
        self._tree, self._grammar = parse(source), grammar
        self._function = entry_function(self._tree, grammar.entry)
        self.body, self.writer = self._function.body, Writer(grammar, rng)

    def source(self) -> str:
        return ast.unparse(self._tree) + "\n"

    def loose(self) -> list[int]:
        """The statements that can go anywhere, or go: rules and calls, but not the last."""
        return [i for i, statement in enumerate(self.body[:-1]) if isinstance(statement, ast.If | ast.Expr)]

    def gap(self) -> int:
        """A place for a statement: after the opening assignments and before the last statement."""
        return self.writer.pick(range(min(self.loose(), default=len(self.body) - 1), len(self.body)))

    def insert(self) -> None:
        at = self.gap()
        if statement := self.writer.statement(self._scope(at)):
            self.body.insert(at, statement)
        else:
            self.change()

    def insert_two(self) -> None:
        self.insert()
        self.insert()

    def guard(self) -> None:
        """Put the final `return` under a test about its own arguments, and write another after it."""
        last, scope = self.body[-1], self._scope(len(self.body))
        if isinstance(last, ast.Return) and self._grammar.has_rules(scope):
            otherwise = ast.Return(self.writer.value(self._grammar.returns, scope))
            self.writer.adopt(last)
            self.body[-1:] = [ast.If(self.writer.test(scope), [last], []), otherwise]
        else:
            self.insert()

    def delete(self) -> None:
        if loose := self.loose():
            del self.body[self.writer.pick(loose)]
        else:
            self.insert()

    def move(self) -> None:
        if loose := self.loose():
            statement = self.body.pop(self.writer.pick(loose))
            self.body.insert(self.gap(), statement)
        else:
            self.insert()

    def repeat(self) -> None:
        """Copy a statement and change one thing in the copy."""
        if loose := self.loose():
            twin = copy.deepcopy(self.body[self.writer.pick(loose)])
            self.body.insert(at := self.gap(), twin)
            self.change([at])
        else:
            self.insert()

    def change(self, among: Sequence[int] | None = None) -> None:
        """Write one expression anew."""
        sites = [(at, *site) for at in among or range(len(self.body)) for site in self._sites(at)]
        if sites:
            at, olds, write = self.writer.pick(sites)
            self.writer.adopt(self.body[at])
            _Replace(olds, write()).visit(self.body[at])

    def _sites(self, at: int) -> Iterator[tuple[list[ast.expr], Callable[[], ast.expr]]]:
        """Each expression of a statement whose type is known, and how to write another in its place. Equal arguments
        for parameters of one name change together."""
        scope, writer, grammar = self._scope(at), self.writer, self._grammar
        typed: dict[tuple[str, str], list[ast.expr]] = {}
        for node in ast.walk(self.body[at]):
            if isinstance(node, ast.If) and grammar.producers(bool, scope):
                yield [node.test], partial(self._other_test, node.test, scope)
            elif isinstance(node, ast.Return) and node.value and grammar.can_return(scope):
                yield [node.value], partial(writer.value, grammar.returns, scope)
            elif isinstance(node, ast.Constant) and type(node.value) is int and node not in chain(*typed.values()):
                yield [node], partial(self._nudge, node.value)
            for argument, parameter in grammar.arguments(node):
                (group := typed.setdefault((parameter.name, ast.dump(argument)), [])).append(argument)
                if len(group) == 1:
                    yield group, partial(writer.other_argument, parameter, argument)

    def _other_test(self, old: ast.expr, scope: set[str]) -> ast.expr:
        if isinstance(old, ast.BoolOp) and self.writer.chance(0.5):
            return self.writer.pick(old.values)
        new = self.writer.test(scope)
        return ast.BoolOp(self.writer.pick([ast.And(), ast.Or()]), [old, new]) if self.writer.chance(0.3) else new

    def _nudge(self, value: int) -> ast.expr:
        return ast.Constant(value + self.writer.pick((-2, -1, 1, 2)))

    def _scope(self, at: int) -> set[str]:
        assigned = (t for s in self.body[:at] if isinstance(s, ast.Assign) for t in s.targets)
        return {a.arg for a in self._function.args.args} | {t.id for t in assigned if isinstance(t, ast.Name)}


class _Replace(ast.NodeTransformer):
    def __init__(self, olds: list[ast.expr], new: ast.expr) -> None:
        self._olds, self._new = olds, new

    def visit(self, node: ast.AST) -> ast.AST:
        return copy.deepcopy(self._new) if node in self._olds else self.generic_visit(node)
