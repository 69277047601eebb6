"""Running a peer's evaluator on a candidate. The worker's part is to lay out the files and read the outcome."""

import json
import os
import re
import signal
import sys
from collections.abc import Iterable, Iterator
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
from coevo.tasks.peers.rehearsal import CANARY, Allowance, not_apart, with_canary
from coevo.tasks.peers.workspace import Note, Notes, Workspace
from coevo.tasks.spec import TaskSpec

_MAX_COPIED_BYTES = 2**20
_MAX_RESULT_BYTES = 2**24
_MAX_STDERR = 4000  # characters that are kept as a rejection's traceback


def file_name(seed: str) -> str:
    """The program's path in a trial's folder. It is not the seed's name: the evaluator may load that as a baseline."""
    return f"work/evolved_program{Path(seed).suffix}"


class PeerEvaluator:
    """An evaluator in OpenEvolve's or ShinkaEvolve's format.

    With `task.isolate`, creating this rehearses on the seed, and raises BadInput if the evaluator cannot be kept apart.
    """

    def __init__(self, spec: TaskSpec, sandbox: Sandbox) -> None:
        self._spec = spec
        self._task = spec.task
        self._originals = {name: Path(path) for name, path in spec.files.items()}
        # Small files are copied, so that the evaluator may write to them. Folders and large files are linked.
        with inputs.unnoted():
            self._copied = {name: path.read_bytes() for name, path in self._originals.items() if _is_small_file(path)}
        self._linked = {name: str(path.resolve()) for name, path in self._originals.items() if name not in self._copied}
        self._allowance = Allowance(readable=list(spec.files))
        self._interpreter: Interpreter | None = None
        if self._task.isolate:
            if sys.platform != "linux":
                raise not_apart("that needs Linux")
            self._interpreter = Interpreter(sandbox.scratch_root())
            self._rehearse(sandbox)

    def __call__(self, trial: Trial, seed: int, split: str) -> Row:
        """Return what an evaluator in coevo's format would, or raise Invalid. The peers' take no seed and no split."""
        try:
            return self._evaluate(trial)
        except Invalid as rejection:
            missing = re.search(r"No such file or directory: '([^'/]+)", rejection.reason)
            if missing and missing[1] in self._originals and missing[1] not in self._allowance.readable:
                rejection.reason += "\nA program can read only the files that the seed reads, and those in task.files."
            raise

    def _evaluate(self, trial: Trial) -> Row:
        workspace = self._lay_out(trial, rehearsal=False)
        links_before = self._link_identities(workspace)
        try:
            finished = self._run(trial, workspace)
        finally:
            notes = workspace.notes()
            self._note_evaluator_reads(trial, workspace, notes)
        if Note.NOT_APART in notes:
            raise Invalid(str(not_apart(f"it {notes[Note.NOT_APART][0]}")), CRASHED)
        if Note.CRASHED in notes:
            raise Invalid(notes[Note.CRASHED][0], CRASHED)
        if Note.COMMAND in notes:
            links_after = self._link_identities(workspace)
            replaced = [name for name, identity in links_before.items() if links_after.get(name) != identity]
            if replaced:
                raise Invalid(f"it replaced the evaluator's file {min(replaced)}", CRASHED)
        return self._outcome(workspace, finished, notes)

    def _outcome(self, workspace: Workspace, finished: Finished, notes: Notes) -> Row:
        raised = notes[Note.RAISED][0] if Note.RAISED in notes else ""
        metrics = _read_json(workspace.results / "metrics.json")
        verdict = _read_json(workspace.results / "correct.json")
        if metrics is not None and self._task.format == "openevolve":
            return verdicts.of_openevolve(metrics, self._task.feature_dimensions, raised)
        if metrics is not None and verdict is not None:
            return verdicts.of_shinka(metrics, verdict)
        # An exception is known to be the evaluator's only if the candidate ran elsewhere, and raised none.
        if Note.FAILED in notes and self._task.isolate and not raised:
            failure = notes[Note.FAILED][0]
            if faults.names_machine_fault(failure):
                raise faults.machine_fault(failure)
        raise _without_result(finished, notes)

    def _rehearse(self, sandbox: Sandbox) -> None:
        """Evaluate the seed, to see whether the evaluator can be kept apart, and what candidates must be allowed."""
        brief = self._spec.brief
        with Trial(sandbox, file_name(brief.file), brief.seed, {}, 0) as trial:
            workspace = self._lay_out(trial, rehearsal=True)
            with suppress(Invalid):  # the seed's real evaluation will say why
                self._run(trial, workspace)
            notes = workspace.notes()
            read_by_evaluator = self._note_evaluator_reads(trial, workspace, notes)
            read_by_seed = self._candidate_reads(trial, workspace)
        if Note.NOT_APART in notes:
            raise not_apart(f"it {notes[Note.NOT_APART][0]}")
        if CANARY in read_by_evaluator:
            raise not_apart("it executes the program's text itself, or with another Python than its own")
        if not self._spec.confine:
            return
        declared_paths = {os.path.normpath(file) for file in self._task.files}
        declared = [name for name, path in self._originals.items() if str(path) in declared_paths]
        self._allowance = Allowance.of([*declared, *read_by_seed], notes)
        for name in self._allowance.readable:
            path = self._original(name)
            files = islice(walk(path), MAX_FILES) if path.is_dir() else [path]
            for file in files:
                inputs.note(file)

    def _lay_out(self, trial: Trial, rehearsal: bool) -> Workspace:
        """Fill the trial's folder, and set what the evaluator and the candidate may read."""
        task_folder = trial.folder / "task"
        visible_source = trial.source
        if rehearsal and trial.path.suffix == ".py":
            visible_source = with_canary(trial.source, str(task_folder / CANARY))
        workspace = Workspace(
            root=str(trial.folder),
            file=trial.path.name,
            visible_source=visible_source,
            source=trial.source,
            seed=trial.seed,
            confine=self._spec.confine,
            readable=[],  # real paths, which are known only once the links exist
            plain_functions=list(self._allowance.plain_functions),
            rehearsal=rehearsal,
        )
        allowed = _outermost(self._allowance.readable)
        self._write_files(workspace, allowed)

        python_paths = [str(PACKAGE), str(self._interpreter.folder)] if self._interpreter else []
        originals = tuple(self._linked.values())
        trial.grant = replace(trial.grant, readable=(*originals, *python_paths), watched=(str(task_folder), *originals))
        readable = [os.path.realpath(task_folder / name) for name in allowed] + python_paths
        if rehearsal:
            readable.append(str(task_folder))
        return workspace._replace(readable=readable)

    def _write_files(self, workspace: Workspace, allowed: Iterable[str]) -> None:
        """`allowed` names the task's files that the candidate may read."""

        def links_to(names: Iterable[str]) -> dict[str, str]:
            return {name: str(workspace.task / name) for name in names if name != workspace.file}

        for folder in (workspace.task, workspace.results, workspace.candidate):
            folder.mkdir(parents=True)
        for name, data in self._copied.items():
            copy = workspace.task / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
        link(self._linked, workspace.task)
        link(links_to(self._originals), workspace.work)
        link(links_to(allowed), workspace.candidate)
        (workspace.candidate / workspace.file).write_text(workspace.source, "utf-8")
        if workspace.rehearsal:
            (workspace.task / CANARY).touch()
            workspace.program.write_text(workspace.visible_source, "utf-8")

    def _run(self, trial: Trial, workspace: Workspace) -> Finished:
        python = None
        if self._interpreter:
            self._interpreter.point_to(workspace.private)
            python = self._interpreter.python
        job = host.Job(
            format=self._task.format,
            evaluator=Path(self._task.evaluator).name,
            cascade=self._task.cascade,
            python=python,
            search_path=search_path(),
            watched=workspace.confine,
        )
        stages = min(len(host.STAGES), len(self._task.cascade) + 1)
        trial.folders = [workspace.task, workspace.work, workspace.candidate]
        try:
            return supervised(trial, partial(host.run, workspace, job), b"", None, stages=stages)
        finally:
            trial.log = ""  # evaluators print their private metrics

    def _note_evaluator_reads(self, trial: Trial, workspace: Workspace, notes: Notes) -> list[str]:
        """Note the task's files and folders that the evaluator read as inputs of the run, and return their names."""
        paths = [path for path, by_candidate in trial.read if not by_candidate]
        paths += notes.get(Note.READ, [])
        names = list(self._names_of(paths, workspace))
        for name in names:
            inputs.note(self._original(name))
        return names

    def _candidate_reads(self, trial: Trial, workspace: Workspace) -> list[str]:
        """The names of the task's files and folders that the candidate asked for."""
        paths = [path for path, by_candidate in trial.read if by_candidate]
        return [name for name in self._names_of(paths, workspace) if self._original(name).exists()]

    def _names_of(self, paths: Iterable[str], workspace: Workspace) -> Iterator[str]:
        """From real paths to names within the task's folder. Paths that lie elsewhere are left out."""
        task_folder = str(workspace.task)
        name_by_place = {task_folder: ""} | {real: name for name, real in self._linked.items()}
        for path in paths:
            for place, name in name_by_place.items():
                if Path(path).is_relative_to(place) and path != task_folder:
                    yield str(name / Path(path).relative_to(place))

    def _original(self, name: str) -> Path:
        """The user's file that has this name in the task's folder, or a path that cannot exist."""
        for start, path in self._originals.items():
            if Path(name).is_relative_to(start):
                return path / Path(name).relative_to(start)
        return Path("/dev/null", name)  # the evaluator made it

    def _link_identities(self, workspace: Workspace) -> dict[str, tuple[int, int]]:
        """For each link in the working folder, something that differs once it is replaced, even if it is put back."""
        identities = {}
        for name in self._originals:
            path = workspace.work / name
            if path.is_symlink():
                status = path.lstat()
                identities[name] = (status.st_ino, status.st_ctime_ns)
        return identities


