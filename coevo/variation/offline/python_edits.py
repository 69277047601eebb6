"""Search with no LLM on a task's Python program: blind, type-directed edits between the markers.

Only the edited expression or statement is written anew, so comments and layout elsewhere stay.
"""

import ast
import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from numpy.random import Generator

from coevo.errors import Invalid
from coevo.models.calls import Ask
from coevo.records import Brief, Program
from coevo.variation.markers import free_lines, marker
from coevo.variation.offline.blind import Blind, Dice
from coevo.variation.offline.terms import (
    ARITHMETIC,
    NUMBER,
    ORDERS,
    TRUTH,
    WHOLE_ARITHMETIC,
    Function,
    Scope,
    annotated,
    choices,
)
from coevo.variation.syntax import parse

_ODDS = {"constant": 8, "operator": 2, "grow": 6, "rewrite": 3, "shrink": 3, "items": 5, "insert": 3, "rearrange": 2}
_EDITS = [edit for edit, odds in _ODDS.items() for _ in range(odds)]
_UNTOUCHED = ("annotation", "returns", "decorator_list", "func", "bases", "type", "pattern")


class PythonEdits(Blind):
    def __init__(self, brief: Brief) -> None:
        self.seed = brief.seed

    def edit(self, source: str, dice: Dice) -> str:
        with suppress(RecursionError):  # a very long expression, or helpers whose types only lead to each other
            draft = Draft(source, dice)
            for _ in range(20):
                if child := getattr(draft, dice.pick(_EDITS))():
                    return _if_it_compiles(child, source)
        return source

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """An expression, a run of items or a statement of the second parent goes into the first."""
        dice, source = Dice(rng), parents[0].source
        for _ in range(4):
            with suppress(RecursionError):
                child = Draft(source, dice).adopt(Draft(parents[1].source, dice))
                if child and (child := _if_it_compiles(child, source)) not in (source, parents[1].source):
                    return child
        return self.mutate(parents, rng, ask)


def _if_it_compiles(child: str, source: str) -> str:
    try:
        parse(child)
    except Invalid:
        return source
    return child


class Site(NamedTuple):
    node: Any
    root: Any  # what is written anew when the node changes
    parent: ast.AST
    function: Function | None
    whole: bool  # it must stay an integer


