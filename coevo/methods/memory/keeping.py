"""Adding what a run has learned to the memory. Adding it again, as a resumed run does, counts nothing twice."""

import datetime
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coevo.methods.memory.file import opened
from coevo.methods.memory.words import Index, packed, words
from coevo.records import Role, digest

_SAME = 0.8  # the cosine at which two texts are one idea
_CONTEXT_WORDS = 24  # of a card's text, and again of its program, by which it is looked up


@dataclass(frozen=True)
class Subject:
    """A task, or a side of a game, as one run meets it.

    Attributes:
        run: The run's id.
        name: The task's name in the memory.
        role: The side, or `program`.
        text: What it asks for.
    """

    run: str
    name: str
    role: Role
    text: str

    @property
    def id(self) -> str:
        """The same for every run of this task."""
        return digest(self.name, self.role, self.text)[:16]


@dataclass(frozen=True)
class Card:
    """An idea or a tactic, with the improvement in which it was found.

    Attributes:
        text: What a later prompt shows.
        context: The source of the program that it improved.
        program: The id of the child that had the improvement.
        parent: The id of its parent.
        gain: Child minus parent, from -1 to 1.
        change: What was changed.
        model: The one that made the change.
    """

    text: str
    context: str
    program: str
    parent: str
    gain: float
    change: str
    model: str


@dataclass(frozen=True)
class Harvest:
    """What one method has learned in a run.

    Attributes:
        kind: `IDEA` or `TACTIC`.
        folder: The run's.
        cards: What it has found.
        uses: By the id of each idea that it was shown, the gain of each use.
        gates: By state and arm, the wins and the losses of the tactics' gate.
    """

    kind: str
    folder: str
    cards: Sequence[Card]
    uses: Mapping[int, Sequence[float]] = field(default_factory=dict)
    gates: Mapping[tuple[str, str], Sequence[int]] = field(default_factory=dict)


def keep(path: Path, subject: Subject, harvest: Harvest) -> int:
    """Add a harvest to the memory, and return how many of its cards were new ideas.

    Args:
        path: The memory's file.
        subject: Where it was learned.
        harvest: What was learned.

    Raises:
        BadInput: The file cannot be written.
    """
    run = subject.run
    task = subject.id
    with opened(path, write=True) as db:
        db.execute(
            "INSERT OR IGNORE INTO tasks VALUES (?, ?, ?, ?)",
            (task, subject.name, subject.role, packed(words(subject.text))),
        )
        db.executemany(  # an idea may have been forgotten meanwhile
            "INSERT OR REPLACE INTO uses SELECT id, ?, ?, ?, ? FROM ideas WHERE id = ?",
            [(run, task, len(gains), sum(gains), idea) for idea, gains in harvest.uses.items()],
        )
        db.executemany(
            "INSERT OR REPLACE INTO gates VALUES (?, ?, ?, ?, ?, ?)",
            [(run, task, *key, *counts) for key, counts in harvest.gates.items()],
        )
        return _add_cards(db, subject, harvest) if harvest.cards else 0


def _add_cards(db: sqlite3.Connection, subject: Subject, harvest: Harvest) -> int:
    """A card whose words are nearly those of a known idea becomes a further source of that idea."""
    known = db.execute("SELECT id, words FROM ideas WHERE kind = ?", (harvest.kind,)).fetchall()
    ids = [id for id, _ in known]
    index = Index([packed_words for _, packed_words in known])
    added: list[bytes] = []  # indexed apart, since building the large index again for each card would be slow
    query = "SELECT program FROM sources JOIN ideas ON idea = id WHERE sources.run = ? AND kind = ?"
    kept_before = {program for (program,) in db.execute(query, (subject.run, harvest.kind))}
    today = datetime.date.today().isoformat()
    for card in harvest.cards:
        if card.program in kept_before:
            continue
        card_words = words(card.text)
        cosines = np.concatenate([index.cosines(card_words), Index(added).cosines(card_words)])
        if cosines.max(initial=0) >= _SAME:
            idea = ids[cosines.argmax()]
        else:
            idea = _add_idea(db, subject, harvest.kind, card)
            ids.append(idea)
            added.append(packed(card_words))
        origin = (card.program, card.parent, card.gain, card.change, card.model, harvest.folder, today)
        db.execute(
            "INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (idea, subject.run, subject.id, *origin)
        )
    return len(added)


def _add_idea(db: sqlite3.Connection, subject: Subject, kind: str, card: Card) -> int | None:
    context = np.union1d(words(card.text, _CONTEXT_WORDS), words(card.context, _CONTEXT_WORDS))
    row = (kind, card.text, subject.id, subject.run, packed(words(card.text)), packed(context))
    return db.execute("INSERT INTO ideas VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
