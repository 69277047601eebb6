"""The Python that an evaluator's subprocesses get: a virtual environment that installs our hooks as it starts.

Unlike an environment variable, that works even if the evaluator clears the environment or passes -I.
"""

import site
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

PACKAGE = Path(__file__).parents[2]

# The sandbox may be unable to list the folder above our package, so the package is loaded by its path.
_START_UP = """\
import importlib.util, site, sys

for folder in {libraries!r}:
    site.addsitedir(folder)
spec = importlib.util.spec_from_file_location("coevo", {package!r})
sys.modules["coevo"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["coevo"])
importlib.import_module("coevo.tasks.peers.hooks").install_in_subprocess({pointer!r})
"""


class Interpreter:
    """The virtual environment, in a new folder under `parent`. Each worker has one, for one evaluation at a time."""

    def __init__(self, parent: str) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.python = str(self.folder / "bin/python")
        self._pointer = self.folder / "current"
        venv.EnvBuilder(symlinks=True).create(self.folder)
        start_up = _START_UP.format(
            libraries=_library_folders(), package=str(PACKAGE / "__init__.py"), pointer=str(self._pointer)
        )
        site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(self.folder)}))
        (site_packages / "coevo_start.py").write_text(start_up, "utf-8")
        (site_packages / "coevo_start.pth").write_text("import coevo_start\n", "utf-8")

    def point_to(self, folder: Path) -> None:
        """Tell the processes that start from now on the private folder of the evaluation under way."""
        self._pointer.write_text(str(folder), "utf-8")


def _library_folders() -> list[str]:
    on_path = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    return list(dict.fromkeys([*site.getsitepackages(), *on_path]))
