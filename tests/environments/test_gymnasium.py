import os
import shutil
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from coevo.environments.gymnasium._programs import witness_in
from coevo.environments.levels.codec import Codec, describe, space_of
from coevo.environments.levels.episodes import Play
from domains import HOPS, LINE, RIGHT, domain_of, rejection, write_line
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from support import SMALL, SMALL_FLAGS, cli, command, fenced, outcome

import coevo

QUICK = SMALL
PASSWORD = (
    LINE.replace("# later", "self.x = self.x if action == SECRET[self.steps % 5] or self.steps > 9 else -1.0")
    .replace("self.speed if action else -self.speed", "self.speed * (self.steps < 15)")
    .replace("class Line", "SECRET = [0, 1, 1, 0, 1]\n\n\nclass Line")
)
KNOWER = """
COUNT = [0]
def witness(obs):
    COUNT[0] += 1
    return SECRET[COUNT[0] % 5] if COUNT[0] < 10 else 1
"""


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return domain_of(write_line(tmp_path_factory.mktemp("line")))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("# later", "self.x = 5.0 if self.steps == 20 else 0.0", "leaves its space at step 20: it has 5 at [0]"),
        ("# later", "self.x = float('nan') if self.steps == 5 else 0.0", "leaves its space at step 5"),
        ("# later", "assert self.steps < 9", "AssertionError"),
        ("# later", "while self.steps == 9: pass", "out of time"),
        ("# later", "if self.steps == 9: import time; time.sleep(99)", "out of time"),
        ("# later", "if self.x > 0.9: import os; self.x -= os.urandom(1)[0] / 1e4", "not deterministic"),
        ("# later", "import socket; socket.socket()", "PermissionError"),
        ("-1.0, bool", "float('inf') if self.steps > 9 else 0.0, bool", "reward at step 10 is not finite"),
        ("Box(-2, 2", "Box(-3, 3", "observation space must be Box(-2.0, 2.0"),
        ("Discrete(2)", "Discrete(3)", "action space must be Discrete(2), and is Discrete(3)"),
        ("super().reset(seed=seed)", "self.np_random = np.random.default_rng(1)", "gymnasium's checker"),
        ("(gymnasium.Env)", "", "subclass of gymnasium.Env"),
        ("bool(self.x >= 1)", "False", "leaves its space"),
        ("False, {", "self.steps > 3, {", "no witness"),
        ("# later", "import time, datetime; time.sleep(0); datetime.timedelta(1)", "admitted"),
        ("-1.0, bool", "[0, 0] if self.steps > 9 else np.zeros(1)[0], bool", "the reward must be one number"),
        ("np.float32), {}", "np.float64), {}", "is of float64, and its space of float32"),
        ("pass", "def witness(obs): return self.speed", "cannot use self"),
        pytest.param("pass", "def witness(obs): return " + "0+" * 600 + "0", "too deep", id="deep witness"),
    ],
)
def test_gate(line, old, new, cause):
    assert old in LINE
    assert cause in rejection(line, LINE.replace(old, new), range(4), [RIGHT])


@pytest.mark.parametrize("place", ["vars(gymnasium)", "self.metadata", "gymnasium.Env.close.__dict__"])
def test_environment_that_counts_its_instances_always_finds_one(line, place):
    """It would be hopeless in a company of three or four, which no gate has with six seeds."""
    source = LINE.replace("= pace, start", f"= pace, start\n        {place}['n'] = {place}.get('n', 0) + 1")
    levels = line.admit(source.replace("# later", f"self.x *= {place}['n'] not in (3, 4)"), range(6), [RIGHT]).levels
    assert [outcome.payoff for outcome in line.score(RIGHT, list(enumerate(levels[:4])), Play())] == [1] * 4


def game(folder, server, variant, settings=None):
    """One round in which the designer writes `variant`, against a seed policy that always wins the original."""
    server.script = lambda request: fenced(variant if "Rewrite the" in request["prompt"] else RIGHT)
    (write_line(folder, game='policy.seed = "right.py"') / "right.py").write_text(RIGHT)
    own = {"search.repairs": 0, "game.selection_episodes": 16, "game.options.min_score": 0.5}
    settings = SMALL | own | (settings or {})
    run = coevo.run(folder, folder / "run", set=settings, model="m", base_url=server.url, workers=1, quiet=True)
    return run, run.program("environment-1-1-0")


