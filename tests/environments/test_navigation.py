import gymnasium
import numpy as np
import pytest
from coevo.environments.levels.batch import replay
from coevo.environments.levels.episodes import Play
from coevo.environments.navigation import _held_out, _layout, _rules, _solver
from coevo.environments.navigation._simulator import contacts
from domains import BUG, build, rejection
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import coevo
from coevo.game.spec import DomainSpec


@pytest.fixture(scope="module")
def navigation():
    return DomainSpec("navigation").load()


def arena(*boxes, start=(1, 1), goal=(5, 5)):
    lines = [f"level.add_rectangle{box}" for box in boxes]
    return build("level = Level(6, 6)", f"level.set_start{start}", f"level.set_goal{goal}", *lines, "return level")


def clearances(points, boxes):
    x, y, boxes = np.real(points)[:, None], np.imag(points)[:, None], np.array(boxes)
    return np.hypot(x - x.clip(boxes[:, 0], boxes[:, 2]), y - y.clip(boxes[:, 1], boxes[:, 3])).min(axis=1)


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.sampled_from([1, -1, 1j, -1j, None, None, None]))
def test_both_sweeps_agree_with_dense_sampling(seed, axis):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-0.9, 0.8, (3, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.01, 0.4, (3, 2))])
    boxes = [tuple(box) for box in boxes.tolist() if clearances(np.zeros(1), [box])[0] > 0.25] or [(5, 5, 6, 6)]
    move, shares = complex(0.5 * (axis or np.exp(1j * rng.uniform(0, 7)))), np.linspace(0, 1, 5001)
    touching = shares[clearances(shares * move, boxes) < 0.25]
    expected = pytest.approx(touching[0] if len(touching) else 1, abs=3e-4)
    assert min(1, _rules.contact(0j, move, boxes)) == expected
    assert min(1, contacts(np.zeros(1, complex), np.array([move]), np.array(boxes, float).T[None])[0]) == expected


def test_disc_never_enters_or_tunnels_through_the_thinnest_wall(navigation):
    [level] = navigation.admit(arena((3, 0, 3.01, 5), (1, 2, 2, 2.01)), [0]).levels
    rng, batch = np.random.default_rng(0), navigation.simulate([level] * 50, Play())
    for _ in range(100):
        before = batch.positions
        batch.step(rng.normal([0.5, -0.2], 1, (50, 2)).clip(-1, 1), {})
        assert (abs(batch.positions - before) <= 0.5 + 1e-12).all()
        assert (clearances(batch.positions, level.solids) >= 0.25 - 1e-9).all()
        assert ((batch.positions.real < 3) | (batch.positions.imag > 5)).all()
    assert (clearances(batch.positions, level.solids) < 0.2501).any()


def test_disc_that_touches_a_wall_can_move_along_it_and_away(navigation):
    with navigation.environment(arena((2, 0, 3, 4)), [0], None) as env:
        env.reset(seed=0)
        places = [env.step(action)[0]["position"].tolist() for action in [(1, 0)] * 3 + [(0, 1), (-1, 0)]]
    np.testing.assert_allclose(places, [(1.5, 1), (1.75, 1), (1.75, 1), (1.75, 1.5), (1.25, 1.5)], atol=1e-5)


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        (arena((3, 0, 3.2, 2), (3, 2.52, 3.2, 6)), "admitted"),
        (arena((3, 0, 3.2, 2), (3, 2.49, 3.2, 6)), "seed 0: unsolvable"),
        (arena((0, 3, 2.8, 6), (3.2, 0, 6, 2.6)), "seed 0: the solver gave up"),  # 0.57 between two corners
        (arena((0, 3, 2.8, 6), (3.1, 0, 6, 2.7)), "seed 0: unsolvable"),
        (arena((1.2, 1.2, 2, 2), (4, 4, 4.8, 4.8)), "admitted"),  # both ends are close to a corner
        (arena((0.5, 0.5, 2, 2)), "seed 0: the disc does not fit at the start"),
        (arena(start=(1, 1), goal=(1, 1)), "admitted"),
        (arena((1, 1, "float('nan')", 2)).replace('"', ""), "out of range"),
        (build("return Level(5, 5)"), "no start"),
        (arena().replace("return", "level._boxes.append((1, 2)); return"), "other than through"),
        (arena().replace("return", "level.width = 1e9; return"), "size limits"),
    ],
)
def test_admission(navigation, source, verdict):
    assert verdict in rejection(navigation, source, [0])


