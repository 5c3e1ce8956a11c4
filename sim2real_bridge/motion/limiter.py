"""The last stage: whatever it is fed, what comes out is within the limits and can still stop.

It works on the spline's control points. Its invariant is that the brake from the newest point
stays within every limit, so that brake is always a safe answer. It uses plain floats: on a tick
that has just woken, each call to NumPy costs as much as a whole joint does here.
"""

import math
from itertools import accumulate

from sim2real_bridge.contract.limits import Limits

# Keeps rounding, here and in the controller, on the right side of each limit.
HEADROOM = 0.999
TOLERANCE = 1e-9
# Between braking and the request, where the request could not stop in time.
COMPROMISES = 8

# The newest control point, and its first and second backward differences.
State = tuple[float, float, float]


def state_after(oldest: float, older: float, newest: float, step_s: float) -> State:
    """From the last three control points."""
    return newest, (newest - older) / step_s, ((newest - older) - (older - oldest)) / step_s**2


def clamp(value: float, lowest: float, highest: float) -> float:
    """It passes NaN on."""
    return lowest if value < lowest else highest if value > highest else value


class Limiter:
    """For one joint."""

    def __init__(self, limits: Limits, joint: int, step_s: float) -> None:
        self.step_s = step_s
        self.lowest, self.highest = (
            float(limits.min_position[joint]),
            float(limits.max_position[joint]),
        )
        self.velocity, self.acceleration, self.jerk = (
            float(limit[joint]) for limit in (limits.velocity, limits.acceleration, limits.jerk)
        )
        self._max_velocity = HEADROOM * self.velocity
        self.max_acceleration = HEADROOM * self.acceleration
        # More than a full reversal in one step could not be used, and would cost precision.
        self._max_change = min(HEADROOM * self.jerk * step_s, 2 * self.max_acceleration)

    def step(
        self, state: State, target: float, lowest: float = -math.inf, highest: float = math.inf
    ) -> list[float]:
        """The next control point toward `target`, then its brake. A non-finite target holds.

        That brake also stays between the two bounds. A joint that is already past one, or bound
        to pass it, goes no further past.
        """
        position, velocity, acceleration = state
        step_s, top = self.step_s, self._max_velocity
        lowest = lowest if lowest > self.lowest else self.lowest
        highest = highest if highest < self.highest else self.highest
        speed = clamp((target - position) / step_s, -top, top) if math.isfinite(target) else 0.0
        slowest, fastest = (
            self.acceleration_for(-top - velocity),
            self.acceleration_for(top - velocity),
        )
        wanted = self._reachable(acceleration, clamp((speed - velocity) / step_s, slowest, fastest))
        points = self._step_then_brake(position, velocity, wanted)
        if lowest <= min(points) and max(points) <= highest:
            return points
        braking = self._reachable(acceleration, self.acceleration_for(-velocity))
        safe = self._step_then_brake(position, velocity, braking)
        lowest, highest = min(lowest, *safe), max(highest, *safe)
        fits, fails, tried = 0, COMPROMISES + 1, COMPROMISES
        while True:  # a bisection for the boldest that fits
            if lowest <= min(points) and max(points) <= highest:
                fits, safe = tried, points
            else:
                fails = tried
            if (tried := (fits + fails) // 2) == fits:
                return safe
            compromise = braking + (wanted - braking) * tried / COMPROMISES
            points = self._step_then_brake(position, velocity, compromise)

    def admits(self, state: State) -> bool:
        """Whether these limits can take over from looser ones: the brake would keep them."""
        position, velocity, acceleration = state
        if abs(acceleration) > self.max_acceleration + TOLERANCE:
            return False
        if abs(velocity) > self._max_velocity + TOLERANCE:
            return False
        braking = self._reachable(acceleration, self.acceleration_for(-velocity))
        points = self._step_then_brake(position, velocity, braking)
        longest = max(
            abs(after - before) for before, after in zip([position, *points], points, strict=False)
        )
        slow = longest / self.step_s <= self._max_velocity + TOLERANCE
        return slow and self.lowest <= min(points) and max(points) <= self.highest

    def acceleration_for(self, speed_change: float) -> float:
        """The acceleration that, applied once and then ramped to zero, gains `speed_change`.

        In units of the largest change per step, x gains x + (x - 1) + ... over floor(x) + 1 steps.
        """
        change = self._max_change
        area = abs(speed_change) / (change * self.step_s)
        whole = int(math.sqrt(2 * area + 0.25) - 0.5)
        size = change * (area / (whole + 1) + whole / 2)
        return size if speed_change >= 0 else -size

    def _reachable(self, present: float, wanted: float) -> float:
        top, change = self.max_acceleration, self._max_change
        return clamp(clamp(wanted, present - change, present + change), -top, top)

    def _step_then_brake(
        self, position: float, velocity: float, acceleration: float
    ) -> list[float]:
        """Control points for one step at `acceleration`, and then the quickest stop."""
        step_s, change, top = self.step_s, self._max_change, self.max_acceleration
        velocity += acceleration * step_s
        easing = self.acceleration_for(-velocity)
        # Mirrored so that braking means lowering the acceleration.
        sign = 1.0 if acceleration >= easing else -1.0
        speed, hardest, easing, stride_s = (
            sign * velocity,
            sign * acceleration,
            sign * easing,
            sign * step_s,
        )
        moves = [position + speed * stride_s]
        # Brake as hard as allowed, until easing off would end exactly at rest.
        while easing < (hardest := hardest - change if hardest - change > -top else -top):
            speed += hardest * step_s
            moves.append(speed * stride_s)
            easing = self.acceleration_for(-speed)
        # The last step is left out rather than computed, so that rounding cannot leave a creep.
        while abs(easing) > change:
            speed += easing * step_s
            moves.append(speed * stride_s)
            easing -= math.copysign(change, easing)
        return list(accumulate(moves))
