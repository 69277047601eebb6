"""What coevo remembers for its user, outside any run: whom they trust, and the secret parts of their runs' settings."""

import contextlib
import json
from pathlib import Path

import platformdirs

from coevo.config.files import writing
from coevo.records import Row, digest

_unsaved: set[Path] = set()  # marks for which the folder could not be written; they last as long as this process


def folder() -> Path:
    """Where all this is kept."""
    return platformdirs.user_state_path("coevo")


def mark(kind: str, *what: object, surely: bool = False) -> None:
    """Remember a fact, as an empty file that is named by its hash.

    Args:
        kind: The folder for facts of this sort.
        what: The fact.
        surely: Whether to raise if it cannot be saved. A run must not fail over that, so by default the mark then lasts
            as long as this process.
    """
    path = folder() / kind / digest(*what)
    try:
        _save(path, b"")
    except OSError:
        if surely:
            with writing(path):
                raise
        _unsaved.add(path)


def unmark(kind: str, *what: object) -> None:
    """Forget what `mark` has remembered for the same `kind` and `what`."""
    path = folder() / kind / digest(*what)
    _unsaved.discard(path)
    with writing(path):
        path.unlink(missing_ok=True)


def is_marked(kind: str, *what: object) -> bool:
    """Whether `mark` has been called with the same `kind` and `what`."""
    path = folder() / kind / digest(*what)
    with contextlib.suppress(OSError):
        return path in _unsaved or path.exists()
    return False


def seal(content: Row) -> str:
    """Store `content` encrypted, and return the key. Neither that key nor this folder gives it away by itself."""
    from cryptography.fernet import Fernet

    key = Fernet.generate_key().decode()
    with contextlib.suppress(OSError):  # then a resume asks for it again
        _save(folder() / "sealed" / digest(key), Fernet(key).encrypt(json.dumps(content).encode()))
    return key


def unseal(key: str) -> Row | None:
    """What `seal` stored when it returned `key`, or None if that is not here."""
    from cryptography.fernet import Fernet, InvalidToken

    try:
        encrypted = (folder() / "sealed" / digest(key)).read_bytes()
        return dict(json.loads(Fernet(key).decrypt(encrypted)))
    except (OSError, ValueError, InvalidToken):
        return None


def _save(path: Path, data: bytes) -> None:
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
