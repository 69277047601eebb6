"""The names that can be used at a line of a Python program, and their types as far as annotations and usage show.

A type is known by its kind: one of the four constants below, or else the text of an annotation. None means unknown.
"""

import ast
import math
from collections.abc import Iterator
from functools import cached_property

from coevo.variation.syntax import assigned_names

NUMBER = "number"
TRUTH = "bool"
SEQUENCE = "sequence"
TEXT = "str"

Function = ast.FunctionDef | ast.AsyncFunctionDef

_KIND_OF_ANNOTATION = {"int": NUMBER, "float": NUMBER, "list": SEQUENCE, "tuple": SEQUENCE, "Sequence": SEQUENCE}
_KIND_OF_CONSTANT = {bool: TRUTH, int: NUMBER, float: NUMBER, str: TEXT}
_NUMERIC_BUILT_INS = {"abs", "len", "sum", "round", "int", "float", "min", "max", "pow"}
_SEQUENCE_BUILT_INS = {"len", "sum", "sorted", "enumerate", "min", "max"}  # their one argument is a sequence
_MATHS_FUNCTIONS = {
    "math": ("sqrt", "exp", "log", "sin", "cos", "tanh"),
    "numpy": ("abs", "sqrt", "exp", "log", "sin", "cos", "tanh"),
}


def annotated_kind(annotation: ast.expr | None) -> str | None:
    """The kind that an annotation names. Arrays count as numbers, since arithmetic suits them."""
    if annotation is None:
        return None
    text = ast.unparse(annotation)
    if text.endswith("ndarray"):
        return NUMBER
    return _KIND_OF_ANNOTATION.get(text.partition("[")[0], text)


def literal_values(kind: str | None) -> list[ast.expr]:
    """The values of a kind that is a `Literal`. Other kinds have none."""
    if kind and kind.startswith(("Literal[", "typing.Literal[")):
        return [node for node in ast.walk(ast.parse(kind, mode="eval")) if isinstance(node, ast.Constant)]
    return []


def required_parameters(function: ast.FunctionDef) -> list[ast.arg]:
    """A function's ordinary parameters that have no default."""
    parameters = function.args.args
    return parameters[: len(parameters) - len(function.args.defaults)]


class Scope:
    """What one line of a program can use.

    Args:
        tree: The program.
        function: The innermost function around the line, or None at the top level.
        line: The line's number.

    Attributes:
        kinds: The kind of each variable that has a value there.
        globals: Those of the variables that a function must not assign to, since that would hide them.
        helpers: The program's other functions that have a return annotation and can be called there, by name.
        maths_functions: The numeric functions of the modules that the program imports, such as `np.sqrt`.
        usage: What the surrounding code's use of an expression says of its kind, by the expression's text.
        return_kind: The kind that the function is annotated to return.
    """

    def __init__(self, tree: ast.Module, function: Function | None, line: int) -> None:
        self._surroundings = function or tree
        self.helpers = _helpers(tree, function, line)
        self.maths_functions = list(_maths_functions(tree))
        self.usage = _kinds_by_usage(self._surroundings)
        self.kinds: dict[str, str | None] = {}
        self.globals: set[str] = set()
        self.return_kind: str | None = None

        top_level = [statement for statement in tree.body if not isinstance(statement, Function | ast.ClassDef)]
        if function is None:
            for statement in top_level:
                if statement.lineno < line:
                    self._learn(statement, line)
        else:
            for statement in top_level:
                self._learn(statement, math.inf)  # the function is called after the whole module has run
            self._enter(function, line)

    def kind(self, node: ast.expr) -> str | None:
        """The likely kind of an expression at this line."""
        match node:
            case ast.Constant(value=value):
                return _KIND_OF_CONSTANT.get(type(value))
            case ast.Name(id=name):
                return self.kinds.get(name, self.usage.get(name))
            case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.BoolOp():
                return TRUTH
            case ast.BinOp(left=left, right=right):
                for operand in (left, right):
                    kind = self.kind(operand)
                    if kind in (SEQUENCE, TEXT):
                        return kind
                return NUMBER
            case ast.UnaryOp():
                return NUMBER
            case ast.IfExp(body=body):
                return self.kind(body)
            case ast.List() | ast.Tuple() | ast.ListComp():
                return SEQUENCE
            case ast.Call():
                return self._kind_of_call(node)
            case ast.Subscript() | ast.Attribute():
                return self.usage.get(ast.unparse(node))
        return None

    def variables(self, kind: str | None) -> list[str]:
        """The names of the variables of one kind."""
        return [name for name in self.kinds if self.kinds[name] == kind]

    @property
    def has_numbers(self) -> bool:
        """Whether there is anything to compute from. If not, a longer expression is only another constant."""
        if self.helpers or NUMBER in self.usage.values():
            return True
        return NUMBER in self.kinds.values() or SEQUENCE in self.kinds.values()

    @cached_property
    def assigned(self) -> set[str]:
        """The variables that the surrounding code assigns, before this line or after it."""
        return assigned_names(self._surroundings)

    def can_read(self, node: ast.AST, variables: set[str]) -> bool:
        """Whether those of the `variables` that a piece of code from elsewhere mentions all have a value here."""
        mentioned = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        return mentioned & variables <= self.kinds.keys()

    def _kind_of_call(self, call: ast.Call) -> str | None:
        name = ast.unparse(call.func)
        if name in self.helpers:
            return annotated_kind(self.helpers[name].returns)
        if name in _NUMERIC_BUILT_INS or name in self.maths_functions:
            return NUMBER
        return self.usage.get(ast.unparse(call))

    def _enter(self, function: Function, line: int) -> None:
        """Add a function's parameters, and the variables that it binds before `line`."""
        self.globals = set(self.kinds)
        self.return_kind = annotated_kind(function.returns)
        for parameter in function.args.args + function.args.kwonlyargs:
            guess = None if parameter.arg in ("self", "cls") else self.usage.get(parameter.arg, NUMBER)
            self.kinds[parameter.arg] = annotated_kind(parameter.annotation) or guess
        for statement in function.body:
            self._learn(statement, line)

    def _learn(self, statement: ast.stmt, line: float) -> None:
        """Add the variables that a statement binds before `line`, on the way that leads there."""
        end = statement.end_lineno or 0
        if isinstance(statement, ast.Assign) and end < line:
            for target in statement.targets:
                self._bind(target, statement.value, None)
        elif isinstance(statement, ast.AnnAssign) and end < line:
            self._bind(statement.target, statement.value, annotated_kind(statement.annotation))
        elif isinstance(statement, ast.For) and statement.lineno < line <= end:
            counts = ast.unparse(statement.iter).startswith("range(")
            self._bind(statement.target, None, NUMBER if counts else None)
        if statement.lineno <= line <= end:
            for inner in (*getattr(statement, "body", ()), *getattr(statement, "orelse", ())):
                self._learn(inner, line)

    def _bind(self, target: ast.expr, value: ast.expr | None, declared: str | None) -> None:
        if isinstance(target, ast.Name):
            kind = declared
            if kind is None and value is not None:
                kind = self.kind(value)
            self.kinds[target.id] = kind or self.usage.get(target.id)
        elif isinstance(target, ast.Tuple):
            values = value.elts if isinstance(value, ast.Tuple) else []
            for index, part in enumerate(target.elts):
                self._bind(part, values[index] if index < len(values) else None, None)


