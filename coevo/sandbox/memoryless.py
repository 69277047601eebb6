"""Whether a program's text shows that it keeps no state at all, so that the same question gets the same answer."""

import ast
from collections.abc import Mapping
from functools import lru_cache

from coevo.sandbox.sharing import UNREADABLE_TEXT, shares_nothing

_MUTABLE = ast.List | ast.Dict | ast.Set | ast.comprehension | ast.Call | ast.ClassDef
_WRITING = """
    chmod copy copy_into hardlink_to link_to mkdir move move_into open rename replace rmdir symlink_to touch unlink
    write_bytes write_text
"""


@lru_cache(maxsize=256)
def is_memoryless(source: str) -> bool:
    return are_memoryless({"program.py": source})


def are_memoryless(files: Mapping[str, str]) -> bool:
    """For a folder, whose modules may import each other's functions, and read its other files."""
    try:
        trees = {name.removesuffix(".py"): ast.parse(text) for name, text in files.items() if name.endswith(".py")}
        functions = {
            (module, node.name) for module in trees for node in trees[module].body if isinstance(node, ast.FunctionDef)
        }
        return all(_keeps_nothing(tree) and _reaches_nothing(tree, functions) for tree in trees.values())
    except UNREADABLE_TEXT:
        return False


def _keeps_nothing(tree: ast.Module) -> bool:
    lasting: list[ast.AST] = [node for node in tree.body if not isinstance(node, ast.FunctionDef)]
    for node in ast.walk(tree):
        match node:
            case ast.Global() | ast.Attribute(ctx=ast.Store()):
                return False
            case ast.FunctionDef(args=arguments, decorator_list=decorators):
                lasting += [*arguments.defaults, *filter(None, arguments.kw_defaults)]
                if decorators:
                    return False
    return not any(isinstance(part, _MUTABLE) for node in lasting for part in ast.walk(node))


def _reaches_nothing(tree: ast.Module, functions: set[tuple[str, str]]) -> bool:
    """No state outside itself, and no random stream."""
    words = {getattr(node, "attr", getattr(node, "value", None)) for node in ast.walk(tree)}
    harmless = functions | ({("pathlib", "Path")} if words.isdisjoint(_WRITING.split()) else set())
    others = [
        node
        for node in tree.body
        if not (isinstance(node, ast.ImportFrom) and {(node.module, alias.name) for alias in node.names} <= harmless)
    ]
    rest = ast.unparse(ast.Module(others, [])).replace("__file__", "file")
    return "random" not in rest and shares_nothing(rest)
