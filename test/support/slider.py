"""A 1 kg block on a rail, as a MuJoCo model, a Gymnasium environment, a task and a policy."""

import gymnasium
import mujoco
import numpy as np

XML = """<mujoco><option timestep="0.002" gravity="0 0 0"/><worldbody>
<camera name="eye" pos="0 0 1"/>
<body name="block"><joint name="rail" type="slide" axis="1 0 0"/>
<geom type="box" size=".1 .1 .1" mass="1" rgba="1 0 0 1"/></body></worldbody>
<actuator><position joint="rail" kp="100" kv="20" forcerange="-50 50"/></actuator></mujoco>"""
LAYOUT = {"action": "position", "position": [0], "velocity": [1]}
GOAL_M = 0.3


class Slider(gymnasium.Env):
    dt = 0.02
    action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float64)
    observation_space = gymnasium.spaces.Box(-20, 20, (2,), np.float64)

    def __init__(self):
        self.model = mujoco.MjModel.from_xml_string(XML)
        self.data = mujoco.MjData(self.model)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        return self._observe(), {}

    def step(self, action):
        self.data.ctrl[:] = action
        mujoco.mj_step(self.model, self.data, 10)
        error_m = abs(self.data.qpos[0] - GOAL_M)
        return self._observe(), -error_m, False, False, {"is_success": bool(error_m < 0.01)}

    def _observe(self):
        return np.concatenate([self.data.qpos, self.data.qvel])


class SeenSlider(Slider):
    observation_space = gymnasium.spaces.Dict(
        state=Slider.observation_space, picture=gymnasium.spaces.Box(0, 255, (2, 2, 3), np.uint8)
    )

    def _observe(self):
        shade = np.full((2, 2, 3), 100 + round(self.data.time / self.dt) % 100, np.uint8)
        return {"state": super()._observe(), "picture": shade}


class Park:
    def reset(self, model, data, random):
        self._goal_m = random.uniform(0.2, 0.4)

    def sense(self, model, data, time_s):
        return {"goal": [self._goal_m]}

    def judge(self, model, data, time_s):
        error_m = abs(data.qpos[0] - self._goal_m)
        margin = {"margin_m": 0.01 - error_m} if time_s > 0.9 else {}
        return {"success": error_m < 0.01, "cost": error_m, **margin}


class Go:
    """To the goal that it is told, or else to the environment's."""

    def infer(self, inputs):
        return inputs.get("goal", [GOAL_M])