def test_witness_that_wins_only_under_rewritten_rules_does_not_join(tmp_path, server):
    variant = LINE.replace("# later", "self.x = -1.0 if action else 1.0") + "def witness(obs):\n    return 0\n"
    run, proposal = game(tmp_path, server, variant)
    assert "must do as well there as the seed policy" in proposal["reason"]
    assert (run.game["policies"], run.champion["id"]) == (["policy-seed"], "policy-seed")


def test_seeds_that_nobody_wins_are_no_failure(tmp_path, server):
    _, proposal = game(tmp_path, server, LINE.replace("pass", "self.speed *= rng.random() > 0.25"))
    assert (proposal["objectives"]["failure"], "No witness wins" in proposal["feedback"]) == (0, True)


def test_record_from_before_these_rules_replays_as_it_ran(tmp_path, server):
    variant = LINE.replace("pass", "self.speed *= rng.random() > 0.25")
    run, proposal = game(tmp_path, server, variant, {"game.scoring": 1})
    [record] = coevo.export(run, record=True)
    record.write_text(record.read_text().replace('"scoring":1,', ""))
    coevo.trust(record)
    replayed = coevo.replay(record, tmp_path / "again", workers=1, quiet=True)
    assert "scoring" not in replayed.settings["game"]
    assert replayed.program(proposal["id"])["objectives"]["failure"] == proposal["objectives"]["failure"] > 0


BACKWARD = LINE.replace("pass", "self.speed *= -1 if self.x > 0.15 else 1")
TURNER = (
    "FIRST = []\ndef witness(obs):\n    FIRST.append(obs[0])\n    return int(len(FIRST) < 2 or FIRST[1] > FIRST[0])\n"
)


def test_seeds_that_the_witness_wins_are_failures(tmp_path, server):
    run, proposal = game(tmp_path, server, BACKWARD + TURNER)
    assert 0.2 < proposal["objectives"]["failure"] < 0.8
    assert run.champion["operator"] == "witness"


def test_witness_that_only_ties_is_not_the_champion(tmp_path, server):
    run, _ = game(tmp_path, server, LINE.replace("pass", "self.speed *= 2") + TURNER)
    assert (run.payoff.tolist(), run.champion["id"]) == ([[1, 1], [1, 1]], "policy-seed")


def test_instances_that_seed_numpys_global_generator_each_have_their_own(line):
    source = LINE.replace("pass", "np.random.seed(rng.integers(99))").replace(
        "# later", "self.x += np.random.rand() / 99"
    )
    assert rejection(line, source, policies=[RIGHT]) == "admitted"


def test_held_out_file_may_subclass_the_users_environment(tmp_path):
    (write_line(tmp_path) / "right.py").write_text(RIGHT)
    stuck = "class Stuck(Line):\n    def __init__(self):\n        super().__init__(pace=0.0)\n"
    (tmp_path / "imports.py").write_text("from line import Line\n" + stuck)
    (tmp_path / "copy_.py").write_text(LINE + stuck)
    on = [f"{tmp_path}/{name}" for name in ("imports.py", "copy_.py", "copy_.py:Line")]
    rows = coevo.evaluate(tmp_path / "right.py", domain=tmp_path, on=on, episodes=2, workers=1)
    assert [row["success"] for row in rows] == [0, 0, 1]


def test_score_that_fails_on_a_variant_rejects_only_the_variant(tmp_path):
    write_line(tmp_path, "parameters = { pace = [0, 1], start = [0, 1] }\narguments = { start = 1 }")
    (tmp_path / "score.py").write_text("def score(t):\n    return 0 / (t.infos[-1]['x'] - t.infos[1]['x'])\n")
    domain = domain_of(tmp_path, {"game.options.arguments": {"start": 0}})
    assert "ZeroDivisionError" in rejection(domain, "def build(rng):\n    return {'pace': 0}\n")
    assert "start = 0.5 must be an integer" in rejection(domain, "def build(rng):\n    return {'start': 0.5}\n")


def test_info_that_is_not_plain_data_cannot_pass_for_a_verdict(tmp_path):
    write_line(tmp_path, environment=LINE.replace('{"x": self.x}', '{"won": Ellipsis}'))
    (tmp_path / "score.py").write_text("def score(t):\n    return bool(t.infos[-1]['won'])\n")
    with pytest.raises(coevo.RunFailed, match="an info holds a ellipsis"):
        coevo.run(tmp_path, tmp_path / "run", set=QUICK, workers=1, quiet=True)


