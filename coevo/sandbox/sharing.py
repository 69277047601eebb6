"""Whether several episodes of a program can share a process: only if its text shows that they share no state.

Each episode has fresh globals. What else it could change is a module, or a function or class that it did not make. So
it must import only what computes, set attributes only on objects of its own, and use no reflection. Any other program
is just as valid, and gets a process for each episode.
"""

import ast
import builtins
import importlib
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from types import ModuleType

_CONTROL = {
    "CartPoleEnv": ".cartpole",
    "Continuous_MountainCarEnv": ".continuous_mountain_car",
    "MountainCarEnv": ".mountain_car",
    "PendulumEnv": ".pendulum",
}
# By module, the names that compute. With None, all its public functions, classes and constants but for `_STATEFUL`.
_COMPUTING: dict[str, Collection[str] | None] = {
    **dict.fromkeys(("__future__", "bisect", "cmath", "collections", "heapq", "itertools", "math", "random")),
    **dict.fromkeys(("numpy", "numpy.fft", "numpy.linalg", "numpy.random", "gymnasium.spaces")),
    "copy": ("copy", "deepcopy"),
    "dataclasses": ("asdict", "astuple", "dataclass", "field", "replace"),
    "enum": ("Enum", "IntEnum", "auto"),
    "functools": ("cache", "cmp_to_key", "lru_cache", "partial", "reduce"),
    "gymnasium": ("Env", "spaces"),
    **{f"gymnasium.envs.classic_control{module}": _CONTROL for module in ("", *_CONTROL.values())},
    "operator": ("add", "itemgetter", "mul", "sub"),
    "typing": ("Any", "Callable", "Dict", "Iterable", "List", "NamedTuple", "Optional", "Set", "Tuple", "Union"),
}
_STATEFUL = """
    errstate fromfile fromregex genfromtxt get_bit_generator info load loadtxt memmap printoptions save savetxt savez
    savez_compressed set_bit_generator set_printoptions setbufsize seterr seterrcall test
"""
_REFLECTING = "breakpoint compile copyright credits delattr eval exec globals help license locals open setattr vars"
# They lead from a harmless object to a shared one.
_LEADING_OUT = "ag_code ag_frame base cr_code cr_frame ctypes dump gi_code gi_frame metadata mro obj register tofile"
_PROTOCOLS = """
    add bool call contains eq ge getitem gt hash init iter le len lt mul name ne neg next post_init repr setitem slots
    str sub truediv
"""
_DUNDERS = {f"__{name}__" for name in _PROTOCOLS.split()}
_OF_A_TUPLE = ("_asdict", "_replace")
UNREADABLE_TEXT = (SyntaxError, ValueError, RecursionError, MemoryError)
_DEFINITIONS = ast.FunctionDef | ast.ClassDef


@lru_cache(maxsize=256)
def shares_nothing(source: str, given: frozenset[str] = frozenset()) -> bool:
    """`given` are the names that the program finds in its globals."""
    try:
        tree = ast.parse(source)
    except UNREADABLE_TEXT:
        return True  # it never runs
    return _Program(tree, given).shares_nothing()


