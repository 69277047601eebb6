"""The offline operators for a domain: random edits of the entry function, typed by the domain's helpers.

They hold no solutions. All that they know of a domain is its helpers' signatures.
"""

import ast
import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from numpy.random import Generator

from coevo.protocols import Ask
from coevo.records import Brief, Program
from coevo.variation.offline.blind import Dice
from coevo.variation.offline.grammar import Grammar, Writer
from coevo.variation.syntax import entry_function, parse


class TypedEdits:
    """The four built-in operators, for programs that are given helpers. They never call `ask`.

    Args:
        brief: Gives the seed, the helpers, and the entry function's name and return type.
    """

    def __init__(self, brief: Brief) -> None:
        self._grammar = Grammar(brief)
        self._seed = brief.seed

    def initialise(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Insert one to five statements into the seed, and change one expression."""
        body = _EntryBody(self._seed, self._grammar, Dice(rng))
        for _ in range(rng.integers(1, 6)):
            body.begin_edit()
            body.insert()
        body.change()
        return body.source()

    def mutate(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Make one edit to the first parent, or now and then a few."""
        return self._edited(parents[0].source, rng.geometric(0.8), Dice(rng))

    def explore(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Make three to six edits to the first parent."""
        return self._edited(parents[0].source, int(rng.integers(3, 7)), Dice(rng))

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Put a run of the second parent's statements into the first, which now and then loses one for it."""
        dice = Dice(rng)
        body = _EntryBody(parents[0].source, self._grammar, dice)
        body.adopt(_EntryBody(parents[1].source, self._grammar, dice))
        return body.source()

    def _edited(self, source: str, count: int, dice: Dice) -> str:
        body = _EntryBody(source, self._grammar, dice)
        for _ in range(count):
            body.begin_edit()
            edit = dice.pick_weighted(_EDIT_WEIGHTS.items())
            edit(body)
        return body.source()


class _Change(NamedTuple):
    """A way to change one statement."""

    statement: ast.stmt
    old: list[ast.expr]  # equal expressions in it, which all change together
    write: Callable[[], ast.expr]  # writes their replacement


class _EntryBody:
    """The statements of a program's entry function, edited in place. An edit that does not apply makes another."""

    def __init__(self, source: str, grammar: Grammar, dice: Dice) -> None:
        self._grammar = grammar
        self._dice = dice
        self._tree = parse(source)
        self._function = entry_function(self._tree, grammar.entry)
        self._statements = self._function.body
        self._writer = Writer(grammar, dice)

    def source(self) -> str:
        return ast.unparse(self._tree) + "\n"

    def begin_edit(self) -> None:
        """Stop sharing arguments with the code of earlier edits."""
        self._writer = Writer(self._grammar, self._dice)

    def insert(self) -> None:
        index = self._pick_gap()
        if statement := self._writer.statement(self._variables_at(index)):
            self._statements.insert(index, statement)
        else:
            self.change()

    def insert_two(self) -> None:
        self.insert()
        self.insert()

    def guard(self) -> None:
        """Put the final `return` under a test about the same arguments, and write another after it."""
        last = self._statements[-1]
        variables = self._variables_at(len(self._statements))
        if isinstance(last, ast.Return) and self._grammar.can_write_rule(variables):
            otherwise = ast.Return(self._writer.value(self._grammar.returns, variables))
            self._writer.share_arguments_of(last)
            self._statements[-1:] = [ast.If(self._writer.test(variables), [last], []), otherwise]
        else:
            self.insert()

    def delete(self) -> None:
        if movable := self._movable():
            del self._statements[self._dice.pick(movable)]
        else:
            self.insert()

    def move(self) -> None:
        if movable := self._movable():
            statement = self._statements.pop(self._dice.pick(movable))
            self._statements.insert(self._pick_gap(), statement)
        else:
            self.insert()

    def repeat(self) -> None:
        """Copy a statement, and change one thing in the copy."""
        if movable := self._movable():
            statement = copy.deepcopy(self._statements[self._dice.pick(movable)])
            index = self._pick_gap()
            self._statements.insert(index, statement)
            self._change_one_of([index])
        else:
            self.insert()

    def change(self) -> None:
        """Write one expression anew."""
        self._change_one_of(range(len(self._statements)))

    def adopt(self, donor: "_EntryBody") -> None:
        """Take a run of those movable statements of the donor that this body lacks."""
        present = {ast.dump(statement) for statement in self._statements}
        offered = [donor._statements[index] for index in donor._movable()]
        new = [statement for statement in offered if ast.dump(statement) not in present]
        if not new:
            self.change()
            return
        first = self._dice.pick(range(len(new)))
        if self._movable() and self._dice.chance(0.3):
            self.delete()
        index = self._pick_gap()
        count = self._dice.rng.geometric(0.6)
        self._statements[index:index] = new[first : first + count]

    def _movable(self) -> list[int]:
        """The indices of the statements that can be moved or deleted: rules and calls, but not the last statement."""
        return [index for index, node in enumerate(self._statements[:-1]) if isinstance(node, ast.If | ast.Expr)]

    def _pick_gap(self) -> int:
        """An index for a new statement, after the opening assignments and before the last statement."""
        first = min(self._movable(), default=len(self._statements) - 1)
        return self._dice.pick(range(first, len(self._statements)))

    def _variables_at(self, index: int) -> set[str]:
        variables = {parameter.arg for parameter in self._function.args.args}
        for statement in self._statements[:index]:
            if isinstance(statement, ast.Assign):
                variables.update(target.id for target in statement.targets if isinstance(target, ast.Name))
        return variables

    def _change_one_of(self, indices: Iterable[int]) -> None:
        changes = [change for index in indices for change in self._changes_at(index)]
        if changes:
            change = self._dice.pick(changes)
            self._writer.share_arguments_of(change.statement)
            _Replacement(change.old, change.write()).visit(change.statement)

    def _changes_at(self, index: int) -> Iterator[_Change]:
        """A change for each expression of a statement whose type is known."""
        grammar = self._grammar
        statement = self._statements[index]
        variables = self._variables_at(index)
        arguments: set[ast.expr] = set()
        groups: dict[tuple[str, str], list[ast.expr]] = {}  # equal arguments for parameters of one name
        for node in ast.walk(statement):
            if isinstance(node, ast.If) and grammar.producers(bool, variables):
                yield _Change(statement, [node.test], partial(self._other_test, node.test, variables))
            elif isinstance(node, ast.Return) and node.value and grammar.can_return(variables):
                yield _Change(statement, [node.value], partial(self._writer.value, grammar.returns, variables))
            elif isinstance(node, ast.Constant) and type(node.value) is int and node not in arguments:
                yield _Change(statement, [node], partial(self._other_integer, node.value))
            for argument, parameter in grammar.constant_arguments(node):
                arguments.add(argument)
                group = groups.setdefault((parameter.name, ast.dump(argument)), [])
                group.append(argument)
                if len(group) == 1:  # later members join the same list, and so the same change
                    yield _Change(statement, group, partial(self._writer.other_argument, parameter, argument))

    def _other_test(self, old: ast.expr, variables: set[str]) -> ast.expr:
        """One part of the old test, a new test, or the two joined."""
        if isinstance(old, ast.BoolOp) and self._dice.chance(0.5):
            return self._dice.pick(old.values)
        new = self._writer.test(variables)
        if self._dice.chance(0.3):
            connective = self._dice.pick((ast.And, ast.Or))
            return ast.BoolOp(connective(), [old, new])
        return new

    def _other_integer(self, old: int) -> ast.expr:
        return ast.Constant(old + self._dice.pick((-2, -1, 1, 2)))


_EDIT_WEIGHTS: dict[Callable[[_EntryBody], None], int] = {
    _EntryBody.insert: 8,
    _EntryBody.insert_two: 1,
    _EntryBody.guard: 4,
    _EntryBody.change: 5,
    _EntryBody.repeat: 2,
    _EntryBody.delete: 3,
    _EntryBody.move: 3,
}


class _Replacement(ast.NodeTransformer):
    """Puts a copy of `new` in place of each of the `old` nodes."""

    def __init__(self, old: list[ast.expr], new: ast.expr) -> None:
        self._old = old
        self._new = new

    def visit(self, node: ast.AST) -> ast.AST:
        return copy.deepcopy(self._new) if node in self._old else self.generic_visit(node)
