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
    """`terms` may hold `efficiency`, `compliance` and `scalability`. `data` is your own. The buffer sets the tags."""

    tokens: Sequence[int]
    reward: float
    td: float
    task: int = 0
    terms: Mapping[str, float] = field(default_factory=dict)
    data: Any = None
    valence: float = field(default=0.0, init=False)
    arousal: float = field(default=0.0, init=False)


class ReplayBuffer:
    """For trajectories of `length` tokens, each below `vocabulary`, on one of `tasks`.

    With `kinds`, a label for each token, a mutation keeps to a token's kind. With `affect=False` nothing is tagged or
    pruned, and sampling is uniform. `settings` are those of `[learner.buffer]`.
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
        try:
            self._settings = Buffer(**settings)
        except ValidationError as errors:
            key, message = str(errors.errors()[0]["loc"][0]), errors.errors()[0]["msg"].lower()
            hint = "" if key in Buffer.model_fields else suggestion(key, Buffer.model_fields)
            raise BadInput(f"{key}: {message}{hint}") from None
        self.trajectories: list[Trajectory] = []  # the oldest first
        self._length, self._vocabulary, self._tasks, self._rng = length, vocabulary, tasks, np.random.default_rng(seed)
        groups: dict[Hashable, list[int]] = {}
        self._kin: list[tuple[list[int], int]] = []  # each token's kind, and its place in that
        for token, label in enumerate([None] * vocabulary if kinds is None else kinds):
            self._kin.append((group := groups.setdefault(label, []), len(group)))
            group.append(token)
        self._tagger = Tagger(length * vocabulary + tasks + 1, self._rng) if affect else None
        self._scale = 0.0  # the largest reward so far

    def __len__(self) -> int:
        return len(self.trajectories)

    def add(self, trajectories: Iterable[Trajectory]) -> None:
        """Tag and keep them. Beyond the capacity, the oldest go."""
        new = self._checked(trajectories)
        self._scale = max([self._scale, *(abs(one.reward) for one in new)])
        self._tag(new)
        self.trajectories = [*self.trajectories, *new][-self._settings.capacity :]

    def priorities(self) -> Array:
        return np.array([abs(t.td) + self._settings.emotion * abs(t.valence) * t.arousal for t in self.trajectories])

    def sample(self, count: int) -> list[Trajectory]:
        """With replacement: first the share that is drawn in proportion to priority, then the uniform rest."""
        if not self.trajectories:
            return []
        priorities = self.priorities()
        favoured = round(self._settings.prioritised * count) if self._tagger and priorities.any() else 0
        drawn = self._rng.choice(len(self), favoured, p=priorities / priorities.sum()).tolist() if favoured else []
        return [self.trajectories[at] for at in drawn + self._rng.integers(len(self), size=count - favoured).tolist()]

    def update(self, batch: Sequence[Trajectory], td: Iterable[float]) -> None:
        """Take a sample's new TD errors, train the tagger on them, and tag it again."""
        if len(errors := np.fromiter(td, float)) != len(batch) or not np.isfinite(errors).all():
            raise BadInput(f"update needs a finite TD error for each of the {len(batch)} trajectories")
        for trajectory, error in zip(batch, errors.tolist(), strict=True):
            trajectory.td = error
        if self._tagger and batch:
            self._tagger.train(self._features(batch), errors)
            self._tag(batch)

    def prune(self) -> None:
        """Drop those that are both neutral and calm."""
        if self._tagger:
            neutral, calm = self._settings.min_valence, self._settings.min_arousal
            self.trajectories = [t for t in self.trajectories if abs(t.valence) >= neutral or t.arousal >= calm]

    def fitness(self) -> Array:
        """Reward, the weighted terms, and a bonus for novelty: the share of tokens by which a trajectory differs from
        its five nearest on the same task."""
        own, weights = self.trajectories, self._settings
        tokens, tasks = self._tokens(own), np.array([t.task for t in own])
        novelty = np.zeros(len(own))
        for task in np.unique(tasks) if weights.novelty else ():
            alike = tokens[tasks == task]
            distances = np.array([np.sort((alike != row).mean(axis=1))[1 : 1 + _NEIGHBOURS] for row in alike])
            novelty[tasks == task] = distances.mean(axis=1) if len(alike) > 1 else 1
        plain = [t.reward + sum(getattr(weights, name) * value for name, value in t.terms.items()) for t in own]
        return np.asarray(plain + weights.novelty * novelty)

    def evolve(self, evaluate: Callable[[list[Genome]], Iterable[Trajectory]], most: int | None = None) -> None:
        """The fitter half and a mutant of each replace the buffer. `evaluate` makes trajectories of (task, tokens).

        With `most`, only that many of the fittest have offspring.
        """
        ranked = np.argsort(-self.fitness(), kind="stable")[: -(-len(self) // 2)]
        parents = [self.trajectories[at] for at in ranked[:most]]
        offspring = self._checked(evaluate([(t.task, self.mutate(t.tokens)) for t in parents])) if parents else []
        self.trajectories = [self.trajectories[at] for at in sorted(ranked)]
        self._tag(self.trajectories)
        self.add(offspring)

    def mutate(self, tokens: Sequence[int]) -> tuple[int, ...]:
        """Each token gives way to another with the chance `mutation`."""
        hits, picks = self._rng.random((2, len(tokens))).tolist()
        return tuple(
            kin[(at + (1 + int(pick * (len(kin) - 1))) * (hit < self._settings.mutation)) % len(kin)]
            for (kin, at), hit, pick in zip((self._kin[token] for token in tokens), hits, picks, strict=True)
        )

    def _checked(self, trajectories: Iterable[Trajectory]) -> list[Trajectory]:
        for one in (new := list(trajectories)):
            if len(one.tokens) != self._length or not all(token in range(self._vocabulary) for token in one.tokens):
                raise BadInput(f"a trajectory has {self._length} tokens below {self._vocabulary}, not {one.tokens}")
            if one.task not in range(self._tasks):
                raise BadInput(f"a trajectory's task must be below {self._tasks}, not {one.task}")
            if strays := one.terms.keys() - set(TERMS):
                raise BadInput(f"the terms are {', '.join(TERMS)}, not {min(strays)!r}")
            if not all(map(math.isfinite, (one.reward, one.td, *one.terms.values()))):
                raise BadInput("a trajectory's reward, TD error and terms must be finite")
        return new

    def _tag(self, own: Sequence[Trajectory]) -> None:
        if self._tagger and own:
            for trajectory, (valence, arousal) in zip(own, self._tagger(self._features(own)).tolist(), strict=True):
                trajectory.valence, trajectory.arousal = valence, arousal

    def _tokens(self, own: Sequence[Trajectory]) -> Array:
        return np.array([t.tokens for t in own], int).reshape(len(own), self._length)

    def _features(self, own: Sequence[Trajectory]) -> Array:
        rows, size = np.arange(len(own)), self._length * self._vocabulary
        features = np.zeros((len(own), size + self._tasks + 1))
        features[rows[:, None], self._tokens(own) + np.arange(0, size, self._vocabulary)] = 1
        features[rows, [size + t.task for t in own]] = 1
        # As heavy as all the tokens together, since it says most.
        features[:, -1] = [self._length * t.reward / (self._scale or 1) for t in own]
        return features
