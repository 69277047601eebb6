"""Random expressions and statements, well typed by the annotations of a task's helpers."""

import ast
import inspect
from collections.abc import Collection, Iterator, Sequence
from enum import EnumType
from typing import Annotated, Any, Literal, get_args, get_origin

from numpy.random import Generator

from coevo.records import Brief
from coevo.variation.offline.blind import Dice


def values_of(kind: Any) -> Sequence[Any]:
    """The constants of a type: bool, an enum, a Literal, or `Annotated[int, range(...)]`. Other types have none."""
    if kind is bool:
        return (False, True)
    if isinstance(kind, EnumType):
        return list(kind)
    if get_origin(kind) is Annotated:
        return next((extra for extra in get_args(kind) if isinstance(extra, range)), ())
    return get_args(kind) if get_origin(kind) is Literal else ()


class Grammar:
    def __init__(self, brief: Brief) -> None:
        self.entry, self.returns = brief.entry, brief.returns
        self.signatures = {helper.__name__: inspect.signature(helper) for helper in brief.helpers}
        for helper in brief.helpers:
            if isinstance(helper, type):
                self.signatures[helper.__name__] = self.signatures[helper.__name__].replace(return_annotation=helper)

    def producers(self, kind: Any, scope: Collection[str]) -> list[str]:
        """The helpers that return `kind` and can be called here. A parameter whose type has no constants takes the
        variable of its own name."""
        return [
            name
            for name, signature in self.signatures.items()
            if signature.return_annotation == kind
            and all(p.name in scope or values_of(p.annotation) for p in signature.parameters.values())
        ]

    def has_rules(self, scope: Collection[str]) -> bool:
        """Whether `if test: return value` can be written here."""
        return bool(self.producers(bool, scope)) and self.can_return(scope)

    def can_return(self, scope: Collection[str]) -> bool:
        """Making a new object of a helper class would throw away all that was done before."""
        anew = getattr(self.returns, "__name__", None) in self.signatures
        return bool(values_of(self.returns) or (self.producers(self.returns, scope) and not anew))

    def choices(self, name: str) -> int:
        return sum(bool(values_of(parameter.annotation)) for parameter in self.signatures[name].parameters.values())

    def arguments(self, call: ast.AST) -> Iterator[tuple[ast.expr, inspect.Parameter]]:
        """The arguments of a helper's call that constants can fill."""
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id in self.signatures:
            parameters = self.signatures[call.func.id].parameters
            named = [
                (word.value, parameters[word.arg]) for word in call.keywords if word.arg and word.arg in parameters
            ]
            pairs = [*zip(call.args, parameters.values(), strict=False), *named]
            yield from ((node, parameter) for node, parameter in pairs if values_of(parameter.annotation))


class Writer(Dice):
    """Writes the new parts of one mutation. They mostly share their arguments, parameter by parameter, so that a test
    and what it guards tend to speak of the same thing."""

    def __init__(self, grammar: Grammar, rng: Generator) -> None:
        super().__init__(rng)
        self._grammar = grammar
        self._shared: dict[str, Any] = {}

    def statement(self, scope: Collection[str]) -> ast.stmt | None:
        """A call of a helper that returns nothing, or a rule: `if test: return value`."""
        commands = self._grammar.producers(None, scope)
        if self._grammar.has_rules(scope) and (not commands or self.chance(0.5)):
            answer = self.value(self._grammar.returns, scope)
            return ast.If(self.test(scope), [ast.Return(answer)], [])
        # A helper with more arguments to choose stands for more different statements.
        odds = [name for name in commands for _ in range((1 + self._grammar.choices(name)) ** 2)]
        return ast.Expr(self._call(self.pick(odds))) if odds else None

    def test(self, scope: Collection[str]) -> ast.expr:
        def simple() -> ast.expr:
            test = self.value(bool, scope, constant=0)
            return ast.UnaryOp(ast.Not(), test) if self.chance(0.15) else test

        return ast.BoolOp(ast.And(), [simple(), simple()]) if self.chance(0.15) else simple()

    def value(self, kind: Any, scope: Collection[str], constant: float = 0.15) -> ast.expr:
        producers = self._grammar.producers(kind, scope)
        if producers and not (values_of(kind) and self.chance(constant)):
            return self._call(self.pick([name for name in producers for _ in range(3 ** self._fit(name))]))
        return _written(self.pick(values_of(kind)))

    def argument(self, parameter: inspect.Parameter) -> ast.expr:
        values = values_of(parameter.annotation)
        if not values:
            return ast.Name(parameter.name, ast.Load())
        shared = self._shared.setdefault(parameter.name, self.pick(values))
        return _written(shared if shared in values and self.chance(0.9) else self.pick(values))

    def adopt(self, statement: ast.stmt) -> None:
        """Share the arguments that a statement already has."""
        for call in ast.walk(statement):
            for node, parameter in self._grammar.arguments(call):
                if isinstance(node, ast.Constant):
                    self._shared[parameter.name] = node.value

    def _fit(self, name: str) -> int:
        """How many of the shared arguments a helper can take."""
        parameters = self._grammar.signatures[name].parameters.values()
        return sum(p.name in self._shared and self._shared[p.name] in values_of(p.annotation) for p in parameters)

    def other_argument(self, parameter: inspect.Parameter, old: ast.expr) -> ast.expr:
        others = [value for value in values_of(parameter.annotation) if ast.dump(_written(value)) != ast.dump(old)]
        return _written(self.pick(others)) if others else old

    def _call(self, name: str) -> ast.Call:
        parameters = self._grammar.signatures[name].parameters.values()
        return ast.Call(
            ast.Name(name, ast.Load()),
            [self.argument(p) for p in parameters if p.default is p.empty],
            [ast.keyword(p.name, self.argument(p)) for p in parameters if p.default is not p.empty],
        )


def _written(value: Any) -> ast.expr:
    return ast.Name(value.name, ast.Load()) if isinstance(type(value), EnumType) else ast.Constant(value)