def _is_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _MAX_COPIED_BYTES and os.access(path, os.R_OK)


def _outermost(names: Iterable[str]) -> list[str]:
    """The names that do not lie inside another of them."""
    paths = set(map(Path, names))
    return [str(path) for path in paths if paths.isdisjoint(path.parents)]


def _without_result(finished: Finished, notes: Notes) -> Invalid:
    """The rejection when the evaluator has left no result."""
    if Note.FAILED in notes:
        reason = notes[Note.FAILED][0].strip()
    elif finished.returncode < 0:
        reason = f"crashed ({signal.strsignal(-finished.returncode)})"
    else:
        reason = f"exited with code {finished.returncode} and no result"
    for raised in notes.get(Note.RAISED, ()):
        if raised.startswith(reason):  # then it also says where
            reason = raised.strip()
    only_evaluator_raised = Note.FAILED in notes and Note.RAISED not in notes
    rejection = Invalid(reason, CRASHED)
    if only_evaluator_raised and not faults.names_bad_answer(reason):
        rejection = faults.Doubtful(reason, CRASHED)
    rejection.add_note(finished.stderr.strip()[-_MAX_STDERR:])
    return rejection


def _read_json(path: Path) -> Row | None:
    """Read with care: a candidate that is not kept apart may have written the file, or put one of our links there."""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            content = json.loads(file.read(_MAX_RESULT_BYTES))
    except (OSError, ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) else None
