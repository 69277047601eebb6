"""OpenSpiel's games: exact and sampled payoffs, whole runs, and OpenSpiel's own verdict on them."""

import json
import sys
from copy import copy
from statistics import fmean, stdev

import numpy as np
import pyspiel
import pytest
from coevo.environments.openspiel import as_bot, as_policy
from open_spiel.python.algorithms.expected_game_score import policy_value
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.policy import TabularPolicy
from spiel import AT_RANDOM, acting, domain_of, play, player
from support import BARE, SMALL, cli

import coevo
from coevo import BadInput, Invalid
from coevo.errors import Cause
from coevo.game import DomainSpec

KUHN = BARE | {"game.rounds": 5, "search.generations": 1, "game.held_out_episodes": 4}
# Its probabilities differ from one information state to the next.
MOODY = acting(
    "{a: 1 + zlib.crc32(f'{a} {obs[\"information\"]}'.encode()) % 3 for a in obs['legal_actions']}", "import zlib"
)
LAST = acting("obs['legal_actions'][-1]")


@pytest.fixture(scope="module")
def kuhn_run(tmp_path_factory):
    return coevo.run("kuhn", tmp_path_factory.mktemp("kuhn") / "run", set=KUHN, quiet=True)


def table_of(game, source):
    """A program's own answers as OpenSpiel's policy. These sources are the tests', so they may run here."""
    names = {}
    exec(source, names)
    table = TabularPolicy(game)
    for information, at in table.state_lookup.items():
        legal = np.flatnonzero(table.legal_actions_mask[at]).tolist()
        answer = names["act"]({"information": information, "legal_actions": legal})
        weights = answer if isinstance(answer, dict) else {answer: 1}
        table.action_probability_array[at] = [weights.get(a, 0) for a in range(game.num_distinct_actions())]
        table.action_probability_array[at] /= sum(weights.values())
    return table


def seated(first, second):
    """OpenSpiel takes a table for each seat; but where they move at the same time, one for both."""
    if first.game.get_type().dynamics == pyspiel.GameType.Dynamics.SEQUENTIAL:
        return [first, second]
    table = copy(first)
    for information in second.states_per_player[1]:
        table.policy_for_key(information)[:] = second.policy_for_key(information)
    return table


@pytest.mark.parametrize("game", ["kuhn_poker", "leduc_poker", "goofspiel(num_cards=3,imp_info=True)", "matrix_brps"])
def test_exact_payoff_is_openspiels_expected_return_over_both_seats(game):
    domain = domain_of(game)
    ours, theirs = table_of(domain.game, MOODY), table_of(domain.game, LAST)
    start = domain.game.new_initial_state()
    expected = (policy_value(start, seated(ours, theirs))[0] + policy_value(start, seated(theirs, ours))[1]) / 2
    assert expected != 0
    assert play(domain, MOODY, LAST)[0].payoff == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("game", "known"), [("kuhn_poker", 11 / 24), ("leduc_poker", 2.373611111)])
def test_random_play_has_its_known_exploitability(game, known):
    domain = domain_of(game)
    assert domain.exploitability([player(domain, AT_RANDOM)], np.ones((1, 1))) == pytest.approx([known])


def test_sampled_payoff_agrees_with_the_exact_one_and_depends_on_its_seed_alone():
    sampled = domain_of("kuhn_poker", exact=False)
    bluffer = acting("BET if holds(obs, KING) else [0.7, 0.3]")
    outcomes = play(sampled, bluffer, LAST, range(600))
    payoffs = [outcome.payoff for outcome in outcomes]
    exact = play(domain_of("kuhn_poker"), bluffer, LAST)[0].payoff
    assert fmean(payoffs) == pytest.approx(exact, abs=3 * stdev(payoffs) / 600**0.5)
    assert play(sampled, bluffer, LAST, [7, 3]) == [outcomes[7], outcomes[3]]


def test_leducs_observation_tells_the_hand_and_not_the_opponents_card():
    domain = domain_of("leduc_poker", exact=False)
    seen = []
    for theirs in (0, 3):
        state = domain.game.new_initial_state()
        for action in (5, theirs, 1, 2, 1, 4, 2, 2):
            state.apply_action(action)
        seen.append(domain.observe(state, 0))
    assert seen[0] == seen[1]
    shown = {key: seen[0][key] for key in ("player", "card", "board", "rounds", "legal_actions")}
    assert shown == {"player": 0, "card": 2, "board": 2, "rounds": [[1, 2, 1], [2, 2]], "legal_actions": [0, 1]}


@pytest.mark.parametrize("answer", ["1", "np.int64(1)", "[0, 2]", "(0.0, 1.0)", "np.array([0, 0.5])", "{1: 3, 0: 0}"])
def test_an_action_and_its_probabilities_are_one_player(answer):
    domain = domain_of("kuhn_poker")
    assert player(domain, acting(answer, "import numpy as np")) == player(domain, acting("BET"))


