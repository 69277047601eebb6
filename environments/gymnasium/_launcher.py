"""Starting the processes that levels run in."""

import json
from collections.abc import Iterator, Mapping, Sequence

from coevo.sandbox import Controls, Sandbox

from ..levels.codec import Codec
from ..levels.episodes import Play
from ._host import Request
from ._level import Broken, Level
from ._process import EnvironmentProcess
from ._scoring import Scoring
from ._simulator import Simulator

# For the episodes that share a process.
_MAX_EPISODES = 100
_MAX_OBSERVATION_BYTES = 2**27


class Launcher:
    """Makes processes and simulators for levels. Their caller closes them.

    Args:
        sandbox: Where environments run.
        scoring: The user's functions.
        extra_files: Texts that lie beside every environment's file, by file name.

    Attributes:
        scale: The range of its simulators' payoffs.
    """

    controls: Controls  # set once the user's environment has told its spaces

    def __init__(self, sandbox: Sandbox, scoring: Scoring, extra_files: Mapping[str, str]) -> None:
        self._sandbox = sandbox
        self._scoring = scoring
        self.scale = scoring.scale
        self._extra_files = extra_files

    def start(self, levels: Sequence[Level], salt: int = 0, check: bool = False) -> EnvironmentProcess:
        """One process for levels that can share it; see `in_batches`. `salt` and `check` are as in `Request`."""
        episodes = [(level.seed, json.loads(level.arguments)) for level in levels]
        first = levels[0]
        seconds = self._sandbox.seconds
        request = Request(first.source, first.name, first.file, episodes, first.limit, seconds, salt, check)
        return EnvironmentProcess(self._sandbox, request, self._extra_files)

    def simulate(self, levels: Sequence[Level], play: Play, salt: int = 0) -> Simulator:
        """A simulator for levels that can share a process, and whose observation space is known."""
        process = self.start(levels, salt)
        if process.interface.observations != levels[0].observations:
            process.close()
            raise Broken("its observation space is not the same every time")
        return Simulator(process, levels, self._scoring, self.controls, play)


def in_batches(levels: Sequence[Level]) -> Iterator[list[int]]:
    """The indices of the levels, in groups that can share a process."""
    groups: dict[tuple[str, str, bool], list[int]] = {}
    for index, level in enumerate(levels):
        groups.setdefault((level.source, level.name, level.trusted), []).append(index)
    for group in groups.values():
        size = _batch_size(levels[group[0]])
        for start in range(0, len(group), size):
            yield group[start : start + size]


def _batch_size(level: Level) -> int:
    if level.apart:
        return 1
    episode_bytes = max(1, level.limit * Codec(level.observations).size)
    return max(1, min(_MAX_EPISODES, _MAX_OBSERVATION_BYTES // episode_bytes))
