from collections import Counter

import numpy as np
import pytest

import coevo
from coevo import ReplayBuffer, Trajectory


def filled(*rows, **settings):
    """Each row is a TD error, a valence and an arousal."""
    buffer = ReplayBuffer(1, 20, **settings)
    buffer.add(Trajectory([at], 0, td) for at, (td, _, _) in enumerate(rows))
    for trajectory, (_, valence, arousal) in zip(buffer.trajectories, rows, strict=True):
        trajectory.valence, trajectory.arousal = valence, arousal
    return buffer


def shares(batch, count):
    counts = Counter(trajectory.tokens[0] for trajectory in batch)
    return [counts[at] / len(batch) for at in range(count)]


def test_priority_and_sampling_shares_follow_the_formulas():
    buffer = filled((-1, 0.5, 1), (0.2, -1, 0.5), (0, 0.9, 0), (0.2, 0, 1))
    priorities = np.array([1.3, 0.5, 0, 0.2])
    assert buffer.priorities() == pytest.approx(priorities)
    assert shares(buffer.sample(100_000), 4) == pytest.approx(0.8 * priorities / 2 + 0.2 / 4, abs=0.005)


def test_every_batch_is_split_80_to_20():
    buffer = filled((1, 0, 0), *[(0, 0, 0)] * 19)
    batches = np.array([[t.tokens[0] == 0 for t in buffer.sample(10)] for _ in range(2000)])
    assert batches[:, :8].all()
    assert batches[:, 8:].mean() == pytest.approx(1 / 20, abs=0.015)


def test_without_affect_sampling_is_uniform_and_nothing_is_pruned():
    (buffer := filled((5, 0, 0), (0, 0, 0), affect=False)).prune()
    assert shares(buffer.sample(20_000), 2) == pytest.approx([0.5, 0.5], abs=0.015)


def test_only_what_is_both_neutral_and_calm_is_pruned():
    tags = [(0.19, 0.29), (-0.19, 0), (0.2, 0), (-0.2, 0.29), (0, 0.3), (1, 1)]
    (buffer := filled(*((9, *pair) for pair in tags))).prune()
    assert [trajectory.tokens[0] for trajectory in buffer.trajectories] == [2, 3, 4, 5]


def test_tagger_learns_what_is_good_and_what_is_surprising():
    buffer, errors = ReplayBuffer(1, 3), [1.0, -1.0, 0.0]
    buffer.add(Trajectory([at], 0, error) for at, error in enumerate(errors))
    for _ in range(150):
        buffer.update(buffer.trajectories, errors)
    z = np.array(errors) * 1.5**0.5
    assert [t.valence for t in buffer.trajectories] == pytest.approx(np.tanh(z), abs=0.05)
    assert [t.arousal for t in buffer.trajectories] == pytest.approx(1 - np.exp(-abs(z)), abs=0.1)
    buffer.prune()
    assert len(buffer) == 2


def test_fitness_adds_weighted_terms_and_novelty():
    buffer = ReplayBuffer(2, 3, tasks=2, efficiency=0.5, compliance=2, scalability=3, novelty=4)
    terms = {"efficiency": 1, "compliance": 0.1, "scalability": 0.01}
    buffer.add([Trajectory([0, 0], 1, 0, terms=terms), Trajectory([0, 0], 1, 0), Trajectory([0, 1], 2, 0)])
    buffer.add([Trajectory([0, 0], 0, 0, task=1)])
    assert buffer.fitness() == pytest.approx([1.73 + 4 * 0.25, 1 + 4 * 0.25, 2 + 4 * 0.5, 4])


def test_top_half_and_their_offspring_replace_the_buffer():
    buffer = ReplayBuffer(1, 20, mutation=1, novelty=0)
    buffer.add(Trajectory([at], reward, 0) for at, reward in enumerate([3, 0, 5, 1, 4, 2]))
    buffer.evolve(lambda genomes: [Trajectory(tokens, -1, 0, task) for task, tokens in genomes])
    assert [t.reward for t in buffer.trajectories] == [3, 5, 4, -1, -1, -1]
    assert all(child.tokens[0] != parent for child, parent in zip(buffer.trajectories[3:], (2, 4, 0), strict=True))
    assert all(trajectory.arousal for trajectory in buffer.trajectories)


@pytest.mark.parametrize(("kinds", "reached"), [(None, {0, 1, 2, 3}), ("abab", {0, 2})])
def test_mutation_has_its_rate_and_can_keep_to_a_kind(kinds, reached):
    mutant = np.array(ReplayBuffer(1, 4, kinds=kinds, affect=False).mutate([0] * 20_000))
    assert ((mutant != 0).mean(), set(mutant)) == (pytest.approx(0.1, abs=0.01), reached)


def test_oldest_go_first_and_an_empty_buffer_does_nothing():
    buffer = ReplayBuffer(1, 9, capacity=3)
    buffer.evolve(None)
    assert buffer.sample(4) == []
    buffer.add(Trajectory([at], 0, 0) for at in range(5))
    assert [t.tokens[0] for t in buffer.trajectories] == [2, 3, 4]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: ReplayBuffer(1, 2, capacty=3), "did you mean 'capacity'"),
        (lambda: ReplayBuffer(1, 2, mutation=2), "mutation"),
        (lambda: ReplayBuffer(1, 2).add([Trajectory([2], 0, 0)]), "tokens below 2"),
        (lambda: ReplayBuffer(1, 2).add([Trajectory([1], float("nan"), 0)]), "finite"),
        (lambda: ReplayBuffer(1, 2).add([Trajectory([1], 0, 0, terms={"speed": 1})]), "not 'speed'"),
    ],
)
def test_bad_input_is_named(use, message):
    with pytest.raises(coevo.BadInput, match=message):
        use()
