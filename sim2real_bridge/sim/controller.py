"""joint_trajectory_controller's topic interface, with its default parameters."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.quantities import Array, to_s

MAX_FINAL_VELOCITY = float(np.finfo(np.float32).eps)


class RejectedTrajectoryError(BridgeError):
    """The controller keeps executing the previous one."""


@dataclass(frozen=True)
class Trajectory:
    stamp_ns: int  # zero means "on arrival"
    offsets_ns: list[int]
    # (derivatives, points, joints): positions alone are joined by lines, with velocities by
    # cubics, and with accelerations too by quintics.
    values: Array


def _hermite_basis(derivatives: int) -> Array:
    """Maps the derivatives at u = 0, then at u = 1, to polynomial coefficients in u."""
    rows = [_powers(u, 2 * derivatives)[d] for u in (0.0, 1.0) for d in range(derivatives)]
    return np.asarray(np.linalg.inv(rows))


def _powers(u: float, count: int) -> Array:
    """u^k for k < count, and its first two derivatives."""
    values = [u**k for k in range(count)]
    slopes = [k * value for k, value in enumerate([0.0, *values[:-1]])]
    return np.array([values, slopes, [k * slope for k, slope in enumerate([0.0, *slopes[:-1]])]])


BASES = {derivatives: _hermite_basis(derivatives) for derivatives in (1, 2, 3)}


class TrajectoryController:
    def __init__(self, position: Array) -> None:
        self._start_ns = 0
        self._times_ns = np.zeros(1, dtype=np.int64)
        self._values = position[None, None]
        self._lead_in_derivatives = 1

    def accept(self, trajectory: Trajectory, now_ns: int, measured: Array) -> None:
        """Replace the trajectory. `measured` is (position, velocity)."""
        offsets_ns, values = np.array(trajectory.offsets_ns, dtype=np.int64), trajectory.values
        if not len(offsets_ns):
            raise RejectedTrajectoryError("The trajectory has no points.")
        if np.any(np.diff(offsets_ns) <= 0):
            raise RejectedTrajectoryError("The times of its points do not increase.")
        if trajectory.stamp_ns and trajectory.stamp_ns + offsets_ns[-1] < now_ns:
            raise RejectedTrajectoryError("Its last point is in the past.")
        if len(values) > 1 and np.abs(values[1, -1]).max() > MAX_FINAL_VELOCITY:
            raise RejectedTrajectoryError("Its last point has a velocity.")
        times_ns = offsets_ns + (trajectory.stamp_ns or now_ns) - now_ns
        self._lead_in_derivatives = len(values)
        if times_ns[0] > 0:
            # The way to a future first point starts at the measurement, which has no acceleration.
            start = np.vstack([measured, np.zeros_like(measured[0])])[: len(values)]
            values = np.concatenate([start[:, None], values], axis=1)
            times_ns = np.append(0, times_ns)
            self._lead_in_derivatives = min(len(values), 2)
        self._start_ns, self._times_ns, self._values = now_ns, times_ns, values

    def sample(self, time_ns: int) -> Array:
        """The reference: rows of position, velocity and acceleration."""
        elapsed_ns = time_ns - self._start_ns
        index = int(self._times_ns.searchsorted(elapsed_ns, side="right")) - 1
        if index == len(self._times_ns) - 1:
            return np.outer([1.0, 0.0, 0.0], self._values[0, -1])
        derivatives = self._lead_in_derivatives if index == 0 else len(self._values)
        start_ns, end_ns = self._times_ns[index : index + 2].tolist()
        scales = to_s(end_ns - start_ns) ** np.arange(3)[:, None]
        ends = self._values[:derivatives, index : index + 2] * scales[:derivatives, None]
        powers = _powers((elapsed_ns - start_ns) / (end_ns - start_ns), 2 * derivatives)
        return np.asarray(
            powers @ BASES[derivatives] @ np.vstack([ends[:, 0], ends[:, 1]]) / scales
        )
