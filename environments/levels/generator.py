"""Running a generator, inside the confined child."""

import datetime
import json
import random
import re
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from coevo.sandbox.channel import Channel
from coevo.sandbox.faults import explain
from coevo.sandbox.namespace import FILE, load
from coevo.sandbox.usage import OUT_OF_TIME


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
        raise RuntimeError("datetime64 can read the clock; an episode may depend on its seed alone")


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise RuntimeError(f"{name} uses the clock; an episode may depend on its seed alone")

    return refuse


@cache
def no_clock(name: str) -> ModuleType | None:
    """Two runs in the same second would agree, so comparing them cannot be trusted to find the clock."""
    if name not in ("time", "datetime"):
        return None
    module = ModuleType(name)
    vars(module).update(vars(time if name == "time" else datetime))
    for key, value in vars(module).items():
        if key in ("date", "datetime"):
            refused = {method: _refusal(f"{key}.{method}") for method in ("now", "today", "utcnow")}
            vars(module)[key] = type(key, (value,), refused)
        elif name == "time" and re.search("time(_ns)?$|monotonic|perf_counter", key):
            vars(module)[key] = _refusal(f"time.{key}")
    return module
