"""Primitives without a model: lifting a piece of a program into a function, and grafting a call of one elsewhere."""

import ast
import textwrap
from collections.abc import Collection, Sequence
from enum import Enum, auto

from coevo.records import Brief, digest
from coevo.variation.offline.blind import Dice
from coevo.variation.offline.draft import Draft, Gap, Site
from coevo.variation.offline.scope import NUMBER, TRUTH, Scope, annotated_kind, required_parameters
from coevo.variation.offline.terms import Terms
from coevo.variation.primitives import Primitive
from coevo.variation.syntax import parse, variable_names

_MIN_NODES = 5  # of a piece that is worth lifting
# These would mean something else inside another function.
_UNMOVABLE = (ast.Break, ast.Continue, ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal, ast.FunctionDef)


class Use(Enum):
    """How a primitive is called."""

    COMMAND = auto()  # it returns nothing, so its call is a statement
    RULE = auto()  # it may return a value, which its caller then returns too
    TEST = auto()  # it returns a bool
    VALUE = auto()  # it returns anything else


def use_of(primitive: Primitive) -> Use:
    """Return how `primitive` is called, judging by its `return` statements and its annotation."""
    function = _definition(primitive)
    if not any(isinstance(node, ast.Return) and node.value for node in ast.walk(function)):
        return Use.COMMAND
    if not isinstance(function.body[-1], ast.Return):
        return Use.RULE
    return Use.TEST if annotated_kind(function.returns) == TRUTH else Use.VALUE


