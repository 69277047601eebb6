"""The one writer of a run."""

import contextlib
import fcntl
import io
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from coevo.errors import BadInput, RunFailed
from coevo.records import GameResult, Program, Reply, Request, Row, Score
from coevo.runs.format import APPLICATION_ID, FILE_NAME, VERSION, stored_cause, stored_metrics

DRAFT = f"{FILE_NAME}.new"  # a folder that holds this was killed before its run began
_NETWORKED = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "afs", "panfs", "9p", "fuse")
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
    """It holds the run's lock from the start, and writes once it is created or reopened. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._handle = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise BadInput(f"cannot write a run to {folder}: {error.strerror}") from None
        self._lock, self._db = threading.Lock(), sqlite3.connect(":memory:", check_same_thread=False)
        for patience in reversed(range(20)):  # a reader holds the lock for an instant
            try:
                fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)  # until this process ends, however it ends
                return
            except BlockingIOError:
                time.sleep(0.05 * bool(patience))
            except OSError:  # not every file system has locks
                return
        self.close()
        raise BadInput(f"another process is writing to the run in {folder}; wait for it to end, or stop it")

    @contextlib.contextmanager
    def creating(self) -> Iterator[None]:
        """What is written inside appears all at once, so that whatever exists can be resumed."""
        if (self.folder / FILE_NAME).exists():
            raise BadInput(f"{self.folder} already holds a run")
        for leftover in self.folder.glob(f"{DRAFT}*"):
            leftover.unlink()
        self._open(DRAFT, "OFF")
        with self._writing():
            self._db.executescript(_SCHEMA)
        yield
        self._db.close()
        (self.folder / DRAFT).replace(self.folder / FILE_NAME)
        self.reopen()

    def reopen(self) -> None:
        # Write-ahead logging needs memory that is shared between all who open the file.
        place = self.folder.resolve()
        mounts = [mount for mount in psutil.disk_partitions(all=True) if place.is_relative_to(mount.mountpoint)]
        kind = max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
        self._open(FILE_NAME, "DELETE" if kind.startswith(_NETWORKED) else "WAL")

    def set(self, **facts: object) -> None:
        with self._writing():
            self._put("facts", [(key, _json(value)) for key, value in facts.items()])

    def add_programs(self, programs: Sequence[Program], round: int) -> None:
        """Programs with their scores in `round`. One that is carried over only gains a score."""
        rows = [(p.id, *vars(p.slot).values(), p.operator, _json(p.parents), _json(p.files)) for p in programs]
        scores = [
            (p.id, round, _json(s.objectives), _json(s.standing), s.feedback, s.reason, s.violation, _details(s))
            for p in programs
            for s in [p.score]
        ]
        with self._writing():
            self._put("programs", rows)
            self._put("scores", scores)

    def add_call(self, request: Request, reply: Reply) -> None:
        self._insert("calls", *request.key, request.prompt, request.temperature, *astuple(reply))

    def add_generation(self, round: int, role: str, generation: int, notes: Row) -> None:
        self._insert("generations", round, role, generation, _json(notes))

    def add_cell(self, key: str, policy: str, environment: str, success: float, steps: int, losses: Row) -> None:
        self._insert("cells", key, policy, environment, success, steps, _json(losses))

    def add_pictures(self, program: str, pictures: Iterable[NDArray[np.uint8]]) -> None:
        np.savez_compressed(data := io.BytesIO(), *pictures)
        self._insert("pictures", program, data.getvalue())

    def add_equilibrium(self, step: int, game: GameResult) -> None:
        self._insert("equilibria", step, _json(game))

    def close(self) -> None:
        with self._lock:
            # At rest a run is one file, readable in a read-only folder. With a reader attached it stays in WAL mode.
            with contextlib.suppress(sqlite3.Error):
                self._db.executescript("PRAGMA busy_timeout = 200; PRAGMA journal_mode = DELETE")
            self._db.close()
            os.close(self._handle)

    def _open(self, name: str, journal: str) -> None:
        try:
            self._db.close()
            self._db = sqlite3.connect(self.folder / name, timeout=60, check_same_thread=False)
            self._db.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA synchronous = NORMAL")
            self._db.execute("PRAGMA secure_delete = FAST")  # a replaced value may have held a key
        except sqlite3.Error as error:
            raise RunFailed(f"cannot write to the run: {error}") from error

    def _insert(self, table: str, *values: object) -> None:
        with self._writing():
            self._put(table, [values])

    def _put(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock, self._db:
                yield
        except sqlite3.DatabaseError as error:
            raise RunFailed(f"cannot write to the run: {error}; is the disk full?") from error


def _details(score: Score) -> str:
    details = {name: getattr(score, name) for name in ("final", "log", "features", "artifacts", "resources")}
    details["metrics"] = stored_metrics(score)
    return _json({name: value for name, value in details.items() if value} | stored_cause(score))


def _json(value: Any) -> str:
    return json.dumps(value, allow_nan=False)
