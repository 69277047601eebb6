"""Finding the experiment that a name stands for: a TOML file, a folder, a peer's task, or one that we ship."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

from coevo.config import openevolve, shinka
from coevo.config.files import suggestion
from coevo.config.peer import Peer
from coevo.errors import BadInput

FILE_NAME = "experiment.toml"
_PEERS = (openevolve, shinka)  # each has an EVALUATOR, a SEED_STEM and `read`
_SOURCE_SUFFIX = re.compile(r"\.(?!bak|orig|pyc|o$)\w+")


def shipped() -> dict[str, Path]:
    """The files of the experiments that come with the package, by name."""
    found = {path.parent.name: path for path in _shipped_folder().glob(f"*/*/{FILE_NAME}")}
    return dict(sorted(found.items()))


def shipped_sweeps() -> dict[str, Path]:
    """The files of the sweeps that come with the package, by name."""
    return {path.stem: path for path in sorted(_shipped_folder().glob("sweeps/*.toml"))}


def shipped_records() -> dict[str, Path]:
    """The records that come with the package, by name."""
    return {path.stem: path for path in sorted(_shipped_folder().glob("records/*.json"))}


def locate(name: str, seed: object = None) -> tuple[Path, Peer | None]:
    """Find an experiment.

    Args:
        name: A path, or the name of a shipped experiment.
        seed: The user's `task.seed`, for a peer's folder that has no seed under the usual name.

    Returns:
        A TOML file and None; or a peer's folder or YAML file, and what it says.

    Raises:
        BadInput: There is no such experiment.
    """
    path = Path(name)
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME, None
    if path.is_file():
        return path, _peer_of_file(path, seed)
    if path.is_dir():
        return _locate_in_folder(path, name, seed)
    known = shipped()
    if name in known:
        return known[name], None
    if name in shipped_sweeps():
        raise BadInput(f"{name} is a shipped sweep; start it with coevo sweep")
    if name in shipped_records():
        raise BadInput(f"{name} is a shipped record; execute it with coevo replay")
    hint = suggestion(path.name, [*known, *(other.name for other in path.parent.glob("*.toml"))])
    raise BadInput(f"{name} is not a file, a folder or a shipped experiment ({', '.join(known)}){hint}")


def _shipped_folder() -> Path:
    return Path(str(files("coevo.experiments")))


def _peer_of_file(file: Path, seed: object) -> Peer | None:
    if file.suffix not in (".yaml", ".yml"):
        return None
    if peer := _recognise(file.parent, file, seed):
        return peer
    if advice := _seed_advice(file.parent):
        raise BadInput(f"there is no initial_program.EXT or initial.EXT beside {file}{advice}")
    return None


def _locate_in_folder(folder: Path, name: str, seed: object) -> tuple[Path, Peer | None]:
    tomls = [file for file in folder.glob("*.toml") if file.name != "pyproject.toml"]
    has_one_toml = len(tomls) == 1
    # Our evaluators may have a peer's name too, so a seed from the user does not make such a folder a peer's.
    if peer := _recognise(folder, None, None if has_one_toml else seed):
        return folder, peer
    if file := shipped().get(name):
        return file, None
    if has_one_toml:
        return tomls[0], None
    raise BadInput(
        f"the folder {folder} holds no {FILE_NAME}, nor initial_program.EXT with evaluator.py (OpenEvolve), nor "
        f"initial.EXT with evaluate.py (ShinkaEvolve){_seed_advice(folder)}"
    )


def _recognise(folder: Path, config: Path | None, given_seed: object) -> Peer | None:
    """`config` is the user's choice among the folder's YAML files, if any."""
    for module in _PEERS:
        if not (folder / module.EVALUATOR).is_file():
            continue
        if seed := _usual_seed(folder, module.SEED_STEM) or given_seed:
            peer: Peer = module.read(folder, str(seed), config)
            return peer
    return None


def _usual_seed(folder: Path, stem: str) -> str | None:
    """The name of the source file with this stem. Of several, a Python file."""
    names = [path.name for path in folder.glob(f"{stem}.*") if path.is_file()]
    sources = sorted(name for name in names if _SOURCE_SUFFIX.fullmatch(name.removeprefix(stem)))
    return min(sources, key=lambda name: not name.endswith(".py"), default=None)


def _seed_advice(folder: Path) -> str:
    """The end of a message, for a folder that has a peer's evaluator and no seed under the usual name."""
    if not any((folder / module.EVALUATOR).is_file() for module in _PEERS):
        return ""
    likely = []
    for pattern in ("init*", "seed*", "program*"):
        for path in sorted(folder.glob(pattern)):
            likely += [path] if path.is_file() else sorted(path.rglob("*.*"))
    guess = min(likely, key=lambda file: (file.stem != "main", file.stem == "__init__"), default=folder / "FILE")
    return f". If the file to evolve has another name, or is in a folder, add --set task.seed={shlex.quote(str(guess))}"
