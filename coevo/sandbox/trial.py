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

# Is told the operation, arguments, keywords and answer of each request to a Python candidate.
Listener = Callable[[str, Sequence[Any], Mapping[str, Any], Any], None]


class Trial:
    """Writes a candidate to a new scratch folder, and keeps its account. Use it as a context manager.

    Args:
        sandbox: Where the candidate runs, and its limits.
        file: The name of the candidate's file. One that ends in a slash names a folder.
        source: The candidate's text, or for a folder its bundle.
        files: Paths of the user's files, by the names of the links to them in the scratch folder. They stay read-only.
        seed: For the candidate's random generators.
        main: For a folder, the file in it that is run.

    Attributes:
        seconds: The time that is left.
        cpu_seconds: The processor time used so far.
        memory_mb: The most memory used so far.
        log: The end of what the candidate has printed.
        failure: The first broken limit or crash. It stands even if the evaluator catches it.
        raised: The exception that a Python candidate has raised last.
        answers: A running hash of everything that the candidate gave back.
        listener: Is told of each request to a Python candidate.
        read: Each file in `grant.watched` that commands read, and whether a narrowed process did.
        timed: Whether `cpu_seconds` is an objective.
        cleanup: What is closed when the trial ends.
        folder: The scratch folder.
        folders: Folders inside it whose paths `tidy` removes too.
        texts: For a folder, its files' texts by name; otherwise None.
        file: The name of the file that is run, in `folder`.
        path: That file's path.
        code: That file's text.
        grant: What the trial's children may use.
    """

    def __init__(
        self, sandbox: Sandbox, file: str, source: str, files: Mapping[str, str], seed: int, main: str = ""
    ) -> None:
        self.sandbox = sandbox
        self.source = source
        self.seed = seed
        self.seconds = sandbox.seconds
        self.cpu_seconds = 0.0
        self.memory_mb = 0.0
        self.log = ""
        self.failure: Invalid | None = None
        self.raised: Invalid | None = None
        self.answers = hashlib.sha256()
        self.listener: Listener | None = None
        self.read: set[tuple[str, bool]] = set()
        self.timed = False

        self.cleanup = ExitStack()
        scratch = tempfile.TemporaryDirectory(dir=sandbox.scratch_root(), ignore_cleanup_errors=True)
        self.cleanup.callback(_remove, scratch)
        self.folder = Path(scratch.name)
        self.folders: list[Path] = []
        self.texts = unpack(source) if file.endswith("/") else None
        if self.texts is None:
            self.file = file
            _write({file: source}, self.folder)
        else:
            self.file = main
            _write(self.texts, self.folder)
        link(files, self.folder)
        self.path = self.folder / self.file
        self.code = self.path.read_text("utf-8-sig") if main else source
        self.grant = Grant(scratch.name, readable=tuple(files.values()))

    def fail(self, failure: Invalid) -> Invalid:
        """Record a failure unless there is an earlier one, and return the one that stands, for the caller to raise."""
        if self.failure is None:
            self.failure = failure
        return self.failure

    def note(self, text: str) -> None:
        """Add to the log."""
        self.log = (self.log + self.tidy(text))[-LOG_CHARACTERS:]

    def tidy(self, text: str) -> str:
        """The text as valid Unicode and without the scratch folder's path, so that it is the same in every trial."""
        for folder in (*self.folders, self.folder):
            text = text.replace(f"{folder}/", "").replace(str(folder), ".")
        return text.encode(errors="replace").decode()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()


def _write(texts: Mapping[str, str], folder: Path) -> None:
    for name, text in texts.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def _remove(scratch: "tempfile.TemporaryDirectory[str]") -> None:
    try:
        scratch.cleanup()
    except RecursionError:  # folders nested a thousand deep
        subprocess.run(["rm", "-rf", scratch.name], check=False)
