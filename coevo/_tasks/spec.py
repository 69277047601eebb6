"""A [task] as any process gets it. Jobs carry this, and plain data."""

import ast
import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from coevo._copies import companions
from coevo._errors import BadInput, Invalid
from coevo._files import linked, read_text
from coevo._settings import Limits, Task, TaskSettings
from coevo._variation.brief import Brief
from coevo._variation.markers import split
from coevo._variation.syntax import check_imports, parse


@dataclass(frozen=True)
class TaskSpec:
    task: Task
    limits: Limits
    confine: bool
    brief: Brief
    files: Mapping[str, str]  # name in the scratch folder -> the original
    classes: frozenset[str]  # that the seed defines

    @classmethod
    def of(cls, settings: TaskSettings, confine: bool) -> "TaskSpec":
        """Raises BadInput at what can be seen without running anything."""
        task, seed, evaluator = settings.task, Path(settings.task.seed), Path(settings.task.evaluator)
        source = read_text(seed, "the seed")
        read_text(evaluator, "the evaluator")
        interface = frozenset(_names_used(evaluator, {seed, *map(Path, task.baselines)}))
        brief = Brief(
            task.description or "Improve the program.",
            source,
            file=seed.name,
            interface=interface,
            imports=task.imports,
        )
        if task.imports is not None and not brief.python:
            raise BadInput(f"task.imports applies only to Python, and the seed is {seed.name}")
        try:
            brief.shape(source)
            split(source)
            if task.imports is not None:
                check_imports(source, task.imports)
        except Invalid as rejection:
            raise BadInput(f"the seed {seed} is invalid: {rejection.reason}") from None
        files = {} if task.format == "coevo" else {path.name: str(path) for path in companions(evaluator.parent)}
        files |= linked([Path(file) for file in task.files], evaluator.parent, "task.files", [seed.name])
        body = parse(source).body if brief.python else []
        classes = frozenset(node.name for node in body if isinstance(node, ast.ClassDef))
        return cls(task, settings.limits, confine, brief, files, classes)


def _names_used(evaluator: Path, programs: set[Path]) -> Iterator[str]:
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
