"""Running a generator, inside the confined child."""

import json
import random
import signal
import time
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from coevo._sandbox.channel import Channel
from coevo._sandbox.namespace import FILE, explain, load
from coevo._sandbox.usage import OUT_OF_TIME


def build_levels(
    channel: Channel, source: str, seeds: Sequence[int], names: Mapping[str, Any], seconds: float, salt: int
) -> None:
    """Send one level for each seed, or in its place the reason why there is none.

    If `names`, the program's globals, hold a class `Level`, it must build one. If not, it builds plain data.
    """
    add_salt(salt)
    signal.signal(signal.SIGPROF, lambda *_: channel.send(json.dumps([levels, OUT_OF_TIME]).encode()))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    levels: list[str] = []
    reason = None
    try:
        code = compile(source, FILE, "exec")
        refuse_clock(source)
        for seed in seeds:
            level = load(code, "build", names, no_clock)(np.random.default_rng(seed))
            if not isinstance(level, names.get("Level", object)):
                raise TypeError(f"build must return a Level, not {type(level).__name__}")
            levels.append(json.dumps(level._plain() if "Level" in names else level, default=_plain, allow_nan=False))
    except BaseException as error:  # noqa: BLE001 (whatever it is, it is the reason for rejection)
        reason = explain(error, source)
    channel.send(json.dumps([levels, reason]).encode())


def _plain(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a level is made of numbers, text, lists and dicts, not {type(value).__name__}")
    return value.tolist()


def add_salt(salt: int) -> None:
    """A second run has another salt, so drawing from a global generator shows as a difference."""
    random.seed(salt)
    np.random.seed(salt)  # noqa: NPY002


def refuse_clock(source: str) -> None:
    if "datetime64" in source:
        raise RuntimeError("datetime64 can read the clock; a level may depend on its seed alone")


class _Clock(ModuleType):
    sleep = staticmethod(time.sleep)  # drawing code often has it

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise RuntimeError(f"{self.__name__}.{name} uses the clock; a level may depend on its seed alone")


def no_clock(name: str) -> ModuleType | None:
    """Two runs in the same second would agree, so comparing them cannot be trusted to find the clock."""
    return _Clock(name) if name in ("time", "datetime") else None
