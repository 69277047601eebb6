"""Loading a program in a confined child: fresh globals, and modules of its own where shared state would leak.

An exported meta-policy holds a copy of this file, so it imports nothing but numpy.
"""

import builtins
import random
import sys
from collections.abc import Callable, Mapping
from functools import cache
from types import CodeType, ModuleType
from typing import Any

import numpy as np

FILE = "<program>"
NO_FUNCTION = "the program defines no function"
Modules = Callable[[str], ModuleType | None]  # a stand-in for the module of that name, or None for the real one
# Copied before the fork: in a child, each built-in's reference count would cost a page of memory to be copied.
_spare_builtins = [dict(vars(builtins))]


def execute(code: CodeType, names: Mapping[str, object], modules: Modules) -> dict[str, Any]:
    """Run the program's top level in new globals that hold `names`, and return them."""

    def importer(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        real = __import__(name, globals, locals, fromlist, level)
        return modules(real.__name__) or real

    if "program" not in sys.modules:
        sys.modules["program"] = ModuleType("program")  # dataclasses look up the module of their class
    own = _spare_builtins.pop() if _spare_builtins else dict(vars(builtins))
    own["__import__"] = importer
    space = {"__file__": "program.py", **names, "__name__": "program", "__builtins__": own}
    exec(code, space)
    return space


def load(code: CodeType, entry: str, names: Mapping[str, object], modules: Modules) -> Any:
    space = execute(code, names, modules)
    if not callable(space.get(entry)):
        raise NameError(f"{NO_FUNCTION} {entry}")
    return space[entry]


def seeded_modules(seed: int) -> Modules:
    """`random` and `numpy.random` as one episode sees them, so that its draws depend on no other episode."""
    made: dict[str, ModuleType] = {}

    def modules(name: str) -> ModuleType | None:
        if name not in made:
            if name == "random":
                made[name] = _seeded_random(seed)
            elif name == "numpy.random":
                made[name] = _seeded_numpy_random(seed)
            elif name == "numpy":
                made[name] = _copy(np, {"random": modules("numpy.random")})
        return made.get(name)

    return modules


def _copy(module: ModuleType, changes: Mapping[str, object]) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module), **changes)
    return copy


def _seeded_random(seed: int) -> ModuleType:
    own = random.Random(f"policy {seed}")

    class Random(random.Random):
        def __init__(self, x: Any = None) -> None:
            super().__init__(own.getrandbits(64) if x is None else x)

    def reseed(a: Any = None, version: int = 2) -> None:
        own.seed(own.getrandbits(64) if a is None else a, version)

    methods = {name: getattr(own, name) for name in random.__all__ if hasattr(own, name)}
    return _copy(random, {**methods, "Random": Random, "seed": reseed})


def _seeded_numpy_random(seed: int) -> ModuleType:
    @cache
    def own() -> np.random.RandomState:  # made on first use: most programs import numpy and draw nothing
        return np.random.RandomState(np.random.MT19937([seed, 1]))

    def attribute(name: str) -> Any:
        if name in ("default_rng", "RandomState"):
            return lambda seed=None: getattr(np.random, name)(own().randint(2**31) if seed is None else seed)
        if name == "seed":
            return lambda seed=None: own().seed(own().randint(2**31) if seed is None else seed)
        drawn = not name.startswith("_") and hasattr(np.random.RandomState, name)
        return getattr(own() if drawn else np.random, name)

    module = ModuleType("numpy.random")
    vars(module)["__getattr__"] = attribute
    return module
