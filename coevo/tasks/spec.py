"""An experiment's [task] table, with its files read, in a form that can be sent to any worker."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from coevo.config.copies import companions
from coevo.config.files import linked, read_text
from coevo.config.settings import Limits, TaskSettings, TaskTable
from coevo.errors import BadInput
from coevo.records import Brief, unpack
from coevo.tasks.seeds import Seed, classes_of

_MAX_SCRIPT = 10_000  # characters; a longer string in an evaluator is taken for data


@dataclass(frozen=True)
class TaskSpec:
    """All that a worker needs to measure a task's candidates.

    Attributes:
        task: The [task] table.
        limits: The time and memory that a candidate may use.
        confine: Whether the sandbox is on.
        brief: What proposers are told, and the seed.
        files: The paths of the files that appear in a candidate's scratch folder, by their names there.
        classes: The names of the classes that the seed defines.
    """

    task: TaskTable
    limits: Limits
    confine: bool
    brief: Brief
    files: Mapping[str, str]
    classes: frozenset[str]

    @property
    def native(self) -> bool:
        """Whether the evaluator is in coevo's format, and not in a peer's."""
        return self.task.format == "coevo"

    @classmethod
    def of(cls, settings: TaskSettings, confine: bool) -> "TaskSpec":
        """Read a task's files.

        Args:
            settings: The experiment.
            confine: Whether the sandbox is on.

        Raises:
            BadInput: For any fault that can be seen without running anything.
        """
        task = settings.task
        seed_path = Path(task.seed)
        evaluator = Path(task.evaluator)
        seed = Seed.read(seed_path, "the seed", task.fixed)
        read_text(evaluator, "the evaluator")  # only to see that it can be read
        brief = Brief(
            task.description or "Improve the program.",
            seed.source,
            file=seed.file,
            interface=frozenset(names_used(evaluator, {seed_path, *map(Path, task.baselines)})),
            imports=task.imports,
            main=seed.check(task.main, task.fixed, "task", evaluator, seed_path),
        )
        _check_kind_of_seed(task, brief)
        files = _scratch_files(task, seed, brief.folder)
        if brief.folder:
            brief = replace(brief, reserved=frozenset(files))
        return cls(task, settings.limits, confine, brief, files, classes_of(brief, f"the seed {seed_path}"))


def names_used(evaluator: Path, programs: set[Path]) -> Iterator[str]:
    """The names that an evaluator may use on a candidate, as in `Brief.interface`.

    Args:
        evaluator: Its file. The modules beside it that it imports are read too.
        programs: The files of the seed and the baselines, which are left out.

    Yields:
        The attributes, imported names and strings in its text, and its keywords as `name=`.
    """
    pending = [evaluator]
    seen = {evaluator, *programs}
    for path in pending:
        try:
            tree = ast.parse(path.read_bytes())
        except (OSError, SyntaxError, ValueError):  # it is a library, or importing it will say what is wrong
            continue
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(attr=name):
                    yield name
                case ast.Constant(value=str(text)) if len(text) < _MAX_SCRIPT:
                    yield from _names_in_string(text)
                case ast.keyword(arg=keyword):
                    yield f"{keyword}=" if keyword else "**"
                case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                    yield name
                    module = path.with_name(f"{name.partition('.')[0]}.py")
                    if module not in seen:
                        seen.add(module)
                        pending.append(module)


def _names_in_string(text: str) -> list[str]:
    """A string may be a name for `getattr`, or a script for a subprocess."""
    if text.isidentifier():
        return [text]
    return re.findall(r"(?<=\.)[A-Za-z_]\w*", text)


def _check_kind_of_seed(task: TaskTable, brief: Brief) -> None:
    if task.imports is not None and not (brief.python or brief.folder):
        raise BadInput(f"task.imports applies only to Python, and the seed is {brief.file}")
    if brief.folder and task.format != "coevo":
        example = Path(task.seed) / (brief.main or "FILE")
        raise BadInput(
            f"a task in the format {task.format} evolves one file, so name one in the folder, as in --set "
            f"task.seed={example}. A whole folder needs an evaluator of ours"
        )


def _scratch_files(task: TaskTable, seed: Seed, seed_is_folder: bool) -> dict[str, str]:
    home = Path(task.evaluator).parent
    files = {}
    if task.format != "coevo":  # a peer's evaluator expects everything beside it
        files = {path.name: str(path) for path in companions(home)}
    taken = [*unpack(seed.source), *seed.fixed] if seed_is_folder else [seed.file]
    files.update(linked([Path(file) for file in task.files], home, "task.files", taken))
    files.update(seed.fixed)
    return files
