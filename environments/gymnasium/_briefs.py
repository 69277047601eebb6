"""What each side is told, and starts from."""

import inspect
from contextlib import suppress
from typing import Any

import jinja2

from coevo.records import Brief, Role

from ..levels.codec import space_of
from ..levels.simulated import text_of
from ._options import Options, in_words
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

    drawing = f"def build(rng):\n    return {options.first_values(hello.defaults)!r}\n"
    seed, entry = (drawing, "build") if options.parameters else (own.source, own.name)
    return {
        "policy": Brief(told("policy"), f"def act(obs):\n    return {_plain(idle)!r}\n", "act"),
        "environment": Brief(told("environment"), seed, entry, interface=frozenset([WITNESS])),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, tuple) else getattr(value, "tolist", lambda: value)()
