"""A trial: one arm trained on one seed, as a worker's job."""

import math
import time
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from coevo.records import Row, stream

from .buffer import TERMS, Genome, ReplayBuffer, Trajectory
from .network import Array
from .ppo import Agent
from .problem import LearnerSpec, Problem

_EVOLVING_ARMS: dict[str, dict[str, Any]] = {  # what each changes in the buffer's settings
    "evolutionary": {},
    "syntax-aware": {},
    "no-mutation": {"mutation": 0.0},
    "no-terms": dict.fromkeys(TERMS, 0.0),
    "no-novelty": {"novelty": 0.0},
}
_CHECKS_IN_A_PHASE = 20
_SAMPLES_IN_A_CHECK = 96
_SAMPLES_IN_A_LAST_CHECK = 600
_TINY = 1e-30  # keeps a logarithm finite


def train(spec: LearnerSpec, arm: str, seed: int) -> Row:
    """Run a trial. Every arm gets the same number of rewards, offspring included, and an update for each `batch`."""
    began = time.process_time()
    steps = spec.learner.steps
    trial = _Trial(spec, arm, seed)
    trial.check(_SAMPLES_IN_A_CHECK)
    if trial.problem.shifts:
        trial.train_until(steps // 2)
        trial.shifted = True
    trial.train_until(steps)
    return {
        "arm": arm,
        "seed": seed,
        "evaluations": trial.evaluations,
        "offspring": trial.offspring,
        "novelty": len(trial.tried) / trial.evaluations,
        "cpu_seconds": time.process_time() - began - trial.uncounted_seconds,
        "curve": trial.curve,
    }


class _Trial:
    def __init__(self, spec: LearnerSpec, arm: str, seed: int) -> None:
        problem = Problem(spec)
        self.problem = problem
        self.shifted = False
        self.evaluations = 0
        self.offspring = 0
        self.tried: set[Genome] = set()
        self.curve: list[Row] = []
        self.uncounted_seconds = 0.0  # processor time that is not the learner's: rewards and checks
        self._settings = spec.learner
        self._arm = arm
        self._seed = seed
        self._step = 0
        self._batches = 0
        self._rng = stream(seed, "learner")
        self._agent = Agent(problem.length, len(problem.tokens), problem.tasks, spec.learner.ppo, self._rng)
        buffer_settings = spec.learner.buffer.model_dump() | _EVOLVING_ARMS.get(arm, {})
        self._mutation: float = buffer_settings["mutation"]
        self._buffer = ReplayBuffer(
            problem.length,
            len(problem.tokens),
            tasks=problem.tasks,
            kinds=problem.kinds if arm == "syntax-aware" else None,
            affect=arm not in ("random", "uniform"),
            seed=int(self._rng.integers(2**63)),
            **buffer_settings,
        )

    def train_until(self, last_step: int) -> None:
        """One phase: the whole trial, or its part before or after the shift."""
        batch = self._settings.batch
        budget = last_step * batch
        checks = set(np.linspace(self._step, last_step, _CHECKS_IN_A_PHASE + 1).round().tolist())
        while self._step < last_step:
            self._collect(min(batch, budget - self.evaluations))
            self._batches += 1
            if self._batches % self._settings.every == 0:
                self._prune_and_evolve(budget - self.evaluations)
            while self._step < self.evaluations // batch:
                self._update()
                self._step += 1
                if self._step in checks:
                    self.check(_SAMPLES_IN_A_LAST_CHECK if self._step == last_step else _SAMPLES_IN_A_CHECK)

    def check(self, samples: int) -> None:
        """Add to the curve how the policy itself does, on fresh samples that nothing learns from."""
        began = time.process_time()
        tasks = np.tile(np.arange(self.problem.tasks), math.ceil(samples / self.problem.tasks))
        tokens = self._agent.write(tasks, stream(self._seed, "check", self._step))
        scores = self.problem.score(_genomes(tasks, tokens), self.shifted)
        self.uncounted_seconds += time.process_time() - began
        passed = fmean(bool(score["passed"]) for score in scores)
        reward = fmean(score["reward"] for score in scores)
        self.curve.append({"step": self._step, "shifted": self.shifted, "pass@1": passed, "reward": reward})

    def _collect(self, count: int) -> None:
        tasks = self._rng.integers(self.problem.tasks, size=count)
        fresh = self._evaluate(_genomes(tasks, self._agent.write(tasks, self._rng)))
        self._agent.observe(tasks, np.array([one.reward for one in fresh]))
        self._buffer.add(fresh)

    def _prune_and_evolve(self, evaluations_left: int) -> None:
        self._buffer.prune()
        if self._arm in _EVOLVING_ARMS and evaluations_left:
            self._buffer.evolve(self._evaluate_offspring, evaluations_left)

    def _update(self) -> None:
        if self._arm == "random":  # a policy starts out uniform, so one that never learns guesses
            return
        batch = self._buffer.sample(self._settings.ppo.batch)
        if not batch:
            return
        tasks = np.array([one.task for one in batch])
        tokens = np.array([one.tokens for one in batch])
        behaviour = np.array([one.data for one in batch])
        errors = np.array([one.reward for one in batch]) - self._agent.values[tasks]
        self._agent.learn(tasks, tokens, errors, behaviour)
        self._buffer.update(batch, errors)

    def _evaluate_offspring(self, genomes: Sequence[Genome]) -> list[Trajectory]:
        """Evaluate mutants, and say which policy is taken to have written each.

        One that beats the critic counts as written by today's policy, or its importance weights would cancel just what
        mutation has found. Any other counts as that policy's mutated sample: at full weight it would push down tokens
        that the policy hardly writes, until none is left to explore with.
        """
        offspring = self._evaluate(genomes)
        self.offspring += len(offspring)
        rate = self._mutation
        other_tokens = len(self.problem.tokens) - 1
        for one in offspring:
            if one.td <= 0 and rate:
                written = np.exp(one.data)
                one.data = np.log((1 - rate) * written + rate * (1 - written) / other_tokens + _TINY)
        return offspring

    def _evaluate(self, genomes: Sequence[Genome]) -> list[Trajectory]:
        """Each trajectory's `data` is the log probability of each of its tokens under today's policy."""
        problem = self.problem
        self.evaluations += len(genomes)
        self.tried.update(genomes)
        tasks, programs = zip(*genomes, strict=True)
        behaviours = self._agent.log_probabilities(np.array(tasks), np.array(programs))
        began = time.process_time()
        scores = problem.score(genomes, self.shifted)
        self.uncounted_seconds += time.process_time() - began
        values = self._agent.values.tolist()
        trajectories = []
        for (task, tokens), score, behaviour in zip(genomes, scores, behaviours, strict=True):
            reward = (score["reward"] - problem.lowest) / (problem.highest - problem.lowest)
            terms = {name: score[name] for name in TERMS if name in score}
            trajectories.append(Trajectory(tokens, reward, reward - values[task], task, terms, behaviour))
        return trajectories


def _genomes(tasks: Array, tokens: Array) -> list[Genome]:
    return list(zip(tasks.tolist(), map(tuple, tokens.tolist()), strict=True))
