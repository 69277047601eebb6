import pytest

from coevo import BadInput
from coevo.config.experiment import load
from coevo.config.layers import parse_override
from coevo.config.revising import revise


def test_shipped_maze_asks_thousands_offline_and_about_a_hundred_of_a_model():
    def proposals(**overrides):
        game = load("maze", overrides).settings.game
        return game.rounds * sum(
            side.search.generations * side.search.offspring for side in (game.policy, game.environment)
        )

    assert proposals() > 2000
    assert 80 <= proposals(**{"model.name": "any"}) <= 120
    assert proposals(**{"game.rounds": 1, "search.generations": 2, "search.offspring": 3}) == 12


def test_side_inherits_search_unless_it_has_its_own():
    game = load("maze", {"search.population": 7, "game.policy.search.population": 9}).settings.game
    assert (game.environment.search.population, game.policy.search.population) == (7, 9)


def test_one_setting_can_be_changed_in_a_preset():
    game = load("maze", {"game.method": "covolve", "game.policy.opponent": "mixture"}).settings.game
    assert (game.policy.opponent, game.policy.parents, game.solver) == ("mixture", "best", "maximin")


def test_paths_are_relative_to_the_file_whatever_it_was_saved_with(tmp_path):
    (path := tmp_path / "mein Versuch é.toml").write_text(
        '[game]\ndomain = "maze"\nsolver = "a.py:f"\npolicy.seed = "p.py"\n', encoding="utf-8-sig", newline="\r\n"
    )
    game = load(path, {}).settings.game
    assert (game.solver, game.policy.seed) == (f"{tmp_path}/a.py:f", f"{tmp_path}/p.py")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a=3", 3),
        ("a=false", False),
        ("a=covolve", "covolve"),
        ('a=["x"]', ["x"]),
        ("search.operators=[x, m.py:f]", ["x", "m.py:f"]),
        ("task.objectives=size", ["size"]),
        ("game.hider.objectives=payoff,size", ["payoff", "size"]),
        ("game.hider.search.methods=ideas", ["ideas"]),
        ("game.held_out=a,b.py", ["a", "b.py"]),
        ("game.options.fixed=a.py,b.py", ["a.py", "b.py"]),
        ("task.feature_dimensions=a,b", ["a", "b"]),
        ("learner.arms=random,uniform", ["random", "uniform"]),
        ("task.description=short, and fast", "short, and fast"),
        ("task.objectives.size=min", "min"),
        ("task.timings=wall", ["wall"]),
    ],
)
def test_override_is_toml_or_plain_text(text, value):
    assert parse_override(text) == (text.partition("=")[0], value)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("game.round", 3, "unknown setting game.round; did you mean 'rounds'"),
        ("rounds", 3, "did you mean 'game.rounds'"),
        ("serach.offspring", 3, "did you mean 'search'"),
        ("game.rounds", -1, "game.rounds = -1"),
        ("game.rounds", True, "game.rounds = True"),
        ("game.rounds.many", 3, "game.rounds"),
        ("search.offspring", 0, "offspring = 0"),
        ("search", 3, "should be a table"),
        ("game.method", "best", "'covolve'"),
        ("game.policy.objectives", ["speed"], "not one of payoff, mean_payoff"),
        ("limits.seconds", float("nan"), "limits.seconds"),
        ("search.operators", [], "operators"),
    ],
)
def test_bad_setting_is_named(key, value, message):
    with pytest.raises(BadInput, match=message):
        load("maze", {key: value})


def test_misspelt_offline_setting_is_found_even_with_a_model(tmp_path):
    (path := tmp_path / "e.toml").write_text('[game]\ndomain = "maze"\n[offline.search]\nofspring = 3\n')
    with pytest.raises(BadInput, match="did you mean 'offspring'"):
        load(path, {"model.name": "manual"})


def test_override_that_a_preset_shadows_is_noted():
    assert load("maze", {"search.operators": ["crossover"]}).notes == []
    notes = load("maze", {"game.method": "covolve", "search.operators": ["crossover"]}).notes
    assert "game.policy.search.operators has a value of its own" in notes[-1]


@pytest.mark.parametrize(
    ("override", "objectives"),
    [
        ("task.objectives=error,cpu_seconds,other", {"error": "min", "cpu_seconds": "min", "other": "max"}),
        ('task.objectives="error, b:min"', {"error": "min", "b": "min"}),
        ("task.objectives={error=max, b=min}", {"error": "max", "b": "min"}),
        ('task.objectives={a="min"}', {"a": "min"}),
        ("task.objectives.a=max", {"error": "min", "size": "min", "a": "max"}),
    ],
)
def test_objectives_can_be_given_as_a_shell_leaves_them(override, objectives):
    assert load("starter", dict([parse_override(override)])).settings.task.objectives == objectives


@pytest.mark.parametrize("change", ["task.objectives=error", "task.objectives=size,error", "search.operators=mutate"])
def test_resume_may_not_drop_or_reorder_a_choice(change):
    settings = load("starter", {}).settings
    assert settings.search.schedule == "steady"
    with pytest.raises(BadInput, match="cannot change in a resumed run"):
        revise(settings, dict([parse_override(change)]))
