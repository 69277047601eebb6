import json

import pytest
from coevo.experiments.replay.problem import LearnerSpec, Problem
from coevo.experiments.replay.summary import measures
from support import BARE, cli

import coevo
from coevo.config.experiment import load

SHORT = BARE | {"learner.seeds": 2, "learner.steps": 45}


def timeless(run):
    return [{key: value for key, value in trial.items() if key != "cpu_seconds"} for trial in run.trials]


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return coevo.run("replay-toy", tmp_path_factory.mktemp("toy") / "run", set=SHORT, quiet=True)


def test_arms_get_equal_evaluations_and_each_differs_from_the_others(toy):
    assert {trial["evaluations"] for trial in toy.trials} == {45 * 16}
    assert {t["arm"] for t in toy.trials if not t["offspring"]} == {"random", "uniform", "affective"}
    assert len({json.dumps(trial["curve"]) for trial in toy.trials}) == 14


def test_policy_learns_and_guessing_scores_what_arithmetic_says(toy):
    rewards = {arm["arm"]: arm["measures"]["reward"]["value"] for arm in toy.arms}
    assert rewards.pop("random") == pytest.approx(6.32, abs=0.25)
    assert min(rewards.values()) > 7.5


@pytest.mark.slow
def test_run_is_resumed_with_more_seeds_replayed_and_exported(toy, tmp_path):
    fewer = SHORT | {"learner.seeds": 1, "learner.arms": ["uniform"]}
    run = coevo.run("replay-toy", tmp_path / "run", set=fewer, workers=1, quiet=True)
    first = run.trials[0]
    run = coevo.resume(run, set={"learner.seeds": 2, "learner.arms": ["uniform", "no-terms"]}, quiet=True)
    assert run.trials[0] == first
    assert timeless(run) == [trial for trial in timeless(toy) if trial["arm"] in ("uniform", "no-terms")]
    [record] = coevo.export(run, record=True)
    assert timeless(coevo.replay(record, tmp_path / "again", quiet=True)) == timeless(run)
    forged = json.loads(record.read_text())
    forged["results"]["trials"][0]["novelty"] = 0.5
    record.write_text(json.dumps(forged))
    with pytest.raises(coevo.RunFailed, match="novelty"):
        coevo.replay(record, tmp_path / "forged", quiet=True)
    assert [len(path.read_text().splitlines()) for path in coevo.export(run)] == [5, 1 + 4 * 21]


def test_results_are_shown_plotted_and_reported(toy):
    assert "Minus uniform replay" in cli("show", toy.path).stdout
    assert {"pass-at-1-by-step.png", "arms-overhead.csv"} <= {path.name for path in coevo.plot(toy, formats="png")}
    assert "no-novelty" in coevo.report(toy)[0].read_text()
    for refused in (coevo.compare, coevo.evaluate, lambda run: coevo.export(run, capsule=True)):
        with pytest.raises(coevo.BadInput, match=r"learner|no valid program"):
            refused(toy)


def test_programs_really_run_and_the_shift_renames_the_library():
    settings = load("api-shift", {}).settings
    problem = Problem(LearnerSpec(settings.learner, settings.limits, True))
    texts = ["sort take 2", "ordered head 2", "sort pass pass", "2 sort take", "sort take pass"]
    genomes = [(3, tuple(map(problem.tokens.index, text.split()))) for text in texts]
    before, after = ([(s["reward"], s["passed"]) for s in problem.score(genomes, shifted)] for shifted in (False, True))
    assert before == [(1, True), (0, False), (3 / 8, False), (0, False), (0, False)]
    assert after == [(0, False), (1, True), (0, False), (0, False), (0, False)]


@pytest.mark.parametrize(
    ("rates", "expected"),
    [((0.5, 0, 0.4, 0.1), (True, 20)), ((0.5, 0, 0.3, 0.3), (False, 30)), ((0, 1, 1, 1), (False, 30))],
)
def test_steps_to_recover(rates, expected):
    curve = [{"step": 10 * at, "shifted": at > 1, "pass@1": rate, "reward": 0} for at, rate in enumerate(rates, 1)]
    found = measures({"curve": curve, "novelty": 0})
    assert (found["recovered"], found["steps_to_recover"]) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "m"}, r"takes no \[model\]"),
        ({"set": {"budget.calls": 1}}, r"takes no \[budget\]"),
        ({"set": {"learner.arms": ["syntax-aware"]}}, "needs `kinds`"),
        ({"set": {"learner.problem": "missing.py:Toy"}}, "does not exist"),
    ],
)
def test_bad_setting_is_named(options, message, tmp_path):
    with pytest.raises(coevo.BadInput, match=message):
        coevo.run("replay-toy", tmp_path / "run", **options)
