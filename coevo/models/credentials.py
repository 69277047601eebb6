"""Where a model's requests go, and which secrets go with them: only those that the user has approved for that host.

An experiment file can name any server and any environment variable, so without approval it could steal a key.
"""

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

FROM_A_FILE = "COEVO_OVERRIDES_FROM_A_FILE"  # a sweep sets this variable where its file, and not the user, chose them
_OPENAI_URL = "https://api.openai.com/v1"
_DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Credentials:
    """All that a client may send. It takes no address, key or header from the environment by itself.

    Attributes:
        base_url: The server's address, which may itself hold a secret.
        key: The API key, or "".
        headers: Further headers, with their values.
        advice: What the user should do if the server refuses them.
        secrets: Further texts to keep out of messages.
        is_default_server: Whether this is the server that the environment's other OPENAI_ variables are for.
    """

    base_url: str = field(repr=False)
    key: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    advice: str = ""
    secrets: Sequence[str] = field(default=(), repr=False)
    is_default_server: bool = False

    def hide_in_reply(self, text: str) -> str:
        """Blank out what is surely a key, and no more, because a reply is data."""
        for secret in _secrets.telling([self.key, *self.headers.values(), *_secrets.in_address(self.base_url)]):
            text = text.replace(secret, "[key]")
        return text

    def hide(self, text: str) -> str:
        """Blank out every secret in an error message, since servers quote a wrong key back."""
        for secret in (*self.secrets, self.key, *self.headers.values()):
            if len(secret) >= _secrets.SHORTEST:
                text = text.replace(secret, "[key]")
        return text


def credentials_for(model: Model, say: Callable[[str], None]) -> Credentials:
    """Read a model's key and headers from the environment. A server on loopback is called without those not approved.

    Args:
        model: The model's settings.
        say: Shows a note to the user.

    Raises:
        BadInput: A variable is missing, or would be sent to another machine without approval.
    """
    address = _address_of(model)
    secrets = _secrets.values(model)
    host = origin(address)
    values = _read_variables(model, address)
    unapproved = [name for name, value in values.items() if value and not _is_approved(host, name)]
    advice = f"check {model.key_variable}"
    if unapproved:
        names = " and ".join(unapproved)
        command = " ".join(["coevo trust", host, *(f"--key {name}" for name in unapproved)])
        if not _is_loopback(host):
            raise BadInput(
                f"the settings would send {names} to {host}, which you have not approved. "
                f"If that is what you want, run this once: {command}"
            )
        advice = f"{names} is not sent to {host} until you run: {command}"
        say(f"Note: {advice}")
    allowed = values | dict.fromkeys(unapproved, "")
    headers = {header: allowed[name] for header, name in model.headers.items() if allowed[name]}
    return Credentials(address, allowed[model.key_variable], headers, advice, secrets, _is_default_server(host))


def approve(address: str, variable: str, surely: bool = False) -> None:
    """Remember that an environment variable may be sent to a server.

    Args:
        address: Any URL on that server.
        variable: The variable's name.
        surely: Whether it is an error if the approval cannot be saved.
    """
    _home.mark("hosts", origin(address), variable, surely=surely)


def revoke(address: str, variable: str) -> None:
    """Undo `approve` for the same server and variable."""
    _home.unmark("hosts", origin(address), variable)


def approve_named(model: Model, given: Layer) -> None:
    """Approve what the user has named in the overrides: a server, or a variable for the default server.

    Args:
        model: The model's final settings.
        given: The overrides, from the command line or the API.
    """
    if os.environ.get(FROM_A_FILE):
        return
    overrides = table(given, "model")
    named_addresses = set()
    named_variables = set()
    for settings in (overrides, *overrides.get("ensemble", ())):
        named_addresses.add(settings.get("base_url"))
        named_variables.add(settings.get("key_variable"))
        named_variables.update(table(settings, "headers").values())
    for member, _ in model.members():
        for variable in _variables_of(member):
            is_named = variable in named_variables if member.base_url is None else member.base_url in named_addresses
            if is_named:
                approve(_address_of(member), variable)


def origin(address: str) -> str:
    """A URL's scheme, host and port, such as http://localhost:8000. A scheme's default port is left out.

    Raises:
        BadInput: It is no web address.
    """
    try:
        parts = urlsplit(address)
        default_port = _DEFAULT_PORTS[parts.scheme]
        # Parsers disagree on where the host is in an address with such characters.
        is_ambiguous = "\\" in parts.netloc or not address.isprintable()
        if not parts.hostname or parts.port == 0 or is_ambiguous:
            raise ValueError(address)
    except (ValueError, KeyError):
        without_secrets = address.partition("?")[0].rpartition("@")[2]
        raise BadInput(f"the base URL {without_secrets!r} should look like http://localhost:8000/v1") from None
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    if parts.port in (None, default_port):
        return f"{parts.scheme}://{host}"
    return f"{parts.scheme}://{host}:{parts.port}"


def _address_of(model: Model) -> str:
    return model.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL


def _variables_of(model: Model) -> list[str]:
    return [model.key_variable, *model.headers.values()]


def _read_variables(model: Model, address: str) -> dict[str, str]:
    """The values of the environment variables that the model's settings name. Only the key's may be empty."""
    values = {name: _read_variable(name) for name in _variables_of(model)}
    if address == _OPENAI_URL and not model.base_url and not any(values.values()):
        raise BadInput(
            f"the model {model.name!r} needs {model.key_variable}, or --base-url for a server of your own "
            "(offline, manual and local need neither)"
        )
    for name in model.headers.values():
        if not values[name]:
            raise BadInput(f"model.headers takes a value from the environment variable {name}, which is not set")
    return values


def _read_variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise BadInput(f"{name} holds a character that no key has; copy it again")
    return value


def _is_approved(host: str, variable: str) -> bool:
    if variable == _DEFAULT_KEY_VARIABLE and _is_default_server(host):
        return True
    return _home.is_marked("hosts", host, variable)


def _is_default_server(host: str) -> bool:
    """Whether it is the one that OPENAI_API_KEY is for: the server in OPENAI_BASE_URL, or without that OpenAI's."""
    return host == origin(_address_of(Model()))


def _is_loopback(host: str) -> bool:
    name = urlsplit(host).hostname or ""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
