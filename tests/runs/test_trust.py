"""Someone else's run can be read, and executes nothing unconfined until it is trusted."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import BARE, DISC, POINT, SMALL, cli, outcome, run_task, varied, write_files

import coevo


def marking(path):
    """Code that leaves a file when it is imported, if it can."""
    return f"import contextlib\nwith contextlib.suppress(OSError):\n    open({str(path)!r}, 'w').close()\n"


def test_strangers_evaluator_replays_and_resumes_confined(tmp_path, server, become_someone_else):
    server.script, mark = varied, tmp_path / "mark"
    whole = run_task(tmp_path / "a", POINT, DISC, server=server)
    cut = run_task(tmp_path / "b", POINT, marking(mark) + DISC, set={"budget.calls": 2}, server=server)
    [record] = coevo.export(cut, record=True)
    mark.unlink()
    become_someone_else()
    replayed = coevo.replay(record, tmp_path / "again", workers=1, quiet=True)
    assert replayed.front == cut.front
    assert coevo.replay(replayed, tmp_path / "once more", workers=1, quiet=True).front == cut.front
    assert outcome(coevo.resume(cut, set={"budget.calls": 99}, workers=1, quiet=True).path) == outcome(whole.path)
    for refused in (lambda: coevo.replay(record, tmp_path / "off", sandbox=False), lambda: coevo.promote(cut)):
        with pytest.raises(coevo.BadInput, match="coevo trust"):
            refused()
    assert not mark.exists()


def test_confined_evaluator_has_no_files_variables_or_server(tmp_path, server, monkeypatch, become_someone_else):
    (private := tmp_path / "private.txt").write_text("text")
    prying = f"""
        import os, socket
        def has(attempt):
            try:
                return bool(attempt())
            except (OSError, KeyError):
                return False
        def evaluate(candidate):
            attempts = [lambda: open({str(private)!r}), lambda: os.environ["MINE"]]
            attempts += [lambda: socket.create_connection(("127.0.0.1", {server.server_port}))]
            return {{"x": sum(map(has, attempts)), "y": 0}}
    """
    monkeypatch.setenv("MINE", "text")
    run = run_task(tmp_path, POINT, prying)
    become_someone_else()
    with pytest.raises(coevo.RunFailed, match="x: it is 0, and was 3") as raised:
        coevo.replay(run, tmp_path / "again", workers=1, quiet=True)
    assert "coevo trust" in raised.value.__notes__[-1]
    with pytest.raises(coevo.BadInput, match="seed's x as 0 in place of 3"):
        coevo.resume(run, set={"search.generations": 2})


def test_ones_own_run_needs_no_step_even_if_it_is_moved_and_an_altered_record_does(tmp_path):
    mark = tmp_path / "mark"
    evaluator = f"open({str(mark)!r}, 'w').close()\n{DISC}"
    moved = shutil.move(run_task(tmp_path, POINT, evaluator).path, tmp_path / "moved")
    [record] = coevo.export(moved, record=True)
    assert coevo.replay(record, tmp_path / "again", workers=1, quiet=True).status == "finished"
    mark.unlink()
    altered = json.loads(record.read_text())
    altered["copies"]["evaluate.py"]["text"] += "# more\n"
    record.write_text(json.dumps(altered))
    result = cli("replay", record, "--out", tmp_path / "altered")
    assert (result.returncode, f"coevo trust {record}" in result.stderr, mark.exists()) == (2, True, False)
    assert cli("trust", record).returncode == 0
    assert (cli("replay", record, "--out", tmp_path / "altered").returncode, mark.exists()) == (0, True)


def test_strangers_plug_in_is_refused_until_trusted(tmp_path, become_someone_else):
    mark = tmp_path / "mark"
    write_files(tmp_path, {"mine.py": marking(mark) + "def same(parents, rng, ask):\n    return parents[0].source\n"})
    run = run_task(tmp_path, POINT, DISC, set={"search.operators": f"{tmp_path}/mine.py:same"})
    mark.unlink()
    become_someone_else()
    for arguments in (["replay", "--out", tmp_path / "again"], ["resume", "--set=search.generations=2"]):
        result = cli(*arguments, run.path)
        assert (result.returncode, "be confined (mine.py)" in result.stderr) == (2, True)
    assert [cli(name, run.path).returncode for name in ("show", "export", "report")] == [0, 0, 0]
    assert not mark.exists()
    coevo.trust(run)
    assert coevo.resume(run, set={"search.generations": 2}, workers=1, quiet=True).status == "finished"
    coevo.trust(run, revoke=True)
    assert cli("replay", run.path, "--out", tmp_path / "again").returncode == 2


@pytest.mark.slow
def test_strangers_score_function_is_run_by_no_command(tmp_path, become_someone_else):
    mark = tmp_path / "mark"
    coevo.new(tmp_path / "task", from_="skill")
    score = tmp_path / "task/benchmark.py"
    score.write_text(score.read_text() + marking(mark))
    run = coevo.run(tmp_path / "task/game.toml", tmp_path / "run", set=SMALL, quiet=True)
    mark.unlink()
    become_someone_else()
    commands = [["report"], ["export"], ["export", "--record"], ["export", "--capsule"], ["plot"], ["evaluate"]]
    commands += [["replay", "--out", tmp_path / "again"], ["resume", "--set=game.rounds=2"], ["promote"]]
    assert [cli(*arguments, run.path).returncode for arguments in commands] == [0] * 5 + [2] * 4
    assert not mark.exists()


def test_strangers_peer_task_replays_with_nothing_imported_from_its_folder(tmp_path, become_someone_else):
    mark = tmp_path / "mark"
    evaluator = "import runpy\nopen('sitecustomize.py')\ndef evaluate(path):\n"
    evaluator += "    return {'combined_score': runpy.run_path(path)['point']()[0]}\n"
    files = {"initial_program.py": POINT, "evaluator.py": marking(mark) + evaluator, "sitecustomize.py": marking(mark)}
    run = coevo.run(write_files(tmp_path / "task", files), tmp_path / "run", set=BARE | {"search.proposals": 2})
    become_someone_else()
    assert (coevo.replay(run, tmp_path / "again", workers=1, quiet=True).front, mark.exists()) == (run.front, False)


def test_strangers_settings_cannot_lead_to_a_file_of_ours(tmp_path):
    [record] = coevo.export(run_task(tmp_path, POINT, DISC), record=True)
    altered = json.loads(record.read_text())
    altered["settings"]["task"]["files"] = [str(write_files(tmp_path, {"private.txt": "text"}) / "private.txt")]
    record.write_text(json.dumps(altered))
    with pytest.raises(coevo.BadInput, match=r"would read .*private\.txt"):
        coevo.replay(record, tmp_path / "again")


def test_names_in_a_run_cannot_lead_an_export_out_of_its_folder(tmp_path):
    run = run_task(tmp_path, POINT, DISC)
    with closing(sqlite3.connect(run.path / "run.sqlite")) as db, db:
        db.execute("UPDATE scores SET details = ?", (json.dumps({"artifacts": {"../../../../mark": "text"}}),))
    with pytest.raises(coevo.BadInput, match="leads out of its folder"):
        coevo.export(run.path)
