"""The memory as one run sees it: read once, and then looked up without touching the file."""

import sqlite3
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.methods.memory.file import opened
from coevo.methods.memory.keeping import Subject
from coevo.methods.memory.words import Index, Words, packed, words
from coevo.records import Row


class Recollection:
    """The ideas of one kind that other runs have written.

    Args:
        path: The memory's file.
        kind: `IDEA` or `TACTIC`.
        subject: The task at hand. Nothing that its run wrote is recalled.
        leave_out: Whether to hide all that any run of this task wrote: texts, credit, and the gate's counts.

    Attributes:
        task_words: Those of the task at hand.
        relatedness: For each idea, the cosine between this task and the nearest in which it was found.
        gains: For each idea, the mean gain over its discoveries and its uses.
        gates: The gate's counts, as rows of state, arm, wins and losses.

    Raises:
        BadInput: The file cannot be read.
    """

    def __init__(self, path: Path, kind: str, subject: Subject, leave_out: bool) -> None:
        self.task_words = words(subject.text)
        with opened(path) as db:
            tasks = db.execute("SELECT id, name, role, words FROM tasks").fetchall()
            hidden = self._same_tasks(tasks, subject) if leave_out else set()
            visible = partial(_rows, db, subject.run, hidden)
            ideas = [row[1:] for row in visible("ideas", "kind, id, text, context") if row[0] == kind]
            sources = visible("sources", "idea, task, gain")
            uses = visible("uses", "idea, count, gain")
            self.gates: list[tuple[str, str, int, int]] = visible("gates", "state, arm, wins, losses")
        self._cards = [(id, text) for id, text, _ in ideas]
        self._index = Index([context for _, _, context in ideas])

        # From here on, an idea goes by its position in the arrays.
        positions = {id: position for position, (id, _) in enumerate(self._cards)}
        sources = [(positions[id], task, gain) for id, task, gain in sources if id in positions]
        uses = [(positions[id], count, gain) for id, count, gain in uses if id in positions]
        likeness = self._likeness(tasks, subject)
        found_at = np.array([position for position, _, _ in sources], int)
        self.relatedness = np.zeros(len(ideas))
        np.maximum.at(self.relatedness, found_at, [likeness[task] for _, task, _ in sources])
        discoveries = [(position, 1, gain) for position, _, gain in sources]
        self.gains = _mean_gains(discoveries + uses, len(ideas))

    def __len__(self) -> int:
        return len(self._cards)

    def cosines(self, query: Words) -> NDArray[np.float64]:
        """For each idea, the cosine between `query` and the words of its text and of the program that it improved."""
        return self._index.cosines(query)

    def best(self, scores: NDArray[np.float64], count: int) -> list[Row]:
        """The `id` and `text` of the ideas with the highest positive scores. Of equals, the oldest comes first.

        Args:
            scores: One for each idea. They are overwritten.
            count: The most to return.
        """
        found: list[Row] = []
        for _ in range(min(count, len(scores))):
            position = scores.argmax()
            if not scores[position] > 0:
                break
            id, text = self._cards[position]
            found.append({"id": id, "text": text})
            scores[position] = 0
        return found

    def _same_tasks(self, tasks: list[Any], subject: Subject) -> set[str]:
        """The ids of the tasks with this one's name or this one's words."""
        same_words = packed(self.task_words)
        return {id for id, name, _, task_words in tasks if name == subject.name or task_words == same_words}

    def _likeness(self, tasks: list[Any], subject: Subject) -> dict[str, float]:
        """By id, each task's cosine with this one."""
        cosines = Index([task_words for *_, task_words in tasks]).cosines(self.task_words)
        likeness = {}
        for (id, _, role, _), cosine in zip(tasks, cosines.tolist(), strict=True):
            # How to write a level is no help in writing a policy, though both are told the same rules.
            is_same_craft = (role == "environment") == (subject.role == "environment")
            likeness[id] = cosine if is_same_craft else 0.0
        return likeness


def _rows(db: sqlite3.Connection, run: str, hidden: Collection[str], table: str, columns: str) -> list[Any]:
    """A table's rows, oldest first, but for those of `run` and of the `hidden` tasks."""
    placeholders = ", ".join("?" * len(hidden))
    query = f"SELECT {columns} FROM {table} WHERE run != ? AND task NOT IN ({placeholders}) ORDER BY rowid"
    return db.execute(query, (run, *hidden)).fetchall()


def _mean_gains(credits: list[tuple[int, int, float]], ideas: int) -> NDArray[np.float64]:
    """Each of `credits` has an idea's position, a count, and the sum of that many gains."""
    positions, counts, gains = np.array(credits).reshape(-1, 3).T
    total_counts = np.bincount(positions.astype(int), counts, ideas)
    total_gains = np.bincount(positions.astype(int), gains, ideas)
    means: NDArray[np.float64] = total_gains / np.maximum(total_counts, 1)
    return means
