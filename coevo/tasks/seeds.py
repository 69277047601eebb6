"""Reading a program from disk: a file, or a folder."""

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


@dataclass(frozen=True)
class Seed:
    file: str  # its name; a folder's ends in a slash
    source: str
    fixed: Mapping[str, str]  # a folder's files that cannot change: name -> path

    @classmethod
    def read(cls, path: Path, what: str, fixed: Sequence[str] = ()) -> "Seed":
        """Binary files and those that match a pattern of `fixed` stay out of a folder's source."""
        if not path.is_dir():
            return cls(path.name, read_text(path, what), {})
        texts, kept = {}, {}
        for count, file in enumerate(walk(path)):
            if count >= MAX_FILES:
                raise BadInput(f"{what} {path} has more than {MAX_FILES:,} files")
            name = file.relative_to(path).as_posix()
            if matching(name, fixed) or not (name.isprintable() and _is_text(file)):
                kept[name] = str(file)
            else:
                texts[name] = read_text(file, what)
        if not texts:
            raise BadInput(f"{what} {path} holds no text file that may change")
        if len(source := pack(texts)) > MAX_CHARACTERS:
            raise BadInput(
                f"{what} {path} has more than {MAX_CHARACTERS:,} characters; list the files that need not change, "
                f"such as {max(texts, key=lambda name: len(texts[name]))}, as `fixed`"
            )
        return cls(f"{path.resolve().name}/", source, kept)

    def check(self, main: str | None, fixed: Sequence[str], table: str, trusted: Path, path: Path) -> str:
        """Returns a folder's main file: the one named, else main.py, else its only Python file, else none."""
        if not self.file.endswith("/"):
            if main or fixed:
                raise BadInput(f"{table}.main and {table}.fixed apply only to a seed that is a folder")
            return ""
        names = list(unpack(self.source))
        if trusted.resolve().is_relative_to(path.resolve()):
            raise BadInput(f"{trusted} is inside the seed {path}, where candidates would read it; move it out")
        for pattern in (pattern for pattern in fixed if not any(matching(name, [pattern]) for name in self.fixed)):
            raise BadInput(f"{table}.fixed: {pattern!r} matches no file in {path}{suggestion(pattern, names)}")
        python = [name for name in names if name.endswith(".py")]
        if main and main not in (known := [*python, *(name for name in self.fixed if name.endswith(".py"))]):
            raise BadInput(f"{table}.main: {path} has no Python file {main!r}{suggestion(main, known)}")
        return main or ("main.py" if "main.py" in (*python, *self.fixed) else python[0] if len(python) == 1 else "")


def matching(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, p) or name.startswith(f"{p.rstrip('/')}/") for p in patterns)


def classes_of(brief: Brief, what: str) -> frozenset[str]:
    """Those that the seed defines. Raises BadInput if it does not pass the gates that run nothing."""
    try:
        check_source(brief, brief.seed)
    except Invalid as rejection:
        raise BadInput(f"{what} is invalid: {rejection.reason}") from None
    texts = [text for name, text in brief.files(brief.seed).items() if name.endswith(".py")]
    return frozenset(node.name for text in texts for node in parse(text).body if isinstance(node, ast.ClassDef))


def _is_text(file: Path) -> bool:
    with file.open("rb") as handle:
        data = handle.read(4 * MAX_CHARACTERS)
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(data, len(data) < 4 * MAX_CHARACTERS)
    except UnicodeDecodeError:
        return False
