"""A game of the user's own, in one function."""

import textwrap

import pytest
from support import SMALL, cli

import coevo
from coevo import BadInput
from coevo.config.experiment import load
from coevo.game import DomainSpec

# It asks both before it looks at either answer, as people write it.
THROWS = """
def play(a, b, seed):
    score = 0
    for turn in range(3):
        ours, theirs = a.throw(turn, score), b.throw(turn, -score)
        score += [[0, -1, 1], [1, 0, -1], [-1, 1, 0]][ours][theirs]
    return score
"""


def throwing(expression, top=""):
    return f"{top}\ndef throw(turn, score):\n    return {expression}\n"


ROCK, PAPER = throwing("0"), throwing("1")


def write(folder, play=THROWS, seed=ROCK, options="payoff_range = [-3, 3]"):
    (folder / "game.py").write_text(textwrap.dedent(play))
    (folder / "seed.py").write_text(seed)
    game = 'domain = "duel"\npolicy.seed = "seed.py"\npolicy.limits.seconds = 0.3'
    (folder / "experiment.toml").write_text(f'[game]\n{game}\n[game.options]\nplay = "game.py"\n{options}\n')
    return folder


def duel(folder, *arguments, **keywords):
    return DomainSpec.of(load(write(folder, *arguments, **keywords), {}).settings, confine=True).load()


@pytest.fixture(scope="module")
def throws(tmp_path_factory):
    return duel(tmp_path_factory.mktemp("duel"))


def test_payoff_is_what_play_returns(throws):
    assert [outcome.payoff for outcome in throws.play(PAPER, ROCK, [0]) + throws.play(ROCK, PAPER, [0])] == [3, -3]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (throwing("1 // (score + 1)"), "ZeroDivisionError"),
        (throwing("0 if score == 0 else os._exit(1)", "import os"), "exited with code 1"),
        (throwing("0 if score == 0 else sum(1 for _ in iter(int, 1))"), "ran out of time"),
        (throwing("0 if score == 0 else 7"), "`play` raised IndexError"),
        (throwing("0 if score == 0 else 'draw?'"), "`play` raised TypeError"),
        (throwing("0 if score == 0 else open('../policy.py').read() + os.listdir('..')", "import os"), "Error"),
        ("def thrown(): pass", "does not define `throw`"),
    ],
)
def test_program_that_fails_once_it_is_losing_forfeits_in_either_seat(throws, source, reason):
    winner = throwing("[1, 1, 1][turn]")
    if reason == "ZeroDivisionError":
        winner = throwing("2")
    [first], [second] = throws.play(source, winner, [0]), throws.play(winner, source, [0])
    assert (first.payoff, first.fault, first.broken) == (-3, True, False)
    assert (second.payoff, second.fault, second.broken) == (3, True, True)
    assert reason in first.reason
    assert reason in second.reason


def test_illegal_answer_that_is_noticed_late_counts_against_its_giver(tmp_path):
    play = """
    def play(a, b, seed):
        ours, theirs = ([program.throw(field, 0) for field in range(3)] for program in (a, b))
        assert sum(ours) <= 9 and sum(theirs) <= 9
        return 0
    """
    domain = duel(tmp_path, play)
    cheat = throwing("100")
    assert [domain.play(*pair, [0])[0].payoff for pair in [(cheat, PAPER), (PAPER, cheat)]] == [-3, 3]


def test_broken_limit_stands_even_if_play_catches_it(tmp_path):
    play = "def play(a, b, seed):\n    try:\n        a.throw(0, 0)\n    except Exception:\n        pass\n    return 0"
    lenient = duel(tmp_path, play)
    assert lenient.play(throwing("1 / 0"), ROCK, [0])[0].payoff == 0
    assert lenient.play(throwing("os._exit(1)", "import os"), ROCK, [0])[0].payoff == -3


def test_program_cannot_read_its_opponents_file(tmp_path):
    domain = duel(tmp_path, "def play(a, b, seed):\n    return a.throw(b.throw(0, 0), 0)")
    reader = throwing("len(open(turn).read()) and 3")  # it is even told the path
    [outcome] = domain.play(reader, throwing("__file__"), [0])
    assert (outcome.payoff, outcome.broken) == (-3, False)
    assert "PermissionError" in outcome.reason


def test_programs_draw_their_own_random_numbers_and_repeat_by_seed(throws):
    source = throwing("random.randrange(3)", "import random")
    outcomes = throws.play(source, source, range(6))
    assert len({outcome.payoff for outcome in outcomes}) > 1
    assert throws.play(source, source, [4]) == outcomes[4:5]


def test_programs_may_be_classes_with_memory(tmp_path):
    play = """
    def play(a, b, seed):
        ours, theirs = a.Bot(), b.Bot()
        ours.step()
        return ours.step() - theirs.step()
    """
    bot = "class Bot:\n    count = 0\n    def step(self):\n        self.count += 1\n        return self.count\n"
    assert duel(tmp_path, play, bot).play(bot, bot, [0])[0].payoff == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"options": ""}, "needs game.options.play.*payoff_range"),
        ({"options": "payoff_range = [3, -3]"}, "the lower first"),
        ({"play": "def match(a, b, seed): return 0"}, r"must define `play\(a, b, seed\)`"),
        ({"play": "def play(a, b): return 0"}, "takes 2 positional arguments"),
        ({"play": "def play(a, b, seed):\n    a.throw(0, 0)\n    return scores"}, r"NameError.*\(line 3\)"),
        ({"play": "def play(a, b, seed):\n    a.throw(0, 0)"}, "returned None, which is no finite number"),
        ({"play": "def play(a, b, seed): return 4"}, r"gave 4, outside game.options.payoff_range = \[-3, 3\]"),
        ({"seed": throwing("1 / 0")}, "the seed policy .* is invalid.*ZeroDivisionError"),
    ],
)
def test_mistake_is_named_before_the_run_begins(tmp_path, changes, message):
    with pytest.raises(BadInput, match=message):
        coevo.run(write(tmp_path, **changes), tmp_path / "run", set=SMALL, quiet=True)
    assert not (tmp_path / "run").exists()


def test_example_is_copied_and_plays_the_whole_loop(tmp_path):
    assert cli("new", "mine", "--from", "bidding", cwd=tmp_path).returncode == 0
    settings = SMALL | {"game.episodes": 1, "game.selection_episodes": 1, "game.held_out_episodes": 1}
    run = coevo.run(tmp_path / "mine", tmp_path / "run", set=settings | {"search.offspring": 12}, quiet=True)
    assert run.payoff[1:, 0].max() > 0
    assert {row["environment"] for row in run.held_out} == {"steady.py", "thrifty.py", "reckless.py"}
    prompts = coevo.run(tmp_path / "mine", model="any", dry_run=True, quiet=True)["prompts"]
    assert "def play(a" in prompts[0]["prompt"]
    assert "thrifty" not in prompts[0]["prompt"]
