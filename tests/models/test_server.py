import socket
import sqlite3
import threading
import time
from contextlib import closing

import pytest
from support import OPENER, SMALL, SMALL_FLAGS, by_role, cli, completion, error, fenced

import coevo
from coevo.records import stream


def run(server, folder, **settings):
    return coevo.run("maze", folder, model="scripted", base_url=server.url, set=SMALL | settings, quiet=True)


def proposals(run, role):
    return [program for program in run.programs if program["role"] == role and program["round"]]


def test_replies_become_archived_programs_and_are_accounted_for(server, tmp_path):
    finished = run(server, tmp_path, **{"model.temperature": 0.4, "model.max_tokens": 99, "model.extra.top_k": 5})
    assert finished.program(finished.game["policies"][-1])["source"] == OPENER
    assert finished.payoff[-1].tolist() == [1, 1]
    assert [finished.usage[key] for key in ("calls", "tokens", "estimated")] == [4, 440, False]
    assert {(r["model"], r["temperature"], r["max_tokens"], r["top_k"]) for r in server.requests} == {
        ("scripted", 0.4, 99, 5)
    }
    assert len({request["seed"] for request in server.requests}) == 4


def test_prompts_carry_rules_parent_scores_and_failures_but_nothing_held_out(server, tmp_path):
    run(server, tmp_path, **{"search.initialise": 0, "game.rounds": 2, "game.held_out_episodes": 1})
    prompts = [request["prompt"] for request in server.requests]
    environment, policy = prompts[0], prompts[2]
    for expected in ("Lava loses", "level.put(x, y", "place_goal(level, rng)", "Scores: failure", "It is weak"):
        assert expected in environment
    for expected in ("Lava loses", "go_to(obs", "return FORWARD", "Scores: payoff 0", "#######", "-> FORWARD", "Lost:"):
        assert expected in policy
    assert "It is strong (1.00)" in prompts[4]
    assert not [prompt for prompt in prompts if any(word in prompt for word in ("MiniGrid-", "DoorKey", "MultiRoom"))]


def test_without_helpers_they_are_neither_offered_nor_there(server, tmp_path):
    finished = run(server, tmp_path, **{"game.helpers": False, "search.repairs": 0})
    assert "name 'reachable' is not defined" in proposals(finished, "policy")[0]["reason"]
    assert not [request for request in server.requests if "go_to" in request["prompt"] or "divide" in request["prompt"]]


def test_all_operators_are_used_and_a_gates_message_drives_repair(server, tmp_path):
    def script(request):
        prompt, number = request["prompt"], request["seed"]
        if "def build(rng)" in prompt:
            return by_role(prompt)
        if "ZeroDivisionError" in prompt and "# A rejected program" in prompt:
            return "<<<<<<< SEARCH\n1 / 0\n=======\npass\n>>>>>>> REPLACE"
        return fenced(f"def act(obs):\n    1 / 0\n    return go_to(obs, 'goal') if {number} else 0\n")

    server.script = script
    finished = run(
        server,
        tmp_path,
        **{"search.generations": 3, "search.offspring": 4, "search.operators": ["mutate", "crossover"]},
    )
    policies = proposals(finished, "policy")
    assert {program["operator"] for program in policies} == {"initialise", "mutate", "crossover", "repair"}
    for broken, repaired in zip(policies[::2], policies[1::2], strict=True):
        assert (broken["valid"], broken["objectives"], repaired["valid"]) == (False, {}, True)
        assert repaired["parents"] == [broken["id"]]
        assert repaired["source"] == broken["source"].replace("1 / 0", "pass")


@pytest.mark.slow
def test_order_of_replies_changes_nothing(server, tmp_path):
    def result(name, sign):
        def script(request):
            time.sleep(0.15 + sign * (request["seed"] % 100 - 50) / 400)
            return by_role(request["prompt"]).replace("```\n", f"# {request['seed']}\n```\n")

        server.script = script
        return run(server, tmp_path / name, **{"search.offspring": 4}).programs

    assert (first := result("a", 1)) == result("b", -1)
    assert [program["reason"] for program in first[-4:]] == [None] + ["duplicate of policy-1-1-0"] * 3


@pytest.mark.parametrize(
    ("answer", "reason", "calls"),
    [
        ("I would rather not.", "neither a code block", 8),
        ((200, completion(fenced(OPENER), "length")), "cut off", 8),
        ((200, completion(None, "length")), "raise model.max_tokens", 4),
        ((200, completion("", usage=None)), "empty", 4),
        ((400, error("No.", code="content_filter")), "refused the prompt", 0),
        ((200, completion("<think>Let me see", "length")), "raise model.max_tokens", 4),
        ((200, completion("x" * 1_000_001)), "more than 1,000,000", 4),
        (
            (500, error("the request exceeds the available context size", type="exceed_context_size_error")),
            "not fit",
            0,
        ),
        ((400, error("This model's maximum context length is 10 tokens")), "does not fit", 0),
    ],
)
def test_useless_replies_end_in_a_clean_stall(server, tmp_path, answer, reason, calls):
    server.script = lambda _: answer
    finished = run(server, tmp_path)
    assert (finished.status, finished.payoff.shape, finished.usage["calls"]) == ("finished", (1, 1), calls)
    assert all(reason in program["reason"] for program in proposals(finished, "policy"))
    assert "Stalled" in cli("show", tmp_path).stdout


