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


@dataclass(frozen=True)
class Subject:
    """A task, or a side of a game, as one run meets it."""

    run: str
    name: str
    role: Role
    text: str  # what it asks for

    @property
    def id(self) -> str:
        return digest(self.name, self.role, self.text)[:16]


@dataclass(frozen=True)
class Card:
    text: str
    context: str  # the program that it improved
    program: str
    parent: str
    gain: float
    change: str
    model: str


@dataclass(frozen=True)
class Harvest:
    kind: str
    folder: str
    cards: Sequence[Card]
    uses: Mapping[int, Sequence[float]] = field(default_factory=dict)  # by idea: the gain of each
    gates: Mapping[tuple[str, str], Sequence[int]] = field(default_factory=dict)  # by state and arm: wins, losses


def keep(path: Path, subject: Subject, harvest: Harvest) -> int:
    """Returns how many of the cards were new ideas."""
    run, task = subject.run, subject.id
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
        return _add(db, subject, harvest) if harvest.cards else 0


def _add(db: sqlite3.Connection, subject: Subject, harvest: Harvest) -> int:
    known = db.execute("SELECT id, words FROM ideas WHERE kind = ?", (harvest.kind,)).fetchall()
    query = "SELECT program FROM sources JOIN ideas ON idea = id WHERE sources.run = ? AND kind = ?"
    kept = {program for (program,) in db.execute(query, (subject.run, harvest.kind))}
    index, count, today = Index([own for _, own in known]), len(known), datetime.date.today().isoformat()
    for card in (card for card in harvest.cards if card.program not in kept):
        own = words(card.text)
        cosines = np.concatenate([index.cosines(own), Index([new for _, new in known[count:]]).cosines(own)])
        if cosines.max(initial=0) >= _SAME:
            idea = known[cosines.argmax()][0]
        else:
            context = packed(np.union1d(words(card.text, 24), words(card.context, 24)))
            row = (harvest.kind, card.text, subject.id, subject.run, packed(own), context)
            idea = db.execute("INSERT INTO ideas VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
            known.append((idea, packed(own)))
        origin = (card.program, card.parent, card.gain, card.change, card.model, harvest.folder, today)
        db.execute(
            "INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (idea, subject.run, subject.id, *origin)
        )
    return len(known) - count
