"""A folder of text files as one text, which is how operators, gates and prompts see it."""

import re
from collections.abc import Mapping

HEADING = re.compile(r"^=== FILE: (.+) ===$\n?", re.MULTILINE)
_LIKE_ONE, _ESCAPED = (re.compile(rf"^{start}(?=\\*=== (FILE|DELETE): )", re.MULTILINE) for start in ("", r"\\"))


def pack(files: Mapping[str, str]) -> str:
    escaped = {name: _LIKE_ONE.sub(r"\\", files[name]) for name in sorted(files)}
    return "".join(f"=== FILE: {name} ===\n{text}\n" for name, text in escaped.items())


def unpack(bundle: str) -> dict[str, str]:
    """Whatever stands before the first heading is dropped."""
    _, *parts = HEADING.split(bundle)
    return {name: _ESCAPED.sub("", text).removesuffix("\n") for name, text in zip(parts[::2], parts[1::2], strict=True)}
