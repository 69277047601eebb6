"""What the evaluator reads is kept as it was, whatever it is called and whatever it holds."""

import shutil

import pytest
from support import BARE, POINT, TASK, cli, outcome, run_task, varied, write_files, write_task

import coevo

LABELLED = """
def evaluate(candidate, split):
    x, y = candidate.point()
    return {"x": x * float(open(f"labels_{split}.txt").read()), "y": y}
"""
LABELS = {"labels_train.txt": "2", "labels_held-out.txt": "3", "unused.txt": "4"}
GLOBBING = """
import pathlib
def evaluate(candidate):
    cases = sorted(pathlib.Path("ca" + "ses").glob("*.txt"))
    return {"x": candidate.point()[0] * len(cases), "y": float(cases[-1].read_text())}
"""
SHORT = TASK | {"search.generations": 2, "task.retests": 2}


def begun(folder, server, evaluator=LABELLED, files=LABELS, settings=None):
    server.script = varied
    write_files(folder / "task", files)
    return run_task(folder, POINT, evaluator, set=SHORT | (settings or {}), server=server)


def test_file_that_was_edited_before_a_resume_is_named_and_its_copy_used(tmp_path, server):
    whole, cut = begun(tmp_path / "a", server), begun(tmp_path / "b", server, settings={"budget.calls": 4})
    (tmp_path / "b/task/labels_train.txt").write_text("100")
    result = cli("resume", cut.path, "--set=budget.calls=99")
    assert ("labels_train.txt" in result.stderr, outcome(cut.path)) == (True, outcome(whole.path))
    assert set(coevo.open(cut.path).files) == {"seed.py", "evaluate.py", "labels_train.txt", "labels_held-out.txt"}
    [record] = coevo.export(cut.path, record=True)
    shutil.rmtree(tmp_path / "b/task")
    assert coevo.replay(record, tmp_path / "again", workers=1, quiet=True).held_out == whole.held_out


def test_file_that_was_not_yet_read_is_found_beside_the_copies(tmp_path, server):
    run = begun(tmp_path, server, settings={"task.retests": 0})
    (tmp_path / "task/labels_train.txt").write_text("100")
    resumed = coevo.resume(run, set={"task.retests": 2}, workers=1, quiet=True)
    assert {row["failures"] for row in resumed.held_out} == {0}
    assert (resumed.path / "experiment/labels_held-out.txt").read_text() == "3"


def test_file_that_is_edited_in_mid_run_stops_it_with_nothing_lost(tmp_path, server):
    whole = begun(tmp_path / "a", server)
    server.requests.clear()

    def script(request):
        if len(server.requests) == 6:
            (tmp_path / "b/task/labels_train.txt").write_text("100")
        return varied(request)

    server.script = script
    write_files(tmp_path / "b/task", LABELS)
    with pytest.raises(coevo.RunFailed, match=r"labels_train\.txt has changed"):
        run_task(tmp_path / "b", POINT, LABELLED, set=SHORT | {"model.concurrency": 1}, server=server)
    assert outcome(coevo.resume(tmp_path / "b/run", workers=1, quiet=True).path) == outcome(whole.path)


def test_new_file_in_a_folder_that_the_evaluator_lists_changes_nothing(tmp_path, server):
    cases = {"cases/a.txt": "1", "cases/b.txt": "2"}
    whole = begun(tmp_path / "a", server, GLOBBING, cases)
    cut = begun(tmp_path / "b", server, GLOBBING, cases, {"budget.calls": 4})
    (tmp_path / "b/task/cases/c.txt").write_text("3")
    assert "c.txt" in cli("resume", cut.path, "--set=budget.calls=99").stderr
    assert outcome(cut.path) == outcome(whole.path)
    assert coevo.replay(cut.path, tmp_path / "again", workers=1, quiet=True).front == whole.front


def test_file_from_outside_the_experiment_is_only_hashed_and_may_not_change(tmp_path, server):
    evaluator = LABELLED.replace('f"labels_{split}.txt"', '"../data/labels.txt"')
    cut = begun(tmp_path, server, evaluator, {"../data/labels.txt": "2"}, {"budget.calls": 4})
    assert {path.name for path in (cut.path / "experiment").rglob("*")} == {"seed.py", "evaluate.py"}
    assert coevo.replay(cut, tmp_path / "again", workers=1, quiet=True).front == cut.front
    (tmp_path / "data/labels.txt").write_text("100")
    with pytest.raises(coevo.BadInput, match=r"labels\.txt has changed"):
        coevo.resume(cut, set={"budget.calls": 99})


def test_evaluators_own_files_may_change(tmp_path, server):
    evaluator = """
        import pathlib, subprocess
        def evaluate(candidate):
            x, y = candidate.point()
            count = pathlib.Path("co" + "unt")
            count.write_text(count.read_text() + ".")
            subprocess.run("echo 1 >> by_a_command", shell=True)
            return {"x": x, "y": y * float(open("by_a_" + "command").readline())}
    """
    assert begun(tmp_path, server, evaluator, {"count": "", "by_a_command": "1\n"}).status == "finished"


def test_data_is_never_rewritten(tmp_path):
    data = "api_key: required\nurl: https://bob@example.org/x\n"
    evaluator = "def evaluate(candidate):\n    return {'x': len(open('cases.yaml').read()), 'y': 1}\n"
    write_files(tmp_path / "task", {"cases.yaml": data})
    run = run_task(tmp_path, POINT, evaluator)
    assert (run.path / "experiment/cases.yaml").read_text() == data
    assert coevo.replay(run, tmp_path / "again", workers=1, quiet=True).front == run.front


def test_peers_evaluator_has_its_labels_kept_out_of_the_candidates_reach(tmp_path, server):
    evaluator = """
        import pathlib, runpy
        def evaluate(path, split="train"):
            label = float(pathlib.Path(__file__).with_name(f"labels_{split}.txt").read_text())
            return {"combined_score": -abs(runpy.run_path(path)["point"]()[0] - label)}
    """
    task = write_files(tmp_path / "task", LABELS | {"initial_program.py": POINT, "evaluator.py": evaluator})
    places = ["labels_train.txt", "../task/labels_train.txt", str(task / "labels_train.txt")]
    replies = [f"```python\ndef point():\n    return float(open({place!r}).read()), 0\n```" for place in places]
    server.script = lambda _: replies.pop()
    settings = BARE | {"search.proposals": 3, "search.repairs": 0, "task.retests": 0}
    run = coevo.run(task, tmp_path / "run", model="m", base_url=server.url, set=settings, workers=1, quiet=True)
    assert [program["valid"] for program in run.programs] == [True, False, False, False]
    assert set(run.files) == {"initial_program.py", "evaluator.py", "labels_train.txt"}


@pytest.mark.slow
def test_sweep_and_comparison_notice_that_a_file_which_was_read_has_changed(tmp_path):
    task = write_files(write_task(tmp_path / "task", POINT, LABELLED), LABELS)
    coevo.sweep(task, tmp_path / "sweep", seeds=1, quiet=True)
    (task / "labels_train.txt").write_text("100")
    with pytest.raises(coevo.BadInput, match=r"labels_train\.txt has changed"):
        coevo.sweep(task, tmp_path / "sweep", seeds=2, quiet=True)
    coevo.run(task, tmp_path / "other", seed=1, quiet=True)
    assert "files differ" in cli("compare", tmp_path / "sweep", tmp_path / "other", cwd=tmp_path).stdout
