import gymnasium
import numpy as np
import pytest
from coevo.environments.levels.episodes import Play
from coevo.environments.maze._domain import Maze
from coevo.environments.maze._solver import solve
from coevo.environments.maze.gym import FullObservation
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from mazes import assert_batch_equals_minigrid, assert_same, layouts
from support import DOORS, ROOM, drawn, generator

from coevo import BadInput


@settings(max_examples=50)
@given(levels=st.lists(layouts(), min_size=1, max_size=4), seed=st.integers(0, 2**32))
def test_batch_equals_minigrid_step_for_step(maze, levels, seed):
    rng = np.random.default_rng(seed)
    assert_batch_equals_minigrid(maze, list(enumerate(levels)), lambda *_: int(rng.integers(7)))


@settings(max_examples=50)
@given(level=layouts(), seed=st.integers(0, 2**32))
def test_gymnasium_environment_equals_minigrid_in_rewards_and_endings(maze, level, seed):
    ours, theirs, rng = maze.episode(level, False), maze.episode(level, True), np.random.default_rng(seed)
    assert_same(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    over = False
    while not over:
        action = int(rng.integers(7))
        (observation, *rest), (expected, *expected_rest) = ours.step(action), theirs.step(action)
        assert_same(observation, expected)
        assert rest == expected_rest
        over = rest[1] or rest[2]


@pytest.mark.parametrize("name", [*Maze.held_out, "MiniGrid-UnlockPickup-v0", "MiniGrid-BlockedUnlockPickup-v0"])
def test_solver_plans_win_in_the_real_minigrid_task(maze, name):
    levels = maze.load(name, range(8))
    plans = [solve(level, level.max_steps).actions for level in levels]
    outcomes = assert_batch_equals_minigrid(maze, list(enumerate(levels)), lambda episode, step: plans[episode][step])
    assert [outcome.payoff for outcome in outcomes.values()] == [1.0] * 8


@pytest.mark.parametrize(
    "name",
    [
        "MiniGrid-Dynamic-Obstacles-5x5-v0",
        "MiniGrid-Fetch-5x5-N2-v0",
        "MiniGrid-GoToDoor-5x5-v0",
        "MiniGrid-MemoryS7-v0",
        "MiniGrid-Playground-v0",
        "MiniGrid-RedBlueDoors-6x6-v0",
        "MiniGrid-Unlock-v0",
        "BabyAI-GoToRedBall-v0",
        "CartPole-v1",
    ],
)
def test_task_with_other_rules_is_refused_by_name(maze, name):
    with pytest.raises(BadInput, match=name):
        maze.load(name, [0])


@pytest.mark.filterwarnings("error")
def test_generated_environment_passes_the_gymnasium_checker(tmp_path):
    (path := tmp_path / "doors.py").write_text(DOORS)
    env = gymnasium.make("coevo.environments.maze.gym:coevo/Maze-v0", generator=path, render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.unwrapped.render().shape == (7 * 16, 7 * 16, 3)


def test_wrapper_fits_any_minigrid_environment():
    env = FullObservation(gymnasium.make("MiniGrid-Fetch-5x5-N2-v0"))
    observation, _ = env.reset(seed=0)
    assert observation in env.observation_space
    assert observation["target"] in {tuple(cell[:2]) for column in observation["image"].tolist() for cell in column}


def test_varying_sizes_are_padded_and_stay_in_the_space(maze):
    source = generator("place_agent(level, rng)", "place_goal(level, rng)", size="rng.integers(5, 12), 6")
    env = maze.environment(source, range(8), None)
    images = [env.reset(seed=seed)[0]["image"] for seed in range(6)]
    assert {image.shape for image in images} == {env.observation_space["image"].shape}
    assert not any(image[:, 6:].any() for image in images)


@pytest.mark.parametrize("change", ["size", "solvable"])
def test_environment_never_serves_a_level_that_admission_would_reject(maze, change):
    odd = "rng.bit_generator.seed_seq.entropy == 99"
    lines = ["level.set_agent(1, 1)", "level.put(3, 1, 'goal')"]
    source = (
        generator(*lines, size=f"9 if {odd} else 5, 3")
        if change == "size"
        else generator(*lines, f"if {odd}: level.put(2, 1, 'wall')", size="5, 3")
    )
    env = maze.environment(source, range(4), None)
    observation, info = env.reset(seed=99)
    assert info["level_seed"] != 99
    assert observation in env.observation_space


def test_step_limit_ends_an_episode_that_never_would(maze):
    [outcome] = maze.score("def act(obs): return LEFT", [(0, maze.admit(ROOM, [0]).levels[0])], Play())
    assert (outcome.payoff, outcome.steps, outcome.reason) == (0, 140, "reached the step limit")


def test_progress_rises_along_the_solution_while_success_stays_zero(maze):
    episodes = [(0, maze.admit(drawn(">...r", "####R", "G...."), [0]).levels[0])]
    policies = [
        "LEFT",
        "go_to(obs, 'key')",
        "go_to(obs, 'key', PICKUP)",
        "go_to(obs, 'locked door', TOGGLE) if carrying(obs, 'key') else go_to(obs, 'key', PICKUP)",
    ]
    outcomes = [maze.score(f"def act(obs): return {p}", episodes, Play(progress=True))[0] for p in policies]
    progress = [outcome.progress for outcome in outcomes]
    assert progress == sorted(set(progress))
    assert progress[-1] < 1
    assert not any(outcome.payoff for outcome in outcomes)


@pytest.mark.parametrize(
    "policy", ["TOGGLE if facing(obs, 'closed door') else go_to(obs, 'goal')", "go_to(obs, 'goal')"]
)
def test_cutting_stalls_saves_steps_and_changes_no_success(maze, policy):
    levels = [*maze.admit(DOORS, range(10)).levels, *maze.admit(ROOM, range(10)).levels]
    full, cut = (
        maze.score(f"def act(obs): return {policy}", list(enumerate(levels)), Play(cut_stalls=c)) for c in (0, 1)
    )
    assert [outcome.payoff for outcome in cut] == [outcome.payoff for outcome in full]
    assert sum(outcome.steps for outcome in cut) < sum(outcome.steps for outcome in full) / 3


def test_failure_is_described_with_the_level_and_the_last_steps(maze):
    [level] = maze.admit(drawn(">.~G", "...."), [0]).levels
    [outcome] = maze.score("def act(obs): return FORWARD", [(0, level)], Play())
    text = maze.describe(level, outcome)
    assert "#>.~G#" in text
    assert "step 1: at (2, 1), direction 0, ahead lava, carrying nothing -> FORWARD" in text
    assert "walked into lava" in text
