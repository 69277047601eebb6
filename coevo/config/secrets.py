"""The parts of [model] in which a key can stand. A run stores its settings without them."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit, urlunsplit

from coevo.config.settings import Model
from coevo.records import Row, digest

SHORTEST = 8  # characters. A shorter text is a word or a placeholder, such as "none".
_TELLING = 12
_ADDRESS = "OPENAI_BASE_URL"
_WITHHELD = re.compile(r"\(withheld-[0-9a-f]{4}\)")
_PLAIN_PATH = re.compile(r"(/[\w.-]{0,15})*")
# The parameters of `extra` whose texts are known to be no keys.
_CHOICES = ("effort", "reasoning_effort", "service_tier", "sort", "stop", "summary", "type", "verbosity")


def public(settings: Row) -> Row:
    """Settings in which a mark stands for each such part. Different values get different marks."""
    return settings | {"model": _with(settings["model"], _mark)} if "model" in settings else settings


def withheld(settings: Row) -> list[str]:
    """The settings in which a mark stands."""
    model = settings["model"]
    return [f"model.{key}" for key in ("base_url", "extra", "ensemble") if _WITHHELD.search(str(model[key]))]


def variables(model: Model) -> set[str]:
    """The environment variables whose values go to a server."""
    models = [model, *(own for own, _ in model.members())]
    names = {"OPENAI_API_KEY", *(name for own in models for name in (own.key_variable, *own.headers.values()))}
    return names | {_ADDRESS} if in_address(os.environ.get(_ADDRESS, "")) else names


def values(model: Model) -> list[str]:
    """All that may be a secret of these models', longest first."""
    found = [os.environ.get(name, "").strip() for name in variables(model)]
    found += in_address(os.environ.get(_ADDRESS, ""))
    _with(model.model_dump(), partial(_collect, found))
    return sorted({text for text in found if len(text) >= SHORTEST}, key=len, reverse=True)


def in_address(address: str) -> list[str]:
    found: list[str] = []
    _address(address, partial(_collect, found))
    return found


def telling(secrets: Iterable[str]) -> list[str]:
    """Those long enough that a file or a reply would not hold one by chance."""
    return [secret for secret in secrets if len(secret) >= _TELLING]


def _collect(found: list[str], text: str) -> str:
    """The text, and the values in it if it is a query or a user and password."""
    for part in (text, *(pair.rpartition("=")[2] for pair in text.split("&")), text.rpartition(":")[2]):
        found += [part, unquote(part)]
    return text


def _mark(text: str) -> str:
    return text if _WITHHELD.fullmatch(text) else f"(withheld-{digest(text)[:4]})"


def _with(model: Row, change: Callable[[str], str]) -> Row:
    changed = {
        "base_url": model.get("base_url") and _address(model["base_url"], change),
        "extra": _extra(model.get("extra"), change),
        "ensemble": [_with(member, change) for member in model.get("ensemble", ())],
    }
    return {key: changed.get(key, value) for key, value in model.items()}


def _address(address: str, change: Callable[[str], str]) -> str:
    try:
        scheme, place, path, query, fragment = urlsplit(address)
    except ValueError:
        return change(address)
    user, at, host = place.rpartition("@")
    if not _PLAIN_PATH.fullmatch(path):
        path = "/".join(part if len(part) <= 15 else change(part) for part in path.split("/"))
    parts = (scheme, (user and change(user)) + at + host, path, query and change(query), fragment and change(fragment))
    return urlunsplit(parts)


def _extra(value: Any, change: Callable[[str], str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _extra(item, change, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_extra(item, change, name) for item in value]
    return change(value) if isinstance(value, str) and len(value) >= SHORTEST and name not in _CHOICES else value
