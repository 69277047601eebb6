"""A record: all that a replay needs of a run, as one JSON file. It has no prompts, and of programs only hashes."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from coevo.config import copies as _copies
from coevo.config import layout as _layout
from coevo.config import secrets as _secrets
from coevo.config.documents import parse_json
from coevo.config.files import read_text
from coevo.errors import BadInput
from coevo.records import Row, is_lost
from coevo.runs import snapshot as reading
from coevo.runs import trust as _trust
from coevo.runs.replay_journal import expectation
from coevo.runs.run import Run

FORMAT, VERSION = "coevo record", 1


def results(run: Run) -> Row:
    """What a run reports beyond its programs' scores."""
    game = (
        {key: value for key, value in run.game.items() if key in ("policies", "environments", "payoff")}
        if run.history
        else None
    )
    return {"game": game, "fresh": run.fresh, "held_out": run.held_out} | ({"trials": run.trials} if run.trials else {})


def record_of(run: Run) -> Row:
    """It is trusted from now on if the run is."""
    record = _record(run)
    if run.stored.trusted:
        _trust.remember(record)
    return record


def _record(run: Run) -> Row:
    state, facts = run.stored.snapshot, run.stored.facts
    replies = reading.read_replies(run.path)
    files, copies = _without_secrets(run)
    # A record is for others, so the experiment's files are given one neutral place; but for any that it has no copy of.
    moved = _layout.places(files, Path("/experiment")) if len(copies) == len(files) else {}
    return {
        "format": FORMAT,
        "version": VERSION,
        **{key: facts[key] for key in ("experiment", "packages", "inherited", "origins")},
        "settings": _layout.relocated(run.settings, moved),
        "files": _layout.relocated(files, moved),
        "listings": facts.get("listings", {}),
        "copies": {name: _packed(data) for name, data in copies.items()},
        "replies": [{"call": key, **asdict(reply)} for key, reply in replies.items() if not is_lost(key)],
        "inputs": state.under("input"),
        "expected": {
            str(round): {id: expectation(run.stored.programs[id], score) for id, score in scores.items()}
            for round, scores in state.scores.items()
            if round
        },
        "results": results(run) if facts["reported"] else None,
    }


def _without_secrets(run: Run) -> tuple[list[Row], dict[str, bytes]]:
    """Its files and copies. A run of an earlier release may have copied keys, with files that no evaluation needs."""
    files = run.stored.facts["files"]
    copies = _copies.contents(files, run.path)
    secrets = [secret.encode() for secret in _secrets.telling(_secrets.values(run.stored.settings.model))]
    named = set(map(str, _copies.named_paths(run.settings)))
    holding = {name for name, data in copies.items() if any(secret in data for secret in secrets)}
    files = [entry for entry in files if entry["name"] not in holding or entry["path"] in named]
    files = [entry | {"copy": None} if entry["name"] in holding else entry for entry in files]
    return files, {name: data for name, data in copies.items() if name not in holding}


def load(path: Path) -> Row:
    """A record whose `files` give the true hashes of its copies, since trust goes by them."""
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
    with undamaged(path):
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in copies_in(record).items()}
        files = [entry | {"copy": hashes.get(entry["name"])} for entry in record["files"]]
        return record | {"files": files, "settings": _secrets.public(record["settings"])}


@contextmanager
def undamaged(path: Path) -> Iterator[None]:
    """Around the reading of a record's parts."""
    try:
        yield
    except BadInput:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} is damaged: {type(error).__name__}: {str(error)[:200]}") from None


def copies_in(record: Row) -> dict[str, bytes]:
    return {name: _unpacked(copy) for name, copy in record["copies"].items()}


def _unpacked(copy: Row) -> bytes:
    return str(copy["text"]).encode() if "text" in copy else base64.b64decode(copy["base64"])


def _packed(data: bytes) -> Row:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
