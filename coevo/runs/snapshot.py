"""Reading a run, finished or still going. It changes nothing."""

import contextlib
import fcntl
import io
import json
import math
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coevo.errors import BadInput
from coevo.records import FINAL, CallKey, GameResult, Program, Reply, Row, Score, Slot
from coevo.runs.format import APPLICATION_ID, FILE_NAME, VERSION, score_from

_CALL = (
    "program",
    "purpose",
    "n",
    "model",
    "prompt_tokens",
    "completion_tokens",
    "reasoning_tokens",
    "estimated",
    "usd",
)


@dataclass(frozen=True)
class Snapshot:
    """A run as it stood at one moment."""

    facts: Row
    programs: list[Program]  # in slot order, each with its latest score
    scored_in: dict[str, int]  # the round of that score
    scores: dict[int, dict[str, Score]]  # by round
    generations: dict[tuple[int, str, int], Row]  # what the search noted
    calls: list[Row]  # without their texts
    usage: Row
    equilibria: list[GameResult]

    @cached_property
    def tokens(self) -> Counter[str]:
        """Of the search, by slot."""
        spent = Counter[str]()
        for call in (call for call in self.calls if not call["final"]):
            spent[call["program"]] += call["prompt_tokens"] + call["completion_tokens"]
        return spent

    @cached_property
    def notes(self) -> dict[str, Row]:
        """What methods have noted, by program."""
        notes: dict[str, Row] = {}
        for key in sorted(self.generations):
            for id, own in self.generations[key].get("programs", {}).items():
                notes.setdefault(id, {}).update(own)
        return notes

    def under(self, prefix: str) -> Row:
        """The facts whose keys are `prefix/NAME`, by name."""
        return {key.partition("/")[2]: fact for key, fact in self.facts.items() if key.startswith(f"{prefix}/")}


def read(folder: Path) -> Snapshot:
    abandoned = _has_no_writer(folder)
    with _reading(folder) as db:
        facts = {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM facts")}
        if facts["status"] == "running" and abandoned:
            facts |= {"status": "stopped", "reason": "its process was killed"}
        scores: dict[int, dict[str, Score]] = {}
        scored_in = {}
        for id, round, objectives, standing, feedback, reason, violation, details in db.execute(
            "SELECT * FROM scores ORDER BY round"
        ):
            numbers = {"objectives": json.loads(objectives), "standing": json.loads(standing), "violation": violation}
            score = score_from({**numbers, "feedback": feedback, "reason": reason, **json.loads(details)})
            scores.setdefault(round, {})[id], scored_in[id] = score, round
        programs = [
            Program(Slot(*slot), json.loads(files), tuple(json.loads(parents)), operator, scores[scored_in[id]][id])
            for id, *slot, operator, parents, files in db.execute("SELECT * FROM programs ORDER BY 2, 3, 4, 5, 6")
        ]
        if not all(map(_has_plain_names, programs)):
            raise ValueError("a program's id or file has a name that leads out of its folder")
        calls = [
            dict(zip(_CALL, row, strict=True))
            for row in db.execute(f"SELECT slot, {', '.join(_CALL[1:])} FROM calls ORDER BY 1, 2, 3")
        ]
        for call in calls:  # a method's own call is keyed PROGRAM+METHOD, and may precede a program that never came
            program, _, method = call["program"].partition("+")
            lost = method and programs and program not in scored_in
            call |= {"program": programs[-1].id if lost else program, "method": method.partition("+")[0] or None}
            call["final"] = FINAL in method
        generations = {(r, role, g): json.loads(notes) for r, role, g, notes in db.execute("SELECT * FROM generations")}
        equilibria = [json.loads(game) for (game,) in db.execute("SELECT game FROM equilibria ORDER BY step")]
        return Snapshot(facts, programs, scored_in, scores, generations, calls, _usage(calls), equilibria)


def _has_plain_names(program: Program) -> bool:
    """They become the names of exported files."""
    names = (program.id, *program.files, *program.score.artifacts)
    return not any(name.startswith("/") or "//" in name or ".." in name.split("/") for name in names)


def _usage(calls: list[Row]) -> Row:
    counts = {key: sum(call[key] for call in calls) for key in _CALL if key.endswith("tokens")}
    return {
        "calls": len(calls),
        "tokens": counts["prompt_tokens"] + counts["completion_tokens"],
        **counts,
        "estimated": any(call["estimated"] for call in calls),
        "usd": round(math.fsum(call["usd"] for call in calls), 9),
        "models": dict(Counter(sorted(call["model"] for call in calls))),
    }


def read_transcripts(folder: Path, slots: Iterable[str]) -> dict[str, list[Row]]:
    keys = ("purpose", "model", "prompt", "reply")
    with _reading(folder) as db:
        query = f"SELECT {', '.join(keys)} FROM calls WHERE n >= 0"
        query += " AND (slot = ?1 OR (slot > ?1 || '+' AND slot < ?1 || ',')) ORDER BY slot, rowid"
        return {slot: [dict(zip(keys, row, strict=True)) for row in db.execute(query, (slot,))] for slot in slots}


def read_replies(folder: Path) -> dict[CallKey, Reply]:
    with _reading(folder) as db:
        rows = db.execute("SELECT * FROM calls ORDER BY 1, 2, 3")
        return {(slot, purpose, n): Reply(*reply) for slot, purpose, n, _, _, *reply in rows}


def read_prompts(folder: Path) -> dict[str, str]:
    """Each slot's first."""
    with _reading(folder) as db:
        return dict(db.execute("SELECT slot, prompt FROM calls ORDER BY rowid DESC"))


def read_cells(folder: Path) -> dict[str, Row]:
    with _reading(folder) as db:
        return {
            key: {"policy": row, "environment": column, "payoff": payoff, "steps": steps, "losses": json.loads(why)}
            for key, row, column, payoff, steps, why in db.execute("SELECT * FROM cells")
        }


def check(folder: Path) -> None:
    """Go through every page, as reading the rows does not."""
    with _reading(folder) as db:
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))


def _has_no_writer(folder: Path) -> bool:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
        fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return True
    return False


def read_pictures(folder: Path, program: str) -> list[NDArray[np.uint8]]:
    with _reading(folder) as db:
        rows = db.execute("SELECT npz FROM pictures WHERE program = ?", (program,))
        return [picture for (data,) in rows for picture in np.load(io.BytesIO(data), allow_pickle=False).values()]


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[sqlite3.Connection]:
    path = folder / FILE_NAME
    if not path.is_file():
        if (folder / "sweep.json").is_file():
            raise BadInput(f"{folder} is a sweep, not a run; name one of its runs, or repeat its command to resume it")
        raise BadInput(
            f"{folder} is not a run: " + (f"it holds no {FILE_NAME}" if folder.exists() else "it does not exist")
        )
    # A kill in the middle of a write can leave a rollback journal, which SQLite must undo before anyone reads.
    mode = "rw" if (folder / f"{FILE_NAME}-journal").exists() else "ro"
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, timeout=60)) as db:
            db.execute("BEGIN")
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise BadInput(f"{path} was not written by coevo")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                raise BadInput(f"{path} has format {version}, and this coevo reads up to {VERSION}; upgrade it")
            yield db
    except BadInput:
        raise
    except (sqlite3.DatabaseError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadInput(f"cannot read {path}, which may be damaged: {error}") from None
