import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from support import DOORS, OPENER, SMALL, SMALL_FLAGS, WALKER, cli, drawn, fenced, fresh_cli, generator

import coevo
from coevo.config.experiment import load
from coevo.game.archives import Archives
from coevo.game.move import Seeds
from coevo.records import Solution


def run(folder, **settings):
    return coevo.run("maze", folder, set=SMALL | settings, quiet=True)


def parents_by_round(run, role):
    rounds = {}
    for program in run.programs:
        if program["role"] == role and program["round"]:
            rounds.setdefault(program["round"], set()).update(program["parents"])
    return rounds


def test_matrix_is_complete_solved_and_each_cell_played_once(small_run):
    game, payoff = small_run.game, small_run.payoff
    assert payoff.shape == (len(game["policies"]), len(game["environments"]))
    assert min(payoff.shape) > 1
    assert (np.array(game["policy_weights"]) @ payoff).min() == pytest.approx(game["value"])
    assert (payoff @ game["environment_weights"]).max() == pytest.approx(game["value"])
    with closing(sqlite3.connect(small_run.path / "run.sqlite")) as db:
        assert db.execute("SELECT COUNT(*) FROM cells").fetchone() == (payoff.size,)


def test_front_is_over_everything_measured_in_the_last_round(small_run):
    for role, objectives in small_run.objectives.items():
        last = [p for p in small_run.programs if p["role"] == role and p["valid"] and p["scored_in"] == 3]
        gains = np.array(
            [[p["objectives"][n] * (1 if d == "max" else -1) for n, d in objectives.items()] for p in last]
        )
        best = [
            p for p, own in zip(last, gains, strict=True) if not ((gains >= own).all(1) & (gains > own).any(1)).any()
        ]
        assert [p for p in small_run.front if p["role"] == role] == best
        assert any(p["round"] < 3 for p in last), "the population carries over and is scored again"


def test_selection_payoff_and_held_out_seeds_are_disjoint(small_run):
    seeds = Seeds.of(small_run.stored.settings)
    assert not set(seeds.selection) & set(seeds.payoff)
    with pytest.raises(coevo.BadInput, match="kept for search"):
        small_run.evaluate(seed=min(seeds.selection[0], seeds.payoff[0]), episodes=1)


@pytest.mark.slow
def test_same_seed_gives_the_same_run_whatever_the_workers_and_hash_seed(tmp_path, monkeypatch):
    def result(seed, workers):
        monkeypatch.setenv("PYTHONHASHSEED", str(workers))
        out, more = tmp_path / f"{seed}-{workers}", ["--set=game.rounds=2", "--set=search.offspring=10"]
        assert (
            fresh_cli("run", "maze", "--out", out, "--seed", seed, "--workers", workers, *SMALL_FLAGS, *more).returncode
            == 0
        )
        return coevo.open(out).programs, coevo.open(out).history

    assert result(1, 1) == result(1, 2) != result(2, 2)


@pytest.mark.slow
def test_covolve_mutates_the_newest_environment_and_answers_only_it(tmp_path):
    finished = run(
        tmp_path, **{"game.method": "covolve", "game.rounds": 3, "search.offspring": 6, "search.generations": 2}
    )
    game = finished.game
    assert finished.payoff.shape == (4, 4)
    assert parents_by_round(finished, "environment") == {r + 1: {id} for r, id in enumerate(game["environments"][:-1])}
    assert all(len(ids) == 1 and ids <= set(game["policies"]) for ids in parents_by_round(finished, "policy").values())
    assert {program["operator"] for program in finished.programs} == {"seed", "mutate"}
    assert finished.objectives == {"environment": {"failure": "max"}, "policy": {"payoff": "max"}}


@pytest.mark.slow
def test_random_levels_are_neither_bred_nor_selected(tmp_path):
    finished = run(tmp_path, **{"game.method": "random-levels", "game.rounds": 2, "search.offspring": 6})
    assert parents_by_round(finished, "environment") == {1: set(), 2: set()}
    valid = [p for p in finished.programs if p["role"] == "environment" and p["valid"]]
    assert finished.game["environments"] == [next(p["id"] for p in valid if p["round"] == r) for r in range(3)]


def test_half_the_weight_goes_to_the_opponent_with_the_best_mean_plus_worst_case():
    archives = object.__new__(Archives)
    archives._cells = SimpleNamespace(matrix=np.array([[0.0, 0.0, 0.0], [-1.0, 9.0, 3.0]]))
    archives._solution = Solution(0.0, 0.0, [1.0, 0.0], [0.6, 0.2, 0.2])
    answered = archives._mixtures("mixture+balanced")
    assert (answered.row_weights, answered.column_weights) == ([0.5, 0.5], [0.8, 0.1, 0.1])


@pytest.mark.parametrize(("opponent", "payoff"), [("mixture", 0), ("newest", 0), ("uniform", 0.5)])
def test_opponent_sets_what_a_policy_is_scored_against(server, tmp_path, opponent, payoff):
    (seed := tmp_path / "walker.py").write_text(WALKER)
    server.script = lambda _: fenced(DOORS)
    model = {"model.name": "scripted", "model.base_url": server.url, "search.repairs": 0}
    finished = run(tmp_path / "run", **model, **{"game.policy.seed": seed, "game.policy.opponent": opponent})
    assert finished.program("policy-seed")["objectives"] | {"size": 0} == {
        "payoff": payoff,
        "mean_payoff": 0.5,
        "size": 0,
    }


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["1 / 0", "while True: pass", "import os; os._exit(1)"])
def test_archived_policy_that_fails_on_a_later_environment_only_loses_there(server, tmp_path, trouble):
    (seed := tmp_path / "fragile.py").write_text(
        f"def act(obs):\n    if (obs['image'][..., 0] == 4).any():\n        {trouble}\n    return go_to(obs, 'goal')\n"
    )
    model = {"model.name": "scripted", "model.base_url": server.url}
    finished = run(tmp_path / "run", **model, **{"game.policy.seed": seed, "limits.seconds": 0.5})
    assert finished.payoff.tolist() == [[1, 0], [1, 1]]
    assert finished.program("policy-seed")["valid"]
    assert finished.program(finished.game["policies"][1])["source"] == OPENER


