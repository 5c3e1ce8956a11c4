"""The command as a uniform cubic B-spline.

Such a curve stays inside the range of its control points, and so do its velocity, acceleration
and jerk inside their first, second and third differences. Limits that hold for the points
therefore hold at every instant. Its jerk switches only at the knots, so a controller that
interpolates between them reproduces it exactly.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.quantities import Array, to_s

# Row i holds the coefficients of u^i, for the four control points around a segment.
BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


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
        return self.points.take(np.arange(first, first + count), axis=0, mode="clip")

    def sample(self, time_ns: int) -> tuple[Array, Array]:
        """Position and velocity."""
        index, remainder_ns = divmod(time_ns - self.start_ns, self.step_ns)
        u = remainder_ns / self.step_ns
        weights = np.array([[1, u, u * u, u**3], [0, 1, 2 * u, 3 * u * u]]) @ BASIS
        position, slope = weights @ self.rows(index - 1, 4)
        return position, slope / to_s(self.step_ns)

    def positions_before(self, time_ns: int, delays_ns: NDArray[np.int_]) -> Array:
        """(delays, joints)"""
        index, remainder_ns = np.divmod(time_ns - self.start_ns - delays_ns, self.step_ns)
        weights = np.vander(remainder_ns / self.step_ns, 4, increasing=True) @ BASIS
        points = self.points.take(index[:, None] + np.arange(-1, 3), axis=0, mode="clip")
        return np.asarray(np.einsum("dk,dkj->dj", weights, points))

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
        weights[knot, knot : knot + 4] = BASIS[0]
    return weights


def _weights(u: float) -> Array:
    return np.asarray((1, u, u * u, u**3) @ BASIS)
