import pickle
import runpy

import gymnasium
import numpy as np
import pytest
from coevo.environments.levels.episodes import Play
from coevo.environments.maze import _window_helpers as helpers
from coevo.environments.maze._layout import checked
from coevo.environments.maze._level import Level
from coevo.environments.maze._text_layout import read_layout
from domains import game_domain
from hypothesis import given, settings
from hypothesis import strategies as st
from mazes import assert_batch_equals_minigrid, layouts
from scipy.ndimage import label
from support import generator

import coevo
from coevo import BadInput, Invalid

WINDING = """\
>..#...
##.#.#.
...#.#.
.###.#.
.....#G
"""
# It can only leave the room by coming back to where it has been, many times over.
PATIENT = """\
steps = 0

def act(obs):
    global steps
    steps += 1
    return LEFT if steps <= 40 else FORWARD
"""


def windowed(view=5, see_through_walls=True):
    return game_domain("maze-partial", {"game.options.view": view, "game.options.see_through_walls": see_through_walls})


@pytest.fixture(scope="module")
def partial():
    return windowed()


@pytest.fixture(scope="module", params=[(5, True), (5, False), (3, False), (7, False)])
def any_window(request):
    return windowed(*request.param)


@settings(max_examples=25)
@given(levels=st.lists(layouts(targets=False), min_size=1, max_size=3), seed=st.integers(0, 2**32))
def test_view_equals_minigrids_step_for_step(any_window, levels, seed):
    actions = np.random.default_rng(seed).choice(7, (len(levels), 200), p=[0.2, 0.1, 0.3, 0.15, 0.05, 0.2, 0])
    assert_batch_equals_minigrid(any_window, list(enumerate(levels)), lambda episode, step: actions[episode, step])


@pytest.mark.parametrize("side", [26, 27, 28, 30, 59, 62])
def test_view_past_the_edge_shows_walls_and_no_other_episode(partial, side):
    corners = [
        read_layout("\n".join([first.ljust(side, "G"), *["G" * side] * (side - 2), last.rjust(side, "G")]))
        for first, last in ((">", "G"), ("G", "<"), (">", "G"))
    ]
    assert_batch_equals_minigrid(partial, list(enumerate(corners)), lambda _, step: 0 if step < 4 else 2)


def test_view_is_what_minigrid_gives_an_agent(partial):
    theirs = gymnasium.make("MiniGrid-FourRooms-v0", agent_view_size=5, see_through_walls=True)
    ours = partial.environment(None, [0], None, "MiniGrid-FourRooms-v0")
    observation, expected = ours.reset(seed=3)[0], theirs.reset(seed=3)[0]
    assert observation.keys() == {"image", "direction"}
    assert np.array_equal(observation["image"], expected["image"])


def test_nothing_outside_the_view_reaches_the_policys_process(partial):
    def sent(text):
        simulator = partial.simulate([read_layout(text)], Play())
        return pickle.dumps(simulator.observer()), simulator.message()

    near = "#####..\n#####..\n>......\n#####..\n#####.G"
    shifted = "\n".join(["G.......", *(f"#{row}" for row in near.replace("G", ".").split("\n")), "#.#.#.#."])
    assert sent(near) == sent(shifted)


def test_policy_with_memory_is_not_cut_where_one_without_is(partial):
    episodes = [(0, read_layout(">....G"))]
    spinning = "def act(obs):\n    return LEFT\n"
    seed = partial.briefs["policy"].seed
    how = Play(cut_stalls=True)
    assert partial.score(PATIENT, episodes, how.of(PATIENT))[0].payoff == 1
    assert partial.score(spinning, episodes, how.of(spinning))[0].steps < 20
    assert not how.of(seed).cut_stalls


@pytest.mark.parametrize(
    "name", ["perfect-21", "perfect-51", "four-rooms", "crossings", "corridors-15", "corridors-21"]
)
def test_held_out_levels_vary_and_their_goal_can_be_reached(partial, name):
    levels = partial.load(name, range(20))
    assert len(set(levels)) > 10
    for level in levels:
        kinds = level.cells & 15
        regions, count = label(kinds != 2)
        assert regions[level.agent[:2]] == regions[kinds == 8].item()
        assert level.max_steps == 2 * kinds.size
        if name.startswith("perfect"):  # a tree has one edge fewer than it has nodes
            free = kinds != 2
            assert (count, level.size[0]) == (1, int(name[-2:]))
            assert (free[1:] & free[:-1]).sum() + (free[:, 1:] & free[:, :-1]).sum() == free.sum() - 1


def test_wall_follower_solves_perfect_mazes_of_both_sizes(partial):
    episodes = list(enumerate([*partial.load("perfect-21", range(5)), *partial.load("perfect-51", range(2))]))
    assert all(outcome.payoff for outcome in partial.score(partial.baselines["wall-follower"], episodes, Play()))


@settings(max_examples=20)
@given(seed=st.integers(0, 2**32))
def test_memory_counts_the_visits_that_were_really_made(partial, seed):
    rng = np.random.default_rng(seed)
    env = partial.episode(read_layout(WINDING), reference=True)
    observation, _ = env.reset(seed=0)
    task = env.unwrapped
    memory = helpers.Memory()
    visits = {task.agent_pos: 1}
    for _ in range(60):
        here = memory.look(observation)
        for side, step in (("ahead", task.dir_vec), ("right", task.right_vec), ("left", -task.right_vec)):
            place = tuple(task.agent_pos + step)
            is_wall = getattr(task.grid.get(*place), "type", "") == "wall"
            assert helpers.is_open(here, side) != is_wall
            assert helpers.visited(here, side, 2) == (is_wall or visits.get(place, 0) >= 2)
        before = tuple(task.agent_pos)
        observation, *_ = env.step(rng.choice([0, 1, 2, 2]))
        if tuple(task.agent_pos) != before:
            visits[tuple(task.agent_pos)] = visits.get(tuple(task.agent_pos), 0) + 1


