"""Repeated rock-paper-scissors, its held-out bots, and the forfeits of any game that is played move by move."""

import pyspiel
import pytest
from coevo.environments.openspiel import as_bot
from coevo.environments.openspiel._lockstep import _CandidateReferee
from coevo.environments.openspiel._throw_helpers import after, ahead, beat, behind, last, lately, lose_to
from coevo.environments.openspiel._throw_wire import Matches
from spiel import acting, domain_of, play, player, throws
from support import BARE, SMALL

import coevo
from coevo.errors import Cause, Invalid
from coevo.game import Match, Opponent

ROCK = acting("0")
COUNTER = acting("beat(after(obs, 'theirs', 'pairs'))")
COPIER = acting("obs['theirs'][-1] if obs['theirs'] else 2")
LATE = "turns = []\ndef act(obs):\n    turns.append(1)\n    if len(turns) < 2:\n        return 0\n    "
FAULTS = {
    "crash": (LATE + "return 1 / 0", "ZeroDivisionError"),
    "exit": (LATE + "import os; os._exit(1)", "exited with code 1"),
    "hang": (LATE + "while True: pass", "ran out of time"),
    "sleep": (LATE + "import time; time.sleep(99)", "ran out of time"),
    "illegal move": (LATE + "return 3", "illegal action 3"),
    "no move": (LATE + "return None", "illegal action None"),
    "negative probability": (LATE + "return (2, -1, 0)", "illegal action|probabilities"),
    "reading memory": (LATE + "import os; open(f'/proc/{os.getpid() + 1}/mem', 'rb')", "PermissionError|FileNotFound"),
}


@pytest.mark.parametrize("game", [throws(5), "oshi_zumo(coins=2,min_bid=0,horizon=200)"])
@pytest.mark.parametrize("fault", FAULTS)
def test_fault_forfeits_on_either_side(game, fault):
    domain = domain_of(game, seconds=0.3)
    source, reason = FAULTS[fault]
    lowest, highest = domain.payoff_range
    [as_row], [as_column] = play(domain, source, ROCK), play(domain, ROCK, source)
    assert (as_row.payoff, as_row.fault, as_row.broken) == (lowest, True, False)
    assert (as_column.payoff, as_column.fault, as_column.broken) == (highest, True, True)
    assert any(part in as_row.reason for part in reason.split("|"))


def test_one_opponents_fault_changes_no_other_match():
    domain = domain_of(throws(40), seconds=0.3)
    stuck = acting("0 if len(obs['mine']) < 9 else sum(range(10**12))")  # no signal interrupts that
    sources = [COPIER, FAULTS["crash"][0], COUNTER, stuck, FAULTS["exit"][0]]
    matches = [Match(player(domain, source), [1]) for source in sources]
    together = domain.play_all(player(domain, COUNTER), matches, strict=True)
    assert [outcome.broken for [outcome] in together] == [False, True, False, True, True]
    assert [together[0], together[2]] == [play(domain, COUNTER, sources[at], [1]) for at in (0, 2)]


def test_new_program_that_hangs_is_rejected_at_its_first_hang():
    domain = domain_of(throws(5), seconds=0.3)
    with pytest.raises(Invalid) as rejected:
        domain.play_all(player(domain, FAULTS["hang"][0]), [Match(player(domain, ROCK), range(3))], strict=True)
    assert rejected.value.cause is Cause.TIMEOUT


def test_nothing_of_the_opponent_is_in_a_programs_process():
    spy = """
import gc, sys
def act(obs):
    frames = [frame for frame in sys._current_frames().values()]
    while frames[-1].f_back:
        frames.append(frames[-1].f_back)
    things = gc.get_objects() + [frame.f_locals for frame in frames]
    texts = [text for thing in things for text in gc.get_referents(thing) if isinstance(text, str)]
    return int(any(text.startswith("# MARKER") and text[9:].startswith({whose!r}) for text in texts))
"""
    domain = domain_of(throws(1))
    marked = "# MARKER_theirs\n" + ROCK
    assert play(domain, "# MARKER_ours" + spy.format(whose="ours"), marked)[0].payoff == 1  # it does find its own
    assert play(domain, spy.format(whose="theirs"), marked)[0].payoff == 0


@pytest.mark.parametrize("source", [acting("random.randrange(3)", "import random"), acting("at_random()")])
def test_two_random_programs_do_not_share_their_draws(source):
    payoffs = [outcome.payoff for outcome in play(domain_of(throws(100)), source, source, range(20))]
    assert len(set(payoffs)) > 8
    assert abs(sum(payoffs)) < 4 * (2000 * 2 / 3) ** 0.5


@pytest.mark.parametrize("answer", ["(0, 3, 1)", "[0, 0.75, 0.25]", "{PAPER: 6, SCISSORS: 2}"])
def test_probabilities_are_drawn_from(answer):
    outcomes = play(domain_of(throws(1000)), acting(answer), ROCK, range(4))
    assert sum(outcome.payoff for outcome in outcomes) == pytest.approx(2000, abs=200)


@pytest.mark.parametrize("bot", ["rotatebot", "freqbot2", "pibot", "debruijn81"])
def test_scoring_is_that_of_openspiels_own_loop(bot):
    domain = domain_of(throws(1000))
    state = domain.game.new_initial_state()
    theirs = pyspiel.make_roshambo_bot(1, bot)
    while not state.is_terminal():
        state.apply_actions([(state.history() or [2])[-1], theirs.step(state)])
    [outcome] = domain.play(player(domain, COPIER), domain.outside(bot, [0], None), [0])
    assert outcome.payoff == state.returns()[0]


