import math

import gymnasium
import numpy as np
import pytest
from coevo.environments.driving import _held_out, _helpers, _layout
from coevo.environments.driving._level import Level
from coevo.environments.driving._perception import Agent, Others
from coevo.environments.driving._simulator import collisions
from coevo.environments.levels.episodes import Play
from domains import CAREFUL, build, rejection
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path

import coevo
from coevo.game.spec import DomainSpec


@pytest.fixture(scope="module")
def driving():
    return DomainSpec("driving").load()


def town(*calls):
    level = Level()
    for call in calls:
        eval(f"level.{call}")
    return _layout.checked(level._plain())


def drive(driving, layout, act):
    """The simulator and the observation before each step, and at the end."""
    batch = driving.simulate([layout], Play())
    while True:
        yield batch, (obs := batch.observer()(batch.message())[1][0])
        if batch.outcomes:
            return
        batch.step(driving.controls.unpack(driving.controls.pack([act(obs)])), {})


def at(speed):
    return lambda obs: _helpers.drive(obs, speed)


def ending(driving, layout, act):
    *_, (batch, _) = drive(driving, layout, act)
    return batch.outcomes[0].reason


@pytest.mark.parametrize(
    ("calls", "act", "reason"),
    [
        (["straight(50)"], at(9), ""),
        (["straight(100)"], at(5), "reached the step limit"),
        (["straight(50)"], lambda obs: (-0.3, 0, 0), "left the road"),
        (["straight(40)", "bend(-90, 10)"], at(14), "left the road"),
        (["straight(40)", "bend(-90, 10)"], at(7.5), ""),
        (["junction('straight', (4, 20, 8))"], at(9), "ran a red light"),
        (["junction('straight', (4, 20, 2))"], at(9), ""),  # yellow
        (["straight(80)", "lead_car(30, 3)"], at(9), "hit a car"),
        (["straight(60)", "pedestrian(45, 'right', 1.4, 20)"], at(9), "hit a pedestrian"),
        (["junction()", "crossing_car(0, 'right', 9, 26)"], at(9), "hit a car"),
        (["junction('straight', (30, 8, 0))", "crossing_car(0, 'right', 9, 26)"], at(9), ""),
        (["junction('straight', (30, 8, 0))", "crossing_car(0, 'right', 9, 26, runs_red=True)"], at(9), "hit a car"),
        (["straight(90)", "oncoming_car(90, 9)"], at(9), ""),
    ],
)
def test_rules(driving, calls, act, reason):
    assert ending(driving, town(*calls), act) == reason


def test_bicycle_turns_on_the_circle_that_its_geometry_gives(driving):
    states = [batch.agent for batch, _ in drive(driving, town("straight(50)"), lambda obs: (0.2, 0, 0))]
    slip = math.atan(math.tan(0.2 * 0.6) / 2)
    radius = 1.35 / math.sin(slip)
    centre = 5 + 1j * radius * np.exp(1j * slip)
    assert [abs(state.position[0] - centre) for state in states] == pytest.approx([radius] * len(states), rel=1e-3)
    assert states[-1].yaw_rate[0] == pytest.approx(8 / radius)


def test_brake_stops_in_the_textbook_distance_and_never_reverses(driving):
    *_, (batch, obs) = drive(driving, town("straight(50)"), lambda obs: (0, 0, 1))
    assert (batch.agent.along[0] - 5, obs["speed"]) == (pytest.approx(8**2 / (2 * 8)), 0)


def test_follower_settles_at_idms_equilibrium_gap(driving):
    layout = town("straight(600)", "lead_car(60, 6, 600, trigger=200)", "lead_car(30, 12, 600, trigger=200)")
    gaps = [np.ptp(batch.traffic.along[0]) - 4.5 for batch, _ in drive(driving, layout, at(5))]
    assert gaps[300] == pytest.approx((2 + 1.2 * 6) / math.sqrt(1 - (6 / 12) ** 4), rel=1e-3)


