"""What coevo remembers for its user, outside any run: whom they trust, and the secret parts of their runs' settings."""

import contextlib
import json
from pathlib import Path

import platformdirs

from coevo.config.files import writing
from coevo.records import Row, digest

_unsaved: set[Path] = set()  # marks for which the folder could not be written; they last as long as this process


def folder() -> Path:
    return platformdirs.user_state_path("coevo")


def mark(kind: str, *what: object, surely: bool = False) -> None:
    """A run must not fail over this, so a mark that cannot be saved raises only if `surely`."""
    path = folder() / kind / digest(*what)
    try:
        _save(path, b"")
    except OSError:
        if surely:
            with writing(path):
                raise
        _unsaved.add(path)


def unmark(kind: str, *what: object) -> None:
    path = folder() / kind / digest(*what)
    _unsaved.discard(path)
    with writing(path):
        path.unlink(missing_ok=True)


def is_marked(kind: str, *what: object) -> bool:
    path = folder() / kind / digest(*what)
    with contextlib.suppress(OSError):
        return path in _unsaved or path.exists()
    return False


def seal(content: Row) -> str:
    """Store it encrypted, and return the key. Neither that key nor this folder gives it away by itself."""
    from cryptography.fernet import Fernet

    key = Fernet.generate_key().decode()
    with contextlib.suppress(OSError):  # then a resume asks for it again
        _save(folder() / "sealed" / digest(key), Fernet(key).encrypt(json.dumps(content).encode()))
    return key


def unseal(key: str) -> Row | None:
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return dict(json.loads(Fernet(key).decrypt((folder() / "sealed" / digest(key)).read_bytes())))
    except (OSError, ValueError, InvalidToken):
        return None


def _save(path: Path, data: bytes) -> None:
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
