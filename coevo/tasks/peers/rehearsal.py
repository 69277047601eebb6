"""The rehearsal: one evaluation of the seed before the search, which shows how a task uses its program.

The seed is the user's code, so in the rehearsal it may read all of the task's files.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from coevo.errors import BadInput
from coevo.tasks.peers.workspace import Note, Notes
from coevo.variation.syntax import parse

CANARY = ".canary"  # a file among the task's


@dataclass(frozen=True)
class Allowance:
    """What candidates may do, because the seed does."""

    readable: Sequence[str] = ()  # the names of the task's files that they may read
    plain_functions: Sequence[str] = ()  # the functions that may return only plain data

    @classmethod
    def of(cls, read: Sequence[str], notes: Notes) -> "Allowance":
        """From the names of the files that the seed `read` in the rehearsal, and that evaluation's `notes`."""
        plain_functions = set(notes.get(Note.ANSWERED, ())) - set(notes.get(Note.OBJECT, ()))
        return cls(sorted(set(read) - {CANARY}), sorted(plain_functions))


def with_canary(source: str, canary: str) -> str:
    """The program with a line at its end, and at the start of each function, that opens the file `canary`.

    If a process of the evaluator's opens that file, it has run the program's text, in whatever way.
    """
    statement = f"open({canary!r}).close()"
    lines = source.split("\n")
    first_statements = [node.body[0] for node in ast.walk(parse(source)) if isinstance(node, ast.FunctionDef)]
    for first in sorted(first_statements, key=lambda node: -node.lineno):
        if hasattr(first, "decorator_list"):  # a definition, whose decorators come before its line
            continue
        indent = lines[first.lineno - 1][: first.col_offset]
        if indent.isspace():  # and not on the line of the `def`
            lines.insert(first.lineno - 1, indent + statement)
    return "\n".join([*lines, statement, ""])


def not_apart(cause: str) -> BadInput:
    """The error for an evaluator that needs the candidate in its process."""
    return BadInput(
        f"the evaluator cannot be kept apart from the candidate: {cause}. To let the two share a process, in which a "
        "candidate can change its own score, set task.isolate = false"
    )
