"""A batch of episodes whose environment runs in a confined process."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coevo.sandbox import Controls, Observer

from ..levels.batch import STEP_LIMIT, Batch, Picture
from ..levels.codec import with_live
from ..levels.episodes import Play
from ._drawing import traces
from ._level import Broken, Level
from ._process import EnvironmentProcess, Opaque
from ._scoring import Scoring, Trajectory


class Simulator(Batch):
    """It keeps the step limit and each episode's trajectory on the trusted side, and scores the trajectories.

    Its methods raise Broken at any failure of the environment.
    """

    def __init__(
        self, process: EnvironmentProcess, levels: Sequence[Level], scoring: Scoring, controls: Controls, play: Play
    ) -> None:
        super().__init__([level.limit for level in levels], controls, play, scoring.scale)
        self.process = process
        self._levels = levels
        self._trusted = levels[0].trusted  # levels that share a process agree in this
        self._scoring = scoring
        self._trajectories = [
            Trajectory([observation], [info], levels[0].limit)
            for observation, info in zip(process.first_observations, process.first_infos, strict=True)
        ]

    def observer(self) -> Observer:
        return self.process.codec.observe

    def message(self) -> bytes:
        latest = [self._trajectories[episode].observations[-1] for episode in self.episodes.tolist()]
        return with_live(self.episodes, self.process.codec.pack(latest))

    def step(self, actions: Any, faults: Mapping[int, str]) -> None:
        if len(faults) < len(self.live):
            super().step(actions, faults)
        else:  # every policy has failed, so the environment is not asked
            self.steps += 1
            self.end({}, faults)

    def advance(self, actions: Any) -> dict[int, str]:
        episodes = self.episodes.tolist()
        observations, infos, signals = self.process.step(self.episodes, self.controls.pack(actions))
        finite = np.isfinite(signals[:, 0])
        if not finite.all():
            level = self._levels[episodes[finite.argmin()]]
            raise Broken(f"the reward at step {self.steps} is not finite", level.seed)
        endings = {}
        for row, (reward, terminated, truncated) in enumerate(signals.tolist()):
            trajectory = self._trajectories[episodes[row]]
            at_limit = self.steps == trajectory.max_steps
            trajectory.observations.append(observations[row])
            trajectory.infos.append(infos[row])
            trajectory.actions.append(actions[row])
            trajectory.rewards.append(reward)
            trajectory.terminated = bool(terminated)
            trajectory.truncated = bool(truncated) or at_limit
            if terminated:
                endings[row] = "the environment terminated"
            elif at_limit:
                endings[row] = STEP_LIMIT
            elif truncated:
                endings[row] = "the environment truncated the episode"
        return endings

    def payoff(self, row: int, reason: str) -> float:
        return self._scoring.payoff(self._trajectories[self.episodes[row]], self._trusted)

    def progress(self, row: int) -> float:
        return self._scoring.progress(self._trajectories[self.episodes[row]], self._trusted)

    def signals(self) -> tuple[float, bool, bool, dict[str, Any]]:
        """Those of the environment, with the score as `is_success`. Until the end that is the lowest."""
        trajectory = self._trajectories[0]
        outcome = self.outcomes.get(0)
        info = {key: value for key, value in trajectory.infos[-1].items() if not isinstance(value, Opaque)}
        info["is_success"] = outcome.payoff if outcome else self.scale.lowest
        return trajectory.rewards[-1], trajectory.terminated, trajectory.truncated, info

    def picture(self) -> Picture:
        picture = self.process.render()
        return traces(self.flat_observations(0), self._levels[0].limit) if picture is None else picture

    def close(self) -> None:
        self.process.close()

    def flat_observations(self, episode: int) -> Any:
        """The episode's observations so far, as a row of numbers each."""
        codec = self.process.codec
        observations = self._trajectories[episode].observations
        columns = codec.columns(codec.pack(observations))
        return np.column_stack([column.reshape(len(observations), -1) for column in columns])

    def digest(self, episode: int) -> str:
        """A hash of what happened in an episode that has ended."""
        trajectory = self._trajectories[episode]
        observations = self.process.codec.pack(trajectory.observations)
        results = repr((trajectory.rewards, trajectory.terminated, self.outcomes[episode].payoff))
        return hashlib.sha256(observations + results.encode()).hexdigest()[:16]
