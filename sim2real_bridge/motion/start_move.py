"""The slow, straight move to the policy's start pose."""

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array

LIMIT_SHARE = 0.8
MIN_DURATION_S = 0.5
# The peak speed, acceleration and jerk of the minimum-jerk curve from 0 to 1 in one second.
PEAKS = np.array([[1.875], [5.774], [60.0]])


class StartMove:
    def __init__(self, deployment: Deployment, start: Array, goal: Array) -> None:
        limits, speed = deployment.limits, deployment.parameters.rollout.start_speed_rad_s
        self._start, self.goal = start, goal
        allowed = LIMIT_SHARE * np.array([limits.velocity, limits.acceleration, limits.jerk])
        allowed[0] = np.minimum(allowed[0], speed * deployment.tolerance_scale)
        durations_s = (PEAKS * np.abs(goal - start) / allowed) ** (1 / np.array([[1], [2], [3]]))
        self.duration_s = max(float(durations_s.max()), MIN_DURATION_S)

    def at(self, elapsed_s: Array) -> Array:
        """(times, joints)"""
        u = np.clip(elapsed_s / self.duration_s, 0, 1)[:, None]
        return np.asarray(
            self._start + (self.goal - self._start) * u**3 * (10 - 15 * u + 6 * u * u)
        )
