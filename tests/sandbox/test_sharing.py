"""Episodes share nothing, wherever a policy keeps its state."""

import subprocess
import sys

import pytest
from coevo.environments.levels.episodes import Play
from support import ROOM, SMALL, WALKER, cli

import coevo

EMPTY = "MiniGrid-Empty-Random-6x6-v0"
COUNTING = "{0}\ndef act(obs):\n    {1}\n    return go_to(obs, 'goal') if {2} < 40 else LEFT\n"
ON_A_MODULE = COUNTING.format("import math", "math.t = getattr(math, 't', 0) + 1", "math.t")
PLACES = {
    "module": ON_A_MODULE,
    "helper": COUNTING.format("", "go_to.t = getattr(go_to, 't', 0) + 1", "go_to.t"),
    "constant": COUNTING.format("", "setattr(LEFT, 't', getattr(LEFT, 't', 0) + 1)", "LEFT.t"),
    "class": COUNTING.format("from collections import Counter as C", "C.t = getattr(C, 't', 0) + 1", "C.t"),
    "container": COUNTING.format("from numpy import typecodes as d", "d['t'] = d.get('t', 0) + 1", "d['t']"),
    "variable": COUNTING.format("import os", "os.environ['T'] = os.getenv('T', '') + '.'", "len(os.getenv('T'))"),
    "setting": COUNTING.format(
        "import numpy as np", "np.setbufsize(np.getbufsize() + 16)", "np.getbufsize() / 16 - 512"
    ),
    "reflection": COUNTING.format("d = go_to.__globals__", "d['t'] = d.get('t', 0) + 1", "d['t']"),
    "self": COUNTING.format(
        "class A:\n    def add(self): self.t = getattr(self, 't', 0) + 1", "A.add(go_to)", "go_to.t"
    ),
    "shadow": COUNTING.format("", "self = go_to; self.t = getattr(self, 't', 0) + 1", "self.t"),
}
ORDINARY = """
import heapq, math, random
import numpy as np
from collections import deque
from dataclasses import dataclass, field

@dataclass
class Memory:
    seen: set = field(default_factory=set)

    def _note(self, place):
        self.last = place

    def note(self, place):
        self._note(place)

memory = Memory()

def act(obs):
    act.steps = getattr(act, "steps", 0) + 1
    memory.note(obs["position"])
    memory.norm = np.linalg.norm(obs["position"]) * math.pi + random.random()
    return go_to(obs, "goal")
"""
PLAIN_LOOP = f"""
import gymnasium, minigrid, meta
env, wins = gymnasium.make({EMPTY!r}), 0
for seed in range(20):
    env.reset(seed=seed), meta.reset(seed)
    while not any((step := env.step(meta.act(env)))[2:4]):
        pass
    wins += step[1] > 0
print(wins / 20)
"""


@pytest.mark.parametrize("place", PLACES)
def test_state_that_one_episode_keeps_reaches_no_other(maze, place):
    episodes = list(enumerate(maze.admit(ROOM, range(12)).levels))
    assert maze.score(PLACES[place], episodes, Play()) == maze.score(WALKER, episodes, Play())


def test_ordinary_policy_with_memory_plays_all_its_episodes_in_one_process(maze, monkeypatch):
    episodes, started, start = list(enumerate(maze.admit(ROOM, range(12)).levels)), [], maze.sandbox.start
    monkeypatch.setattr(maze.sandbox, "start", lambda *arguments: started.append(1) or start(*arguments))
    assert ([outcome.payoff for outcome in maze.score(ORDINARY, episodes, Play())], started) == ([1] * 12, [1])


def test_episodes_do_not_share_the_memory_limit(hasty_maze):
    episodes = list(enumerate(hasty_maze.admit(ROOM, range(6)).levels))
    outcomes = hasty_maze.score(f"import numpy\nTABLE = numpy.zeros(10**7)\n{WALKER}", episodes, Play())
    assert [outcome.payoff for outcome in outcomes] == [1] * 6


def test_one_score_three_ways(tmp_path):
    (policy := tmp_path / "policy.py").write_text(ON_A_MODULE)
    options = {"on": EMPTY, "episodes": 20, "workers": 1, "quiet": True}
    scores = [coevo.evaluate(policy, reference=reference, **options)[0]["success"] for reference in (False, True)]
    run = coevo.run("maze", tmp_path / "run", set=SMALL | {"game.rounds": 0, "game.policy.seed": policy}, quiet=True)
    [exported] = coevo.export(run, out=tmp_path / "meta.py")
    loop = subprocess.run([sys.executable, "-c", PLAIN_LOOP], cwd=tmp_path, capture_output=True, text=True, check=True)
    scores += [float(loop.stdout.split()[-1]), coevo.evaluate(exported, **options)[0]["success"]]
    assert scores == [1] * 4


def test_slow_planner_that_the_user_brings_has_its_true_success(tmp_path):
    thinking = "import time\ndef act(obs):\n    end = time.process_time() + 0.4\n"
    thinking += "    while time.process_time() < end: pass\n    return go_to(obs, 'goal')\n"
    (policy := tmp_path / "policy.py").write_text(thinking)
    options = {"on": "MiniGrid-Empty-5x5-v0", "episodes": 1, "workers": 1, "quiet": True}
    assert coevo.evaluate(policy, **options)[0]["success"] == 1
    assert "out of time" in coevo.evaluate(policy, set={"limits.seconds": 1}, **options)[0]["first_fault"]


@pytest.mark.slow
def test_policy_that_the_user_brings_is_still_stopped_if_it_hangs(tmp_path):
    (policy := tmp_path / "policy.py").write_text("def act(obs):\n    while True: pass\n")
    assert "out of time" in coevo.evaluate(policy, on=EMPTY, episodes=1, workers=1, quiet=True)[0]["first_fault"]


@pytest.mark.parametrize(
    "source",
    ["def policy(obs):\n    act = 2\n    return act\n", "class Policy:\n    def act(self, obs): return 2\n", "act = 2"],
)
def test_file_with_no_act_is_bad_input(tmp_path, source):
    (tmp_path / "policy.py").write_text(source)
    result = cli("evaluate", tmp_path / "policy.py", "--on", EMPTY, "--episodes=2", "--workers=1")
    assert (result.returncode, "defines no function" in result.stderr) == (2, True)


def test_policy_with_memory_is_not_cut_for_standing_still(tmp_path):
    waiting = (
        "SEEN = []\ndef act(obs):\n    SEEN.append(1)\n    return go_to(obs, 'goal') if len(SEEN) > 12 else DONE\n"
    )
    (policy := tmp_path / "policy.py").write_text(waiting)
    settings = SMALL | {"game.policy.seed": policy, "game.cut_stalls": True, "game.environment.archive": "best"}
    run = coevo.run("maze", tmp_path / "run", set=settings, quiet=True)
    assert run.program("policy-seed")["objectives"]["mean_payoff"] >= 0.5
