"""What each side is told, and starts from."""

import ast
import inspect
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jinja2

from coevo.records import Brief, Role

from ..levels.codec import space_of
from ..levels.simulated import text_of
from ._level import Level
from ._options import Options, rule_text
from ._process import Interface
from ._programs import WITNESS
from ._scoring import Scoring


def briefs(
    options: Options, original: Level, bases: Sequence[str], interface: Interface, scoring: Scoring, idle: Any
) -> dict[Role, Brief]:
    """Each side's brief.

    Args:
        options: The domain's options.
        original: The user's environment.
        bases: The texts of the classes that it inherits from.
        interface: Its spaces and defaults.
        scoring: The range, and the user's function, whose source is shown if it can be found.
        idle: The action that the seed policy always takes.
    """
    score_source = ""
    with suppress(OSError, TypeError):
        score_source = inspect.getsource(scoring.score.function)
    facts = {  # under the names that the templates use
        "options": options,
        "own": original,
        "inherited": "\n\n\n".join(map(_dynamics, bases)),
        "scoring": score_source,
        "scale": scoring.scale,
        "observations": space_of(interface.observations),
        "actions": space_of(interface.actions),
        "parameters": {name: rule_text(rule) for name, rule in (options.parameters or {}).items()},
    }

    def rules(role: Role) -> str:
        template = text_of(__package__, f"{role}.md") + "\n" + text_of(__package__, "rules.md")
        return jinja2.Environment(trim_blocks=True).from_string(template).render(facts, role=role)

    if options.parameters:
        seed = f"def build(rng):\n    return {options.first_values(interface.defaults)!r}\n"
        entry = "build"
    else:
        seed = original.source
        entry = original.name
    return {
        "policy": Brief(rules("policy"), f"def act(obs):\n    return {_without_arrays(idle)!r}\n", "act"),
        "environment": Brief(rules("environment"), seed, entry, interface=frozenset([WITNESS])),
    }


def _dynamics(source: str) -> str:
    """A class without its docstrings and what only draws, which would crowd the rest out of a prompt."""
    tree = ast.parse(textwrap.dedent(source))
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            body = node.body[1:] if ast.get_docstring(node) else node.body
            node.body = [part for part in body if getattr(part, "name", "") not in ("render", "close")] or [ast.Pass()]
    return ast.unparse(tree)


def _without_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_without_arrays, value))
    return value.tolist() if hasattr(value, "tolist") else value
