"""What one evaluation of the seed shows of a task. The seed is the user's own, so it may read everything."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from coevo.errors import BadInput
from coevo.variation.syntax import parse

CANARY = ".canary"  # a file among the task's


@dataclass(frozen=True)
class Habits:
    """What candidates may do, because the seed does."""

    reach: Sequence[str] = ()  # the names of the task's files that they may read
    plain: Sequence[str] = ()  # the functions from which only plain data is taken

    @classmethod
    def of(cls, read: Sequence[str], notes: Mapping[str, list[str]]) -> "Habits":
        plain = set(notes.get("answered", ())) - set(notes.get("object", ()))
        return cls(sorted(set(read) - {CANARY}), sorted(plain))


def with_canary(source: str, canary: str) -> str:
    """The program with a line at its end, and at the start of each function, that opens the file `canary`.

    If a process of the evaluator's opens that file, it has run the program's text, in whatever way.
    """
    statement = f"open({canary!r}).close()"
    lines = source.split("\n")
    functions = [node for node in ast.walk(parse(source)) if isinstance(node, ast.FunctionDef)]
    firsts = [function.body[0] for function in functions if not hasattr(function.body[0], "decorator_list")]
    for first in sorted(firsts, key=lambda node: -node.lineno):
        indent = lines[first.lineno - 1][: first.col_offset]
        if indent.isspace():
            lines.insert(first.lineno - 1, indent + statement)
    return "\n".join([*lines, statement, ""])


def not_apart(cause: str) -> BadInput:
    return BadInput(
        f"the evaluator cannot be kept apart from the candidate: {cause}. To let the two share a process, in which a "
        "candidate can change its own score, set task.isolate = false"
    )
