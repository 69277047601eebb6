"""`coevo new`: a folder to start one's own experiment from."""

import os
import shutil
from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.config.copies import companions, is_run
from coevo.config.locating import FILE_NAME, locate, shipped
from coevo.errors import BadInput

_DEFAULT = "starter"


def new(folder: PathLike, *, from_: PathLike | None = None) -> list[Path]:
    """Copy an experiment into a folder to edit. Runs, hidden files, keys and caches are left out.

    Args:
        folder: A new or an empty one.
        from_: The experiment, as `run` takes it. By default a small task.

    Returns:
        The folder's files.

    Raises:
        BadInput: There is no such experiment, or the folder is not empty or cannot be made.
    """
    if from_ is None:
        path = shipped()[_DEFAULT]
        peer = None
    else:
        path, peer = locate(os.fspath(from_))
    source = path if path.is_dir() else path.parent
    target = Path(folder)
    if target.exists() and not _is_empty_folder(target):
        raise BadInput(f"{target} already exists and is not an empty folder")

    def left_out(parent: str, names: list[str]) -> list[str]:
        found = companions(Path(parent))
        if not peer:  # only a peer writes its output to such a folder, so here it may be an input
            found += [path for path in Path(parent).glob("results*") if path.is_dir() and not is_run(path)]
        wanted = {path.name for path in found if path.resolve() != target.resolve()}  # the copy may lie inside
        return [name for name in names if name not in wanted]

    try:
        shutil.copytree(source, target, ignore=left_out, copy_function=shutil.copyfile, dirs_exist_ok=True)
        if path.suffix == ".toml" and path.name != FILE_NAME:
            (target / path.name).replace(target / FILE_NAME)
    except OSError as error:
        raise BadInput(f"cannot make {target}: {error.strerror or error}") from None
    return sorted(file for file in target.rglob("*") if file.is_file())


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
