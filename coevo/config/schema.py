"""What the types in settings.py say about plain nested tables: which keys exist, and which hold paths or lists.

Nothing here needs the tables to be valid or complete, so it serves for overrides and for stored settings alike.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from coevo.config.paths import PathUse
from coevo.config.settings import FromList, Game, GameSettings, Side, TaskSettings, kind_of
from coevo.records import Row

_SIDE = FieldInfo.from_annotation(Side)


def dotted_keys(table: type[BaseModel]) -> list[str]:
    """The keys of a table, and of the tables that it always has, such as `search.judge.votes`."""
    keys = []
    for name, field in table.model_fields.items():
        keys.append(name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [f"{name}.{key}" for key in dotted_keys(field.annotation)]
    return keys


def takes_a_list(key: str) -> bool:
    """Whether the setting with this dotted key exists, and may be given as a list."""
    first, *rest = key.split(".")
    field = _field(None, first)
    for name in rest:
        table = _table_in(field)
        if table is None:
            return False
        field = _field(table, name)
    if field is None:
        return False
    if any(isinstance(mark, FromList) for mark in field.metadata):
        return True
    return any(get_origin(kind) is list for kind in _alternatives(field.annotation))


def anchor(settings: Row, folder: Path) -> Row:
    """A copy of some settings, in which relative paths start from `folder`. Validation does the same to whole ones."""
    anchored: Row = _anchored(settings, None, folder)
    return anchored


def texts_for(settings: Row, uses: Collection[PathUse]) -> list[str]:
    """The texts of the settings whose types have one of these marks, in the order in which they stand."""
    return [text for use, value in _marked(settings, None) if use in uses for text in use.texts(value)]


def _anchored(values: Any, table: type[BaseModel] | None, folder: Path) -> Any:
    if isinstance(values, list):
        return [_anchored(item, table, folder) for item in values]
    if not isinstance(values, dict):
        return values
    anchored = type(values)(values)  # merging tells a layer's tables apart by their class
    for name, value in values.items():
        field = _field(table, name)
        if use := _use_of(field):
            anchored[name] = use.anchor(value, folder)
        elif inner := _table_in(field):
            anchored[name] = _anchored(value, inner, folder)
    return anchored


def _marked(values: Any, table: type[BaseModel] | None) -> Iterator[tuple[PathUse, Any]]:
    if isinstance(values, list):
        for item in values:
            yield from _marked(item, table)
    elif isinstance(values, dict):
        for name, value in values.items():
            field = _field(table, name)
            if use := _use_of(field):
                yield use, value
            elif inner := _table_in(field):
                yield from _marked(value, inner)


def _field(table: type[BaseModel] | None, name: str) -> FieldInfo | None:
    """A table's setting of this name. None stands for the top level of any kind of experiment."""
    if table is None:
        built_in = TaskSettings.model_fields | GameSettings.model_fields
        return built_in.get(name) or kind_of({name: {}}).model_fields.get(name)
    if table is Game:  # the domain names the sides, so any other key may be one
        return Game.model_fields.get(name, _SIDE)
    return table.model_fields.get(name)


def _use_of(field: FieldInfo | None) -> PathUse | None:
    marks = field.metadata if field else []
    return next((mark for mark in marks if isinstance(mark, PathUse)), None)


def _table_in(field: FieldInfo | None) -> type[BaseModel] | None:
    """The class of a setting that is a table, an optional table or a list of tables."""
    if field is None:
        return None
    for alternative in _alternatives(field.annotation):
        kind = get_args(alternative)[0] if get_origin(alternative) is list else alternative
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind
    return None


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
