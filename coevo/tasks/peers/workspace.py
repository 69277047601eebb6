"""The folders and settings of one evaluation. Every process of it reads this file, so it imports little."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

SETTINGS_FILE = "workspace.json"  # in `Workspace.private`, for the evaluator's subprocesses
_MAX_NOTE = 4000  # characters


class Note(StrEnum):
    """The kinds of things that the evaluator's processes tell the worker."""

    NOT_APART = "not apart"  # the evaluator did something that needs the candidate in its process
    CRASHED = "crashed"  # the candidate's process ended, or sent nonsense
    RAISED = "raised"  # the candidate raised an exception
    FAILED = "failed"  # the evaluator raised an exception
    COMMAND = "command"  # the evaluator ran a command that may be the candidate
    READ = "read"  # the evaluator opened a file; only noted when the sandbox is off
    ANSWERED = "answered"  # in the rehearsal, a function of the seed returned something
    OBJECT = "object"  # and that was not plain data


Notes = dict[Note, list[str]]


class Workspace(NamedTuple):
    """One evaluation. These are the folders under `root`:

    | Folder      | What it holds                                              | Who may change it            |
    |-------------|------------------------------------------------------------|------------------------------|
    | `task`      | The evaluator and the files beside it                      | The evaluator                |
    | `private`   | Its results and our notes                                  | The evaluator                |
    | `work`      | The working folder, with the program and links into `task` | Also commands, such as a.out |
    | `candidate` | The working folder of a program that the evaluator imports | Also that program            |
    """

    root: str
    file: str  # the program's name
    visible_source: str  # as the evaluator finds it in `work`; only in a rehearsal does it differ from `source`
    source: str  # as it is run
    seed: int
    confine: bool
    readable: list[str]  # the real paths that the candidate may read
    plain_functions: list[str]  # the functions from which only plain data is taken
    rehearsal: bool

    @property
    def task(self) -> Path:
        return Path(self.root, "task")

    @property
    def private(self) -> Path:
        return Path(self.root, "private")

    @property
    def work(self) -> Path:
        return Path(self.root, "work")

    @property
    def candidate(self) -> Path:
        return Path(self.root, "candidate")

    @property
    def program(self) -> Path:
        return self.work / self.file

    @property
    def results(self) -> Path:
        return self.private / "results"

    def note(self, kind: Note, text: str = "") -> None:
        """Tell the worker something. Unlike an exception, a note cannot be caught by the evaluator."""
        with (self.private / "notes").open("a", encoding="utf-8") as file:
            file.write(json.dumps([kind, text[:_MAX_NOTE]]) + "\n")

    def notes(self) -> Notes:
        """The texts of the notes so far, by kind."""
        path = self.private / "notes"
        if not path.exists():
            return {}
        notes: Notes = {}
        for line in path.read_bytes().splitlines():
            try:
                kind, text = json.loads(line)
                notes.setdefault(Note(kind), []).append(text)
            except ValueError:  # its writer was killed
                continue
        return notes

    def is_task_module(self, module: Any) -> bool:
        """Whether a module belongs to the task, and not to a library."""
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        return file.startswith(self.root) or getattr(module, "__name__", "") == "__main__"
