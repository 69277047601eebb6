"""The replay buffer, whose trajectories are also genomes."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import ValidationError

from coevo.config.files import suggestion
from coevo.errors import BadInput

from .network import Array
from .settings import Buffer
from .tagger import Tagger

TERMS = ("efficiency", "compliance", "scalability")
Genome = tuple[int, tuple[int, ...]]  # a task and tokens
_NEIGHBOURS = 5


@dataclass(eq=False)
class Trajectory:
    """A program that a learner has written, and what came of it.

    Attributes:
        tokens: The program, as indices into the vocabulary.
        reward: What it earned.
        td: Its latest TD error.
        task: The index of the task that it was written for.
        terms: Any of `efficiency`, `compliance` and `scalability`, which add to its fitness.
        data: Yours to use.
        valence: How good it is, from -1 to 1. The buffer sets it.
        arousal: How surprising it is, from 0 to 1. The buffer sets it.
    """

    tokens: Sequence[int]
    reward: float
    td: float
    task: int = 0
    terms: Mapping[str, float] = field(default_factory=dict)
    data: Any = None
    valence: float = field(default=0.0, init=False)
    arousal: float = field(default=0.0, init=False)


class ReplayBuffer:
    """A replay buffer that tags, prioritises, prunes and evolves its trajectories.

    Args:
        length: The number of tokens in a trajectory.
        vocabulary: The number of different tokens.
        tasks: The number of tasks.
        kinds: A label for each token. If given, a mutation keeps to a token's kind.
        affect: If false, nothing is tagged or pruned, and sampling is uniform.
        seed: For sampling, mutation and the tagger's first weights.
        **settings: Those of `[learner.buffer]`.

    Attributes:
        trajectories: What it holds, the oldest first.

    Raises:
        BadInput: An argument is out of range, or a setting is unknown.
    """

    def __init__(
        self,
        length: int,
        vocabulary: int,
        *,
        tasks: int = 1,
        kinds: Sequence[Hashable] | None = None,
        affect: bool = True,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        if min(length, vocabulary, tasks) < 1 or (kinds is not None and len(kinds) != vocabulary):
            raise BadInput("length, vocabulary and tasks must be 1 or more, and kinds must label every token")
        self.trajectories: list[Trajectory] = []
        self._settings = _validated(settings)
        self._length = length
        self._vocabulary = vocabulary
        self._tasks = tasks
        self._known_tokens = frozenset(range(vocabulary))
        self._kin = _kin([None] * vocabulary if kinds is None else kinds)
        self._rng = np.random.default_rng(seed)
        self._tagger = Tagger(length * vocabulary + tasks + 1, self._rng) if affect else None
        self._largest_reward = 0.0

    def __len__(self) -> int:
        return len(self.trajectories)

    def add(self, trajectories: Iterable[Trajectory]) -> None:
        """Tag and keep trajectories. Beyond the capacity, the oldest go.

        Raises:
            BadInput: One does not fit this buffer, or has a number that is not finite.
        """
        new = self._checked(trajectories)
        self._largest_reward = max([self._largest_reward, *(abs(one.reward) for one in new)])
        self._tag(new)
        self.trajectories = [*self.trajectories, *new][-self._settings.capacity :]

    def priorities(self) -> Array:
        """Each trajectory's |TD error| + emotion * |valence| * arousal."""
        emotion = self._settings.emotion
        return np.array([abs(one.td) + emotion * abs(one.valence) * one.arousal for one in self.trajectories])

    def sample(self, count: int) -> list[Trajectory]:
        """Draw `count` with replacement: first the share that goes by priority, then the rest uniformly."""
        if not self.trajectories:
            return []
        drawn = self._draw_by_priority(round(self._settings.prioritised * count)) if self._tagger else []
        drawn += self._rng.integers(len(self), size=count - len(drawn)).tolist()
        return [self.trajectories[at] for at in drawn]

    def update(self, batch: Sequence[Trajectory], td: Iterable[float]) -> None:
        """Take a sample's new TD errors, train the tagger on them, and tag the sample again.

        Args:
            batch: What `sample` gave.
            td: A TD error for each of them.

        Raises:
            BadInput: An error is missing or not finite.
        """
        errors = np.fromiter(td, float)
        if len(errors) != len(batch) or not np.isfinite(errors).all():
            raise BadInput(f"update needs a finite TD error for each of the {len(batch)} trajectories")
        for trajectory, error in zip(batch, errors.tolist(), strict=True):
            trajectory.td = error
        if self._tagger and batch:
            features = self._features(batch)
            self._tagger.train(features, errors)
            _set_tags(batch, self._tagger(features))

    def prune(self) -> None:
        """Drop the trajectories that are both neutral and calm."""
        if self._tagger:
            self.trajectories = [
                one
                for one in self.trajectories
                if abs(one.valence) >= self._settings.min_valence or one.arousal >= self._settings.min_arousal
            ]

    def fitness(self) -> Array:
        """Each trajectory's reward, plus its weighted terms and its weighted novelty."""
        weights = self._settings
        fitness = np.zeros(len(self))
        for at, one in enumerate(self.trajectories):
            fitness[at] = one.reward + sum(getattr(weights, name) * value for name, value in one.terms.items())
        if weights.novelty:
            fitness += weights.novelty * self._novelty()
        return fitness

    def evolve(self, evaluate: Callable[[list[Genome]], Iterable[Trajectory]], most: int | None = None) -> None:
        """Replace the buffer with its fitter half and a mutant of each of those.

        Args:
            evaluate: Makes trajectories of the mutants, which are pairs of a task and tokens.
            most: If given, only that many of the fittest have offspring.
        """
        fitter_half = np.argsort(-self.fitness(), kind="stable")[: math.ceil(len(self) / 2)]
        parents = [self.trajectories[at] for at in fitter_half[:most]]
        mutants = [(parent.task, self.mutate(parent.tokens)) for parent in parents]
        offspring = self._checked(evaluate(mutants)) if mutants else []
        self.trajectories = [self.trajectories[at] for at in sorted(fitter_half)]
        self._tag(self.trajectories)
        self.add(offspring)

    def mutate(self, tokens: Sequence[int]) -> tuple[int, ...]:
        """A copy in which each token has given way to another with the chance `mutation`."""
        hits, picks = self._rng.random((2, len(tokens))).tolist()
        mutant = []
        for token, hit, pick in zip(tokens, hits, picks, strict=True):
            kin, place = self._kin[token]
            if hit < self._settings.mutation:
                place += 1 + int(pick * (len(kin) - 1))
            mutant.append(kin[place % len(kin)])
        return tuple(mutant)

    def _draw_by_priority(self, count: int) -> list[int]:
        priorities = self.priorities()
        if not count or not priorities.any():
            return []
        drawn: list[int] = self._rng.choice(len(self), count, p=priorities / priorities.sum()).tolist()
        return drawn

    def _novelty(self) -> Array:
        """The share of tokens by which each trajectory differs from its five nearest on the same task."""
        tokens = self._tokens(self.trajectories)
        tasks = np.array([one.task for one in self.trajectories])
        novelty = np.ones(len(self))
        for task in np.unique(tasks):
            alike = tokens[tasks == task]
            if len(alike) > 1:
                # A row at a time, since a large buffer's matrix of distances would not fit in memory.
                nearest = [np.sort((alike != row).sum(axis=1))[1 : 1 + _NEIGHBOURS] for row in alike]
                novelty[tasks == task] = (np.array(nearest) / self._length).mean(axis=1)
        return novelty

    def _checked(self, trajectories: Iterable[Trajectory]) -> list[Trajectory]:
        new = list(trajectories)
        for one in new:
            if len(one.tokens) != self._length or not self._known_tokens.issuperset(one.tokens):
                raise BadInput(f"a trajectory has {self._length} tokens below {self._vocabulary}, not {one.tokens}")
            if one.task not in range(self._tasks):
                raise BadInput(f"a trajectory's task must be below {self._tasks}, not {one.task}")
            if strays := one.terms.keys() - TERMS:
                raise BadInput(f"the terms are {', '.join(TERMS)}, not {min(strays)!r}")
            if not all(map(math.isfinite, (one.reward, one.td, *one.terms.values()))):
                raise BadInput("a trajectory's reward, TD error and terms must be finite")
        return new

    def _tag(self, trajectories: Sequence[Trajectory]) -> None:
        if self._tagger and trajectories:
            _set_tags(trajectories, self._tagger(self._features(trajectories)))

    def _tokens(self, trajectories: Sequence[Trajectory]) -> Array:
        return np.array([one.tokens for one in trajectories], int).reshape(len(trajectories), self._length)

    def _features(self, trajectories: Sequence[Trajectory]) -> Array:
        """The tagger's inputs: each token and the task, one-hot, and then the reward."""
        rows = np.arange(len(trajectories))
        token_inputs = self._length * self._vocabulary
        features = np.zeros((len(trajectories), token_inputs + self._tasks + 1), np.float32)
        features[rows[:, None], self._tokens(trajectories) + np.arange(0, token_inputs, self._vocabulary)] = 1
        features[rows, [token_inputs + one.task for one in trajectories]] = 1
        # The reward weighs as much as all the tokens together, since it says most.
        unit = self._largest_reward or 1
        features[:, -1] = [self._length * one.reward / unit for one in trajectories]
        return features


def _validated(settings: Mapping[str, Any]) -> Buffer:
    try:
        return Buffer(**settings)
    except ValidationError as errors:
        first = errors.errors()[0]
        key = str(first["loc"][0])
        hint = "" if key in Buffer.model_fields else suggestion(key, Buffer.model_fields)
        raise BadInput(f"{key}: {first['msg'].lower()}{hint}") from None


def _kin(kinds: Sequence[Hashable]) -> list[tuple[list[int], int]]:
    """For each token, all the tokens of its kind, and its place among them."""
    by_kind: dict[Hashable, list[int]] = {}
    kin = []
    for token, kind in enumerate(kinds):
        group = by_kind.setdefault(kind, [])
        kin.append((group, len(group)))
        group.append(token)
    return kin


def _set_tags(trajectories: Sequence[Trajectory], tags: Array) -> None:
    for trajectory, (valence, arousal) in zip(trajectories, tags.tolist(), strict=True):
        trajectory.valence = valence
        trajectory.arousal = arousal
