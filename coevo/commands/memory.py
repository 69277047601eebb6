"""`coevo memory`: listing, searching and forgetting what runs have passed on."""

import sqlite3
from collections.abc import Collection, Sequence
from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.config.files import suggestion
from coevo.config.settings import MEMORY_FILE
from coevo.errors import BadInput
from coevo.methods.memory.file import opened
from coevo.methods.memory.words import Index, words
from coevo.records import Row

_ORIGIN = ("task", "role", "folder", "program", "parent", "gain", "change", "model", "date")


def memory(
    file: PathLike | None = None,
    *,
    search: str | None = None,
    task: str | None = None,
    forget: Sequence[int] = (),
    forget_task: str | None = None,
    limit: int | None = None,
) -> list[Row]:
    """The ideas and tactics in a memory, newest first or by their likeness to `search`; or those that it forgets."""
    path = Path(file or MEMORY_FILE)
    if not path.exists():
        raise BadInput(f'there is no memory at {path}; a run with search.methods = ["ideas"] makes one')
    if limit is not None and limit < 1:
        raise BadInput(f"limit must be 1 or more, not {limit}")
    forget = [forget] if isinstance(forget, int) else forget
    if (forgetting := bool(forget) or forget_task is not None) and (search, task, limit) != (None, None, None):
        raise BadInput("forgetting takes ids or a task's name, and no filter; list first, then name the ids")
    with opened(path, write=forgetting) as db:
        if forgetting:
            return _forget(db, forget, forget_task)
        ideas = db.execute("SELECT id, words FROM ideas ORDER BY id DESC").fetchall()
        ids = [id for id, _ in ideas]
        if search is not None:
            cosines = Index([own for _, own in ideas]).cosines(words(search))
            ids = [ids[at] for at in (-cosines).argsort(kind="stable") if cosines[at]]
        if task is not None:
            found = _of_task(db, task, "SELECT idea FROM sources")
            ids = [id for id in ids if id in found]
        return [_row(db, id) for id in ids[:limit]]


def _of_task(db: sqlite3.Connection, name: str, query: str) -> set[int]:
    if name not in (names := [own for (own,) in db.execute("SELECT DISTINCT name FROM tasks")]):
        raise BadInput(f"the memory has no task {name!r}{suggestion(name, names)}")
    return {id for (id,) in db.execute(f"{query} WHERE task IN (SELECT id FROM tasks WHERE name = ?)", (name,))}


def _forget(db: sqlite3.Connection, ids: Collection[int], task: str | None) -> list[Row]:
    """A task takes along the ideas that it worded, and all that it added to the others and to the gate."""
    if strays := [id for id in ids if (id,) not in db.execute("SELECT id FROM ideas WHERE id = ?", (str(id),))]:
        raise BadInput(f"the memory has no idea {strays[0]!r}; nothing was forgotten")
    doomed = sorted({*ids, *(() if task is None else _of_task(db, task, "SELECT id FROM ideas"))})
    rows = [_row(db, id) for id in doomed]
    db.executemany("DELETE FROM ideas WHERE id = ?", [(id,) for id in doomed])
    for table in ("sources", "uses", "gates"):
        db.execute(f"DELETE FROM {table} WHERE task IN (SELECT id FROM tasks WHERE name = ?)", (task,))
    db.execute("DELETE FROM tasks WHERE name = ?", (task,))
    return rows


def _row(db: sqlite3.Connection, id: int) -> Row:
    kind, text = db.execute("SELECT kind, text FROM ideas WHERE id = ?", (id,)).fetchone()
    uses, gain = db.execute("SELECT total(count), total(gain) FROM uses WHERE idea = ?", (id,)).fetchone()
    query = f"SELECT name, {', '.join(_ORIGIN[1:])} FROM sources JOIN tasks ON task = id WHERE idea = ? ORDER BY date"
    sources = [dict(zip(_ORIGIN, row, strict=True)) for row in db.execute(query, (id,))]
    credit = gain / uses if uses else None
    return {"id": id, "kind": kind, "text": text, "uses": int(uses), "credit": credit, "sources": sources}
