import json
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest
from support import cli, fenced, point, versatile

import coevo
from coevo.methods.memory.keeping import Card, Harvest, Subject, keep
from coevo.methods.memory.recalling import Recollection
from coevo.methods.memory.words import words
from coevo.methods.tactics import posterior, state_of
from coevo.models.calls import _within

DISC = "Place a point in the unit disc, far from the centre along both axes."
RING = "Place a point inside a ring, as far from its centre as both axes allow."
VERSE = "Compose a limerick about cheese that makes children laugh."
IDEA = "Push both coordinates outward until the boundary stops them."
IDEAS, TACTICS = {"search.methods": ["ideas"]}, {"search.methods": ["tactics"]}


def writing(text):
    return lambda request: text if "those sentences alone" in request["prompt"] else versatile(request)


def card(text, context="", program="p", gain=0.1):
    return Card(text, context, program, "parent", gain, "", "m")


def fill(path, *cards, kind="idea", run="earlier", name="disc", text=DISC, role="program", **rest):
    return keep(path, Subject(run, name, role, text), Harvest(kind, "somewhere", cards, **rest))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "memory.sqlite"


def test_idea_reaches_a_related_task_and_not_an_unrelated_one(run, server, prompts, file):
    server.script = writing(IDEA)
    first = run(IDEAS, description=DISC)
    [idea] = coevo.memory(file)
    assert (idea["text"], idea["uses"], len(idea["sources"])) == (IDEA, 0, 2)
    for source in idea["sources"]:
        child = first.program(source["program"])
        assert (source["task"], source["folder"]) == ("disc", str(first.path))
        assert f"+{child['source'].splitlines()[1]}" in source["change"]
    for settings, name, description in [({}, "ring", RING), (IDEAS | {"memory.write": False}, "verse", VERSE)]:
        run(settings, name, description=description)
        assert prompts(IDEA) == []
    related = run(IDEAS, "ring", description=RING)
    assert len(prompts(IDEA)) == 24
    assert sum("ideas" in program["notes"] for program in related.programs) == 24
    [idea] = coevo.memory(file)
    assert (idea["uses"], {source["task"] for source in idea["sources"]}) == (24, {"disc", "ring"})


def test_ideas_are_ranked_by_the_parent_and_by_credit(run, server, prompts, file):
    texts = ["Try spirals.", "Try zigzags.", "Try corners."]
    fill(file, card(texts[0], "spiral"), card(texts[1], "def point(): zigzag", "q"), card(texts[2], "corner", "r"))
    settings = IDEAS | {"memory.count": 1, "search.generations": 1, "search.repairs": 0}
    server.script = lambda request: "No program."
    for expected in (texts[1], texts[0], texts[2]):  # each use fails, which costs the idea its place
        run(settings, seed=point(0.1, 0.1) + "zigzag = 1\n", description=DISC)
        assert len(prompts(expected)) == 6
    assert [idea["credit"] for idea in coevo.memory(file)] == [-0.5] * 3


def test_use_is_credited_with_child_minus_parent(run, server, file):
    fill(file, card(IDEA))
    server.script = lambda request: fenced(point(0.4, 0.1))
    run(IDEAS | {"search.generations": 1, "search.offspring": 1}, description=DISC, objectives={"x": "max"})
    assert coevo.memory(file)[-1]["credit"] == pytest.approx((0.4 - 0.1) / (0.4 + 0.3))


def test_idea_for_levels_is_not_offered_to_policies(file):
    fill(file, card(IDEA), role="environment")
    for role, expected in (("environment", 1), ("policy", 0)):
        assert Recollection(file, "idea", Subject("now", "disc", role, DISC), False).relatedness == [
            pytest.approx(expected)
        ]


def test_budget_leaves_room_for_the_cards_and_a_resume_counts_nothing_twice(run, server, file):
    fill(file, card(IDEA))
    cut = run(IDEAS | {"budget.calls": 20}, description=DISC)
    assert (cut.usage["calls"], Counter(call["method"] for call in cut.calls)["ideas"]) == (20, 1)
    before = coevo.memory(file)
    coevo.resume(cut, quiet=True)
    assert (coevo.memory(file), len(server.requests)) == (before, 20)
    coevo.resume(cut, set={"budget.calls": 99}, quiet=True)
    assert [idea["uses"] for idea in coevo.memory(file)] == [0] * (len(coevo.memory(file)) - 1) + [24]


def test_resumed_run_keeps_what_it_retrieved(run, prompts, file):
    fill(file, card(IDEA))
    cut = run(IDEAS | {"budget.calls": 3, "search.generations": 1, "memory.write": False}, description=DISC)
    coevo.memory(file, forget=[1])
    coevo.resume(cut, set={"budget.calls": 99}, quiet=True)
    assert len(prompts(IDEA)) == 6


@pytest.mark.slow
@pytest.mark.parametrize("helps", [False, True])
def test_gate_learns_to_skip_what_harms_and_to_use_what_helps(helps, run, server, file):
    fill(file, card("Add more.", program="a"), card("Be bold.", program="b"), kind="tactic", name="verse", text=VERSE)

    def script(request):
        parent = request["prompt"].rpartition("    return ")[2].split(",")[0]
        if "those sentences" in request["prompt"]:
            return "Add more."
        good = ("Add more." in request["prompt"]) == helps
        return fenced(point(float(parent) + 1 if good else -request["seed"], 0))

    server.script = script
    settings = {"search.generations": 50, "search.offspring": 5, "search.population": 1, "search.initialise": 0}
    evaluator = "def evaluate(candidate):\n    return {'x': candidate.point()[0]}\n"

    def used(programs):
        return sum(p["notes"]["tactics"]["arm"] != "skip" for p in programs) / len(programs)

    first = run(TACTICS | settings, evaluator=evaluator, objectives={"x": "max"})
    assert abs(used(first.programs[-75:]) - helps) < 0.2
    with closing(sqlite3.connect(file)) as db:
        stored = posterior(db.execute("SELECT state, arm, wins, losses FROM gates"))
    assert sum(map(sum, stored.values())) == sum(map(sum, posterior([]).values())) + 50


