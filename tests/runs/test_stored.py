"""Runs and memories as each released format stored them, with scripted replies. They are never made again or edited."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from coevo.analysis.statistics.settings import by_setting
from support import DISC, POINT, run_task, varied, versatile

import coevo
from coevo.errors import Cause
from coevo.records import Score
from coevo.runs.format import score_from, stored_metrics

STORED = Path(__file__).parent / "stored"
RUNS = ["v1/game", "v1/task"]


def within(then, now):
    """Later releases may add keys."""
    if isinstance(then, dict):
        return all(key in now and within(value, now[key]) for key, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(within, then, now))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.parametrize("name", RUNS)
def test_stored_run_opens_whole(tmp_path, name):
    run = shutil.copytree(STORED / name, tmp_path / "run")
    assert within(json.loads((STORED / f"{name}.shown.json").read_text()), json.loads(json.dumps(coevo.show(run))))
    opened = coevo.open(run)
    exported = {path.stem: path for path in coevo.export(run)}
    assert [exported[program["id"]].read_text() for program in opened.front] == [p["source"] for p in opened.front]
    assert all(
        path.read_bytes().startswith(b"\x89PNG") for path in coevo.plot(run, formats=["png"]) if path.suffix == ".png"
    )
    [page] = coevo.report(run)
    assert all(program["id"] in page.read_text() for program in opened.programs)
    assert (run / "run.sqlite").read_bytes() == (STORED / name / "run.sqlite").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_stored_record_replays(tmp_path, name):
    replay = coevo.replay(STORED / f"{name}.record.json", tmp_path / "run", quiet=True)
    shown = json.loads((STORED / f"{name}.shown.json").read_text())
    assert [program["id"] for program in replay.front] == shown["front"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "more"), [("v1/task", {"budget.calls": 99}), ("v1/game", {"game.rounds": 2})])
def test_stored_run_resumes_without_its_original_files(tmp_path, server, name, more):
    server.script, before = varied, coevo.open(shutil.copytree(STORED / name, tmp_path / "run"))
    after = coevo.resume(before, base_url=server.url, set=more, quiet=True)
    assert (after.status, after.usage["calls"]) == ("finished", before.usage["calls"] + len(server.requests))
    assert {p["source"] for p in before.programs} < {p["source"] for p in after.programs}


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("duplicate of program-seed", Cause.DUPLICATE),
        ("failed in every episode: ran out of time (limits.seconds)", Cause.TIMEOUT),
        ("the evaluator did not finish in time (task.timeout)", Cause.TIMEOUT),
        ("outside the unit disc", Cause.OTHER),
    ],
)
def test_rejection_that_was_stored_without_its_cause_gets_it_back(reason, cause):
    assert score_from({"reason": reason, "violation": 1.0}).cause == cause
    assert score_from({"reason": reason, "violation": 1.0, "cause": "other"}).cause == Cause.OTHER


def test_keys_that_were_hidden_in_a_stored_score_become_fields():
    earlier = {"objectives": {"payoff": 1.0}, "standing": {"payoff": 1.0, "(guide)": 0.1}}
    score = score_from({"reason": "not deterministic", "violation": 1.0, "metrics": {"searched_with": earlier}})
    assert (score.metrics, score.searched_with) == ({}, Score({"payoff": 1.0}, {"payoff": 1.0}))
    assert score_from({"reason": score.reason, "violation": 1.0, "metrics": stored_metrics(score)}) == score


def test_run_that_lacks_newer_settings_is_of_one_setting_with_a_new_run(small_run, tmp_path):
    earlier = shutil.copytree(small_run.path, tmp_path / "earlier")
    settings = json.loads(json.dumps(small_run.settings)) | {"seed": 1}
    del settings["game"]["sides"], settings["game"]["responses"], settings["game"]["environment"]["margin"]
    with closing(sqlite3.connect(earlier / "run.sqlite")) as db, db:
        db.execute("UPDATE facts SET value = ? WHERE key = 'settings'", (json.dumps(settings),))
    assert list(by_setting([small_run, coevo.open(earlier)])) == ["maze"]


def test_capsule_of_a_stored_game_keeps_its_hash(tmp_path):
    [capsule] = coevo.export(STORED / "v1/game", capsule=True, out=tmp_path)
    assert capsule.stem == "897881ff0e5ffdb53a32d145ce3622aa33e404a248c9122545e187a6bd321253"


def test_stored_memory_is_listed_searched_and_used(tmp_path, server):
    file, listed = (
        shutil.copy(STORED / "v1/memory.sqlite", tmp_path),
        json.loads((STORED / "v1/memory.listed.json").read_text()),
    )
    assert within(listed, coevo.memory(file))
    assert coevo.memory(file, search=listed[0]["text"])[0]["text"] == listed[0]["text"]
    server.script, settings = versatile, {"search.methods": ["ideas", "tactics"], "memory.file": file}
    description = "Place a point in the unit disc, far from the centre along both axes."
    run = run_task(tmp_path, POINT, DISC, set=settings, server=server, description=description)
    used = {card["id"] for card in run.programs[1]["notes"]["ideas"]["cards"]}
    assert len(used) == 3
    assert used <= {row["id"] for row in listed if row["kind"] == "idea"}


@pytest.mark.parametrize("use", [coevo.open, coevo.resume, coevo.replay])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 99", "upgrade"),
        ("PRAGMA application_id = 0", "not written by"),
        ("DROP TABLE scores", "damaged"),
        ("DELETE FROM facts WHERE key = 'settings'", "damaged"),
        ("UPDATE facts SET value = '7' WHERE key = 'settings'", "damaged"),
        ("UPDATE programs SET files = '{'", "damaged"),
        (9000, "damaged"),
        (0, "not written by"),
    ],
)
def test_newer_or_damaged_run_is_refused_and_left_untouched(tmp_path, use, damage, message):
    path = shutil.copytree(STORED / "v1/task", tmp_path / "run") / "run.sqlite"
    if isinstance(damage, int):
        path.write_bytes(path.read_bytes()[:damage])
    else:
        with closing(sqlite3.connect(path)) as db:
            db.executescript(damage)
    before = path.read_bytes()
    with pytest.raises(coevo.BadInput, match=message):
        use(path.parent)
    assert path.read_bytes() == before


def test_write_that_a_kill_left_in_a_rollback_journal_is_undone(tmp_path):
    """As on a network file system."""
    path = shutil.copytree(STORED / "v1/task", tmp_path / "run") / "run.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA cache_size = 1")
        db.execute("UPDATE calls SET reply = zeroblob(1000000)")
        killed = shutil.copytree(path.parent, tmp_path / "killed")
    assert (killed / "run.sqlite-journal").exists()
    assert coevo.show(killed) == coevo.show(path.parent)
