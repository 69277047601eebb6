"""The domains that take a user's scoring, with scores in the user's own units."""

import math
from statistics import fmean, stdev

import gymnasium
import pytest
from coevo.environments.levels.episodes import Play
from coevo.environments.levels.referees import GeneratorReferee
from domains import LINE, RIGHT, domain_of, rejection, write_line
from support import SMALL, fenced

import coevo

LEFT = RIGHT.replace("1", "0")
FAULTY = "def act(obs):\n    return 1 // int(obs[0] < 0.5)\n"
ONE_PROCESS = {"workers": 1, "quiet": True}


def write_returns(folder, options="payoff_range = [-30, 0]", game=""):
    """The line, scored by its return, which is -1 a step for at most 30 steps."""
    path = write_line(folder, options, game) / "experiment.toml"
    path.write_text(path.read_text().replace('score = "score.py"\n', "").replace("min_score = 1\n", ""))
    return folder


def played(domain, policy, environment=LINE, how=None):
    [level] = domain.admit(environment, [0]).levels
    [outcome] = domain.score(policy, [(0, level)], how or Play())
    return outcome


@pytest.fixture(scope="module")
def returns(tmp_path_factory):
    return domain_of(write_returns(tmp_path_factory.mktemp("returns")))


def test_range_alone_scores_the_sum_of_rewards(returns):
    outcome = played(returns, RIGHT, how=Play(progress=True))
    assert (returns.payoff_range, outcome.payoff, outcome.steps) == ((-30, 0), -9, 9)
    assert outcome.progress == pytest.approx(0.7)
    assert "Its score is the sum of its rewards, from -30 to 0.\n" in returns.briefs["policy"].rules
    assert "a mean score of -15.0 on it" in returns.briefs["environment"].rules


def test_fault_of_a_policy_scores_the_bottom_of_the_range(returns):
    outcome = played(returns, FAULTY)
    assert (outcome.payoff, outcome.fault, outcome.broken) == (-30, True, False)


def test_witness_must_reach_a_share_of_the_range(returns):
    assert rejection(returns, LINE.replace("pass", "self.speed *= 0.8"), [0], [RIGHT]) == "admitted"
    reason = rejection(returns, LINE.replace("pass", "self.speed *= 0.5"), [0], [FAULTY, RIGHT])
    assert "min_score = 0.5 of the range, a mean score of -15.0" in reason
    assert "the best archived policy has a mean score of -17.0" in reason


def test_witness_that_crashes_vouches_for_nothing(returns):
    variant = LINE + "def witness(obs):\n    __import__('os')._exit(1)\n"
    assert "Its witness has a mean score of -30.0" in rejection(returns, variant, [0], [LEFT])


def test_failure_is_a_share_of_the_range_with_students_interval(returns):
    variant = LINE.replace("pass", "self.speed *= 0.9")
    episodes = list(enumerate(returns.admit(variant, range(4)).levels))
    shortfalls = [outcome.steps / 30 for outcome in returns.score(RIGHT, episodes, Play())]
    referee = GeneratorReferee(range(4), (), [(RIGHT, 1)], [], [], {}, Play(), False)
    mean = fmean(shortfalls)
    half = 3.182446 * stdev(shortfalls) / 2
    expected = {"value": mean, "low": mean - half, "high": mean + half}
    assert referee.estimate(returns, variant)["failure"] == pytest.approx(expected, abs=1e-5)


def test_variant_that_scores_outside_the_range_is_rejected(returns):
    reason = rejection(returns, LINE.replace("-1.0, bool", "-1000.0, bool"), [0], [RIGHT])
    assert "outside game.options.payoff_range = [-30, 0]" in reason


@pytest.mark.parametrize(("reward", "payoff"), [("99.0", 0), ("-99.0", -30), ("float('nan')", -30)])
def test_variant_that_later_leaves_the_range_is_at_fault_and_a_high_score_is_no_loss(returns, reward, payoff):
    only_for_right = f"{reward} if self.x >= 1 and self.steps == self.rights else -1.0, bool"
    variant = LINE.replace("-1.0, bool", only_for_right).replace("pass", "self.rights = 0")
    outcome = played(returns, RIGHT, variant.replace("# later", "self.rights += action"))
    assert (outcome.payoff, outcome.fault, outcome.broken) == (payoff, True, True)