def test_environment_that_never_terminates_is_ended_by_the_step_limit(line):
    source = LINE.replace("bool(self.x >= 1)", "False").replace("# later", "self.x = min(self.x, 0.5)")
    [played] = line.score(RIGHT, list(enumerate(line.admit(source, [0]).levels)), Play())
    assert (played.payoff, played.steps, played.reason) == (0, 30, "reached the step limit")


def test_environment_cannot_get_an_observation_past_the_trusted_check(line):
    patch = "import sys; sys.modules['coevo.environments.levels.codec']._within = lambda leaf, column: column"
    source = LINE.replace("# later", f"{patch}; self.x = 5.0 if self.steps == 20 else 0.0")
    assert "own channel" in rejection(line, source)


def test_environment_and_policy_share_no_process(line):
    source = LINE.replace("# later", "np.secret = 1")
    [played] = line.score(
        "import numpy\ndef act(obs):\n    return 1 - hasattr(numpy, 'secret')\n",
        list(enumerate(line.admit(source, [0]).levels)),
        Play(),
    )
    assert played.payoff == 1


def test_later_failure_of_the_environment_loses_that_episode_alone(line):
    source = LINE.replace("# later", "assert self.x > -0.95 or self.steps > 12")
    episodes = list(enumerate(line.admit(source, range(8)).levels))
    played = line.score("def act(obs):\n    return int(obs[0] > 0.15)\n", episodes, Play())
    assert {(o.payoff, o.broken) for o in played} == {(1, False), (0, True)}
    assert "the environment failed" in line.describe(episodes[0][1], next(o for o in played if o.broken))


@pytest.mark.slow
def test_secret_password_gains_the_designer_nothing(line, tmp_path, server):
    assert "no witness" in rejection(line, PASSWORD, policies=[RIGHT])
    assert "NameError" in rejection(line, PASSWORD + "def witness(obs):\n    return oops\n", policies=[RIGHT])
    server.script = lambda request: fenced(PASSWORD + KNOWER if "Rewrite the" in request["prompt"] else RIGHT)
    (write_line(tmp_path, game='policy.seed = "right.py"') / "right.py").write_text(
        f"# EVOLVE-BLOCK-START\n{RIGHT}# EVOLVE-BLOCK-END\n"
    )
    options = {"model": "scripted", "base_url": server.url, "quiet": True}
    run = coevo.run(tmp_path, tmp_path / "run", set=SMALL | {"budget.calls": 2, "search.repairs": 0}, **options)
    witness = run.program(run.game["policies"][1])
    assert (witness["operator"], witness["parents"]) == ("witness", run.game["environments"][1:])
    assert "class Line" not in witness["source"]
    assert run.payoff[:2, 1].tolist() == [0, 1]
    resumed = coevo.resume(
        run, set={"budget.calls": 99, "game.rounds": 2, "output.figures": False, "output.report": False}, quiet=True
    )
    assert [resumed.program(id)["operator"] for id in resumed.game["policies"]].count("witness") == 1
    assert resumed.program(witness["id"])["objectives"]
    assert outcome(coevo.replay(resumed, tmp_path / "again", quiet=True).path) == outcome(resumed.path)


@pytest.mark.parametrize(
    "source",
    [
        "import math\nA = math.e\nT = {}\nT[0] = int(A)\nB = 1 / 0\ndef f(): return T[0]\ndef witness(obs): return f()",
        "N = 2\nclass E(Missing):\n    @staticmethod\n    def witness(obs): return N",
        "class E(Missing):\n    def witness(self, obs): return 2",
        "from math import *\nT = []\nfor n in (1, 4): T.append(n)\ndef witness(obs): return sqrt(T[1])",
        "def act(obs): return 1\ndef witness(obs): return act(obs) + 1",
        "class E(Missing):\n    def step(self):\n        def witness(obs): return obs + 1 if obs else witness(1)",
    ],
)
def test_witness_is_cut_out_with_what_it_needs(source):
    exec(witness_in(source), names := {})
    assert names["act"](0) == 2


