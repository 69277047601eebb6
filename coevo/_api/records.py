"""A record: all that a replay needs of a run, as one JSON file. It has no prompts, and of programs only hashes."""

import base64
import json
from dataclasses import asdict
from pathlib import Path

from coevo import _copies
from coevo._api.reading import Run
from coevo._documents import parse_json
from coevo._errors import BadInput
from coevo._files import read_text
from coevo._records import Row
from coevo._search.past import expectation
from coevo._store import reading

FORMAT, VERSION = "coevo record", 1


def results(run: Run) -> Row:
    """What a run reports beyond its programs' scores."""
    game = {key: run.history[-1][key] for key in ("policies", "environments", "payoff")} if run.history else None
    return {"game": game, "fresh": run.fresh, "held_out": run.held_out} | ({"trials": run.trials} if run.trials else {})


def record_of(run: Run) -> Row:
    state, facts = run._state, run._state.facts
    copies = _copies.contents(facts["files"], run.path)
    # A record is for others, so the experiment's files are given one neutral place; but for any that it has no copy of.
    moved = _copies.places(facts["files"], Path("/experiment")) if len(copies) == len(facts["files"]) else {}
    return {
        "format": FORMAT,
        "version": VERSION,
        **{key: facts[key] for key in ("experiment", "packages", "inherited", "origins")},
        **{key: _copies.relocated(facts[key], moved) for key in ("settings", "files")},
        "copies": {name: _packed(data) for name, data in copies.items()},
        "replies": [{"call": key, **asdict(reply)} for key, reply in reading.read_replies(run.path).items()],
        "inputs": state.under("input"),
        "expected": {
            str(round): {id: expectation(run._programs[id], score) for id, score in scores.items()}
            for round, scores in state.scores.items()
            if round
        },
        "results": results(run) if facts["reported"] else None,
    }


def load(path: Path) -> Row:
    if path.is_dir():
        reading.check(path)
        return dict(json.loads(json.dumps(record_of(Run(path)))))
    try:
        record = parse_json(read_text(path, "the run or record"), str(path))
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is not a record, or is damaged: {error}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise BadInput(f"{path} is not a record; make one with coevo export RUN --record")
    if record.get("version") != VERSION:
        raise BadInput(f"{path} has format {record.get('version')}, and this coevo reads up to {VERSION}; upgrade it")
    return record


def unpacked(copy: Row) -> bytes:
    return str(copy["text"]).encode() if "text" in copy else base64.b64decode(copy["base64"])


def _packed(data: bytes) -> Row:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
