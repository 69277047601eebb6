"""Inside an environment's process: making an instance with some arguments, and telling what it is made of."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import gymnasium


def made_with(create: Callable[..., Any], arguments: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """An instance, and those of the arguments that its constructor has refused, which are set as attributes.

    Only a call can tell what a constructor takes, since it may pass its keywords on.
    """
    taken = dict(arguments)
    attributes = {}
    while True:
        try:
            env = create(**taken)
            break
        except TypeError as error:
            refused = [name for name in taken if f"unexpected keyword argument '{name}'" in str(error)]
            if not refused:
                raise
            attributes[refused[0]] = taken.pop(refused[0])
    for name, value in attributes.items():
        if not hasattr(env.unwrapped, name):
            owner = type(env.unwrapped).__name__
            raise TypeError(f"{name} is neither an argument of the constructor of {owner}, nor an attribute")
        setattr(env.unwrapped, name, value)
    return env, attributes


def require_kept(env: Any, attributes: Mapping[str, Any]) -> None:
    """After a reset, raise ValueError if that has overwritten one of the attributes that were set."""
    for name, value in attributes.items():
        if _plain(getattr(env.unwrapped, name)) != value:
            raise ValueError(f"reset overwrites the attribute {name}, so setting it would change nothing")


def defaults_of(env: Any) -> dict[str, Any]:
    """The constructor's default arguments as plain data; and the attributes that are numbers or text and are none."""
    parameters = inspect.signature(type(env)).parameters
    attributes = {name: getattr(type(env), name) for name in dir(type(env))} | vars(env)
    values = {
        name: value
        for name, value in attributes.items()
        if isinstance(value, int | float | str) and not name.startswith("_") and name not in parameters
    }
    values |= {name: parameter.default for name, parameter in parameters.items()}
    defaults = {}
    for name, value in values.items():
        with suppress(TypeError, ValueError, AttributeError):  # it has none, or none that a program could write
            defaults[name] = _plain(value)
    return defaults


def inherited_sources(env: Any) -> list[str]:
    """The texts of an instance's classes, but for gymnasium's base and those that its own program defines."""
    sources = []
    for base in type(env).__mro__:
        if issubclass(base, gymnasium.Env) and base is not gymnasium.Env and base.__module__ != "program":
            with suppress(OSError, TypeError):  # it is compiled
                sources.append(inspect.getsource(base))
    return sources


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))
