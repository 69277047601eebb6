"""Reading a program from disk, where it is a file or a folder."""

import ast
import codecs
import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coevo.config.copies import MAX_FILES, walk
from coevo.config.files import read_text, suggestion
from coevo.errors import BadInput, Invalid
from coevo.records import Brief, pack, unpack
from coevo.variation.brief import check_source
from coevo.variation.syntax import MAX_CHARACTERS, parse

_MAX_BYTES = 4 * MAX_CHARACTERS  # a character takes at most four bytes of UTF-8


@dataclass(frozen=True)
class Seed:
    """A program of the user's: the seed of a search, a baseline, or a live program.

    Attributes:
        file: Its name. A folder's ends in a slash.
        source: Its text, or for a folder the bundle of the files that may change.
        fixed: The paths of a folder's other files, by their names in it.
    """

    file: str
    source: str
    fixed: Mapping[str, str]

    @classmethod
    def read(cls, path: Path, what: str, fixed: Sequence[str] = ()) -> "Seed":
        """Read a program.

        Args:
            path: Its file or folder.
            what: What to call it in an error, such as "the seed".
            fixed: Patterns for a folder's files that may not change. Binary files never may.

        Raises:
            BadInput: It cannot be read, is too large, or has nothing that may change.
        """
        if not path.is_dir():
            return cls(path.name, read_text(path, what), {})
        texts = {}
        fixed_files = {}
        for count, file in enumerate(walk(path)):
            if count >= MAX_FILES:
                raise BadInput(f"{what} {path} has more than {MAX_FILES:,} files")
            name = file.relative_to(path).as_posix()
            if any(_matches(name, pattern) for pattern in fixed) or not name.isprintable() or not _is_text(file):
                fixed_files[name] = str(file)
            else:
                texts[name] = read_text(file, what)
        if not texts:
            raise BadInput(f"{what} {path} holds no text file that may change")
        source = pack(texts)
        if len(source) > MAX_CHARACTERS:
            longest = max(texts, key=lambda name: len(texts[name]))
            raise BadInput(
                f"{what} {path} has more than {MAX_CHARACTERS:,} characters; list the files that need not change, "
                f"such as {longest}, as `fixed`"
            )
        return cls(f"{path.resolve().name}/", source, fixed_files)

    def check(self, main: str | None, fixed: Sequence[str], table: str, trusted: Path, path: Path) -> str:
        """Check the settings that describe a folder, and find its main file.

        Args:
            main: The setting `main`.
            fixed: The setting `fixed`.
            table: The table that these settings are in, for errors.
            trusted: The evaluator's file, which must not lie in the folder.
            path: Where the seed was read from.

        Returns:
            The file that `main` names, else main.py, else the only Python file that may change, else "".

        Raises:
            BadInput: A setting does not fit the seed.
        """
        if not self.file.endswith("/"):
            if main or fixed:
                raise BadInput(f"{table}.main and {table}.fixed apply only to a seed that is a folder")
            return ""
        if trusted.resolve().is_relative_to(path.resolve()):
            raise BadInput(f"{trusted} is inside the seed {path}, where candidates would read it; move it out")
        names = list(unpack(self.source))
        for pattern in fixed:
            if not any(_matches(name, pattern) for name in self.fixed):
                raise BadInput(f"{table}.fixed: {pattern!r} matches no file in {path}{suggestion(pattern, names)}")

        evolving_modules = [name for name in names if name.endswith(".py")]
        modules = evolving_modules + [name for name in self.fixed if name.endswith(".py")]
        if main:
            if main not in modules:
                raise BadInput(f"{table}.main: {path} has no Python file {main!r}{suggestion(main, modules)}")
            return main
        if "main.py" in modules:
            return "main.py"
        return evolving_modules[0] if len(evolving_modules) == 1 else ""


def classes_of(brief: Brief, what: str) -> frozenset[str]:
    """The names of the classes that a seed defines at the top level.

    Args:
        brief: It holds the seed.
        what: What to call the seed in an error.

    Raises:
        BadInput: The seed's syntax or imports are wrong.
    """
    try:
        check_source(brief, brief.seed)
    except Invalid as rejection:
        raise BadInput(f"{what} is invalid: {rejection.reason}") from None
    modules = [parse(text) for name, text in brief.files(brief.seed).items() if name.endswith(".py")]
    return frozenset(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))


def _matches(name: str, pattern: str) -> bool:
    """A pattern is a glob, or the name of a folder."""
    return fnmatch.fnmatchcase(name, pattern) or name.startswith(f"{pattern.rstrip('/')}/")


def _is_text(file: Path) -> bool:
    with file.open("rb") as handle:
        start = handle.read(_MAX_BYTES)
    decoder = codecs.getincrementaldecoder("utf-8")()  # the start of a longer file may end within a character
    try:
        return "\0" not in decoder.decode(start, final=len(start) < _MAX_BYTES)
    except UnicodeDecodeError:
        return False
