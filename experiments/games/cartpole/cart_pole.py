"""A pole hinged on a cart, by the frictionless equations of Barto, Sutton and Anderson (1983)."""

import math
from typing import Any

import gymnasium
import numpy as np

SECONDS, TRACK, TIPPED = 0.02, 2.4, math.radians(12)


class CartPole(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(self, half_length: float = 0.5, push: float = 10.0, wind: float = 0.0) -> None:
        self.half_length, self.push, self.wind = half_length, push, wind
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        x, speed, angle, spin = self.np_random.uniform(-0.05, 0.05, 4).tolist()
        # EVOLVE-BLOCK-START
        self.state = (1.0 * x, 1.0 * speed, 1.0 * angle, 1.0 * spin)
        # EVOLVE-BLOCK-END
        return np.array(self.state, np.float32), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        x, speed, angle, spin = self.state
        # EVOLVE-BLOCK-START
        gravity, cart, pole = 9.8, 1.0, 0.1
        force = self.wind + (self.push if action else -self.push)
        # EVOLVE-BLOCK-END
        sin, cos, mass = math.sin(angle), math.cos(angle), cart + pole
        drive = (force + pole * self.half_length * spin**2 * sin) / mass
        tipping = (gravity * sin - cos * drive) / (self.half_length * (4 / 3 - pole * cos**2 / mass))
        rates = (speed, drive - pole * self.half_length * tipping * cos / mass, spin, tipping)
        x, speed, angle, spin = (value + SECONDS * rate for value, rate in zip(self.state, rates, strict=True))
        self.state = (x, speed, angle, spin)
        return np.array(self.state, np.float32), 1.0, abs(x) > TRACK or abs(angle) > TIPPED, False, {}

    def render(self) -> Any:
        picture = np.full((160, 240, 3), 245, np.uint8)
        row, column = np.mgrid[:160, :240]
        x, y = (column - 120) / 45 - self.state[0], (130 - row) / 45
        sin, cos = math.sin(self.state[2]), math.cos(self.state[2])
        along, across = x * sin + y * cos, x * cos - y * sin
        picture[abs(y + 0.17) < 0.02] = (120, 120, 120)
        picture[(abs(x) < 0.3) & (abs(y) < 0.15)] = (0, 114, 178)
        picture[(abs(across) < 0.05) & (along > 0) & (along < 2 * self.half_length)] = (213, 94, 0)
        return picture
