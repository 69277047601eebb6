"""One episode at a time of any simulator, as a gymnasium environment."""

from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from coevo.errors import BadInput, Invalid
from coevo.sandbox import Controls

from .batch import Batch, as_received

_MAX_DRAWS = 20  # for a level that can be proved


class Single(gymnasium.Env[Any, Any]):
    """An environment whose level follows from the seed of its reset.

    Args:
        start: Gives a batch of one episode for a seed. Raises Invalid if that seed's level cannot be served.
        spaces: The observation space and the action space.
        controls: Checks the actions.
        render_mode: None or "rgb_array".
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        start: Callable[[int], Batch],
        spaces: tuple[Any, Any],
        controls: Controls,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise BadInput(f"render_mode is None or 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode
        self.observation_space, self.action_space = spaces
        self._start = start
        self._controls = controls
        self._batch: Batch | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.close()
        super().reset(seed=seed)
        self._batch, level_seed = self._start_valid_level(seed)
        self._observer = self._batch.observer()
        return self._observe(self._batch), {"level_seed": level_seed}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        batch = self._batch
        if batch is None or batch.outcomes:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        try:
            actions = as_received(self._controls, [action])
        except (TypeError, ValueError):
            raise BadInput(f"illegal action {action!r}: it must be {self._controls.legal}") from None
        batch.step(actions, {})
        return self._observe(batch), *batch.signals()

    def render(self) -> Any:
        return self._batch.picture() if self.render_mode and self._batch else None

    def close(self) -> None:
        if self._batch:
            self._batch.close()
        self._batch = None

    def _start_valid_level(self, seed: int | None) -> tuple[Batch, int]:
        """Admission proved some seeds, not all. So each level is proved before it is served, or another is drawn."""
        for _ in range(_MAX_DRAWS):
            if seed is None:
                seed = int(self.np_random.integers(2**32))
            try:
                return self._start(seed), seed
            except Invalid as error:
                failure = error
                seed = None
        raise failure

    def _observe(self, batch: Batch) -> Any:
        _, [observation] = self._observer(batch.message())
        space = self.observation_space
        if not isinstance(space, Dict):
            return observation
        # Policies get plain numbers, which are quicker to compute with. A Box holds only arrays.
        return {
            key: np.array(value, space[key].dtype) if isinstance(space[key], Box) else value
            for key, value in observation.items()
        }
