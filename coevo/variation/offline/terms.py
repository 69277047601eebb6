"""What can be written at a place in a Python program, by the types that its annotations and usage show."""

import ast
import copy
from collections.abc import Iterator

from coevo.variation.offline.blind import Dice

NUMBER, TRUTH, SEQUENCE, TEXT = "number", "bool", "sequence", "str"
ARITHMETIC = (ast.Add, ast.Add, ast.Sub, ast.Mult, ast.Mult, ast.Div)
WHOLE_ARITHMETIC = (ast.Add, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_ANNOTATIONS = {"int": NUMBER, "float": NUMBER, "list": SEQUENCE, "tuple": SEQUENCE, "Sequence": SEQUENCE}
_NUMERIC_CALLS = {"abs", "len", "sum", "round", "int", "float", "min", "max", "pow"}
_LIBRARIES = {"math": "sqrt exp log sin cos tanh", "numpy": "abs sqrt exp log sin cos tanh"}
Function = ast.FunctionDef | ast.AsyncFunctionDef


def annotated(annotation: ast.expr | None) -> str | None:
    """A type's name. All numbers are one type, and arrays count as numbers, since arithmetic suits them."""
    text = ast.unparse(annotation) if annotation else None
    if text and text.endswith("ndarray"):
        return NUMBER
    return text and _ANNOTATIONS.get(text.partition("[")[0], text)


def choices(kind: str | None) -> list[ast.expr]:
    """The values of a `Literal`."""
    if kind and kind.startswith(("Literal[", "typing.Literal[")):
        return [node for node in ast.walk(ast.parse(kind, mode="eval")) if isinstance(node, ast.Constant)]
    return []


class Scope:
    """The variables, helpers and libraries that a line of `function` can use."""

    def __init__(self, tree: ast.Module, function: Function | None, line: int, dice: Dice) -> None:
        self._dice, self._body = dice, function or tree
        own = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node is not function]
        earlier = [node for node in own if function or node.lineno < line]
        self.helpers = {node.name: node for node in earlier if node.returns and not _calls(node, function)}
        imports = [alias for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
        self._library = [f"{a.asname or a.name}.{f}" for a in imports for f in _LIBRARIES.get(a.name, "").split()]
        self.kinds: dict[str, str | None] = {}
        self._used = dict(_usage(self._body))
        for statement in tree.body:
            if not isinstance(statement, Function | ast.ClassDef) and (function or statement.lineno < line):
                self._learn(statement, 10**9 if function else line)
        self.shared = set(self.kinds) if function else set()  # assigning to these would hide them
        for argument in function.args.args + function.args.kwonlyargs if function else []:
            guess = None if argument.arg in ("self", "cls") else self._used.get(argument.arg, NUMBER)
            self.kinds[argument.arg] = annotated(argument.annotation) or guess
        for statement in function.body if function else []:
            self._learn(statement, line)
        self.returns = annotated(function.returns) if function else None

    def kind(self, node: ast.expr) -> str | None:
        match node:
            case ast.Constant(value=value):
                return {bool: TRUTH, int: NUMBER, float: NUMBER, str: TEXT}.get(type(value))
            case ast.Name(id=name):
                return self.kinds.get(name, self._used.get(name))
            case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.BoolOp():
                return TRUTH
            case ast.BinOp(left=left, right=right):
                return next(iter({self.kind(left), self.kind(right)} & {SEQUENCE, TEXT}), NUMBER)
            case ast.UnaryOp():
                return NUMBER
            case ast.IfExp(body=body):
                return self.kind(body)
            case ast.List() | ast.Tuple() | ast.ListComp():
                return SEQUENCE
            case ast.Call(func=function) if (name := ast.unparse(function)) in self.helpers:
                return annotated(self.helpers[name].returns)
            case ast.Call(func=function) if (name := ast.unparse(function)) in _NUMERIC_CALLS or name in self._library:
                return NUMBER
            case ast.Subscript() | ast.Attribute() | ast.Call():
                return self._used.get(ast.unparse(node))
        return None

    def variables(self, kind: str | None) -> list[str]:
        return [name for name, own in self.kinds.items() if own == kind]

    @property
    def has_numbers(self) -> bool:
        """Without anything to compute from, a longer expression is only another constant."""
        return bool(self.helpers) or NUMBER in self._used.values() or bool({NUMBER, SEQUENCE} & {*self.kinds.values()})

    def knows(self, node: ast.AST, others: set[str]) -> bool:
        """Whether a piece from elsewhere reads none of the variables `others` that are unknown here."""
        return not {name.id for name in ast.walk(node) if isinstance(name, ast.Name)} & (others - self.kinds.keys())

    def term(self, kind: str | None, depth: int, whole: bool = False) -> ast.expr | None:
        """A random expression. `whole` keeps to integer arithmetic."""
        dice = self._dice
        if depth and (call := self.call(kind, depth)) and dice.chance(0.35):
            return call
        if kind == NUMBER:
            return self.around(self.number(depth - 1, whole), depth - 1, whole) if depth else self._leaf(whole)
        if kind == TRUTH:
            left = self._leaf(whole, constant=0)
            return ast.Compare(left, [dice.pick(ORDERS[:5])()], [self.number(dice.pick((0, 0, depth)), whole)])
        options = choices(kind) + [ast.Name(name, ast.Load()) for name in self.variables(kind) if kind]
        return dice.pick(options) if options else self.call(kind, 0)

    def number(self, depth: int, whole: bool) -> ast.expr:
        return self.term(NUMBER, self._dice.pick((0, depth)), whole) or ast.Constant(1)

    def around(self, inner: ast.expr, depth: int, whole: bool) -> ast.expr:
        """A larger numeric expression that holds `inner`."""
        dice, other = self._dice, self.number(depth, whole)
        if not whole and dice.chance(0.4):  # a small step, which later edits of its constant can lengthen
            step = ast.Constant(float(f"{10 ** dice.rng.uniform(-2, -0.3):.2g}"))
            form = dice.pick(("A ~ C * V", "A ~ C * V * W", "A * (1 ~ C * V)", "A * (1 ~ C * V)", "A ~ C * V * B"))
            first, second = (self._leaf(whole, constant=0) for _ in range(2))
            return _filled(form.replace("~", dice.pick("+-")), A=inner, B=other, C=step, V=first, W=second)
        if dice.chance(0.7):
            operator = dice.pick(WHOLE_ARITHMETIC if whole else ARITHMETIC)()
            return ast.BinOp(inner, operator, other) if dice.chance(0.7) else ast.BinOp(other, operator, inner)
        forms = ["-A", "abs(A)", "A ** 2", "min(A, B)", "max(A, B)", "A if C else B", "B if C else A"]
        forms += [] if whole or not self._library else [f"{dice.pick(self._library)}(A)"] * 4
        test = self.term(TRUTH, 0, whole) or other
        return _filled(dice.pick(forms), A=inner, B=other, C=test)

    def call(self, kind: str | None, depth: int) -> ast.expr | None:
        """A call of one of the program's annotated functions that returns `kind`."""
        if not (fitting := [helper for helper in self.helpers.values() if annotated(helper.returns) == kind]):
            return None
        helper = self._dice.pick(fitting)
        arguments: list[ast.expr | None] = []
        for parameter in helper.args.args[: len(helper.args.args) - len(helper.args.defaults)]:
            wanted, whole = annotated(parameter.annotation), ast.unparse(parameter).endswith(": int")
            if parameter.arg in self.kinds and (wanted != NUMBER or self._dice.chance(0.5)):
                arguments.append(ast.Name(parameter.arg, ast.Load()))
            elif wanted != kind or wanted == NUMBER or depth:
                arguments.append(self.term(wanted, self._dice.pick((0, max(0, depth - 1))), whole))
            else:
                return None
        given = [argument for argument in arguments if argument]
        return ast.Call(ast.Name(helper.name, ast.Load()), given, []) if given == arguments else None

    def _leaf(self, whole: bool, constant: float = 0.35) -> ast.expr:
        dice = self._dice
        texts = [name for name in self.variables(NUMBER) for _ in range(1 if name in self.shared else 3)]
        texts += [form.format(name) for name in self.variables(SEQUENCE) for form in ("len({})", "{}[0]", "{}[-1]")]
        texts += [f"{dice.pick(('sum', 'min', 'max'))}({name})" for name in self.variables(SEQUENCE)]
        pieces = [text for text, kind in self._used.items() if kind == NUMBER and not text.isidentifier()]
        stored = {
            name.id for name in ast.walk(self._body) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }
        texts += [text for text in pieces if self.knows(_filled(text), stored)]
        if texts and not dice.chance(constant):
            return _filled(dice.pick(texts))
        if whole or dice.chance(0.4):
            return ast.Constant(dice.pick((0, 1, 1, 2, 2, 3, 4, 5, 10)))
        return ast.Constant(float(f"{10 ** dice.rng.uniform(-1.5, 0.7):.2g}"))

    def _learn(self, statement: ast.stmt, line: int) -> None:
        """The variables that a statement binds before `line`, on the way that leads there."""
        around = statement.lineno <= line <= (statement.end_lineno or 0)
        if isinstance(statement, ast.Assign | ast.AnnAssign) and (statement.end_lineno or 0) < line:
            declared = annotated(getattr(statement, "annotation", None))
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                self._bind(target, statement.value, declared)
        elif isinstance(statement, ast.For) and around and statement.lineno < line:
            self._bind(statement.target, None, NUMBER if ast.unparse(statement.iter).startswith("range(") else None)
        for inner in (*getattr(statement, "body", ()), *getattr(statement, "orelse", ())) if around else ():
            self._learn(inner, line)

    def _bind(self, target: ast.expr, value: ast.expr | None, declared: str | None) -> None:
        if isinstance(target, ast.Name):
            self.kinds[target.id] = declared or (value and self.kind(value)) or self._used.get(target.id)
        elif isinstance(target, ast.Tuple):
            for at, part in enumerate(target.elts):
                self._bind(
                    part, value.elts[at] if isinstance(value, ast.Tuple) and at < len(value.elts) else None, None
                )


def _usage(body: ast.AST) -> Iterator[tuple[str, str | None]]:
    """What the way that an expression is used says of its type. Later pairs are surer."""
    nodes = list(ast.walk(body))
    for node in nodes:
        sides = [node.left, node.right] if isinstance(node, ast.BinOp) else []
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ORDERS[:4]):
            sides = [node.left, *node.comparators]
        if not any(
            isinstance(side, ast.List | ast.JoinedStr) or isinstance(getattr(side, "value", 0), str) for side in sides
        ):
            yield from (
                (ast.unparse(side), NUMBER)
                for side in sides
                if isinstance(side, ast.Name | ast.Subscript | ast.Attribute)
            )
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=name)) | ast.Call(func=ast.Name(id=name)):
                yield name, None
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str())):
                yield name, None
    for node in nodes:
        match node:
            case ast.For(iter=ast.Name(id=name)) | ast.comprehension(iter=ast.Name(id=name)):
                yield name, SEQUENCE
            case ast.Subscript(value=ast.Name(id=name), slice=index) if not isinstance(getattr(index, "value", 0), str):
                yield name, SEQUENCE
            case ast.Call(
                func=ast.Name(id="len" | "sum" | "sorted" | "enumerate" | "min" | "max"), args=[ast.Name(id=name)]
            ):
                yield name, SEQUENCE


def _calls(caller: ast.AST, function: Function | None) -> bool:
    return any(isinstance(node, ast.Name) and function and node.id == function.name for node in ast.walk(caller))


def _filled(form: str, **parts: ast.expr) -> ast.expr:
    class Fill(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return copy.deepcopy(parts[node.id]) if node.id in parts else node

    filled: ast.expr = Fill().visit(ast.parse(form, mode="eval").body)
    return filled
