from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import DOORS, SMALL

import coevo
from coevo import BadInput

LARGER = DOORS.replace("Level(7, 7)", "Level(12, 7)")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its seed has levels of 9 x 9, and the one other environment, which has all the weight, of 12 x 7."""
    folder = tmp_path_factory.mktemp("curriculum")
    (folder / "larger.py").write_text(f"def larger(parents, rng, ask):\n    return {LARGER!r}\n")
    changes = {
        "game.rounds": 1,
        "game.episodes": 32,
        "game.held_out_episodes": 0,
        "game.policy.search.operators": ["mutate"],
        "game.environment.search.operators": [f"{folder}/larger.py:larger"],
        "game.environment.search.initialise": 0,
    }
    return coevo.run("maze", folder / "run", set=SMALL | changes, quiet=True)


def drawn(env, count):
    return [env.reset(seed=None if at else 0)[1]["environment"] for at in range(count)]


@pytest.mark.parametrize("flat", [True, False])
def test_levels_of_all_sizes_lie_in_one_space(run, flat):
    with run.curriculum("order", flat=flat) as env:
        assert isinstance(env.observation_space, gymnasium.spaces.Box) == flat
        assert env.unwrapped.observation_space["image"].shape == (12, 9, 3)
        assert all(env.reset()[0] in env.observation_space for _ in range(4))
        check_env(env.unwrapped, skip_render_check=True)


def test_each_way_of_drawing(run):
    first, second = run.game["environments"]
    assert run.game["environment_weights"] == [0, 1]
    with run.curriculum() as env:
        assert drawn(env, 8) == [second] * 8
    with run.curriculum("order", episodes_each=2) as env:
        assert drawn(env, 5) == drawn(env, 5) == [first, first, second, second, first]
    with run.curriculum("uniform") as env:
        assert min(Counter(drawn(env, 24))[id] for id in (first, second)) >= 6


def test_vector_of_curricula_steps_through_the_ends_of_episodes(run):
    envs = gymnasium.vector.SyncVectorEnv([lambda: run.curriculum("uniform")] * 2)
    envs.reset(seed=0)
    ends = 0
    for _ in range(200):
        observations, _, _, truncated, info = envs.step(np.zeros(2, int))
        ends += truncated.sum()
    envs.close()
    assert observations in envs.observation_space
    assert ends == 2
    assert set(info["environment"]) <= set(run.game["environments"])


def test_meta_policy_plays_the_curriculum_that_is_not_flat(run):
    with run.curriculum(flat=False) as env, run.meta_policy() as policy:
        policy.reset(0)
        assert policy.act(env.reset(seed=0)[0]) in env.action_space


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"draw": "nash"}, "draw must be one of"), ({"episodes_each": 0}, "above 0"), ({"episodes_each": 5}, "only to")],
)
def test_arguments_are_checked(run, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        run.curriculum(**arguments)
