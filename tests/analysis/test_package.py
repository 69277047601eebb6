import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from coevo import analysis

MODULES = sorted(Path(analysis.__file__).parent.rglob("*.py"))
LAYERS = {"statistics": 0, "figures": 1, "report": 2, "sweeps": 2}


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind)]


def python(code):
    result = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_analysis_uses_only_the_public_api():
    for path in MODULES:
        for node in nodes(path, ast.ImportFrom):
            if not node.level and node.module.startswith("coevo") and node.module != "coevo.records":
                assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__), path
        for node in nodes(path, ast.Attribute):
            if node.attr.startswith("_") and not node.attr.endswith("__"):
                assert ast.unparse(node.value) == "self", f"{path.name}: {ast.unparse(node)}"


def test_folders_import_only_from_those_below_them():
    for path in MODULES:
        for node in nodes(path, ast.ImportFrom):
            if node.level == 2:
                assert LAYERS[node.module.split(".")[0]] < LAYERS[path.parent.name], path


@pytest.mark.parametrize(
    "first",
    [
        "import coevo.analysis.report.page",
        "from coevo.analysis.report import report",
        "import coevo; coevo.report",
        "from coevo.analysis import *",
    ],
)
def test_documented_names_are_functions_whatever_is_imported_first(first):
    python(f"""
{first}
import inspect, pkgutil
from importlib import import_module
from importlib.metadata import entry_points
import coevo
from coevo import analysis, search

def check():
    assert all(inspect.isfunction(getattr(analysis, name)) for name in analysis.__all__)
    assert analysis.report is coevo.report
    assert all(entry.load() is getattr(analysis, entry.name) for entry in entry_points(group="coevo.analysis"))

check()
for module in pkgutil.walk_packages(analysis.__path__, "coevo.analysis."):
    import_module(module.name)
check()
""")


def test_function_with_the_name_of_its_folder_writes_the_report(stored):
    run = stored([(1, 1), (2, 2)])
    assert analysis.report(run) == [run.path / "report.html"]


def test_slow_libraries_load_only_when_they_are_needed(stored):
    path = str(stored([(1, 1), (2, 2)]).path)
    python(f"import coevo, sys; coevo.compare({path!r}); assert 'matplotlib' not in sys.modules")
    python(f"import coevo, sys; coevo.plot({path!r}, formats='png'); assert 'scipy.stats' not in sys.modules")