def test_order_and_company_of_matches_change_nothing_against_any_bot():
    domain = domain_of(throws(60))
    ours = player(domain, COUNTER)
    matches = [Match(domain.outside(name, (), None), [0, 1]) for name in domain.held_out]
    forwards = domain.play_all(ours, matches, strict=False)
    assert len(forwards) == 43
    assert domain.play_all(ours, matches[::-1], strict=False)[::-1] == forwards
    assert [domain.play(ours, bot, [1]) for bot, _ in matches] == [outcomes[1:] for outcomes in forwards]
    assert sum(first != second for first, second in forwards) > 35


@pytest.mark.slow
def test_greenberg_has_about_its_published_population_return():
    domain = domain_of(throws(1000))
    matches = [Match(domain.outside(name, (), None), range(3)) for name in domain.held_out]
    played = domain.play_all(domain.outside("greenberg", (), None), matches, strict=False)
    payoffs = [sum(outcome.payoff for outcome in outcomes) / 3 for outcomes in played]
    figures = domain.figures(dict(zip(domain.held_out, payoffs, strict=True)))
    assert figures["population_return"] == pytest.approx(288, rel=0.04)


def test_helpers_read_the_match():
    match = Matches([0])
    _, [obs] = match.observe(b"")
    assert list(after(obs, "theirs", "theirs")) == list(last(obs, "mine")) == [1, 1, 1]
    for mine, theirs in [(0, 1), (0, 2), (1, 1), (0, 2), (2, 1), (1, 0), (0, 1)]:
        match.observe(bytes([3 * mine + theirs]))
        after(obs, "theirs", "theirs")
    assert obs["scores"] == [0, -1, 0, 0, 1, 2, 3, 2]
    assert list(after(obs, "theirs", "theirs")) == [2, 1, 3]
    assert list(after(obs, "mine", "pairs")) == [2, 1, 1]
    assert (last(obs, "theirs").index(1), lately(obs, "mine", 5)) == (obs["theirs"][-1], (3, 3, 2))
    assert (beat((2, 1, 3)), lose_to((2, 1, 3))) == ((27, 8, 1), (1, 27, 8))
    assert (ahead(obs, 0), ahead(obs, 5), behind(obs, 0)) == (True, False, False)


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    settings = SMALL | {"game.options.game": throws(30), "game.rounds": 2, "search.offspring": 12}
    folder = tmp_path_factory.mktemp("rrps") / "run"
    return coevo.run("rrps", folder, set=settings | {"game.held_out_episodes": 1}, quiet=True)


def test_summary_has_the_benchmarks_figures_only_over_all_its_bots(short_run):
    for row in short_run.summary:
        payoffs = [result["payoff"] for result in short_run.held_out if result["policy"] == row["policy"]]
        assert len(payoffs) == 43
        assert row["population_return"] == pytest.approx(sum(payoffs) / 43)
        assert row["exploitability"] == -min(payoffs)
        assert row["aggregate"] == row["population_return"] - row["exploitability"]
    some = short_run.evaluate(on=["rockbot", "random"], episodes=1, quiet=True)
    assert some.summary[-1].keys() == {"policy", "mean", "worst"}


def test_balanced_has_the_best_mean_plus_worst_payoff(short_run):
    scores = short_run.payoff.mean(axis=1) + short_run.payoff.min(axis=1)
    [id] = short_run.mixtures()["balanced"]
    assert scores[short_run.game["policies"].index(id)] == scores.max()
    for program in short_run.stored.programs.values():
        if program.objectives:
            assert program.objectives["worst_payoff"] == min(program.score.payoffs.values())


def test_bot_begins_a_match_at_restart_and_catches_up_with_one_under_way(short_run):
    program = short_run.game["policies"][1]
    game = pyspiel.load_game(throws(30))
    for seat in (0, 1):
        bot = as_bot(short_run, seat, program, seed=0)
        bots = [bot, pyspiel.make_roshambo_bot(1 - seat, "rockbot")][:: 1 - 2 * seat]
        assert [pyspiel.evaluate_bots(game.new_initial_state(), bots, 0)[seat] > 15 for _ in range(2)] == [True, True]
        late = game.new_initial_state()
        for _ in range(20):
            late.apply_actions([2, 0][:: 1 - 2 * seat])
        bot.restart()
        assert bot.step(late) == 1
        bot.close()


def test_no_prompt_speaks_of_the_bots(tmp_path):
    prompts = coevo.run("rrps", tmp_path / "run", model="any", dry_run=True, set=BARE, quiet=True)["prompts"]
    text = "\n".join(prompt["prompt"] for prompt in prompts)
    assert "`worst_payoff`" in text
    assert [name for name in [*pyspiel.roshambo_bot_names(), "bots", "tournament"] if name in text] == []


def test_candidates_that_play_alike_score_alike_and_archived_programs_have_draws_of_their_own():
    rrps = domain_of(throws(100))
    padded = COUNTER.replace("    return", "    if ahead(obs, 5000):\n        return ROCK\n    return")
    against = Match(rrps.prepare("policy", acting("at_random()"), ()), range(6))
    referee = _CandidateReferee("policy", [Opponent("random", 1.0, True, against)], 0, False)
    assert referee.play(rrps, padded, True) == referee.play(rrps, COUNTER, True)
    in_cells = [rrps.play(rrps.prepare("policy", source, ()), *against) for source in (padded, COUNTER)]
    assert in_cells[0] != in_cells[1]
