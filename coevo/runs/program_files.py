"""A stored program as whole files, together with those of its seed's folder that search could not change."""

from pathlib import Path

from coevo.config.settings import side_tables
from coevo.records import Row
from coevo.runs.stored_run import StoredRun
from coevo.tasks.seeds import Seed


def seed_path(settings: Row) -> str | None:
    """The path of a task's seed, or of the seed of a game's rows, if the settings name one."""
    table = side_tables(settings)[0] if "game" in settings else settings.get("task", {})
    path: str | None = table.get("seed")
    return path


def fixed_patterns(settings: Row) -> list[str]:
    """The patterns of that seed's files that cannot change."""
    table = settings["game"]["options"] if "game" in settings else settings.get("task", {})
    patterns: list[str] = table.get("fixed", [])
    return patterns


def files_of(run: StoredRun, id: str) -> dict[str, bytes]:
    """The files of the program `id`, by name. The names of a folder's files begin with the folder's."""
    files = {name: text.encode() for name, text in run.programs[id].files.items()}
    folder, slash, _ = next(iter(files), "").partition("/")
    if not slash:
        return files
    settings = run.runnable_settings.model_dump()
    seed = Seed.read(Path(seed_path(settings) or ""), "the seed", fixed_patterns(settings))
    for name, original in seed.fixed.items():
        files[f"{folder}/{name}"] = Path(original).read_bytes()
    return files