class Draft:
    """A program, and the edits that can be made to it once. Each gives the new source, or None if it does not apply."""

    def __init__(self, source: str, dice: Dice) -> None:
        self._lines, self._tree, self._dice = source.split("\n"), parse(source), dice
        self._free = free_lines(source)
        self._scopes: dict[ast.AST, Scope] = {}
        sites = list(self._walk(self._tree, None, None, False))
        self.expressions = [site for site in sites if isinstance(site.node, ast.expr)]
        self.statements = [site for site in sites if isinstance(site.node, ast.stmt)]
        # A program that has only integers probably needs them.
        self._whole = not any(
            isinstance(n, ast.Div) or type(getattr(n, "value", 0)) is float or getattr(n, "id", "") == "float"
            for n in ast.walk(self._tree)
        )

    def constant(self) -> str | None:
        if not (site := self._choose(lambda site: isinstance(site.node, ast.Constant) and site.node.value is not None)):
            return None
        value, dice = site.node.value, self._dice
        peers = [s.node.value for s in self.expressions if type(getattr(s.node, "value", None)) is type(value)]
        if options := choices(self._expected(site)):
            return self._swap(site, dice.pick(options))
        if isinstance(value, bool):
            value = not value
        elif dice.chance(0.1) or not isinstance(value, int | float | str):
            value = dice.pick(peers)
        elif isinstance(value, str):
            value = dice.respell(value, "".join(peers))
        else:
            value = dice.nudge(value if self._integer(site) or dice.chance(0.5) or abs(value) > 1e15 else float(value))
        negative = isinstance(value, int | float) and value < 0
        if negative and isinstance(site.parent, ast.UnaryOp) and isinstance(site.parent.op, ast.USub):
            return self._swap(next((s for s in self.expressions if s.node is site.parent), site), ast.Constant(-value))
        return self._swap(site, ast.UnaryOp(ast.USub(), ast.Constant(-value)) if negative else ast.Constant(value))

    def operator(self) -> str | None:
        if not (site := self._choose(lambda site: isinstance(site.node, ast.BinOp | ast.Compare | ast.BoolOp))):
            return None
        new, dice = copy.copy(site.node), self._dice
        if isinstance(new, ast.Compare):
            new.ops = [dice.pick(ORDERS)() if isinstance(op, ORDERS) else op for op in new.ops]
        elif isinstance(new, ast.BoolOp):
            new.op = ast.Or() if isinstance(new.op, ast.And) else ast.And()
        elif self._kind(site) == NUMBER:
            new.op = dice.pick(WHOLE_ARITHMETIC if self._integer(site) else ARITHMETIC)()
        return self._swap(site, new)

    def grow(self) -> str | None:
        site = self._choose()
        if site and self._kind(site) == NUMBER and self._scope(site).has_numbers:
            return self._swap(site, self._scope(site).around(site.node, 1, self._integer(site)))
        if site and self._kind(site) == TRUTH and (other := self._scope(site).term(TRUTH, 1, self._whole)):
            joined = ast.BoolOp(self._dice.pick((ast.And, ast.Or))(), [site.node, other])
            return self._swap(site, joined if self._dice.chance(0.8) else ast.UnaryOp(ast.Not(), site.node))
        return None

    def rewrite(self) -> str | None:
        if (site := self._choose()) and (kind := self._kind(site)) and self._scope(site).has_numbers:
            return self._swap(site, self._scope(site).term(kind, self._dice.pick((0, 0, 1, 2)), self._integer(site)))
        return None

    def shrink(self) -> str | None:
        """An expression gives way to one of its parts."""
        if not (site := self._choose(lambda site: not isinstance(site.node, ast.Constant | ast.Name))):
            return None
        kind, scope = self._kind(site), self._scope(site)
        parts = [part for part in ast.iter_child_nodes(site.node) if isinstance(part, ast.expr)]
        parts = [
            part
            for part in parts
            if kind and scope.kind(part) == kind and not isinstance(site.node, ast.Tuple | ast.List)
        ]
        return self._swap(site, self._dice.pick(parts)) if parts else None

    def items(self) -> str | None:
        """A list gains, loses or reorders an item."""
        if not (site := self._choose(lambda site: _is_collection(site.node))):
            return None
        if not (site.node.elts or isinstance(site.parent, ast.Return)):  # code fills it, with who knows what
            return None
        new, dice = copy.deepcopy(site.node), self._dice
        way = dice.pick(("add", "add", "drop", "move")) if len(new.elts) > 1 else "add"
        if way == "add":
            item = copy.deepcopy(dice.pick(new.elts)) if new.elts else self._scope(site).number(0, self._whole)
            numbers = [n for n in ast.walk(new) if isinstance(n, ast.Constant) and type(n.value) in (int, float)]
            for node in ast.walk(item):
                if isinstance(node, ast.Constant) and type(node.value) in (int, float) and numbers:
                    value: Any = dice.pick(numbers).value
                    node.value = abs(dice.nudge(value)) if dice.chance(0.5) else value
        else:
            item = new.elts.pop(dice.pick(range(len(new.elts))))
        if way != "drop":
            new.elts.insert(dice.pick(range(len(new.elts) + 1)), item)
        return self._swap(site, new)

    def insert(self) -> str | None:
        """A variable changes, the function returns early or a helper is called, perhaps under a test."""
        if not (gaps := list(self._gaps())):
            return None
        dice, options = self._dice, []
        line, indent, function = dice.pick(gaps)
        scope = Scope(self._tree, function, line, dice)
        if own := [name for name in scope.variables(NUMBER) if name not in scope.shared]:
            sign = dice.pick(("+=", "-=", "*=", "="))
            options += [(f"{dice.pick(own)} {sign} {ast.unparse(scope.number(1, self._whole))}", dice.chance(0.4))] * 2
        for returned in (node.value for node in ast.walk(function) if isinstance(node, ast.Return)):
            if returned and (
                value := scope.term(scope.returns or scope.kind(returned), dice.pick((0, 1)), self._whole)
            ):
                options += [(f"return {ast.unparse(value)}", True)] * bool(scope.variables(NUMBER))
                break
        if command := scope.call("None", 1):
            options += [(ast.unparse(command), dice.chance(0.3) and bool(scope.variables(NUMBER)))] * 3
        if not options:
            return None
        text, guarded = dice.pick(options)
        test = scope.term(TRUTH, 1, self._whole) if guarded else None
        new = [f"if {ast.unparse(test)}:", f"    {text}"] if test else [text]
        return "\n".join([*self._lines[: line - 1], *(indent + own for own in new), *self._lines[line - 1 :]])

    def rearrange(self) -> str | None:
        """A statement goes, is repeated, changes places with the next, or loses its test."""
        movable = [site for site in self.statements if not isinstance(site.node, ast.Return | Function | ast.ClassDef)]
        if not movable:
            return None
        site = self._dice.pick(movable)
        node, way = site.node, self._dice.pick(("drop", "drop", "repeat", "exchange", "unwrap"))
        if way == "unwrap" and isinstance(node, ast.If):
            return self._put(site, "\n".join(map(ast.unparse, node.body)), keep=False)
        after = [s.node for s in movable if s.parent is site.parent and s.node.lineno == node.end_lineno + 1]
        if way == "exchange" and after:
            lines, first, middle, last = self._lines, node.lineno - 1, node.end_lineno, after[0].end_lineno
            return "\n".join(lines[:first] + lines[middle:last] + lines[first:middle] + lines[last:])
        if way == "repeat":
            return self._put(site, ast.unparse(node), keep=True)
        stored = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        stored |= {(n.asname or n.name).partition(".")[0] for n in ast.walk(node) if isinstance(n, ast.alias)}
        inside = set(ast.walk(node))
        read = {n.id for n in ast.walk(site.function or self._tree) if isinstance(n, ast.Name) and n not in inside}
        return None if stored & (read - self._scope(site).kinds.keys()) else self._put(site, "", keep=False)

    def adopt(self, donor: "Draft") -> str | None:
        dice, theirs = (
            self._dice,
            {n.id for n in ast.walk(donor._tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)},
        )
        theirs |= {node.arg for node in ast.walk(donor._tree) if isinstance(node, ast.arg)}
        if len(self._lines) > 4 and dice.chance(0.3):
            return "\n".join(dice.mix(self._lines, donor._lines))
        if not (site := self._choose()):
            return None
        scope, kind = self._scope(site), self._kind(site)
        gifts = [gift for gift in donor.expressions if scope.knows(gift.node, theirs) and gift.whole == site.whole]
        if _is_collection(site.node) and (lists := [gift.node for gift in gifts if _is_collection(gift.node)]):
            new, other = copy.copy(site.node), dice.pick(lists).elts
            new.elts = new.elts[: dice.pick(range(len(new.elts) + 1))] + other[dice.pick(range(len(other) + 1)) :]
            return self._swap(site, new)
        if not (kind and (fitting := [gift.node for gift in gifts if scope.kind(gift.node) == kind])):
            return None
        gift = dice.pick(fitting)
        return self._swap(
            site,
            ast.BinOp(site.node, ast.Add(), gift)
            if kind == NUMBER and scope.has_numbers and dice.chance(0.2)
            else gift,
        )

    def _gaps(self) -> Iterator[tuple[int, str, Function]]:
        """The lines before which a function can take a statement: at a free one, or at the end of a block."""
        for site in self.statements:
            if site.function:
                yield site.node.lineno, self._lines[site.node.lineno - 1][: site.node.col_offset], site.function
        for function in (node for node in ast.walk(self._tree) if isinstance(node, Function)):
            for node in function.body:
                if node.lineno not in self._free and marker(self._lines[node.lineno - 2]) == "END":
                    yield node.lineno - 1, self._lines[node.lineno - 1][: node.col_offset], function
            if (last := function.body[-1]).end_lineno in self._free and not isinstance(last, ast.Return):
                yield (last.end_lineno or 0) + 1, self._lines[last.lineno - 1][: last.col_offset], function

    def _choose(self, fits: Any = None) -> Site | None:
        sites = list(filter(fits, self.expressions))
        return self._dice.pick(sites) if sites else None

    def _scope(self, site: Site) -> Scope:
        if site.root not in self._scopes:
            self._scopes[site.root] = Scope(self._tree, site.function, site.root.lineno, self._dice)
        return self._scopes[site.root]

    def _kind(self, site: Site) -> str | None:
        return self._expected(site) or self._scope(site).kind(site.node)

    def _expected(self, site: Site) -> str | None:
        """The type that an annotation asks for at a site."""
        match site.parent:
            case ast.Return() if site.function:
                return annotated(site.function.returns)
            case ast.Call(func=ast.Name(id=name), args=arguments) if name in (helpers := self._scope(site).helpers):
                pairs = zip(arguments, helpers[name].args.args, strict=False)
                return next((annotated(formal.annotation) for given, formal in pairs if given is site.node), None)
        return None

    def _integer(self, site: Site) -> bool:
        return site.whole or (self._whole and self._dice.chance(0.85))

    def _swap(self, site: Site, new: ast.expr | None) -> str | None:
        if new is None or ast.dump(new) == ast.dump(site.node):
            return None

        class Swap(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> Any:
                return new if node is site.node else self.generic_visit(node)

        root, lines = site.root, self._lines
        before = lines[root.lineno - 1].encode()[: root.col_offset].decode()
        after = lines[root.end_lineno - 1].encode()[root.end_col_offset :].decode()
        text = ast.unparse(changed := Swap().visit(root))
        if isinstance(changed, ast.Tuple) and lines[root.lineno - 1][len(before)] != "(":
            text = text[1:-1]
        return "\n".join([*lines[: root.lineno - 1], before + text + after, *lines[root.end_lineno :]])

    def _put(self, site: Site, text: str, keep: bool) -> str:
        """Write statements before the site's, or in its place."""
        first, lines = site.node.lineno - 1, self._lines
        new = [lines[first][: site.node.col_offset] + line for line in text.split("\n") if text]
        return "\n".join(lines[:first] + new + lines[first if keep else site.node.end_lineno :])

    def _walk(self, parent: ast.AST, root: ast.expr | None, function: Function | None, whole: bool) -> Iterator[Site]:
        function = parent if isinstance(parent, Function) else function
        for field, value in ast.iter_fields(parent):
            for node in value if isinstance(value, list) else [value]:
                if not isinstance(node, ast.AST) or field in _UNTOUCHED or _is_inert(node):
                    continue
                counts = isinstance(parent, ast.Call) and getattr(parent.func, "id", "") in ("range", "round")
                integer = (whole and isinstance(parent, ast.expr)) or field == "slice" or counts
                own = root
                if isinstance(node, ast.expr | ast.stmt) and self._free >= set(
                    range(node.lineno, (node.end_lineno or 0) + 1)
                ):
                    if isinstance(node, ast.stmt):
                        if not self._lines[node.lineno - 1][: node.col_offset].strip():
                            yield Site(node, node, parent, function, False)
                    elif not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
                        own = root or node
                        if not isinstance(node, ast.Slice | ast.Starred):
                            yield Site(node, own, parent, function, integer)
                yield from self._walk(node, own, function, integer)


def _is_inert(node: ast.AST) -> bool:
    """Docstrings, formatted strings, and what runs only when the file is a script."""
    main = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    return (
        main or isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    )


def _is_collection(node: ast.AST) -> bool:
    """A list whose length is free. A flat tuple is more likely a record."""
    nested = isinstance(node, ast.Tuple) and all(isinstance(item, ast.Tuple | ast.List) for item in node.elts)
    return isinstance(node, ast.List) or nested
