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
_TELLING = 12  # characters. A shorter text may stand in a file or a reply by chance.
_PLAIN_SEGMENT = 15  # characters. A longer part of a URL's path may be a key.
_ADDRESS = "OPENAI_BASE_URL"
_WITHHELD = re.compile(r"\(withheld-[0-9a-f]{4}\)")
_PLAIN_PATH = re.compile(rf"(/[\w.-]{{0,{_PLAIN_SEGMENT}}})*")
# The parameters of `extra` whose texts are known to be no keys.
_CHOICES = ("effort", "reasoning_effort", "service_tier", "sort", "stop", "summary", "type", "verbosity")


def public(settings: Row) -> Row:
    """Plain `settings` with a mark in place of all that may be a secret. Different values get different marks."""
    if "model" not in settings:
        return settings
    return settings | {"model": _change_model(settings["model"], _mark)}


def withheld(settings: Row) -> list[str]:
    """The keys in plain `settings` whose values have such a mark in them."""
    model = settings["model"]
    return [f"model.{key}" for key in ("base_url", "extra", "ensemble") if _WITHHELD.search(str(model[key]))]


def variables(model: Model) -> set[str]:
    """The environment variables whose values go to the server of `model`, or of a member of its ensemble."""
    names = {"OPENAI_API_KEY"}
    for settings in (model, *(settings for settings, _ in model.members())):
        names.add(settings.key_variable)
        names.update(settings.headers.values())
    if in_address(os.environ.get(_ADDRESS, "")):
        names.add(_ADDRESS)
    return names


def values(model: Model) -> list[str]:
    """All that may be a secret of `model` or its ensemble, longest first."""
    found = [os.environ.get(name, "").strip() for name in variables(model)]
    found += in_address(os.environ.get(_ADDRESS, ""))
    _change_model(model.model_dump(), partial(_collect, found))
    return sorted({text for text in found if len(text) >= SHORTEST}, key=len, reverse=True)


def in_address(address: str) -> list[str]:
    """The parts of the URL `address` that may be secrets."""
    found: list[str] = []
    _change_address(address, partial(_collect, found))
    return found


def telling(secrets: Iterable[str]) -> list[str]:
    """Those of `secrets` that are long enough that a file or a reply would not hold one by chance."""
    return [secret for secret in secrets if len(secret) >= _TELLING]


def _collect(found: list[str], text: str) -> str:
    """Add the text to `found`, with the values in it if it is a query or a user and password. It stays unchanged."""
    query_values = [pair.rpartition("=")[2] for pair in text.split("&")]
    password = text.rpartition(":")[2]
    for part in (text, *query_values, password):
        found += [part, unquote(part)]
    return text


def _mark(text: str) -> str:
    return text if _WITHHELD.fullmatch(text) else f"(withheld-{digest(text)[:4]})"


def _change_model(model: Row, change: Callable[[str], str]) -> Row:
    """A copy of [model], or of a member, in which `change` has been applied to each text that may be a secret."""
    changed = dict(model)
    if model.get("base_url"):
        changed["base_url"] = _change_address(model["base_url"], change)
    if "extra" in model:
        changed["extra"] = _change_extra(model["extra"], change)
    if "ensemble" in model:
        changed["ensemble"] = [_change_model(member, change) for member in model["ensemble"]]
    return changed


def _change_address(address: str, change: Callable[[str], str]) -> str:
    try:
        scheme, place, path, query, fragment = urlsplit(address)
    except ValueError:
        return change(address)
    if not _PLAIN_PATH.fullmatch(path):
        path = "/".join(part if len(part) <= _PLAIN_SEGMENT else change(part) for part in path.split("/"))
    user, at, host = place.rpartition("@")
    if user:
        place = change(user) + at + host
    if query:
        query = change(query)
    if fragment:
        fragment = change(fragment)
    return urlunsplit((scheme, place, path, query, fragment))


def _change_extra(value: Any, change: Callable[[str], str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _change_extra(item, change, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_change_extra(item, change, name) for item in value]
    may_be_secret = isinstance(value, str) and len(value) >= SHORTEST and name not in _CHOICES
    return change(value) if may_be_secret else value
