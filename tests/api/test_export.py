import json
import subprocess
import sys

import pytest
from PIL import Image
from support import OPENER, SMALL, ScriptedServer

import coevo


def test_exported_files_can_be_solved_and_evaluated_again(small_run, tmp_path):
    coevo.export(small_run, out=tmp_path)
    game, solution = small_run.game, coevo.solve(tmp_path / "payoff.csv")
    weights = solution.pop("policy_weights")  # `solve` shares those of identical rows
    assert {key: game[key] for key in solution} == solution
    assert weights @ small_run.payoff == pytest.approx(game["policy_weights"] @ small_run.payoff)
    options = {"on": tmp_path / "environment-seed.py", "episodes": 5}
    [row] = coevo.evaluate(tmp_path / f"{game['policies'][-1]}.py", **options)
    assert row | {"policy": "newest"} == small_run.evaluate(**options)[1]


def test_export_does_not_overwrite_other_work(small_run, tmp_path):
    (mine := tmp_path / "mine.py").write_text("precious")
    with pytest.raises(coevo.BadInput, match="already exists"):
        coevo.export(small_run, program="policy-seed", out=mine)
    assert mine.read_text() == "precious"


# It stumbles at random, keeps count of its steps, and holds what could end a string.
STUMBLER = (
    OPENER.replace("def act", "def good")
    + """
import random
import numpy as np
odd, steps = ["'''", '\"\"\"', "\\\\", "$seed é"], []

def act(obs):
    steps.append(obs)
    return good(obs) if len(steps) < 40 and random.random() + np.random.rand() < 1.2 else LEFT
"""
)
LOOP = """
import json, sys
sys.modules.update(dict.fromkeys(["coevo", "scipy", "gymnasium", "minigrid"]))
import meta
meta.reset(0)
del sys.modules["gymnasium"], sys.modules["minigrid"]
import gymnasium, minigrid
env, wins, steps, drawn = gymnasium.make(sys.argv[1]), 0, 0, set()
for seed in range(20):
    env.reset(seed=seed)
    drawn.add(meta.reset(seed))
    over = False
    while not over:
        _, reward, terminated, truncated, _ = env.step(meta.act(env))
        over, steps = terminated or truncated, steps + 1
    wins += reward > 0
print(json.dumps([wins / 20, steps, len(drawn)]))
"""


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    (folder / "stumbler.py").write_text(STUMBLER)
    settings = {"game.policy.seed": folder / "stumbler.py", "game.solver": "uniform", "game.policy.archive": "first"}
    with ScriptedServer() as server:
        run = coevo.run("maze", folder / "run", model="m", base_url=server.url, set=SMALL | settings, quiet=True)
    return run, *coevo.export(run, out=folder / "meta.py")


@pytest.mark.parametrize("task", ["MiniGrid-DoorKey-5x5-v0", "MiniGrid-KeyCorridorS3R1-v0"])
def test_exported_meta_policy_plays_the_same_episodes_without_coevo(mixed, task):
    run, path = mixed
    result = subprocess.run([sys.executable, "-c", LOOP, task], cwd=path.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    meta = run.evaluate(on=task, episodes=20, quiet=True)[0]
    assert json.loads(result.stdout.splitlines()[-1]) == [meta["success"], meta["steps"], 2]


@pytest.mark.slow
def test_exported_meta_policy_is_itself_a_policy_and_can_be_watched(mixed, tmp_path):
    options = {"on": ["MiniGrid-Empty-5x5-v0", "MiniGrid-DoorKey-8x8-v0"], "episodes": 8, "quiet": True}
    rows = coevo.evaluate(mixed[1], gif=tmp_path / "each", **options)
    assert [(row["faults"], row["success"] > 0) for row in rows] == [(0, True)] * 2
    frames = [Image.open(row["gif"]).n_frames for row in rows]
    coevo.evaluate(mixed[1], gif=tmp_path / "all.gif", **options)
    assert Image.open(tmp_path / "all.gif").n_frames == sum(frames) > 8