def test_missing_usage_is_estimated_and_marked(server, tmp_path):
    server.script = lambda request: (200, completion(by_role(request["prompt"]), usage=None))
    usage = run(server, tmp_path).usage
    assert usage["estimated"]
    assert usage["tokens"] > 1000


def test_refused_parameters_are_adapted_once_and_remembered(server, tmp_path):
    def script(request):
        for name in ("max_tokens", "temperature", "seed"):
            if name in request:
                return 400, error(f"Unsupported parameter: '{name}'", param=name)
        return by_role(request["prompt"])

    server.script = script
    finished = run(server, tmp_path, **{"model.max_tokens": 99, "model.temperature": 1, "model.concurrency": 1})
    assert (len(server.requests), finished.usage["calls"]) == (3 + 4, 4)
    assert server.requests[-1]["max_completion_tokens"] == 99


def test_passing_errors_are_retried(server, tmp_path):
    failures = [(429, error("slow down")), (503, "busy"), (200, error("upstream failed", code=502)), None]
    server.script = lambda request: failures.pop() if failures else by_role(request["prompt"])
    assert run(server, tmp_path, **{"model.concurrency": 1}).usage["calls"] == 4 + 1  # the dropped one may be billed


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ((401, error("Incorrect API key: made-up-for-this-test")), "OPENAI_API_KEY"),
        ((403, error("not for you")), "OPENAI_API_KEY"),
        ((404, error("no such model")), "--model"),
        ((404, error("Not Found")), "the request went to /v1/chat/completions"),
        ((404, {"object": "error", "message": "The model `x` does not exist.", "type": "NotFoundError"}), "--model"),
        ((429, error("You exceeded your current quota", code="insufficient_quota")), "used up"),
        ((200, "<html>Welcome</html>"), "--base-url"),
    ],
)
def test_lasting_error_stops_at_once_and_never_shows_the_key(server, tmp_path, monkeypatch, answer, advice):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    server.script = lambda _: answer
    flags = ["--model=scripted", f"--base-url={server.url}", "--set=model.concurrency=1", *SMALL_FLAGS]
    result = cli("run", "maze", "--out", tmp_path, *flags)
    assert (result.returncode, len(server.requests), coevo.open(tmp_path).status) == (1, 1, "failed")
    assert advice in result.stderr.splitlines()[-1]
    assert server.requests[0]["authorization"] == "Bearer made-up-for-this-test"
    assert "made-up" not in result.stderr + (tmp_path / "run.sqlite").read_text("latin-1")


def test_nothing_listening_names_the_setting(tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        with pytest.raises(coevo.RunFailed, match=r"cannot reach.*--base-url"):
            coevo.run("maze", tmp_path, model="m", base_url=address, set=SMALL | {"model.retries": 100}, quiet=True)


def test_budget_stops_mid_generation_and_keeps_finished_work(server, tmp_path):
    stopped = run(server, tmp_path, **{"budget.calls": 3})
    assert (stopped.status, len(server.requests), len(proposals(stopped, "policy"))) == ("stopped", 3, 1)
    assert stopped.game["policies"] == ["policy-seed", "policy-1-1-0"]
    assert "budget.calls" in coevo.show(stopped)["reason"]


def test_concurrency_is_reached_and_not_passed(server, tmp_path):
    together, flying, most = threading.Barrier(2, timeout=30), [], []

    def script(request):
        flying.append(1)
        together.wait()
        most.append(len(flying))
        together.wait()
        flying.pop()
        return by_role(request["prompt"])

    server.script = script
    run(server, tmp_path, **{"model.concurrency": 2, "search.offspring": 4})
    assert most == [2] * 8


def test_users_operator_may_ask_twice_and_templates_can_be_replaced(server, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def two_step(parents, rng, ask):\n"
        "    idea = ask('An idea?', 'plan')\n"
        "    return ask(parents[0].source + idea[:9]).split('```')[1].removeprefix('python')\n"
    )
    (tmp_path / "initialise.md").write_text("Surprise me: {{ seed }}")
    mine = {"search.operators": [f"{tmp_path}/mine.py:two_step"], "search.prompts": tmp_path}
    finished = run(server, tmp_path / "run", **mine)
    assert [p["valid"] for p in finished.programs if p["operator"] == "mine.py:two_step"] == [True, True]
    with closing(sqlite3.connect(tmp_path / "run/run.sqlite")) as db:
        calls = db.execute(
            "SELECT slot, purpose, n, prompt FROM calls WHERE slot LIKE 'policy%' ORDER BY 1, 2"
        ).fetchall()
    assert [call[:3] for call in calls] == [
        ("policy-1-1-0", "plan", 0),
        ("policy-1-1-0", "propose", 0),
        ("policy-1-1-1", "propose", 0),
    ]
    assert calls[2][3].startswith("Surprise me: def act")


def test_last_calls_of_a_budget_go_to_the_earlier_slot_however_slow(server, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def twice(parents, rng, ask):\n    ask('first')\n    return ask('def build(rng)').split('```')[1][6:]\n"
    )
    slow = int(stream(0, "environment-1-1-0").integers(2**31))
    server.script = lambda request: time.sleep(0.5 * (request["seed"] == slow)) or by_role(request["prompt"])
    mine = {"search.operators": f"{tmp_path}/mine.py:twice", "search.initialise": 0, "budget.calls": 3}
    [first] = proposals(run(server, tmp_path / "run", **mine), "environment")
    assert (first["id"], first["valid"], len(server.requests)) == ("environment-1-1-0", True, 3)
