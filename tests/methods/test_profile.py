from importlib.resources import files

import pytest
from support import BARE, SMALL, fenced

import coevo

FAST = """\
from collections import Counter
def recommend(baskets, top):
    shared = {}
    for basket in map(set, baskets):
        for item in basket:
            shared.setdefault(item, Counter()).update(basket - {item})
    return {item: sorted(own, key=lambda other: (-own[other], other))[:top] for item, own in shared.items()}
"""
# The slow line makes no call and runs seldom; a cheap one runs far more often.
DECOY = """\
HAY = list(range(200_000))
def work(n):
    total = 0
    for i in range(n):
        total += i
    for i in range(n // 250):
        found = -i - 1 in HAY
        total += found
    return total
"""
TIMED = {"cpu_seconds": "min"}


@pytest.mark.parametrize("on", [True, False])
def test_real_hot_spot_is_named(on, run, prompts):
    settings = {"search.methods": ["profile"] * on, "search.generations": 1, "search.offspring": 1}
    evaluator = "def evaluate(candidate):\n    candidate.work(10_000)\n    return {}\n"
    run(settings, seed=DECOY, evaluator=evaluator, objectives=TIMED)
    spots = [line for line in prompts()[0].split("\n") if "%, line " in line]
    assert [spot.partition(", ")[2] for spot in spots[:1]] == ["line 7, run 40 times: found = -i - 1 in HAY"] * on


@pytest.mark.slow
def test_profile_of_a_program_too_slow_to_trace_is_of_its_first_part(run, prompts):
    seed = "import time\ndef work():\n    for _ in range(4):\n        time.sleep(0.2)\n"
    settings = {"search.methods": ["profile"], "search.generations": 1, "search.offspring": 1, "limits.seconds": 2}
    run(settings, seed=seed, evaluator="def evaluate(c):\n    c.work()\n    return {}\n", objectives=TIMED)
    assert "in the first part of a run" in prompts("line 4, run 3 times")[0]


@pytest.mark.slow
def test_faster_but_wrong_patch_is_refused(server, tmp_path):
    wrong = [FAST.replace("(-own[other], other)", "-own[other]"), "def recommend(baskets, top):\n    return {}\n"]
    replies = iter([*wrong, FAST])
    server.script = lambda request: fenced(next(replies))
    settings = BARE | {"search.proposals": 3, "search.initialise": 0, "model.concurrency": 1, "task.retests": 0}
    result = coevo.run("speed-up", tmp_path / "run", model="m", base_url=server.url, set=settings, quiet=True)
    assert [p["reason"] and p["reason"][:12] for p in result.programs] == [None, "wrong answer", "wrong answer", None]
    assert [program["source"] for program in result.front] == [FAST]
    seed = files("coevo.experiments").joinpath("tasks/speed-up/seed.py").read_text().split("\n")
    assert "for first, second in pairs if" in seed[result.programs[0]["notes"]["profile"]["spots"][0]["line"] - 1]


@pytest.mark.slow
def test_cache_and_work_at_import_are_charged_as_work(bench):
    slow = "def work(n):\n    return sum(range(n))\n"
    score = bench(slow, "def evaluate(c):\n    return {'x': [c.work(10**6) for _ in range(20)][0]}\n", TIMED)
    # No time is asserted, only an order with a wide margin: either trick would otherwise win twentyfold.
    honest, once = score().objectives["cpu_seconds"], "known = [sum(range(10**6)) for _ in range(20)]\n"
    for trick in (f"import functools\n@functools.cache\n{slow}", f"{once}def work(n):\n    return known[0]\n"):
        assert score(trick).objectives["cpu_seconds"] > honest / 4


def test_quickest_of_three_fresh_runs_counts_and_each_must_pass(bench):
    evaluator = """
    times = iter([5, 3, 4, 1, None, 1])
    def evaluate(candidate):
        return {"cpu_seconds": next(times)}
    """
    score = bench("x = 1\n", "\n".join(line[4:] for line in evaluator.split("\n")), TIMED)
    assert (score().objectives, score().reason) == (
        {"cpu_seconds": 3},
        "the objective cpu_seconds is None, not a number",
    )


@pytest.mark.slow
@pytest.mark.parametrize(("role", "call"), [("policy", "act(obs)"), ("environment", "build(rng)")])
def test_each_side_of_a_game_is_profiled(role, call, server, tmp_path):
    end = (
        "return 2"
        if role == "policy"
        else "level = Level(5, 5); place_agent(level, rng); place_goal(level, rng); return level"
    )
    (seed := tmp_path / "seed.py").write_text(f"def {call}:\n    sum(range(100_000))\n    {end}\n")
    own = {"seed": str(seed), "objectives": ["cpu_seconds"], "search": {"methods": ["profile"]}}
    settings = SMALL | {f"game.{role}": own, "game.cut_stalls": True}
    game = coevo.run("maze", tmp_path / "run", model="m", base_url=server.url, set=settings, quiet=True)
    assert game.program(f"{role}-seed")["notes"]["profile"]["spots"][0]["line"] == 2
    assert game.program(f"{role}-seed")["objectives"]["cpu_seconds"] > 0