@pytest.mark.parametrize(
    ("text", "in_line", "toward"),
    [
        (">...G", ["ahead"], ["ahead"]),
        (">.#.G", [], ["ahead"]),
        (">....G", [], []),
        ("G.^..", ["left"], ["left"]),
        ("..G\n^..", [], ["ahead", "right"]),
    ],
)
def test_helpers_see_the_goal_where_it_is(partial, text, in_line, toward):
    here = helpers.Memory().look(partial.episode(read_layout(text), reference=True).reset(seed=0)[0])
    sides = ("ahead", "left", "right")
    assert [side for side in sides if helpers.goal_in_line(here, side)] == in_line
    assert [side for side in sides if helpers.goal_toward(here, side)] == toward


def test_wall_builders_leave_every_level_solvable(partial):
    lines = [
        "place_agent(level, rng)",
        "place_goal(level, rng)",
        "split(level, rng, 4)",
        "add_walls(level, rng, 30, 5)",
    ]
    source = "def build(rng):\n    level = Level(13, 13)\n    " + "\n    ".join(lines) + "\n    return level\n"
    levels = partial.admit(source, range(20)).levels
    assert all(label(level.cells & 15 != 2)[1] == 1 for level in levels)
    assert min((level.cells[1:-1, 1:-1] & 15 == 2).sum() for level in levels) > 20
    assert {level.max_steps for level in levels} == {2 * 13 * 13}


def test_level_with_a_target_is_refused(partial):
    level = Level(5, 5)
    level.set_agent(1, 1)
    level.put(2, 2, "key", "red")
    level.set_target("key", "red")
    assert checked(level._plain()).target
    with pytest.raises(Invalid, match="not told of a target"):
        partial.check_level(level._plain())
    with pytest.raises(BadInput, match="not told of a target"):
        partial.load("MiniGrid-KeyCorridorS3R1-v0", [0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"view": 4}, "odd number"),
        ({"view": 5.0}, "odd number"),
        ({"view": 5, "see_through_walls": "no"}, "true or false"),
        ({"see_through_walls": False}, "needs game.options.view"),
        ({"veiw": 5}, "did you mean"),
    ],
)
def test_options_are_checked(options, cause):
    with pytest.raises(BadInput, match=cause):
        game_domain("maze", {"game.options": options})


@pytest.mark.parametrize("save", [str.encode, lambda text: b"\xef\xbb\xbf\r\n" + text.replace("\n", " \r\n").encode()])
@pytest.mark.parametrize("reference", [False, True])
def test_text_layout_is_played_with_its_steps_beside_the_wall_follower(tmp_path, save, reference):
    (tmp_path / "winding.txt").write_bytes(save(WINDING))
    (tmp_path / "still.py").write_text("def act(obs):\n    return LEFT\n")
    on = tmp_path / "winding.txt"
    rows = coevo.evaluate(tmp_path / "still.py", domain="maze-partial", on=on, episodes=2, reference=reference)
    assert [(row["policy"], row["success"]) for row in rows] == [("still.py", 0), ("wall-follower", 1)]
    assert [row["mean_steps"] for row in rows] == [2 * 9 * 7, 22 + 7]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "0 agents"),
        (">.\n.>\nG.", "2 agents"),
        (">.\n..", "no goal"),
        (">.\n..G", "row 2 has 3 cells"),
        (">.\nxG", "row 2 has 'x'"),
        (">.G\n\n...", "row 2 has 0 cells"),
        (">G" + "." * 200, "up to 125 cells a side"),
    ],
)
def test_faulty_layout_is_refused_with_the_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        read_layout(text)


def test_users_level_needs_no_proof_and_has_its_own_step_limit(maze, tmp_path):
    shut_in = generator(
        "level.set_agent(1, 1)", "level.put(5, 5, 'goal')", "level.put(1, 2, 'wall')", "level.put(2, 1, 'wall')"
    )
    source = shut_in.replace("    return level", "    level.max_steps = 999\n    return level")
    (tmp_path / "theirs.py").write_text(source)
    (tmp_path / "still.py").write_text("def act(obs):\n    return LEFT\n")
    [row] = coevo.evaluate(tmp_path / "still.py", on=tmp_path / "theirs.py", episodes=1, quiet=True)
    assert (row["success"], row["steps"]) == (0, 999)
    with pytest.raises(Invalid, match="the game sets the step limit"):
        maze.admit(source, [0])
    with pytest.raises(Invalid, match="max_steps must be a whole number"):
        maze.brought("theirs.py", source.replace("999", "10**9"), [0])


def test_run_is_exported_and_plays_minigrid_as_it_was_evaluated(tmp_path):
    (tmp_path / "seed.py").write_text(windowed().baselines["wall-follower"])
    changes = {"game.rounds": 0, "game.held_out_episodes": 0, "game.policy.seed": str(tmp_path / "seed.py")}
    run = coevo.run("maze-partial", set=changes, out=tmp_path / "run", quiet=True)
    name = "MiniGrid-SimpleCrossingS9N2-v0"
    row, *_ = run.evaluate(on=name, episodes=3, quiet=True)
    coevo.export(run, out=tmp_path / "meta_policy.py")
    exported = runpy.run_path(str(tmp_path / "meta_policy.py"))
    env = gymnasium.make(name)
    steps = 0
    for seed in range(3):
        env.reset(seed=seed)
        exported["reset"](seed)
        while not any(env.step(exported["act"](env))[2:4]):
            pass
        steps += env.unwrapped.step_count
    assert (row["success"], row["steps"]) == (1, steps)
