"""Several responses a round: which join, what they cost, and how a large game is stored."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from support import BARE, program

import coevo
from coevo.config.settings import Side, from_storage
from coevo.game.selectors import diverse
from coevo.game.solvers import balanced, concentrated
from coevo.protocols import Payoffs

# Rock against paper, all weight on paper.
ARCHIVE = [program(100), program(101)]
PAYOFFS = Payoffs(
    "policy", ARCHIVE, ARCHIVE, np.array([[0, -1], [1, 0]]), [0, 1], {"payoff": "max", "mean_payoff": "max"}, Side()
)


def response(index, against_rock, against_paper):
    made = program(index, payoff=against_paper, mean_payoff=(against_rock + against_paper) / 2)
    payoffs = {ARCHIVE[0].id: against_rock, ARCHIVE[1].id: against_paper}
    return replace(made, score=replace(made.score, payoffs=payoffs))


def test_best_joins_with_the_all_rounder_and_those_that_win_in_other_ways():
    best, nearly_the_best, all_rounder = response(0, -1, 1), response(1, -0.99, 0.98), response(2, 0.9, 0.5)
    another_way, loser = response(3, 0, 0.1), response(4, -1, -1)
    found = [loser, nearly_the_best, another_way, all_rounder, best]
    assert diverse(found, PAYOFFS, 1) == [best]
    assert diverse(found, PAYOFFS, 3) == [best, all_rounder, another_way]
    assert diverse(found, PAYOFFS, 9) == [best, all_rounder, another_way, nearly_the_best]


def test_program_with_the_payoffs_of_a_chosen_or_an_archived_one_stays_out():
    best, its_twin, paper_again = response(0, -1, 1), response(1, -1, 1), response(2, 1, 0)
    assert diverse([best, its_twin, paper_again], PAYOFFS, 4) == [best]
    assert diverse([paper_again], PAYOFFS, 4) == []


def test_identical_rows_give_their_weight_to_one():
    payoff = np.array([[1, 0], [0, 1], [1, 0], [1, 0]])
    weights = [1 / 6, 0.5, 1 / 6, 1 / 6]
    assert concentrated(weights, payoff) == [0, 0.5, 0, 0.5]
    assert concentrated(weights, payoff, [(1,), (0,), (1,), (0,)]) == [0, 0.5, 0.5, 0]


def test_balanced_is_neither_the_safest_nor_the_greediest():
    assert balanced(np.array([[0, 0, 0], [9, 9, -8], [6, 3, -1]])) == 2


def test_mazes_mixture_has_no_two_policies_with_the_same_payoffs(small_run):
    for game in small_run.history:
        members = [tuple(row) for row, weight in zip(game["payoff"], game["policy_weights"], strict=True) if weight]
        assert len(set(members)) == len(members)


def test_stored_run_keeps_its_one_response():
    game = from_storage({"game": {"domain": "maze"}}).game
    assert (game.responses, game.has_balanced) == (1, False)


# The programs are read, and never run, so that an archive grows quickly. Each has a place on a circle, and beats those
# that are up to half a turn behind it.
CIRCLE = """
import math, zlib
from coevo.protocols import Brief, Outcome

class Circle:
    sides = ("runner",)
    payoff_range = (-2, 2)

    def __init__(self, spec):
        self.briefs = {"runner": Brief("Run.", "place = 0", "")}

    def prepare(self, side, source, seeds):
        return zlib.crc32(source.encode()) / 2**32 * math.tau

    def play_all(self, row, matches, strict):
        return [self.play(row, column, seeds) for column, seeds in matches]

    def play(self, row, column, seeds):
        payoff = math.sin(row - column) + math.cos(3 * row) / 2 - math.cos(3 * column) / 2
        return [Outcome(payoff * 0.9 + math.sin(seed * row * column) / 9, 1) for seed in seeds]

def leap(parents, rng, ask):
    return f"place = {rng.integers(10**9)}"

def newest(found, payoffs, limit):
    return [program for program in found if program not in payoffs.archive][-limit:]
"""


@pytest.fixture(scope="module")
def circle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("circle")
    (folder / "circle.py").write_text(CIRCLE)
    (folder / "experiment.toml").write_text(
        '[game]\ndomain = "circle.py:Circle"\nrounds = 6\nresponses = 20\nepisodes = 16\nmixture_sample = 2\n'
        'archive_sample = 5\nrunner.archive = "circle.py:newest"\n'
        '[search]\noperators = ["circle.py:leap"]\ninitialise = 0\noffspring = 20\ngenerations = 1\n'
    )
    return coevo.run(folder, folder / "run", set=BARE, quiet=True)


def test_cost_of_a_newcomer_stops_growing_and_the_equilibrium_rests_on_whole_cells(circle):
    ids = circle.game["policies"]
    assert len(ids) == 121
    assert len(circle.cells) == 121 * 120 / 2
    weighted = {id for id, weight in circle.mixtures()["meta"].items() if weight}
    for cell in circle.cells:
        assert cell["steps"] == cell.get("episodes", 16)
        assert cell["payoff"] == circle.payoff[ids.index(cell["policy"]), ids.index(cell["environment"])]
        assert cell["steps"] == 16 or not {cell["policy"], cell["environment"]} <= weighted
    assert sum(cell["steps"] for cell in circle.cells if cell["policy"] == ids[-1]) < 0.6 * 16 * 120


def test_candidate_meets_a_bounded_sample(circle):
    assert sum(map(bool, circle.history[-2]["policy_weights"])) > 2
    assert {len(program.score.payoffs) for program in circle.stored.programs.values() if program.slot.round == 6} <= {
        5,
        6,
        7,
    }


def test_large_matrices_are_stored_by_their_changes_and_read_whole(circle, tmp_path):
    with closing(sqlite3.connect(circle.path / "run.sqlite")) as db:
        assert ['"changes"' in game for (game,) in db.execute("SELECT game FROM equilibria")] == [False] * 3 + [
            True
        ] * 4
    for game in circle.history:
        payoff, weights = np.array(game["payoff"]), np.array(game["policy_weights"])
        assert (payoff == -payoff.T).all()
        assert (weights @ payoff).min() == pytest.approx(0, abs=1e-6)
    coevo.run(circle.path.parent, tmp_path / "run", set=BARE | {"game.rounds": 4}, quiet=True)
    assert coevo.resume(tmp_path / "run", set={"game.rounds": 6}, quiet=True).history == circle.history


def test_report_of_a_large_game_shows_the_mixture_within_a_bounded_matrix(circle):
    coevo.report(circle, animate=0)
    page = (circle.path / "report.html").read_text()
    assert page.count("<td><button data-cell=") == 50 * 50
    assert "Of its 121 rows" in page
    matrix = page.partition('class="matrix"')[2].partition("</table>")[0]
    assert all(f'"{id}"' in matrix for id, weight in circle.mixtures()["meta"].items() if weight)
