import numpy as np
import pytest
from coevo.environments.levels.batch import replay
from coevo.environments.levels.episodes import Play
from coevo.environments.maze import _rules as rules
from coevo.environments.maze import _solver
from coevo.environments.maze._layout import checked
from coevo.environments.maze._level import Level
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOM, drawn, generator

from coevo import Invalid
from coevo.game.spec import DomainSpec
from coevo.variation.brief import manual_of

START = ["level.set_agent(1, 1)", "level.put(5, 5, 'goal')"]


def test_level_unsolvable_on_one_seed_in_ten_is_rejected_with_that_seed(maze):
    source = generator(*START, "if rng.integers(10) == 0:", "    level.put(4, 5, 'wall'); level.put(5, 4, 'lava')")
    unlucky = next(seed for seed in range(48) if np.random.default_rng(seed).integers(10) == 0)
    with pytest.raises(Invalid, match=f"seed {unlucky}: unsolvable") as rejection:
        maze.admit(source, range(48))
    assert rejection.value.violation > 0


def test_first_seed_that_fails_is_named_whichever_way_a_later_one_fails(maze):
    wall_in = "level.put(4, 5, 'wall'); level.put(5, 4, 'wall')"
    source = generator(*START, wall_in, "if rng.bit_generator.seed_seq.entropy == 1: level._agent = None")
    with pytest.raises(Invalid, match="seed 0: unsolvable"):
        maze.admit(source, [0, 1])


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([">RrG"], id="key behind its door"),
        pytest.param([">rbRRRBG"], id="two keys at once"),
        pytest.param([">~G"], id="lava"),
    ],
)
def test_impossible_level_is_proved_unsolvable(maze, rows):
    with pytest.raises(Invalid, match=r"seed 7: (unsolvable|no solution)"):
        maze.admit(drawn(*rows), [7])


@pytest.mark.parametrize("rows", [["r>.RbBG", "..#####"], [">ooooG"], ["rb.#...", ">.oRB.G"]])
def test_level_that_needs_things_put_down_is_admitted(maze, rows):
    assert len(maze.admit(drawn(*rows), [0]).levels) == 1


def test_level_solvable_only_past_the_step_limit_is_rejected(maze):
    snake = "for x in range(2, 29, 2):\n    for y in range(1, 29): level.put(x, y + x // 2 % 2, 'wall')"
    with pytest.raises(Invalid, match="seed 0: no solution within 465 steps"):
        maze.admit(generator(snake, "level.set_agent(1, 29)", "level.put(29, 1, 'goal')", size="31, 31"), [0])


def test_giving_up_is_not_called_unsolvable(maze, monkeypatch):
    monkeypatch.setattr(_solver, "MAX_ERRANDS", 1)
    with pytest.raises(Invalid, match="gave up") as rejection:
        maze.admit(drawn(">rRG"), [0])
    assert "unsolvable" not in rejection.value.reason


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("import time; level.put(2, 2 + int(time.time()) % 2, 'wall')", "clock"),
        ("import numpy; numpy.datetime64('now')", "clock"),
        ("from datetime import datetime, timedelta; timedelta(1); datetime.now()", "clock"),
        ("import random; level.put(2, random.randint(2, 4), 'wall')", "not deterministic"),
        ("import numpy as np; level.put(2, np.random.randint(2, 5), 'wall')", "not deterministic"),
        ("import numpy as np; level.put(2, np.random.default_rng().integers(2, 5), 'wall')", "not deterministic"),
        ("import os; level.put(2, 2 + os.urandom(1)[0] % 3, 'wall')", "not deterministic"),
        ("Level.n = getattr(Level, 'n', 0) + 1; level.put(2, 2 + Level.n % 2, 'wall')", "not deterministic"),
        ("level.put(7, 2, 'wall')", r"\(7, 2\) is out of range.*line 5"),
        ("level.put(-2, 2, 'wall')", "out of range"),
        ("level.put(0, 2, 'empty')", "outer wall"),
        ("level.put(2, 2, 'dragon')", "unknown kind"),
        ("level = Level(10**6, 10**6)", "size limits"),
        ("level = Level(7, 7)", "no agent"),
        ("level.put(5, 5, 'empty')", "neither a goal nor a target"),
        ("level.put(1, 1, 'lava')", "not empty"),
        ("level.put(5, 5, 'empty'); level.set_target('ball', 'red')", "does not hold"),
        ("level = None", "must return a Level"),
        ("level._cells[0][3] = 1", "hole"),
        ("level._cells[2][2] = 15", "other than through"),
        ("level._agent = (1, 1, 0.5)", "other than through"),
        ("level._agent = (-2, -2, 0)", "out of range"),
        ("level._cells = [[82] * 99] * 99", "size limits"),
        ("while True: pass", "out of time"),
        ("import os; os._exit(3)", "exited with code 3"),
        ("x = bytearray(10**10)", "out of memory"),
    ],
)
def test_broken_generator_is_rejected_with_the_cause(hasty_maze, line, cause):
    with pytest.raises(Invalid, match=cause):
        hasty_maze.admit(generator(*START, line), range(16))


