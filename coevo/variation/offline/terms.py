"""Random Python expressions of a given kind, made of what a scope offers.

Everywhere here, `depth` limits how far an expression nests, and `integer` keeps it to integer arithmetic.
"""

import ast
import copy

from coevo.variation.offline.blind import Dice
from coevo.variation.offline.scope import (
    NUMBER,
    SEQUENCE,
    TRUTH,
    Scope,
    annotated_kind,
    literal_values,
    required_parameters,
)

# A choice that is listed twice is twice as likely.
COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_NEW_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq)
_ARITHMETIC = (ast.Add, ast.Add, ast.Sub, ast.Mult, ast.Mult, ast.Div)
_INTEGER_ARITHMETIC = (ast.Add, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
_SMALL_INTEGERS = (0, 1, 1, 2, 2, 3, 4, 5, 10)
_CORRECTIONS = (
    "INNER {sign} STEP * X",
    "INNER {sign} STEP * X * Y",
    "INNER * (1 {sign} STEP * X)",
    "INNER * (1 {sign} STEP * X)",
    "INNER {sign} STEP * X * OTHER",
)
_WRAPPINGS = (
    "-INNER",
    "abs(INNER)",
    "INNER ** 2",
    "min(INNER, OTHER)",
    "max(INNER, OTHER)",
    "INNER if TEST else OTHER",
    "OTHER if TEST else INNER",
)
_MATHS_WEIGHT = 4  # of a call such as `math.sqrt(INNER)`, where each of the wrappings has 1
_LOCAL_WEIGHT = 3  # of a local variable, where any other operand has 1


def arithmetic_operator(dice: Dice, integer: bool) -> ast.operator:
    """A random binary operator."""
    operator = dice.pick(_INTEGER_ARITHMETIC if integer else _ARITHMETIC)
    return operator()


class Terms:
    """Writes random expressions that can stand in one scope."""

    def __init__(self, scope: Scope, dice: Dice) -> None:
        self._scope = scope
        self._dice = dice

    def of_kind(self, kind: str | None, depth: int, integer: bool = False) -> ast.expr | None:
        """An expression of that kind, or None if the scope offers none."""
        if depth:
            call = self.call(kind, depth)
            if call and self._dice.chance(0.35):
                return call
        if kind == NUMBER and depth:
            return self.around(self.number(depth - 1, integer), depth - 1, integer)
        if kind == NUMBER:
            return self._leaf(integer)
        if kind == TRUTH:
            return self._comparison(depth, integer)
        options = literal_values(kind)
        if kind:
            options += [ast.Name(name, ast.Load()) for name in self._scope.variables(kind)]
        return self._dice.pick(options) if options else self.call(kind, 0)

    def number(self, depth: int, integer: bool) -> ast.expr:
        """A numeric expression, which is a plain operand at least half of the time."""
        return self.of_kind(NUMBER, self._dice.pick((0, depth)), integer) or ast.Constant(1)

    def around(self, inner: ast.expr, depth: int, integer: bool) -> ast.expr:
        """A larger numeric expression that holds `inner`."""
        other = self.number(depth, integer)
        if not integer and self._dice.chance(0.4):
            return self._corrected(inner, other)
        if self._dice.chance(0.7):
            operator = arithmetic_operator(self._dice, integer)
            if self._dice.chance(0.7):
                return ast.BinOp(inner, operator, other)
            return ast.BinOp(other, operator, inner)
        return self._wrapped(inner, other, integer)

    def call(self, kind: str | None, depth: int) -> ast.expr | None:
        """A call of one of the program's annotated functions that returns `kind`, or None if none can be written."""
        helpers = [helper for helper in self._scope.helpers.values() if annotated_kind(helper.returns) == kind]
        if not helpers:
            return None
        helper = self._dice.pick(helpers)
        parameters = required_parameters(helper)
        arguments: list[ast.expr] = []
        for parameter in parameters:
            wanted = annotated_kind(parameter.annotation)
            if parameter.arg in self._scope.kinds and (wanted != NUMBER or self._dice.chance(0.5)):
                arguments.append(ast.Name(parameter.arg, ast.Load()))
                continue
            if wanted == kind and wanted != NUMBER and not depth:  # the argument would need such a call again
                return None
            integer = ast.unparse(parameter).endswith(": int")
            if argument := self.of_kind(wanted, self._dice.pick((0, max(0, depth - 1))), integer):
                arguments.append(argument)
        if len(arguments) < len(parameters):
            return None
        return ast.Call(ast.Name(helper.name, ast.Load()), arguments, [])

    def _comparison(self, depth: int, integer: bool) -> ast.expr:
        left = self._leaf(integer, constant_chance=0)
        operator = self._dice.pick(_NEW_COMPARISONS)
        right = self.number(self._dice.pick((0, 0, depth)), integer)
        return ast.Compare(left, [operator()], [right])

    def _corrected(self, inner: ast.expr, other: ast.expr) -> ast.expr:
        """`inner` with a small correction, which later edits of its constant can enlarge."""
        step = self._float_constant(-2, -0.3)
        form = self._dice.pick(_CORRECTIONS)
        x = self._leaf(integer=False, constant_chance=0)
        y = self._leaf(integer=False, constant_chance=0)
        sign = self._dice.pick("+-")
        return _expression(form.format(sign=sign), INNER=inner, OTHER=other, STEP=step, X=x, Y=y)

    def _wrapped(self, inner: ast.expr, other: ast.expr, integer: bool) -> ast.expr:
        forms = [(form, 1) for form in _WRAPPINGS]
        if self._scope.maths_functions and not integer:
            function = self._dice.pick(self._scope.maths_functions)
            forms.append((f"{function}(INNER)", _MATHS_WEIGHT))
        test = self._comparison(0, integer)
        return _expression(self._dice.pick_weighted(forms), INNER=inner, OTHER=other, TEST=test)

    def _leaf(self, integer: bool, constant_chance: float = 0.35) -> ast.expr:
        """A number that is read from the scope, or else a constant."""
        operands = self._operands()
        if operands and not self._dice.chance(constant_chance):
            return _expression(self._dice.pick_weighted(operands))
        if integer or self._dice.chance(0.4):
            return ast.Constant(self._dice.pick(_SMALL_INTEGERS))
        return self._float_constant(-1.5, 0.7)

    def _operands(self) -> list[tuple[str, int]]:
        """The texts of the numbers that can be read in the scope, each with its weight."""
        scope = self._scope
        variables = [(name, 1 if name in scope.globals else _LOCAL_WEIGHT) for name in scope.variables(NUMBER)]
        others = []
        for name in scope.variables(SEQUENCE):
            others += [f"len({name})", f"{name}[0]", f"{name}[-1]"]
        for name in scope.variables(SEQUENCE):
            summary = self._dice.pick(("sum", "min", "max"))
            others.append(f"{summary}({name})")
        for text, kind in scope.usage.items():  # items and attributes that the code nearby computes with
            if kind == NUMBER and not text.isidentifier() and scope.can_read(_expression(text), scope.assigned):
                others.append(text)
        return variables + [(text, 1) for text in others]

    def _float_constant(self, low_exponent: float, high_exponent: float) -> ast.expr:
        """A constant with two significant digits, between two powers of ten."""
        value = self._dice.log_uniform(low_exponent, high_exponent)
        return ast.Constant(float(f"{value:.2g}"))


def _expression(text: str, **parts: ast.expr) -> ast.expr:
    """Parse an expression, and put a copy of each of the `parts` in place of its name."""
    expression: ast.expr = _Filler(parts).visit(ast.parse(text, mode="eval").body)
    return expression


class _Filler(ast.NodeTransformer):
    def __init__(self, parts: dict[str, ast.expr]) -> None:
        self._parts = parts

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self._parts[node.id]) if node.id in self._parts else node
