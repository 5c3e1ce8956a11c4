"""Follows the plan smoothly by looking ahead. It shapes the motion and guarantees nothing."""

import math
from functools import lru_cache

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.motion.limiter import Limiter, State, clamp

PREVIEW_TIME_CONSTANTS = 10
# The share of the limits that closing a gap counts on. With more, catching up overshoots.
CATCH_UP_SHARE = 0.6
OVERSHOOT_RAD = 0.001


class Tracker:
    """Minimises sum (position - plan)^2 + (jerk / bandwidth^3)^2 over the preview.

    The linear solution is applied as nested position, velocity and acceleration loops, so that
    each can saturate without the oscillation that clipping the jerk alone would start.
    """

    def __init__(self, bandwidth_rad_s: float, step_s: float) -> None:
        self.preview_steps = math.ceil(PREVIEW_TIME_CONSTANTS / (bandwidth_rad_s * step_s)) + 3
        on_plan, on_points = _first_point_weights(self.preview_steps, bandwidth_rad_s * step_s)
        rows = np.eye(self.preview_steps)
        slopes = np.diff(rows, axis=0) / step_s
        self._weights = np.array([on_plan / on_plan.sum(), slopes[0], rows[-1], slopes[-1]])
        self._carry = float(on_points[0])  # the share of the last acceleration that is kept
        damping = float(1 + on_points[1] + 2 * on_points[0])
        self._velocity_gain = damping / (step_s * (1 - self._carry))
        self._position_gain = float(on_plan.sum()) / (step_s * damping)

    def outlooks(self, plan: Array) -> list[tuple[float, ...]]:
        """What `step` needs of each joint's preview, which starts at the newest point's time."""
        summary = (self._weights @ plan).tolist()
        return [
            (*row, min(column), max(column))
            for *row, column in zip(*summary, plan.T.tolist(), strict=True)
        ]

    def step(
        self, limiter: Limiter, state: State, outlook: tuple[float, ...], scale: float
    ) -> tuple[float, float, float]:
        """One joint's next control point, and two bounds for its brake.

        Those are where the plan goes and where it could stop: the command must not swing beyond.
        """
        position, velocity, acceleration = state
        aim, plan_velocity, end, end_velocity, lowest, highest = outlook
        closing = self._position_gain * (aim - position) - plan_velocity
        gap = abs(closing) / self._position_gain
        stoppable = min(
            math.sqrt(2 * CATCH_UP_SHARE * limiter.max_acceleration * gap),
            (CATCH_UP_SHARE * limiter.jerk * gap * gap / 2) ** (1 / 3),
        )
        speed_change = plan_velocity + clamp(closing, -stoppable, stoppable) - velocity
        ramp = abs(limiter.acceleration_for(speed_change))
        wanted = clamp(self._velocity_gain * speed_change, -ramp, ramp)
        speed, slack = abs(end_velocity), OVERSHOOT_RAD * scale
        stop = end + end_velocity * (
            speed / (2 * limiter.acceleration) + math.sqrt(speed / limiter.jerk)
        )
        lowest = max(min(lowest, stop) - slack, limiter.lowest)
        highest = min(max(highest, stop) + slack, limiter.highest)
        # At a bound the acceleration is the brake's. Carrying it on would bounce the joint back.
        carry = 0.0 if min(position - lowest, highest - position) < slack / 2 else self._carry
        acceleration = carry * acceleration + (1 - carry) * wanted
        return (
            position + (velocity + acceleration * limiter.step_s) * limiter.step_s,
            lowest,
            highest,
        )


@lru_cache(maxsize=8)
def _first_point_weights(count: int, bandwidth_per_step: float) -> tuple[Array, Array]:
    """The best next control point, as weights on the plan and on the last three points."""
    points = np.eye(count + 3)
    knots = (points[1:-2] + 4 * points[2:-1] + points[3:]) / 6
    jerks = np.diff(points, n=3, axis=0) / bandwidth_per_step**3
    residuals = np.vstack([knots, jerks])
    first = np.linalg.pinv(residuals[:, 3:])[0]
    return first[:count], -first @ residuals[:, :3]