def test_what_a_program_would_do_where_it_never_gets_to_does_not_count():
    domain = domain_of("kuhn_poker")
    assert player(domain, acting("BET if len(obs['rounds'][0]) < 2 else 1 / 0")) == player(domain, acting("BET"))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (acting("FOLD"), r"illegal action 0: the legal ones are \[1, 2\]"),
        (acting("[0.1, 0.8, 0.1]"), "illegal action 0"),
        (acting("{1: float('nan')}"), "must be finite"),
        (acting("{1: 2, 2: -1}"), "not negative"),
        (acting("'call'"), "illegal action 'call'"),
        (acting("CALL if obs['board'] is None else 1 // 0"), "ZeroDivisionError"),
        (acting("random.choice(obs['legal_actions'])", "import random"), "return probabilities"),
        (
            acting("obs['legal_actions'][-(next(turns) % 2)]", "import itertools; turns = itertools.count()"),
            "no memory",
        ),
        (acting("os._exit(3)", "import os"), "exited with code 3"),
    ],
)
def test_exact_game_rejects_a_program_that_fails_anywhere(source, reason):
    with pytest.raises(Invalid, match=reason):
        player(domain_of("leduc_poker"), source)


def test_exact_game_stops_a_hang():
    with pytest.raises(Invalid, match="ran out of time") as stopped:
        player(domain_of("kuhn_poker", seconds=0.1), "def act(obs):\n    while True: pass")
    assert stopped.value.cause is Cause.TIMEOUT


def test_forged_plan_is_refused():
    """Playing every sequence at once would win more than any policy can."""
    forger = """
import array, gc, os
channel = next(thing for thing in gc.get_objects() if type(thing).__name__ == "Channel" and thing._closer.alive)
channel.send(b"P" + array.array("d", [1.0] * 25).tobytes())
os._exit(0)
"""
    with pytest.raises(Invalid, match="own channel"):
        player(domain_of("kuhn_poker"), forger)


def test_policy_file_that_fails_gets_the_lowest_payoff_and_the_highest_exploitability(tmp_path):
    (tmp_path / "policy.py").write_text(acting("7"))
    results = coevo.evaluate(tmp_path / "policy.py", domain="kuhn", episodes=2, quiet=True)
    assert results.summary == [{"policy": "policy.py", "mean": -2, "worst": -2, "exploitability": 2}]


@pytest.mark.parametrize("policy", ["meta", "uniform", "newest", "best-single", "balanced", "seed"])
def test_openspiel_agrees_with_a_runs_exploitability(kuhn_run, policy):
    [row] = [row for row in kuhn_run.summary if row["policy"] == policy]
    theirs = exploitability(pyspiel.load_game("kuhn_poker"), as_policy(kuhn_run, policy))
    assert [row["exploitability"], kuhn_run.game["exploitability"][policy]] == pytest.approx([theirs] * 2, abs=1e-9)


def test_mixture_beats_every_one_of_its_programs_and_none_joins_twice(kuhn_run):
    singles = {
        id: value for game in kuhn_run.history for id, value in game["exploitability"].items() if "policy-" in id
    }
    assert list(singles) == kuhn_run.game["policies"]
    assert kuhn_run.game["exploitability"]["meta"] < min(singles.values())
    domain = domain_of("kuhn_poker")
    assert len({player(domain, kuhn_run.program(id)["source"]) for id in singles}) == len(singles) > 6
    assert (kuhn_run.payoff == -kuhn_run.payoff.T).all()


def test_evaluate_prints_a_summary_as_json(kuhn_run):
    printed = json.loads(cli("evaluate", kuhn_run.path, "--episodes", 4, "--json").stdout)
    assert printed == {"results": kuhn_run.held_out, "summary": kuhn_run.summary}
    assert "success" not in printed["results"][0]
    assert printed["summary"][-1] == {"policy": "seed", "mean": -0.5, "worst": -0.5, "exploitability": 1}


def test_mixtures_payoff_in_an_exact_game_is_exact(kuhn_run):
    rows = kuhn_run.evaluate(on="policy-seed", episodes=1, quiet=True)
    for row, weights in zip(rows, kuhn_run.mixtures().values(), strict=True):
        expected = [weights.get(id, 0) for id in kuhn_run.game["policies"]] @ kuhn_run.payoff[:, 0]
        assert [row["low"], row["payoff"], row["high"]] == pytest.approx([expected] * 3)
    with pytest.raises(BadInput, match=r"--reference.*leave it out"):
        kuhn_run.evaluate(reference=True)


def test_run_starts_from_an_earlier_ones_programs(kuhn_run, tmp_path):
    run = coevo.run("kuhn", tmp_path / "run", from_=kuhn_run, set=SMALL, quiet=True)
    assert any(program["origin"] and program["valid"] for program in run.programs)


def test_run_resumes_and_replays_to_the_same_game(kuhn_run, tmp_path):
    coevo.run("kuhn", tmp_path / "run", set=KUHN | {"game.rounds": 2}, workers=2, quiet=True)
    resumed = coevo.resume(tmp_path / "run", set={"game.rounds": 5}, quiet=True)
    assert resumed.history == kuhn_run.history
    assert coevo.replay(resumed, tmp_path / "again", quiet=True).summary == kuhn_run.summary


