"""The Python that an evaluator's subprocesses get: a virtual environment that installs our hooks as it starts.

Unlike a variable, that holds when the evaluator clears the environment or passes -I.
"""

import site
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

PACKAGE = Path(__file__).parents[2]

# The folder above our package may be one that cannot be listed from the sandbox, so it is loaded by its place.
_START = """\
import importlib.util, site, sys

for folder in {libraries!r}:
    site.addsitedir(folder)
spec = importlib.util.spec_from_file_location("coevo", {package!r})
sys.modules["coevo"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["coevo"])
importlib.import_module("coevo.tasks.peers.hooks").install_in_subprocess({current!r})
"""


class Interpreter:
    """One for each worker, which does one evaluation at a time."""

    def __init__(self, parent: str) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.python = str(self.folder / "bin/python")
        self._current = self.folder / "current"
        venv.EnvBuilder(symlinks=True).create(self.folder)
        own = Path(sysconfig.get_path("purelib", "venv", {"base": str(self.folder)}))
        others = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
        start = _START.format(
            libraries=list(dict.fromkeys([*site.getsitepackages(), *others])),
            package=str(PACKAGE / "__init__.py"),
            current=str(self._current),
        )
        (own / "coevo_start.py").write_text(start, "utf-8")
        (own / "coevo_start.pth").write_text("import coevo_start\n", "utf-8")

    def point_to(self, folder: Path) -> None:
        """Where its processes find the `site.json` of the evaluation under way."""
        self._current.write_text(str(folder), "utf-8")