class _Program:
    def __init__(self, tree: ast.Module, given: frozenset[str]) -> None:
        self._nodes = list(ast.walk(tree))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        self._bindings = Counter(name for node in self._nodes for name in _bound_by(node))
        self._modules: dict[str, str] = {}  # by the program's name for them
        self._classes = {node.name for node in self._nodes if isinstance(node, ast.ClassDef)}
        self._methods = [node for node in self._nodes if isinstance(node, ast.FunctionDef) and self._is_method(node)]
        self._method_names = {node.name for node in self._methods}
        taken = given | set(vars(builtins))
        definitions = [node for node in tree.body if isinstance(node, _DEFINITIONS) and _is_plain(node)]
        self._own = {node.name for node in definitions if self._bindings[node.name] == 1} - taken
        self._own |= self._instances() - taken

    def shares_nothing(self) -> bool:
        imports = [node for node in self._nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        return all(map(self._note_import, imports)) and all(map(self._is_harmless, self._nodes))

    def _instances(self) -> set[str]:
        """The names that only ever hold `self`, or a new instance of a class of its own."""
        safe = Counter(node.args.args[0].arg for node in self._methods)
        for node in self._nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Name(id=kind))):
                    safe[name] += kind in self._classes & self._own
        return {name for name, count in safe.items() if count == self._bindings[name]}

    def _is_method(self, node: ast.FunctionDef) -> bool:
        takes_self = bool(node.args.args) and not node.args.posonlyargs
        return takes_self and isinstance(self._parents[node], ast.ClassDef) and _is_plain(node)

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> bool:
        for alias in node.names:
            if isinstance(node, ast.Import):
                path, name = alias.name, alias.asname or alias.name.partition(".")[0]
                module = path if alias.asname else name
            elif alias.name == "*":
                return node.module in ("math", "cmath")
            elif not _computes(node.module or "", alias.name):
                return False
            elif (path := f"{node.module}.{alias.name}") in _COMPUTING:
                name, module = alias.asname or alias.name, path
            elif alias.name == "dataclass" and alias.asname:
                return False
            else:
                continue
            if path not in _COMPUTING or self._modules.setdefault(name, module) != module:
                return False
        return True

    def _is_harmless(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name):
                return not _is_special(name) and (not isinstance(node.ctx, ast.Load) or self._may_use(node))
            case ast.Attribute(value=value, attr=name):
                is_own = isinstance(value, ast.Name) and value.id in self._own
                if isinstance(node.ctx, ast.Load):
                    return _may_read(name, is_own)
                return is_own and not _is_special(name)
            case ast.FunctionDef(name=name):
                return not _is_special(name)
            case ast.ClassDef(keywords=[_, *_]) | ast.MatchClass() | ast.AsyncFunctionDef():
                return False
        return True

    def _may_use(self, node: ast.Name) -> bool:
        name, parent = node.id, self._parents[node]
        if name in self._modules:
            return self._uses_a_member(node, self._modules[name])
        if name in _REFLECTING.split():
            return False
        if name == "getattr":
            match parent:
                case ast.Call(args=[_, ast.Constant(value=str(attribute)), *_]) if parent.func is node:
                    return _may_read(attribute, False) and attribute not in self._method_names
            return False
        if name == "dataclass":
            return self._decorates(node)
        # A method that is taken from its class can be called on anything, in place of `self`.
        if name in self._classes and self._methods:
            is_member = isinstance(parent, ast.Attribute) and parent.attr not in self._method_names
            return is_member or _is_called(node, parent) or isinstance(parent, ast.ClassDef | ast.arg | ast.FunctionDef)
        return not (self._methods and name in ("type", "classmethod")) and not self._is_method_in_body(node)

    def _is_method_in_body(self, node: ast.Name) -> bool:
        scope: ast.AST = node
        while scope in self._parents and not isinstance(scope, _DEFINITIONS):
            scope = self._parents[scope]
        return isinstance(scope, ast.ClassDef) and node.id in self._method_names

    def _uses_a_member(self, node: ast.AST, module: str) -> bool:
        """A module may not be passed around."""
        parent = self._parents[node]
        if not (isinstance(parent, ast.Attribute) and _computes(module, parent.attr)):
            return False
        if parent.attr == "dataclass":
            return self._decorates(parent)
        return (inner := f"{module}.{parent.attr}") not in _COMPUTING or self._uses_a_member(parent, inner)

    def _decorates(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        return self._decorates(parent) if _is_called(node, parent) else node in getattr(parent, "decorator_list", ())


def _computes(module: str, name: str) -> bool:
    names = _COMPUTING.get(module, ())
    if names is not None:
        return name in names
    if f"{module}.{name}" in _COMPUTING:
        return True
    members = vars(importlib.import_module(module))
    is_public = name in members and not name.startswith("_") and name not in _STATEFUL.split()
    return is_public and not isinstance(members[name], ModuleType | dict | list | set)


def _may_read(attribute: str, is_own: bool) -> bool:
    if attribute.startswith("__"):
        return attribute in ("__init__", "__name__")
    return attribute not in _LEADING_OUT.split() and (is_own or attribute[:1] != "_" or attribute in _OF_A_TUPLE)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in _DUNDERS


def _is_called(node: ast.AST, parent: ast.AST) -> bool:
    return isinstance(parent, ast.Call) and parent.func is node


def _is_plain(node: ast.AST) -> bool:
    """Whether its name is bound to what it defines, as a decorator need not do."""
    decorators = [getattr(own, "func", own) for own in getattr(node, "decorator_list", ())]
    return all(getattr(own, "id", getattr(own, "attr", "")) in ("dataclass", "property") for own in decorators)


def _bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
            yield name
        case ast.alias(name=name, asname=alias):
            yield alias or name.partition(".")[0]
        case ast.MatchMapping(rest=str(name)):
            yield name
        case _ if isinstance(own := getattr(node, "name", None), str):  # definitions, handlers and patterns
            yield own