class Grafts:
    """The edits of one program that make or call primitives. Each returns None if it does not apply.

    `lift` may be called many times. After `graft` or `exchange` has changed the program, the object is used up.

    Args:
        source: The program.
        dice: The source of every random choice.
        brief: Tells whether the program has a domain's helpers.

    Raises:
        Invalid: The program does not compile.
    """

    def __init__(self, source: str, dice: Dice, brief: Brief) -> None:
        self._draft = Draft(source, dice)
        self._dice = dice
        self._is_numeric = not brief.helpers  # with a domain's helpers, a variable of unknown type is no number

    def lift(self, avoid: Collection[str]) -> str | None:
        """Return a random expression or a few statements, as a function of the variables that they read.

        Args:
            avoid: The names that the piece must not mention.
        """
        draft = self._draft
        sites = [*draft.statements, *draft.statements, *draft.expressions]  # a statement is twice as likely
        sites = [site for site in sites if site.function and self._may_be_lifted(site)]
        if not sites:
            return None
        site = self._dice.pick(sites)
        piece = self._piece_from(site)
        names = _outer_names(piece, avoid)
        if names is None:
            return None
        parameters = ", ".join(sorted(names & variable_names(site.function or site.node)))
        body = "\n".join(ast.unparse(node) for node in piece)
        annotation = ""
        if isinstance(site.node, ast.expr):
            body = f"return {body}"
            if self._is_test(site):
                annotation = " -> bool"
        return f"def part_{digest(body)[:5]}({parameters}){annotation}:\n{textwrap.indent(body, '    ')}\n"

    def graft(self, primitive: Primitive) -> str | None:
        """Return the program with a call of `primitive` at a random place that suits it, but without its definition."""
        use = use_of(primitive)
        if use in (Use.COMMAND, Use.RULE):
            return self._graft_statement(primitive, use)
        return self._graft_expression(primitive, use)

    def exchange(self, old: Primitive, new: Primitive) -> str | None:
        """Return the program with its first call of the primitive `old` replaced by a call of `new`."""
        for site in self._draft.expressions:
            match site.node:
                case ast.Call(func=ast.Name(id=old.name), args=arguments):
                    return self._draft.with_expression(site, self._call(new, self._draft.scope(site), arguments))
        return None

    def _may_be_lifted(self, site: Site) -> bool:
        if isinstance(site.node, ast.stmt):
            return not isinstance(site.node, ast.Return)
        return self._is_test(site) or self._is_value(site)

    def _piece_from(self, site: Site) -> list[ast.AST]:
        """A site's expression, or its statement with up to two of the next."""
        if isinstance(site.node, ast.expr):
            return [site.node]
        siblings = [other.node for other in self._draft.statements if other.parent is site.parent]
        later = [node for node in siblings if node.lineno > site.node.lineno]
        count = self._dice.pick((0, 1, 2))
        return [site.node, *(node for node in later[:count] if not isinstance(node, ast.Return))]

    def _graft_statement(self, primitive: Primitive, use: Use) -> str | None:
        gap = self._pick_gap(primitive)
        if not gap:
            return None
        call = self._call(primitive, self._draft.scope_of_gap(gap))
        if not call:
            return None
        text = ast.unparse(call)
        if use is Use.COMMAND:
            return self._draft.with_gap_filled(gap, [text])
        # A rule is called twice, because a variable for its answer would not survive later blind edits.
        return self._draft.with_gap_filled(gap, [f"if {text} is not None:", f"    return {text}"])

    def _pick_gap(self, primitive: Primitive) -> Gap | None:
        """A gap, if possible one with variables named as the primitive's parameters, and mostly an outermost one."""
        gaps = self._draft.gaps()
        if not gaps:
            return None
        parameters = {parameter.arg for parameter in _definition(primitive).args.args}
        if supplied := [gap for gap in gaps if parameters <= self._draft.scope_of_gap(gap).kinds.keys()]:
            gaps = supplied
        if self._dice.chance(0.8):
            least_indent = min(len(gap.indent) for gap in gaps)
            gaps = [gap for gap in gaps if len(gap.indent) == least_indent]
        return self._dice.pick(gaps)

    def _graft_expression(self, primitive: Primitive, use: Use) -> str | None:
        """Put a call in place of an expression, or combine the two."""
        draft = self._draft
        site = draft.pick_expression(self._is_test if use is Use.TEST else self._is_value)
        if not site:
            return None
        call = self._call(primitive, draft.scope(site))
        if not call:
            return None
        if use is Use.TEST and self._dice.chance(0.5):
            connective = self._dice.pick((ast.And, ast.Or))
            return draft.with_expression(site, ast.BoolOp(connective(), [site.node, call]))
        if draft.kind(site) == NUMBER and self._is_numeric and self._dice.chance(0.6):
            operator = self._dice.pick((ast.Add, ast.Sub, ast.Mult))
            return draft.with_expression(site, ast.BinOp(site.node, operator(), call))
        return draft.with_expression(site, call)

    def _is_test(self, site: Site) -> bool:
        return self._draft.kind(site) == TRUTH or site.node is getattr(site.parent, "test", None)

    def _is_value(self, site: Site) -> bool:
        """Whether a site holds a number, or a returned expression of unknown kind that is more than a variable."""
        if self._is_test(site):
            return False
        if kind := self._draft.kind(site):
            return kind == NUMBER and self._is_numeric
        return isinstance(site.parent, ast.Return) and not isinstance(site.node, ast.Name)

    def _call(self, primitive: Primitive, scope: Scope, old_arguments: Sequence[ast.expr] = ()) -> ast.Call | None:
        """A call in which a parameter takes the variable of its name, else the old argument, else a random term."""
        arguments: list[ast.expr] = []
        for index, parameter in enumerate(required_parameters(_definition(primitive))):
            if parameter.arg in scope.kinds:
                arguments.append(ast.Name(parameter.arg, ast.Load()))
            elif index < len(old_arguments):
                arguments.append(old_arguments[index])
            elif term := self._term_for(parameter, scope):
                arguments.append(term)
            else:
                return None
        return ast.Call(ast.Name(primitive.name, ast.Load()), arguments, [])

    def _term_for(self, parameter: ast.arg, scope: Scope) -> ast.expr | None:
        kind = annotated_kind(parameter.annotation)
        if kind is None and self._is_numeric:
            kind = NUMBER
        return Terms(scope, self._dice).of_kind(kind, 0) if kind else None


def _definition(primitive: Primitive) -> ast.FunctionDef:
    return next(node for node in parse(primitive.text).body if isinstance(node, ast.FunctionDef))


def _outer_names(piece: list[ast.AST], avoid: Collection[str]) -> set[str] | None:
    """The names that a piece of code reads from its surroundings, or None if it cannot become a function."""
    nodes = [node for part in piece for node in ast.walk(part) if not isinstance(node, ast.expr_context)]
    if len(nodes) < _MIN_NODES or any(isinstance(node, _UNMOVABLE) for node in nodes):
        return None
    names = [node for node in nodes if isinstance(node, ast.Name)]
    if any(name.id in avoid for name in names):
        return None
    targets = [node.target for node in nodes if isinstance(node, ast.comprehension)]
    loop_variables = {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
    outer = [name for name in names if name.id not in loop_variables]
    if not all(isinstance(name.ctx, ast.Load) for name in outer):  # an assignment would no longer reach the caller
        return None
    return {name.id for name in outer}
