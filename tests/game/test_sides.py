"""The game on domains that name their own sides, and whose payoff is no success rate."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp
from support import cli, fenced, outcome
from toy_games import SMALL_TOY, choosing, experiment

import coevo
from coevo.game import payoff_interval


def play(folder, domain, settings=None, **options):
    return coevo.run(
        experiment(folder, domain), folder / "run", set=SMALL_TOY | (settings or {}), quiet=True, **options
    )


def scripted(server, *sources):
    """Replies in this order, whatever is asked."""
    replies = iter(sources)
    server.script = lambda request: fenced(next(replies))
    settings = {"search.offspring": 1, "search.repairs": 0, "search.initialise": 0, "search.operators": ["mutate"]}
    return settings | {"model.name": "m", "model.base_url": server.url, "model.concurrency": 1}


def test_two_sides_are_played_by_their_own_names_and_payoffs(tmp_path, server):
    settings = scripted(server, choosing(9), choosing(8), choosing(0), choosing(4))
    settings |= {"game.rounds": 2, "game.seeker.archive": "best-new"}
    run = play(tmp_path, "Hiding", settings)
    assert (run.sides, run.payoff_range) == (("seeker", "hider"), (-5, 5))
    assert run.game["policies"] == ["seeker-seed", "seeker-1-1-0", "seeker-2-1-0"]
    assert run.game["environments"] == ["hider-seed", "hider-1-1-0", "hider-2-1-0"]
    assert run.payoff.tolist() == [[4, -2, 3], [0, 4, -3], [4, 0, 1]]
    assert run.game["value"] == pytest.approx(0.5)
    # Each side sees a higher payoff as better: at 9 against a seeker at 2, the hider gets 2.
    assert run.generations[1]["best"]["payoff"] == 2
    assert "seeker-seed (weight 1.00)" in server.requests[0]["prompt"]
    assert "from -5 at worst to 5 at best" in server.requests[0]["prompt"]
    assert not any("success" in cell for cell in run.cells)


def test_symmetric_game_has_one_archive_plays_both_seats_and_fills_half_the_matrix(tmp_path, server):
    run = play(tmp_path, "Outbidding", scripted(server, choosing(4), choosing(6), choosing(7)))
    assert run.game["policies"] == run.game["environments"] == ["bidder-seed", *(f"bidder-{n}-1-0" for n in (1, 2, 3))]
    off = np.array([5, 3, 1, 0])
    assert run.payoff.tolist() == (off[None, :] - off[:, None]).tolist()
    assert (len(run.cells), run.game["value"], run.game["policy_weights"]) == (6, 0, [0, 0, 0, 1])
    meta = {row["environment"]: row for row in run.held_out if row["policy"] == "meta"}
    assert (meta["timid"]["payoff"], meta["exact"]["payoff"], "success" in meta["timid"]) == (6, 0, False)
    assert meta["exact"]["low"] == meta["exact"]["high"] == 0


@pytest.mark.parametrize(("domain", "rounds"), [("Hiding", 1), ("Outbidding", 2)])
def test_program_that_always_forfeits_is_rejected_on_any_side(domain, rounds, tmp_path, server):
    run = play(tmp_path, domain, scripted(server, choosing(11), choosing("1 / 0")) | {"game.rounds": rounds})
    first, second = sorted((p for p in run.programs if p["generation"]), key=lambda p: (p["round"], p["role"]))[:2]
    assert first["reason"] == "failed in every episode: `choose` must return a number from 0 to 10"
    assert "ZeroDivisionError" in second["reason"]
    assert run.payoff.shape == (1, 1)


@pytest.mark.parametrize("domain", ["Hiding", "Outbidding"])
def test_offline_game_is_resumed_replayed_shown_exported_and_evaluated(domain, tmp_path):
    whole = play(tmp_path / "whole", domain, {"game.rounds": 2})
    resumed = coevo.resume(play(tmp_path / "cut", domain, {"game.rounds": 1}), set={"game.rounds": 2}, quiet=True)
    assert whole.payoff.size > 1
    assert outcome(resumed.path) == outcome(whole.path)
    assert outcome(coevo.replay(whole, tmp_path / "again", quiet=True).path) == outcome(whole.path)
    assert whole.game["policies"][-1] in {path.stem for path in coevo.export(whole)}
    assert "success" not in cli("show", whole.path).stdout.lower()
    rows, column = whole.game["policies"], whole.game["environments"][0]
    evaluated = {row["policy"]: row["payoff"] for row in whole.evaluate(on=column, episodes=2, quiet=True)}
    assert evaluated["seed"] == whole.payoff[0, 0]
    crossed = coevo.cross_play([(whole, rows[0])], [(resumed, column)], episodes=2, quiet=True)
    assert crossed.tolist() == [[whole.payoff[0, 0]]]
    with pytest.raises(coevo.BadInput, match="takes no steps"):
        whole.meta_policy()


def test_selector_of_ones_own_decides_what_joins_up_to_the_limit(tmp_path, server):
    (tmp_path / "mine.py").write_text(
        "def worst(found, payoffs, limit):\n"
        "    assert payoffs.matrix.tolist() == [[0]] and payoffs.weights == [1]\n"
        "    new = [program for program in found if program not in payoffs.archive and program.operator != 'seed']\n"
        "    return sorted(new, key=lambda program: program.objectives['payoff'])[:limit]\n"
    )
    settings = scripted(server, choosing(7), choosing(0), choosing(1)) | {"search.offspring": 3, "game.rounds": 1}
    run = play(
        tmp_path, "Outbidding", settings | {"game.bidder.archive": f"{tmp_path}/mine.py:worst", "game.responses": 2}
    )
    assert run.game["policies"] == ["bidder-seed", "bidder-1-1-1", "bidder-1-1-2"]
    assert "mine.py" in run.files


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"game.policy.seed": "x.py"}, "unknown setting game.policy"),
        ({"game.seekr.archive": "first"}, "did you mean 'seeker'"),
        ({"game.hider.objectives": ["failure"]}, "'failure' is not one of payoff, mean_payoff"),
        ({"game.hider.min_failure": 0.5}, "unknown setting game.hider.min_failure"),
        ({"game.hider.archive": "simplest"}, "'simplest' is not one of diverse, best, best-new, first"),
        ({"game.method": "covolve"}, "covolve is for a game with a side named environment and a side named policy"),
        ({"game.sides": ["hider", "seeker"]}, "game.sides is not for setting"),
        ({"search.methods": ["behaviour"]}, "behaviour looks at steps"),
    ],
)
def test_setting_that_does_not_fit_the_domain_is_named(settings, message, tmp_path):
    with pytest.raises(coevo.BadInput, match=message):
        play(tmp_path, "Hiding", settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sides = ('a', 'b', 'c')", "one or two names"),
        ("sides = ('rounds', 'b')", "one or two names"),
        ("sides = ('../a',)", "one or two names"),
        ("sides = ('a', 'a')", "for a symmetric game give it once"),
        ("held_out = ('one',)", "lacks outside"),
        ("payoff_range = (1, 1)", "two finite numbers"),
        ("payoff_range = (0, float('inf'))", "two finite numbers"),
        ("payoff_range = (-1, 1)", r"gave 4.0, outside payoff_range = \(-1, 1\)"),
        ("def play(self, row, column, seeds): return [0.0] * len(seeds)", "an Outcome for each seed"),
        ("def play(self, row, column, seeds): return self.choice('seeker', '', 0)", "let a program's fault pass"),
        ("def payoff(self, ours, theirs): return float('nan')", "gave nan"),
        ("def payoff(self, ours, theirs): return {}[ours]", r"raised KeyError: 2.0 \(line"),
    ],
)
def test_fault_in_a_domain_is_named_before_the_run_begins(change, message, tmp_path):
    file = experiment(tmp_path, "Faulty")
    with (tmp_path / "toy_games.py").open("a") as source:
        source.write(f"\n\nclass Faulty(Hiding):\n    {change}\n")
    with pytest.raises((coevo.BadInput, coevo.RunFailed), match=message):
        coevo.run(file, tmp_path / "run", set=SMALL_TOY, quiet=True)
    assert not (tmp_path / "run").exists()


def test_programs_are_listed_in_the_order_of_the_turns_whatever_the_sides_are_called(tmp_path):
    file = experiment(tmp_path, "Renamed")
    with (tmp_path / "toy_games.py").open("a") as source:
        source.write("\n\nclass Renamed(Hiding):\n    sides = ('a', 'z')\n")
    run = coevo.run(file, tmp_path / "run", set=SMALL_TOY | {"game.rounds": 1}, quiet=True)
    assert [program["role"] for program in run.programs] == ["z", "a", *"z" * 6, *"a" * 6]


@pytest.mark.parametrize("sides", [["../../x", "hider"], [], ["a", "b", "c"]])
def test_stored_sides_cannot_name_a_place(sides, tmp_path):
    run = play(tmp_path, "Hiding", {"game.rounds": 0})
    settings = run.settings | {"game": run.settings["game"] | {"sides": sides}}
    with closing(sqlite3.connect(run.path / "run.sqlite")) as db, db:
        db.execute("UPDATE facts SET value = ? WHERE key = 'settings'", (json.dumps(settings),))
    with pytest.raises(coevo.BadInput, match="cannot read the settings"):
        coevo.open(run.path)


def test_interval_follows_the_kind_of_payoff():
    margins, wins = [0.5, -1.0, 2.0, 0.25], [5, 5, -5, 5]
    interval = payoff_interval(np.mean(margins), 4, (-5, 5), margins)
    assert (interval["low"], interval["high"]) == pytest.approx(ttest_1samp(margins, 0).confidence_interval())
    interval, wilson = payoff_interval(2.5, 4, (-5, 5), wins), binomtest(3, 4).proportion_ci(method="wilson")
    assert (interval["low"], interval["high"]) == pytest.approx((10 * wilson.low - 5, 10 * wilson.high - 5))
    assert payoff_interval(4, 2, (-5, 5), [3, 5])["high"] == 5
    assert payoff_interval(1, 1, (-5, 5), [1, 1])["low"] < -2
