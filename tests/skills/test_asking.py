"""Evaluators that call the model."""

import random
import time
from collections import Counter

import pytest
from support import BARE, completion, fenced, outcome, run_task

import coevo

SEED = "def solve(question, ask):\n    return ask(f'Q {question}')\n"
EVALUATOR = """
def evaluate(candidate, seed, split, ask):
    first, second = ask([f"Q {split}", f"Q {split}"])
    try:
        third = candidate.solve(first, ask)
    except Exception:
        third = "0"
    return {"x": int(second), "y": int(third)}
"""
SETTINGS = {"search.generations": 2, "search.offspring": 3, "task.retests": 2}


def answering(request):
    rng = random.Random(request["seed"])
    if request["prompt"].startswith("Q "):
        return f"<think>7</think> {rng.randint(0, 99)}\n"
    return fenced(SEED.replace("Q ", f"Q {rng.randint(0, 9)} "))


@pytest.fixture
def run(tmp_path, server):
    server.script = answering

    def start(name="a", set=(), seed=SEED, evaluator=EVALUATOR, **task):
        server.requests.clear()
        return run_task(tmp_path / name, seed, evaluator, set=SETTINGS | dict(set), server=server, **task)

    return start


def test_calls_are_stored_booked_to_their_program_and_replayed(run, server, tmp_path):
    result = run(set={"model.temperature": 1.0, "model.final_temperature": 0.0})
    assert result.usage["calls"] == len(server.requests)
    own = Counter(call["program"] for call in result.calls if call["method"] == "evaluate")
    retested = {row["program"] for row in result.held_out}
    assert own == {p["id"]: 3 + 12 * (p["id"] in retested) for p in result.programs if p["valid"]}
    assert {request["temperature"] for request in server.requests if request["prompt"].startswith("Q ")} == {1}
    server.requests.clear()
    assert outcome(coevo.replay(result, tmp_path / "again", workers=2, quiet=True).path) == outcome(result.path)
    assert server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("calls", [2, 11, 24, 45])
def test_budget_holds_and_a_raised_one_gives_the_unbroken_run(calls, run, server, tmp_path):
    cut = run("cut", {"budget.calls": calls})
    assert (cut.status, cut.usage["calls"]) == ("stopped", len(server.requests))
    assert len(server.requests) <= calls
    assert calls < 45 or cut.held_out
    assert coevo.replay(cut, tmp_path / "again", quiet=True).programs == cut.programs
    resumed = coevo.resume(cut, set={"budget.calls": 999}, workers=2, quiet=True)
    assert resumed.usage["calls"] == len(server.requests)
    unbroken = run("whole")
    assert (resumed.programs, resumed.held_out) == (unbroken.programs, unbroken.held_out)


def test_slow_cut_off_and_refused_replies_cost_the_candidate_no_time_and_the_run_nothing(run, server, tmp_path):
    def script(request):
        if request["prompt"] == "Q 5":
            return 400, {"error": {"message": "filtered", "code": "content_filter"}}
        time.sleep(0.4 * (request["prompt"] == "Q train"))
        return (200, completion("5", "length")) if request["prompt"][0] == "Q" else "no program"

    server.script = script
    evaluator = EVALUATOR.replace("int(third)", "len(third)")
    result = run(set={"limits.seconds": 0.2, "search.proposals": 1, "task.retests": 0}, evaluator=evaluator)
    assert result.programs[0]["objectives"] == {"x": 5, "y": 0}
    assert coevo.replay(result, tmp_path / "again", quiet=True).programs == result.programs


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("while True: ask('Q more')", "more than 8 times"),
        ("return ask(7)", "takes a text"),
        ("return ask('Q ' * 60_000)", "characters"),
        ("import os; return ask(f'Q {os.urandom(9)}')", "prompts change"),
    ],
)
def test_candidate_that_abuses_ask_is_invalid_though_the_evaluator_catches_it(body, reason, run, server):
    server.script = lambda request: "1" if request["prompt"][0] == "Q" else fenced(f"def solve(q, ask):\n    {body}\n")
    result = run(set={"search.proposals": 1, "task.retests": 0}, asks=8)
    assert reason in result.programs[1]["reason"]
    assert result.usage["calls"] <= 3 + 1 + 8


