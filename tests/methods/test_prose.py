import re

import pytest
from support import SMALL, fenced

import coevo

STEP = "def act(x):\n    return x >= {}\n"
ON_TEN = "def evaluate(candidate):\n    return {'x': sum(candidate.act(x) for x in range(10))}\n"


def wordy(request):
    turn, prompt = request["prompt"].rpartition("# Your turn")[2], request["prompt"]
    if "Describe in plain prose" in turn:
        return "Say yes from 9 up."
    if "Write no program yet" in turn:
        lower = int(re.findall(r"yes from (-?\d+)", prompt)[-1]) - 2
        return f"<think>hm</think>Say yes from {lower} up.\n```python\nsmuggled = 1\n```"
    design = re.findall(r"yes from (-?\d+)", prompt)
    return fenced(STEP.format(design[0] if design else 9))


@pytest.mark.parametrize("on", [True, False])
def test_prose_is_what_varies_and_the_program_is_compiled_from_it_alone(on, run, server, prompts):
    server.script = wordy
    settings = {
        "search.offspring": 1,
        "search.population": 1,
        "search.generations": 3,
        "search.methods": ["prose"] * on,
    }
    result = run(settings, seed=STEP.format(9), evaluator=ON_TEN, objectives={"x": "max"})
    assert result.front[0]["objectives"] == {"x": 7 if on else 1}
    if on:
        assert [p["notes"]["genome"] for p in result.programs] == [f"Say yes from {n} up." for n in (9, 7, 5, 3)]
        assert [p["notes"]["distance"] for p in result.programs[1:]] == [pytest.approx(0.2)] * 3
        assert not any("def act" in prompt for prompt in prompts("Write no program yet"))
        assert {tuple(re.findall(r"x >= (\d)", prompt)) for prompt in prompts("# A design")} == {("9",)}
        assert prompts("smuggled") == []


def test_program_that_fails_its_check_is_repaired_and_keeps_its_genome(run, server):
    server.script = lambda request: (
        fenced("def act(x:\n")
        if "# A design" in request["prompt"]
        else fenced(STEP.format(7))
        if "A rejected program" in request["prompt"]
        else wordy(request)
    )
    settings = {"search.offspring": 1, "search.generations": 1, "search.methods": ["prose"]}
    _, broken, mended = run(settings, seed=STEP.format(9), evaluator=ON_TEN, objectives={"x": "max"}).programs
    assert (broken["valid"], mended["valid"], mended["notes"]["genome"]) == (False, True, "Say yes from 7 up.")


def test_distance_is_on_shared_states_and_as_an_objective_rewards_new_behaviour_not_new_text(run, server):
    # Each program's own evaluation meets other states, since its answers steer the evaluator.
    evaluator = """
def evaluate(candidate):
    x = 0
    for _ in range(10):
        x += 1 + 50 * candidate.act(x)
    return {'x': 0}
"""
    replies = iter(["def act(x):\n    odd = [x, 'other', 'words']\n    return not odd[0] < 99\n", STEP.format(2)])
    server.script = lambda request: fenced(next(replies))
    settings = {"search.offspring": 2, "search.generations": 1, "search.methods": ["behaviour"], "model.concurrency": 1}
    objectives = {"x": "max", "diversity": "max"}
    result = run(settings, seed=STEP.format(99), evaluator=evaluator, objectives=objectives)
    assert [p["notes"]["distance"] for p in result.programs[1:]] == [0, pytest.approx(0.8)]
    assert [program["source"] for program in result.front] == [STEP.format(2)]


def test_diversity_in_a_game_needs_behaviour(tmp_path):
    with pytest.raises(coevo.BadInput, match='diversity needs "behaviour"'):
        coevo.run("maze", tmp_path / "run", set=SMALL | {"game.policy.objectives": ["payoff", "diversity"]})


def test_answers_that_are_objects_are_told_apart_by_what_the_evaluator_makes_of_them(run, server):
    seed = "class P:\n    x = y = 0.1\ndef point():\n    return P()\n"
    server.script = lambda _: fenced(seed.replace("0.1", "0.2"))
    evaluator = "def evaluate(candidate):\n    p = candidate.point()\n    return {'x': p.x, 'y': p.y}\n"
    result = run({"search.methods": ["behaviour"], "search.proposals": 1}, seed=seed, evaluator=evaluator)
    assert result.programs[1]["notes"]["distance"] == 1
