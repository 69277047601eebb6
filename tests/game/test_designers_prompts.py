import pytest

import coevo


def designers_prompts(experiment, **changes):
    prompts = coevo.run(experiment, model="manual", dry_run=True, set=changes)["prompts"]
    return {prompt["operator"]: prompt["prompt"] for prompt in prompts if prompt["slot"].startswith("environment")}


@pytest.mark.parametrize("operator", ["initialise", "mutate"])
@pytest.mark.parametrize(("experiment", "seed"), [("maze", "return FORWARD"), ("driving", "return drive(obs, 9)")])
def test_designer_sees_the_seed_policy_and_an_episode_of_it(experiment, seed, operator):
    prompt = designers_prompts(experiment, **{"search.initialise": int(operator == "initialise")})[operator]
    assert seed in prompt
    assert "Here that policy plays a level of environment-seed" in prompt
    assert "The end of the episode:\nstep " in prompt


def test_random_levels_stay_blind_to_the_policies():
    [prompt] = designers_prompts("maze", **{"game.method": "random-levels"}).values()
    assert "return FORWARD" not in prompt
    assert "# Situation" not in prompt
