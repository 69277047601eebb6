"""Figures, reports and comparisons of games with sides of their own, real payoffs and no levels."""

import csv
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from coevo.analysis.statistics.roles import usual_range, wording
from matplotlib.figure import Figure
from support import cli
from toy_games import SMALL_TOY, experiment

import coevo
from coevo import analysis

OF_LEVELS = re.compile("success|polic(y|ies)|environment|level|curriculum", re.IGNORECASE)


def drawn(function, *runs, **options):
    return function(*runs, ax=Figure().subplots(), **options)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_run_ends_with_figures_and_a_report_in_the_words_of_its_game(toy_game):
    folder = toy_game.path / "figures"
    stems = {path.stem for path in folder.iterdir()}
    assert {"payoff", "game-value", "forgetting", *(f"{side}-front" for side in toy_game.sides)} <= stems
    assert "curriculum" not in stems
    assert ("held-out" in stems) == bool(toy_game.held_out)
    assert (toy_game.path / "report.html").is_file()
    for path in folder.glob("*.csv"):
        assert not OF_LEVELS.search(path.read_text()), path
    for path in folder.glob("*.svg"):
        assert not OF_LEVELS.search(" ".join(re.findall("<!--(.*?)-->", path.read_text()))), path
    assert [float(row["payoff"]) for row in rows_of(folder / "payoff.csv")] == toy_game.payoff.ravel().tolist()


@pytest.mark.parametrize(("ends", "usual", "shown"), [((-100, 100), (-5, -2), "-4.66"), ((0, 1), (0, 1), "0.44")])
def test_one_ruin_hides_neither_the_colours_nor_the_digits_of_the_other_payoffs(ends, usual, shown):
    payoff = np.linspace(*((-5, -2) if ends[0] else (0.4, 0.5)), 100).reshape(10, 10)
    payoff[5, 5] = ends[0]
    run = SimpleNamespace(payoff=payoff, payoff_range=ends, sides=["policy", "environment"], history=[{}])
    assert (usual_range(run), wording(run).number(float(shown) + 0.001)) == (usual, shown)


def test_axes_and_colours_fit_the_payoffs_that_they_show(toy_game):
    lowest, highest = toy_game.payoff_range
    matrix = drawn(analysis.payoff, toy_game)
    assert matrix.images[0].get_clim() == (toy_game.payoff.min(), toy_game.payoff.max())
    assert matrix.get_ylabel().startswith(toy_game.sides[0])
    for function in (analysis.game_value, analysis.forgetting):
        axes = drawn(function, toy_game)
        bottom, top = axes.get_ylim()
        assert all(bottom < value < top for line in axes.lines for value in line.get_ydata())
        assert top - bottom < highest - lowest
    if toy_game.held_out:
        bars = drawn(analysis.held_out, toy_game)
        assert bars.get_xlabel() == "payoff"
        assert bars.get_xlim()[0] <= min(row["low"] for row in toy_game.held_out)
        assert sorted(bar.get_width() for bar in bars.patches) == sorted(row["payoff"] for row in toy_game.held_out)
    with pytest.raises(coevo.BadInput, match="no pictures"):
        drawn(analysis.curriculum, toy_game)


def test_several_responses_of_a_round_are_told_apart_and_the_greatest_regret_is_drawn(tmp_path):
    path = experiment(tmp_path, "Hiding")
    domain = tmp_path / "toy_games.py"
    domain.write_text(domain.read_text().replace('"hider"', '"sneak"'))  # the same initial as the seeker's
    (tmp_path / "mine.py").write_text(
        "def newest(found, payoffs, limit):\n"
        "    return [program for program in found if program not in payoffs.archive][-limit:]\n"
    )
    settings = {"game.rounds": 1, "game.responses": 2, "game.sneak.archive": f"{tmp_path}/mine.py:newest"}
    run = coevo.run(path, tmp_path / "run", set=SMALL_TOY | settings, quiet=True)
    matrix = drawn(analysis.payoff, run)
    assert [label.get_text() for label in matrix.get_xticklabels()] == ["C0", "C1", "C1.2"]
    assert matrix.get_yticklabels()[0].get_text() == "R0"
    [bar] = drawn(analysis.game_value, run).patches
    regrets = (run.payoff.max(axis=0) - run.payoff[0])[1:]
    assert (bar.get_y(), bar.get_height()) == pytest.approx((run.payoff[0, 1 + regrets.argmax()], regrets.max()))


@pytest.mark.slow
@pytest.mark.parametrize(("domain", "columns"), [("Hiding", "hider programs"), ("Outbidding", "opponents")])
def test_sweep_is_compared_and_overlaid(domain, columns, tmp_path):
    sweep = tmp_path / "sweep"
    settings = {key: value for key, value in SMALL_TOY.items() if key != "search.offspring"} | {"game.rounds": 2}
    coevo.sweep(
        experiment(tmp_path, domain), sweep, seeds=2, vary={"search.offspring": [4, 6]}, set=settings, quiet=True
    )
    printed = cli("compare", sweep, "--episodes", 2, "--out", tmp_path / "tables").stdout
    assert f"mean payoff against the other runs' {columns}" in printed
    assert not OF_LEVELS.search(printed)
    comparison = json.loads((tmp_path / "tables" / "comparison.json").read_text())
    assert ("held_out" in comparison["metrics"]) == (domain == "Outbidding")
    names = {path.name for path in coevo.plot(sweep, formats="png", episodes=2, quiet=True)}
    assert "forgetting.png" in names
    assert ("held-out.png" in names) == (domain == "Outbidding")
