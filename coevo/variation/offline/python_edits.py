"""Blind, type-directed edits of a task's Python program, between its markers.

Each edit is a function of a draft. It returns the new source, or None if it does not apply.
"""

import ast
import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from numpy.random import Generator

from coevo.errors import Invalid
from coevo.protocols import Ask
from coevo.records import Program
from coevo.variation.offline.blind import Blind, Dice
from coevo.variation.offline.draft import Draft, Site
from coevo.variation.offline.scope import NUMBER, TRUTH, Function, Scope, literal_values
from coevo.variation.offline.terms import COMPARISONS, Terms, arithmetic_operator
from coevo.variation.syntax import assigned_names, imported_name, parse, variable_names

_EDIT_TRIES = 20
_CROSSOVER_TRIES = 4
_MIN_LINES_TO_MIX = 5
_MAX_INTEGER_TO_FLOAT = 1e15  # a larger one would lose digits


class PythonEdits(Blind):
    """The offline operators for one Python file."""

    def edit(self, source: str, dice: Dice) -> str:
        with suppress(RecursionError):  # a very long expression, or helpers whose types only lead to each other
            draft = Draft(source, dice)
            for _ in range(_EDIT_TRIES):
                edit = dice.pick_weighted(_EDIT_WEIGHTS.items())
                if child := edit(draft):
                    return child if _compiles(child) else source
        return source

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Put an expression, some items or some lines of the second parent into the first. Failing that, mutate."""
        dice = Dice(rng)
        first = parents[0].source
        second = parents[1].source
        for _ in range(_CROSSOVER_TRIES):
            with suppress(RecursionError):
                child = _crossed(Draft(first, dice), Draft(second, dice))
                if child and child not in (first, second) and _compiles(child):
                    return child
        return self.mutate(parents, rng, ask)


def _compiles(source: str) -> bool:
    try:
        parse(source)
    except Invalid:
        return False
    return True


# Edits of expressions


def _change_constant(draft: Draft) -> str | None:
    site = draft.pick_expression(lambda site: isinstance(site.node, ast.Constant) and site.node.value is not None)
    if not site:
        return None
    if options := literal_values(draft.expected_kind(site)):
        return draft.with_expression(site, draft.dice.pick(options))
    value = _other_value(draft, site)
    if not (isinstance(value, int | float) and value < 0):
        return draft.with_expression(site, ast.Constant(value))
    if isinstance(site.parent, ast.UnaryOp) and isinstance(site.parent.op, ast.USub):  # the two minus signs cancel
        negation = next((other for other in draft.expressions if other.node is site.parent), site)
        return draft.with_expression(negation, ast.Constant(-value))
    return draft.with_expression(site, ast.UnaryOp(ast.USub(), ast.Constant(-value)))


def _other_value(draft: Draft, site: Site) -> Any:
    """A value near that of a site's constant, or now and then that of another constant of its type."""
    dice = draft.dice
    value = site.node.value
    if isinstance(value, bool):
        return not value
    constants = [other.node.value for other in draft.expressions if isinstance(other.node, ast.Constant)]
    same_type: list[Any] = [constant for constant in constants if type(constant) is type(value)]
    if dice.chance(0.1) or not isinstance(value, int | float | str):
        return dice.pick(same_type)
    if isinstance(value, str):
        return dice.respell(value, "".join(same_type))
    keeps_type = draft.draw_integer(site) or dice.chance(0.5) or abs(value) > _MAX_INTEGER_TO_FLOAT
    return dice.nudge(value if keeps_type else float(value))


def _change_operator(draft: Draft) -> str | None:
    site = draft.pick_expression(lambda site: isinstance(site.node, ast.BinOp | ast.Compare | ast.BoolOp))
    if not site:
        return None
    new = copy.copy(site.node)
    if isinstance(new, ast.Compare):
        new.ops = [draft.dice.pick(COMPARISONS)() if isinstance(op, COMPARISONS) else op for op in new.ops]
    elif isinstance(new, ast.BoolOp):
        new.op = ast.Or() if isinstance(new.op, ast.And) else ast.And()
    elif draft.kind(site) == NUMBER:
        new.op = arithmetic_operator(draft.dice, draft.draw_integer(site))
    return draft.with_expression(site, new)


