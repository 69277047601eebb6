"""Search with no LLM: blind edits of a C syntax tree. It knows the language, and nothing of any compiler's faults."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from c_syntax import parse, statements, unparse, walk
from numpy.random import Generator
from pycparser import c_ast

_SEED = Path(__file__).with_name("seed.c")
_TYPES = ["unsigned"] * 3 + ["unsigned char", "unsigned short", "unsigned long long", "int", "short", "signed char"]
_BINARY = ["+", "-", "*", "&", "|", "^", "<", "<=", "==", "!=", "&&", "||"]
_NUMBERS = ["0", "1", "2", "3", "7", "31", "255u", "256u", "65535u", "2147483647u", "2147483648u", "4294967295u"]


class _Place(NamedTuple):
    """A gap between statements, and the integer variables (0) and arrays (their length) that it sees."""

    items: list[Any]
    at: int
    variables: dict[str, int]
    counters: frozenset[str]  # of the loops around it, which are left alone


class _Editor:
    def __init__(self, source: str, rng: Generator) -> None:
        self.tree, self._source, self._rng = parse(source), source, rng
        self._functions = {node.decl.name: node for node in self.tree.ext if isinstance(node, c_ast.FuncDef)}
        self._main = self._functions["main"]

    def source(self) -> str:
        return unparse(self.tree, self._source)

    def pick(self, choices: Sequence[Any]) -> Any:
        return choices[int(self._rng.integers(len(choices)))]

    def places(self) -> list[_Place]:
        def visit(node: Any, variables: dict[str, int], counters: frozenset[str]) -> Iterator[_Place]:
            if isinstance(node, c_ast.For) and isinstance(node.init, c_ast.DeclList):
                names = [declaration.name for declaration in node.init.decls]
                variables, counters = variables | dict.fromkeys(names, 0), counters | set(names)
            if isinstance(node, c_ast.Compound):
                for at, item in enumerate(node.block_items or []):
                    if variables and not _is_printing(node.block_items[at - 1] if at else None):
                        yield _Place(node.block_items, at, variables, counters)
                    yield from visit(item, variables, counters)
                    variables = variables | _declared(item)
            else:
                for child in node:
                    yield from visit(child, variables, counters)

        return list(visit(self._main, {}, frozenset()))

    def insert(self) -> None:
        place = self.pick(self.places())
        place.items[place.at : place.at] = statements(self._statement(place, 2))

    def declare(self) -> None:
        """A variable or an array at the top of main, printed at its end."""
        body = self._main.body.block_items
        name, kind, length = (
            self._fresh("v"),
            self.pick(["", "", "", "volatile "]) + self.pick(_TYPES),
            self.pick([0, 0, 4, 9]),
        )
        values = ", ".join(str(self._rng.integers(100)) for _ in range(length or 1))
        body[:0] = statements(f"{kind} {name}[{length}] = {{{values}}};" if length else f"{kind} {name} = {values};")
        shown = f'printf("%llu\\n", (unsigned long long){name}{"[k]" * bool(length)});'
        body[-1:-1] = statements(f"for (int k = 0; k < {length}; k++) {shown}" if length else shown)

    def change(self) -> None:
        """An assignment or a test gets another expression, or a longer one."""
        if not (own := [p for p in self.places() if isinstance(p.items[p.at], c_ast.Assignment | c_ast.If)]):
            return self.insert()
        place = self.pick(own)
        node, [new] = place.items[place.at], statements(self._expression(place, 2) + ";")
        field = "cond" if isinstance(node, c_ast.If) else "rvalue"
        grown = c_ast.BinaryOp(self.pick(_BINARY[:6]), getattr(node, field), new)
        return setattr(node, field, self.pick([new, grown]))

    def delete(self) -> None:
        if loose := [place for place in self.places() if _is_loose(place.items[place.at]) and len(place.items) > 1]:
            place = self.pick(loose)
            del place.items[place.at]

    def adopt(self, donor: "_Editor") -> None:
        """A statement of the donor's, with its variables renamed to ones that exist here."""
        if not (gifts := [place for place in donor.places() if _is_loose(place.items[place.at])]):
            return self.insert()
        gift, place = self.pick(gifts), self.pick(self.places())
        node, names = gift.items[gift.at], {}
        for name, length in gift.variables.items():
            fitting = [own for own, size in place.variables.items() if size >= length and bool(size) == bool(length)]
            names[name] = self.pick([own for own in fitting if own not in place.counters] or [None])
        uses = [use for use in walk(node) if isinstance(use, c_ast.ID) and use.name in names]
        if not all(names[use.name] for use in uses):
            return self.insert()
        for use in uses:
            use.name = names[use.name]
        place.items.insert(place.at, node)
        return None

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
        if form != "assign":
            return f"if ({value()}) {block(place)}" + f" else {block(place)}" * (form == "else")
        noted = "note" in self._functions and self._rng.random() < 0.7
        target = self._variable(place, [name for name in place.variables if name not in place.counters])
        return f"{target} {self.pick(['=', '+=', '-=', '^=', '*=', '|='])} {value()};" + f" note({target});" * noted

    def _expression(self, place: _Place, depth: int) -> str:
        if not depth or self._rng.random() < 0.25:
            return str(self.pick([self._variable(place, list(place.variables))] * 2 + [self.pick(_NUMBERS)]))
        a, b, c = (self._expression(place, depth - 1) for _ in range(3))
        forms = [f"{a} {self.pick(_BINARY)} {b}"] * 6 + [f"{self.pick('~!-')}{a}", f"({self.pick(_TYPES)}){a}"]
        forms += [f"{a} {self.pick('/%')} ({b} | 1u)", f"(unsigned){a} {self.pick(['<<', '>>'])} ({b} & 31)"]
        return f"({self.pick([*forms, f'{a} ? {b} : {c}'])})"

    def _variable(self, place: _Place, names: list[str]) -> str:
        name, scalars = self.pick(names), [name for name, length in place.variables.items() if not length]
        length = place.variables[name]
        return f"{name}[(unsigned){self.pick([*scalars, '1'])} % {length}]" if length else str(name)

    def _fresh(self, stem: str) -> str:
        taken = {node.name for node in walk(self.tree) if isinstance(node, c_ast.Decl)}
        return next(
            f"{stem}{n}" for n in range(len(taken) + 1) if not any(str(t).startswith(f"{stem}{n}") for t in taken)
        )


def _declared(node: Any) -> dict[str, int]:
    if not isinstance(node, c_ast.Decl) or "const" in node.quals:
        return {}
    array = isinstance(node.type, c_ast.ArrayDecl) and str(getattr(node.type.dim, "value", "")).isdigit()
    inner = node.type.type if array else node.type
    names = getattr(getattr(inner, "type", None), "names", ["double"])
    whole = isinstance(inner, c_ast.TypeDecl) and not {"double", "float"} & set(names)
    return {node.name: int(node.type.dim.value) if array else 0} if whole else {}


def _is_printing(node: Any) -> bool:
    return node is not None and any(getattr(part, "name", "") == "printf" for part in walk(node))


def _is_loose(node: Any) -> bool:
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
        editor.pick([editor.insert] * 4 + [editor.change] * 3 + [editor.declare, editor.delete])()
    return editor.source()


def crossover(parents: Sequence[Any], rng: Generator, ask: Any) -> str:
    editor = _Editor(parents[0].source, rng)
    if not editor.places():
        editor.declare()
    editor.adopt(_Editor(parents[1].source, rng))
    return editor.source()


vars(generate)["parents"], vars(crossover)["parents"] = 0, 2
