"""Watching the user's files that workers read, so that a run never ranks scores from two versions of one."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from coevo.config import copies
from coevo.errors import RunFailed
from coevo.records import Row
from coevo.sandbox import inputs
from coevo.sandbox.workers import Pool

T = TypeVar("T")


@dataclass
class Seen:
    """What the jobs have used so far.

    Attributes:
        hashes: Of the files that they have read, as each first was.
        outputs: The files that the evaluator has written, which may change.
        listings: The names in each folder that they have listed.
    """

    hashes: dict[Path, str] = field(default_factory=dict)
    outputs: set[Path] = field(default_factory=set)
    listings: dict[Path, list[str]] = field(default_factory=dict)

    def sizes(self) -> tuple[int, int, int]:
        """Nothing is ever removed, so these tell whether anything has been added."""
        return len(self.hashes), len(self.outputs), len(self.listings)


@dataclass
class _Held:
    """A job's result that is not given out yet, since a job that ran beside it may turn out to have written a file.

    Attributes:
        future: What the caller holds.
        result: The job's.
        changed: The files that it read, and that are not as they were.
        waits_for: The jobs that were running when it ended.
    """

    future: Future[Any]
    result: object
    changed: list[Path]
    waits_for: set[Future[Any]]


class Watcher:
    """A `Pool` whose job fails with RunFailed if a file that it read has changed, unless the evaluator wrote that.

    Args:
        pool: Does the jobs.
        settings: The experiment's, which tell the folders and files to watch.
        root: If the run works on its copies, the folder below which they are. Only the evaluator can change those.
    """

    def __init__(self, pool: Pool, settings: Row, root: Path | None) -> None:
        self._pool = pool
        self._root = root
        self._homes = copies.homes(settings)  # the folders of the user's code
        self._granted = copies.granted(settings)  # the files that programs may read, which no worker sees them do
        self._seen = Seen()
        self._stamps: dict[Path, tuple[int, ...]] = {}  # each file's times and size when its hash last held
        self._report: Callable[[Seen], None] = lambda _: None
        self._running: set[Future[Any]] = set()
        self._held: list[_Held] = []
        self._lock = threading.RLock()

    def expect(self, hashes: Mapping[Path, str]) -> None:
        """Hold these files to these hashes, whatever the jobs have seen so far."""
        with self._lock:
            for path, digest in hashes.items():
                if self._seen.hashes.get(path, digest) != digest:
                    self._stamps[path] = ()  # so that it is hashed again
                self._seen.hashes[path] = digest

    def report_to(self, report: Callable[[Seen], None]) -> None:
        """Call `report` now, and whenever a job has used something new, before that job's result is given out."""
        with self._lock:
            self._report = report
            report(self._seen)

    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        """Start a job, and note the files that it uses."""
        if not (self._homes or self._granted):
            return self._pool.submit(function, *arguments)
        checked: Future[T] = Future()
        with self._lock:
            job = self._pool.submit(inputs.noting, self._homes, function, *arguments)
            self._running.add(job)
        job.add_done_callback(partial(self._finish, checked))
        return checked

    def count(self) -> int:
        """How many jobs can run at once."""
        return self._pool.count()

    def warm(self, function: Callable[..., object], *arguments: object) -> None:
        """Have the workers get ready, as the pool does."""
        self._pool.warm(inputs.listening, function, *arguments)

    def _finish(self, checked: Future[T], job: Future[tuple[T, inputs.Use]]) -> None:
        with self._lock:
            self._running.discard(job)
            try:
                result, use = job.result()
                changed = self._note(use)
                waits_for = set(self._running) if changed else set()
                self._held.append(_Held(checked, result, changed, waits_for))
            except BaseException as error:  # noqa: BLE001 (raised again where the result is taken)
                checked.set_exception(error)
            self._give_out_results()

    def _give_out_results(self) -> None:
        ready = [held for held in self._held if held.waits_for.isdisjoint(self._running)]
        self._held = [held for held in self._held if not held.waits_for.isdisjoint(self._running)]
        for held in ready:
            edited = [path for path in held.changed if path not in self._seen.outputs]
            if edited:
                held.future.set_exception(RunFailed(f"{edited[0]} has changed since the run began"))
            else:
                held.future.set_result(held.result)

    def _note(self, use: inputs.Use) -> list[Path]:
        """Add what one job has used to what has been seen. Returns the files that it read and that have changed."""
        seen = self._seen
        sizes_before = seen.sizes()
        seen.outputs.update(self._local_paths(use.written, use))
        seen.outputs.update(path for path in self._local_paths(use.fresh, use) if path not in self._stamps)
        read = self._local_paths(use.read, use) + [path for path in self._granted if path in seen.hashes]
        changed = [path for path in read if path not in seen.outputs and self._has_changed(path)]
        for folder in set(self._local_paths(use.listed, use)) - seen.listings.keys():
            with suppress(OSError):
                seen.listings[folder] = [path.name for path in copies.companions(folder)][: copies.MAX_FILES]
        if self._root:
            seen.outputs.update(path for path in changed if path.resolve().is_relative_to(self._root))
        if seen.sizes() != sizes_before:
            self._report(seen)
        return changed if self._is_local(use) else []  # a cluster's worker has copies of its own

    def _has_changed(self, path: Path) -> bool:
        """A file that is read for the first time has not, and its hash is noted."""
        try:
            status = path.stat()
        except OSError:
            return path in self._seen.hashes
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if self._stamps.get(path) == stamp:
            return False
        if self._is_new_in_a_listed_folder(path):
            return True
        digest = copies.hash_of(path)
        if digest and self._seen.hashes.setdefault(path, digest) != digest:
            return True
        self._stamps[path] = stamp
        return False

    def _is_new_in_a_listed_folder(self, path: Path) -> bool:
        names = self._seen.listings.get(path.parent)
        if names is None or len(names) >= copies.MAX_FILES:  # a listing that was cut short proves nothing
            return False
        return path.name not in names and path not in self._seen.hashes

    def _is_local(self, use: inputs.Use) -> bool:
        return list(use.homes) == self._homes

    def _local_paths(self, paths: Iterable[str], use: inputs.Use) -> list[Path]:
        """A cluster's worker has the files in other folders, and what it reads outside them is not on our disk."""
        if self._is_local(use):
            return [Path(path) for path in paths]
        local = []
        for path in map(Path, paths):
            for theirs, ours in zip(use.homes, self._homes, strict=True):
                if path.is_relative_to(theirs):
                    local.append(Path(ours, path.relative_to(theirs)))
        return local
