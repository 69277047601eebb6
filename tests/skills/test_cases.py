"""A benchmark's cases, co-evolved against a skill."""

import pytest
from coevo.environments.levels.episodes import Play
from support import BARE, outcome

import coevo
from coevo.config.experiment import load
from coevo.errors import Cause
from coevo.game.spec import DomainSpec

SHORT = BARE | {"game.rounds": 2, "game.episodes": 24, "game.selection_episodes": 24, "game.held_out_episodes": 60}


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    coevo.new(folder := tmp_path_factory.mktemp("cases") / "mine", from_="skill")
    return folder / "game.toml"


@pytest.fixture(scope="module")
def cases(game):
    return DomainSpec.of(load(game, {"limits.seconds": 0.3, "game.options.main": "main.py"}).settings, True).load()


@pytest.mark.slow
def test_cases_get_harder_the_skill_answers_and_promotion_compares_it(game, tmp_path):
    run = coevo.run(game, tmp_path / "run", set=SHORT | {"search.generations": 3}, quiet=True)
    assert run.payoff[0].min() < run.payoff[0, 0] - 0.2
    assert run.game["value"] > run.payoff[0].min() + 0.1
    assert outcome(coevo.replay(run, tmp_path / "again", quiet=True).path) == outcome(run.path)
    assert f"{run.champion['id']}/SKILL.md" in {f"{p.parent.name}/{p.name}" for p in coevo.export(run)}
    assert coevo.export(run, capsule=True)
    assert run.animate([("policy-seed", "environment-seed")])[0]["gif"]
    contest = coevo.promote(run, dry_run=True, quiet=True)["held_out"]["success"]
    table = {row["policy"]: pytest.approx(row["success"]) for row in run.held_out}
    assert (contest["live"]["value"], contest["champion"]["value"]) == (table["seed"], table["best-single"])
    with pytest.raises(coevo.BadInput, match="takes no steps"):
        run.meta_policy()


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("{'typed': 'zzzzzzzz', 'commands': ['a', 'b']}", "no command is within three slips"),
        ("{'typed': 'a', 'commands': []}", "2 to 30 commands"),
        ("7", "`validate` raised TypeError"),
        ("{'typed': str(__import__('random').random()), 'commands': ['a', 'b']}", "not deterministic"),
    ],
)
def test_case_without_an_answer_is_rejected(case, reason, cases):
    with pytest.raises(coevo.Invalid, match=reason):
        cases.admit(f"def build(rng):\n    return {case}\n", [0, 1])


def test_crash_or_hang_loses_only_its_case(cases):
    source = "def build(rng):\n    return {'typed': '%s', 'commands': ['a', 'hang', 'exit', 'error']}\n"
    episodes = [(0, cases.admit(source % typed, [0]).levels[0]) for typed in ("hang", "a", "exit", "error", "a")]
    faults = ["while typed == 'hang': pass", "if typed == 'exit': __import__('os')._exit(0)", "1 / (typed != 'error')"]
    body = "".join(f"    {line}\n" for line in faults)
    skill = cases.briefs["policy"].seed.replace("    # EVOLVE-BLOCK-START\n", body + "    # EVOLVE-BLOCK-START\n")
    outcomes = cases.score(skill, episodes, Play())
    assert [(o.payoff, o.fault) for o in outcomes] == [(0, True), (1, False), (0, True), (0, True), (1, False)]
    assert "ZeroDivisionError" in cases.describe(episodes[3][1], outcomes[3])
    assert [o.cause for o in outcomes] == [Cause.TIMEOUT, *[Cause.OTHER] * 4]


@pytest.mark.parametrize(
    ("line", "fault", "cause"),
    [
        ("raise __import__('coevo').Invalid('`check` did not finish in time')", False, Cause.OTHER),
        ("return 7", True, Cause.OTHER),
        ("raise KeyError", True, Cause.OTHER),
        ("__import__('time').sleep(60)", True, Cause.TIMEOUT),
    ],
)
def test_lost_case_is_a_fault_unless_the_benchmark_rejects_the_answer(line, fault, cause, game, tmp_path, monkeypatch):
    monkeypatch.setattr("coevo.environments.cases._domain.wall_limit", lambda seconds: seconds)
    benchmark = tmp_path / "benchmark.py"
    benchmark.write_text(f"def validate(case):\n    pass\n\ndef check(candidate, case, expected):\n    {line}\n")
    given = {"limits.seconds": 0.5, "game.options.main": "main.py", "game.options.benchmark": benchmark}
    cases = DomainSpec.of(load(game, given).settings, True).load()
    [case] = cases.admit("def build(rng):\n    return 1\n", [0]).levels
    [lost] = cases.score(cases.briefs["policy"].seed, [(0, case)], Play())
    assert (lost.payoff, lost.fault, lost.cause) == (0, fault, cause)


def test_method_that_needs_steps_is_refused(game, tmp_path):
    with pytest.raises(coevo.BadInput, match="behaviour looks at steps"):
        coevo.run(game, tmp_path / "run", set={"search.methods": ["behaviour"]})


def test_benchmark_without_reference_or_validator_is_refused(game, tmp_path):
    (path := tmp_path / "bare.py").write_text("def check(candidate, case, expected):\n    return True\n")
    with pytest.raises(coevo.BadInput, match="cases that have no answer"):
        coevo.run(game, tmp_path / "run", set={"game.options.benchmark": path})


@pytest.mark.parametrize(
    "first",
    [
        "SEEN = []\ndef is_first():\n    SEEN.append(1)\n    return len(SEEN) == 1\n",
        "def is_first(seen=[]):\n    seen.append(1)\n    return len(seen) == 1\n",
        "def is_first():\n    return not Path('seen').exists() and Path('seen').write_text('.')\n",
    ],
)
def test_cases_share_no_state(cases, first):
    episodes = list(enumerate(cases.admit(cases.briefs["environment"].seed, range(6)).levels))
    seed = cases.briefs["policy"].seed
    counting = seed.replace(
        "def suggest(", f"{first}def suggest(*case):\n    return best(*case) * is_first()\ndef best("
    )
    assert counting != seed
    assert cases.score(counting, episodes, Play()) == cases.score(seed, episodes, Play())


def test_skill_that_can_keep_no_state_answers_all_cases_in_one_process(cases, monkeypatch):
    episodes = list(enumerate(cases.admit(cases.briefs["environment"].seed, range(6)).levels))
    started, start = [], cases.sandbox.start
    monkeypatch.setattr(cases.sandbox, "start", lambda *given, **named: started.append(1) or start(*given, **named))
    assert (len(cases.score(cases.briefs["policy"].seed, episodes, Play())), started) == (6, [1])
