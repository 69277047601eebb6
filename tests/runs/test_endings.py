import sqlite3
from contextlib import closing

import pytest
from support import DISC, POINT, run_task, varied

import coevo
from coevo.records import Ending
from coevo.runs.format import ending_from

STALLED = "stalled with no valid proposal in the last 8; 8 rejected as: no code"


@pytest.mark.parametrize(
    ("status", "reason", "ending"),
    [
        ("finished", None, set()),
        ("stopped", "budget.calls = 3 was reached", {Ending.BUDGET}),
        ("finished", STALLED, {Ending.STALL}),
        ("stopped", f"budget.usd = 1 was reached; {STALLED}", {Ending.BUDGET, Ending.STALL}),
        ("stopped", "interrupted", {Ending.INTERRUPT}),
        ("failed", "budget.py has changed since the run began", set()),
    ],
)
def test_run_that_was_stored_without_its_ending_gets_it_back(status, reason, ending):
    assert ending_from({"status": status, "reason": reason}) == ending
    assert ending_from({"status": status, "reason": reason, "ending": []}) == set()


def test_ending_is_stored_and_a_resume_clears_it(tmp_path, server):
    server.script = varied
    cut = run_task(tmp_path, POINT, DISC, set={"budget.calls": 1, "search.proposals": 3}, server=server)
    assert (cut.ending, cut.stored.facts["ending"]) == ({Ending.BUDGET}, ["budget"])
    assert coevo.resume(cut, set={"budget.calls": 99}, quiet=True).ending == set()
    with closing(sqlite3.connect(cut.path / "run.sqlite")) as db, db:
        db.execute("""UPDATE facts SET value = '"running"' WHERE key = 'status'""")
    killed = coevo.open(cut.path)
    assert (killed.status, killed.ending) == ("stopped", {Ending.KILL})


def test_search_that_finds_nothing_valid_ends_in_a_stall(tmp_path, server):
    server.script = lambda request: "I would rather not."
    assert run_task(tmp_path, POINT, DISC, set={"search.proposals": 2}, server=server).ending == {Ending.STALL}
