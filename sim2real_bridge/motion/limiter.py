"""The last stage: whatever it is fed, what comes out is within the limits and can still stop.

It works on the spline's control points. Its invariant is that the brake from the newest point
stays within every limit, so that brake is always a safe answer.
"""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.limits import Limits
from sim2real_bridge.contract.quantities import Array, Mask

# Keeps rounding, here and in the controller, on the right side of each limit.
HEADROOM = 0.999
TOLERANCE = 1e-9
# Tried between braking and the request, where the request could not stop in time.
COMPROMISES = np.linspace(0.0, 1.0, 9)[:, None]


def slew(previous: Array, target: Array, max_speed: Array, step_s: float) -> tuple[Array, Mask]:
    """Move from the previous command toward `target`; also say which joints were held back.

    A non-finite target holds position.
    """
    command = _within_reach(previous, target, max_speed * step_s)
    return command, ~(np.abs(command - target) <= TOLERANCE)


def _within_reach(previous: Array, target: Array, reach: Array) -> Array:
    wanted = np.where(np.isfinite(target), target, previous)
    return np.minimum(np.maximum(wanted, previous - reach), previous + reach)


@dataclass(frozen=True)
class State:
    """The newest control point, and its first and second backward differences."""

    position: Array
    velocity: Array
    acceleration: Array

    @staticmethod
    def after(points: Array, step_s: float) -> "State":
        """From the last three control points."""
        older, newer = points[-2] - points[-3], points[-1] - points[-2]
        return State(points[-1], newer / step_s, (newer - older) / step_s**2)


class Limiter:
    def __init__(self, limits: Limits, step_s: float) -> None:
        self.limits = limits
        self.step_s = step_s
        self.max_velocity = HEADROOM * limits.velocity
        self.max_acceleration = HEADROOM * limits.acceleration
        self._reach = self.max_velocity * step_s
        # More than a full reversal in one step could not be used, and would cost precision.
        self._max_change = np.minimum(HEADROOM * limits.jerk * step_s, 2 * self.max_acceleration)
        self._steps = np.arange(1.0, np.ceil(limits.braking_s.max() / HEADROOM / step_s) + 4)

    def step(
        self,
        state: State,
        target: Array,
        lowest: Array | float = -np.inf,
        highest: Array | float = np.inf,
    ) -> Array:
        """The next control point toward `target`, followed by its brake.

        That brake also stays between the two bounds. A joint that is already past one, or bound
        to pass it, goes no further past.
        """
        lowest = np.fmax(lowest, self.limits.min_position)
        highest = np.fmin(highest, self.limits.max_position)
        target = _within_reach(state.position, target, self._reach)
        wanted = ((target - state.position) / self.step_s - state.velocity) / self.step_s
        slowest = self.acceleration_for(-self.max_velocity - state.velocity)
        fastest = self.acceleration_for(self.max_velocity - state.velocity)
        acceleration = self._reachable(state, np.minimum(np.maximum(wanted, slowest), fastest))
        points = self._step_then_brake(state, acceleration)
        if ((points >= lowest) & (points <= highest)).all():
            return points
        braking = self._braking(state)
        options = self._step_then_brake(state, braking + COMPROMISES * (acceleration - braking))
        low, high = options.min(axis=0), options.max(axis=0)
        fits = (low >= np.minimum(lowest, low[0])) & (high <= np.maximum(highest, high[0]))
        boldest = len(fits) - 1 - fits[::-1].argmax(axis=0)
        return options[:, boldest, np.arange(len(boldest))]

    def admits(self, state: State) -> bool:
        """Whether these limits can take over from looser ones: the brake would keep them."""
        limits = self.limits
        if (np.abs(state.acceleration) > self.max_acceleration + TOLERANCE).any():
            return False
        points = self._step_then_brake(state, self._braking(state))
        speeds = np.abs(np.diff(points, axis=0, prepend=state.position[None])) / self.step_s
        slow = np.maximum(speeds, np.abs(state.velocity)) <= self.max_velocity + TOLERANCE
        return bool(
            (slow & (points >= limits.min_position) & (points <= limits.max_position)).all()
        )

    def acceleration_for(self, speed_change: Array) -> Array:
        """The acceleration that, applied once and then ramped to zero, gains `speed_change`.

        In units of the largest change per step, x gains x + (x - 1) + ... over floor(x) + 1 steps.
        """
        area = np.abs(speed_change) / (self._max_change * self.step_s)
        whole = np.floor(np.sqrt(2 * area + 0.25) - 0.5)
        return np.copysign(self._max_change * (area / (whole + 1) + whole / 2), speed_change)

    def _braking(self, state: State) -> Array:
        return self._reachable(state, self.acceleration_for(-state.velocity))

    def _reachable(self, state: State, acceleration: Array) -> Array:
        low = np.maximum(state.acceleration - self._max_change, -self.max_acceleration)
        high = np.minimum(state.acceleration + self._max_change, self.max_acceleration)
        return np.minimum(np.maximum(acceleration, low), high)

    def _step_then_brake(self, state: State, acceleration: Array) -> Array:
        """Control points, time first, for one step at `acceleration` and the quickest stop."""
        velocity = state.velocity + acceleration * self.step_s
        # Mirrored so that braking means lowering the acceleration.
        sign = np.where(acceleration >= self.acceleration_for(-velocity), 1.0, -1.0)
        start = sign * velocity
        steps = self._steps.reshape(-1, *[1] * acceleration.ndim)
        # Brake as hard as allowed, until easing off would end exactly at rest.
        hardest = np.maximum(sign * acceleration - steps * self._max_change, -self.max_acceleration)
        speeds = start + (np.cumsum(hardest, axis=0) - hardest) * self.step_s
        easing = self.acceleration_for(-speeds)
        switch = (easing >= hardest).argmax(axis=0)
        peak = np.take_along_axis(easing, switch[None], axis=0)
        since = steps - 1 - switch
        remaining = np.abs(peak) - since * self._max_change
        profile = np.where(since < 0, hardest, np.copysign(np.maximum(remaining, 0.0), peak))
        speeds = start + np.cumsum(profile, axis=0) * self.step_s
        # Zeroed outright, so that rounding cannot leave a creep.
        speeds[(since >= 0) & (remaining <= self._max_change)] = 0.0
        travel = np.cumsum(np.concatenate([start[None], speeds]), axis=0)
        return np.asarray(state.position + sign * self.step_s * travel)
