from .files import read_text, suggestion, writing
from .plugins import blame, explain, file_of, is_plugin, label, module_of, require, resolve
from .settings import ElitistTable, Name, Search, Settings, Side, Table, with_defaults

__all__ = [
    "ElitistTable",
    "Name",
    "Search",
    "Settings",
    "Side",
    "Table",
    "blame",
    "explain",
    "file_of",
    "is_plugin",
    "label",
    "module_of",
    "read_text",
    "require",
    "resolve",
    "suggestion",
    "with_defaults",
    "writing",
]
