"""Opening the memory file. Every change is one transaction, so any number of runs may share it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from coevo.errors import BadInput

VERSION = 1
APPLICATION_ID = int.from_bytes(b"COEM")
_PATIENCE = 600  # seconds to wait for another run's transaction
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE tasks (id TEXT PRIMARY KEY, name TEXT, role TEXT, words BLOB);
CREATE TABLE ideas (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, text TEXT, task TEXT, run TEXT, words BLOB, context BLOB
);
CREATE TABLE sources (
    idea INTEGER REFERENCES ideas ON DELETE CASCADE, run TEXT, task TEXT, program TEXT, parent TEXT, gain REAL,
    change TEXT, model TEXT, folder TEXT, date TEXT, PRIMARY KEY (idea, run, program)
);
CREATE TABLE uses (
    idea INTEGER REFERENCES ideas ON DELETE CASCADE, run TEXT, task TEXT, count INTEGER, gain REAL,
    PRIMARY KEY (idea, run, task)
);
CREATE TABLE gates (
    run TEXT, task TEXT, state TEXT, arm TEXT, wins INTEGER, losses INTEGER, PRIMARY KEY (run, task, state, arm)
)
"""


@contextlib.contextmanager
def opened(path: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection to the memory, inside one transaction that is committed when the block ends.

    The file has a rollback journal, which unlike a write-ahead log also works on a network file system.

    Args:
        path: The file. To a reader, one that nobody has written yet is an empty memory.
        write: Whether to lock it for writing, and to make it if it is missing.

    Raises:
        BadInput: It cannot be read or written, is no memory, or is of a later release.
    """
    try:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            place = path if write or path.exists() else ":memory:"
            db = stack.enter_context(_transaction(place, write))
            has_tables = db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
            if has_tables:
                _check(db, path)
            else:
                if not write:  # a reader leaves the file as it is
                    db = stack.enter_context(_transaction(":memory:", write=True))
                for statement in _SCHEMA.split(";"):  # executescript would end the transaction
                    db.execute(statement)
            yield db
    except (sqlite3.DatabaseError, OSError) as error:
        raise BadInput(f"cannot {'write' if write else 'read'} the memory {path}: {error}") from None


@contextlib.contextmanager
def _transaction(path: Path | str, write: bool) -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as db:
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        yield db
        db.execute("COMMIT")


def _check(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise BadInput(f"{path} is not a coevo memory")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise BadInput(f"the memory {path} has format {version}, and this coevo reads up to {VERSION}; upgrade it")
