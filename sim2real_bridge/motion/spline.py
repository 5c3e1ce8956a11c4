"""The command as a uniform cubic B-spline.

Such a curve stays inside the range of its control points, and so do its velocity, acceleration
and jerk inside their first, second and third differences. Limits that hold for the points
therefore hold at every instant. Its jerk switches only at the knots, so a controller that
interpolates between them reproduces it exactly.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.quantities import Array, to_s


@dataclass(frozen=True)
class Spline:
    """Control point k belongs to start + k * step. The first and last repeat for ever."""

    start_ns: int
    step_ns: int
    points: Array  # (rows, joints)

    @property
    def rest_ns(self) -> int:
        """From here on, nothing moves."""
        return self.start_ns + len(self.points) * self.step_ns

    def index(self, time_ns: int) -> int:
        return (time_ns - self.start_ns) // self.step_ns

    def rows(self, first: int, count: int) -> Array:
        """It may be a view, so do not write to it."""
        if 0 <= first <= len(self.points) - count:
            return self.points[first : first + count]
        return self.points.take(np.arange(first, first + count), axis=0, mode="clip")

    def at(self, time_ns: int) -> Array:
        index, remainder_ns = divmod(time_ns - self.start_ns, self.step_ns)
        return np.asarray(np.dot(_weights(remainder_ns / self.step_ns), self.rows(index - 1, 4)))

    def sample(self, time_ns: int) -> tuple[Array, Array]:
        """Position and velocity."""
        index, remainder_ns = divmod(time_ns - self.start_ns, self.step_ns)
        u = remainder_ns / self.step_ns
        slopes = (-((1 - u) ** 2) / 2, u * (1.5 * u - 2), 0.5 + u * (1 - 1.5 * u), u * u / 2)
        position, slope = np.dot((_weights(u), slopes), self.rows(index - 1, 4))
        return position, slope / to_s(self.step_ns)

    def at_each(self, times_ns: NDArray[np.int64]) -> Array:
        """The shape of the times, then joints."""
        index, remainder_ns = np.divmod(times_ns - self.start_ns, self.step_ns)
        points = self.points.take(np.add.outer(np.arange(-1, 3), index), axis=0, mode="clip")
        return np.asarray(
            (np.array(_weights(remainder_ns / self.step_ns))[..., None] * points).sum(axis=0)
        )

    def knots(self, first: int, count: int) -> tuple[Array, Array, Array]:
        """Position, velocity and acceleration at `count` knots. Exactly zero where at rest."""
        points, step_s = self.rows(first - 1, count + 2), to_s(self.step_ns)
        slopes = points[1:] - points[:-1]
        bends = slopes[1:] - slopes[:-1]
        return (
            points[1:-1] + bends / 6,
            (slopes[1:] + slopes[:-1]) / (2 * step_s),
            bends / step_s**2,
        )

    def span(self, from_ns: int, to_ns: int) -> tuple[Array, Array]:
        """Each joint's lowest and highest position over that time, judged at the knots and ends."""
        weights, first = _span_weights(from_ns - self.start_ns, to_ns - self.start_ns, self.step_ns)
        positions = weights @ self.rows(first, weights.shape[1])
        return positions.min(axis=0), positions.max(axis=0)


def _span_weights(from_ns: int, to_ns: int, step_ns: int) -> tuple[Array, int]:
    """On the control points from the returned index on: for each knot between, and both ends."""
    (first, early_ns), (last, late_ns) = divmod(from_ns, step_ns), divmod(to_ns, step_ns)
    weights = _knot_weights(last - first).copy()
    weights[0, :4], weights[-1, -4:] = _weights(early_ns / step_ns), _weights(late_ns / step_ns)
    return weights, first - 1


@lru_cache(maxsize=256)
def _knot_weights(count: int) -> Array:
    """With an empty row before and after."""
    weights = np.zeros((count + 2, count + 4))
    for knot in range(1, count + 1):
        weights[knot, knot : knot + 4] = _weights(0.0)
    return weights


def _weights(u: Any) -> tuple[Any, ...]:
    """Of the four control points around a segment, at the share `u` of its way."""
    return (1 - u) ** 3 / 6, 2 / 3 + u * u * (u / 2 - 1), 1 / 6 + u * (1 + u - u * u) / 2, u**3 / 6