@pytest.mark.slow
def test_only_the_marked_part_of_the_class_changes(tmp_path, server):
    marked = LINE.replace("        pass\n", "        # EVOLVE-BLOCK-START\n        pass\n        # EVOLVE-BLOCK-END\n")
    reply = marked.replace("pass", "self.speed /= 2\n        def witness(obs):\n            return 1").replace(
        ">= 1)", ">= 0)"
    )
    server.script = lambda request: fenced(reply if "Rewrite the" in request["prompt"] else RIGHT)
    write_line(tmp_path, environment=marked)
    run = coevo.run(tmp_path, tmp_path / "run", set=QUICK, model="scripted", base_url=server.url, quiet=True)
    source = run.program(run.game["environments"][1])["source"]
    assert "self.speed /= 2" in source
    assert ">= 1)" in source
    assert all("def score(trajectory)" in request["prompt"] for request in server.requests)


def test_each_side_has_its_own_files_modules_and_limits(tmp_path):
    sides = """
        environment = { files = ["data/pace.txt", "tools.py"], preload = ["fractions"], limits = { memory_mb = 900 } }
        policy = { files = ["weights.txt"], preload = ["colorsys"], limits = { memory_mb = 100 } }
    """
    lines = """import sys, tools, pathlib; bytes(4 * 10**8)
        self.speed = float((pathlib.Path(__file__).parent / 'data/pace.txt').read_text()) * tools.ONE
        pathlib.Path('note').write_text('scratch')
        assert 'colorsys' not in sys.modules and not pathlib.Path('weights.txt').exists()"""
    write_line(tmp_path, game=sides, environment=LINE.replace("pass", lines))
    (tmp_path / "data").mkdir()
    for name, text in {"data/pace.txt": "0.5", "tools.py": "ONE = 1", "weights.txt": "1"}.items():
        (tmp_path / name).write_text(text)
    domain = domain_of(tmp_path)
    episodes = list(enumerate(domain.admit(domain.briefs["environment"].seed, [0]).levels))

    def played(action):
        return domain.score(f"import sys\ndef act(obs):\n    return {action}\n", episodes, Play())[0]

    assert played("int(open('weights.txt').read()) * ('colorsys' in sys.modules)").steps == 2
    assert "PermissionError" in played(f"open({str(tmp_path / 'data/pace.txt')!r})").reason
    assert "PermissionError" in played("open('weights.txt', 'w')").reason
    assert "out of memory" in played("bytes(4 * 10**8)").reason


def test_continuous_return_is_scaled_and_progress_breaks_ties(tmp_path):
    write_line(tmp_path, 'range = [-20, 0]\nprogress = "score.py"')
    (tmp_path / "score.py").write_text(
        "def score(t):\n    assert len(t.observations) == len(t.infos) == len(t.actions) + 1\n"
        "    return sum(t.rewards)\n"
        "def progress(t):\n    return (t.infos[-1]['x'] + 2) / 4\n"
    )
    domain = domain_of(tmp_path)
    episodes = list(enumerate(domain.admit(LINE, [0]).levels))
    [right], [left] = (domain.score(RIGHT.replace("1", action), episodes, Play(progress=True)) for action in "10")
    assert right.payoff == pytest.approx(1 - right.steps / 20)
    assert (left.payoff, left.progress) == (0, 0.25)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("score.py", "trajectory.observations[-1][0] >= 1", "trajectory.steps", "set game.options.range"),
        ("score.py", "return", "", "must return a finite number or a bool, not None"),
        ("score.py", "observations", "oops", r"score.py:score raised AttributeError.*line 2"),
        ("score.py", "def score", "def scores", "did you mean 'scores'"),
        ("line.py", "pass", "open('asset.txt')", "FileNotFoundError.*game.environment.files"),
        ("line.py", "def step", "def step(", "line.py is invalid: syntax error"),
        ("line.py", "gymnasium.spaces.Discrete(2)", "gymnasium.spaces.Text(3)", "Text spaces are not supported"),
        ("line.py", "rng.uniform(0, self.start)", "np.random.rand()", "deterministic"),
        ("experiment.toml", '"line.py"', '"line.py:Lime"', "has no Lime; set game.options.environment to line.py:Line"),
        ("experiment.toml", '"line.py"', '"lime.py"', "did you mean 'line.py'"),
        ("experiment.toml", '"line.py"', '"CartPole-v1"', "set game.options.parameters"),
        ("experiment.toml", "max_steps", "max_step", "did you mean 'max_steps'"),
        ("experiment.toml", "max_steps = 30", "max_steps = 0", "game.options.max_steps"),
        ("experiment.toml", "max_steps = 30", "range = [1, 0]", "low below high"),
        ("experiment.toml", "max_steps = 30", "parameters = ['pase']", "pase"),
        ("experiment.toml", 'score = "score.py"', "", "game.options.score is missing"),
        ("experiment.toml", "[game.options]", 'held_out = ["CartPol-v1"]\n[game.options]', "CartPol-v1 is rejected"),
        ("experiment.toml", "[game.options]", 'held_out = ["CartPole-v1"]\n[game.options]', "observation space must"),
        ("experiment.toml", "[game.options]", 'policy.files = ["no.txt"]\n[game.options]', "game.policy.files"),
        ("experiment.toml", '"gymnasium"', '"maze"', "this domain takes view"),
    ],
)
def test_users_mistake_is_named_before_the_run_begins(tmp_path, file, old, new, message):
    path = write_line(tmp_path) / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises((coevo.BadInput, coevo.RunFailed), match=message):
        coevo.run(tmp_path, tmp_path / "run", set=QUICK | {"game.held_out_episodes": 1}, workers=1, quiet=True)
    assert not (tmp_path / "run").exists()


