"""`coevo new`: a folder to start one's own experiment from."""

import os
import shutil
from pathlib import Path

from coevo.config import experiment as _experiment
from coevo.config.arguments import PathLike
from coevo.config.copies import companions, is_run
from coevo.errors import BadInput

STARTER = "starter"


def new(folder: PathLike, *, from_: PathLike | None = None) -> list[Path]:
    """Copy an experiment, by default a small task, into a new folder, and return its files."""
    path, peer = (_experiment.shipped()[STARTER], None) if from_ is None else _experiment.locate(os.fspath(from_))
    origin, target = path if path.is_dir() else path.parent, Path(folder)
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise BadInput(f"{target} already exists and is not an empty folder")

    def left_out(parent: str, names: list[str]) -> list[str]:
        """Runs, hidden files, keys and caches, and the copy itself."""
        found = companions(Path(parent))
        if not peer:  # only a peer writes its output to such a folder, so here it may be an input
            found += [path for path in Path(parent).glob("results*") if path.is_dir() and not is_run(path)]
        wanted = {path.name for path in found if path.resolve() != target.resolve()}
        return [name for name in names if name not in wanted]

    try:
        shutil.copytree(origin, target, ignore=left_out, copy_function=shutil.copyfile, dirs_exist_ok=True)
        if path.suffix == ".toml" and path.name != _experiment.FILE_NAME:
            (target / path.name).replace(target / _experiment.FILE_NAME)
    except OSError as error:
        raise BadInput(f"cannot make {target}: {error.strerror or error}") from None
    return sorted(file for file in target.rglob("*") if file.is_file())
