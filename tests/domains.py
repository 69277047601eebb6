"""For each domain, the programs that the contract is tested with."""

import re
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support import DOORS, OPENER

import coevo
from coevo.config.experiment import load
from coevo.config.locating import shipped
from coevo.game.spec import DomainSpec

GUIDE = (Path(__file__).parents[1] / "docs/domains.md").read_text()
HOPS = re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1]
HASTY = {"limits.seconds": 2, "limits.memory_mb": 300}


def build(*lines):
    return "def build(rng):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"


@dataclass
class Case:
    template: str  # of a generator, with `rng` in scope at each `pass`
    policy: str  # that mostly wins it
    constant: str  # lines that make every seed's level the same
    vary: str  # lines that make the level depend on `n`, which is from 0 to 1
    unsolvable: str
    too_long: str | None  # lines that make it solvable only past the step limit
    out_of_range: str
    enormous: str | None

    def generator(self, lines="pass"):
        return re.sub(r"^( +)pass$", lambda m: textwrap.indent(lines, m[1]), self.template, flags=re.MULTILINE)


BUG = "def act(obs):\n    return to_goal(obs) if gains(obs, 5) else follow_wall(obs, 'left', 1)\n"
CAREFUL = """\
def act(obs):
    for thing in ("red light", "pedestrian", "lead car", "crossing car"):
        if near(obs, thing, 20):
            return stop_for(obs, thing)
    return drive(obs, 8)
"""
# More cars than one green lets through.
QUEUE = (
    "level.straight(30); level.junction('straight', (4, 15, 7))\n"
    "for at in range(30, 105, 8): level.lead_car(at, 7, 90, trigger=200)"
)
# A point on a line that must get to 1. It is the user's environment in the tests of the gymnasium domain.
LINE = """\
import gymnasium
import numpy as np


class Line(gymnasium.Env):
    def __init__(self, pace=0.1, start=0.3):
        self.pace, self.start = pace, start
        self.observation_space = gymnasium.spaces.Box(-2, 2, (1,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng, self.speed, self.steps = self.np_random, self.pace, 0
        self.x = rng.uniform(0, self.start)
        pass
        return np.array([self.x], np.float32), {}

    def step(self, action):
        self.steps += 1
        self.x = max(-1.0, self.x + (self.speed if action else -self.speed))
        # later
        return np.array([self.x], np.float32), -1.0, bool(self.x >= 1), False, {"x": self.x}
"""
RIGHT = "def act(obs):\n    return 1\n"


def write_line(folder, options="", game="", environment=LINE):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "line.py").write_text(environment)
    (folder / "score.py").write_text("def score(trajectory):\n    return trajectory.observations[-1][0] >= 1\n")
    (folder / "experiment.toml").write_text(
        f'[game]\ndomain = "gymnasium"\n{game}\n'
        f'[game.options]\nenvironment = "line.py"\nscore = "score.py"\nmax_steps = 30\nmin_score = 1\n{options}\n'
    )
    return folder


CASES = {
    "maze": Case(
        DOORS.replace("    return level", "    pass\n    return level"),
        OPENER,
        "level = Level(5, 5); level.set_agent(1, 1); level.put(3, 3, 'goal')",
        "level.put(2, 1 + int(5 * n), 'floor')",
        "for y in range(1, 6): level.put(3, y, 'wall')",
        "level = Level(31, 31); level.set_agent(1, 29); level.put(29, 1, 'goal')\n"
        "for x in range(2, 29, 2):\n    for y in range(1, 29): level.put(x, y + x // 2 % 2, 'wall')",
        "level.put(70, 2, 'wall')",
        "level = Level(10**6, 10**6)",
    ),
    "navigation": Case(
        build(
            "level = Level(9, 7)",
            "level.set_start(1, rng.uniform(1, 6)); level.set_goal(8, rng.uniform(1, 6))",
            "bar(level, rng, 3, 1)",
            "pass",
            "return level",
        ),
        BUG,
        "level = Level(5, 5); level.set_start(1, 1); level.set_goal(4, 4)",
        "level.add_rectangle(0, 0, 0.1 + n / 10, 0.1)",
        "level.add_rectangle(4, 0, 4.01, 7)",
        "level = Level(20, 20); level.set_start(0.5, 0.5); level.set_goal(19.5, 19.5)\n"
        "for x in range(1, 20): level.add_rectangle(x, 1 - x % 2, x + 0.05, 20 - x % 2)",
        "level.add_rectangle(1, 1, 70, 2)",
        "for _ in range(10**9): level.add_rectangle(0, 0, 0.1, 0.1)",
    ),
    "driving": Case(
        build("level = Level()", "jaywalker(level, rng, 20)", "pass", "avenue(level, rng, 1)", "return level"),
        CAREFUL,
        "return Level()",
        "level.straight(1 + n)",
        QUEUE,
        QUEUE,
        "level.pedestrian(5000, 'left')",
        "level.straight(10**9)",
    ),
    "gymnasium": Case(
        LINE,
        RIGHT,
        "self.x = 0.0",
        "self.x = n / 10",
        "self.speed = 0.0",
        "self.speed = 0.01",
        "self.x = 70.0 if rng.random() < 0.5 else 0.0",
        None,
    ),
    "gymnasium parameters": Case(
        build("values = {'pace': rng.uniform(0.08, 0.1)}", "pass", "return values"),
        RIGHT,
        "values = {'start': 0.0}",
        "values['start'] = n",
        "values['pace'] = 0.0",
        "values['pace'] = 0.01",
        "values['pace'] = 70",
        None,
    ),
    "third party": Case(
        build("pits = rng.integers(1, 9, 2).tolist()", "pass", "return pits"),
        "def act(obs):\n    return max(action for action in range(3) if not obs[action])\n",
        "pits = [3]",
        "pits.append(12 + int(15 * n))",
        "pits += [20, 21, 22]",
        None,
        "pits.append(70)",
        None,
    ),
}


def experiment_of(name, folder):
    if name.startswith("gymnasium"):
        options = "parameters = { pace = [0, 1], start = [0, 1] }" * ("parameters" in name)
        write_line(folder, options, 'held_out = ["other.py"]')
        (folder / "other.py").write_text(LINE.replace("class Line", "class Other").replace("0.1", "0.2"))
    elif name == "third party":
        (folder / "hops.py").write_text(HOPS)
        (folder / "experiment.toml").write_text('[game]\ndomain = "hops.py:Hops"\n')
    else:
        shutil.copy(shipped()[name], folder)
    return folder


def game_domain(experiment, set):
    return DomainSpec.of(load(experiment, set).settings, confine=True).load()


def domain_of(experiment, set=None):
    return game_domain(experiment, HASTY | (set or {}))


def rejection(domain, source, seeds=range(16), policies=()):
    try:
        domain.admit(source, seeds, policies)
    except coevo.Invalid as error:
        assert error.violation > 0
        return error.reason
    return "admitted"
