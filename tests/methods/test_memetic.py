from collections import Counter

import pytest
from support import GAME, OPENER, fenced, point, versatile

import coevo

MEMETIC = {"search.strategy": "memetic", "search.repairs": 0}
JUDGED = {"search.methods": ["judge"], "search.judge": {"generations": 2, "offspring": 3, "votes": 3}}
FLAT = "def evaluate(candidate):\n    return {'x': int(candidate.point()[0] >= 6)}\n"
LEADING = (
    "def judge(rollout):\n    x = rollout['steps'][0]['answer'][0]\n    return min(1, max(0, x / 9)), {'way': x}\n"
)


def test_cycle_is_a_climb_and_leaps_and_then_their_crossovers(run, server, prompts):
    server.script = lambda request: fenced(point(round(request["seed"] / 2**31, 1), request["seed"] / 2**40))
    result = run(MEMETIC | {"search.proposals": 48}, objectives={"x": "max"})
    elite, *programs = result.programs

    def top(programs):
        return max(reversed(programs), key=lambda program: program["objectives"].get("x", -1))

    for cycle in (programs[:24], programs[24:]):
        climb, leaps, crosses = cycle[:20:2], cycle[1:20:2], cycle[20:]
        assert [{p["operator"] for p in own} for own in (climb, leaps, crosses)] == [
            {"hill-climb"},
            {"macro-mutate"},
            {"crossover"},
        ]
        assert [p["parents"] for p in climb] == [[top([elite, *climb[:at]])["id"]] for at in range(10)]
        assert {tuple(p["parents"]) for p in leaps} == {(elite["id"],)}
        assert {tuple(p["parents"]) for p in crosses} == {(top([elite, *climb])["id"], top(leaps)["id"])}
        rejected = [p for at, p in enumerate(climb[:-1]) if top([elite, *climb[: at + 1]]) is not p]
        first, last = (result.transcripts(p["id"])[p["id"]][0]["prompt"] for p in (climb[0], climb[-1]))
        assert (first.count("```diff"), last.count("```diff")) == (0, len(rejected))
        assert all(f"+{p['source'].splitlines()[1]}" in last for p in rejected)
        elite = top([elite, *cycle])


def test_steady_cycle_keeps_what_waits_for_what(run, server):
    server.script = lambda request: fenced(point(round(request["seed"] / 2**32, 1), request["seed"] / 2**40))
    result = run(MEMETIC | {"search.proposals": 48, "search.schedule": "steady"}, objectives={"x": "max"})
    _, *programs = result.programs
    x = {program["id"]: program["objectives"]["x"] for program in result.programs}
    elite = x["program-seed"]
    for cycle in (programs[:24], programs[24:]):
        climb, leaps = ([p for p in cycle if p["operator"] == name] for name in ("hill-climb", "macro-mutate"))
        assert (len(climb), len(leaps), {p["operator"] for p in cycle[20:]}) == (10, 10, {"crossover"})
        heights = [elite, *(x[p["id"]] for p in climb)]
        assert [x[p["parents"][0]] for p in climb] == [max(heights[: at + 1]) for at in range(10)]
        assert {x[p["parents"][0]] for p in leaps} == {elite}
        winners = (max(heights), max(x[p["id"]] for p in leaps))
        assert {tuple(x[id] for id in p["parents"]) for p in cycle[20:]} == {winners}
        elite = max(elite, *(x[p["id"]] for p in cycle))
    assert [p["operator"] for p in programs[:8]] == ["hill-climb"] + ["macro-mutate"] * 7  # model.concurrency


def test_climb_accepts_ties(run, server):
    server.script = lambda request: fenced(point(0.1, request["seed"] / 2**40))
    settings = {"search.proposals": 3, "search.memetic.mutations": 0}
    programs = run(MEMETIC | settings, objectives={"x": "max"}).programs
    assert [p["parents"] for p in programs[1:]] == [[p["id"]] for p in programs[:-1]]


def stepping(judges):
    """Steps up or down at random. It votes for the judge that names `way`, wherever that stands."""
    written = iter(judges * 9)

    def script(request):
        prompt = request["prompt"]
        if "Best: N" in prompt:
            parts = prompt.split("\n# Judge ")[1:]
            return f"Not the best 7.\n**Best: {next((part[0] for part in parts if 'way' in part), 1)}**"
        if "judge. Answer" in prompt:
            return fenced(next(written))
        x = float(prompt.partition("# The current program")[2].partition("    return ")[2].split(",")[0])
        return fenced(point(x + (1 if request["seed"] % 3 == 0 else -1), request["seed"]))

    return script


