"""What each side is told, and starts from."""

import inspect
import pprint
from contextlib import suppress
from typing import Any

import jinja2

from coevo._errors import BadInput
from coevo._records import Role
from coevo._variation.brief import Brief

from .._shared.codec import space_of
from .._shared.simulated import text_of
from ._options import Options, are_bounds, in_words
from ._programs import WITNESS
from ._simulator import Hello, Level


def briefs(options: Options, own: Level, hello: Hello, score: Any, idle: Any) -> dict[Role, Brief]:
    scoring = ""
    with suppress(OSError, TypeError):
        scoring = inspect.getsource(score)
    facts = {
        "options": options,
        "own": own,
        "scoring": scoring,
        "observations": space_of(hello.observations),
        "actions": space_of(hello.actions),
        "parameters": {name: in_words(rule) for name, rule in (options.parameters or {}).items()},
    }

    def told(role: Role) -> str:
        text = text_of(__package__, f"{role}.md") + "\n" + text_of(__package__, "rules.md")
        return jinja2.Environment(trim_blocks=True).from_string(text).render(facts, role=role)

    seed, entry = (_first_values(options, hello), "build") if options.parameters else (own.source, own.name)
    return {
        "policy": Brief(told("policy"), f"def act(obs):\n    return {_plain(idle)!r}\n", "act"),
        "environment": Brief(told("environment"), seed, entry, interface=frozenset([WITNESS])),
    }


def _starting(options: Options, defaults: dict[str, Any]) -> dict[str, Any]:
    """The user's arguments, or the constructor's defaults; failing those, or outside the bounds, a value within."""
    values = {}
    for name, rule in (options.parameters or {}).items():
        bounds: Any = rule
        value = (defaults | options.arguments).get(name)
        if are_bounds(rule):
            inside = type(value) in (int, float) and bounds[0] <= value <= bounds[1]
            values[name] = value if inside else (bounds[0] + bounds[1]) / 2
        elif rule or name in defaults | options.arguments:
            values[name] = value if not rule or value in rule else rule[0]
        else:
            raise BadInput(f"game.options.parameters: {name} needs bounds, or a first value in game.options.arguments")
    return values


def _first_values(options: Options, hello: Hello) -> str:
    values = pprint.pformat(_plain(_starting(options, hello.defaults)), sort_dicts=False, width=1000)
    return f"def build(rng):\n    return {values}\n"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, tuple) else getattr(value, "tolist", lambda: value)()
