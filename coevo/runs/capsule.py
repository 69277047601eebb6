"""A program with its scores and lineage, as an archive whose bytes depend on nothing else."""

import hashlib
import io
import json
import re
import tarfile
from pathlib import Path
from typing import Any

from coevo.config.copies import is_plain
from coevo.config.settings import side_tables
from coevo.errors import BadInput
from coevo.records import Row
from coevo.runs.run import Run
from coevo.tasks.seeds import Seed

FORMAT, VERSION = "coevo capsule", 1


def seed_of(settings: Row) -> tuple[str | None, list[str]]:
    """The path of the seed, or of a game's seed policy; and the patterns of its files that cannot change."""
    if "game" in settings:
        return side_tables(settings)[0]["seed"], settings["game"]["options"].get("fixed", [])
    return settings.get("task", {}).get("seed"), settings.get("task", {}).get("fixed", [])


def contents(run: Run, id: str) -> dict[str, bytes]:
    """A program's files; of a folder, also those that cannot change."""
    files = {name: text.encode() for name, text in run.stored.programs[id].files.items()}
    folder, slash, _ = next(iter(files), "").partition("/")
    if slash:
        path, patterns = seed_of(run.stored.runnable_settings.model_dump())
        fixed = Seed.read(Path(path or ""), "the seed", patterns).fixed
        files |= {f"{folder}/{name}": Path(original).read_bytes() for name, original in fixed.items()}
    return files


def packed(run: Run, id: str) -> bytes:
    """A plain tar file, since compressors differ between versions. It holds no date, owner or path of this machine."""
    if not (row := run.program(id))["valid"]:
        raise BadInput(f"{id} is not valid: {row['reason']}")
    files = {f"program/{name}": data for name, data in sorted(contents(run, id).items())}
    models = {call["program"]: call["model"] for call in run.calls if not call["method"] and call["n"] >= 0}
    about = {
        "format": FORMAT,
        "version": VERSION,
        "experiment": run.experiment,
        "program": id,
        "written_by": run.stored.settings.model.author,
        "files": {name: _sha256(data) for name, data in files.items()},
        "scores": {"directions": run.objectives[row["role"]], "search": row["objectives"], **_retests(run, id)},
        "lineage": [
            {key: own[key] for key in ("id", "parents", "operator", "objectives")}
            | {"model": models.get(own["id"]), "sha256": _sha256(own["source"].encode())}
            for own in _ancestors(run, id)
        ],
        "settings": _placeless({key: value for key, value in run.settings.items() if key != "output"}),
        "experiment_files": {name: digest for name, digest in run.files.items() if is_plain(name)},
        "packages": run.stored.facts["packages"],
    }
    text = json.dumps(about, indent=1, sort_keys=True, allow_nan=False) + "\n"
    with tarfile.open(fileobj=(whole := io.BytesIO()), mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in {"capsule.json": text.encode(), **files}.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return whole.getvalue()


def _retests(run: Run, id: str) -> Row:
    """Its rows in the final tables, and the seed's to compare them with."""
    if run.history:
        labels = {"seed", *(name for name, weights in run.mixtures().items() if weights.get(id) == 1)}
        return {"held_out": [row for row in run.held_out if row["policy"] in labels]}
    tables = {"fresh": run.fresh, "held_out": run.held_out}
    return {name: [row for row in rows if row["program"] in (id, "program-seed")] for name, rows in tables.items()}


def _ancestors(run: Run, id: str) -> list[Row]:
    found, pending = set(), [id]
    while pending:
        if (own := pending.pop()) not in found:
            found.add(own)
            pending += run.program(own)["parents"]
    return [row for row in run.programs if row["id"] in found]


def _placeless(value: Any) -> Any:
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if key not in ("base_url", "key_variable")}
        return {_placeless(key): item if key == "description" else _placeless(item) for key, item in kept.items()}
    if isinstance(value, list):
        return list(map(_placeless, value))
    return re.sub(r"^(local:)?/.*/", r"\1", value) if isinstance(value, str) else value


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
