"""Running a peer's evaluator on a candidate, from the worker."""

import json
import os
import re
import signal
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from coevo.config.copies import MAX_FILES, walk
from coevo.errors import Invalid
from coevo.records import CRASHED, Row
from coevo.sandbox import inputs
from coevo.sandbox.client import Sandbox, link
from coevo.sandbox.shell import Finished, search_path, supervised
from coevo.sandbox.trial import Trial
from coevo.tasks import faults
from coevo.tasks.peers import host, verdicts
from coevo.tasks.peers.interpreter import PACKAGE, Interpreter
from coevo.tasks.peers.rehearsal import CANARY, Habits, not_apart, with_canary
from coevo.tasks.peers.site import Site
from coevo.tasks.spec import TaskSpec

_COPIED_BYTES, _MAX_RESULT_BYTES = 2**20, 2**24


def file_name(seed: str) -> str:
    """In a trial's folder. It is not the seed's own name, since the evaluator may load that as its baseline."""
    return f"work/evolved_program{Path(seed).suffix}"


class Peer:
    def __init__(self, spec: TaskSpec, sandbox: Sandbox) -> None:
        self._spec, self._task = spec, spec.task
        self._originals = {name: Path(path) for name, path in spec.files.items()}
        # Folders and large files are linked. The others are copied, so that the evaluator may write to them.
        with inputs.unnoted():
            self._small = {
                name: path.read_bytes()
                for name, path in self._originals.items()
                if path.is_file() and path.stat().st_size <= _COPIED_BYTES and os.access(path, os.R_OK)
            }
        self._linked = {name: str(path.resolve()) for name, path in self._originals.items() if name not in self._small}
        self._habits = Habits(list(spec.files))
        self._interpreter: Interpreter | None = None
        if self._task.isolate:
            if sys.platform != "linux":
                raise not_apart("that needs Linux")
            self._interpreter = Interpreter(sandbox.scratch_root())
            self._rehearse(sandbox)

    def __call__(self, trial: Trial, seed: int, split: str) -> Row:
        try:
            return self._evaluate(trial)
        except Invalid as rejection:
            missed = re.search(r"No such file or directory: '([^'/]+)", rejection.reason)
            if missed and missed[1] in self._originals and missed[1] not in self._habits.reach:
                rejection.reason += "\nA program can read only the files that the seed reads, and those in task.files."
            raise

    def _evaluate(self, trial: Trial) -> Row:
        site = self._lay_out(trial, rehearsal=False)
        links = _identities(site.work, self._originals)
        try:
            done = self._run(trial, site)
        finally:
            notes = site.notes()
            self._read(trial, site, notes)
        if "shared" in notes:
            raise Invalid(str(not_apart(f"it {notes['shared'][0]}")), CRASHED)
        if "crashed" in notes:
            raise Invalid(notes["crashed"][0], CRASHED)
        if "command" in notes and (replaced := links.items() - _identities(site.work, self._originals).items()):
            raise Invalid(f"it replaced the evaluator's file {min(replaced)[0]}", CRASHED)
        raised = notes.get("raised", [""])[0]
        metrics, verdict = _json(site.results / "metrics.json"), _json(site.results / "correct.json")
        if metrics is not None and self._task.format == "openevolve":
            return verdicts.of_openevolve(metrics, self._task.feature_dimensions, raised)
        if metrics is not None and verdict is not None:
            return verdicts.of_shinka(metrics, verdict)
        if "failed" in notes and not raised and self._task.isolate and faults.names_the_machine(notes["failed"][0]):
            raise faults.stop(notes["failed"][0])
        raise _without_result(done, notes)

    def _rehearse(self, sandbox: Sandbox) -> None:
        brief = self._spec.brief
        with Trial(sandbox, file_name(brief.file), brief.seed, {}, 0) as trial:
            site = self._lay_out(trial, rehearsal=True)
            with suppress(Invalid):  # the seed's real evaluation will say why
                self._run(trial, site)
            notes = site.notes()
            by_evaluator, by_candidate = self._read(trial, site, notes)
        if "shared" in notes:
            raise not_apart(f"it {notes['shared'][0]}")
        if CANARY in by_evaluator:
            raise not_apart("it executes the program's text itself, or with another Python than its own")
        if self._spec.confine:
            named = [
                name for name, path in self._originals.items() if str(path) in map(os.path.normpath, self._task.files)
            ]
            self._habits = Habits.of([*named, *by_candidate], notes)
            for path in map(self._original, self._habits.reach):
                for file in islice(walk(path), MAX_FILES) if path.is_dir() else [path]:
                    inputs.note(file)

    def _lay_out(self, trial: Trial, rehearsal: bool) -> Site:
        python = trial.path.suffix == ".py"
        task = trial.folder / "task"
        text = with_canary(trial.source, str(task / CANARY)) if rehearsal and python else trial.source
        shared = [str(PACKAGE), str(self._interpreter.folder)] if self._interpreter else []
        site = Site(
            str(trial.folder),
            trial.path.name,
            text,
            trial.source,
            trial.seed,
            self._spec.confine,
            [],
            list(self._habits.plain),
            rehearsal,
        )
        for folder in (site.task, site.results, site.candidate):
            folder.mkdir(parents=True)
        for name, data in self._small.items():
            (task / name).parent.mkdir(parents=True, exist_ok=True)
            (task / name).write_bytes(data)
        link(self._linked, task)
        link({name: str(task / name) for name in self._originals if name != site.file}, site.work)
        reach = _outermost(self._habits.reach)
        link({name: str(task / name) for name in reach if name != site.file}, site.candidate)
        (site.candidate / site.file).write_text(trial.source, "utf-8")
        if rehearsal:
            (task / CANARY).touch()
            site.program.write_text(text, "utf-8")
        originals = tuple(self._linked.values())
        trial.grant = replace(trial.grant, readable=(*originals, *shared), watched=(str(task), *originals))
        readable = [os.path.realpath(task / name) for name in reach]
        return site._replace(reach=[*readable, *shared, *([str(task)] if rehearsal else [])])

    def _run(self, trial: Trial, site: Site) -> Finished:
        task, python = self._task, self._interpreter.python if self._interpreter else None
        if self._interpreter:
            self._interpreter.point_to(site.own)
        job = host.Job(task.format, Path(task.evaluator).name, task.cascade, python, search_path(), site.confine)
        trial.folders = [site.task, site.work, site.candidate]
        try:
            return supervised(trial, partial(host.run, site, job), b"", None, stages=min(3, len(task.cascade) + 1))
        finally:
            trial.log = ""  # evaluators print their private metrics

    def _read(self, trial: Trial, site: Site, notes: Mapping[str, list[str]]) -> tuple[list[str], list[str]]:
        """The names of the task's files and folders that the evaluator read, and those that the candidate asked for."""
        places = {str(site.task): "", **{real: name for name, real in self._linked.items()}}
        names: dict[bool, list[str]] = {False: [], True: []}
        for path, by_candidate in [*trial.read, *((path, False) for path in notes.get("read", ()))]:
            for place, start in places.items():
                if Path(path).is_relative_to(place) and path != str(site.task):
                    names[by_candidate].append(str(start / Path(path).relative_to(place)))
        for name in names[False]:
            inputs.note(self._original(name))
        return names[False], [name for name in names[True] if self._original(name).exists()]

    def _original(self, name: str) -> Path:
        for start, path in self._originals.items():
            if Path(name).is_relative_to(start):
                return path / Path(name).relative_to(start)
        return Path("/dev/null", name)  # the evaluator made it


