"""A record: all that a replay needs of a run, as one JSON file. It has no prompts, and of programs only hashes.

docs/run-format.md lists its keys.
"""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from coevo.config import copies, layout, secrets
from coevo.config.documents import parse_json
from coevo.config.files import read_text
from coevo.errors import BadInput
from coevo.records import Row, is_lost
from coevo.runs import snapshot, trust
from coevo.runs.replay_journal import expectation
from coevo.runs.run import Run
from coevo.runs.stored_run import StoredRun

FORMAT = "coevo record"
VERSION = 1


def record_of(run: Run) -> Row:
    """A run's record. If the run is trusted, so is the record from now on."""
    facts = run.stored.facts
    replies = snapshot.read_replies(run.path)
    files, contents = _files_without_secrets(run)
    # A record is for others, so the files are given a neutral place. If one has no copy, its path is still needed.
    all_are_copied = len(contents) == len(files)
    new_paths = layout.places(files, Path("/experiment")) if all_are_copied else {}
    record = {
        "format": FORMAT,
        "version": VERSION,
        **{key: facts[key] for key in ("experiment", "packages", "inherited", "origins")},
        "settings": layout.relocated(run.settings, new_paths),
        "files": layout.relocated(files, new_paths),
        "listings": facts.get("listings", {}),
        "copies": {name: _encoded(data) for name, data in contents.items()},
        "replies": [{"call": key, **asdict(reply)} for key, reply in replies.items() if not is_lost(key)],
        "inputs": run.stored.snapshot.under("input"),
        "expected": _expected(run.stored),
        "results": final_results(run) if facts["reported"] else None,
    }
    if run.stored.trusted:
        trust.remember(record)
    return record


def final_results(run: Run) -> Row:
    """What a run reports beyond its programs' scores, which a replay must report too."""
    results: Row = {"game": None, "fresh": run.fresh, "held_out": run.held_out}
    if run.history:
        results["game"] = {
            key: value for key, value in run.game.items() if key in ("policies", "environments", "payoff")
        }
    if run.trials:
        results["trials"] = run.trials
    return results


def load_record(path: Path) -> Row:
    """The record in a file, or that of the run in a folder.

    Its `files` give the true hashes of its copies, whatever the file claims, since trust goes by them.

    Raises:
        BadInput: It is neither, or is damaged, or a later coevo wrote it.
    """
    if path.is_dir():
        snapshot.check(path)
        as_in_a_file: Row = json.loads(json.dumps(record_of(Run(path))))
        return as_in_a_file
    try:
        record = parse_json(read_text(path, "the run or record"), str(path))
    except json.JSONDecodeError as error:
        raise BadInput(f"{path} is not a record, or is damaged: {error}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise BadInput(f"{path} is not a record; make one with coevo export RUN --record")
    if record.get("version") != VERSION:
        raise BadInput(f"{path} has format {record.get('version')}, and this coevo reads up to {VERSION}; upgrade it")
    with reporting_damage(path):
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in copies_in(record).items()}
        files = [entry | {"copy": hashes.get(entry["name"])} for entry in record["files"]]
        return record | {"files": files, "settings": secrets.public(record["settings"])}


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Within this block, a part of the record in `path` that is missing or misshapen raises BadInput."""
    try:
        yield
    except BadInput:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} is damaged: {type(error).__name__}: {str(error)[:200]}") from None


def copies_in(record: Row) -> dict[str, bytes]:
    """The experiment's files that a record holds, by name."""
    return {name: _decoded(copy) for name, copy in record["copies"].items()}


def _expected(run: StoredRun) -> Row:
    """Every measurement, by round and id. Round 0 holds only seeds, which no search has measured."""
    return {
        str(round): {id: expectation(run.programs[id], score) for id, score in scores.items()}
        for round, scores in run.snapshot.scores.items()
        if round > 0
    }


def _files_without_secrets(run: Run) -> tuple[list[Row], dict[str, bytes]]:
    """The fact `files`, and the copies by name.

    A run of an earlier release may have copied keys, in files that no evaluation needs. Such a file is left out, or if
    a setting names it, listed without a copy.
    """
    entries = run.stored.facts["files"]
    contents = copies.contents(entries, run.path)
    keys = [secret.encode() for secret in secrets.telling(secrets.values(run.stored.settings.model))]
    safe = {name: data for name, data in contents.items() if not any(key in data for key in keys)}
    unsafe = contents.keys() - safe.keys()
    named = {str(path) for path in copies.named_paths(run.settings)}
    files = []
    for entry in entries:
        if entry["name"] not in unsafe:
            files.append(entry)
        elif entry["path"] in named:
            files.append(entry | {"copy": None})
    return files, safe


def _encoded(data: bytes) -> Row:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _decoded(copy: Row) -> bytes:
    return str(copy["text"]).encode() if "text" in copy else base64.b64decode(copy["base64"])