def _helpers(tree: ast.Module, function: Function | None, line: int) -> dict[str, ast.FunctionDef]:
    annotated = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.returns]
    if function is None:
        return {node.name: node for node in annotated if node.lineno < line}
    # A call of the function itself, or of one that uses it, might never end.
    return {node.name: node for node in annotated if node is not function and not _mentions(node, function.name)}


def _mentions(tree: ast.AST, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(tree))


def _maths_functions(tree: ast.Module) -> Iterator[str]:
    imports = [alias for statement in tree.body if isinstance(statement, ast.Import) for alias in statement.names]
    for module in imports:
        for function in _MATHS_FUNCTIONS.get(module.name, ()):
            yield f"{module.asname or module.name}.{function}"


def _kinds_by_usage(tree: ast.AST) -> dict[str, str | None]:
    """Guess kinds from how expressions are used. Each pass is surer than the one before, and overwrites it."""
    nodes = list(ast.walk(tree))
    kinds: dict[str, str | None] = {}
    for node in nodes:
        for operand in _numeric_operands(node):
            kinds[ast.unparse(operand)] = NUMBER
    for node in nodes:
        if name := _used_as_object(node):
            kinds[name] = None
    for node in nodes:
        if name := _used_as_sequence(node):
            kinds[name] = SEQUENCE
    return kinds


def _numeric_operands(node: ast.AST) -> list[ast.expr]:
    """The variables, items and attributes that a node does arithmetic on, or compares by size."""
    if isinstance(node, ast.BinOp):
        operands = [node.left, node.right]
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        operands = [node.left, *node.comparators]
    else:
        return []
    if any(isinstance(operand, ast.List | ast.JoinedStr) or _is_string(operand) for operand in operands):
        return []
    return [operand for operand in operands if isinstance(operand, ast.Name | ast.Subscript | ast.Attribute)]


def _used_as_object(node: ast.AST) -> str | None:
    """The variable that a node calls, takes an attribute of, or indexes with a string."""
    match node:
        case ast.Attribute(value=ast.Name(id=name)) | ast.Call(func=ast.Name(id=name)):
            return name
        case ast.Subscript(value=ast.Name(id=name), slice=index) if _is_string(index):
            return name
    return None


def _used_as_sequence(node: ast.AST) -> str | None:
    match node:
        case ast.For(iter=ast.Name(id=name)) | ast.comprehension(iter=ast.Name(id=name)):
            return name
        case ast.Subscript(value=ast.Name(id=name), slice=index) if not _is_string(index):
            return name
        case ast.Call(func=ast.Name(id=function), args=[ast.Name(id=name)]) if function in _SEQUENCE_BUILT_INS:
            return name
    return None


def _is_string(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
