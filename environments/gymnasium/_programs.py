"""Reading an environment's program without running it: its class, and the witness that comes with it."""

import ast
import copy

from coevo.errors import Invalid
from coevo.variation import global_names, parse

WITNESS = "witness"


def class_in(source: str) -> str:
    """The name of the last class that looks like an environment, or else of the last that has a base class."""
    classes = [node for node in parse(source).body if isinstance(node, ast.ClassDef) and node.bases]
    if not classes:
        raise Invalid("it defines no subclass of gymnasium.Env at its top level")
    likely: list[str] = []
    for node in classes:
        bases = [ast.unparse(base) for base in node.bases]
        extends_an_environment = any("Env" in base or base in likely for base in bases)
        has_step = any(getattr(member, "name", None) == "step" for member in node.body)
        if extends_an_environment or has_step:
            likely.append(node.name)
    return likely[-1] if likely else classes[-1].name


def witness_in(source: str) -> str:
    """The function `witness` as a policy program, with the top-level statements that it needs. Empty if there is none.

    It may stand at any depth, since markers may leave only a part of a class free. Of several, the last counts.
    """
    tree = parse(source)
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == WITNESS]
    if not found:
        return ""
    try:
        return _as_policy(tree, max(found, key=lambda node: node.lineno))
    except (SyntaxError, RecursionError) as error:
        raise Invalid(f"{WITNESS} cannot be made a program of its own: {getattr(error, 'msg', 'too deep')}") from None


def _as_policy(tree: ast.Module, witness: ast.FunctionDef) -> str:
    function = copy.deepcopy(witness)
    function.decorator_list = []
    function.args.args = [argument for argument in function.args.args if argument.arg not in ("self", "cls")]
    _, reads = _names(function)
    if reads & {"self", "cls"}:
        raise Invalid(f"{WITNESS} runs apart from the environment, so it cannot use self; use top-level constants")
    statements, reads = _dependencies([statement for statement in tree.body if statement is not witness], reads)
    module = ast.Module([*statements, function], [])
    new_names = {WITNESS: "act"}
    if "act" in reads:  # the program already uses that name for something else
        new_names["act"] = "act_"
    _rename(module, new_names)
    return ast.unparse(module) + "\n"


def _dependencies(statements: list[ast.stmt], wanted: set[str]) -> tuple[list[ast.stmt], set[str]]:
    """The statements that the wanted names depend on, in their order, and all the names that are then needed."""
    defines = {}
    reads = {}
    for statement in statements:
        defines[statement], reads[statement] = _names(statement)
    candidates = [statement for statement in statements if "__name__" not in reads[statement]]  # not a main block
    variables = set()
    for statement in candidates:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            variables |= defines[statement]
    affects = {statement: defines[statement] | (_mutated(statement) & variables) for statement in candidates}

    kept = set(filter(_is_always_needed, candidates))
    needed = set(wanted)
    while more := [statement for statement in candidates if statement not in kept and affects[statement] & needed]:
        for statement in more:
            kept.add(statement)
            needed |= reads[statement]
    return [statement for statement in candidates if statement in kept], needed


def _is_always_needed(statement: ast.stmt) -> bool:
    """Whether it is an import whose effect cannot be told from names."""
    if not isinstance(statement, ast.ImportFrom):
        return False
    return statement.module == "__future__" or statement.names[0].name == "*"


def _rename(module: ast.Module, new_names: dict[str, str]) -> None:
    for node in ast.walk(module):
        if isinstance(node, ast.Name):
            node.id = new_names.get(node.id, node.id)
        elif isinstance(node, ast.FunctionDef) and node in module.body:
            node.name = new_names.get(node.name, node.name)


def _names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The global names that a statement defines, and those that it reads."""
    defined, read = global_names(ast.unparse(statement))
    return set(defined), set(read)


def _mutated(statement: ast.stmt) -> set[str]:
    """The names whose values a statement may change in place, as `TABLE[0] = 1` and `TABLE.append(1)` do."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return set()
    targets: list[ast.expr] = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            targets.append(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            targets.append(node.value.func)
    return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
