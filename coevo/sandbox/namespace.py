"""Loading a program in a confined child: fresh globals, and private copies of the modules that keep random state.

An exported meta-policy holds a copy of this file, so it imports only the standard library and numpy.
"""

import builtins
import random
import sys
from collections.abc import Callable, Mapping
from functools import cache
from types import CodeType, ModuleType
from typing import Any

import numpy as np

FILE = "<program>"  # the file name that a program is compiled with, by which its frames are recognised
NO_FUNCTION = "the program defines no function"
Modules = Callable[[str], ModuleType | None]  # a stand-in for the module of that name, or None for the real one
# Copied before the fork: in a child, each built-in's reference count would cost a page of memory to be copied.
_spare_builtins = [dict(vars(builtins))]


def execute(code: CodeType, names: Mapping[str, object], modules: Modules) -> dict[str, Any]:
    """Run a program's top level in new globals.

    Args:
        code: The compiled program.
        names: What it finds in its globals.
        modules: The stand-ins that its imports get.

    Returns:
        Its globals.
    """

    def importer(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        real = __import__(name, globals, locals, fromlist, level)
        return modules(real.__name__) or real

    if "program" not in sys.modules:
        sys.modules["program"] = ModuleType("program")  # dataclasses look up the module of their class
    private_builtins = _spare_builtins.pop() if _spare_builtins else dict(vars(builtins))
    private_builtins["__import__"] = importer
    program_globals = {"__file__": "program.py", **names, "__name__": "program", "__builtins__": private_builtins}
    exec(code, program_globals)
    return program_globals


def load(code: CodeType, entry: str, names: Mapping[str, object], modules: Modules) -> Any:
    """Run a program's top level as `execute` does, and return its function named `entry`.

    Raises:
        NameError: It defines no such function.
    """
    function = execute(code, names, modules).get(entry)
    if not callable(function):
        raise NameError(f"{NO_FUNCTION} {entry}")
    return function


def seeded_modules(seed: int) -> Modules:
    """Stand-ins for `random` and `numpy.random`, so that an episode's draws depend on its `seed` and nothing else."""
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
    """A `random` whose functions use one generator. Whatever would be seeded by the system is seeded from that too."""
    generator = random.Random(f"policy {seed}")

    class Random(random.Random):
        def __init__(self, x: Any = None) -> None:
            super().__init__(generator.getrandbits(64) if x is None else x)

    def reseed(a: Any = None, version: int = 2) -> None:
        generator.seed(generator.getrandbits(64) if a is None else a, version)

    methods = {name: getattr(generator, name) for name in random.__all__ if hasattr(generator, name)}
    return _copy(random, {**methods, "Random": Random, "seed": reseed})


def _seeded_numpy_random(seed: int) -> ModuleType:
    """The same for `numpy.random`."""

    @cache
    def generator() -> np.random.RandomState:  # made on first use: most programs import numpy and draw nothing
        return np.random.RandomState(np.random.MT19937([seed, 1]))

    def given_or_drawn(given: Any) -> Any:
        return generator().randint(2**31) if given is None else given

    def attribute(name: str) -> Any:
        if name in ("default_rng", "RandomState"):
            return lambda seed=None: getattr(np.random, name)(given_or_drawn(seed))
        if name == "seed":
            return lambda seed=None: generator().seed(given_or_drawn(seed))
        if not name.startswith("_") and hasattr(np.random.RandomState, name):
            return getattr(generator(), name)
        return getattr(np.random, name)

    module = ModuleType("numpy.random")
    vars(module)["__getattr__"] = attribute
    return module
