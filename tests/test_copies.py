import errno

import pytest

import coevo
from coevo.config.files import writing


def test_new_copies_every_input_but_neither_keys_nor_runs(tmp_path):
    first = tmp_path / "first"
    files = {path.name for path in coevo.new(first)}
    for name in ("prod.env", "results/baseline.csv", "results_1/run.sqlite", "results/old/run.sqlite"):
        (first / name).parent.mkdir(exist_ok=True)
        (first / name).touch()
    assert {path.name for path in coevo.new(tmp_path / "second", from_=first)} == files | {"baseline.csv"}


def test_new_leaves_a_peers_results_behind(tmp_path):
    (peer := tmp_path / "peer/results").mkdir(parents=True)
    (peer / "best.py").touch()
    (peer.parent / "initial_program.py").write_text("def f():\n    return 1\n")
    (peer.parent / "evaluator.py").write_text("def evaluate(path):\n    return {'combined_score': 1.0}\n")
    assert [path.name for path in coevo.new(tmp_path / "copy", from_=peer.parent)] == [
        "evaluator.py",
        "initial_program.py",
    ]


@pytest.mark.parametrize(("number", "kind"), [(errno.ENOSPC, coevo.RunFailed), (errno.EACCES, coevo.BadInput)])
def test_full_disk_is_no_fault_of_the_input(number, kind):
    with pytest.raises(kind, match="cannot write the front: why"), writing("the front"):
        raise OSError(number, "why")
