"""An experiment's files: finding those that its settings name, and checking a run's copies of them.

`settings` are plain tables, as any release has stored them. A `manifest` is a run's fact `files`. Each of its entries
has the original's `path` and `sha256`, the `name` that the run gives it, and the hash of the run's `copy`, if any.
"""

import ast
import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from coevo.config.paths import PathUse
from coevo.config.plugins import file_of, is_plugin
from coevo.config.schema import texts_for
from coevo.config.settings import side_tables
from coevo.errors import BadInput
from coevo.records import Row

FOLDER = "experiment"  # where a run keeps its copies
MAX_FILES = 10_000  # in a folder that the settings name
_MAX_GUESSED = 200  # files in a folder that a Python file merely seems to name
_HIDDEN = re.compile(r"\..*|.*\.env")
_OUTPUTS = re.compile(r"__pycache__|runs|results(_.*)?|openevolve_output.*")
_LIKE_A_PATH = re.compile(r"\w[\w ./-]{0,200}")


def is_output(name: str, folder: bool = True) -> bool:
    """Whether something is no input, going by its name: it is hidden, may hold keys, or is a folder of results.

    Args:
        name: Without any folder before it.
        folder: Whether it is a folder's.
    """
    return bool(_HIDDEN.fullmatch(name) or (folder and _OUTPUTS.fullmatch(name)))


def is_run(path: Path) -> bool:
    """Whether `path` is a run's folder."""
    return (path / "run.sqlite").exists()


def companions(folder: Path) -> list[Path]:
    """All in `folder` but hidden files and the output of earlier runs, sorted."""
    entries = [path for path in sorted(folder.iterdir()) if path.is_file() or path.is_dir()]
    return [path for path in entries if not (is_output(path.name, path.is_dir()) or is_run(path))]


def walk(folder: Path) -> Iterator[Path]:
    """The files among the `companions` of `folder`, at any depth."""
    for path in companions(folder):
        if path.is_dir():
            yield from walk(path)
        else:
            yield path


def seed_path(settings: Row) -> Path | None:
    """The seed that `settings` name for a task, or for a game's first side."""
    tables = [settings["task"]] if "task" in settings else side_tables(settings)
    seed = tables[0].get("seed") if tables else None
    return _normal(seed) if seed else None


def named_paths(settings: Row) -> list[Path]:
    """The files and folders that `settings` name as input, code included."""
    inputs = texts_for(settings, {PathUse.INPUT, PathUse.EVALUATOR, PathUse.GRANTED})
    return [_normal(text) for text in (*inputs, *plug_ins(settings), *_game_files(settings))]


def plug_ins(settings: Row) -> list[str]:
    """The files from which `settings` take the user's operators, methods, domain and so on."""
    return [name.rpartition(":")[0] for name in texts_for(settings, {PathUse.PLUG_IN}) if is_plugin(name)]


def granted(settings: Row) -> list[Path]:
    """The files that `settings` let programs read."""
    return _files_in(map(Path, texts_for(settings, {PathUse.GRANTED})), guess=False)


def homes(settings: Row) -> list[str]:
    """The folders that hold the user's code that `settings` name."""
    code = [*texts_for(settings, {PathUse.EVALUATOR}), *plug_ins(settings), *_game_files(settings)]
    return sorted({os.path.normpath(Path(file).parent) for file in code})


def files_of(settings: Row) -> list[Path]:
    """The files that `settings` name, and what the Python files among those import or name beside them.

    Nothing is guessed from a peer's evaluator, since all that it reads can be seen as it runs.
    """
    named = _files_in(named_paths(settings), guess=not _is_peers(settings))
    of_plug_ins = _files_in(map(Path, plug_ins(settings)), guess=True)
    memory = os.path.normpath(settings.get("memory", {}).get("file") or ".")  # runs change it, and it is no input
    return sorted(path for path in {*named, *of_plug_ins} if str(path) not in (memory, f"{memory}-journal"))


def files_to_ship(settings: Row) -> list[Path]:
    """All the files that a machine with another disk may need for `settings`."""
    beside = companions(Path(settings["task"]["evaluator"]).parent) if _is_peers(settings) else []
    return sorted({*files_of(settings), *_files_in(beside, guess=False)})


def hashes(files: list[Path]) -> dict[str, str | None]:
    """The `hash_of` each of `files`, by the name that a run gives it."""
    root = common_root(files)
    return {str(file.relative_to(root)): hash_of(file) for file in files}


