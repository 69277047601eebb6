"""An experiment's own files: finding those that its settings name, and checking a run's copies of them."""

import ast
import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from coevo.config.layers import INPUTS, SEAMS
from coevo.config.plugins import file_of, is_plugin
from coevo.config.settings import side_tables
from coevo.errors import BadInput
from coevo.records import Row

FOLDER = "experiment"  # in a run's folder
MAX_FILES, MAX_GUESSED = 10_000, 200  # in a folder that the settings name, and in one that a Python file seems to
_HIDDEN = re.compile(r"\..*|.*\.env")
_OUTPUTS = re.compile(r"__pycache__|runs|results(_.*)?|openevolve_output.*")
_NO_PATHS = ("model", "options", "objectives", "reference", "elitist")  # tables whose keys are the user's own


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


def seed_path(settings: Row) -> Path | None:
    """A task's seed, or a game's seed policy."""
    tables = [settings["task"]] if "task" in settings else side_tables(settings)
    seed = tables[0].get("seed") if tables else None
    return Path(os.path.normpath(seed)) if seed else None


def named_paths(settings: Row) -> list[Path]:
    """The files and folders that the settings name as input."""
    texts = [*_values(settings, INPUTS), *plug_ins(settings), *_game_files(settings)]
    return [Path(os.path.normpath(text)) for text in texts]


def plug_ins(settings: Row) -> list[str]:
    """The files that hold the user's own operators, methods, domain and so on."""
    return [name.rpartition(":")[0] for name in _values(settings, SEAMS) if is_plugin(name)]


def granted(settings: Row) -> list[Path]:
    """The files that the settings let programs read."""
    return _with_contents([Path(text) for text in _values(settings, ("files",))], guess=False)


def homes(settings: Row) -> list[str]:
    """The folders that hold the user's code."""
    code = [*_values(settings, ("evaluator",)), *plug_ins(settings), *_game_files(settings)]
    return sorted({os.path.normpath(Path(file).parent) for file in code})


def files_of(settings: Row) -> list[Path]:
    """What the settings name, and what the Python files among those import or name beside them.

    Nothing is guessed from a peer's evaluator, since all that it reads can be seen as it runs.
    """
    is_peers = settings.get("task", {}).get("format", "coevo") != "coevo"
    named = _with_contents(named_paths(settings), guess=not is_peers)
    found = {*named, *_with_contents(list(map(Path, plug_ins(settings))), guess=True)}
    memory = os.path.normpath(settings.get("memory", {}).get("file") or ".")  # runs change it, and it is no input
    return sorted(path for path in found if str(path) not in (memory, f"{memory}-journal"))


def files_to_ship(settings: Row) -> list[Path]:
    """All that a machine with another disk may need."""
    task = settings.get("task", {})
    beside = companions(Path(task["evaluator"]).parent) if task.get("format", "coevo") != "coevo" else []
    return sorted({*files_of(settings), *_with_contents(beside, guess=False)})


def hashes(files: list[Path]) -> dict[str, str | None]:
    """By the names that a run gives them."""
    root = common_root(files)
    return {str(file.relative_to(root)): hash_of(file) for file in files}


def common_root(files: list[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files] or [Path("/")]))


def root_of(manifest: list[Row]) -> Path:
    """The folder from which a run's files are named."""
    for entry in manifest:
        if is_plain(entry["name"]):
            return Path(entry["path"]).parents[len(Path(entry["name"]).parts) - 1]
    return Path("/")


def is_plain(name: str) -> bool:
    """Whether a name stays inside the folder that it is joined to."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts and "\0" not in name


def changed(facts: Row) -> list[str]:
    """The paths that have been edited or removed since a run kept them, or that are new in a folder that it used."""
    known = {entry["path"] for entry in facts["files"]}
    edited = [entry["path"] for entry in facts["files"] if has_changed(entry)]
    seed = seed_path(facts["settings"])
    new = [path for path in (walk(seed) if seed and seed.is_dir() else ()) if str(path) not in known]
    for name, listed in facts.get("listings", {}).items():
        with contextlib.suppress(OSError):
            new += [path for path in companions(root_of(facts["files"]) / name) if path.name not in listed]
    return edited + [str(path) for path in dict.fromkeys(new)]


def has_changed(entry: Row) -> bool:
    """The evaluator's own output does not count. Nor does a passing file that it read elsewhere on the machine."""
    if entry.get("written"):
        return False
    now = hash_of(Path(entry["path"]))
    return now != entry["sha256"] and (now is not None or is_plain(entry["name"]))


def contents(manifest: list[Row], run: Path) -> dict[str, bytes]:
    """A run's copies, by name."""
    kept = [entry for entry in manifest if entry["copy"]]
    for entry in kept:
        if not is_plain(entry["name"]) or hash_of(run / FOLDER / entry["name"]) != entry["copy"]:
            raise BadInput(f"the run's own copy {run / FOLDER / entry['name']} has been changed or removed")
    return {entry["name"]: (run / FOLDER / entry["name"]).read_bytes() for entry in kept}


def hash_of(file: Path) -> str | None:
    with contextlib.suppress(OSError):
        if file.is_file():  # a pipe or a device might never end
            with file.open("rb") as handle:
                return hashlib.file_digest(handle, "sha256").hexdigest()
    return None


def _values(settings: Row, keys: tuple[str, ...]) -> Iterator[str]:
    """The texts under these keys, at any depth. Of a table, its keys."""
    for key, value in settings.items():
        if key in keys:
            yield from (
                item for item in (value if isinstance(value, list | dict) else [value]) if isinstance(item, str)
            )
        elif isinstance(value, dict) and key not in _NO_PATHS:
            yield from _values(value, keys)


def _game_files(settings: Row) -> list[str]:
    game = settings.get("game", {})
    names = [*game.get("options", {}).values(), *(game.get("held_out") or ())]
    return [file for file in map(file_of, names) if file and Path(file).is_absolute()]


def _with_contents(paths: list[Path], guess: bool) -> list[Path]:
    """Files, in place of the folders that hold them. With `guess`, also those that Python files seem to use."""
    pending, found = list(paths), dict[Path, None]()
    for path in pending:
        if path.is_dir():
            pending += companions(path) if _is_within(path, MAX_FILES) else []
        elif path.is_file() and (path := Path(os.path.normpath(path))) not in found:
            found[path] = None
            pending += _neighbours(path) if guess and path.suffix == ".py" else []
    return list(found)


def _neighbours(file: Path) -> Iterator[Path]:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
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