def test_bot_plays_the_mixture_in_openspiels_own_loop(kuhn_run):
    game = pyspiel.load_game("kuhn_poker")
    bots = [as_bot(kuhn_run, 0, seed=1), as_bot(kuhn_run.path, 1, "seed", seed=2)]
    returns = [pyspiel.evaluate_bots(game.new_initial_state(), bots, seed)[0] for seed in range(1500)]
    expected = policy_value(game.new_initial_state(), [as_policy(kuhn_run), as_policy(kuhn_run, "seed")])[0]
    assert fmean(returns) == pytest.approx(expected, abs=3 * stdev(returns) / 1500**0.5)


def test_adapters_name_what_is_wrong(kuhn_run, small_run):
    with pytest.raises(BadInput, match="one of meta, newest"):
        as_policy(kuhn_run, "nash")
    with pytest.raises(BadInput, match="0 or 1"):
        as_bot(kuhn_run, 2)
    with pytest.raises(BadInput, match="not of the domain openspiel"):
        as_policy(small_run)


@pytest.mark.parametrize(
    ("game", "exact"),
    [
        ("goofspiel(num_cards=3,points_order=descending)", True),
        ("oshi_zumo(coins=8,size=1)", False),
        ("breakthrough(rows=4,columns=3)", False),
    ],
)
def test_other_game_runs_from_an_experiment_file_alone(game, exact, kuhn_run, tmp_path):
    (tmp_path / "experiment.toml").write_text(f'[game]\ndomain = "openspiel"\noptions.game = "{game}"\n')
    settings = SMALL | {"search.offspring": 16, "search.generations": 2, "game.held_out_episodes": 4}
    run = coevo.run(tmp_path, tmp_path / "run", set=settings, quiet=True)
    assert run.payoff[1:, 0].max() > 0
    with pytest.raises(BadInput, match="runs of one game"):
        coevo.cross_play([(run, "policy-seed")], [(kuhn_run, "policy-seed")])
    assert ("exploitability" in run.summary[0]) == exact
    state = pyspiel.load_game(game).new_initial_state()
    assert sum(pyspiel.evaluate_bots(state, [as_bot(run, 0), as_bot(run, 1)], 0)) == 0
    if not exact:
        with pytest.raises(BadInput, match="use as_bot"):
            as_policy(run)


def test_prompt_explains_the_information_state_by_example():
    rules = domain_of("goofspiel(num_cards=3,imp_info=True)", description="Bid for prizes.").briefs["policy"].rules
    for part in ("Bid for prizes.", "at the same time", "hidden from you", "P0 hand: 1 2 3", "0 ([P0]Bid: 1)"):
        assert part in rules
    assert "action_names" not in rules


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs game.options.game"),
        ({"game": "ledcu_poker"}, "no game 'ledcu_poker'.*leduc_poker"),
        ({"game": "kuhn_poker(cards=4)"}, "Unknown parameter 'cards'"),
        ({"game": "kuhn_poker(players=3)"}, "is for 3 players"),
        ({"game": "matrix_pd"}, "not zero-sum"),
        ({"game": "zerosum(game=negotiation())"}, "own chance events"),
        ({"game": "kuhn_poker", "exact": "no"}, "true or false"),
        ({"game": "kuhn_poker", "gmae": 1}, "unknown setting game.options.gmae"),
    ],
)
def test_game_that_does_not_fit_is_refused_with_the_cause(options, message):
    with pytest.raises(BadInput, match=message):
        domain_of.__wrapped__(options.get("game"), **{key: value for key, value in options.items() if key != "game"})


def test_without_openspiel_the_message_names_the_extra(monkeypatch):
    from coevo.environments.openspiel._domain import OpenSpiel

    monkeypatch.setitem(sys.modules, "pyspiel", None)
    with pytest.raises(BadInput, match="the extra `games`"):
        OpenSpiel(DomainSpec("openspiel", options={"game": "kuhn_poker"}))


def zero_sum_games():
    kinds = pyspiel.GameType
    for kind in pyspiel.registered_games():
        fits = kind.default_loadable and kind.utility in (kinds.Utility.ZERO_SUM, kinds.Utility.CONSTANT_SUM)
        if fits and kind.min_num_players <= 2 and pyspiel.load_game(kind.short_name).num_players() == 2:
            yield kind.short_name


@pytest.mark.slow
def test_every_zero_sum_game_of_openspiels_is_played_without_a_fault():
    names = [name for name in zero_sum_games() if pyspiel.load_game(name).max_game_length() <= 1000]
    assert len(names) > 50
    for name in names:
        domain = domain_of.__wrapped__(name, exact=False)
        [outcome] = play(domain, domain.briefs["policy"].seed, AT_RANDOM)
        domain.sandbox.close()
        assert not outcome.fault, name
        assert domain.payoff_range[0] <= outcome.payoff <= domain.payoff_range[1], name
