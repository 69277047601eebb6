"""Random expressions and statements that are well typed by the annotations of a domain's helpers.

Everywhere here, `variables` are the names that have a value where the new code will stand.
"""

import ast
import inspect
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, EnumType
from types import UnionType
from typing import Annotated, Any, Literal, NewType, get_args, get_origin

from coevo.records import Brief
from coevo.variation.offline.blind import Dice

_SHARING_FACTOR = 3  # each shared argument that a helper can take makes it this many times as likely


def values_of(annotation: Any) -> Sequence[Any]:
    """Return the constants of the type `annotation`.

    It may be bool, an enum, a Literal, `Annotated[int, range(...)]` or a union with such types. Others have none.
    """
    if annotation is bool:
        return (False, True)
    if isinstance(annotation, EnumType):
        return list(annotation)
    if get_origin(annotation) is Annotated:
        return next((extra for extra in get_args(annotation) if isinstance(extra, range)), ())
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if isinstance(annotation, UnionType):
        return [value for member in get_args(annotation) for value in values_of(member)]
    return ()


class Grammar:
    """What can be written with the helpers of a brief.

    Attributes:
        entry: The name of the function that programs define.
        returns: Its return type.
    """

    def __init__(self, brief: Brief) -> None:
        self.entry = brief.entry
        self.returns = brief.returns
        self._signatures = {}
        for helper in brief.helpers:
            signature = inspect.signature(helper)
            if isinstance(helper, type):
                signature = signature.replace(return_annotation=helper)
            self._signatures[helper.__name__] = signature

    def parameters(self, helper: str) -> Collection[inspect.Parameter]:
        """The parameters of the helper with that name."""
        return self._signatures[helper].parameters.values()

    def producers(self, annotation: Any, variables: Collection[str]) -> list[str]:
        """The names of the helpers that return that type and can be called.

        A parameter whose type has no constants needs a variable of the same name; or if that type is a `NewType`, a
        call of a helper that returns it.
        """
        return [
            helper
            for helper, signature in self._signatures.items()
            if signature.return_annotation == annotation and self._can_call(helper, variables)
        ]

    def can_write_rule(self, variables: Collection[str]) -> bool:
        """Whether `if test: return value` can be written."""
        return bool(self.producers(bool, variables)) and self.can_return(variables)

    def can_return(self, variables: Collection[str]) -> bool:
        """Whether a value for the entry function to return can be written."""
        if values_of(self.returns):
            return True
        if getattr(self.returns, "__name__", None) in self._signatures:
            return False  # a new object of a helper class would throw away all that was done before
        return bool(self.producers(self.returns, variables))

    def choice_count(self, helper: str) -> int:
        """How many of a helper's parameters take constants."""
        return sum(1 for parameter in self.parameters(helper) if values_of(parameter.annotation))

    def constant_arguments(self, node: ast.AST) -> Iterator[tuple[ast.expr, inspect.Parameter]]:
        """If a node is a helper's call, the arguments that constants can fill, each with its parameter."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in self._signatures):
            return
        parameters = self._signatures[node.func.id].parameters
        pairs = list(zip(node.args, parameters.values(), strict=False))
        for keyword in node.keywords:
            if keyword.arg and keyword.arg in parameters:
                pairs.append((keyword.value, parameters[keyword.arg]))
        for argument, parameter in pairs:
            if values_of(parameter.annotation):
                yield argument, parameter

    def _can_call(self, helper: str, variables: Collection[str]) -> bool:
        return all(
            self.producers(parameter.annotation, variables)
            if isinstance(parameter.annotation, NewType)
            else parameter.name in variables or values_of(parameter.annotation)
            for parameter in self.parameters(helper)
        )


class Writer:
    """Writes the new code of one edit.

    Its calls mostly give the same argument to parameters of the same name, so that a test and what it guards tend to
    speak of the same thing.
    """

    def __init__(self, grammar: Grammar, dice: Dice) -> None:
        self._grammar = grammar
        self._dice = dice
        self._shared: dict[str, Any] = {}  # arguments, by the name of their parameter

    def statement(self, variables: Collection[str]) -> ast.stmt | None:
        """A call of a helper that returns nothing, or a rule `if test: return value`. None if neither is possible."""
        commands = self._grammar.producers(None, variables)
        if self._grammar.can_write_rule(variables) and (not commands or self._dice.chance(0.5)):
            answer = self.value(self._grammar.returns, variables)
            return ast.If(self.test(variables), [ast.Return(answer)], [])
        if not commands:
            return None
        # A helper with more arguments to choose stands for more different statements.
        weighted = [(helper, (1 + self._grammar.choice_count(helper)) ** 2) for helper in commands]
        return ast.Expr(self._call(self._dice.pick_weighted(weighted), variables))

    def test(self, variables: Collection[str]) -> ast.expr:
        """A call of a helper that returns a bool, now and then negated or joined with another."""
        if self._dice.chance(0.15):
            return ast.BoolOp(ast.And(), [self._simple_test(variables), self._simple_test(variables)])
        return self._simple_test(variables)

    def value(self, annotation: Any, variables: Collection[str], constant_chance: float = 0.15) -> ast.expr:
        """A call of a helper that returns that type, or one of the type's constants."""
        producers = self._grammar.producers(annotation, variables)
        constants = values_of(annotation)
        if not producers or (constants and self._dice.chance(constant_chance)):
            return _literal(self._dice.pick(constants))
        weighted = [(helper, _SHARING_FACTOR ** self._shared_count(helper)) for helper in producers]
        return self._call(self._dice.pick_weighted(weighted), variables)

    def other_argument(self, parameter: inspect.Parameter, old: ast.expr) -> ast.expr:
        """A constant for a parameter that differs from the `old` argument, if there is one."""
        literals = [_literal(value) for value in values_of(parameter.annotation)]
        others = [literal for literal in literals if ast.dump(literal) != ast.dump(old)]
        return self._dice.pick(others) if others else old

    def share_arguments_of(self, statement: ast.stmt) -> None:
        """From now on, prefer the constants that a statement already passes to helpers."""
        for node in ast.walk(statement):
            for argument, parameter in self._grammar.constant_arguments(node):
                if isinstance(argument, ast.Constant):
                    self._shared[parameter.name] = argument.value

    def _simple_test(self, variables: Collection[str]) -> ast.expr:
        test = self.value(bool, variables, constant_chance=0)
        return ast.UnaryOp(ast.Not(), test) if self._dice.chance(0.15) else test

    def _shared_count(self, helper: str) -> int:
        """How many of the shared arguments a helper can take."""
        return sum(
            parameter.name in self._shared and self._shared[parameter.name] in values_of(parameter.annotation)
            for parameter in self._grammar.parameters(helper)
        )

    def _call(self, helper: str, variables: Collection[str]) -> ast.Call:
        parameters = self._grammar.parameters(helper)
        required = [parameter for parameter in parameters if parameter.default is parameter.empty]
        optional = [parameter for parameter in parameters if parameter.default is not parameter.empty]
        arguments = [self._argument(parameter, variables) for parameter in required]
        keywords = [ast.keyword(parameter.name, self._argument(parameter, variables)) for parameter in optional]
        return ast.Call(ast.Name(helper, ast.Load()), arguments, keywords)

    def _argument(self, parameter: inspect.Parameter, variables: Collection[str]) -> ast.expr:
        if isinstance(parameter.annotation, NewType):
            return self.value(parameter.annotation, variables)
        values = values_of(parameter.annotation)
        if not values:
            return ast.Name(parameter.name, ast.Load())
        shared = self._shared.setdefault(parameter.name, self._dice.pick(values))
        if shared in values and self._dice.chance(0.9):
            return _literal(shared)
        return _literal(self._dice.pick(values))


def _literal(value: Any) -> ast.expr:
    """A constant as code. Programs know the members of an enum by their bare names."""
    return ast.Name(value.name, ast.Load()) if isinstance(value, Enum) else ast.Constant(value)
