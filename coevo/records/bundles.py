"""A folder of text files as one text, a bundle."""

import re
from collections.abc import Mapping

# This line begins each file.
HEADING = re.compile(r"^=== FILE: (.+) ===$\n?", re.MULTILINE)
_LIKE_A_HEADING = re.compile(r"^(?=\\*=== (FILE|DELETE): )", re.MULTILINE)
_ESCAPED_HEADING = re.compile(r"^\\(?=\\*=== (FILE|DELETE): )", re.MULTILINE)


def pack(files: Mapping[str, str]) -> str:
    """The bundle of a folder, given as texts by their names."""
    escaped = {name: _LIKE_A_HEADING.sub(r"\\", files[name]) for name in sorted(files)}
    return "".join(f"=== FILE: {name} ===\n{text}\n" for name, text in escaped.items())


def unpack(bundle: str) -> dict[str, str]:
    """A bundle's texts by their names. Whatever stands before the first heading is dropped."""
    _, *parts = HEADING.split(bundle)
    names, texts = parts[::2], parts[1::2]
    return {name: _ESCAPED_HEADING.sub("", text).removesuffix("\n") for name, text in zip(names, texts, strict=True)}
