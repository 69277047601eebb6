"""Writing a run's store. docs/run-format.md describes its tables."""

import contextlib
import io
import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from coevo.errors import BadInput, RunFailed
from coevo.records import Cell, Program, Reply, Request, Role, Row, Score
from coevo.runs.format import APPLICATION_ID, FILE_NAME, VERSION, stored_cause, stored_metrics
from coevo.runs.lock import lock_for_writing

DRAFT = f"{FILE_NAME}.new"  # a folder that holds this was killed before its run began
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "afs", "panfs", "9p", "fuse")
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
BEGIN;
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE programs (
    id TEXT PRIMARY KEY, round INTEGER, role TEXT, generation INTEGER, position INTEGER, attempt INTEGER,
    operator TEXT, parents TEXT, files TEXT
);
CREATE TABLE scores (
    program TEXT, round INTEGER, objectives TEXT, standing TEXT, feedback TEXT, reason TEXT, violation REAL,
    details TEXT, PRIMARY KEY (program, round)
);
CREATE TABLE calls (
    slot TEXT, purpose TEXT, n INTEGER, prompt TEXT, temperature REAL, reply TEXT, model TEXT, prompt_tokens INTEGER,
    completion_tokens INTEGER, estimated INTEGER, cut_off INTEGER, reasoning_tokens INTEGER, usd REAL,
    PRIMARY KEY (slot, purpose, n)
);
CREATE TABLE generations (
    round INTEGER, role TEXT, generation INTEGER, notes TEXT, PRIMARY KEY (round, role, generation)
);
CREATE TABLE cells (key TEXT PRIMARY KEY, policy TEXT, environment TEXT, success REAL, steps INTEGER, losses TEXT);
CREATE TABLE pictures (program TEXT PRIMARY KEY, npz BLOB);
CREATE TABLE equilibria (step INTEGER PRIMARY KEY, game TEXT);
COMMIT;
"""


class Store:
    """The one writer of a run. It holds the run's lock until it is closed, and any thread may call it.

    It can write within `creating`, and after that or `reopen`. A failure to write raises RunFailed. Each method is one
    transaction, and replaces any rows with the same keys, since a resumed run stores some things again.

    Args:
        folder: The run's, which is made if need be.

    Raises:
        BadInput: The folder cannot be made, or another process is writing to it.
        RunFailed: The folder cannot be locked.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._folder_lock = lock_for_writing(folder)
        self._thread_lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)  # until a file is opened

    @contextlib.contextmanager
    def creating(self) -> Iterator[None]:
        """Begin a new run. What the block writes appears all at once, so that whatever exists can be resumed."""
        if (self.folder / FILE_NAME).exists():
            raise BadInput(f"{self.folder} already holds a run")
        for leftover in self.folder.glob(f"{DRAFT}*"):
            leftover.unlink()
        self._open(DRAFT, journal_mode="OFF")
        with self._writing():
            self._db.executescript(_SCHEMA)
        yield
        self._db.close()
        (self.folder / DRAFT).replace(self.folder / FILE_NAME)
        self.reopen()

    def reopen(self) -> None:
        """Go on writing to the run that is in the folder."""
        # Write-ahead logging needs memory that is shared between all who open the file.
        self._open(FILE_NAME, journal_mode="DELETE" if _is_on_the_network(self.folder) else "WAL")

    def set(self, **facts: object) -> None:
        """Store JSON data by key."""
        with self._writing():
            self._put("facts", [(key, _json(value)) for key, value in facts.items()])

    def add_programs(self, programs: Sequence[Program], round: int) -> None:
        """Store programs with their scores in `round`. One that is carried over only gains a score."""
        program_rows = [_program_row(program) for program in programs]
        score_rows = [_score_row(program.id, round, program.score) for program in programs]
        with self._writing():
            self._put("programs", program_rows)
            self._put("scores", score_rows)

    def add_call(self, request: Request, reply: Reply) -> None:
        """Store a model call."""
        self._insert("calls", *request.key, request.prompt, request.temperature, *astuple(reply))

    def add_generation(self, round: int, role: Role, generation: int, notes: Row) -> None:
        """Store what a search has noted about one generation."""
        self._insert("generations", round, role, generation, _json(notes))

    def add_cells(self, cells: Mapping[str, Cell]) -> None:
        """Store cells of the payoff matrix, by their keys."""
        rows = [
            (key, cell["policy"], cell["environment"], cell["payoff"], cell["steps"], _json(cell["losses"]))
            for key, cell in cells.items()
        ]
        with self._writing():
            self._put("cells", rows)

    def add_pictures(self, id: str, pictures: Iterable[NDArray[np.uint8]]) -> None:
        """Store a program's RGB pictures."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, *pictures)
        self._insert("pictures", id, buffer.getvalue())

    def add_equilibrium(self, move: int, game: Row) -> None:
        """Store the game after a move, as `format.stored_game` gives it. Moves count from 0."""
        self._insert("equilibria", move, _json(game))

    def close(self) -> None:
        """Close the file, and release the lock."""
        with self._thread_lock:
            # At rest a run is one file, readable in a read-only folder. With a reader attached it stays in WAL mode.
            with contextlib.suppress(sqlite3.Error):
                self._db.executescript("PRAGMA busy_timeout = 200; PRAGMA journal_mode = DELETE")
            self._db.close()
            os.close(self._folder_lock)

    def _open(self, name: str, journal_mode: str) -> None:
        try:
            self._db.close()
            self._db = sqlite3.connect(self.folder / name, timeout=60, check_same_thread=False)
            self._db.executescript(f"PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = NORMAL")
            self._db.execute("PRAGMA secure_delete = FAST")  # a replaced value may have held a key
        except sqlite3.Error as error:
            raise RunFailed(f"cannot write to the run: {error}") from error

    def _insert(self, table: str, *values: object) -> None:
        with self._writing():
            self._put(table, [values])

    def _put(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            placeholders = ", ".join("?" for _ in rows[0])
            self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({placeholders})", rows)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._thread_lock, self._db:
                yield
        except sqlite3.DatabaseError as error:
            raise RunFailed(f"cannot write to the run: {error}; is the disk full?") from error


def _is_on_the_network(folder: Path) -> bool:
    path = folder.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    if not mounts:
        return False
    # Of several mounts at one point, the last hides the others.
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return innermost.fstype.startswith(_NETWORK_FILE_SYSTEMS)


def _program_row(program: Program) -> tuple[object, ...]:
    slot = program.slot
    place = (slot.round, slot.role, slot.generation, slot.index, slot.attempt)
    return (program.id, *place, program.operator, _json(program.parents), _json(program.files))


def _score_row(id: str, round: int, score: Score) -> tuple[object, ...]:
    objectives = _json(score.objectives)
    standing = _json(score.standing)
    return (id, round, objectives, standing, score.feedback, score.reason, score.violation, _details(score))


def _details(score: Score) -> str:
    """The fields that have no column, as far as they are not empty."""
    names = ("final", "log", "features", "payoffs", "artifacts", "resources")
    details = {name: getattr(score, name) for name in names}
    details["metrics"] = stored_metrics(score)
    return _json({name: value for name, value in details.items() if value} | stored_cause(score))


def _json(value: Any) -> str:
    return json.dumps(value, allow_nan=False)
