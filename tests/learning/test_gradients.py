from functools import partial

import autograd
import numpy as np
import pytest
from coevo.experiments.replay.network import Network
from coevo.experiments.replay.ppo import Agent, log_softmax, ppo_loss
from coevo.experiments.replay.settings import PPO
from coevo.experiments.replay.tagger import squared_error


def network(sizes, rng):
    made = Network(sizes, 0.01, rng, np.float64)
    made.parameters[:] = rng.normal(0, sizes[1] ** -0.5, made.parameters.shape)
    return made


def assert_matches_finite_differences(net, inputs, loss, rng):
    gradient = net.gradient(inputs, loss)
    step = 1e-6
    places = np.r_[rng.choice(len(gradient), 150), 0, len(gradient) - 1]
    slopes = []
    for at in places:
        values = []
        for change in (step, -2 * step):
            net.parameters[at] += change
            values.append(loss(net(inputs)))
        net.parameters[at] += step
        slopes.append((values[0] - values[1]) / (2 * step))
    assert abs(gradient[places]).max() > 1e-3
    assert gradient[places] == pytest.approx(slopes, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_ppo_gradient_with_clipping_and_stale_samples(seed):
    rng = np.random.default_rng(seed)
    net, inputs, tokens = network([7, 9, 5], rng), rng.normal(size=(60, 7)), rng.integers(5, size=60)
    now = log_softmax(net(inputs))[np.arange(60), tokens]
    old, behaviour = now + rng.normal(0, 0.3, (2, 60))
    beyond = abs(np.exp(now - old) - 1) - 0.2
    assert 10 < (beyond > 0).sum() < 50
    assert abs(beyond).min() > 1e-5  # the loss has a kink at the clip
    loss = partial(
        ppo_loss,
        tokens=tokens,
        advantages=rng.normal(size=60),
        old=old,
        behaviour=behaviour,
        settings=PPO(exploration=0.1),
    )
    assert_matches_finite_differences(net, inputs, loss, rng)


def test_tagger_gradient():
    rng = np.random.default_rng(0)
    loss = partial(squared_error, targets=rng.uniform([-1, 0], 1, (8, 2)))
    assert_matches_finite_differences(network([6, 256, 256, 2], rng), rng.normal(size=(8, 6)), loss, rng)


def test_off_policy_weight_is_the_truncated_ratio():
    logits, settings = np.log([[0.2, 0.8]]), PPO(exploration=0)

    def loss(behaviour):
        return ppo_loss(logits, np.array([0]), np.ones(1), np.log([0.2]), np.log([behaviour]), settings)

    assert [loss(0.8), loss(0.2), loss(0.05)] == pytest.approx([-0.25, -1, -1])


@pytest.mark.parametrize(
    ("ratio", "advantage", "pull"),
    [(1, 1, 1), (1.1, -1, -1.1), (1.5, 1, 0), (1.5, -1, -1.5), (0.5, 1, 0.5), (0.5, -1, 0)],
)
def test_clip_stops_only_a_move_that_has_gone_far_enough(ratio, advantage, pull):
    old = np.log([0.5 / ratio])
    slope = autograd.grad(ppo_loss)(
        np.zeros((1, 2)), np.array([0]), np.array([advantage]), old, old, PPO(exploration=0)
    )
    assert slope[0] == pytest.approx([-pull / 2, pull / 2])


def test_policy_writes_with_the_probabilities_that_it_states():
    rng = np.random.default_rng(0)
    agent = Agent(2, 3, 2, PPO(), rng)
    agent._network.parameters[:] = rng.normal(0, 0.3, agent._network.parameters.shape)
    tasks = np.ones(20_000, int)
    written, counts = np.unique(agent.write(tasks, rng), axis=0, return_counts=True)
    stated = np.exp(agent.log_probabilities(tasks[: len(written)], written).sum(axis=1))
    assert np.ptp(stated) > 0.1
    assert counts / len(tasks) == pytest.approx(stated, abs=0.012)
