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
    """The end of an error message: the nearest known word, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def read_text(path: Path, what: str) -> str:
    """A file's text, whatever its byte order mark and line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MB * 2**20 + 1)
    except FileNotFoundError:
        beside = [other.name for other in path.parent.glob("*")]
        raise BadInput(f"{what} {path} does not exist{suggestion(path.name, beside)}") from None
    except OSError as error:
        raise BadInput(f"cannot read {what} {path}: {error.strerror}") from None
    if len(data) > MAX_MB * 2**20:
        raise BadInput(f"{what} {path} is larger than the limit of {MAX_MB} MB")
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{what} {path} is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def writing(what: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = RunFailed if error.errno in DISK_TROUBLE else BadInput
        raise kind(f"cannot write {error.filename or what}: {error.strerror or error}") from None


def linked(files: Sequence[Path], home: Path | None, setting: str, taken: Sequence[str] = ()) -> dict[str, str]:
    """Files by their names in a program's working folder. One below `home` keeps its path, and any other its name."""
    named: dict[str, str] = {}
    for file in files:
        if not file.exists():
            beside = [other.name for other in file.parent.glob("*")]
            raise BadInput(f"{setting}: {file} does not exist{suggestion(file.name, beside)}")
        plain = Path(os.path.normpath(file))
        name = plain.relative_to(home) if home and plain.is_relative_to(home) else Path(plain.name)
        if not name.parts:
            raise BadInput(f"{setting}: its own folder would show the evaluator to candidates; name the files in it")
        if clash := [
            other for other in (*taken, *named) if name.is_relative_to(other) or Path(other).is_relative_to(name)
        ]:
            raise BadInput(f"{setting}: {name} and {clash[0]} would be in each other's way in the scratch folder")
        named[str(name)] = str(plain)
    return named
