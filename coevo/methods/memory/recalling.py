"""The memory as one run sees it: read once, and then looked up without touching the file."""

import sqlite3
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.methods.memory.file import opened
from coevo.methods.memory.keeping import Subject
from coevo.methods.memory.words import Index, Words, packed, words
from coevo.records import Row


class Recollection:
    """Its arrays have an entry for each idea. It holds nothing that this run wrote itself, and with `leave_out`
    nothing that any run of this task wrote: no text, no credit and no count of the gate's."""

    def __init__(self, path: Path, kind: str, subject: Subject, leave_out: bool) -> None:
        self.task_words = words(subject.text)
        with opened(path) as db:
            tasks = db.execute("SELECT id, name, role, words FROM tasks").fetchall()
            same = packed(self.task_words)
            hidden = {id for id, name, _, own in tasks if leave_out and (name == subject.name or own == same)}

            def rows(table: str, columns: str) -> list[Any]:
                return _rows(db, table, columns, subject.run, hidden)

            ideas = [row[1:] for row in rows("ideas", "kind, id, text, context") if row[0] == kind]
            at = {id: index for index, (id, _, _) in enumerate(ideas)}
            sources = [(at[id], task, gain) for id, task, gain in rows("sources", "idea, task, gain") if id in at]
            uses = [(at[id], count, gain) for id, count, gain in rows("uses", "idea, count, gain") if id in at]
            self.gates: list[tuple[str, str, int, int]] = rows("gates", "state, arm, wins, losses")
        self._cards = [(id, text) for id, text, _ in ideas]
        self._index = Index([context for _, _, context in ideas])
        # How to write a level is no help in writing a policy, though both are told the same rules.
        cosines = Index([own for *_, own in tasks]).cosines(self.task_words)
        alike = {
            id: cosine * ((role == "environment") == (subject.role == "environment"))
            for (id, _, role, _), cosine in zip(tasks, cosines.tolist(), strict=True)
        }
        self.relatedness = np.zeros(len(ideas))  # of the nearest task that it was found in
        np.maximum.at(self.relatedness, np.array([s[0] for s in sources], int), [alike[s[1]] for s in sources])
        index, count, gain = np.array([(index, 1, gain) for index, _, gain in sources] + uses).reshape(-1, 3).T
        counts, gains = (np.bincount(index.astype(int), weights, len(ideas)) for weights in (count, gain))
        self.gains = gains / np.maximum(counts, 1)  # the mean, over its discoveries and its uses

    def __len__(self) -> int:
        return len(self._cards)

    def cosines(self, query: Words) -> NDArray[np.float64]:
        """With each idea's text and the program that it first improved."""
        return self._index.cosines(query)

    def best(self, scores: NDArray[np.float64], count: int) -> list[Row]:
        """The ideas with the highest positive scores; of equals, the oldest. It overwrites `scores`."""
        found: list[Row] = []
        while len(found) < count and len(scores) and scores[at := scores.argmax()] > 0:
            found.append(dict(zip(("id", "text"), self._cards[at], strict=True)))
            scores[at] = 0
        return found


def _rows(db: sqlite3.Connection, table: str, columns: str, run: str, hidden: Collection[str]) -> list[Any]:
    query = f"SELECT {columns} FROM {table} WHERE run != ? AND task NOT IN ({', '.join('?' * len(hidden))})"
    return db.execute(query + " ORDER BY rowid", (run, *hidden)).fetchall()
