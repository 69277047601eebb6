"""Multi-objective co-evolution of LLM-written programs.

`__init__.pyi` lists the public names. They load on first use, which keeps start-up quick.
"""

import importlib

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "analysis":  # not in the stub, or `from coevo import *` would import it
        return importlib.import_module("coevo.analysis")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("coevo")
    return _load(name)
