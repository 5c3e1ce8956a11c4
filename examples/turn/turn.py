"""A robot turns 90 degrees on the spot, under PD control at 10 Hz."""

import math

import gymnasium
import numpy as np

GOAL_DEG, FULL_SPEED_DEG_S, DEAD_BAND = 90.0, 120.0, 0.15
DURATION_S, SCORED_S, SETTLED_DEG = 4.0, 1.5, 5.0
TICK_S, MIN_COMMAND, NEAR_DEG = 0.1, 16.0, 3.0
MOTOR_LAG_S = 0.08


class Turn(gymnasium.Env):
    """The action is a share of full speed, and the observation the heading [rad].

    The cost is the mean absolute error over the last 1.5 s [deg].
    """

    observation_space = gymnasium.spaces.Box(-50.0, 50.0, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,), np.float64)

    def __init__(self, dt=TICK_S):
        self.dt, self.strength = dt, 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._heading_deg = self._speed_deg_s = self._score_deg = 0.0
        self._steps_left = round(DURATION_S / self.dt)
        return np.zeros(1), {}

    def step(self, action):
        command = float(action[0]) if abs(action[0]) >= DEAD_BAND else 0.0
        wanted_deg_s = self.strength * FULL_SPEED_DEG_S * command
        caught_up = (wanted_deg_s - self._speed_deg_s) * -math.expm1(-self.dt / MOTOR_LAG_S)
        self._heading_deg += wanted_deg_s * self.dt - caught_up * MOTOR_LAG_S
        self._speed_deg_s += caught_up
        self._steps_left -= 1
        scored = round(SCORED_S / self.dt)
        cost_deg = abs(GOAL_DEG - self._heading_deg) / scored * (self._steps_left < scored)
        self._score_deg += cost_deg
        margin_deg = SETTLED_DEG - self._score_deg
        info = {
            "is_success": margin_deg > 0,
            "margin_deg": margin_deg,
            "reason": "It did not settle.",
        }
        return np.radians([self._heading_deg]), -cost_deg, False, self._steps_left <= 0, info


class PD:
    """Percent of full command for each degree of error, and for each degree a second."""

    kp, kd = 3.0, 0.5

    def reset(self):
        self._last_deg = None

    def infer(self, heading):
        if isinstance(heading, dict):  # through the bridge
            heading = heading["heading"]
        error_deg = GOAL_DEG - math.degrees(heading.item())
        change_deg = 0.0 if self._last_deg is None else error_deg - self._last_deg
        self._last_deg = error_deg
        percent = self.kp * error_deg + self.kd * change_deg / TICK_S
        if abs(error_deg) > NEAR_DEG:
            percent = math.copysign(max(abs(percent), MIN_COMMAND), percent)
        return np.clip([percent / 100], -1, 1)
