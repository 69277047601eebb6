import numpy as np
import pytest
from support import GAME, cli, factor, outcome, program

import coevo
from coevo.config.settings import ElitistTable, Search
from coevo.methods.ratings import read_ratings
from coevo.search.strategies.elitist import Elitist
from coevo.search.strategies.fitness import Fitness, weights_of
from coevo.variation.llm.templates import diff_of

ELITIST = {"search.strategy": "elitist"}
TIMED = {"accuracy": "max", "cpu_seconds": "min"}


def test_default_fitness_and_its_rescaling():
    weights = weights_of(Search().elitist, TIMED, ["cpu_seconds"])
    fitness, scores = Fitness(weights, TIMED, {"cpu_seconds": 2}), {"accuracy": 0.9, "cpu_seconds": 1}
    assert fitness(scores, 0.2) == pytest.approx(0.4 * 0.9 + 0.3 * 2 / 3 + 0.3 * 0.2)
    assert fitness(scores) == pytest.approx((0.4 * 0.9 + 0.3 * 2 / 3) / 0.7)


def test_cost_counts_less_the_larger_it_is_whatever_its_sign():
    for base in (-2, 0, 3):
        values = [Fitness({"c": 1}, {"c": "min"}, {"c": base})({"c": cost}) for cost in (-1e9, -5, -3, 0, 1, 4, 1e9)]
        assert values == sorted(set(values), reverse=True)
        assert 0 <= values[-1] < values[0] <= 1


@pytest.mark.parametrize(("elite", "kept"), [(0, []), (0.2, [9, 8]), (0.5, [9, 8, 7, 6, 5])])
def test_elite_survives_worse_children_and_the_culled_never_breed(elite, kept):
    strategy, rng = Elitist({"x": "max"}, 10, ElitistTable(elite=elite), ()), np.random.default_rng(0)
    strategy.tell([program(at, x=at) for at in range(10)], rng)
    assert {parent.objectives["x"] for parent in strategy.ask(500, rng)} == {5, 6, 7, 8, 9}
    strategy.tell([program(30, reason="crash", violation=1), *(program(10 + at, x=-at) for at in range(10))], rng)
    assert [p.objectives["x"] for p in strategy.population] == [*kept, *range(0, len(kept) - 10, -1)]


@pytest.mark.slow
def test_mutation_rate_sets_how_much_changes(tmp_path):
    sizes = []
    for rate in (0.01, 1):
        settings = ELITIST | {"search.elitist.mutation": rate, "search.operators": ["mutate"], "search.initialise": 0}
        settings |= {"search.proposals": 12, "task.retests": 0, "output.figures": False, "output.report": False}
        seed, *children = coevo.run(
            "speed-up", tmp_path / str(rate), set=settings | {"limits.seconds": 1}, quiet=True
        ).programs
        sizes.append(np.mean([diff_of(seed["source"], child["source"]).count("\n+") for child in children]))
    assert sizes[1] > 3 * sizes[0]


@pytest.mark.slow
def test_rating_added_during_the_run_steers_it_and_is_replayed(run, server, tmp_path):
    settings = ELITIST | {"search.elitist.weights": {"accuracy": 1, "feedback": 3}, "search.elitist.cull": 1}
    first = run(factor(3), factor(2), set=settings)
    assert first.champion["id"] == "program-1-0"
    assert "There are no ratings, so the weights are rescaled" in cli("show", first.path).stdout

    def script(_):
        (first.path / "ratings.csv").write_text('program-1-0,0\nprogram-1-1, 1, "Kind, at least"\nprogram-1-1,9\n')
        return factor(10 + len(server.requests))

    server.script = script
    result = coevo.resume(first, set={"search.generations": 3}, quiet=True)
    assert [p["parents"] for p in result.programs[3:]] == [["program-1-0"]] * 2 + [["program-1-1"]] * 2
    assert "Kind, at least" in server.requests[-1]["prompt"]
    assert [p["notes"]["fitness"] for p in result.programs] == [0, 0.25, 0.75, 0, 0, 0.75, 0.75]
    assert result.champion["id"] in {row["program"] for row in result.held_out} - {p["id"] for p in result.front}
    assert "0.25 accuracy + 0.75 feedback" in cli("show", first.path).stdout
    (first.path / "ratings.csv").unlink()
    assert outcome(coevo.replay(result, tmp_path / "again", quiet=True).path) == outcome(result.path)


def test_faulty_line_of_the_ratings_costs_only_itself(tmp_path):
    text = "\ufeffProgram;rating\r\na;0,5;fine\r\n\r\n# note\nb\t1\na,1.0\nc,nan\nd,5\ne\n"
    (path := tmp_path / "r.csv").write_text(text)
    found = read_ratings(path, (warnings := []).append)
    assert found == {"a": {"rating": 0.75, "comments": ["fine"]}, "b": {"rating": 1, "comments": []}}
    assert [warning.split()[2] for warning in warnings] == ["7", "8", "9"]


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"acuracy": 1}, "did you mean 'accuracy'"), ({"speed": 1}, "add cpu_seconds"), ({"feedback": 1}, "some weight")],
)
def test_bad_weights_are_named(weights, message, run):
    with pytest.raises(coevo.BadInput, match=message):
        run(set=ELITIST | {"search.elitist.weights": weights})


@pytest.mark.slow
def test_sides_of_a_game_can_be_elitist(tmp_path):
    game = coevo.run("maze", tmp_path / "run", set=GAME | ELITIST | {"game.rounds": 2}, quiet=True)
    assert [game.learned[role]["elitist"]["weights"] for role in game.objectives] == [{"failure": 1}, {"payoff": 1}]
    assert coevo.replay(game, tmp_path / "again", quiet=True).programs == game.programs
