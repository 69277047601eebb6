"""An experiment's own files: finding them, keeping copies, and laying them out again somewhere else."""

import ast
import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from coevo._errors import BadInput
from coevo._files import writing
from coevo._layers import INPUTS, SEAMS
from coevo._plugins import file_of, is_plugin
from coevo._records import Row
from coevo._settings import Settings

S = TypeVar("S", bound=Settings)
FOLDER = "experiment"  # in a run's folder
COPIED_MB, IN_ALL_MB = 10, 50  # of a larger file, or once there is that much, a run keeps only the hash
MAX_FILES, MAX_GUESSED = 10_000, 200  # in a folder that the settings name, and in one that a Python file seems to
_HIDDEN = re.compile(r"\..*|.*\.env")
_OUTPUTS = re.compile(r"__pycache__|runs|results(_.*)?|openevolve_output.*")
_KEY = re.compile(rb"""(?i)(api[_-]?key["']?[ \t]*[:=][ \t]*)["']?[^\s,"']+["']?""")
_PASSWORD = re.compile(rb"(https?://)[^/\s\"']*@")
# A JSON file is most often an evaluator's data, so only what is plainly a key or a server's address changes there.
_JSON_KEY = re.compile(rb'''(?i)(api[_-]?key"\s*:\s*)"(?:[^"\\]|\\.)*"''')
_JSON_PASSWORD = re.compile(rb"""(?i)((?:api_?base|base_?url)"\s*:\s*"https?://)[^/\s"]*@""")


def is_output(name: str, folder: bool = True) -> bool:
    return bool(_HIDDEN.fullmatch(name) or (folder and _OUTPUTS.fullmatch(name)))


def is_run(path: Path) -> bool:
    return (path / "run.sqlite").exists()


def companions(folder: Path) -> list[Path]:
    """All in a folder but hidden files and the output of earlier runs."""
    return [
        path
        for path in sorted(folder.iterdir())
        if (path.is_file() or path.is_dir()) and not (is_output(path.name, path.is_dir()) or is_run(path))
    ]


def walk(folder: Path) -> Iterator[Path]:
    """The files among a folder's companions, and among theirs."""
    for path in companions(folder):
        yield from walk(path) if path.is_dir() else [path]


def seed_folder(settings: Settings) -> Path | None:
    plain = settings.model_dump()
    seed = plain.get("task", plain.get("game", {}).get("policy", {})).get("seed")
    return Path(os.path.normpath(seed)) if seed and Path(seed).is_dir() else None


def scrubbed(name: str, data: bytes) -> bytes:
    """A config file without its keys and passwords."""
    if not name.endswith((".yaml", ".yml", ".sh", ".toml", ".json")):
        return data
    key, password = (_JSON_KEY, _JSON_PASSWORD) if name.endswith(".json") else (_KEY, _PASSWORD)
    return password.sub(rb"\1", key.sub(rb'\1""', data))


def files_of(settings: Row, experiment: Path | None) -> list[Path]:
    """What the settings name, and what the Python files among those import or name beside them."""
    task = settings.get("task", {})
    named = [Path(text) for text in _paths(settings)] + ([experiment.absolute()] if experiment else [])
    game = settings.get("game", {})
    own = [*game.get("options", {}).values(), *(game.get("held_out") or ())]
    named += [path for path in map(Path, filter(None, map(file_of, own))) if path.is_absolute()]
    if task.get("format", "coevo") != "coevo":
        named += companions(Path(task["evaluator"]).parent)
    found: dict[Path, None] = {}
    for path in named:
        if path.is_dir():
            named += companions(path) if _is_within(path, MAX_FILES) else []
        elif path.is_file() and (path := Path(os.path.normpath(path))) not in found:
            found[path] = None
            named += _neighbours(path) if path.suffix == ".py" else []
    memory = os.path.normpath(settings.get("memory", {}).get("file") or ".")  # runs change it, and it is no input
    return sorted(path for path in found if str(path) not in (memory, f"{memory}-journal"))


def keep(files: list[Path], run: Path, secrets: list[str], program: Path | None) -> list[Row]:
    """Copy the files into a run's folder, and describe them. Those of the folder `program` must stay as they are."""
    shutil.rmtree(run / FOLDER, ignore_errors=True)
    root, manifest = _root(files), []
    room = IN_ALL_MB * 2**20
    for file in sorted(files, key=lambda file: file.stat().st_size):
        entry = {"path": str(file), "name": str(file.relative_to(root)), "sha256": _hash(file), "copy": None}
        if file.stat().st_size <= min(room, COPIED_MB * 2**20):
            room -= file.stat().st_size
            data, whole = file.read_bytes(), program and file.is_relative_to(program)
            data = data if whole else scrubbed(file.name, data)
            for secret in secrets:
                if whole and secret.encode() in data:
                    raise BadInput(f"{file} holds your API key, which would be stored and shown; move it to .env")
                data = data.replace(secret.encode(), b"[key]")
            with writing(copy := run / FOLDER / file.relative_to(root)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(data)
            entry["copy"] = _hash(copy)
        manifest.append(entry)
    return manifest


def hashes(files: list[Path]) -> dict[str, str | None]:
    """By the names that `keep` gives them."""
    root = _root(files)
    return {str(file.relative_to(root)): _hash(file) for file in files}


def _root(files: list[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files] or [Path("/")]))


