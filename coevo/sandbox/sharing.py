"""Whether several episodes of a program can share a process: only if its text shows that they share no state.

Each episode has fresh globals. What else it could change is a module, or a function or class that it did not make. So
it must import only what computes, set attributes only on objects that it made itself, and use no reflection. Any other
program is just as valid, and gets a process for each episode.
"""

import ast
import builtins
import importlib
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from types import ModuleType

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)  # what `ast.parse` may raise

_CLASSIC_CONTROL = ("CartPoleEnv", "Continuous_MountainCarEnv", "MountainCarEnv", "PendulumEnv")
_ALL_PUBLIC = None  # all of a module's public functions, classes and constants, but for `_STATEFUL`
# By module, the names that only compute.
_COMPUTING: dict[str, Collection[str] | None] = {
    "__future__": _ALL_PUBLIC,
    "bisect": _ALL_PUBLIC,
    "cmath": _ALL_PUBLIC,
    "collections": _ALL_PUBLIC,
    "copy": ("copy", "deepcopy"),
    "dataclasses": ("asdict", "astuple", "dataclass", "field", "replace"),
    "enum": ("Enum", "IntEnum", "auto"),
    "functools": ("cache", "cmp_to_key", "lru_cache", "partial", "reduce"),
    "gymnasium": ("Env", "spaces"),
    "gymnasium.envs.classic_control": _CLASSIC_CONTROL,
    "gymnasium.envs.classic_control.cartpole": _CLASSIC_CONTROL,
    "gymnasium.envs.classic_control.continuous_mountain_car": _CLASSIC_CONTROL,
    "gymnasium.envs.classic_control.mountain_car": _CLASSIC_CONTROL,
    "gymnasium.envs.classic_control.pendulum": _CLASSIC_CONTROL,
    "gymnasium.spaces": _ALL_PUBLIC,
    "heapq": _ALL_PUBLIC,
    "itertools": _ALL_PUBLIC,
    "math": _ALL_PUBLIC,
    "numpy": _ALL_PUBLIC,
    "numpy.fft": _ALL_PUBLIC,
    "numpy.linalg": _ALL_PUBLIC,
    "numpy.random": _ALL_PUBLIC,  # each episode has its own, as of `random`: see `namespace.seeded_modules`
    "operator": ("add", "itemgetter", "mul", "sub"),
    "random": _ALL_PUBLIC,
    "typing": ("Any", "Callable", "Dict", "Iterable", "List", "NamedTuple", "Optional", "Set", "Tuple", "Union"),
}
_STATEFUL = """
    errstate fromfile fromregex genfromtxt get_bit_generator info load loadtxt memmap printoptions save savetxt savez
    savez_compressed set_bit_generator set_printoptions setbufsize seterr seterrcall test
"""
# Built-ins that reach beyond the program's globals.
_REFLECTING = "breakpoint compile copyright credits delattr eval exec globals help license locals open setattr vars"
# Attributes that lead from a harmless object to a shared one.
_LEADING_OUT = "ag_code ag_frame base cr_code cr_frame ctypes dump gi_code gi_frame metadata mro obj register tofile"
_PROTOCOLS = """
    add bool call contains eq ge getitem gt hash init iter le len lt mul name ne neg next post_init repr setitem slots
    str sub truediv
"""
_HARMLESS_DUNDERS = {f"__{name}__" for name in _PROTOCOLS.split()}
_NAMED_TUPLE_METHODS = ("_asdict", "_replace")  # public, despite their names
_DEFINITIONS = ast.FunctionDef | ast.ClassDef


@lru_cache(maxsize=256)
def shares_nothing(source: str, given: frozenset[str] = frozenset()) -> bool:
    """Whether a program surely changes nothing outside its globals.

    Args:
        source: The program's text.
        given: The names that it finds in its globals. All episodes share their objects.
    """
    try:
        tree = ast.parse(source)
    except PARSE_ERRORS:
        return True  # it never runs
    return _Analysis(tree, given).shares_nothing()