def hash_of(file: Path) -> str | None:
    """The SHA-256 of `file`, or None if it is no ordinary file that can be read."""
    with contextlib.suppress(OSError):
        if file.is_file():  # a pipe or a device might never end
            with file.open("rb") as handle:
                return hashlib.file_digest(handle, "sha256").hexdigest()
    return None


def common_root(files: list[Path]) -> Path:
    """The innermost folder that holds all of `files`."""
    if not files:
        return Path("/")
    return Path(os.path.commonpath([file.parent for file in files]))


def root_of(manifest: list[Row]) -> Path:
    """The folder to which the names in `manifest` are relative."""
    for entry in manifest:
        if is_plain(entry["name"]):
            depth = len(Path(entry["name"]).parts)
            return Path(entry["path"]).parents[depth - 1]
    return Path("/")


def is_plain(name: str) -> bool:
    """Whether `name` stays inside the folder that it is joined to."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts and "\0" not in name


def changed(facts: Row) -> list[str]:
    """The paths that have been edited or removed since a run kept them, or that are new in a folder that it used.

    Args:
        facts: The run's `settings` and `files`, and the `listings` of the folders that its evaluator has looked into.
    """
    manifest = facts["files"]
    edited = [entry["path"] for entry in manifest if has_changed(entry)]
    new = []
    seed = seed_path(facts["settings"])
    if seed and seed.is_dir():
        known = {entry["path"] for entry in manifest}
        new += [path for path in walk(seed) if str(path) not in known]
    for name, listed in facts.get("listings", {}).items():
        with contextlib.suppress(OSError):
            new += [path for path in companions(root_of(manifest) / name) if path.name not in listed]
    return edited + [str(path) for path in dict.fromkeys(new)]


def has_changed(entry: Row) -> bool:
    """Whether the original of a manifest's `entry` has been edited or removed.

    What the evaluator wrote does not count. Nor does the loss of a passing file that it read elsewhere on the machine.
    """
    if entry.get("written"):
        return False
    now = hash_of(Path(entry["path"]))
    return now != entry["sha256"] and (now is not None or is_plain(entry["name"]))


def contents(manifest: list[Row], run: Path) -> dict[str, bytes]:
    """A run's copies, by name.

    Args:
        manifest: The run's.
        run: Its folder.

    Raises:
        BadInput: A copy has been changed or removed.
    """
    copies = {}
    for entry in manifest:
        if not entry["copy"]:
            continue
        copy = run / FOLDER / entry["name"]
        if not is_plain(entry["name"]) or hash_of(copy) != entry["copy"]:
            raise BadInput(f"the run's own copy {copy} has been changed or removed")
        copies[entry["name"]] = copy.read_bytes()
    return copies


def _normal(path: str | Path) -> Path:
    return Path(os.path.normpath(path))


def _is_peers(settings: Row) -> bool:
    return bool(settings.get("task", {}).get("format", "coevo") != "coevo")


def _game_files(settings: Row) -> list[str]:
    """The Python files among a game's options and held-out generators."""
    names = texts_for(settings, {PathUse.OPTIONS}) + texts_for(settings, {PathUse.SUITE})
    return [file for file in map(file_of, names) if file and Path(file).is_absolute()]


def _files_in(paths: Iterable[Path], guess: bool) -> list[Path]:
    """Files, in place of the folders that hold them. With `guess`, also those that Python files seem to use."""
    pending = list(paths)
    found: dict[Path, None] = {}
    for path in pending:  # which grows meanwhile
        if path.is_dir():
            if _has_at_most(path, MAX_FILES):
                pending += companions(path)
        elif path.is_file() and _normal(path) not in found:
            file = _normal(path)
            found[file] = None
            if guess and file.suffix == ".py":
                pending += _neighbours(file)
    return list(found)


def _neighbours(file: Path) -> Iterator[Path]:
    """The files and folders beside a Python file that it imports, or whose names stand in it as texts."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for name in _names_in(ast.parse(file.read_bytes())):
            path = file.parent / name
            is_input = path.exists() and not is_output(path.name, path.is_dir())
            if is_input and _has_at_most(path, _MAX_GUESSED) and not is_run(path):
                yield path


def _names_in(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=module) | ast.ImportFrom(module=str(module)):
                package = module.partition(".")[0]
                yield package
                yield f"{package}.py"
            case ast.Constant(value=str(text)) if _LIKE_A_PATH.fullmatch(text) and ".." not in text:
                yield text


def _has_at_most(path: Path, files: int) -> bool:
    return not path.is_dir() or next(islice(walk(path), files, None), None) is None
