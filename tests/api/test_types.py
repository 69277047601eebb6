import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import pytest

import coevo
from coevo import records

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/runs/stored/v1"
SCRIPT = """\
from typing import assert_type

import coevo
from coevo.records import DryRun, Ending, Interval

run = coevo.run("mine", "out", seed=1, set={"search.generations": 3}, quiet=True)
assert_type(run, coevo.Run)
assert_type(coevo.run("mine", dry_run=True), DryRun)
assert_type(run.front[0]["objectives"]["size"], float)
assert_type(run.held_out[0]["success"], float)
assert_type(run.held_out[0]["objectives"]["size"], Interval)
assert_type(run.fresh[0]["objectives"]["size"]["value"], float)
assert_type(run.evaluate(episodes=3)[0]["payoff"], float)
assert_type(run.ending, frozenset[Ending])
assert_type(coevo.show(run)["usage"]["calls"], int)
assert_type(coevo.promote(run)["held_out"]["size"]["difference"], Interval)
assert_type(coevo.memory()[0]["sources"][0]["gain"], float)
assert_type(coevo.doctor()[0]["detail"], str)
assert_type(coevo.list()[0]["name"], str)
assert_type(coevo.solve([[1.0]])["value"], float)

# Under --strict, each of these comments is an error unless the mistake is found.
coevo.run("mine", sede=1)  # type: ignore[call-overload]
run.front[0]["objective"]  # type: ignore[typeddict-item]
coevo.opne("out")  # type: ignore[attr-defined]
"""


def has_keys_of(row, kind):
    return kind.__required_keys__ <= row.keys() <= get_type_hints(kind).keys()


@pytest.mark.parametrize(("name", "held_out"), [("task", records.Retest), ("game", records.Evaluation)])
def test_results_have_the_keys_of_their_types(name, held_out):
    run = coevo.open(STORED / name)
    results = {
        records.RunResult: [coevo.show(run)],
        records.ProgramResult: run.programs,
        records.Generation: run.generations,
        records.Call: run.calls,
        records.Usage: [run.usage],
        records.Cell: run.cells,
        records.GameResult: run.history,
        held_out: run.held_out,
    }
    assert [kind for kind, rows in results.items() if not all(has_keys_of(row, kind) for row in rows)] == []


@pytest.mark.slow
def test_users_script_passes_strict_mypy_and_its_mistakes_do_not(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    arguments = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", tmp_path / "script.py"]
    result = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
