import json
import shutil

import pytest
from support import (
    DISC,
    GAME,
    POINT,
    TASK,
    cli,
    fenced,
    outcome,
    point,
    run_task,
    varied,
    write_task,
)

import coevo


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["task", "game", "offline game", "cut task", "timed task"])
def test_replay_repeats_a_run_from_its_record_alone(tmp_path, server, kind):
    server.script = lambda request: (
        (400, {"error": {"code": "content_filter"}}) if request["seed"] % 11 == 0 else varied(request)
    )
    model = {} if "offline" in kind else {"model": "m", "base_url": server.url}
    settings = (
        GAME | {"game.rounds": 2, "game.held_out_episodes": 1} if "game" in kind else TASK | {"search.generations": 4}
    )
    settings |= {"cut task": {"budget.calls": 9}, "timed task": {"task.objectives": ["x", "cpu_seconds"]}}.get(kind, {})
    write_task(tmp_path / "task", POINT, "from rules import evaluate")
    (tmp_path / "task/rules.py").write_text(f"from coevo import Invalid\nassert open('data.txt').read() == '1'\n{DISC}")
    (tmp_path / "task/data.txt").write_text("1")
    run = coevo.run(
        "maze" if "game" in kind else tmp_path / "task", tmp_path / "run", set=settings, quiet=True, **model
    )
    [record], expected = coevo.export(run, record=True, out=tmp_path / "record.json"), outcome(run.path)
    shutil.rmtree(tmp_path / "task")
    shutil.rmtree(run.path)
    server.requests.clear()
    replayed = outcome(coevo.replay(record, tmp_path / "replay", quiet=True).path)
    for result in (replayed, expected) if kind == "timed task" else ():
        result |= {"fresh": None, "programs": [program | {"retest": None} for program in result["programs"]]}
    assert (replayed, server.requests) == (expected, [])


def test_replay_executes_afresh_and_names_the_first_difference(tmp_path, server, monkeypatch):
    server.script = varied
    drifting = DISC.replace('"y": y', '"y": y + (x > 0.3) * len(__import__("os").environ.get("DRIFT", ""))')
    run = run_task(tmp_path, POINT, drifting, set=TASK, server=server)
    assert cli("replay", run.path, "--out", tmp_path / "same").returncode == 0
    monkeypatch.setenv("DRIFT", "1")
    result = cli("replay", run.path, "--out", tmp_path / "other")
    first = min(
        (p for p in run.programs if p["objectives"].get("x", 0) > 0.3),
        key=lambda p: (p["generation"], "-r" in p["id"][8:]),
    )
    assert (result.returncode, f"differs first at {first['id']}, y" in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"replies": 7}, "damaged"),
        ({"format": "other"}, "not a record"),
        ({"files": [{"path": "/a", "name": "../a"}]}, "no name"),
    ],
)
def test_newer_or_damaged_record_is_refused(cut, tmp_path, change, message):
    [record] = coevo.export(cut, record=True)
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(coevo.BadInput, match=message):
        coevo.replay(record, tmp_path / "replay")


def test_replay_compares_how_far_a_rejected_program_got_and_not_the_wording(server, tmp_path):
    server.script = lambda request: fenced(point(2, 2))
    run = run_task(tmp_path, POINT, DISC, server=server)
    [path] = coevo.export(run, record=True)
    record = json.loads(path.read_text())
    rejected = next(row for row in record["expected"]["1"].values() if "reason" in row)
    rejected["reason"] = "as an earlier release put it"
    path.write_text(json.dumps(record))
    assert coevo.replay(path, tmp_path / "reworded", quiet=True).front == run.front
    rejected["violation"] *= 2
    path.write_text(json.dumps(record))
    with pytest.raises(coevo.RunFailed, match="as an earlier release put it"):
        coevo.replay(path, tmp_path / "other", quiet=True)


@pytest.mark.parametrize(("elsewhere", "code"), [(0.1, 0), (0.3, 1)])
def test_score_may_be_the_one_that_the_record_lists_for_another_processor(tmp_path, elsewhere, code):
    run = run_task(tmp_path, POINT, DISC, set={"task.retests": 0, "search.proposals": 1})
    [record] = coevo.export(run, record=True)
    altered = json.loads(record.read_text())
    altered["expected"]["1"]["program-seed"] |= {"objectives": {"x": 0.2, "y": 0.1}, "elsewhere": {"x": elsewhere}}
    record.write_text(json.dumps(altered))
    result = cli("replay", record, "--out", tmp_path / "again")
    assert (result.returncode, "another processor" in result.stderr) == (code, not code)
