"""Reading an environment's program without running it: its class, and the witness that comes with it."""

import ast

from coevo._errors import Invalid
from coevo._variation.syntax import global_names, parse

WITNESS = "witness"


def class_in(source: str, preferred: str) -> str:
    """The `preferred` class if it is there; else the last that looks like an environment."""
    classes = [node for node in parse(source).body if isinstance(node, ast.ClassDef) and node.bases]
    likely: list[str] = []
    for node in classes:
        bases = [ast.unparse(base) for base in node.bases]
        if any("Env" in base or base in likely for base in bases) or "step" in (
            getattr(n, "name", 0) for n in node.body
        ):
            likely.append(node.name)
    if not (names := [node.name for node in classes]):
        raise Invalid("it defines no subclass of gymnasium.Env at its top level")
    return preferred if preferred in names else (likely or names)[-1]


def witness_in(source: str) -> str:
    """The function `witness` as a policy of its own, with the top-level statements that it needs. It may stand at any
    depth, since markers may leave only a part of a class free."""
    tree = parse(source)
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == WITNESS]
    if not found:
        return ""
    function = max(found, key=lambda node: node.lineno)
    rest = [statement for statement in tree.body if statement is not function]
    needed = _names(function)[1]
    kept: list[ast.stmt] = []
    while more := [s for s in rest if s not in kept and _binds(s) & needed and "__name__" not in _names(s)[1]]:
        kept += more
        needed |= {name for statement in more for name in _names(statement)[1]}
    policy = ast.parse(ast.unparse(function)).body[0]
    assert isinstance(policy, ast.FunctionDef)
    policy.name, policy.decorator_list = "act", []
    policy.args.args = [argument for argument in policy.args.args if argument.arg not in ("self", "cls")]
    for node in ast.walk(policy):
        if isinstance(node, ast.Name) and node.id == WITNESS:
            node.id = "act"
    futures = [s for s in rest if isinstance(s, ast.ImportFrom) and s.module == "__future__" and s not in kept]
    return ast.unparse(ast.Module([*futures, *(s for s in rest if s in kept), policy], [])) + "\n"


def _names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    try:
        defined, borrowed = global_names(ast.unparse(statement))
    except SyntaxError as error:
        raise Invalid(f"{WITNESS} must stand on its own, and cannot: {error.msg}") from None
    return set(defined), set(borrowed)


def _binds(statement: ast.stmt) -> set[str]:
    """What a statement defines, or fills, as `TABLE[0] = 1` does."""
    defined, borrowed = _names(statement)
    return (
        defined
        if isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Expr)
        else defined | (borrowed & _stored(statement))
    )


def _stored(statement: ast.stmt) -> set[str]:
    targets = (n.value for n in ast.walk(statement) if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    return {target.id for target in targets if isinstance(target, ast.Name)}