def test_range_too_narrow_for_the_allowed_parameters_is_the_users_mistake(tmp_path):
    domain = domain_of(write_returns(tmp_path, "payoff_range = [-30, -5]\nparameters = { pace = [0.0, 1.0] }"))
    with pytest.raises(coevo.BadInput, match=r"rewards gave -1, outside game.options.payoff_range = \[-30, -5\]"):
        played(domain, RIGHT, "def build(rng):\n    return {'pace': 1.0}\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "score is missing.*game.options.payoff_range"),
        ('score = "steps.py"', "beyond 0 to 1, set game.options.payoff_range"),
        ('score = "nan.py"\npayoff_range = [-30, 0]', "must return a finite number or a bool, not nan"),
        ("payoff_range = [-3, 0]", r"outside game.options.payoff_range = \[-3, 0\]. Widen"),
        ("payoff_range = [0, -30]", "payoff_range.*the lowest below the highest"),
        ("payoff_range = [1, 1]", "payoff_range.*the lowest below the highest"),
        ("payoff_range = 30", "payoff_range must be two finite numbers"),
        ("payoff_range = [false, true]", "payoff_range must be two finite numbers"),
        ("payoff_range = [-inf, 0]", "payoff_range"),
        ("payoff_range = [-30, 0]\nrange = [-30, 0]", "only one of game.options.payoff_range"),
        ("payoff_range = [-30, 0]\nmin_score = -12", "is a share.*for a score of -12, write 0.6"),
    ],
)
def test_mistake_with_the_range_is_named_before_the_run_begins(tmp_path, options, message):
    (tmp_path / "steps.py").write_text("def score(t):\n    return t.steps\n")
    (tmp_path / "nan.py").write_text("def score(t):\n    return float('nan')\n")
    with pytest.raises(coevo.BadInput, match=message):
        coevo.run(write_returns(tmp_path, options), tmp_path / "run", set=SMALL, **ONE_PROCESS)
    assert not (tmp_path / "run").exists()


def test_evaluation_gives_gymnasiums_own_returns_every_way(tmp_path):
    (tmp_path / "experiment.toml").write_text(
        '[game]\ndomain = "gymnasium"\nheld_out = ["Pendulum-v1"]\n[game.options]\nenvironment = "Pendulum-v1"\n'
        "parameters = { g = [5.0, 12.0] }\npayoff_range = [-3300, 0]\n"
    )
    (tmp_path / "idle.py").write_text("def act(obs):\n    return [0.0]\n")
    theirs = gymnasium.make("Pendulum-v1")
    totals = []
    for seed in range(2):
        theirs.reset(seed=seed)
        totals.append(sum(theirs.step([0.0])[1] for _ in range(200)))
    for reference in (False, True):
        [row] = coevo.evaluate(tmp_path / "idle.py", domain=tmp_path, episodes=2, reference=reference, **ONE_PROCESS)
        assert (row["payoff"], "success" in row) == (pytest.approx(fmean(totals)), False)


def test_gymnasium_game_on_another_range_has_the_same_archives_and_the_mapped_payoffs(tmp_path, server):
    """The variant is hopeless on some seeds, and on others only its witness does well."""
    variant = LINE.replace("pass", "self.speed *= rng.choice([0, 1, -1])") + (
        "SEEN = []\ndef witness(obs):\n    SEEN.append(obs[0])\n    return int(len(SEEN) < 2 or SEEN[1] > SEEN[0])\n"
    )
    prompts = []

    def reply(request):
        prompts.append(request["prompt"])
        return fenced(variant if "Rewrite the" in request["prompt"] else FAULTY)

    def game(name, score, options):
        folder = write_line(tmp_path / name, options, game='policy.seed = "right.py"')
        (folder / "right.py").write_text(RIGHT)
        (folder / "score.py").write_text(f"def score(t):\n    return {score}\n")
        settings = SMALL | {"search.repairs": 0, "game.selection_episodes": 8, "game.options.min_score": 0.25}
        return coevo.run(folder, folder / "run", set=settings, model="m", base_url=server.url, **ONE_PROCESS)

    server.script = reply
    shares = game("shares", "1 - t.steps / 30", "")
    prompts.clear()
    real = game("real", "-10 * t.steps", "payoff_range = [-300, 0]")
    assert real.payoff.shape == (2, 2)
    assert real.payoff == pytest.approx(300 * shares.payoff - 300)
    assert [real.game[side] for side in ("policies", "environments")] == [
        shares.game[side] for side in ("policies", "environments")
    ]
    proposal = real.program("environment-1-1-0")
    assert proposal["objectives"] == pytest.approx(shares.program(proposal["id"])["objectives"])
    assert "No witness wins" in proposal["feedback"]
    told = "\n".join(prompts)
    assert f"from weakest to strongest: environment-seed {real.payoff[0, 0]:.0f}." in told
    assert "An episode scores from -300 to 0, and higher is better. `payoff` is the mean score" in told
    assert "on a scale from -300 to 0" in told
    assert "uccess" not in told
    rows = real.evaluate(on=tmp_path / "real/line.py", episodes=2, policies={"left": lambda obs: 0}, **ONE_PROCESS)
    assert [row["payoff"] for row in rows if row["policy"] == "left"] == [-300]