def test_car_waits_at_red_goes_at_green_and_does_not_run_into_the_agent(driving):
    layout = town("straight(20)", "junction('left', (10, 12, 13))", "lead_car(25, 10, 200)")
    cars = [(batch.traffic.along[0, 0], batch.traffic.colour[0, 0]) for batch, _ in drive(driving, layout, at(0))]
    assert 65 - 2.25 - 3 < max(along for along, colour in cars[:59]) < 65 - 2.25
    assert cars[90][0] > 75
    merging = town("junction('right')", "straight(60)", "crossing_car(0, 'left', 12, 5, delay=1)")
    assert (
        ending(driving, merging, lambda obs: _helpers.drive(obs, 8 * (obs["remaining"] > 75)))
        == "reached the step limit"
    )


def test_features_say_what_is_there(driving):
    calls = ["junction('left', (9, 9, 0))", "lead_car(25, 5)", "oncoming_car(40, 7)", "pedestrian(30, 'right', 1, 10)"]
    _, obs = next(drive(driving, town(*calls, "crossing_car(0, 'right', 8, 60, runs_red=True)"), None))
    expected = {"speed": 8, "light": 1, "turn": 1, "junction_distance": 37.75, "lead_distance": 15.5, "lead_speed": 5}
    expected |= {
        "oncoming_distance": 30.5,
        "oncoming_speed": 7,
        "bystander_distance": 22.45,
        "pedestrian_distance": 100,
    }
    assert {key: obs[key] for key in expected} == pytest.approx(expected, abs=0.1)
    np.testing.assert_allclose(obs["route"], [(4 * n, 0) for n in range(1, 9)], atol=1e-9)
    np.testing.assert_allclose(
        obs["others"][:4], [(20, 0, 5, 0, 1), (25, -3, 0, 0, 2), (35, 4, -7, 0, 1), [0] * 5], atol=0.1
    )


def test_crossing_car_is_foreseen(driving):
    seen = [obs for _, obs in drive(driving, town("junction()", "crossing_car(0, 'right', 9, 26)"), at(9))]
    first = next(at for at, obs in enumerate(seen) if obs["crossing_time"] < 100)
    assert seen[first]["crossing_time"] == pytest.approx(0.2 * (len(seen) - 1 - first), abs=0.6)
    assert seen[first]["crossing_distance"] == pytest.approx(seen[first]["junction_distance"] + 10, abs=1.5)


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.booleans())
def test_collisions_agree_with_polygon_intersection(seed, walks):
    rng = np.random.default_rng(seed)
    place, ways = complex(*rng.uniform(-4, 4, 2)), np.exp(1j * rng.uniform(0, 7, 2))

    def outline(centre, way, length, width):
        corners = centre + way * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j]).view(float).__mul__(
            np.tile([length / 2, width / 2], 5)
        ).view(complex)
        return Path(corners.view(float).reshape(-1, 2))

    expected = outline(0, ways[0], 4.5, 1.8).intersects_path(
        outline(place, ways[1], *((0.6, 0.6) if walks else (4.5, 1.8)))
    )
    others = Others(*(np.array([[value]]) for value in (place, ways[1], 0, walks, True)))
    assert collisions(Agent(np.zeros(1, complex), ways[:1], *[None] * 4), others)[0, 0] == expected


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["for _ in range(4): level.junction('left')"], "comes within 12 m"),
        (["level.bend(180, 10); level.bend(150, 10); level.straight(30)"], "comes within 12 m"),
        (["level.crossing_car(0, 'left', 8)"], "junction 0 is out of range"),
        (["level.junction('back')"], "unknown turn"),
        (["level.bend(float('nan'), 20)"], "out of range"),
        (["for _ in range(31): level.pedestrian(15, 'left')"], "size limits"),
        (["level._calls.append(('__init__',))"], "other than through"),
        (["level._calls.append(('straight', 1e9))"], "out of range"),
        (["level.bend(0, 20); level.pedestrian(level.length, 'left', 4, 4)"], "admitted"),
    ],
)
def test_admission(driving, lines, cause):
    assert cause in rejection(driving, build("level = Level()", *lines, "return level"), [0])


def test_driver_is_privileged(driving):
    """It slows for a runner that it knows will start late."""
    source = build("level = Level()", "level.straight(60)", "level.pedestrian(50, 'right', 4, 8)", "return level")
    [level] = driving.admit(source, [0]).levels
    assert driving.score(CAREFUL.replace("8)", "10)"), [(0, level)], Play())[0].reason == "hit a pedestrian"