def changed(manifest: list[Row], settings: Settings) -> list[str]:
    """The paths that were edited or removed, or that are new in a seed's folder."""
    known, folder = {entry["path"]: entry["sha256"] for entry in manifest}, seed_folder(settings)
    new = [str(path) for path in (walk(folder) if folder else ()) if str(path) not in known]
    return [path for path, then in known.items() if _hash(Path(path)) != then] + new


def contents(manifest: list[Row], run: Path) -> dict[str, bytes]:
    """A run's copies, by name."""
    if damaged := [e["name"] for e in manifest if e["copy"] and _hash(run / FOLDER / e["name"]) != e["copy"]]:
        raise BadInput(f"the run's own copy {run / FOLDER / damaged[0]} has been changed or removed")
    return {entry["name"]: (run / FOLDER / entry["name"]).read_bytes() for entry in manifest if entry["copy"]}


def lay_out(manifest: list[Row], copies: Mapping[str, bytes], root: Path) -> dict[str, str]:
    """Put the files under `root`, and return where each original file and folder now is."""
    for entry in manifest:
        original, name = Path(entry["path"]), Path(entry["name"])
        if name.is_absolute() or ".." in name.parts:
            raise BadInput(f"{entry['name']!r} is no name for a file of an experiment")
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if entry["name"] in copies:
            (root / name).write_bytes(copies[entry["name"]])
            (root / name).chmod(0o700)  # it may be a script
        elif _hash(original) == entry["sha256"]:
            (root / name).symlink_to(original)
        else:
            raise BadInput(f"{original} has changed or is missing, and was too large to keep a copy of")
    return places(manifest, root)


def places(manifest: list[Row], root: Path) -> dict[str, str]:
    """Where each original file and folder would be under `root`."""
    pairs = [(Path(entry["path"]), Path(entry["name"])) for entry in manifest]
    return {
        str(old): str(root / new)
        for original, name in pairs
        for old, new in zip((original, *original.parents), (name, *name.parents), strict=False)
    }


def restored(settings: S, manifest: list[Row], run: Path, root: Path) -> S:
    """Settings that point to a run's copies, laid out under `root`."""
    moved = lay_out(manifest, contents(manifest, run), root)
    return type(settings).model_validate(relocated(settings.model_dump(), moved))


def relocated(value: Any, moved: Mapping[str, str]) -> Any:
    """Settings, with their paths as `moved` says."""
    if isinstance(value, dict):
        return {relocated(key, moved): relocated(item, moved) for key, item in value.items()}
    if isinstance(value, list):
        return [relocated(item, moved) for item in value]
    if not (isinstance(value, str) and value.startswith("/")):
        return value
    path, colon, name = value.rpartition(":") if is_plugin(value) else (value, "", "")
    return moved[plain] + colon + name if (plain := os.path.normpath(path)) in moved and plain != "/" else value


def _paths(settings: Row) -> Iterator[str]:
    for key, value in settings.items():
        if key in INPUTS:
            yield from (path for path in (value if isinstance(value, list) else [value]) if isinstance(path, str))
        elif key in SEAMS:
            yield from (
                name.rpartition(":")[0] for name in ([value] if isinstance(value, str) else value) if is_plugin(name)
            )
        elif isinstance(value, dict) and key not in ("model", "options", "objectives", "reference", "elitist"):
            yield from _paths(value)


def _neighbours(file: Path) -> Iterator[Path]:
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                    names = [top := name.partition(".")[0], f"{top}.py"]
                case ast.Constant(value=str(name)) if re.fullmatch(r"\w[\w ./-]{0,200}", name) and ".." not in name:
                    names = [name]
                case _:
                    continue
            for path in (file.parent / name for name in names):
                wanted = path.exists() and not is_output(path.name, path.is_dir())
                if wanted and _is_within(path, MAX_GUESSED) and not is_run(path):
                    yield path


def _is_within(folder: Path, count: int) -> bool:
    return not folder.is_dir() or next(islice(walk(folder), count, None), None) is None


def _hash(file: Path) -> str | None:
    with contextlib.suppress(OSError), file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()
    return None
