"""Putting environments on: starting their processes, and judging their episodes by the user's own function."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from coevo.config.plugins import blame, label, resolve
from coevo.errors import BadInput, RunFailed
from coevo.sandbox.client import Sandbox
from coevo.sandbox.host import Controls
from coevo.tasks import faults

from ..levels.codec import Codec
from ..levels.domain import Play
from ._host import Order
from ._options import Options
from ._simulator import Broken, Level, Remote, Simulator, Trajectory

_MEMORY, _MOST = 2**27, 100  # for the observations of the episodes that share a process, and for their number


class Stage:
    controls: Controls  # known once the user's environment has told its spaces

    def __init__(self, sandbox: Sandbox, options: Options, beside: Mapping[str, str]) -> None:
        self.sandbox, self._options, self._beside = sandbox, options, beside
        names = {"score": options.score, "progress": options.progress}
        for key, name in names.items():
            if name and name.endswith(".py"):
                names[key] = f"{name}:{key}"
        self.functions = {key: (name, resolve(name, {}, f"game.options.{key}")) for key, name in names.items() if name}

    def open(self, levels: Sequence[Level], salt: int = 0, check: bool = False) -> Remote:
        episodes = [(level.seed, json.loads(level.arguments)) for level in levels]
        first = levels[0]
        order = Order(first.source, first.name, first.file, episodes, first.limit, self.sandbox.seconds, salt, check)
        return Remote(self.sandbox, order, self._beside)

    def simulate(self, levels: Sequence[Level], play: Play, salt: int = 0) -> Simulator:
        remote = self.open(levels, salt)
        if remote.hello.observations != levels[0].observations:
            remote.close()
            raise Broken("its observation space is not the same every time")
        return Simulator(remote, levels, partial(self._judge, levels[0].trusted), self.controls, play)

    def _judge(self, trusted: bool, trajectory: Trajectory, progress: bool) -> float:
        """A function that fails on the user's own environment has a bug. On a model's, the model may be to blame."""
        if not (found := self.functions.get("progress" if progress else "score")):
            return 0.0
        name, function = found
        try:
            with blame(name):
                value: Any = function(trajectory)
            if not (isinstance(value, Real | np.bool_) and math.isfinite(value)):
                raise BadInput(f"{label(name)} must return a finite number or a bool, not {str(value)[:80]}")
            if not (progress or self._options.range or 0 <= float(value) <= 1):
                raise BadInput(f"{label(name)} returned {value:.6g}; for scores beyond 0 to 1, set game.options.range")
        except (BadInput, RunFailed) as error:
            if trusted or faults.is_of_the_machine(error.__cause__ or error):
                raise
            raise Broken(str(error)) from None
        low, high = (0, 1) if progress else self._options.range or (0, 1)
        return min(1.0, max(0.0, (float(value) - low) / (high - low)))


def in_batches(levels: Sequence[Level]) -> Iterator[list[int]]:
    """The indices of levels that can share a process."""
    groups: dict[tuple[str, str, bool], list[int]] = {}
    for index, level in enumerate(levels):
        groups.setdefault((level.source, level.name, level.trusted), []).append(index)
    for group in groups.values():
        level = levels[group[0]]
        most = 1 if level.apart else _MOST
        size = max(1, min(most, _MEMORY // (level.limit * Codec(level.observations).size or 1)))
        yield from (group[at : at + size] for at in range(0, len(group), size))
