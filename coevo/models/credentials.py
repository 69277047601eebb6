"""Where a model's requests go, and which secrets go with them: only those that the user has approved for that host."""

import ipaddress
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from coevo.config import home as _home
from coevo.config import secrets as _secrets
from coevo.config.layers import Layer, table
from coevo.config.settings import Model
from coevo.errors import BadInput

_OPENAI, _USUAL_KEY = "https://api.openai.com/v1", "OPENAI_API_KEY"
FROM_A_FILE = "COEVO_OVERRIDES_FROM_A_FILE"  # a sweep sets this variable where its file, and not the user, chose them


@dataclass(frozen=True)
class Credentials:
    """All that a client may send. It takes no address, key or header from the environment by itself."""

    base_url: str = field(repr=False)
    key: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    advice: str = ""  # what to do if the server refuses them
    secrets: Sequence[str] = field(default=(), repr=False)
    usual: bool = False  # whether it is the server that the environment's other OPENAI_ variables are for

    def hide_in_reply(self, text: str) -> str:
        """A reply is data, so only what is surely a key goes."""
        for secret in _secrets.telling([self.key, *self.headers.values(), *_secrets.in_address(self.base_url)]):
            text = text.replace(secret, "[key]")
        return text

    def hide(self, text: str) -> str:
        """Servers quote a wrong key back."""
        for secret in (*self.secrets, self.key, *self.headers.values()):
            if len(secret) >= _secrets.SHORTEST:
                text = text.replace(secret, "[key]")
        return text


def credentials_for(model: Model, say: Callable[[str], None]) -> Credentials:
    """Raises BadInput if the model cannot be called."""
    address, secrets = _address_of(model), _secrets.values(model)
    host = origin(address)
    given = {name: _value(name) for name in (model.key_variable, *model.headers.values())}
    if address == _OPENAI and not (model.base_url or any(given.values())):
        raise BadInput(
            f"the model {model.name!r} needs {model.key_variable}, or --base-url for a server of your own "
            "(offline, manual and local need neither)"
        )
    if unset := [name for name in model.headers.values() if not given[name]]:
        raise BadInput(f"model.headers takes a value from the environment variable {unset[0]}, which is not set")
    refused = [name for name, value in given.items() if value and not _is_approved(host, name)]
    approval = " ".join(["coevo trust", host, *(f"--key {name}" for name in refused)])
    if refused and not _is_loopback(host):
        raise BadInput(
            f"the settings would send {' and '.join(refused)} to {host}, which you have not approved. "
            f"If that is what you want, run this once: {approval}"
        )
    advice = f"check {model.key_variable}"
    if refused:
        advice = f"{' and '.join(refused)} is not sent to {host} until you run: {approval}"
        say(f"Note: {advice}")
    allowed = given | dict.fromkeys(refused, "")
    headers = {header: allowed[name] for header, name in model.headers.items() if allowed[name]}
    return Credentials(address, allowed[model.key_variable], headers, advice, secrets, _is_usual(host))


def approve(address: str, variable: str, surely: bool = False) -> None:
    _home.mark("hosts", origin(address), variable, surely=surely)


def revoke(address: str, variable: str) -> None:
    _home.unmark("hosts", origin(address), variable)


def approve_named(model: Model, given: Layer) -> None:
    """To name a server in the overrides, or a key for one's usual server, is to approve it."""
    if os.environ.get(FROM_A_FILE):
        return
    own = table(given, "model")
    tables = [own, *own.get("ensemble", ())]
    addresses = {named.get("base_url") for named in tables} - {None}
    variables = {name for named in tables for name in (named.get("key_variable"), *table(named, "headers").values())}
    for member, _ in model.members():
        for name in (member.key_variable, *member.headers.values()):
            if member.base_url in addresses or (member.base_url is None and name in variables):
                approve(_address_of(member), name)


def origin(address: str) -> str:
    """Its scheme, host and port. Raises BadInput if it is no web address."""
    try:
        parts = urlsplit(address)
        usual = {"http": 80, "https": 443}[parts.scheme]
        # Parsers disagree on where the host is in an address with such characters.
        if not parts.hostname or parts.port == 0 or "\\" in parts.netloc or not address.isprintable():
            raise ValueError(address)
    except (ValueError, KeyError):
        shown = address.partition("?")[0].rpartition("@")[2]
        raise BadInput(f"the base URL {shown!r} should look like http://localhost:8000/v1") from None
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}" + ("" if parts.port in (None, usual) else f":{parts.port}")


def _address_of(model: Model) -> str:
    return model.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI


def _value(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise BadInput(f"{variable} holds a character that no key has; copy it again")
    return value


def _is_approved(host: str, variable: str) -> bool:
    return (variable == _USUAL_KEY and _is_usual(host)) or _home.is_marked("hosts", host, variable)


def _is_usual(host: str) -> bool:
    """OPENAI_API_KEY is for the server in OPENAI_BASE_URL, or without that for OpenAI's."""
    return host == origin(_address_of(Model()))


def _is_loopback(host: str) -> bool:
    name = urlsplit(host).hostname or ""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