def _grow(draft: Draft) -> str | None:
    """Make a number part of a larger expression, or join a test with another, or negate it."""
    site = draft.pick_expression()
    if not site:
        return None
    kind = draft.kind(site)
    if kind == NUMBER and draft.scope(site).has_numbers:
        return draft.with_expression(site, draft.terms(site).around(site.node, 1, draft.draw_integer(site)))
    if kind == TRUTH and (other := draft.terms(site).of_kind(TRUTH, 1, draft.only_integers)):
        connective = draft.dice.pick((ast.And, ast.Or))
        if draft.dice.chance(0.8):
            return draft.with_expression(site, ast.BoolOp(connective(), [site.node, other]))
        return draft.with_expression(site, ast.UnaryOp(ast.Not(), site.node))
    return None


def _rewrite(draft: Draft) -> str | None:
    """Replace an expression by a new one of its kind."""
    site = draft.pick_expression()
    if not site:
        return None
    kind = draft.kind(site)
    if not kind or not draft.scope(site).has_numbers:
        return None
    depth = draft.dice.pick((0, 0, 1, 2))
    return draft.with_expression(site, draft.terms(site).of_kind(kind, depth, draft.draw_integer(site)))


def _shrink(draft: Draft) -> str | None:
    """Replace an expression by one of its parts that has the same kind."""
    site = draft.pick_expression(lambda site: not isinstance(site.node, ast.Constant | ast.Name))
    if not site:
        return None
    kind = draft.kind(site)
    if not kind or isinstance(site.node, ast.Tuple | ast.List):
        return None
    parts = [part for part in ast.iter_child_nodes(site.node) if isinstance(part, ast.expr)]
    same_kind = [part for part in parts if draft.scope(site).kind(part) == kind]
    return draft.with_expression(site, draft.dice.pick(same_kind)) if same_kind else None


def _change_items(draft: Draft) -> str | None:
    """Add, drop or move an item of a list."""
    site = draft.pick_expression(lambda site: _is_collection(site.node))
    if not site:
        return None
    if not site.node.elts and not isinstance(site.parent, ast.Return):  # code fills it, with items of an unknown type
        return None
    dice = draft.dice
    new = copy.deepcopy(site.node)
    items = new.elts
    action = dice.pick(("add", "add", "drop", "move")) if len(items) > 1 else "add"
    if action != "add":
        item = items.pop(dice.pick(range(len(items))))
    elif items:
        item = _varied_item(new, dice)
    else:
        item = draft.terms(site).number(0, draft.only_integers)
    if action != "drop":
        items.insert(_pick_cut(items, dice), item)
    return draft.with_expression(site, new)


def _varied_item(collection: ast.List | ast.Tuple, dice: Dice) -> ast.expr:
    """A copy of one item, with each of its numbers drawn from the whole collection, and perhaps nudged."""
    item = copy.deepcopy(dice.pick(collection.elts))
    values: list[Any] = [constant.value for constant in _numbers_in(collection)]
    for constant in _numbers_in(item):
        value = dice.pick(values)
        constant.value = abs(dice.nudge(value)) if dice.chance(0.5) else value
    return item


def _numbers_in(tree: ast.AST) -> list[ast.Constant]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and type(node.value) in (int, float)]


def _is_collection(node: ast.AST) -> bool:
    """Whether a node is a list or a table, whose length is free. A flat tuple is more likely a record."""
    if isinstance(node, ast.Tuple):
        return all(isinstance(item, ast.Tuple | ast.List) for item in node.elts)
    return isinstance(node, ast.List)


def _pick_cut(items: Sequence[object], dice: Dice) -> int:
    """A position before, between or after the items."""
    return dice.pick(range(len(items) + 1))


# Edits of statements


class _NewStatement(NamedTuple):
    text: str
    guarded: bool  # it goes under a test


def _insert_statement(draft: Draft) -> str | None:
    """Change a variable, return early or call a helper, perhaps under a test."""
    gaps = draft.gaps()
    if not gaps:
        return None
    dice = draft.dice
    gap = dice.pick(gaps)
    scope = draft.scope_of_gap(gap)
    terms = Terms(scope, dice)
    numbers = scope.variables(NUMBER)  # without any, a test would always come out the same

    options = []  # each with its weight
    if assignable := [name for name in numbers if name not in scope.globals]:
        operator = dice.pick(("+=", "-=", "*=", "="))
        variable = dice.pick(assignable)
        operand = ast.unparse(terms.number(1, draft.only_integers))
        options.append((_NewStatement(f"{variable} {operator} {operand}", guarded=dice.chance(0.4)), 2))
    returned = _new_return_value(draft, gap.function, scope)
    if returned and numbers:
        options.append((_NewStatement(f"return {ast.unparse(returned)}", guarded=True), 1))
    if call := terms.call("None", 1):
        options.append((_NewStatement(ast.unparse(call), guarded=dice.chance(0.3) and bool(numbers)), 3))
    if not options:
        return None

    statement = dice.pick_weighted(options)
    if statement.guarded and (test := terms.of_kind(TRUTH, 1, draft.only_integers)):
        return draft.with_gap_filled(gap, [f"if {ast.unparse(test)}:", f"    {statement.text}"])
    return draft.with_gap_filled(gap, [statement.text])


