"""Reading a run's store, finished or still going. Nothing here changes a run.

Every function takes the run's folder, and raises BadInput if that holds no run, or a damaged or a newer one.
"""

import io
import json
import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coevo.errors import BadInput
from coevo.records import (
    FINAL,
    Call,
    CallKey,
    Cell,
    Ending,
    GameResult,
    Program,
    Reply,
    Role,
    Row,
    Score,
    Slot,
    Transcript,
    Usage,
)
from coevo.runs.format import APPLICATION_ID, FILE_NAME, VERSION, history_from, score_from
from coevo.runs.lock import has_writer


@dataclass(frozen=True)
class Snapshot:
    """A run's rows as they stood at one moment.

    Attributes:
        facts: By key, as docs/run-format.md lists them.
        programs: In slot order, each with its latest score.
        scored_in: The round of that score, by id.
        scores: All of them, by round and id.
        generations: What the searches noted, by round, role and generation.
        calls: Those to the model, without their texts.
        usage: Their totals.
        equilibria: The game after each move.
    """

    facts: Row
    programs: list[Program]
    scored_in: dict[str, int]
    scores: dict[int, dict[str, Score]]
    generations: dict[tuple[int, Role, int], Row]
    calls: list[Call]
    usage: Usage
    equilibria: list[GameResult]

    @cached_property
    def tokens(self) -> Counter[str]:
        """What the search spent on each program, by id."""
        spent = Counter[str]()
        for call in self.calls:
            if not call["final"]:
                spent[call["program"]] += call["prompt_tokens"] + call["completion_tokens"]
        return spent

    @cached_property
    def notes(self) -> dict[str, Row]:
        """What methods have noted about each program, by id."""
        notes: dict[str, Row] = {}
        for key in sorted(self.generations):
            for id, noted in self.generations[key].get("programs", {}).items():
                notes.setdefault(id, {}).update(noted)
        return notes

    def under(self, prefix: str) -> Row:
        """The facts whose keys are `prefix/NAME`, by name."""
        return {key.partition("/")[2]: fact for key, fact in self.facts.items() if key.startswith(f"{prefix}/")}


def read(folder: Path) -> Snapshot:
    """All of a run but its calls' texts, its payoff cells and its pictures."""
    # The lock is looked at first, or a run that finishes meanwhile would be taken for a killed one.
    corrections = _corrections_if_running(folder)
    with _reading(folder) as db:
        facts = {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM facts")}
        if facts["status"] == "running":
            facts |= corrections
        scores = _scores(db)
        scored_in = {id: round for round in scores for id in scores[round]}
        programs = _programs(db, {id: scores[round][id] for id, round in scored_in.items()})
        programs.sort(key=partial(_turn, facts))
        calls = _calls(db)
        _book_strays(calls, programs)
        generations = {
            (round, role, generation): json.loads(notes)
            for round, role, generation, notes in db.execute("SELECT * FROM generations")
        }
        games = db.execute("SELECT game FROM equilibria ORDER BY step")
        equilibria = history_from(json.loads(game) for (game,) in games)
        return Snapshot(facts, programs, scored_in, scores, generations, calls, _usage(calls), equilibria)


def read_transcripts(folder: Path, ids: Iterable[str]) -> dict[str, list[Transcript]]:
    """The answered calls that are booked to each of these programs."""
    # A method's call has the slot `ID+METHOD`. The comma follows the plus in ASCII, so that this range uses the index.
    query = """
        SELECT purpose, model, prompt, reply FROM calls
        WHERE n >= 0 AND (slot = ?1 OR (slot > ?1 || '+' AND slot < ?1 || ','))
        ORDER BY slot, rowid
    """
    with _reading(folder) as db:
        return {
            id: [
                Transcript(purpose=purpose, model=model, prompt=prompt, reply=reply)
                for purpose, model, prompt, reply in db.execute(query, (id,))
            ]
            for id in ids
        }


def read_replies(folder: Path) -> dict[CallKey, Reply]:
    """Every reply that has been paid for."""
    with _reading(folder) as db:
        rows = db.execute("SELECT * FROM calls ORDER BY slot, purpose, n")
        return {(slot, purpose, n): Reply(*reply) for slot, purpose, n, _prompt, _temperature, *reply in rows}


def read_prompts(folder: Path) -> dict[str, str]:
    """The first prompt of each slot."""
    with _reading(folder) as db:
        return dict(db.execute("SELECT slot, prompt FROM calls ORDER BY rowid DESC"))


def read_cells(folder: Path) -> dict[str, Cell]:
    """The cells of a game's payoff matrix, by their keys."""
    with _reading(folder) as db:
        return {
            key: Cell(policy=row, environment=column, payoff=payoff, steps=steps, losses=json.loads(losses))
            for key, row, column, payoff, steps, losses in db.execute("SELECT * FROM cells")
        }


def read_pictures(folder: Path, id: str) -> list[NDArray[np.uint8]]:
    """The RGB pictures that are stored with a program."""
    with _reading(folder) as db:
        rows = db.execute("SELECT npz FROM pictures WHERE program = ?", (id,))
        return [picture for (data,) in rows for picture in np.load(io.BytesIO(data), allow_pickle=False).values()]


def check(folder: Path) -> None:
    """Look for damage in every page of the file, which reading its rows does not."""
    with _reading(folder) as db:
        [verdict] = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))


