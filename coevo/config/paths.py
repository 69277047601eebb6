"""The mark by which a setting's type says that it names files, as in `Annotated[list[Name], PathUse.GRANTED]`.

Validation makes such a setting absolute if its context has a `FOLDER`, and else leaves it as it is. A run finds the
files to copy, and those that a stranger's settings would execute, by the same marks.
"""

from enum import Enum, auto
from pathlib import Path
from typing import Any

from pydantic import AfterValidator, GetCoreSchemaHandler, ValidationInfo

from coevo.config.plugins import file_of, is_plugin

FOLDER = "folder"  # the key in pydantic's validation context for the folder that relative paths start from
_LOCAL = "local:"


class PathUse(Enum):
    """What a run does with the files that a setting names. The setting is a text, a list, or a table's keys."""

    INPUT = auto()  # a file or folder that the run reads, and keeps a copy of
    EVALUATOR = auto()  # an input that is executed
    GRANTED = auto()  # an input that programs may read
    SHARED = auto()  # a file that changes while the run goes on, so no copy is kept
    PLUG_IN = auto()  # a built-in's name, or FILE.py:NAME, which is imported
    MENTION = auto()  # the same, where it only refers to what another setting imports
    SUITE = auto()  # a name that the domain knows, or FILE.py, or FILE.py:NAME
    OPTIONS = auto()  # a table for the domain, in which the values, and not the keys, may be such files
    MODEL = auto()  # a model's name, or local:FILE.gguf

    def texts(self, value: object) -> list[str]:
        """The texts in a setting's value that may name files. The value need not be valid."""
        if isinstance(value, dict):
            items = list(value.values() if self is PathUse.OPTIONS else value)
        elif isinstance(value, list):
            items = value
        else:
            items = [value]
        return [item for item in items if isinstance(item, str)]

    def anchor(self, value: Any, folder: Path) -> Any:
        """A setting's value, with its relative paths starting from `folder`. The value need not be valid."""
        if isinstance(value, list):
            return [self._anchor_text(item, folder) for item in value]
        if not isinstance(value, dict):
            return self._anchor_text(value, folder)
        anchored = type(value)()  # merging tells a layer's tables apart by their class
        for key, item in value.items():
            if self is not PathUse.OPTIONS:
                anchored[self._anchor_text(key, folder)] = item
            elif key == "main":  # it names a file inside the seed's folder
                anchored[key] = item
            else:
                anchored[key] = self._anchor_text(item, folder)
        return anchored

    def _anchor_text(self, text: object, folder: Path) -> object:
        if not (isinstance(text, str) and self._names_a_file(text)):
            return text
        prefix = _LOCAL if self is PathUse.MODEL else ""
        path = folder / Path(text.removeprefix(prefix)).expanduser()
        return f"{prefix}{path.absolute()}"

    def _names_a_file(self, text: str) -> bool:
        match self:
            case PathUse.PLUG_IN | PathUse.MENTION:
                return is_plugin(text)
            case PathUse.SUITE | PathUse.OPTIONS:
                return file_of(text) is not None
            case PathUse.MODEL:
                return text.startswith(_LOCAL) and text.endswith(".gguf")
            case _:
                return text != ""

    def _validate(self, value: Any, info: ValidationInfo) -> Any:
        folder = (info.context or {}).get(FOLDER)
        return value if folder is None else self.anchor(value, folder)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return AfterValidator(self._validate).__get_pydantic_core_schema__(source, handler)
