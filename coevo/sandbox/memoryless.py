"""Whether a program's text shows that it keeps no state at all, so that the same question gets the same answer.

The check is cautious: a program that fails it may well keep nothing.
"""

import ast
from collections.abc import Mapping
from functools import lru_cache

from coevo.sandbox.sharing import PARSE_ERRORS, shares_nothing

_MAY_BE_MUTABLE = ast.List | ast.Dict | ast.Set | ast.comprehension | ast.Call | ast.ClassDef
# The methods of `pathlib.Path` that can change a file.
_WRITING = """
    chmod copy copy_into hardlink_to link_to mkdir move move_into open rename replace rmdir symlink_to touch unlink
    write_bytes write_text
"""

_Import = tuple[str | None, str]  # a module, and a name that is imported from it


@lru_cache(maxsize=256)
def is_memoryless(source: str) -> bool:
    """Whether the Python program with this text surely keeps no state between calls."""
    return are_memoryless({"program.py": source})


def are_memoryless(files: Mapping[str, str]) -> bool:
    """Whether a folder's programs surely keep no state between calls.

    Args:
        files: The folder's texts by name. Its modules may import each other's functions, and read its other files.
    """
    try:
        trees = {name.removesuffix(".py"): ast.parse(text) for name, text in files.items() if name.endswith(".py")}
        functions: set[_Import] = set()
        for module, tree in trees.items():
            functions |= {(module, node.name) for node in tree.body if isinstance(node, ast.FunctionDef)}
        return all(_keeps_nothing(tree) and _reaches_nothing(tree, functions) for tree in trees.values())
    except PARSE_ERRORS:
        return False


def _keeps_nothing(tree: ast.Module) -> bool:
    """Whether the module has nowhere to keep state itself."""
    # What outlives a call: the top level, and the default values of arguments.
    lasting: list[ast.AST] = [node for node in tree.body if not isinstance(node, ast.FunctionDef)]
    for node in ast.walk(tree):
        match node:
            case ast.Global() | ast.Attribute(ctx=ast.Store()) | ast.FunctionDef(decorator_list=[_, *_]):
                return False
            case ast.FunctionDef(args=arguments):
                lasting += arguments.defaults
                lasting += [default for default in arguments.kw_defaults if default]
    return not any(isinstance(part, _MAY_BE_MUTABLE) for node in lasting for part in ast.walk(node))


def _reaches_nothing(tree: ast.Module, folder_functions: set[_Import]) -> bool:
    """Whether the module can reach no state outside itself, and no random stream."""
    harmless = set(folder_functions)
    if not _may_write_files(tree):
        harmless.add(("pathlib", "Path"))
    statements = [node for node in tree.body if not _imports_only(node, harmless)]
    rest = ast.unparse(ast.Module(statements, type_ignores=[]))
    rest = rest.replace("__file__", "file")  # it is how a module finds the files beside it, and no reflection
    return "random" not in rest and shares_nothing(rest)


def _may_write_files(tree: ast.Module) -> bool:
    """Whether it names a method that writes, as an attribute or in a string."""
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    constants = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    return any(method in attributes or method in constants for method in _WRITING.split())


def _imports_only(node: ast.stmt, allowed: set[_Import]) -> bool:
    return isinstance(node, ast.ImportFrom) and all((node.module, alias.name) in allowed for alias in node.names)
