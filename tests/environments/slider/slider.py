from pathlib import Path

import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.spaces import Box


class Slider(MujocoEnv):
    metadata = {"render_modes": ["human", "rgb_array", "depth_array", "rgbd_tuple"], "render_fps": 25}  # noqa: RUF012

    def __init__(self):
        super().__init__(str(Path(__file__).parent / "slider.xml"), 2, Box(-np.inf, np.inf, (4,), np.float64))

    def reset_model(self):
        # EVOLVE-BLOCK-START
        self.model.opt.gravity[2] = -9.8
        self.set_state(0.02 * self.np_random.uniform(-1, 1, 2), 0.02 * self.np_random.uniform(-1, 1, 2))
        # EVOLVE-BLOCK-END
        return self.state_vector()

    def step(self, action):
        self.do_simulation(action, self.frame_skip)
        return self.state_vector(), 1.0, bool(abs(self.data.qpos[1]) > 0.2), False, {}


def score(trajectory):
    return trajectory.steps / trajectory.max_steps
