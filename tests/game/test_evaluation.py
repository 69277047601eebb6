import gymnasium
import pytest
from coevo.environments.maze.gym import FullObservation
from scipy.stats import binomtest
from support import DOORS, OPENER, drawn

import coevo
from coevo.game.meta_policy import MetaPolicy
from coevo.search import wilson_interval

BLANK = dict.fromkeys(["image", "position", "direction", "carrying", "target"])
WANDERER = "import random\ndef act(obs):\n    return random.choice([0, 1, 2, 2, 2, 3, 5])\n"
FRAGILE = OPENER.replace("    for", "    assert obs['position'] != (2, 2)\n    for")


@pytest.mark.slow
@pytest.mark.parametrize("source", [OPENER, WANDERER, FRAGILE], ids=["planner", "random", "faulty"])
def test_reference_gives_the_same_rows(tmp_path, source):
    (policy := tmp_path / "policy.py").write_text(source)
    (doors := tmp_path / "doors.py").write_text(DOORS)
    on = ["MiniGrid-DoorKey-5x5-v0", "MiniGrid-KeyCorridorS3R1-v0", "MiniGrid-LavaGapS5-v0", doors]
    ours, theirs = (coevo.evaluate(policy, on=on, episodes=6, seed=5, reference=flag) for flag in (False, True))
    assert ours == theirs
    assert 0 < sum(row["success"] for row in ours) < len(on)


def test_run_ends_with_the_held_out_table(small_run, maze):
    labels = ["meta", "newest", "uniform", "best-single", "seed"]
    assert [(row["environment"], row["policy"]) for row in small_run.held_out] == [
        (e, p) for e in maze.held_out for p in labels
    ]
    assert small_run.evaluate(episodes=2, on=maze.held_out[0]) == small_run.held_out[:5]


def test_meta_policy_in_a_plain_loop_equals_evaluate(small_run):
    name, wins, steps = "MiniGrid-LavaGapS6-v0", 0, 0
    env = FullObservation(gymnasium.make(name))
    with small_run.meta_policy() as policy:
        for seed in range(20, 26):
            (observation, _), over = env.reset(seed=seed), False
            assert policy.reset(seed) in small_run.game["policies"]
            while not over:
                observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
                over, steps, wins = terminated or truncated, steps + 1, wins + (reward > 0)
    meta = small_run.evaluate(on=name, episodes=6, seed=20)[0]
    assert (meta["success"], meta["steps"]) == (wins / 6, steps)


def test_meta_policy_draws_once_an_episode_by_weight_and_is_confined(maze):
    sources = ["def act(obs): return 0", "def act(obs): return 1", "def act(obs): return 2"]
    with MetaPolicy(maze, "012", list(zip(sources, [0.25, 0, 0.75], strict=True))) as policy:
        episodes = [(int(policy.reset(seed)), policy.act(BLANK), policy(BLANK)) for seed in range(120)]
    assert set(episodes) == {(0, 0, 0), (2, 2, 2)}
    assert 18 < episodes.count((0, 0, 0)) < 42
    with MetaPolicy(maze, "a", [(f"def act(obs): open({__file__!r})", 1)]) as policy:
        policy.reset()
        with pytest.raises(coevo.BadInput, match="FullObservation"):
            policy.act({"image": None, "direction": 0, "mission": ""})
        with pytest.raises(coevo.Invalid, match="PermissionError"):
            policy.act(BLANK)
        with pytest.raises(RuntimeError, match="reset"):
            policy.act(BLANK)


def test_users_baseline_joins_the_table_on_the_same_seeds(small_run):
    rows = small_run.evaluate(policies={"straight": lambda obs: 2}, on="MiniGrid-Empty-Random-5x5-v0", episodes=30)
    seed, straight = rows[-2:]
    assert straight == seed | {"policy": "straight"}
    assert straight["success"] > 0


def test_archived_environment_is_a_gymnasium_environment(small_run):
    id = small_run.game["environments"][-1]
    env = small_run.environment(id, render_mode="rgb_array")
    assert isinstance(env, gymnasium.Env)
    assert env.reset(seed=0)[0] in env.observation_space
    assert env.render().shape == small_run.pictures(id)[0].shape


def test_one_level_counts_as_one_observation(tmp_path):
    (policy := tmp_path / "policy.py").write_text(OPENER)
    (fixed := tmp_path / "fixed.py").write_text(drawn(">.G"))
    (doors := tmp_path / "doors.py").write_text(DOORS)
    same, varied = coevo.evaluate(policy, on=[fixed, doors], episodes=50)
    assert (same["levels"], same["episodes"], same["low"]) == (1, 50, wilson_interval(1, 1)[0])
    assert varied["low"] == wilson_interval(1, 50)[0]


@pytest.mark.parametrize(("wins", "count"), [(0, 10), (3, 10), (97, 100), (1, 1)])
def test_interval_is_wilsons(wins, count):
    assert wilson_interval(wins / count, count) == pytest.approx(
        tuple(binomtest(wins, count).proportion_ci(method="wilson"))
    )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_environment_works_in_forked_vector_environments(small_run):
    alone = small_run.environment("environment-seed")
    vector = gymnasium.vector.AsyncVectorEnv([lambda: small_run.environment("environment-seed")] * 3, context="fork")
    for first in range(0, 30, 3):
        images = vector.reset(seed=first)[0]["image"]
        assert all((image == alone.reset(seed=first + at)[0]["image"]).all() for at, image in enumerate(images))
    vector.close()


def test_limits_can_be_set_and_a_runs_own_environment_named(small_run, tmp_path):
    (policy := tmp_path / "greedy.py").write_text("def act(obs):\n    bytes(2**28)\n    return go_to(obs, 'goal')\n")
    options = {"on": "MiniGrid-Empty-5x5-v0", "episodes": 1}
    assert [coevo.evaluate(policy, set={"limits.memory_mb": mb}, **options)[0]["success"] for mb in (100, 900)] == [
        0,
        1,
    ]
    assert small_run.evaluate(on="environment-seed", episodes=3)[0]["levels"] == 3
