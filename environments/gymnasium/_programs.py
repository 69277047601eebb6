"""Reading an environment's program without running it: its class, and the witness that comes with it."""

import ast
import copy

from coevo.errors import Invalid
from coevo.variation.syntax import global_names, parse

WITNESS = "witness"


def class_in(source: str) -> str:
    """The last class that looks like an environment."""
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
    return (likely or names)[-1]


def witness_in(source: str) -> str:
    """The function `witness` as a policy of its own, with the top-level statements that it needs. It may stand at any
    depth, since markers may leave only a part of a class free."""
    tree = parse(source)
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == WITNESS]
    try:
        return _cut_out(tree, max(found, key=lambda node: node.lineno)) if found else ""
    except (SyntaxError, RecursionError) as error:
        raise Invalid(f"{WITNESS} cannot be made a program of its own: {getattr(error, 'msg', 'too deep')}") from None


def _cut_out(tree: ast.Module, function: ast.FunctionDef) -> str:
    policy = copy.deepcopy(function)
    policy.decorator_list = []
    policy.args.args = [argument for argument in policy.args.args if argument.arg not in ("self", "cls")]
    if {"self", "cls"} & (needed := _names(policy)[1]):
        raise Invalid(f"{WITNESS} runs apart from the environment, so it cannot use self; use top-level constants")
    rest = {s: _names(s) for s in tree.body if s is not function and "__name__" not in _names(s)[1]}
    variables = {name for s, (own, _) in rest.items() if isinstance(s, ast.Assign | ast.AnnAssign) for name in own}
    sets = {s: own | (_changed(s) & variables) for s, (own, _) in rest.items()}
    kept: set[ast.stmt] = {
        s for s in rest if isinstance(s, ast.ImportFrom) and (s.module == "__future__" or s.names[0].name == "*")
    }
    while more := {s for s in rest.keys() - kept if sets[s] & needed}:
        kept |= more
        needed |= {name for statement in more for name in rest[statement][1]}
    module = ast.Module([*(s for s in rest if s in kept), policy], [])
    renamed = {WITNESS: "act"} | ({"act": "act_"} if "act" in needed else {})
    for node in ast.walk(module):
        if isinstance(node, ast.Name):
            node.id = renamed.get(node.id, node.id)
        elif isinstance(node, ast.FunctionDef) and node in module.body:
            node.name = renamed.get(node.name, node.name)
    return ast.unparse(module) + "\n"


def _names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """Those that it defines, and those that it reads."""
    defined, borrowed = global_names(ast.unparse(statement))
    return set(defined), set(borrowed)


def _changed(statement: ast.stmt) -> set[str]:
    """What a statement may fill, as `TABLE[0] = 1` and `TABLE.append(1)` do."""
    nodes = [] if isinstance(statement, ast.FunctionDef | ast.ClassDef) else list(ast.walk(statement))
    targets = [n for n in nodes if isinstance(n, ast.Subscript | ast.Attribute) and isinstance(n.ctx, ast.Store)]
    calls = [n.value.func for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call)]
    return {n.id for target in (*targets, *calls) for n in ast.walk(target) if isinstance(n, ast.Name)}
