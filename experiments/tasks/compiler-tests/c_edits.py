"""Search with no LLM: blind edits of a C syntax tree. It knows the language, and nothing of any compiler's faults."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from c_syntax import parse, statements, unparse, walk
from numpy.random import Generator
from pycparser import c_ast

_SEED = Path(__file__).with_name("seed.c")
_TYPES = ["unsigned"] * 3 + ["unsigned char", "unsigned short", "unsigned long long", "int", "short", "signed char"]
_ARITHMETIC = ["+", "-", "*", "&", "|", "^"]
_BINARY = [*_ARITHMETIC, "<", "<=", "==", "!=", "&&", "||"]
_NUMBERS = ["0", "1", "2", "3", "7", "31", "255u", "256u", "65535u", "2147483647u", "2147483648u", "4294967295u"]


class _Place(NamedTuple):
    """A gap between statements, and the integer variables (0) and arrays (their length) that it sees."""

    items: list[Any]  # the statements of its block
    at: int
    variables: dict[str, int]
    counters: frozenset[str]  # of the loops around it, which are left alone

    @property
    def following(self) -> Any:
        """The statement after the gap."""
        return self.items[self.at]


class _Editor:
    """A program's tree, and the random edits of it. A choice that is listed several times is that much likelier."""

    def __init__(self, source: str, rng: Generator) -> None:
        self.tree = parse(source)
        self._source = source
        self._rng = rng
        self._functions = {node.decl.name: node for node in self.tree.ext if isinstance(node, c_ast.FuncDef)}
        self._main = self._functions["main"]

    def source(self) -> str:
        return unparse(self.tree, self._source)

    def pick(self, choices: Sequence[Any]) -> Any:
        return choices[int(self._rng.integers(len(choices)))]

    def places(self) -> list[_Place]:
        return list(_places_in(self._main, {}, frozenset()))

    def insert(self) -> None:
        place = self.pick(self.places())
        place.items[place.at : place.at] = statements(self._statement(place, 2))

    def declare(self) -> None:
        """A variable or an array at the top of main, printed at its end."""
        body = self._main.body.block_items
        name = self._fresh("v")
        qualifier = self.pick(["", "", "", "volatile "])
        kind = qualifier + self.pick(_TYPES)
        length = self.pick([0, 0, 4, 9])
        values = ", ".join(str(self._rng.integers(100)) for _ in range(length or 1))
        if length:
            declaration = f"{kind} {name}[{length}] = {{{values}}};"
            printing = f"for (int k = 0; k < {length}; k++) {_print(f'{name}[k]')}"
        else:
            declaration = f"{kind} {name} = {values};"
            printing = _print(name)
        body[:0] = statements(declaration)
        body[-1:-1] = statements(printing)  # before the `return`

    def change(self) -> None:
        """An assignment or a test gets another expression, or a longer one."""
        places = [place for place in self.places() if isinstance(place.following, c_ast.Assignment | c_ast.If)]
        if not places:
            self.insert()
            return
        place = self.pick(places)
        node = place.following
        [new] = statements(self._expression(place, 2) + ";")
        field = "cond" if isinstance(node, c_ast.If) else "rvalue"
        grown = c_ast.BinaryOp(self.pick(_ARITHMETIC), getattr(node, field), new)
        setattr(node, field, self.pick([new, grown]))

    def delete(self) -> None:
        places = [place for place in self.places() if _is_movable(place.following) and len(place.items) > 1]
        if places:
            place = self.pick(places)
            del place.items[place.at]

    def adopt(self, donor: "_Editor") -> None:
        """Insert a statement of the donor's, with its variables renamed to ones that exist here."""
        origins = [place for place in donor.places() if _is_movable(place.following)]
        if not origins:
            self.insert()
            return
        origin = self.pick(origins)
        place = self.pick(self.places())
        new_names = {name: self._counterpart(place, length) for name, length in origin.variables.items()}
        uses = [use for use in walk(origin.following) if isinstance(use, c_ast.ID) and use.name in new_names]
        if not all(new_names[use.name] for use in uses):
            self.insert()
            return
        for use in uses:
            use.name = new_names[use.name]
        place.items.insert(place.at, origin.following)

    def _counterpart(self, place: _Place, length: int) -> Any:
        """The name of a variable that can stand for an integer (0) or for an array of that length, or None."""
        fitting = [
            name
            for name, size in place.variables.items()
            if size >= length and bool(size) == bool(length) and name not in place.counters
        ]
        return self.pick(fitting or [None])

    def _statement(self, place: _Place, depth: int) -> str:
        def value() -> str:
            return self._expression(place, 2)

        def block(place: _Place) -> str:
            return "{" + " ".join(self._statement(place, depth - 1) for _ in range(self._rng.integers(1, 3))) + "}"

        form = self.pick(["assign"] * 4 + ["if", "else", "for", "for", "switch"]) if depth else "assign"
        if form == "for":
            name = self._fresh("i") + "_" * depth
            inside = place._replace(variables=place.variables | {name: 0}, counters=place.counters | {name})
            return f"for (unsigned {name} = 0; {name} < {self.pick([2, 3, 8, 17])}; {name}++) {block(inside)}"
        if form == "switch":
            return f"switch ((unsigned){value()} % 3) {{ case 0: {block(place)} case 1: {block(place)} break; }}"
        if form in ("if", "else"):
            conditional = f"if ({value()}) {block(place)}"
            alternative = block(place)  # drawn in either case; leaving that out would change every seeded run
            return f"{conditional} else {alternative}" if form == "else" else conditional
        return self._assignment(place)

    def _assignment(self, place: _Place) -> str:
        noted = "note" in self._functions and self._rng.random() < 0.7
        target = self._variable(place, [name for name in place.variables if name not in place.counters])
        operator = self.pick(["=", "+=", "-=", "^=", "*=", "|="])
        assignment = f"{target} {operator} {self._expression(place, 2)};"
        return f"{assignment} note({target});" if noted else assignment

    def _expression(self, place: _Place, depth: int) -> str:
        if not depth or self._rng.random() < 0.25:
            variable = self._variable(place, list(place.variables))
            return str(self.pick([variable, variable, self.pick(_NUMBERS)]))
        a, b, c = (self._expression(place, depth - 1) for _ in range(3))
        binary = f"{a} {self.pick(_BINARY)} {b}"
        forms = [
            *[binary] * 6,
            f"{self.pick('~!-')}{a}",
            f"({self.pick(_TYPES)}){a}",
            f"{a} {self.pick('/%')} ({b} | 1u)",  # never by zero
            f"(unsigned){a} {self.pick(['<<', '>>'])} ({b} & 31)",  # never by too much
            f"{a} ? {b} : {c}",
        ]
        return f"({self.pick(forms)})"

    def _variable(self, place: _Place, names: list[str]) -> str:
        """One of `names`, or if that is an array, an element of it."""
        name = str(self.pick(names))
        length = place.variables[name]
        if not length:
            return name
        integers = [other for other, size in place.variables.items() if not size]
        return f"{name}[(unsigned){self.pick([*integers, '1'])} % {length}]"

    def _fresh(self, stem: str) -> str:
        """`stem` and a number, with which no declared name begins."""
        taken = {str(node.name) for node in walk(self.tree) if isinstance(node, c_ast.Decl)}
        names = (f"{stem}{number}" for number in count())
        return next(name for name in names if not any(other.startswith(name) for other in taken))