@pytest.mark.parametrize("name", _held_out.SUITE)
def test_held_out_town_is_a_gymnasium_id(driving, name):
    levels = driving.load(name, range(4))
    assert len(set(levels)) == 4
    assert driving.load(name, [2]) == [levels[2]]
    with gymnasium.make(f"coevo.environments.driving.gym:{name}", render_mode="rgb_array") as env:
        assert env.reset(seed=2)[0]["remaining"] == levels[2].town.length - 5
        assert env.render().shape == (420, 420, 3)


def test_generator_is_registered_with_rendering():
    with gymnasium.make("coevo.environments.driving.gym:coevo/Driving-v0") as env:
        check_env(env.unwrapped)
        with pytest.raises(coevo.BadInput, match="steer, throttle, brake"):
            env.unwrapped.reset(), env.unwrapped.step((0, 0))


def test_highway_adapter_keeps_to_the_lane_through_the_left_turn(driving):
    [level] = driving.load("intersection-v1", [0])
    with driving.episode(level, False) as env:
        obs, _ = env.reset(seed=0)
        task, seen, over = env._batch._envs[0]._task, [], False
        task.config["spawn_probability"] = 0
        task.road.vehicles[:] = [task.vehicle]
        while not over:
            assert obs in env.observation_space
            seen.append(obs)
            obs, _, *ends, info = env.step(_helpers.drive(obs, 8))
            over = any(ends)
    assert info["is_success"]
    assert task.vehicle.lane_index[1] == "o1"
    assert max(abs(obs["offset"]) for obs in seen) < 1.5
    assert max(obs["curvature"][0] for obs in seen) == pytest.approx(1 / 13, rel=0.05)
    assert max(obs["yaw_rate"] for obs in seen) > 0.4


@pytest.mark.slow
def test_highway_is_evaluated_by_name_and_a_parked_car_does_not_arrive(tmp_path):
    (path := tmp_path / "parked.py").write_text("def act(obs):\n    assert obs['speed'] > -1e-6\n    return 0, 0, 1\n")
    [row] = coevo.evaluate(path, domain="driving", on="intersection-v1", episodes=1, workers=1)
    assert (row["success"], row["faults"]) == (0, 0)


@pytest.mark.parametrize("speed", [1.5, 2.5, 3.5])
def test_highway_car_turns_steadily_at_a_walking_pace(driving, speed):
    """At 15 steps a second the same steering makes it swerve to and fro."""
    [level] = driving.load("intersection-v1", [0])
    with driving.episode(level, False) as env:
        env.reset(seed=0)
        task = env._batch._envs[0]._task
        task.road.vehicles[:] = [task.vehicle]
        task.vehicle.speed = speed
        yaw_rates = [float(env.step((0.1, 0, 0))[0]["yaw_rate"]) for _ in range(8)]
    kinematic = speed * math.tan(0.1 * 0.6) / 2.7
    assert yaw_rates[2:] == pytest.approx([kinematic] * 6, rel=0.05)


def test_deadline_replaces_the_allowances_and_must_leave_the_solver_time(driving):
    assert town("straight(85)", "pedestrian(60, 'left')", "deadline(1, 10)").town.steps == (1 + 100 / 10) / 0.2
    assert town("deadline(9)", "deadline(20)", "straight(85)").town.steps == 20 / 0.2
    hurried = build("level = Level()", "hurry(level, 10)", "level.straight(100)", "return level")
    [level] = driving.admit(hurried, [0]).levels
    slow, quick = (driving.score(f"def act(obs): return drive(obs, {v})", [(0, level)], Play()) for v in (8, 11))
    assert (slow[0].payoff, quick[0].payoff) == (0, 1)
    assert "no solution within" in rejection(driving, hurried.replace("hurry(level, 10)", "level.deadline(5)"))


def test_stored_run_keeps_the_helpers_that_it_searched_with():
    helpers = DomainSpec("driving", scoring=1).load().briefs["environment"].helpers
    assert [helper.__name__ for helper in helpers[1:]] == ["avenue", "curve", "crossroads", "slow_car", "jaywalker"]
