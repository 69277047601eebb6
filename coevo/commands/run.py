"""`coevo run`: from an experiment to a finished run."""

import itertools
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Literal, overload

from coevo.commands.conclusion import conclude
from coevo.commands.dry_run import preview
from coevo.config import copies as _copies
from coevo.config import experiment as _experiment
from coevo.config import secrets as _secrets
from coevo.config.arguments import PathLike, overrides
from coevo.config.layers import nested
from coevo.errors import BadInput
from coevo.models.credentials import approve_named
from coevo.models.ensemble import connect
from coevo.records import Row
from coevo.runs.announcement import announcement, packages
from coevo.runs.execution import execute, start_engine
from coevo.runs.format import FILE_NAME
from coevo.runs.inheritance import inherit, restore
from coevo.runs.journal import StoreJournal
from coevo.runs.keeper import Keeper, refuse_keys_in_seed, settings_facts
from coevo.runs.plans import Plan
from coevo.runs.preparation import Where, prepared
from coevo.runs.run import Run
from coevo.runs.store import DRAFT, Store


@overload
def run(experiment: PathLike, out: PathLike | None = None, *, dry_run: Literal[True], **options: Any) -> Row: ...
@overload
def run(
    experiment: PathLike, out: PathLike | None = None, *, dry_run: Literal[False] = False, **options: Any
) -> Run: ...
def run(  # type: ignore[misc]
    experiment: PathLike,
    out: PathLike | None = None,
    *,
    seed: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
    workers: int | None = None,
    from_: PathLike | Run | None = None,
    cluster: str | None = None,
    sandbox: bool = True,
    dry_run: bool = False,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run | Row:
    """Run a shipped experiment, a TOML file or a folder.

    `set` overrides settings, as in `{"search.generations": 3}`. `from_` is an earlier run whose front to start from.
    With `dry_run` nothing is run, and the result is the first `prompts` and an `estimate`.
    """
    given = overrides(set, {"seed": seed, "model.name": model, "model.base_url": base_url})
    loaded = _experiment.load(experiment, given)
    settings, where = loaded.settings, Where(workers, cluster, sandbox, quiet)
    folder = new_folder(out, f"{loaded.name}-{settings.seed}")
    if base_url and settings.model.offline:
        raise BadInput("--base-url needs --model NAME; without one the run would be offline")
    inherited, origins = ([], {}) if from_ is None else inherit(from_, settings)
    if dry_run:
        return preview(loaded, restore(inherited), where)
    files = _copies.files_of(settings.model_dump())  # before the evaluator has left any of its own
    secrets = _secrets.telling([*_secrets.values(settings.model), *loaded.keys])
    refuse_keys_in_seed(settings.model_dump(), files, secrets)
    approve_named(settings.model, nested(given))
    with ExitStack() as stack:
        work, display, watcher = stack.enter_context(prepared(settings, where))
        for note in loaded.notes:
            display.say(note)
        seats = stack.enter_context(connect(settings.model, folder, display.say))
        store = stack.enter_context(closing(Store(folder)))
        facts = settings_facts(settings)
        with beginning(store, work):
            store.set(**facts, experiment=loaded.name, inherited=inherited, origins=origins)
            keeper = Keeper(store, facts, secrets, display.say)
            keeper.begin(files, private=loaded.file if loaded.keys or facts["sealed"] else None)
            assert watcher
            keeper.follow(watcher)
        display.say(announcement(loaded.name, settings, folder, work))
        execute(work, restore(inherited), start_engine(settings, StoreJournal(store), seats, display, work.proposals))
    return conclude(Run(folder), where)


@contextmanager
def beginning(store: Store, work: Plan) -> Iterator[None]:
    """The run exists once its own facts and files have been written inside this."""
    with store.creating():
        shutil.rmtree(store.folder / _copies.FOLDER, ignore_errors=True)  # of one that was killed before it began
        store.set(version=packages()["coevo"], packages=packages(), sandbox=work.protections)
        store.set(status="running", reason=None, seconds=0, held_out=[], reported=False)
        yield


def new_folder(out: PathLike | None, name: str) -> Path:
    if out is None:
        names = itertools.chain([f"runs/{name}"], (f"runs/{name}-{number}" for number in itertools.count(2)))
        return next(path for path in map(Path, names) if not path.exists())
    folder = Path(out)
    if (folder / FILE_NAME).exists():
        raise BadInput(
            f"{folder} already exists and holds a run, which is never overwritten; use coevo resume, or another --out"
        )
    if folder.exists() and not (folder.is_dir() and ((folder / DRAFT).exists() or not any(folder.iterdir()))):
        raise BadInput(f"{folder} already exists and is not an empty folder; choose another --out")
    return folder