def _places_in(node: Any, variables: dict[str, int], counters: frozenset[str]) -> Iterator[_Place]:
    if isinstance(node, c_ast.For) and isinstance(node.init, c_ast.DeclList):
        names = [declaration.name for declaration in node.init.decls]
        variables = variables | dict.fromkeys(names, 0)
        counters = counters | set(names)
    if not isinstance(node, c_ast.Compound):
        for child in node:
            yield from _places_in(child, variables, counters)
        return
    for at, item in enumerate(node.block_items or []):
        follows_printing = at > 0 and _is_printing(node.block_items[at - 1])
        if variables and not follows_printing:
            yield _Place(node.block_items, at, variables, counters)
        yield from _places_in(item, variables, counters)
        variables = variables | _declared(item)


def _print(value: str) -> str:
    return f'printf("%llu\\n", (unsigned long long){value});'


def _declared(node: Any) -> dict[str, int]:
    """The integer variable (0) or array (its length) that a statement declares, unless it is constant."""
    if not isinstance(node, c_ast.Decl) or "const" in node.quals:
        return {}
    array = isinstance(node.type, c_ast.ArrayDecl) and str(getattr(node.type.dim, "value", "")).isdigit()
    inner = node.type.type if array else node.type
    names = getattr(getattr(inner, "type", None), "names", ["double"])
    if not isinstance(inner, c_ast.TypeDecl) or {"double", "float"} & set(names):
        return {}
    return {node.name: int(node.type.dim.value) if array else 0}


def _is_printing(node: Any) -> bool:
    return any(getattr(part, "name", "") == "printf" for part in walk(node))


def _is_movable(node: Any) -> bool:
    return isinstance(node, c_ast.Assignment | c_ast.If | c_ast.For | c_ast.Switch) and not _is_printing(node)


def generate(parents: Sequence[Any], rng: Generator, ask: Any) -> str:
    """A program from scratch: the seed's frame, with random variables and statements."""
    editor = _Editor(_SEED.read_text("utf-8"), rng)
    for _ in range(rng.integers(1, 5)):
        editor.declare()
    for _ in range(rng.integers(2, 9)):
        editor.insert()
    return editor.source()


def mutate(parents: Sequence[Any], rng: Generator, ask: Any) -> str:
    editor = _Editor(parents[0].source, rng)
    if not editor.places():
        editor.declare()
    for _ in range(rng.geometric(0.5)):
        edit = editor.pick([editor.insert] * 4 + [editor.change] * 3 + [editor.declare, editor.delete])
        edit()
    return editor.source()


def crossover(parents: Sequence[Any], rng: Generator, ask: Any) -> str:
    editor = _Editor(parents[0].source, rng)
    if not editor.places():
        editor.declare()
    editor.adopt(_Editor(parents[1].source, rng))
    return editor.source()


# How many parents each takes, where that is not one.
vars(generate)["parents"] = 0
vars(crossover)["parents"] = 2
