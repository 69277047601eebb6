"""Where one evaluation takes place. Every process of it reads this, so it imports little."""

import json
from pathlib import Path
from typing import Any, NamedTuple


class Site(NamedTuple):
    """The folders under `root`, and who may change them:

    | `task`      | The evaluator and the files beside it                       | The evaluator                  |
    | `own`       | Its results and our notes                                   | The evaluator                  |
    | `work`      | The working folder, with the program and links into `task`  | Also commands, such as a.out   |
    | `candidate` | The working folder of a program that the evaluator imports  | Also that program              |
    """

    root: str
    file: str  # the program's name
    text: str  # as it stands in `work`
    source: str  # as it is run; only a rehearsal's differs
    seed: int
    confine: bool
    reach: list[str]  # the real paths that the candidate may read
    plain: list[str]  # the functions from which only plain data is taken
    rehearsal: bool

    @property
    def task(self) -> Path:
        return Path(self.root, "task")

    @property
    def own(self) -> Path:
        return Path(self.root, "own")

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
        return self.own / "results"

    def note(self, kind: str, text: str = "") -> None:
        """Tell the worker something, whatever the evaluator makes of it."""
        with (self.own / "notes").open("a", encoding="utf-8") as notes:
            notes.write(json.dumps([kind, text[:4000]]) + "\n")

    def notes(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        path = self.own / "notes"
        for line in path.read_bytes().splitlines() if path.exists() else ():
            try:
                kind, text = json.loads(line)
            except ValueError:  # its writer was killed
                continue
            found.setdefault(kind, []).append(text)
        return found

    def holds(self, module: Any) -> bool:
        """Whether a module is one of the task's own, and no library."""
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        return file.startswith(self.root) or getattr(module, "__name__", "") == "__main__"
