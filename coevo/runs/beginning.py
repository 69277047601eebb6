"""Beginning a new run or a replay: choosing its folder, and creating its store."""

import itertools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coevo.config import copies
from coevo.config.arguments import PathLike
from coevo.errors import BadInput
from coevo.runs.format import FILE_NAME
from coevo.runs.packages import installed_versions
from coevo.runs.plans import Plan
from coevo.runs.store import DRAFT, Store


def new_folder(out: PathLike | None, name: str) -> Path:
    """Where a new run goes. The folder is not made yet.

    Args:
        out: The user's choice, if any.
        name: For the default, which is `runs/NAME`, or else `runs/NAME-2` and so on.

    Raises:
        BadInput: `out` exists, and is not an empty folder.
    """
    if out is None:
        numbered = (f"runs/{name}-{number}" for number in itertools.count(2))
        candidates = map(Path, itertools.chain([f"runs/{name}"], numbered))
        return next(path for path in candidates if not path.exists())
    folder = Path(out)
    if (folder / FILE_NAME).exists():
        raise BadInput(
            f"{folder} already exists and holds a run, which is never overwritten; use coevo resume, or another --out"
        )
    if folder.exists() and not _counts_as_empty(folder):
        raise BadInput(f"{folder} already exists and is not an empty folder; choose another --out")
    return folder


@contextmanager
def beginning(store: Store, plan: Plan) -> Iterator[None]:
    """Store the facts that every run begins with. The run exists once the block has added its settings and files."""
    with store.creating():
        shutil.rmtree(store.folder / copies.FOLDER, ignore_errors=True)  # of a run that was killed before it began
        versions = installed_versions()
        store.set(version=versions["coevo"], packages=versions, sandbox=plan.protections)
        store.set(status="running", reason=None, seconds=0, held_out=[], reported=False)
        yield


def _counts_as_empty(path: Path) -> bool:
    """So does the folder of a run that was killed before it began."""
    if not path.is_dir():
        return False
    return (path / DRAFT).exists() or not any(path.iterdir())
