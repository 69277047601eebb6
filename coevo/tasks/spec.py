"""A [task] as any process gets it. Jobs carry this, and plain data."""

import ast
import contextlib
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


@dataclass(frozen=True)
class TaskSpec:
    task: TaskTable
    limits: Limits
    confine: bool
    brief: Brief
    files: Mapping[str, str]  # name in the scratch folder -> the original
    classes: frozenset[str]  # that the seed defines

    @classmethod
    def of(cls, settings: TaskSettings, confine: bool) -> "TaskSpec":
        """Raises BadInput at what can be seen without running anything."""
        task, path, evaluator = settings.task, Path(settings.task.seed), Path(settings.task.evaluator)
        seed = Seed.read(path, "the seed", task.fixed)
        read_text(evaluator, "the evaluator")
        brief = Brief(
            task.description or "Improve the program.",
            seed.source,
            file=seed.file,
            interface=frozenset(names_used(evaluator, {path, *map(Path, task.baselines)})),
            imports=task.imports,
            main=seed.check(task.main, task.fixed, "task", evaluator, path),
        )
        if task.imports is not None and not (brief.python or brief.folder):
            raise BadInput(f"task.imports applies only to Python, and the seed is {seed.file}")
        if brief.folder and task.format != "coevo":
            raise BadInput(
                f"a task in the format {task.format} evolves one file, so name one in the folder, as in --set "
                f"task.seed={path / (brief.main or 'FILE')}. A whole folder needs an evaluator of ours"
            )
        files = {} if task.format == "coevo" else {path.name: str(path) for path in companions(evaluator.parent)}
        taken = [*unpack(seed.source), *seed.fixed] if brief.folder else [seed.file]
        files |= linked([Path(file) for file in task.files], evaluator.parent, "task.files", taken) | dict(seed.fixed)
        brief = replace(brief, reserved=frozenset(files if brief.folder else ()))
        return cls(task, settings.limits, confine, brief, files, classes_of(brief, f"the seed {path}"))


def names_used(evaluator: Path, programs: set[Path]) -> Iterator[str]:
    """The attributes, strings and keywords in the evaluator and in the modules beside it that it imports."""
    pending, seen = [evaluator], {evaluator, *programs}
    for path in pending:
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # importing it will say so
            for node in ast.walk(ast.parse(path.read_bytes())):
                match node:
                    case ast.Attribute(attr=name):
                        yield name
                    case ast.Constant(value=str(text)) if len(text) < 10_000:  # a name, or a script for a subprocess
                        yield from [text] if text.isidentifier() else re.findall(r"(?<=\.)[A-Za-z_]\w*", text)
                    case ast.keyword(arg=keyword):
                        yield f"{keyword}=" if keyword else "**"
                    case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                        yield name
                        if (module := path.with_name(f"{name.partition('.')[0]}.py")) not in seen:
                            seen.add(module)
                            pending.append(module)
