"""Primitives with no LLM: blindly lifting a piece of a program into a function, and calling one somewhere else."""

import ast
import textwrap
from collections.abc import Collection, Sequence

from coevo.records import Brief, digest
from coevo.variation.offline.blind import Dice
from coevo.variation.offline.python_edits import Draft, Site
from coevo.variation.offline.terms import NUMBER, TRUTH, Scope, annotated
from coevo.variation.primitives import Primitive
from coevo.variation.syntax import parse

_COMMAND, _RULE, _VALUE = "command", "rule", "value"  # and TRUTH. A rule returns a value, or else nothing.
_BOUND = (ast.Break, ast.Continue, ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal, ast.FunctionDef)
_SMALLEST = 5  # nodes


def use_of(primitive: Primitive) -> str:
    """How it can be called."""
    function = _function(primitive)
    if not any(isinstance(node, ast.Return) and node.value for node in ast.walk(function)):
        return _COMMAND
    if not isinstance(function.body[-1], ast.Return):
        return _RULE
    return TRUTH if annotated(function.returns) == TRUTH else _VALUE


def _function(primitive: Primitive) -> ast.FunctionDef:
    return next(node for node in parse(primitive.text).body if isinstance(node, ast.FunctionDef))


class Grafts(Draft):
    """Each edit gives the new text, or None if it does not apply."""

    def __init__(self, source: str, dice: Dice, brief: Brief) -> None:
        super().__init__(source, dice)
        self._numeric = not brief.helpers  # with a domain's helpers, a variable of unknown type is no number

    def lift(self, avoid: Collection[str]) -> str | None:
        """An expression or a few statements as a function of the variables that they read."""
        sites = [site for site in (*self.statements * 2, *self.expressions) if site.function and self._is_part(site)]
        if not sites:
            return None
        site = self._dice.pick(sites)
        piece: list[ast.AST] = [site.node]
        if isinstance(site.node, ast.stmt):
            later = [s.node for s in self.statements if s.parent is site.parent and s.node.lineno > site.node.lineno]
            piece += [node for node in later[: self._dice.pick(range(3))] if not isinstance(node, ast.Return)]
        nodes = [node for part in piece for node in ast.walk(part) if not isinstance(node, ast.expr_context)]
        names = [node for node in nodes if isinstance(node, ast.Name)]
        inner = {n.id for c in nodes if isinstance(c, ast.comprehension) for n in names if n in ast.walk(c.target)}
        spills = any(name.id in avoid or not (isinstance(name.ctx, ast.Load) or name.id in inner) for name in names)
        if spills or len(nodes) < _SMALLEST or any(isinstance(node, _BOUND) for node in nodes):
            return None
        around = list(ast.walk(site.function or site.node))
        local = {n.arg for n in around if isinstance(n, ast.arg)}
        local |= {n.id for n in around if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        parameters = ", ".join(sorted({name.id for name in names} & local - inner))
        body = "return " * isinstance(site.node, ast.expr) + "\n".join(map(ast.unparse, piece))
        returns = " -> bool" * (isinstance(site.node, ast.expr) and self._suits(site, TRUTH))
        return f"def part_{digest(body)[:5]}({parameters}){returns}:\n{textwrap.indent(body, '    ')}\n"

    def graft(self, primitive: Primitive) -> str | None:
        use, dice = use_of(primitive), self._dice
        if use in (_COMMAND, _RULE):
            names = {parameter.arg for parameter in _function(primitive).args.args}
            gaps = list(self._gaps())
            gaps = [gap for gap in gaps if names <= Scope(self._tree, gap[2], gap[0], dice).kinds.keys()] or gaps
            if gaps and dice.chance(0.8):
                gaps = [gap for gap in gaps if len(gap[1]) == min(len(indent) for _, indent, _ in gaps)]
            if not gaps:
                return None
            line, indent, function = dice.pick(gaps)
            if not (call := self._call(primitive, Scope(self._tree, function, line, dice))):
                return None
            text = ast.unparse(call)  # a rule is asked twice: a variable would not survive later blind edits
            new = [text] if use == _COMMAND else [f"if {text} is not None:", f"    return {text}"]
            return "\n".join([*self._lines[: line - 1], *(indent + own for own in new), *self._lines[line - 1 :]])
        site = self._choose(lambda site: self._suits(site, use))
        if not (site and (call := self._call(primitive, self._scope(site)))):
            return None
        if use == TRUTH and dice.chance(0.5):
            return self._swap(site, ast.BoolOp(dice.pick((ast.And, ast.Or))(), [site.node, call]))
        if self._kind(site) == NUMBER and self._numeric and dice.chance(0.6):
            return self._swap(site, ast.BinOp(site.node, dice.pick((ast.Add, ast.Sub, ast.Mult))(), call))
        return self._swap(site, call)

    def exchange(self, old: Primitive, new: Primitive) -> str | None:
        """The first call of `old`."""
        for site in self.expressions:
            if isinstance(site.node, ast.Call) and getattr(site.node.func, "id", "") == old.name:
                return self._swap(site, self._call(new, self._scope(site), site.node.args))
        return None

    def _is_part(self, site: Site) -> bool:
        if isinstance(site.node, ast.stmt):
            return not isinstance(site.node, ast.Return)
        return self._suits(site, TRUTH) or self._suits(site, _VALUE)

    def _suits(self, site: Site, use: str) -> bool:
        is_test = self._kind(site) == TRUTH or site.node is getattr(site.parent, "test", None)
        is_value = isinstance(site.parent, ast.Return) and not (self._kind(site) or isinstance(site.node, ast.Name))
        is_value |= self._kind(site) == NUMBER and self._numeric
        return is_test if use == TRUTH else is_value and not is_test

    def _call(self, primitive: Primitive, scope: Scope, before: Sequence[ast.expr] = ()) -> ast.Call | None:
        """A parameter takes the variable of its own name; else what was passed before; else a term of its type."""
        formal, arguments = _function(primitive).args, list[ast.expr]()
        for at, parameter in enumerate(formal.args[: len(formal.args) - len(formal.defaults)]):
            kind = annotated(parameter.annotation) or (NUMBER if self._numeric else None)
            if parameter.arg in scope.kinds:
                arguments.append(ast.Name(parameter.arg, ast.Load()))
            elif term := before[at] if at < len(before) else scope.term(kind, 0) if kind else None:
                arguments.append(term)
            else:
                return None
        return ast.Call(ast.Name(primitive.name, ast.Load()), arguments, [])