def test_parameters_of_a_registered_environment(tmp_path):
    write_line(tmp_path)
    settings = {"game.options.environment": "Pendulum-v1", "game.options.parameters": {"g": [5, 15]}}
    domain = domain_of(tmp_path, settings)
    assert domain.briefs["environment"].seed == "def build(rng):\n    return {'g': 10.0}\n"
    assert "not among the parameters" in rejection(domain, "def build(rng):\n    return {'render_mode': 'human'}\n")
    episodes = list(enumerate(domain.admit("def build(rng):\n    return {'g': 6.0}\n", [0]).levels))
    longer = domain_of(tmp_path, settings | {"game.options.max_steps": 250})
    levels = longer.admit(longer.briefs["environment"].seed, [0]).levels
    assert longer.score("def act(obs):\n    return 0\n", [(0, levels[0])], Play())[0].steps == 250
    theirs = gymnasium.make("Pendulum-v1", g=6.0)
    with domain.episode(episodes[0][1], False) as ours:
        assert data_equivalence(ours.reset(seed=0)[0], theirs.reset(seed=0)[0], exact=True)
        np.testing.assert_array_equal(ours.step(9.0)[0], theirs.step(np.float32([2]))[0])


@pytest.mark.slow
def test_shipped_example_is_copied_run_moved_and_evaluated(tmp_path):
    assert cli("new", "mine", "--from", "cartpole", cwd=tmp_path).returncode == 0
    run = coevo.run(
        tmp_path / "mine",
        tmp_path / "run",
        set=SMALL | {"game.held_out_episodes": 3, "output.figures": True},
        quiet=True,
    )
    assert (run.path / "figures/curriculum.png").exists()
    [row] = coevo.evaluate(tmp_path / "mine/policy.py", domain=tmp_path / "mine", episodes=3, workers=1)
    theirs, steps = gymnasium.make("CartPole-v1"), 0
    for seed in range(3):
        obs, over = theirs.reset(seed=seed)[0], False
        while not over:
            obs, _, over, _, _ = theirs.step(int(obs[2] > 0))
            steps += 1
    assert (row["environment"], row["steps"], row["success"]) == ("CartPole-v1", steps, pytest.approx(steps / 1500))
    shutil.rmtree(tmp_path / "mine")
    moved = coevo.open(run.path.rename(tmp_path / "moved"))
    assert (
        moved.evaluate(episodes=3, workers=1) == moved.evaluate(episodes=3, workers=1, reference=True) == run.held_out
    )
    with moved.environment("environment-seed", render_mode="rgb_array") as env:
        env.reset(seed=0)
        assert env.render().shape == (160, 240, 3)


