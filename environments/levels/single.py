"""One episode at a time of any simulator, as a gymnasium environment."""

from collections.abc import Callable
from typing import Any, SupportsFloat, TypeVar

import gymnasium
import numpy as np
from gymnasium import spaces

from coevo.errors import BadInput, Invalid
from coevo.sandbox.host import Controls

from .batch import Batch

T = TypeVar("T")


class Seeded(gymnasium.Env[Any, Any]):
    """An environment whose level follows from the seed of its reset."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise BadInput(f"render_mode is None or 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode

    def _first_good(self, seed: int | None, make: Callable[[int], T]) -> tuple[T, dict[str, Any]]:
        """Admission proved some seeds, not all. Each level is proved before it is served, or another is drawn."""
        super().reset(seed=seed)
        for _ in range(20):
            seed = int(self.np_random.integers(2**32)) if seed is None else seed
            try:
                return make(seed), {"level_seed": seed}
            except Invalid as error:
                failure, seed = error, None
        raise failure


class Single(Seeded):
    """`start` gives a batch of one for a seed."""

    def __init__(
        self,
        start: Callable[[int], Batch],
        spaces: tuple[Any, Any],
        controls: Controls,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(render_mode)
        self.observation_space, self.action_space = spaces
        self._start, self._controls = start, controls
        self._batch: Batch | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.close()
        self._batch, info = self._first_good(seed, self._start)
        self._observer = self._batch.observer()
        return self._observe(self._batch), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        batch, controls = self._batch, self._controls
        if batch is None or batch.outcomes:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        try:
            actions = controls.unpack(controls.pack([action]))
        except (TypeError, ValueError):
            raise BadInput(f"illegal action {action!r}: it must be {controls.legal}") from None
        batch.step(actions, {})
        return self._observe(batch), *batch.signals()

    def render(self) -> Any:
        return self._batch.picture() if self.render_mode and self._batch else None

    def close(self) -> None:
        if self._batch:
            self._batch.close()
        self._batch = None

    def _observe(self, batch: Batch) -> Any:
        [observation] = self._observer(batch.message())[1]
        if not isinstance(space := self.observation_space, spaces.Dict):
            return observation
        # Policies get plain numbers, which are quicker to compute with. A Box holds only arrays.
        return {
            key: np.array(value, space[key].dtype) if isinstance(space[key], spaces.Box) else value
            for key, value in observation.items()
        }
