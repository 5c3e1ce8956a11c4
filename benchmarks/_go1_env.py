"""The Go1 as a Gymnasium environment, as its authors run it: no noise, delay, limit or guard."""

import gymnasium
import mujoco
import numpy as np

LAYOUT = {
    "action": "position",
    "action_scale": 0.5,
    "odometry": [0, 1, 2],
    "gyro": [3, 4, 5],
    "attitude": [6, 7],
    "position": list(range(9, 21)),  # from the default pose, as the actions are
    "velocity": list(range(21, 33)),
}
STEPS, FALLEN_M = 500, 0.15


class Go1(gymnasium.Env):
    dt = 0.02
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (48,), np.float32)
    action_space = gymnasium.spaces.Box(-1, 1, (12,), np.float32)

    def __init__(self, model):
        self.model = mujoco.MjModel.from_xml_path(str(model))
        self.data, self._imu = mujoco.MjData(self.model), self.model.site("imu").id
        self._default, self._motion = self.model.key_qpos[0, 7:], np.zeros(6)
        self._substeps = round(self.dt / self.model.opt.timestep)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
        mujoco.mj_forward(self.model, self.data)
        self._command, self._steps = self.np_random.uniform([-1, -0.5, -1], [1, 0.5, 1]), 0
        return self._observe(np.zeros(12)), {}

    def step(self, action):
        self.data.ctrl[:] = self._default + 0.5 * action
        mujoco.mj_step(self.model, self.data, self._substeps)
        self._steps += 1
        fell = bool(self.data.qpos[2] < FALLEN_M)
        return self._observe(action), 1.0, fell, self._steps >= STEPS, {}

    def _observe(self, action):
        data, motion = self.data, self._motion
        mujoco.mj_objectVelocity(self.model, data, mujoco.mjtObj.mjOBJ_SITE, self._imu, motion, 1)
        base = motion[3:], motion[:3], -data.site_xmat[self._imu, 6:]
        joints = data.qpos[7:] - self._default, data.qvel[6:]
        return np.concatenate([*base, *joints, action, self._command], dtype=np.float32)
