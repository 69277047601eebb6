"""One arm on one seed, as a worker's job."""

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

_EVOLVING: dict[str, dict[str, Any]] = {  # what each changes in the buffer's settings
    "evolutionary": {},
    "syntax-aware": {},
    "no-mutation": {"mutation": 0.0},
    "no-terms": dict.fromkeys(TERMS, 0.0),
    "no-novelty": {"novelty": 0.0},
}
_CHECKS, _SAMPLES, _SAMPLES_AT_THE_END = 20, 96, 600  # in each phase; programs written at each


def train(spec: LearnerSpec, arm: str, seed: int) -> Row:
    """Every arm gets the same number of rewards, offspring included, and one update for each `batch` of them."""
    settings, began = spec.learner, time.process_time()
    training = _Training(spec, arm, seed)
    ends = [settings.steps // 2, settings.steps] if training.problem.shifts else [settings.steps]
    curve, step, rounds = [training.check(0, _SAMPLES)], 0, 0
    for phase, end in enumerate(ends):
        training.shifted, checks = bool(phase), np.linspace(step, end, _CHECKS + 1).round()
        while step < end:
            training.collect(min(settings.batch, end * settings.batch - training.evaluations))
            if (rounds := rounds + 1) % settings.every == 0:
                training.renew(end * settings.batch - training.evaluations)
            while step < training.evaluations // settings.batch:
                training.update()
                if (step := step + 1) in checks:
                    curve.append(training.check(step, _SAMPLES_AT_THE_END if step == end else _SAMPLES))
    return {
        "arm": arm,
        "seed": seed,
        "evaluations": training.evaluations,
        "offspring": training.offspring,
        "novelty": len(training.tried) / training.evaluations,
        "cpu_seconds": time.process_time() - began - training.excused,
        "curve": curve,
    }


class _Training:
    def __init__(self, spec: LearnerSpec, arm: str, seed: int) -> None:
        self.problem = problem = Problem(spec)
        self.shifted, self.evaluations, self.offspring = False, 0, 0
        self.tried: set[Genome] = set()
        self.excused = 0.0  # processor time that is not the learner's: rewards and checks
        self._settings, self._arm, self._seed, self._rng = spec.learner, arm, seed, stream(seed, "learner")
        self._agent = Agent(problem.length, len(problem.tokens), problem.tasks, spec.learner.ppo, self._rng)
        own = spec.learner.buffer.model_dump() | _EVOLVING.get(arm, {})
        self._mutation: float = own["mutation"]
        self._buffer = ReplayBuffer(
            problem.length,
            len(problem.tokens),
            tasks=problem.tasks,
            kinds=problem.kinds if arm == "syntax-aware" else None,
            affect=arm not in ("random", "uniform"),
            seed=int(self._rng.integers(2**63)),
            **own,
        )

    def collect(self, count: int) -> None:
        tasks = self._rng.integers(self.problem.tasks, size=count)
        fresh = self._evaluate(_genomes(tasks, self._agent.write(tasks, self._rng)))
        self._agent.observe(tasks, np.array([one.reward for one in fresh]))
        self._buffer.add(fresh)

    def renew(self, left: int) -> None:
        before = self.evaluations
        self._buffer.prune()
        if self._arm in _EVOLVING and left:
            self._buffer.evolve(self._evaluate_offspring, left)
        self.offspring += self.evaluations - before

    def update(self) -> None:
        """The random guesser never learns, and a policy starts out uniform."""
        if self._arm != "random" and (batch := self._buffer.sample(self._settings.ppo.batch)):
            tasks, tokens, rewards, behaviour = (
                np.array([getattr(one, name) for one in batch]) for name in ("task", "tokens", "reward", "data")
            )
            errors = rewards - self._agent.values[tasks]
            self._agent.learn(tasks, tokens, errors, behaviour)
            self._buffer.update(batch, errors)

    def check(self, step: int, samples: int) -> Row:
        """How the policy itself does, on fresh samples that nothing learns from."""
        before, began, count = self.excused, time.process_time(), self.problem.tasks
        tasks = np.arange(-(-samples // count) * count) % count
        scores = self._score(_genomes(tasks, self._agent.write(tasks, stream(self._seed, "check", step))))
        self.excused = before + time.process_time() - began
        passed, reward = fmean(bool(s["passed"]) for s in scores), fmean(s["reward"] for s in scores)
        return {"step": step, "shifted": self.shifted, "pass@1": passed, "reward": reward}

    def _evaluate_offspring(self, genomes: Sequence[Genome]) -> list[Trajectory]:
        """One that beats the critic counts as written by today's policy, or its importance weights would cancel just
        what mutation has found. Any other counts as that policy's mutated sample: at full weight it would push down
        tokens that the policy hardly writes, until none is left to explore with."""
        rate, others = self._mutation, len(self.problem.tokens) - 1
        for one in (offspring := self._evaluate(genomes)):
            if one.td <= 0 and rate:
                one.data = np.log((1 - rate) * np.exp(one.data) + rate * (1 - np.exp(one.data)) / others + 1e-30)
        return offspring

    def _evaluate(self, genomes: Sequence[Genome]) -> list[Trajectory]:
        problem, agent = self.problem, self._agent
        self.evaluations += len(genomes)
        self.tried.update(genomes)
        logs, made = agent.log_probabilities(*map(np.array, zip(*genomes, strict=True))), []
        for (task, tokens), score, own in zip(genomes, self._score(genomes), logs, strict=True):
            reward = (score["reward"] - problem.lowest) / (problem.highest - problem.lowest)
            terms = {name: score[name] for name in TERMS if name in score}
            made.append(Trajectory(tokens, reward, reward - agent.values[task], task, terms, own))
        return made

    def _score(self, genomes: Sequence[Genome]) -> list[Row]:
        began, scores = time.process_time(), self.problem.score(genomes, self.shifted)
        self.excused += time.process_time() - began
        return scores


def _genomes(tasks: Array, tokens: Array) -> list[Genome]:
    return list(zip(tasks.tolist(), map(tuple, tokens.tolist()), strict=True))