@pytest.mark.slow
def test_next_run_starts_from_the_stored_posterior_unless_it_is_left_out(run, file):
    gates = {("improving, early", "guide"): [500, 0], ("improving, early", "skip"): [0, 500]}
    fill(file, card("From elsewhere."), kind="tactic", name="verse", text=VERSE)
    fill(file, card("Found at home."), kind="tactic", run="other", gates=gates)
    settings = TACTICS | {"memory.write": False, "search.generations": 1, "search.offspring": 60, "search.repairs": 0}
    for leave_out, arms, texts in [(False, {"guide"}, 2), (True, {"skip", "hint", "guide"}, 1)]:
        picks = [p["notes"]["tactics"] for p in run(settings | {"memory.leave_out": leave_out}).programs[1:]]
        assert {pick["arm"] for pick in picks} == arms
        assert {c["text"] for pick in picks for c in pick["cards"]} == set(
            ["From elsewhere.", "Found at home."][:texts]
        )


def test_gate_has_the_published_states_and_priors():
    states = [state_of(*pair) for pair in [(0.11, 0.39), (0.1, 0.4), (0.02, 0), (0.019, 1)]]
    assert states == ["improving, early", "slowing, late", "slowing, early", "stagnating, late"]
    favoured = {(state.split(",")[0], arm) for (state, arm), beta in posterior([]).items() if beta == [3, 1]}
    assert favoured == {("improving", "skip"), ("stagnating", "guide")}


def test_processes_that_write_at_once_lose_nothing(file):
    script = """
import sys
from pathlib import Path
from coevo.methods.memory.keeping import Card, Harvest, Subject, keep
for n in range(20):
    cards = [Card(text, "", text, "", 1, "", "") for text in ("Share a common thought.", sys.argv[2] * (n + 1))]
    keep(Path(sys.argv[1]), Subject(f"{sys.argv[2]}{n}", "t", "program", ""), Harvest("idea", "", cards))
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, file, word]) for word in ("oak", "elm", "ash", "yew")]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert Counter(len(idea["sources"]) for idea in coevo.memory(file)) == {1: 80, 80: 1}


def test_command_lists_searches_and_forgets(file):
    hostile = "Sort keys'; DROP TABLE ideas; -- \x1b[2J"
    fill(file, card(IDEA), card(hostile, program="q"))
    fill(file, card("Rhyme on cheddar."), card(IDEA, program="q"), run="second", name="verse", text=VERSE)

    def ids(*arguments):
        [rows] = json.loads(cli("memory", *arguments, "--file", file, "--json").stdout).values()
        return [row["id"] for row in rows]

    listed = cli("memory", "--file", file).stdout
    assert ("DROP TABLE" in listed, "\x1b" in listed) == (True, False)
    assert (ids("list"), ids("search", "sorting", "'"), ids("--task", "verse")) == ([3, 2, 1], [2], [3, 1])
    for arguments in (["forget", 2, 9], ["forget"], ["forget", "--task", "vers"], ["search"]):
        assert cli("memory", *arguments, "--file", file).returncode == 2
    assert (ids("forget", 2), ids("forget", "--task", "verse")) == ([2], [3])
    assert [len(idea["sources"]) for idea in coevo.memory(file)] == [1]
    assert b"cheddar" not in file.read_bytes()


@pytest.mark.parametrize("damage", ["PRAGMA user_version = 2", "PRAGMA application_id = 1", None])
def test_newer_foreign_or_damaged_file_is_refused_and_left_alone(damage, run, server, file):
    fill(file, card(IDEA))
    with closing(sqlite3.connect(file)) as db:
        db.execute(damage or "SELECT 1")
    file.write_bytes(before := file.read_bytes() if damage else b"no database, but notes" * 9)
    for attempt in (lambda: run(IDEAS), lambda: coevo.memory(file, forget=[1])):
        with pytest.raises(coevo.BadInput, match=r"memory\.sqlite"):
            attempt()
    assert (file.read_bytes(), server.requests) == (before, [])


def test_words_see_through_names_plurals_and_scripts():
    assert words("sortKeys, SORTED key, größe 排序").tolist() == words("sorting_keys 排序 größe").tolist()


def test_each_kind_gets_its_cards_within_a_budget_and_forgotten_ones_stay_gone(run, server, file):
    server.script = lambda r: versatile(r) if " alone." in r["prompt"] else fenced(point(len(server.requests) / 99, 0))
    result = run({"search.methods": ["ideas", "tactics"], "search.generations": 99, "budget.calls": 40})
    assert {row["kind"] for row in coevo.memory(file)} == {"idea", "tactic"}
    coevo.memory(file, forget=[row["id"] for row in coevo.memory(file)])
    coevo.resume(result, quiet=True)
    assert coevo.memory(file) == []


def test_long_advice_of_one_method_leaves_room_for_the_others():
    assert _within(["x" * 900, "card", "y" * 900], 104) == f"{'x' * 50}\n[...]\n\ncard\n\n{'y' * 50}\n[...]\n\n"
