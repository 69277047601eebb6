"""Where a model's requests go, and which secrets go with them."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from coevo._errors import BadInput
from coevo._settings import Model

_SHORTEST_SECRET = 12  # characters. Shorter keys are placeholders such as "none", and are common words.


@dataclass(frozen=True)
class Credentials:
    """All that a client may send. It takes no address, key or header from the environment by itself."""

    base_url: str
    key: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    advice: str = ""  # what to do if the server refuses them

    def hide(self, text: str) -> str:
        """Servers quote a wrong key back."""
        for secret in (self.key, *self.headers.values()):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        return text


def credentials_for(model: Model, say: Callable[[str], None]) -> Credentials:
    """Raises BadInput if the model cannot be called."""
    address = model.base_url or os.environ.get("OPENAI_BASE_URL") or None
    key = os.environ.get(model.key_variable, "").strip()
    if not (address or key):
        raise BadInput(
            f"the model {model.name!r} needs {model.key_variable}, or --base-url for a server of your own "
            "(offline, manual and local need neither)"
        )
    if address and not _is_web_address(address):
        raise BadInput(f"the base URL {address!r} should look like http://localhost:8000/v1")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{model.key_variable} holds a character that no key has; copy it again")
    headers = {name: os.environ.get(variable, "") for name, variable in model.headers.items()}
    return Credentials(address or "https://api.openai.com/v1", key, headers, f"check {model.key_variable}")


def _is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