def test_random_module_seeded_from_rng_is_deterministic_enough(maze):
    source = generator(*START, "import random, time", "level.put(2, random.Random(rng.random()).randint(2, 4), 'wall')")
    assert len(set(maze.admit(source, range(16)).levels)) == 3


def test_without_helpers_a_generator_has_only_the_level():
    bare = DomainSpec("maze", helpers=False).load()
    assert len(bare.admit(bare.briefs["environment"].seed, range(4)).levels) == 4
    assert "place_agent" not in manual_of(bare.briefs["environment"])
    with pytest.raises(Invalid, match="place_agent"):
        bare.admit(ROOM, [0])


def winnable(layout):
    """Breadth-first search over single actions, as an oracle."""
    seen = {start := (layout.agent, rules.NOTHING, tuple(layout.cells.ravel().tolist()))}
    for (x, y, direction), held, cells in (queue := [start]):
        ax, ay = x + rules.AHEAD[direction][0], y + rules.AHEAD[direction][1]
        at = ax * layout.size[1] + ay
        if cells[at] & 15 == rules.GOAL:
            return True
        following = [((x, y, (direction + 1) % 4), held, cells)]
        if rules.can_enter(cells[at]) and cells[at] != rules.LAVA:
            following.append(((ax, ay, direction), held, cells))
        for action in (rules.PICKUP, rules.DROP, rules.TOGGLE):
            cell, hand = rules.interact(action, cells[at], held)
            following.append(((x, y, direction), hand, (*cells[:at], cell, *cells[at + 1 :])))
        queue += [state for state in following if state not in seen]
        seen.update(following)
    return False


@settings(max_examples=200)
@given(st.integers(0, 2**32))
def test_solver_agrees_with_exhaustive_search(maze, seed):
    rng, level = np.random.default_rng(seed), Level(8, 4)
    level.set_agent(1, 1)
    level.put(6, 2, "goal")
    for kind in ["wall", "wall", "wall", "door", "door", "key", rng.choice(["key", "ball", "box"])]:
        colour = str(rng.choice(["red", "red", "blue"]))
        level.put(*level.random_empty(rng), kind, colour, "locked", ("key", "blue") if kind == "box" else None)
    layout = checked(level._plain())
    try:
        plan = _solver.solve(layout, layout.max_steps)
    except Invalid as rejection:
        assert "gave up" in rejection.reason or not winnable(layout)
    else:
        assert replay(maze.simulate([layout], Play()), [plan.actions])[0].payoff == 1


def test_key_may_not_be_hidden_among_too_many_boxes(maze):
    def hidden(boxes):
        return generator(
            "level.set_agent(1, 1)",
            "level.put(9, 9, 'goal'); level.put(8, 9, 'wall'); level.put(9, 8, 'door', 'red', 'locked')",
            f"for at in range({boxes - 1}): level.put(1 + at % 6, 5 + at // 6, 'box')",
            "level.put(2, 2, 'box', contains=('key', 'red'))",
            size="11, 11",
        )

    assert maze.admit(hidden(16), [0]).levels
    with pytest.raises(Invalid, match="hidden among 17 boxes"):
        maze.admit(hidden(17), [0])