@pytest.mark.slow
def test_mujoco_environment_with_an_asset_file_runs_confined(tmp_path):
    shutil.copytree(Path(__file__).parent / "slider", tmp_path / "slider")
    settings = SMALL | {"game.held_out_episodes": 2, "search.offspring": 4}
    run = coevo.run(tmp_path / "slider", tmp_path / "run", set=settings, quiet=True)
    assert (run.status, run.stored.facts["sandbox"]["files"]) == ("finished", True)
    assert run.payoff[0, 0] > 0.5
    assert [row["faults"] for row in run.held_out if row["policy"] == "seed"] == [0]
    with pytest.raises(coevo.BadInput, match=r"game\.environment\.files"):
        domain_of(tmp_path / "slider", {"game.environment.files": []})


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.Box(np.float32([0, -np.inf]), np.float32([1, 5])),
        spaces.Box(0, 255, (4, 3, 3), np.uint8),
        spaces.Box(-1, 1, ()),
        spaces.Dict(b=spaces.MultiBinary(2), a=spaces.Tuple([spaces.Discrete(2), spaces.MultiDiscrete([2, 5])])),
    ],
)
def test_values_of_a_space_survive_the_journey(space):
    space.seed(0)
    codec, values = Codec(describe(space)), [space.sample() for _ in range(5)]
    assert space_of(codec.description) == space
    for before, after in zip(values, codec.unpack(codec.pack(values)), strict=True):
        assert after in space
        np.testing.assert_array_equal(spaces.flatten(space, before), spaces.flatten(space, after))


@pytest.mark.slow
def test_installed_package_adds_a_domain_by_entry_point(tmp_path):
    (tmp_path / "hops.py").write_text(HOPS)
    (info := tmp_path / "hops-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hops\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[coevo.domains]\nhops = hops:Hops\nbroken = hops:Missing\n")
    (tmp_path / "game.toml").write_text('[game]\ndomain = "hops"\n')
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "capture_output": True, "text": True, "cwd": tmp_path}
    listed = subprocess.run(command("list"), **options).stdout
    assert "Hop along a track" in listed
    assert "does not load" in listed
    flags = [*SMALL_FLAGS, "--set=game.held_out_episodes=2"]
    result = subprocess.run(command("run", "game.toml", *flags), **options)
    assert "pairs" in result.stdout, result.stderr


def mountain_car(folder, environment, parameters):
    (folder / "car.py").write_text(
        "from gymnasium.envs.classic_control import MountainCarEnv\n\n\nclass Car(MountainCarEnv):\n"
        "    def __init__(self, **options):\n        super().__init__(**options)\n"
    )
    (folder / "experiment.toml").write_text(
        f'[game]\ndomain = "gymnasium"\n[game.options]\nenvironment = "{environment}"\n'
        f"payoff_range = [-20, 0]\nmax_steps = 20\n{parameters}\n"
    )
    return domain_of(folder)


@pytest.mark.parametrize("environment", ["MountainCar-v0", "car.py"])
def test_parameters_vary_attributes_as_well_as_arguments(tmp_path, environment):
    domain = mountain_car(tmp_path, environment, "parameters = { force = [0.0005, 0.01], goal_velocity = [0, 1] }")
    seed = domain.briefs["environment"].seed
    assert "'force': 0.001" in seed

    def first_push(source):
        with domain.environment(source, [0], None) as env:
            env.reset(seed=0)
            return env.step(2)[0][1]

    assert first_push(seed.replace("0.001", "0.005")) - first_push(seed) == pytest.approx(0.004)


def test_parameter_that_would_change_nothing_is_refused(tmp_path):
    domain = mountain_car(tmp_path, "car.py", "parameters = { forse = [0.0005, 0.01], state = [0, 1] }")
    assert "forse is neither an argument" in rejection(domain, "def build(rng): return {'forse': 0.001}")
    (tmp_path / "line").mkdir()
    environment = LINE.replace("self.pace, self.start = pace, start", "self.pace, self.start, self.x = pace, start, 0")
    line = domain_of(write_line(tmp_path / "line", "parameters = { x = [0.0, 1.0] }", environment=environment))
    assert "reset overwrites the attribute x" in rejection(line, "def build(rng): return {'x': 0.5}")


@pytest.mark.parametrize(("environment", "parameters"), [("car.py", ""), ("MountainCar-v0", "parameters = ['force']")])
def test_both_sides_are_shown_the_dynamics_that_are_inherited(tmp_path, environment, parameters):
    for brief in mountain_car(tmp_path, environment, parameters).briefs.values():
        assert "self.force = 0.001" in brief.rules
        assert "(action - 1) * self.force" in brief.rules
        assert "pygame" not in brief.rules