def write_cases(folder, check, options=""):
    """A skill that is to double a number."""
    folder.mkdir(exist_ok=True)
    (folder / "skill.py").write_text("def double(x: int) -> int:\n    return x + 3\n")
    (folder / "inputs.py").write_text("def build(rng):\n    return int(rng.integers(1, 6))\n")
    (folder / "benchmark.py").write_text(
        "def reference(case):\n    return 2 * case\n"
        "def held_out(rng):\n    return int(rng.integers(1, 9))\n"
        "def check(candidate, case, expected):\n"
        f"    error = abs(candidate.double(case) - expected)\n    return {check}\n"
    )
    (folder / "experiment.toml").write_text(
        '[game]\ndomain = "cases"\npolicy.seed = "skill.py"\nenvironment.seed = "inputs.py"\n'
        f'[game.options]\nbenchmark = "benchmark.py"\n{options}\n'
    )
    return folder


def answered(domain, answer):
    """The outcome on the case 5."""
    return played(domain, f"def double(x):\n    return {answer}\n", "def build(rng):\n    return 5\n")


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    return domain_of(write_cases(tmp_path_factory.mktemp("errors"), "-error", "payoff_range = [-16, 0]"))


@pytest.mark.parametrize(
    ("answer", "payoff", "fault", "reason"),
    [
        ("10", 0, False, ""),
        ("13", -3, False, "an answer below the top score"),
        ("26.000001", -16, False, "an answer below the top score"),
        ("1 / 0", -16, True, "ZeroDivisionError"),
        ("float('nan')", -16, True, "`check` gave nan, not a truth or a number from -16 to 0"),
        ("10**400", -16, True, "not a truth or a number from -16 to 0"),
    ],
)
def test_case_is_scored_in_the_units_of_check(errors, answer, payoff, fault, reason):
    outcome = answered(errors, answer)
    assert (outcome.payoff, outcome.fault, bool(outcome.reason)) == (payoff, fault, bool(reason))
    assert reason in outcome.reason


def test_check_that_leaves_its_range_stops_the_run(errors):
    with pytest.raises(coevo.BadInput, match=r"-90, outside game.options.payoff_range = \[-16, 0\], on the case 5"):
        answered(errors, "100")


def test_bool_stands_for_an_end_of_the_range(tmp_path):
    domain = domain_of(write_cases(tmp_path, "error == 0", "payoff_range = [-16, 0]"))
    assert [answered(domain, answer).payoff for answer in ("10", "11")] == [0, -16]


def test_real_score_of_a_case_without_the_option_names_it(tmp_path):
    outcome = answered(domain_of(write_cases(tmp_path, "-error")), "13")
    assert (outcome.payoff, outcome.fault) == (0, True)
    assert "set game.options.payoff_range" in outcome.reason


def test_cases_refuse_a_range_that_is_none(tmp_path):
    with pytest.raises(coevo.BadInput, match="payoff_range must be two finite numbers"):
        domain_of(write_cases(tmp_path, "-error", 'payoff_range = ["-16", "0"]'))


@pytest.mark.slow
def test_cases_on_another_range_have_the_same_archives_and_the_mapped_payoffs(tmp_path):
    def game(name, check, options):
        folder = write_cases(tmp_path / name, check, options)
        settings = SMALL | {"game.rounds": 2, "search.offspring": 6, "game.held_out_episodes": 10}
        return coevo.run(folder, folder / "run", set=settings, **ONE_PROCESS)

    shares = game("shares", "max(0, 1 - error / 16)", "")
    real = game("real", "max(-16, -error)", "payoff_range = [-16, 0]")
    assert math.prod(real.payoff.shape) > 3
    assert real.game["policies"] + real.game["environments"] == shares.game["policies"] + shares.game["environments"]
    assert real.payoff == pytest.approx(16 * shares.payoff - 16)
    held_out = {row["policy"]: row["payoff"] for row in real.held_out}
    assert held_out == pytest.approx({row["policy"]: 16 * row["success"] - 16 for row in shares.held_out})
    (tmp_path / "real/skill.py").write_text("def double(x):\n    return 2 * x + 7\n")
    contest = coevo.promote(real, dry_run=True, quiet=True)["held_out"]["payoff"]
    assert (contest["live"]["value"], contest["champion"]["value"]) == pytest.approx((-7, held_out["best-single"]))
