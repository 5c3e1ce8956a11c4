"""Follows the plan smoothly by looking ahead. It shapes the motion and guarantees nothing."""

from functools import lru_cache

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.motion.limiter import Limiter, State

PREVIEW_TIME_CONSTANTS = 10
# The share of the limits that closing a gap counts on. With more, catching up overshoots.
CATCH_UP_SHARE = 0.6
OVERSHOOT_RAD = 0.001


class Tracker:
    """Minimises sum (position - plan)^2 + (jerk / bandwidth^3)^2 over the preview.

    The linear solution is applied as nested position, velocity and acceleration loops, so that
    each can saturate without the oscillation that clipping the jerk alone would start.
    """

    def __init__(self, limiter: Limiter, bandwidth_rad_s: float, tolerance_scale: Array) -> None:
        self.limiter = limiter
        self._slack = OVERSHOOT_RAD * tolerance_scale
        step_s = limiter.step_s
        self.preview_steps = int(np.ceil(PREVIEW_TIME_CONSTANTS / (bandwidth_rad_s * step_s))) + 3
        on_plan, on_points = _first_point_weights(self.preview_steps, bandwidth_rad_s * step_s)
        self._weights = on_plan / on_plan.sum()
        self._carry = on_points[0]  # the share of the last acceleration that is kept
        damping = 1 + on_points[1] + 2 * on_points[0]
        self._velocity_gain = damping / (step_s * (1 - self._carry))
        self._position_gain = on_plan.sum() / (step_s * damping)

    def step(self, state: State, plan: Array) -> tuple[Array, Array, Array]:
        """The next control point, and two bounds for its brake.

        `plan` is the preview, and starts at the newest point's time.
        """
        limiter, step_s = self.limiter, self.limiter.step_s
        plan_velocity = (plan[1] - plan[0]) / step_s
        closing = self._position_gain * (self._weights @ plan - state.position) - plan_velocity
        gap = np.abs(closing) / self._position_gain
        stoppable = np.minimum(
            np.sqrt(2 * CATCH_UP_SHARE * limiter.max_acceleration * gap),
            np.cbrt(CATCH_UP_SHARE * limiter.limits.jerk * gap**2 / 2),
        )
        speed_change = plan_velocity + _bounded(closing, stoppable) - state.velocity
        ramp = np.abs(limiter.acceleration_for(speed_change))
        wanted = _bounded(self._velocity_gain * speed_change, ramp)
        lowest, highest = self._envelope(plan)
        # At a bound the acceleration is the brake's. Carrying it on would bounce the joint back.
        room = np.minimum(state.position - lowest, highest - state.position)
        carry = np.where(room < self._slack / 2, 0.0, self._carry)
        acceleration = carry * state.acceleration + (1 - carry) * wanted
        target = state.position + (state.velocity + acceleration * step_s) * step_s
        return target, lowest, highest

    def _envelope(self, plan: Array) -> tuple[Array, Array]:
        """Where the plan goes and where it could stop: the command must not swing beyond."""
        limiter, limits = self.limiter, self.limiter.limits
        velocity = (plan[-1] - plan[-2]) / limiter.step_s
        speed = np.abs(velocity)
        stop = plan[-1] + velocity * (
            speed / (2 * limits.acceleration) + np.sqrt(speed / limits.jerk)
        )
        lowest = np.minimum(plan.min(axis=0), stop) - self._slack
        highest = np.maximum(plan.max(axis=0), stop) + self._slack
        return np.maximum(lowest, limits.min_position), np.minimum(highest, limits.max_position)


def _bounded(value: Array, bound: Array) -> Array:
    return np.minimum(np.maximum(value, -bound), bound)


@lru_cache(maxsize=8)
def _first_point_weights(count: int, bandwidth_per_step: float) -> tuple[Array, Array]:
    """The best next control point, as weights on the plan and on the last three points."""
    points = np.eye(count + 3)
    knots = (points[1:-2] + 4 * points[2:-1] + points[3:]) / 6
    jerks = np.diff(points, n=3, axis=0) / bandwidth_per_step**3
    residuals = np.vstack([knots, jerks])
    first = np.linalg.pinv(residuals[:, 3:])[0]
    return first[:count], -first @ residuals[:, :3]