class _Analysis:
    """What is known of one program's names. Scopes are ignored, which errs on the safe side."""

    def __init__(self, tree: ast.Module, given: frozenset[str]) -> None:
        self._nodes = list(ast.walk(tree))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        self._times_bound = Counter(name for name in map(_name_bound_by, self._nodes) if name)
        self._modules: dict[str, str] = {}  # by the program's name for them
        self._classes = {node.name for node in self._nodes if isinstance(node, ast.ClassDef)}
        self._methods = [node for node in self._nodes if isinstance(node, ast.FunctionDef) and self._is_method(node)]
        self._method_names = {node.name for node in self._methods}

        shared = given | set(vars(builtins))
        definitions = [node for node in tree.body if isinstance(node, _DEFINITIONS) and _binds_what_it_defines(node)]
        defined = {node.name for node in definitions if self._times_bound[node.name] == 1} - shared
        instances = self._instance_names(self._classes & defined) - shared
        self._made_here = defined | instances  # the names that only ever hold an object of the program's making

    def shares_nothing(self) -> bool:
        imports = [node for node in self._nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        # Imports come first, since they tell which names are modules.
        return all(map(self._admit_import, imports)) and all(map(self._is_harmless, self._nodes))

    def _instance_names(self, classes: set[str]) -> set[str]:
        """The names that only ever hold `self`, or a new instance of one of these classes."""
        times_instance = Counter(method.args.args[0].arg for method in self._methods)
        for node in self._nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Name(id=called))):
                    if called in classes:
                        times_instance[name] += 1
        return {name for name, times in times_instance.items() if times == self._times_bound[name]}

    def _is_method(self, node: ast.FunctionDef) -> bool:
        takes_self = bool(node.args.args) and not node.args.posonlyargs
        return takes_self and isinstance(self._parents[node], ast.ClassDef) and _binds_what_it_defines(node)

    def _admit_import(self, node: ast.Import | ast.ImportFrom) -> bool:
        """Whether an import brings in only what computes. It notes the modules that get a name."""
        if isinstance(node, ast.Import):
            return all(map(self._admit_module, node.names))
        return all(self._admit_member(node.module or "", alias) for alias in node.names)

    def _admit_module(self, alias: ast.alias) -> bool:
        if alias.name not in _COMPUTING:
            return False
        if alias.asname:
            return self._name_module(alias.asname, alias.name)
        package = alias.name.partition(".")[0]  # `import a.b` binds `a`
        return self._name_module(package, package)

    def _admit_member(self, module: str, alias: ast.alias) -> bool:
        if alias.name == "*":
            return module in ("math", "cmath")
        if not _only_computes(module, alias.name):
            return False
        submodule = f"{module}.{alias.name}"
        if submodule in _COMPUTING:
            return self._name_module(alias.asname or alias.name, submodule)
        return not (alias.name == "dataclass" and alias.asname)  # its uses are checked by that name

    def _name_module(self, name: str, module: str) -> bool:
        """Note that a name stands for a module. False if it stands for another one too."""
        return self._modules.setdefault(name, module) == module

    def _is_harmless(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return not _is_special(name) and self._may_use(node)
            case ast.Name(id=name) | ast.FunctionDef(name=name):
                return not _is_special(name)
            case ast.Attribute(value=owner, attr=name, ctx=ast.Load()):
                return _may_read(name, self._is_made_here(owner))
            case ast.Attribute(value=owner, attr=name):
                return self._is_made_here(owner) and not _is_special(name)
            case ast.ClassDef(keywords=[_, *_]) | ast.MatchClass() | ast.AsyncFunctionDef():
                return False
        return True

    def _is_made_here(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in self._made_here

    def _may_use(self, node: ast.Name) -> bool:
        name = node.id
        if name in self._modules:
            return self._takes_computing_member(node, self._modules[name])
        if name in _REFLECTING.split():
            return False
        if name == "getattr":
            return self._gets_harmless_attribute(node)
        if name == "dataclass":  # it changes the class that it is given
            return self._is_decorator(node)
        return not self._may_expose_method(node)

    def _gets_harmless_attribute(self, getattr_node: ast.Name) -> bool:
        match self._parents[getattr_node]:
            case ast.Call(func=function, args=[_, ast.Constant(value=str(attribute)), *_]) if function is getattr_node:
                return _may_read(attribute, made_here=False) and attribute not in self._method_names
        return False

    def _may_expose_method(self, node: ast.Name) -> bool:
        """Whether this use could take a method from its class. It could then be called with anything as `self`."""
        if not self._methods:
            return False
        if node.id in self._classes:
            parent = self._parents[node]
            takes_other_member = isinstance(parent, ast.Attribute) and parent.attr not in self._method_names
            is_base_or_annotation = isinstance(parent, ast.ClassDef | ast.arg | ast.FunctionDef)
            return not (takes_other_member or is_base_or_annotation or _is_called(node, parent))
        if node.id in ("type", "classmethod"):
            return True
        return node.id in self._method_names and self._is_in_class_body(node)

    def _is_in_class_body(self, node: ast.AST) -> bool:
        while node in self._parents and not isinstance(node, _DEFINITIONS):
            node = self._parents[node]
        return isinstance(node, ast.ClassDef)

    def _takes_computing_member(self, node: ast.AST, module: str) -> bool:
        """Whether this use of a module only takes a member that computes. A module may not be passed around."""
        parent = self._parents[node]
        if not (isinstance(parent, ast.Attribute) and _only_computes(module, parent.attr)):
            return False
        if parent.attr == "dataclass":
            return self._is_decorator(parent)
        submodule = f"{module}.{parent.attr}"
        if submodule in _COMPUTING:
            return self._takes_computing_member(parent, submodule)
        return True

    def _is_decorator(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        if _is_called(node, parent):
            return self._is_decorator(parent)
        return node in getattr(parent, "decorator_list", ())


def _only_computes(module: str, name: str) -> bool:
    listed = _COMPUTING.get(module, ())
    if listed is not None:
        return name in listed
    if f"{module}.{name}" in _COMPUTING:
        return True
    members = vars(importlib.import_module(module))
    if name not in members or name.startswith("_") or name in _STATEFUL.split():
        return False
    return not isinstance(members[name], ModuleType | dict | list | set)


def _may_read(attribute: str, made_here: bool) -> bool:
    """Whether an attribute may be read. Private ones only of an object that the program has `made_here`."""
    if attribute.startswith("__"):
        return attribute in ("__init__", "__name__")
    if attribute in _LEADING_OUT.split():
        return False
    return made_here or not attribute.startswith("_") or attribute in _NAMED_TUPLE_METHODS


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in _HARMLESS_DUNDERS


def _is_called(node: ast.AST, parent: ast.AST) -> bool:
    return isinstance(parent, ast.Call) and parent.func is node


def _binds_what_it_defines(node: ast.FunctionDef | ast.ClassDef) -> bool:
    """False if it has an unknown decorator, which could bind its name to anything."""
    return all(_decorator_name(decorator) in ("dataclass", "property") for decorator in node.decorator_list)


def _decorator_name(decorator: ast.expr) -> str:
    if isinstance(decorator, ast.Call):
        decorator = decorator.func
    match decorator:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
            return name
        case ast.alias(name=name, asname=alias):
            return alias or name.partition(".")[0]
    other = getattr(node, "name", None)  # of definitions, exception handlers and patterns
    return other if isinstance(other, str) else None
