"""Random mazes, and the comparison of our simulator with the `minigrid` package."""

import pickle

import numpy as np
from coevo.environments.levels.episodes import Play
from coevo.environments.maze._layout import checked
from coevo.environments.maze._level import Level
from hypothesis import strategies as st

colours = st.sampled_from(["red", "blue"])
things = st.tuples(st.sampled_from(["key", "key", "ball", "box"]), colours)
cells = st.one_of(
    st.just(("empty",)),
    things,
    st.tuples(st.just("door"), colours, st.sampled_from(["open", "closed", "locked"])),
    st.tuples(st.just("box"), colours, st.just("closed"), things),
    st.sampled_from([("empty",), ("empty",), ("wall",), ("lava",), ("floor",)]),
)


@st.composite
def layouts(draw, targets=True):
    level = Level(draw(st.integers(4, 7)), draw(st.integers(4, 6)))
    start, end, *rest = draw(st.permutations(level.empty_cells()))
    for cell in rest:
        level.put(*cell, *draw(cells))
    level.set_agent(*start, draw(st.integers(0, 3)))
    if target := draw(st.none() | things if targets else st.none()):
        level.set_target(*target)
    level.put(*end, *(target or ["goal"]))
    return checked(level._plain())


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    assert ours["image"].dtype == theirs["image"].dtype
    assert all(np.array_equal(ours[key], theirs[key]) for key in ours)


def assert_batch_equals_minigrid(maze, episodes, choose):
    """The batch, through the observer that a confined policy gets, against one minigrid environment each."""
    simulator = maze.simulate([level for _, level in episodes], Play())
    observe = pickle.loads(pickle.dumps(simulator.observer()))
    envs = [maze.episode(level, reference=True) for _, level in episodes]
    expected = [env.reset(seed=seed)[0] for env, (seed, _) in zip(envs, episodes, strict=True)]
    while live := simulator.live.tolist():
        for episode, observation in zip(*observe(simulator.message()), strict=True):
            assert_same(observation, expected[episode])
        actions = [choose(episode, simulator.steps) for episode in live]
        simulator.step(np.array(actions, np.uint8), {})
        for episode, action in zip(live, actions, strict=True):
            expected[episode], reward, terminated, truncated, _ = envs[episode].step(action)
            outcome = simulator.outcomes.get(episode)
            assert (outcome is not None) == (terminated or truncated)
            assert bool(outcome and outcome.payoff) == (reward > 0)
    return simulator.outcomes
