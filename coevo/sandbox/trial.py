"""One evaluation of one candidate: its scratch folder, and the limits that all its calls and commands share."""

import hashlib
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from coevo.errors import Invalid
from coevo.records import unpack
from coevo.sandbox.client import Sandbox, link
from coevo.sandbox.confinement import Grant
from coevo.sandbox.guest import LOG_CHARACTERS

Listener = Callable[[str, Sequence[Any], Mapping[str, Any], Any], None]  # operation, arguments, keywords and answer


class Trial:
    """`files` appear in the scratch folder under their keys, as links to the originals, which stay read-only.

    A `file` that ends in a slash is a folder: `source` is its bundle, and `main` names what is run.
    """

    def __init__(
        self, sandbox: Sandbox, file: str, source: str, files: Mapping[str, str], seed: int, main: str = ""
    ) -> None:
        self.sandbox, self.source, self.seed = sandbox, source, seed
        self.seconds = sandbox.seconds  # that are left
        self.cpu_seconds = self.memory_mb = 0.0
        self.log = ""
        self.failure: Invalid | None = None  # it stands even if the evaluator catches it
        self.answers = hashlib.sha256()  # of everything that the candidate gave back
        self.listener: Listener | None = None
        self.read: set[tuple[str, bool]] = (
            set()
        )  # what commands read of `grant.watched`, and whether a narrowed one did
        self.timed = False  # whether `cpu_seconds` is an objective
        self.cleanup = ExitStack()
        scratch = tempfile.TemporaryDirectory(dir=sandbox.scratch_root(), ignore_cleanup_errors=True)
        self.cleanup.callback(_remove, scratch)
        self.folder = Path(scratch.name)
        self.folders: list[Path] = []  # inside it, which texts should not name either
        self.texts = unpack(source) if file.endswith("/") else None
        for name, text in ({file: source} if self.texts is None else self.texts).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text, "utf-8")
        link(files, self.folder)
        self.file = file if self.texts is None else main
        self.path = self.folder / self.file
        self.code = self.path.read_text("utf-8-sig") if main else source
        self.grant = Grant(scratch.name, tuple(files.values()))

    def fail(self, failure: Invalid) -> Invalid:
        self.failure = self.failure or failure
        return self.failure

    def note(self, text: str) -> None:
        self.log = (self.log + self.tidy(text))[-LOG_CHARACTERS:]

    def tidy(self, text: str) -> str:
        """Text that can be stored, and is the same whichever scratch folder it came from."""
        for folder in (*self.folders, self.folder):
            text = text.replace(f"{folder}/", "").replace(str(folder), ".")
        return text.encode(errors="replace").decode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()


def _remove(scratch: "tempfile.TemporaryDirectory[str]") -> None:
    try:
        scratch.cleanup()
    except RecursionError:  # folders nested a thousand deep
        subprocess.run(["rm", "-rf", scratch.name], check=False)
