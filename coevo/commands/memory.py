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
from coevo.records import Card, CardSource

_OF_TASK = "task IN (SELECT id FROM tasks WHERE name = ?)"  # several tasks, such as a game's sides, may share a name


def memory(
    file: PathLike | None = None,
    *,
    search: str | None = None,
    task: str | None = None,
    forget: Sequence[int] = (),
    forget_task: str | None = None,
    limit: int | None = None,
) -> list[Card]:
    """The ideas and tactics in a memory, newest first; or those that it forgets.

    Args:
        file: The memory. By default `runs/memory.sqlite`.
        search: Give only the cards that share words with this text, the most alike first.
        task: Give only those that the task of this name has been a source of.
        forget: Delete the cards with these ids.
        forget_task: Delete the cards that this task worded, and all that it added to the others and to the gate.
        limit: Give at most this many.

    Raises:
        BadInput: There is no such memory, task or card, or forgetting is combined with a filter.
    """
    path = Path(file or MEMORY_FILE)
    if not path.exists():
        raise BadInput(f'there is no memory at {path}; a run with search.methods = ["ideas"] makes one')
    if limit is not None and limit < 1:
        raise BadInput(f"limit must be 1 or more, not {limit}")
    if isinstance(forget, int):
        forget = [forget]
    forgetting = bool(forget) or forget_task is not None
    if forgetting and any(option is not None for option in (search, task, limit)):
        raise BadInput("forgetting takes ids or a task's name, and no filter; list first, then name the ids")
    with opened(path, write=forgetting) as db:
        if forgetting:
            return _forget(db, forget, forget_task)
        return [_card(db, id) for id in _find(db, search, task)[:limit]]


def _find(db: sqlite3.Connection, search: str | None, task: str | None) -> list[int]:
    rows = db.execute("SELECT id, words FROM ideas ORDER BY id DESC").fetchall()
    ids = [id for id, _ in rows]
    if search is not None:
        likeness = Index([card_words for _, card_words in rows]).cosines(words(search))
        ids = [ids[at] for at in (-likeness).argsort(kind="stable") if likeness[at]]
    if task is not None:
        _require_task(db, task)
        of_task = {id for (id,) in db.execute(f"SELECT idea FROM sources WHERE {_OF_TASK}", (task,))}
        ids = [id for id in ids if id in of_task]
    return ids


def _forget(db: sqlite3.Connection, ids: Collection[int], task: str | None) -> list[Card]:
    for id in ids:
        # It is passed as text, since SQLite takes no integer beyond 64 bits.
        if (id,) not in db.execute("SELECT id FROM ideas WHERE id = ?", (str(id),)):
            raise BadInput(f"the memory has no idea {id!r}; nothing was forgotten")
    doomed = set(ids)
    if task is not None:
        _require_task(db, task)
        doomed.update(id for (id,) in db.execute(f"SELECT id FROM ideas WHERE {_OF_TASK}", (task,)))
    cards = [_card(db, id) for id in sorted(doomed)]
    db.executemany("DELETE FROM ideas WHERE id = ?", [(card["id"],) for card in cards])
    if task is not None:
        for table in ("sources", "uses", "gates"):
            db.execute(f"DELETE FROM {table} WHERE {_OF_TASK}", (task,))
        db.execute("DELETE FROM tasks WHERE name = ?", (task,))
    return cards


def _require_task(db: sqlite3.Connection, task: str) -> None:
    names = [name for (name,) in db.execute("SELECT DISTINCT name FROM tasks")]
    if task not in names:
        raise BadInput(f"the memory has no task {task!r}{suggestion(task, names)}")


def _card(db: sqlite3.Connection, id: int) -> Card:
    kind, text = db.execute("SELECT kind, text FROM ideas WHERE id = ?", (id,)).fetchone()
    uses, gain = db.execute("SELECT total(count), total(gain) FROM uses WHERE idea = ?", (id,)).fetchone()
    credit = gain / uses if uses else None
    return {"id": id, "kind": kind, "text": text, "uses": int(uses), "credit": credit, "sources": _sources(db, id)}


def _sources(db: sqlite3.Connection, id: int) -> list[CardSource]:
    query = """
        SELECT name, role, folder, program, parent, gain, change, model, date FROM sources JOIN tasks ON task = id
        WHERE idea = ? ORDER BY date
    """
    return [
        CardSource(
            task=task,
            role=role,
            folder=folder,
            program=program,
            parent=parent,
            gain=gain,
            change=change,
            model=model,
            date=date,
        )
        for task, role, folder, program, parent, gain, change, model, date in db.execute(query, (id,))
    ]