def _corrections_if_running(folder: Path) -> Row:
    """The facts to show in place of the stored ones, if those say that the run is going on."""
    try:
        if has_writer(folder):
            return {}
    except OSError as error:  # a run stays readable on a file system without locks
        return {"reason": f"it may have been killed, since its lock cannot be checked: {error.strerror or error}"}
    return {"status": "stopped", "reason": "its process was killed", "ending": [Ending.KILL]}


def _scores(db: sqlite3.Connection) -> dict[int, dict[str, Score]]:
    """By round, the earliest first, and by id."""
    scores: dict[int, dict[str, Score]] = {}
    rows = db.execute("SELECT * FROM scores ORDER BY round")
    for id, round, objectives, standing, feedback, reason, violation, details in rows:
        fields = {
            "objectives": json.loads(objectives),
            "standing": json.loads(standing),
            "violation": violation,
            "feedback": feedback,
            "reason": reason,
            **json.loads(details),
        }
        scores.setdefault(round, {})[id] = score_from(fields)
    return scores


def _programs(db: sqlite3.Connection, latest_scores: dict[str, Score]) -> list[Program]:
    rows = db.execute("SELECT * FROM programs ORDER BY round, role, generation, position, attempt")
    programs = [
        Program(Slot(*slot), json.loads(files), tuple(json.loads(parents)), operator, latest_scores[id])
        for id, *slot, operator, parents, files in rows
    ]
    if not all(map(_has_plain_names, programs)):
        raise ValueError("a program's id or file has a name that leads out of its folder")
    return programs


def _turn(facts: Row, program: Program) -> tuple[int, bool]:
    """Within a round of a game, the rows move last."""
    match facts.get("settings"):
        case {"game": {"sides": [rows, *_]}}:
            return program.slot.round, program.role == rows
    return program.slot.round, False  # the usual sides are in that order by their names


def _has_plain_names(program: Program) -> bool:
    """These names become those of exported files."""
    names = (program.id, *program.files, *program.score.artifacts)
    return not any(name.startswith("/") or "//" in name or ".." in name.split("/") for name in names)


def _calls(db: sqlite3.Connection) -> list[Call]:
    query = """
        SELECT slot, purpose, n, model, prompt_tokens, completion_tokens, reasoning_tokens, estimated, usd FROM calls
        ORDER BY slot, purpose, n
    """
    calls = []
    for slot, purpose, n, model, prompt_tokens, completion_tokens, reasoning, estimated, usd in db.execute(query):
        program, _, rest = slot.partition("+")  # a method's call has the slot PROGRAM+METHOD, and perhaps more
        method = rest.partition("+")[0]
        call = Call(
            program=program,
            purpose=purpose,
            n=n,
            model=model,
            prompt_tokens=prompt_tokens,
            completion_tokens=completion_tokens,
            reasoning_tokens=reasoning,
            estimated=bool(estimated),
            usd=usd,
            method=method or None,
            final=FINAL in rest,
        )
        calls.append(call)
    return calls


def _book_strays(calls: Sequence[Call], programs: Sequence[Program]) -> None:
    """A method's call may precede a program that never came. The last program then bears its cost."""
    if not (calls and programs):
        return
    ids = {program.id for program in programs}
    for call in calls:
        if call["method"] and call["program"] not in ids:
            call["program"] = programs[-1].id


def _usage(calls: Sequence[Call]) -> Usage:
    prompt_tokens = sum(call["prompt_tokens"] for call in calls)
    completion_tokens = sum(call["completion_tokens"] for call in calls)
    return {
        "calls": len(calls),
        "tokens": prompt_tokens + completion_tokens,
        "prompt_tokens": prompt_tokens,
        "completion_tokens": completion_tokens,
        "reasoning_tokens": sum(call["reasoning_tokens"] for call in calls),
        "estimated": any(call["estimated"] for call in calls),
        "usd": round(math.fsum(call["usd"] for call in calls), 9),
        "models": dict(Counter(sorted(call["model"] for call in calls))),
    }


@contextmanager
def _reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, within which any sign of damage becomes BadInput."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise _not_a_run(folder)
    # A kill in the middle of a write can leave a rollback journal, which SQLite must undo before anyone reads.
    mode = "rw" if (folder / f"{FILE_NAME}-journal").exists() else "ro"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, timeout=60)) as db:
            db.execute("BEGIN")
            [application] = db.execute("PRAGMA application_id").fetchone()
            if application != APPLICATION_ID:
                raise BadInput(f"{path} was not written by coevo")
            [version] = db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise BadInput(f"{path} has format {version}, and this coevo reads up to {VERSION}; upgrade it")
            yield db
    except BadInput:
        raise
    except (sqlite3.DatabaseError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadInput(f"cannot read {path}, which may be damaged: {error}") from None


def _not_a_run(folder: Path) -> BadInput:
    if (folder / "sweep.json").is_file():
        return BadInput(f"{folder} is a sweep, not a run; name one of its runs, or repeat its command to resume it")
    if folder.exists():
        return BadInput(f"{folder} is not a run: it holds no {FILE_NAME}")
    return BadInput(f"{folder} is not a run: it does not exist")
