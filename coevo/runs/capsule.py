"""A capsule: a program with its scores and lineage, as an archive whose bytes depend on nothing else."""

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Mapping
from typing import Any

from coevo.config.copies import is_plain
from coevo.errors import BadInput
from coevo.records import ProgramResult, Row
from coevo.runs.program_files import files_of
from coevo.runs.run import Run

FORMAT = "coevo capsule"
VERSION = 1


def capsule_of(run: Run, id: str) -> bytes:
    """The capsule of the program `id`. It holds no date, owner or path of this machine.

    Raises:
        BadInput: The run has no such program, or it is not valid.
    """
    program = run.program(id)
    if not program["valid"]:
        raise BadInput(f"{id} is not valid: {program['reason']}")
    files = {f"program/{name}": data for name, data in sorted(files_of(run.stored, id).items())}
    about = {
        "format": FORMAT,
        "version": VERSION,
        "experiment": run.experiment,
        "program": id,
        "written_by": run.stored.settings.model.author,
        "files": {name: _sha256(data) for name, data in files.items()},
        "scores": {"directions": run.objectives[program["role"]], "search": program["objectives"], **_retests(run, id)},
        "lineage": _lineage(run, id),
        "settings": _without_places({key: value for key, value in run.settings.items() if key != "output"}),
        "experiment_files": {name: digest for name, digest in run.files.items() if is_plain(name)},
        "packages": run.stored.facts["packages"],
    }
    text = json.dumps(about, indent=1, sort_keys=True, allow_nan=False) + "\n"
    return _tar({"capsule.json": text.encode(), **files})


def _tar(files: Mapping[str, bytes]) -> bytes:
    """It is not compressed, since compressors differ between versions."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            entry.mode = 0o755 if data.startswith(b"#!") else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def _retests(run: Run, id: str) -> Row:
    """The program's rows in the final tables, and the seed's to compare them with."""
    if run.history:
        it_alone = [name for name, weights in run.mixtures().items() if weights.get(id) == 1]
        rows = run.stored.facts["held_out"]  # as they were stored, so that a run's capsule keeps its hash
        return {"held_out": [row for row in rows if row["policy"] in ("seed", *it_alone)]}
    wanted = (id, "program-seed")
    return {
        "fresh": [row for row in run.fresh if row["program"] in wanted],
        "held_out": [row for row in run.held_out if row["program"] in wanted],
    }


def _lineage(run: Run, id: str) -> list[Row]:
    authors = {call["program"]: call["model"] for call in run.calls if not call["method"] and call["n"] >= 0}
    return [
        {
            "id": program["id"],
            "parents": program["parents"],
            "operator": program["operator"],
            "objectives": program["objectives"],
            "model": authors.get(program["id"]),
            "sha256": _sha256(program["source"].encode()),
        }
        for program in _with_ancestors(run, id)
    ]


def _with_ancestors(run: Run, id: str) -> list[ProgramResult]:
    found = set()
    pending = [id]
    while pending:
        current = pending.pop()
        if current not in found:
            found.add(current)
            pending += run.program(current)["parents"]
    return [program for program in run.programs if program["id"] in found]


def _without_places(value: Any) -> Any:
    """Settings without servers' addresses, and with only the last part of each absolute path."""
    if isinstance(value, dict):
        return {
            _without_places(key): item if key == "description" else _without_places(item)
            for key, item in value.items()
            if key not in ("base_url", "key_variable")
        }
    if isinstance(value, list):
        return [_without_places(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"^(local:)?/.*/", r"\1", value)
    return value


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
