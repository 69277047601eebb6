"""What every domain must do."""

import io
import runpy
import warnings
from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest
from coevo.environments.levels.episodes import Play
from coevo.environments.levels.referees import GeneratorReferee, PolicyReferee
from domains import CASES, domain_of, experiment_of, rejection
from gymnasium.utils.env_checker import check_env, data_equivalence
from PIL import Image
from support import SMALL, outcome

import coevo
from coevo.config.experiment import load
from coevo.errors import Cause, Invalid
from coevo.game import Match, Opponent, jobs
from coevo.game.meta_policy import MetaPolicy
from coevo.game.spec import DomainSpec
from coevo.search import distance

SEEDS = range(6)


@pytest.fixture(scope="module", params=CASES)
def subject(request, tmp_path_factory):
    name, case = request.param, CASES[request.param]
    domain = domain_of(experiment := experiment_of(name, tmp_path_factory.mktemp("experiment")))
    episodes = list(zip(SEEDS, domain.admit(case.generator(), SEEDS).levels, strict=True))
    return SimpleNamespace(name=name, case=case, domain=domain, experiment=experiment, episodes=episodes)


def play(env, seed, act):
    """Observations, the actions, and the last info."""
    observations, actions = [env.reset(seed=seed)[0]], []
    while True:
        actions.append(act(observations[-1]))
        observation, _, terminated, truncated, info = env.step(actions[-1])
        observations.append(observation)
        if terminated or truncated:
            return observations, actions, info


def test_generated_environment_passes_gymnasiums_checker(subject):
    with (
        subject.domain.environment(subject.case.generator(), SEEDS, None) as env,
        warnings.catch_warnings(record=True) as said,
    ):
        warnings.simplefilter("always")
        check_env(env, skip_render_check=True)
    assert [str(warning.message) for warning in said] == []


def test_seed_fixes_the_episode_and_observations_stay_in_their_space(subject):
    with subject.domain.environment(subject.case.generator(), SEEDS, None) as env:
        runs = []
        for seed in (3, 4, 3):
            env.action_space.seed(0)
            runs.append(play(env, seed, lambda _: env.action_space.sample())[0])
    assert data_equivalence(runs[0], runs[2], exact=True)
    assert all(observation in env.observation_space for run in runs for observation in run)
    assert subject.domain.admit(subject.case.generator(), SEEDS[::-1]).levels[::-1] == [
        level for _, level in subject.episodes
    ]
    assert len({level for _, level in subject.episodes}) > 1


def test_vector_equals_single_equals_a_plain_gymnasium_loop(subject):
    domain, policy = subject.domain, subject.case.policy
    together = domain.score(policy, subject.episodes, Play())
    assert fmean(outcome.payoff for outcome in together) > 0.8
    for (seed, level), expected in zip(subject.episodes, together, strict=True):
        [alone] = domain.score(policy, [(seed, level)], Play())
        assert replace(alone, actions=b"") == replace(expected, actions=b"")
        with MetaPolicy(domain, ["id"], [(policy, 1.0)]) as stepped, domain.episode(level, False) as env:
            stepped.reset(seed)
            _, actions, info = play(env, seed, stepped)
        assert info["is_success"] == expected.payoff
        for played in (alone, expected):
            np.testing.assert_allclose(domain.controls.unpack(played.actions), actions, atol=1e-5)


def test_witness_replays_to_a_win(subject):
    domain, levels = subject.domain, [level for _, level in subject.episodes]
    if subject.name.startswith("gymnasium"):
        witness = domain.admit(subject.case.generator() + "def witness(obs):\n    return 1\n", SEEDS).witness
        plans = [domain.controls.unpack(outcome.actions) for outcome in domain.score(witness, subject.episodes, Play())]
    else:
        plans = [proof.actions for proof in domain.solve_levels(levels)]
    for (seed, level), plan in zip(subject.episodes, plans, strict=True):
        with domain.episode(level, False) as env:
            actions = iter(plan)
            assert play(env, seed, lambda _: next(actions))[2]["is_success"]  # noqa: B023


def test_level_unsolvable_on_one_seed_in_ten_is_rejected(subject):
    lines = "\n".join(["if rng.integers(10) == 0:", *(f"    {line}" for line in subject.case.unsolvable.split("\n"))])
    reason = rejection(subject.domain, subject.case.generator(lines), range(40), [subject.case.policy])
    seed = int(reason.partition("seed ")[2].partition(":")[0].split()[0])
    assert rejection(subject.domain, subject.case.generator(lines), [seed], [subject.case.policy]) != "admitted"
    assert any(cause in reason for cause in ("unsolvable", "the solver gave up", "no witness"))


@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        ("too_long", ("no solution within", "no witness")),
        ("out_of_range", ("out of range", "leaves its space", "not within the observation space")),
        ("enormous", ("size limits", "out of range")),
    ],
)
def test_faulty_level_is_rejected_with_the_cause(subject, fault, causes):
    if (lines := getattr(subject.case, fault)) is None:
        lines, causes = "bytearray(10**10)", ["out of memory"]
    reason = rejection(subject.domain, subject.case.generator(lines), range(4), [subject.case.policy])
    assert any(cause in reason for cause in causes), reason


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("import time; n = time.time() % 1", "clock"),
        ("import random; n = random.random()", "deterministic"),
        ("import numpy; n = numpy.random.default_rng().random()", "deterministic"),
        ("import os; n = os.urandom(1)[0] / 256", "deterministic"),
        ("while True: n = 0", "out of time"),
        ("import os; os._exit(3)", "exited with code 3"),
        ("n = len(open('/etc/passwd').read())", "PermissionError"),
    ],
)
def test_misbehaving_generator_is_rejected_with_the_cause(subject, line, cause):
    assert cause in rejection(subject.domain, subject.case.generator(f"{line}\n{subject.case.vary}"))


