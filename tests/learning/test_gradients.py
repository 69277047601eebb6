from functools import partial

import autograd
import numpy as np
import pytest
from coevo.experiments.replay.activations import log_softmax
from coevo.experiments.replay.network import Network
from coevo.experiments.replay.ppo import Agent, ppo_loss
from coevo.experiments.replay.settings import PPO
from coevo.experiments.replay.tagger import squared_error


def assert_matches_finite_differences(sizes, loss, batch, rng):
    """On a second batch and other weights too, where autograd only repeats the steps that it recorded on the first."""
    net = Network(sizes, loss, 0.01, rng, np.float64)
    step = 1e-6
    for _ in range(2):
        net.parameters[:] = rng.normal(0, sizes[1] ** -0.5, net.parameters.shape)
        inputs, *data = batch(net)
        gradient = net.gradient(inputs, *data)
        places = np.r_[rng.choice(len(gradient), 150), 0, len(gradient) - 1]
        slopes = []
        for at in places:
            values = []
            for change in (step, -2 * step):
                net.parameters[at] += change
                values.append(loss(net(inputs), *data))
            net.parameters[at] += step
            slopes.append((values[0] - values[1]) / (2 * step))
        assert abs(gradient[places]).max() > 1e-3
        assert gradient[places] == pytest.approx(slopes, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_ppo_gradient_with_clipping_and_stale_samples(seed):
    rng = np.random.default_rng(seed)

    def batch(net):
        inputs = rng.normal(size=(60, 7))
        written = np.eye(5, dtype=bool)[rng.integers(5, size=60)]
        now = log_softmax(net(inputs))[written]
        old, behaviour = now + rng.normal(0, 0.3, (2, 60))
        beyond = abs(np.exp(now - old) - 1) - 0.2
        assert 10 < (beyond > 0).sum() < 50
        assert abs(beyond).min() > 1e-5  # the loss has a kink at the clip
        return inputs, written, rng.normal(size=60), old, behaviour

    assert_matches_finite_differences([7, 9, 5], partial(ppo_loss, settings=PPO(exploration=0.1)), batch, rng)


def test_tagger_gradient():
    rng = np.random.default_rng(0)

    def batch(net):
        return rng.normal(size=(8, 6)), rng.uniform([-1, 0], 1, (8, 2))

    assert_matches_finite_differences([6, 256, 256, 2], squared_error, batch, rng)


def test_recorded_gradient_follows_logits_that_have_grown_and_batches_of_other_sizes():
    net = Network([1, 2], partial(ppo_loss, settings=PPO(exploration=1)), 0.01, np.random.default_rng(0))
    for logit, count, slope in [(0, 1, 0), (500, 1, 0.5), (-500, 3, -0.5)]:
        net.parameters[2] = logit  # the first token's bias
        written = np.array([[True, False]] * count)
        gradient = net.gradient(np.zeros((count, 1)), written, *np.zeros((3, count)))
        assert gradient == pytest.approx([0, 0, slope, -slope])


def test_off_policy_weight_is_the_truncated_ratio():
    logits, settings = np.log([[0.2, 0.8]]), PPO(exploration=0)

    def loss(behaviour):
        return ppo_loss(logits, np.array([[1, 0]]), np.ones(1), np.log([0.2]), np.log([behaviour]), settings)

    assert [loss(0.8), loss(0.2), loss(0.05)] == pytest.approx([-0.25, -1, -1])


@pytest.mark.parametrize(
    ("ratio", "advantage", "pull"),
    [(1, 1, 1), (1.1, -1, -1.1), (1.5, 1, 0), (1.5, -1, -1.5), (0.5, 1, 0.5), (0.5, -1, 0)],
)
def test_clip_stops_only_a_move_that_has_gone_far_enough(ratio, advantage, pull):
    old = np.log([0.5 / ratio])
    slope = autograd.grad(ppo_loss)(
        np.zeros((1, 2)), np.array([[1, 0]]), np.array([advantage]), old, old, PPO(exploration=0)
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