def test_environment_with_one_level_is_flagged(tmp_path):
    (seed := tmp_path / "fixed.py").write_text(drawn(">.G"))
    finished = run(tmp_path / "run", **{"game.environment.seed": seed, "game.rounds": 0})
    assert finished.game["same_level"] == ["environment-seed"]
    assert "same level for every seed" in cli("show", finished.path).stdout


PLUG_INS = """
from coevo.environments.maze._domain import Maze

def first(payoff):
    return [1] + [0] * (len(payoff) - 1), [1] + [0] * (payoff.shape[1] - 1)

def comment(parents, rng, ask):
    return parents[0].source + f"x = {rng.integers(10**9)}\\n"

class Newest:
    def __init__(self, objectives, size):
        self.population = []
    def tell(self, programs, rng):
        self.population = programs[-1:] or self.population
    def ask(self, count, rng):
        return self.population * count

class Small(Maze):
    held_out = ["MiniGrid-Empty-5x5-v0"]

class Tuple:
    def __init__(self, *_): pass

def lopsided(payoff):
    return [2], [1]

def broken(*_):
    return {}["oops"]
"""


def test_solver_operator_strategy_and_domain_plug_in_from_a_file(tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_INS)
    (tmp_path / "experiment.toml").write_text(
        '[game]\ndomain = "mine.py:Small"\nsolver = "mine.py:first"\n'
        '[search]\nstrategy = "mine.py:Newest"\noperators = ["mine.py:comment"]\ninitialise = 0\n'
    )
    more = {"search.generations": 2, "game.held_out_episodes": 1}
    finished = coevo.run(tmp_path, tmp_path / "run", set=SMALL | more, quiet=True)
    assert finished.game["environment_weights"] == [1, 0]
    assert {program["operator"] for program in finished.programs} == {"seed", "mine.py:comment"}
    assert finished.program("policy-1-2-0")["parents"] == ["policy-1-1-1"]
    assert {row["environment"] for row in finished.held_out} == {"MiniGrid-Empty-5x5-v0"}


@pytest.mark.parametrize(
    ("key", "name", "message"),
    [
        ("game.solver", "lopsided", "add up to 1"),
        ("game.solver", "broken", r"mine.py:broken raised KeyError: 'oops' \(line \d+\)"),
        ("search.operators", "broken", "mine.py:broken raised KeyError"),
        ("search.strategy", "Tuple", "lacks ask, tell, population"),
        ("game.domain", "Tuple", "needs a class attribute such as sides"),
        ("search.operators", "coment", "did you mean 'comment'"),
    ],
)
def test_faulty_plug_in_is_named(tmp_path, key, name, message):
    (tmp_path / "mine.py").write_text(PLUG_INS)
    with pytest.raises((coevo.BadInput, coevo.RunFailed), match=message):
        run(tmp_path / "run", **{key: f"{tmp_path}/mine.py:{name}"})


def test_generator_that_passed_the_gates_by_luck_does_not_end_the_run(tmp_path, monkeypatch):
    add, refused = Archives.add, []

    def add_or_refuse(table, program):
        if program.slot.round and not refused:
            refused.append(program.id)
            raise coevo.Invalid("not deterministic")
        add(table, program)

    monkeypatch.setattr(Archives, "add", add_or_refuse)
    finished = run(tmp_path, **{"search.offspring": 6})
    assert finished.program(refused[0])["reason"] == "not deterministic"
    assert len(set(finished.game["environments"]) - set(refused)) == 2


def test_front_is_scored_again_on_seeds_that_selection_never_saw(tmp_path):
    lucky = Seeds.of(load("maze", SMALL).settings).selection
    (seed := tmp_path / "fickle.py").write_text(
        generator(
            "level.set_agent(1, 1)",
            f"level.put(*((3, 1) if rng.bit_generator.seed_seq.entropy in {lucky} else (3, 3)), 'goal')",
            "level.put(5, rng.integers(1, 6), 'wall')",
        )
    )
    (tmp_path / "mine.py").write_text("def same(parents, rng, ask): return parents[0].source")
    still = {"search.operators": f"{tmp_path}/mine.py:same", "search.initialise": 0, "game.environment.seed": seed}
    environment, policy = run(tmp_path / "run", **still).front
    assert (policy["objectives"]["payoff"], environment["objectives"]["failure"]) == (1, 0)
    assert policy["retest"]["payoff"] == {"value": 0, "low": 0, "high": pytest.approx(0.39, abs=0.01)}
    assert environment["retest"] == {"failure": {"value": 1, "low": pytest.approx(0.61, abs=0.01), "high": 1}}


def test_game_whose_model_gives_no_program_says_that_it_stalled(server, tmp_path):
    server.script = lambda request: "I would rather not."
    stalled = run(tmp_path / "run", **{"model.name": "m", "model.base_url": server.url})
    assert [part.split()[4] for part in stalled.reason.split("; ")[::2]] == ["environment", "policy"]
