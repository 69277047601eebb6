"""Watching the user's files that workers read, so that a run never ranks scores from two versions of one."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from coevo.config import copies as _copies
from coevo.errors import RunFailed
from coevo.records import Row
from coevo.sandbox import inputs
from coevo.sandbox.workers import Pool

T = TypeVar("T")


@dataclass
class Seen:
    """What the jobs have used so far."""

    hashes: dict[Path, str] = field(default_factory=dict)  # of what they read, as it first was
    outputs: set[Path] = field(default_factory=set)  # the evaluator's own, which may change
    listings: dict[Path, list[str]] = field(default_factory=dict)  # the folders that they looked through


@dataclass
class _Held:
    """A result that waits for the jobs that ran beside it: one of them may own up to the change."""

    future: "Future[Any]"
    result: object
    suspects: list[Path]
    others: set["Future[Any]"]


class Watcher:
    """A pool whose job fails if a file that it read has changed. Below `root` only the evaluator can change one."""

    def __init__(self, pool: Pool, settings: Row, root: Path | None) -> None:
        self.homes = _copies.homes(settings)
        self._pool, self._root, self._granted = pool, root, _copies.granted(settings)
        self._seen, self._stamps = Seen(), dict[Path, tuple[int, ...]]()
        self._report: Callable[[Seen], None] = lambda _: None
        self._running: set[Future[Any]] = set()
        self._held: list[_Held] = []
        self._lock = threading.RLock()

    def expect(self, hashes: Mapping[Path, str]) -> None:
        with self._lock:
            for path, digest in hashes.items():
                if self._seen.hashes.setdefault(path, digest) != digest:
                    self._seen.hashes[path], self._stamps[path] = digest, ()

    def report_to(self, report: Callable[[Seen], None]) -> None:
        """It is called now, and whenever there is more, before the job's result is given out."""
        with self._lock:
            self._report = report
            report(self._seen)

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        if not (self.homes or self._granted):
            return self._pool.submit(function, *arguments)
        ours: Future[T] = Future()
        with self._lock:
            job = self._pool.submit(inputs.noting, self.homes, function, *arguments)
            self._running.add(job)
        job.add_done_callback(partial(self._finish, ours))
        return ours

    def warm(self, function: Callable[..., object], *arguments: object) -> None:
        self._pool.warm(inputs.listening, function, *arguments)

    def _finish(self, ours: "Future[T]", job: "Future[tuple[T, inputs.Use]]") -> None:
        with self._lock:
            self._running.discard(job)
            try:
                result, use = job.result()
                suspects = self._take_in(use)
                self._held.append(_Held(ours, result, suspects, set(self._running) if suspects else set()))
            except BaseException as error:  # noqa: BLE001 (raised again where the result is taken)
                ours.set_exception(error)
            ready = [held for held in self._held if held.others.isdisjoint(self._running)]
            self._held = [held for held in self._held if not held.others.isdisjoint(self._running)]
            for held in ready:
                if changed := [path for path in held.suspects if path not in self._seen.outputs]:
                    held.future.set_exception(RunFailed(f"{changed[0]} has changed since the run began"))
                else:
                    held.future.set_result(held.result)

    def _take_in(self, use: inputs.Use) -> list[Path]:
        """Returns the files that are not as they were."""
        seen = self._seen
        before = len(seen.hashes), len(seen.outputs), len(seen.listings)
        seen.outputs.update(self._here(use.written, use))
        seen.outputs.update(path for path in self._here(use.fresh, use) if path not in self._stamps)
        read = [*self._here(use.read, use), *(path for path in self._granted if path in seen.hashes)]
        suspects = [path for path in read if path not in seen.outputs and self._differs(path)]
        for folder in set(self._here(use.listed, use)) - seen.listings.keys():
            with suppress(OSError):
                seen.listings[folder] = [path.name for path in _copies.companions(folder)][: _copies.MAX_FILES]
        if self._root:
            seen.outputs.update(path for path in suspects if path.resolve().is_relative_to(self._root))
        if before != (len(seen.hashes), len(seen.outputs), len(seen.listings)):
            self._report(seen)
        return suspects if list(use.homes) == self.homes else []  # a cluster's worker has copies of its own

    def _differs(self, path: Path) -> bool:
        """Notes a file that is read for the first time."""
        hashes = self._seen.hashes
        try:
            status = path.stat()
        except OSError:
            return path in hashes
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if self._stamps.get(path) == stamp:
            return False
        listed = self._seen.listings.get(path.parent)
        if listed is not None and path.name not in listed and path not in hashes and len(listed) < _copies.MAX_FILES:
            return True
        now = _copies.hash_of(path)
        if now and hashes.setdefault(path, now) != now:
            return True
        self._stamps[path] = stamp
        return False

    def _here(self, paths: Iterable[str], use: inputs.Use) -> list[Path]:
        """A cluster's worker has the files in other folders, and what it reads outside them is not on our disk."""
        if list(use.homes) == self.homes:
            return list(map(Path, paths))
        return [
            ours / path.relative_to(theirs)
            for path in map(Path, paths)
            for theirs, ours in zip(use.homes, map(Path, self.homes), strict=True)
            if path.is_relative_to(theirs)
        ]
