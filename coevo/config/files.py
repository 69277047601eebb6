"""Reading and finding the files that users name."""

import codecs
import difflib
import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from coevo.errors import BadInput, RunFailed

MAX_MB = 100
DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)  # no fault of the input


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message, such as "; did you mean 'rounds'?", or nothing if no known word is near.

    Args:
        word: What the user wrote.
        known: What would have been right.
    """
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def read_text(path: Path, what: str) -> str:
    """A file's text, whatever its byte order mark and line ends.

    Args:
        path: The file.
        what: What messages call it, such as "the seed".

    Raises:
        BadInput: It is missing, unreadable, too large or not text.
    """
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MB * 2**20 + 1)
    except FileNotFoundError:
        raise BadInput(f"{what} {_missing(path)}") from None
    except OSError as error:
        raise BadInput(f"cannot read {what} {path}: {error.strerror}") from None
    if len(data) > MAX_MB * 2**20:
        raise BadInput(f"{what} {path} is larger than the limit of {MAX_MB} MB")
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf_16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{what} {path} is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def writing(what: object) -> Iterator[None]:
    """Turn an OSError in the block into one of our errors.

    Args:
        what: What is being written, for the message if the error names no file.

    Raises:
        RunFailed: The disk is full or failing.
        BadInput: The place cannot be written for another reason.
    """
    try:
        yield
    except OSError as error:
        kind = RunFailed if error.errno in DISK_TROUBLE else BadInput
        raise kind(f"cannot write {error.filename or what}: {error.strerror or error}") from None


def linked(files: Sequence[Path], home: Path | None, setting: str, taken: Sequence[str] = ()) -> dict[str, str]:
    """The paths of some files, by the names of the links to them in a program's scratch folder.

    Args:
        files: Files or folders that the program may read.
        home: A file below this folder keeps its path from there, and any other only its name.
        setting: The key that names them, for messages.
        taken: The names that the scratch folder has already.

    Raises:
        BadInput: One is missing, is `home` itself, or would be in another's way.
    """
    links: dict[str, str] = {}
    for file in files:
        if not file.exists():
            raise BadInput(f"{setting}: {_missing(file)}")
        plain = Path(os.path.normpath(file))
        name = plain.relative_to(home) if home and plain.is_relative_to(home) else Path(plain.name)
        if not name.parts:
            raise BadInput(f"{setting}: its own folder would show the evaluator to candidates; name the files in it")
        for other in (*taken, *links):
            if name.is_relative_to(other) or Path(other).is_relative_to(name):
                raise BadInput(f"{setting}: {name} and {other} would be in each other's way in the scratch folder")
        links[str(name)] = str(plain)
    return links


def _missing(path: Path) -> str:
    beside = [other.name for other in path.parent.glob("*")]
    return f"{path} does not exist{suggestion(path.name, beside)}"
