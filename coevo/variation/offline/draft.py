"""A Python program under edit: the places that may change, and how a change is written back.

Only the edited expression or statement is written anew, so comments and layout elsewhere stay.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from coevo.variation.markers import free_lines, marker
from coevo.variation.offline.blind import Dice
from coevo.variation.offline.scope import Function, Scope, annotated_kind
from coevo.variation.offline.terms import Terms
from coevo.variation.syntax import is_docstring, parse

_UNTOUCHED_FIELDS = ("annotation", "returns", "decorator_list", "func", "bases", "type", "pattern")


class Site(NamedTuple):
    """An expression or a statement that may change."""

    node: Any
    root: Any  # what is written anew when the node changes: the outermost free expression around it, or the statement
    parent: ast.AST
    function: Function | None  # the innermost around it
    integer: bool  # it must stay an integer, as an index must


class Gap(NamedTuple):
    """A place where a function can take a new statement."""

    line: int  # the number of the line that the statement goes before
    indent: str
    function: Function


class Draft:
    """A program that can be edited once. The methods that write a change return the new source.

    Args:
        source: The program.
        dice: The source of every random choice.

    Attributes:
        expressions: The sites of the expressions that may change.
        statements: The sites of the statements that may change and begin a line.
        only_integers: Whether the program has no floats or divisions. It then probably needs integers.

    Raises:
        Invalid: The program does not compile.
    """

    def __init__(self, source: str, dice: Dice) -> None:
        self.lines = source.split("\n")
        self.tree = parse(source)
        self.dice = dice
        self._free = free_lines(source)
        self._scopes: dict[ast.AST, Scope] = {}
        sites = list(self._sites_in(self.tree, None, None, False))
        self.expressions = [site for site in sites if isinstance(site.node, ast.expr)]
        self.statements = [site for site in sites if isinstance(site.node, ast.stmt)]
        self.only_integers = not any(_makes_a_float(node) for node in ast.walk(self.tree))

    def pick_expression(self, fits: Callable[[Site], bool] | None = None) -> Site | None:
        """A random expression among those that fit, or None if there is none."""
        sites = [site for site in self.expressions if fits is None or fits(site)]
        return self.dice.pick(sites) if sites else None

    def gaps(self) -> list[Gap]:
        """The places for a new statement: before a free one, at the end of a marked block, and at a function's end."""
        gaps = [
            Gap(site.node.lineno, self._text_before(site.node), site.function)
            for site in self.statements
            if site.function
        ]
        for function in ast.walk(self.tree):
            if not isinstance(function, Function):
                continue
            for statement in function.body:
                if statement.lineno not in self._free and marker(self.lines[statement.lineno - 2]) == "END":
                    gaps.append(Gap(statement.lineno - 1, self._text_before(statement), function))
            last = function.body[-1]
            if last.end_lineno in self._free and not isinstance(last, ast.Return):
                gaps.append(Gap((last.end_lineno or 0) + 1, self._text_before(last), function))
        return gaps

    def scope(self, site: Site) -> Scope:
        """What can be used at a site."""
        if site.root not in self._scopes:
            self._scopes[site.root] = Scope(self.tree, site.function, site.root.lineno)
        return self._scopes[site.root]

    def scope_of_gap(self, gap: Gap) -> Scope:
        """What a statement in a gap can use."""
        return Scope(self.tree, gap.function, gap.line)

    def terms(self, site: Site) -> Terms:
        """A writer of expressions that can stand at a site."""
        return Terms(self.scope(site), self.dice)

    def kind(self, site: Site) -> str | None:
        """The kind that is expected at a site, or else the kind of what stands there."""
        return self.expected_kind(site) or self.scope(site).kind(site.node)

    def expected_kind(self, site: Site) -> str | None:
        """The kind that an annotation asks for at a site, if it is a returned value or a helper's argument."""
        match site.parent:
            case ast.Return() if site.function:
                return annotated_kind(site.function.returns)
            case ast.Call(func=ast.Name(id=name), args=arguments) if name in self.scope(site).helpers:
                parameters = self.scope(site).helpers[name].args.args
                for argument, parameter in zip(arguments, parameters, strict=False):
                    if argument is site.node:
                        return annotated_kind(parameter.annotation)
        return None

    def draw_integer(self, site: Site) -> bool:
        """Decide, partly by chance, whether a new expression at a site keeps to integers."""
        return site.integer or (self.only_integers and self.dice.chance(0.85))

    def with_expression(self, site: Site, new: ast.expr | None) -> str | None:
        """The source with `new` at a site, or None if `new` is None or no change."""
        if new is None or ast.dump(new) == ast.dump(site.node):
            return None
        root = site.root
        first_line = self.lines[root.lineno - 1]
        before = first_line.encode()[: root.col_offset].decode()  # offsets count bytes
        after = self.lines[root.end_lineno - 1].encode()[root.end_col_offset :].decode()
        changed = _Substitution(site.node, new).visit(root)
        text = ast.unparse(changed)
        if isinstance(changed, ast.Tuple) and first_line[len(before)] != "(":
            text = text[1:-1]  # it was written without brackets
        return self._with_lines(root.lineno - 1, root.end_lineno, [before + text + after])

    def with_statements(self, site: Site, statements: Sequence[ast.stmt], keep: bool = False) -> str:
        """The source with `statements` in place of a site's statement, or with `keep` before it."""
        text = "\n".join(ast.unparse(statement) for statement in statements)
        indent = self._text_before(site.node)
        new = [indent + line for line in text.split("\n")] if text else []
        start = site.node.lineno - 1
        return self._with_lines(start, start if keep else site.node.end_lineno, new)

    def with_gap_filled(self, gap: Gap, lines: Sequence[str]) -> str:
        """The source with `lines`, which are not yet indented, in a gap."""
        return self._with_lines(gap.line - 1, gap.line - 1, [gap.indent + line for line in lines])

    def with_order_reversed(self, first: Site, second: Site) -> str:
        """The source with a statement and the one on the next line exchanged."""
        start = first.node.lineno - 1
        middle = first.node.end_lineno
        end = second.node.end_lineno
        return self._with_lines(start, end, self.lines[middle:end] + self.lines[start:middle])

    def _with_lines(self, start: int, end: int, new: list[str]) -> str:
        return "\n".join([*self.lines[:start], *new, *self.lines[end:]])

    def _text_before(self, statement: ast.stmt) -> str:
        """What stands before a statement on its line, which is normally its indent."""
        return self.lines[statement.lineno - 1][: statement.col_offset]

    def _is_free(self, node: ast.expr | ast.stmt) -> bool:
        return self._free.issuperset(range(node.lineno, (node.end_lineno or 0) + 1))

    def _sites_in(
        self, parent: ast.AST, root: ast.expr | None, function: Function | None, parent_is_integer: bool
    ) -> Iterator[Site]:
        """The sites below `parent`, depth first. The other arguments say what is around it, as a Site does."""
        if isinstance(parent, Function):
            function = parent
        holds_integers = (parent_is_integer and isinstance(parent, ast.expr)) or _takes_integers(parent)
        for field, node in _editable_children(parent):
            integer = holds_integers or field == "slice"
            inner_root = root
            if isinstance(node, ast.stmt):
                if self._is_free(node) and not self._text_before(node).strip():
                    yield Site(node, node, parent, function, False)
            elif isinstance(node, ast.expr) and self._is_free(node) and not _is_target(node):
                inner_root = root or node
                if not isinstance(node, ast.Slice | ast.Starred):
                    yield Site(node, inner_root, parent, function, integer)
            yield from self._sites_in(node, inner_root, function, integer)


class _Substitution(ast.NodeTransformer):
    def __init__(self, old: ast.expr, new: ast.expr) -> None:
        self._old = old
        self._new = new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)


def _editable_children(parent: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """A node's children that edits may enter, each with the name of its field."""
    for field, value in ast.iter_fields(parent):
        if field in _UNTOUCHED_FIELDS:
            continue
        children = value if isinstance(value, list) else [value]
        for child in children:
            if isinstance(child, ast.AST) and not _is_inert(child):
                yield field, child


def _is_inert(node: ast.AST) -> bool:
    """Whether a node is a docstring, a formatted string, or what runs only when the file is a script."""
    if isinstance(node, ast.If):
        return ast.unparse(node.test) == "__name__ == '__main__'"
    return isinstance(node, ast.JoinedStr) or is_docstring(node)


def _is_target(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _takes_integers(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("range", "round")


def _makes_a_float(node: ast.AST) -> bool:
    match node:
        case ast.Div() | ast.Constant(value=float()) | ast.Name(id="float"):
            return True
    return False