@pytest.mark.parametrize("on", [True, False])
def test_elected_judge_leads_search_over_a_plateau(on, run, server, prompts):
    server.script = stepping(
        ["def judge(rollout):\n    return 0.5, {}\n", "def judge(r):\n    return 7, {}\n", LEADING]
    )
    settings = MEMETIC | {"search.proposals": 40, "search.memetic.mutations": 0, "model.concurrency": 1}
    result = run(settings | (JUDGED if on else {}), seed=point(2, 0), evaluator=FLAT, objectives={"x": "max"})
    assert {p["objectives"]["x"] for p in result.programs} == ({0, 1} if on else {0})
    if on:
        state = result.learned["program"]["judge"]
        assert (state["source"], [e["votes"] for e in state["elections"]]) == (LEADING, [[0, 3], [3, 0]])
        assert prompts("a fitness from 0 to 1, not 7")
        assert prompts("out of 1; way 5.")
        assert Counter(call["method"] for call in result.calls) == {None: 40, "judge": 12}


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "open({path!r}, 'w').write('x'); return 1, {{}}",
        "return float('nan'), {{}}",
        "return 1, {{'a': 10 ** 9999}}",
        "import os; os._exit(0)",
    ],
)
def test_misbehaving_judge_is_confined_and_the_run_goes_on(body, run, server, tmp_path):
    server.script = stepping([f"def judge(rollout):\n    {body.format(path=str(tmp_path / 'escaped'))}\n"])
    settings = JUDGED | {"search.judge": {"generations": 1, "offspring": 1}, "limits.seconds": 0.5}
    settings |= {"search.generations": 2, "search.initialise": 0, "search.operators": ["mutate"]}
    result = run(settings, evaluator=FLAT, objectives={"x": "max"})
    assert (result.status, result.learned["program"]["judge"]["source"]) == ("finished", "")
    assert not (tmp_path / "escaped").exists()


@pytest.mark.slow
def test_judge_that_loves_losers_changes_no_payoff_and_no_archive(server, tmp_path):
    def script(request):
        if "judge. Answer" in request["prompt"]:
            return fenced("def judge(rollout):\n    return 1 - rollout['success'], {'x': len(rollout['steps'])}\n")
        if "def act" in request["prompt"]:
            return fenced(OPENER if request["seed"] % 2 else f"def act(obs):\n    return {request['seed']} % 2\n")
        return versatile(request)

    server.script = script
    settings = GAME | JUDGED | {"game.rounds": 1, "search.judge.weight": 100, "game.held_out_episodes": 2}
    settings |= {"game.held_out": ["MiniGrid-DoorKey-5x5-v0"]}
    game = coevo.run("maze", tmp_path / "run", model="m", base_url=server.url, set=settings, quiet=True)
    verdicts = {p["source"] == OPENER: p["notes"]["judge"]["fitness"] for p in game.programs[2:] if p["valid"]}
    assert (verdicts[True], verdicts[False], game.program(game.game["policies"][-1])["source"]) == (0, 1, OPENER)
    assert (game.payoff[-1].tolist(), game.held_out[0]["success"]) == ([1] * len(game.payoff[-1]), 1)


@pytest.mark.parametrize(("start", "improves"), [(2, False), (5.5, True)])
def test_only_a_true_gain_is_remembered_and_never_the_judges_favour(start, improves, run, server, tmp_path):
    """Every proposal is a tenth further up, which pleases the judge. Only from 5.5 does one reach the step at 6."""

    def script(request):
        prompt = request["prompt"]
        if "Best: N" in prompt or "judge. Answer" in prompt:
            return stepping([LEADING])(request)
        if "# The current program" not in prompt:
            return "Move the point further up."
        x = float(prompt.partition("# The current program")[2].partition("    return ")[2].split(",")[0])
        return fenced(point(round(x + 0.1, 1), 0))

    server.script = script
    settings = MEMETIC | JUDGED | {"search.methods": ["judge", "ideas"], "search.proposals": 6, "memory.share": 1}
    settings |= {"search.memetic.mutations": 0}
    result = run(settings, seed=point(start, 0), evaluator=FLAT, objectives={"x": "max"})
    favour = [program["notes"]["judge"]["fitness"] for program in result.programs]
    assert favour == sorted(set(favour))
    sources = [source["program"] for card in coevo.memory(tmp_path / "memory.sqlite") for source in card["sources"]]
    assert sources == (["program-5-0"] if improves else [])