def _new_return_value(draft: Draft, function: Function, scope: Scope) -> ast.expr | None:
    """An expression of a kind that the function returns."""
    terms = Terms(scope, draft.dice)
    for node in ast.walk(function):
        if isinstance(node, ast.Return) and node.value:
            kind = scope.return_kind or scope.kind(node.value)
            if value := terms.of_kind(kind, draft.dice.pick((0, 1)), draft.only_integers):
                return value
    return None


def _rearrange(draft: Draft) -> str | None:
    """Repeat a statement, exchange it with the next, or strip its test. Where that is not possible, drop it."""
    movable = [site for site in draft.statements if not isinstance(site.node, ast.Return | Function | ast.ClassDef)]
    if not movable:
        return None
    site = draft.dice.pick(movable)
    action = draft.dice.pick(("drop", "drop", "repeat", "exchange", "unwrap"))
    if action == "repeat":
        return draft.with_statements(site, [site.node], keep=True)
    if action == "unwrap" and isinstance(site.node, ast.If):
        return draft.with_statements(site, site.node.body)
    if action == "exchange":
        for other in movable:
            if other.parent is site.parent and other.node.lineno == site.node.end_lineno + 1:
                return draft.with_order_reversed(site, other)
    return None if _is_needed(draft, site) else draft.with_statements(site, [])


def _is_needed(draft: Draft, site: Site) -> bool:
    """Whether a statement gives the first value to a name that other code mentions."""
    inside = set(ast.walk(site.node))
    bound = assigned_names(site.node) | {imported_name(node) for node in inside if isinstance(node, ast.alias)}
    around = ast.walk(site.function or draft.tree)
    mentioned = {node.id for node in around if isinstance(node, ast.Name) and node not in inside}
    return bool((bound & mentioned) - draft.scope(site).kinds.keys())


_EDIT_WEIGHTS: dict[Callable[[Draft], str | None], int] = {
    _change_constant: 8,
    _change_operator: 2,
    _grow: 6,
    _rewrite: 3,
    _shrink: 3,
    _change_items: 5,
    _insert_statement: 3,
    _rearrange: 2,
}


# Crossover


def _crossed(draft: Draft, donor: Draft) -> str | None:
    """Mix the two programs' lines, or put a piece of the donor at one of the draft's expressions."""
    dice = draft.dice
    if len(draft.lines) >= _MIN_LINES_TO_MIX and dice.chance(0.3):
        return "\n".join(dice.mix(draft.lines, donor.lines))
    site = draft.pick_expression()
    if not site:
        return None
    scope = draft.scope(site)
    donor_variables = variable_names(donor.tree)
    pieces = [
        other.node
        for other in donor.expressions
        if other.integer == site.integer and scope.can_read(other.node, donor_variables)
    ]

    collections = [piece for piece in pieces if _is_collection(piece)]
    if _is_collection(site.node) and collections:
        return draft.with_expression(site, _spliced(site.node, dice.pick(collections), dice))

    kind = draft.kind(site)
    same_kind = [piece for piece in pieces if kind and scope.kind(piece) == kind]
    if not same_kind:
        return None
    piece = dice.pick(same_kind)
    if kind == NUMBER and scope.has_numbers and dice.chance(0.2):
        return draft.with_expression(site, ast.BinOp(site.node, ast.Add(), piece))
    return draft.with_expression(site, piece)


def _spliced(first: ast.List | ast.Tuple, second: ast.List | ast.Tuple, dice: Dice) -> ast.expr:
    """A one-point crossover: the beginning of one collection and the end of another."""
    beginning = first.elts[: _pick_cut(first.elts, dice)]
    end = second.elts[_pick_cut(second.elts, dice) :]
    spliced = copy.copy(first)
    spliced.elts = beginning + end
    return spliced