def _outermost(names: Iterable[str]) -> list[str]:
    every = set(map(Path, names))
    return [str(name) for name in every if every.isdisjoint(name.parents)]


def _identities(folder: Path, names: Mapping[str, object]) -> dict[str, tuple[int, int]]:
    """Something that differs once a link has been replaced, even if it was put back."""
    found = {name: (folder / name).lstat() for name in names if (folder / name).is_symlink()}
    return {name: (status.st_ino, status.st_ctime_ns) for name, status in found.items()}


def _without_result(done: Finished, notes: Mapping[str, list[str]]) -> Invalid:
    if "failed" in notes:
        reason = notes["failed"][0].strip()
    elif done.returncode < 0:
        reason = f"crashed ({signal.strsignal(-done.returncode)})"
    else:
        reason = f"exited with code {done.returncode} and no result"
    for raised in notes.get("raised", ()):
        if raised.startswith(reason):  # then it also says where
            reason = raised.strip()
    own = "failed" in notes and "raised" not in notes and not faults.names_a_value(reason)
    failure = (faults.Doubtful if own else Invalid)(reason, CRASHED)
    failure.add_note(done.stderr.strip()[-4000:])
    return failure


def _json(path: Path) -> Row | None:
    """A file that a candidate which is not kept apart may have written, or replaced with one of our links."""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            content = json.loads(file.read(_MAX_RESULT_BYTES))
    except (OSError, ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) else None