def test_solver_finds_the_shortest_way_round():
    proof = _solver.solve(_layout.Layout(6 + 6j, ((2, 0, 3, 4),), 1 + 1j, 5 + 1j))
    np.testing.assert_allclose(proof.level.plan, [1 + 1j, 1.75 + 4.25j, 3.25 + 4.25j, 5 + 1j], atol=0.01)


def test_builders_leave_a_way(navigation):
    calls = ["bar(level, rng, 6, 3)", "divide(level, rng, 7)", "scatter(level, rng, 8, 3)", "divide(level, rng, 7)"]
    source = build("level = Level(12, 9)", "place_ends(level, rng)", *calls, "return level")
    assert min(len(level.boxes) for level in navigation.admit(source, range(60)).levels) >= 3


@pytest.mark.parametrize("name", _held_out.SUITE)
def test_held_out_task_is_a_gymnasium_id_that_a_straight_line_seldom_solves(navigation, name):
    levels = navigation.load(name, range(8))
    assert len(set(levels)) == 8
    assert navigation.load(name, [5]) == [levels[5]]
    plans = [proof.actions for proof in navigation.solve_levels(levels)]
    assert all(outcome.payoff for outcome in replay(navigation.simulate(levels, Play()), plans))
    seed = navigation.briefs["policy"].seed
    assert sum(outcome.payoff for outcome in navigation.score(seed, list(enumerate(levels)), Play())) <= 4
    with gymnasium.make(f"coevo.environments.navigation.gym:{name}", render_mode="rgb_array") as env:
        assert complex(*env.reset(seed=5)[0]["position"]) == levels[5].start
        assert env.render().shape == (384, 384, 3)


def test_minigrids_walls_are_kept_cell_for_cell():
    layout = _layout.checked(_held_out.minigrid_walls("MiniGrid-MultiRoom-N6-v0", np.random.default_rng(0)))
    grid = _held_out._task("MiniGrid-MultiRoom-N6-v0").grid
    cells = [(x, y) for x in range(grid.width) for y in range(grid.height)]
    ours = clearances(np.array([complex(x + 0.5, grid.height - y - 0.5) for x, y in cells]), layout.boxes) == 0
    assert ours.tolist() == [getattr(grid.get(x, y), "type", "") == "wall" for x, y in cells]


def test_generator_is_registered_with_rendering(tmp_path):
    (path := tmp_path / "mine.py").write_text(arena((2, 0, 3, 4)))
    with gymnasium.make("coevo.environments.navigation.gym:coevo/Navigation-v0", generator=path) as env:
        check_env(env.unwrapped)
        assert env.reset()[0]["count"] == 1


def test_cutting_stalls_changes_no_verdict(navigation):
    episodes = list(enumerate(navigation.load("coevo/Clutter-v0", range(10))))
    for policy in (BUG, "def act(obs):\n    return dodge(obs, 'left', 1)\n"):
        full, cut = (navigation.score(policy, episodes, Play(cut_stalls=cut)) for cut in (False, True))
        assert [outcome.payoff for outcome in full] == [outcome.payoff for outcome in cut]
    assert sum(outcome.steps for outcome in cut) < sum(outcome.steps for outcome in full)


@pytest.mark.parametrize("name", ["navigation", "driving"])
def test_without_helpers_the_seeds_still_play(name):
    bare = DomainSpec(name, helpers=False).load()
    episodes = list(enumerate(bare.admit(bare.briefs["environment"].seed, range(4)).levels))
    assert all(outcome.payoff for outcome in bare.score(bare.briefs["policy"].seed, episodes, Play()))
    assert "NameError" in bare.score(DomainSpec(name).load().briefs["policy"].seed, episodes, Play())[0].reason


def test_unknown_task_is_refused_with_a_suggestion(tmp_path):
    (path := tmp_path / "policy.py").write_text(BUG)
    with pytest.raises(coevo.BadInput, match="did you mean 'coevo/Spiral-v0'"):
        coevo.evaluate(path, domain="navigation", on="coevo/Spirals-v0", workers=1)
