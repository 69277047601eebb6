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

from coevo.sandbox import FILE, OUT_OF_TIME, Channel, explain, load


def build_levels(
    channel: Channel, source: str, seeds: Sequence[int], names: Mapping[str, Any], seconds: float, salt: int
) -> None:
    """Send the levels that were built, each as JSON, and the reason why the next one failed, or None.

    Args:
        channel: The way to the trusted process.
        source: A program that defines `build(rng)`.
        seeds: One level is built for each.
        names: The program's globals. If they hold a class `Level`, it must build one. If not, it builds plain data.
        seconds: The CPU time for all the levels together.
        salt: The seed of the global random generators.
    """
    levels: list[str] = []

    def answer(reason: str | None) -> None:
        channel.send(json.dumps([levels, reason]).encode())

    add_salt(salt)
    signal.signal(signal.SIGPROF, lambda *_: answer(OUT_OF_TIME))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    reason = None
    try:
        code = compile(source, FILE, "exec")
        refuse_clock(source)
        for seed in seeds:
            build = load(code, "build", names, no_clock)
            level = build(np.random.default_rng(seed))
            levels.append(_as_json(level, names.get("Level")))
    except BaseException as error:  # noqa: BLE001 (whatever it is, it is the reason for rejection)
        reason = explain(error, source)
    answer(reason)


def _as_json(level: Any, level_class: Any) -> str:
    if level_class is not None:
        if not isinstance(level, level_class):
            raise TypeError(f"build must return a Level, not {type(level).__name__}")
        level = level._plain()
    return json.dumps(level, default=_numpy_to_list, allow_nan=False)


def _numpy_to_list(value: object) -> object:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a level is made of numbers, text, lists and dicts, not {type(value).__name__}")
    return value.tolist()


def add_salt(salt: int) -> None:
    """Seed the global generators. A second run has another salt, so drawing from them shows as a difference."""
    random.seed(salt)
    np.random.seed(salt)  # noqa: NPY002


def refuse_clock(source: str) -> None:
    """Raise RuntimeError if a program could read the clock through numpy, where `no_clock` does not reach."""
    if "datetime64" in source:
        raise RuntimeError("datetime64 can read the clock; an episode may depend on its seed alone")


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise RuntimeError(f"{name} uses the clock; an episode may depend on its seed alone")

    return refuse


@cache
def no_clock(name: str) -> ModuleType | None:
    """For the name `time` or `datetime`, a copy of that module in which reading the clock raises. For others, None.

    Two runs in the same second would agree, so comparing them cannot be trusted to find the clock.
    """
    if name not in ("time", "datetime"):
        return None
    module = ModuleType(name)
    members = vars(module)
    members.update(vars(time if name == "time" else datetime))
    for key, value in members.items():
        if key in ("date", "datetime"):
            refused = {method: _refusal(f"{key}.{method}") for method in ("now", "today", "utcnow")}
            members[key] = type(key, (value,), refused)
        elif name == "time" and re.search("time(_ns)?$|monotonic|perf_counter", key):
            members[key] = _refusal(f"time.{key}")
    return module