def test_neither_candidate_nor_evaluator_has_the_key(run, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    seed = "import os\ndef solve(question, ask):\n    return ask(f'Q {dict(os.environ).get(\"OPENAI_API_KEY\")}')\n"
    evaluator = EVALUATOR.replace("    try:", "    import os; assert 'OPENAI_API_KEY' not in os.environ\n    try:")
    run(set={"search.proposals": 1}, seed=seed, evaluator=evaluator)
    assert {r["authorization"] for r in server.requests if r["prompt"] == "Q None"} == {"Bearer made-up-for-this-test"}


@pytest.mark.slow
def test_ensemble_member_can_be_the_one_that_is_asked_and_probes_pay_nothing_again(run, server):
    plain = run("plain").usage["calls"]
    run(set={"search.methods": ["behaviour"]})
    assert len(server.requests) == plain
    members = [{"name": "big"}, {"name": "small", "operators": ["evaluate"]}]
    run("two", {"model.ensemble": members})
    assert {request["model"] for request in server.requests if request["prompt"][0] == "Q"} == {"small"}


def test_broken_evaluator_and_a_missing_model_are_named_before_any_call(run, server, tmp_path):
    with pytest.raises(coevo.BadInput, match="NameError"):
        run(evaluator=EVALUATOR.replace("{split}", "{splat}"))
    with pytest.raises(coevo.BadInput, match="pass --model"):
        coevo.run("prompt", tmp_path / "run")
    assert server.requests == []


def test_dry_run_counts_the_evaluators_calls():
    plan = coevo.run("prompt", model="m", dry_run=True, quiet=True)
    assert plan["estimate"]["calls"][0] == 20 + 6 * (21 + 2 * 2 * 3)
    assert "{note}" in plan["prompts"][0]["prompt"]


def test_shipped_prompt_is_evolved_and_promoted_on_replies_that_are_paid_once(server, tmp_path):
    from datetime import datetime
    from re import search

    def script(request):
        if "# Your turn" in (prompt := request["prompt"]):
            return "```markdown\nISO only: {note}\n```"
        text = search(r"\d+[/.]\d+[/.]\d+|\w+ \d\d, \d+|\d\d \w{3} \d\d", prompt)[0]
        for form in ("%d/%m/%y", "%d.%m.%Y", "%B %d, %Y", "%d %b %y") if "ISO" in prompt else ():
            try:
                return datetime.strptime(text, form).date().isoformat()
            except ValueError:
                continue
        return text

    server.script = script
    coevo.new(tmp_path / "mine", from_="prompt")
    options = {"model": "m", "base_url": server.url, "set": BARE | {"search.proposals": 1}, "quiet": True}
    result = coevo.run(tmp_path / "mine", tmp_path / "run", **options)
    with pytest.raises(coevo.BadInput, match=r"budget\.calls"):
        coevo.promote(result, set={"budget.calls": result.usage["calls"] + 5}, quiet=True)
    assert coevo.promote(result, quiet=True)["status"] == "promoted"
    assert (tmp_path / "mine/prompt.md").read_text() == "ISO only: {note}\n"
    assert coevo.open(result.path).usage["calls"] == len(server.requests) == result.usage["calls"] + 2 * 7 * 6


def test_retests_and_the_seeds_calls_do_not_shift_a_comparison(run):
    runs = [run(str(count), {"task.retests": count}) for count in (0, 2)]
    for unit in ("calls", "tokens"):
        first, second = (row["metrics"] for row in coevo.compare(*runs, spend=unit, quiet=True)["runs"])
        assert first == second
