import textwrap

import pytest
from coevo.environments.levels.episodes import Play
from support import ROOM, WALKER, generator

from coevo import Invalid
from coevo.errors import Cause

LINE = generator("level.set_agent(1, 1)", "level.put(rng.bit_generator.seed_seq.entropy + 2, 1, 'goal')", size="9, 3")


def play(maze, source, count=4, levels=LINE, **how):
    return maze.score(source, list(enumerate(maze.admit(levels, range(count)).levels)), Play(**how))


def failing_in_one_episode(code):
    """Walks forward, but runs `code` in the episode whose goal is at x = 4."""
    return f"def act(obs):\n    if obs['image'][4, 1, 0] == 8:\n{textwrap.indent(code, ' ' * 8)}\n    return FORWARD\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (line 3: 1 / 0)"),
        ("return 7", "illegal action 7"),
        ("return -1", "illegal action -1"),
        ("return 2.0", "illegal action 2.0"),
        ("return None", "illegal action None"),
        ("return 'forward'", "illegal action 'forward'"),
        ("raise SystemExit", "SystemExit"),
        ("next(iter([]))", "StopIteration"),
        ("input()", "EOFError"),
        ("act(obs)", "RecursionError"),
        ("x = bytearray(10**10)", "out of memory"),
        ("while True: pass", "out of time"),
        ("while True: print('x' * 10000)", "out of time"),
        ("while True:\n    try:\n        while True: pass\n    except BaseException: pass", "out of time"),
        ("sum(range(10**12))", "out of time"),
        ("import time; time.sleep(1000)", "out of time"),
        ("import signal; signal.setitimer(signal.ITIMER_PROF, 0)\nwhile True: pass", "out of time"),
        ("import os; os._exit(0)", "exited with code 0"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        (
            "import os\nfor fd in range(3, 9):\n    try: os.write(fd, b'\\0\\0\\0\\2A\\x63')\n    except OSError: pass",
            "channel",
        ),
    ],
)
def test_fault_loses_its_own_episode_and_no_other(hasty_maze, code, reason):
    outcomes = play(hasty_maze, failing_in_one_episode(code))
    assert [outcome.payoff for outcome in outcomes] == [1, 1, 0, 1]
    assert reason in outcomes[2].reason
    assert outcomes[2].fault
    assert (outcomes[2].cause is Cause.TIMEOUT) == (reason == "out of time")


@pytest.mark.parametrize(
    ("code", "cause"), [("while True: pass", Cause.TIMEOUT), ("import os; os._exit(0)", Cause.OTHER)]
)
def test_new_candidate_that_hangs_or_crashes_is_invalid_at_once(hasty_maze, code, cause):
    with pytest.raises(Invalid, match=r"out of time|exited") as caught:
        play(hasty_maze, failing_in_one_episode(code), strict=True)
    assert caught.value.cause is cause


def test_globals_last_for_one_episode(maze):
    source = (
        "calls = []\ndef act(obs):\n    calls.append(1)\n    return FORWARD if len(calls) == obs['position'][0] else 99"
    )
    assert [outcome.payoff for outcome in play(maze, source)] == [1, 1, 1, 1]


@pytest.mark.parametrize(
    "source",
    [
        "import random\ndef act(obs): return random.randrange(3)",
        "import random\nrandom.seed()\ndef act(obs): return random.randrange(3)",
        "import numpy as np\nnp.random.seed()\ndef act(obs): return np.random.randint(3)",
        "from random import Random\nown = Random()\ndef act(obs): return own.randrange(3)",
        "import numpy as np\ndef act(obs): return np.random.randint(3)",
        "import numpy.random as r\ndef act(obs): return r.choice(3)",
        "from numpy.random import default_rng\nrng = default_rng()\ndef act(obs): return rng.integers(3)",
    ],
)
def test_episode_has_its_own_seeded_random_stream(maze, source):
    [level] = maze.admit(ROOM, [0]).levels
    together = maze.score(source, [(seed, level) for seed in range(3)], Play())
    assert together == [maze.score(source, [(seed, level)], Play())[0] for seed in range(3)]
    assert len({outcome.actions for outcome in together}) == 3
    assert not any(outcome.fault for outcome in together)


def test_editing_the_observation_changes_nothing(maze):
    source = (
        "def act(obs):\n    action = go_to(obs, 'goal')\n    obs['image'][:] = 8\n    obs.clear()\n    return action"
    )
    assert play(maze, source, levels=ROOM) == play(maze, WALKER, levels=ROOM)


def test_patching_coevo_in_the_child_wins_nothing(maze):
    source = "import sys\nsys.modules['coevo.environments.maze._rules'].GOAL = 1\ndef act(obs): return LEFT"
    assert [(outcome.payoff, outcome.fault) for outcome in play(maze, source)] == [(0, False)] * 4


def test_ordinary_programs_run_under_the_default_limits(maze):
    source = """
from __future__ import annotations
import dataclasses, fractions, scipy.ndimage
@dataclasses.dataclass
class Plan:
    action: int
def act(obs):
    print(scipy.ndimage.label(obs["image"][..., 0] == 1)[1])
    return Plan(FORWARD).action
"""
    assert [outcome.reason for outcome in play(maze, source, count=1)] == [""]