def test_generator_that_hangs_is_rejected_as_a_timeout(subject):
    with pytest.raises(Invalid) as rejected:
        subject.domain.admit(subject.case.generator("while True: pass"), [0])
    assert rejected.value.cause is Cause.TIMEOUT


@pytest.mark.parametrize(("line", "cause"), [("while True: pass", Cause.TIMEOUT), ("1 / 0", Cause.OTHER)])
def test_fault_has_its_cause(subject, line, cause):
    [lost] = subject.domain.score(f"def act(obs):\n    {line}\n", subject.episodes[:1], Play())
    assert (lost.fault, lost.cause) == (True, cause)


def test_same_level_for_every_seed_counts_once(subject, tmp_path):
    (tmp_path / "same.py").write_text(subject.case.generator(subject.case.constant))
    (tmp_path / "policy.py").write_text(subject.case.policy)
    [row] = coevo.evaluate(
        tmp_path / "policy.py", domain=subject.experiment, on=tmp_path / "same.py", episodes=9, workers=1
    )
    assert (row["levels"], row["success"]) == (1, 1)
    assert row["low"] < 0.25


@pytest.mark.parametrize("action", ["1 / 0", "'left'", "None", "float('nan')", "[float('inf')] * len(_)", "[[1], []]"])
def test_fault_loses_its_episode_alone(subject, action):
    source = subject.case.policy.replace("def act", "def good") + (
        "import random, numpy\nunlucky = random.random() < 0.5\n"
        f"def act(obs):\n    _ = numpy.ravel(good(obs))\n    return ({action}) if unlucky else good(obs)\n"
    )
    clean, mixed = (subject.domain.score(policy, subject.episodes, Play()) for policy in (subject.case.policy, source))
    assert 0 < sum(outcome.fault for outcome in mixed) < len(mixed)
    for before, after in zip(clean, mixed, strict=True):
        assert (after.payoff, after.steps) == ((0, 0) if after.fault else (before.payoff, before.steps))


def test_loss_is_described_drawn_and_given_partial_credit(subject):
    domain, (_, level) = subject.domain, subject.episodes[0]
    source = (
        subject.case.policy.replace("def act", "def good")
        + "n = iter(range(3))\nact = lambda obs: [next(n), good(obs)][1]"
    )
    [lost] = domain.score(source, subject.episodes[:1], Play(progress=True))
    assert (lost.payoff, lost.steps) == (0, 3)
    assert 0 < lost.progress < 1 or subject.name.startswith("gymnasium")  # which has no measure but the user's
    assert lost.reason in domain.describe(level, lost)
    assert "step 2" in domain.describe(level, lost)
    picture = domain.draw(level)
    assert (picture.dtype, picture.ndim, picture.shape[2]) == (np.uint8, 3, 3)


@pytest.mark.slow
def test_game_is_played_reported_and_replayed(subject, tmp_path):
    small = SMALL | {"game.held_out_episodes": 2, "search.offspring": 4, "game.episodes": 4}
    run = coevo.run(subject.experiment, tmp_path / "run", set=small, quiet=True)
    assert run.status == "finished"
    assert {row["policy"] for row in run.held_out} == {"meta", "newest", "uniform", "best-single", "seed"}
    assert any(program["valid"] and program["generation"] for program in run.programs)
    policy, environment = run.game["policies"][-1], run.game["environments"][-1]
    [episode] = run.animate([(policy, environment)], workers=1)
    assert (
        episode["gif"] is None if subject.name == "third party" else Image.open(io.BytesIO(episode["gif"])).n_frames > 1
    )
    # The exported meta-policy, unconfined, against the confined one.
    [path] = coevo.export(run, out=tmp_path / "meta.py")
    exported = runpy.run_path(str(path))
    with run.meta_policy() as confined, run.environment(environment) as env:
        observation, _ = env.reset(seed=3)
        assert exported["reset"](3) == confined.reset(3)
        for _ in range(20):
            action = exported["act"](observation)
            assert np.array_equal(action, confined.act(observation))
            observation, _, terminated, truncated, _ = env.step(action)
            observation = env.reset(seed=4)[0] if terminated or truncated else observation
    assert outcome(coevo.replay(run, tmp_path / "again", workers=1, quiet=True).path) == outcome(run.path)


def test_methods_can_look_closely_at_both_sides(subject):
    spec = DomainSpec.of(load(subject.experiment, {}).settings, True)
    policy, generator, how = subject.domain.briefs["policy"].seed, subject.case.generator(), Play()
    opponent = Opponent("one", 1, True, Match(dict(subject.episodes), [seed for seed, _ in subject.episodes[:2]]))
    referees = {
        policy: PolicyReferee("policy", [opponent], 0, False, how, policy),
        generator: GeneratorReferee(range(2), (), [(policy, 1)], [], [], {}, how, False),
    }
    played = subject.domain.score(policy, subject.episodes[:2], how)
    for source, referee in referees.items():
        assert jobs.probe(spec, referee, "profile", source)["spots"]
        assert jobs.probe(spec, referee, "behaviour", source) == jobs.probe(spec, referee, "behaviour", source)
        for rollout, episode in zip(jobs.probe(spec, referee, "rollouts", source), played, strict=True):
            assert (rollout["success"], rollout["steps"][-1]["step"]) == (episode.payoff, episode.steps)
    faulty = "def act(obs):\n    1 / 0\n"
    assert distance(*(jobs.probe(spec, referees[policy], "behaviour", source) for source in (policy, faulty))) == 1
