"""Checks on readings that need no training statistics, only physics and the source's label."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract import camera_terms, terms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.contract.sources import CAMERA_TYPES, JOINT_STATES
from sim2real_bridge.contract.units import GRAVITY_M_S2
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.observation.sensors import SourceBuffer
from sim2real_bridge.safety import causes
from sim2real_bridge.safety.excursions import Finding

FAR_OUTSIDE_LIMITS_RAD = 0.5
MAX_SENSOR_RANGE_M = 50.0
MIN_SENSOR_RANGE_M = 0.01
MAX_OFF_AXIS_RAD = np.radians(80)
MAX_SHARE_OFF_AXIS = 0.2
MAX_GRAVITY_DISAGREEMENT_RAD = np.radians(35)
FROZEN_NS = to_ns(1.0)
FROZEN_TRAVEL_RAD = 0.2
SLOW_SHARE, TOO_SLOW_SHARE = 0.8, 0.5
SAMPLE_POINTS = 500


def joint_findings(deployment: Deployment, position: Array) -> Iterator[Finding]:
    limits = deployment.limits
    if not np.count_nonzero((position < limits.min_position) | (position > limits.max_position)):
        return
    bounded = np.isfinite(limits.max_position - limits.min_position)
    low, high = np.where(bounded, [limits.min_position, limits.max_position], [[-1e9], [1e9]])
    centre, reach = (
        (low + high) / 2,
        (high - low) / 2 + FAR_OUTSIDE_LIMITS_RAD * deployment.tolerance_scale,
    )
    if (excess := np.abs(position - centre) - reach).max() > 0:
        joint = excess.argmax()
        angular = deployment.joint_type(deployment.joints[joint]) != "prismatic"
        slips = causes.ANGLE_SLIPS if angular else causes.LENGTH_SLIPS
        cause = causes.likely_cause(position, centre, reach, deployment.joints, slips)
        yield Finding(
            JOINT_STATES,
            "range",
            f"'{deployment.topic(JOINT_STATES)}' puts '{deployment.joints[joint]}' at "
            f"{position[joint]:.4g}, far outside its limits of {low[joint]:g} to {high[joint]:g}."
            f"{causes.hint(cause)} Make the driver publish SI units under the right names.",
        )


class SourceMonitor:
    def __init__(self, deployment: Deployment, name: str, buffer: SourceBuffer) -> None:
        self._name, self._buffer, self._spec = name, buffer, buffer.spec
        self._uses = {type(t) for t in deployment.contract.terms if name in t.source_names}
        self._max_travel = FROZEN_TRAVEL_RAD * deployment.tolerance_scale
        self._last: Reading | None = None
        self._unchanged_since: tuple[int, Array] = (0, np.zeros(0))
        self._standing: list[Finding] = []

    def findings(self, reading: Reading, joint_position: Array) -> Iterator[Finding]:
        if self._spec.command:
            return
        if reading is not self._last:
            if self._last is None or not _same_content(reading, self._last):
                self._unchanged_since = (reading.stamp_ns, joint_position)
                self._standing = list(self._content(reading))
            self._last = reading
        yield from self._standing
        yield from self._frozen(reading, joint_position)
        rate_hz, trained_hz = self._buffer.arrivals.rate_hz, self._spec.rate_hz
        if rate_hz and trained_hz and rate_hz < SLOW_SHARE * trained_hz:
            yield self._finding(
                "rate",
                f"is slow: it arrives at {rate_hz:.1f} Hz, against {trained_hz:g} Hz in training. "
                f"Raise its rate; if large messages are lost, set sources.{self._name}.reliability "
                "to reliable.",
                serious=rate_hz < TOO_SLOW_SHARE * trained_hz,
            )

    def _frozen(self, reading: Reading, joint_position: Array) -> Iterator[Finding]:
        """A noiseless simulator repeats itself too, but not while the robot moves."""
        (since_ns, position_then), limit_s = (
            self._unchanged_since,
            self._buffer.binding.frozen_after_s,
        )
        if not limit_s and self._spec.type not in (*CAMERA_TYPES, "imu"):
            return
        if (frozen_ns := reading.stamp_ns - since_ns) > (to_ns(limit_s) if limit_s else FROZEN_NS):
            moved = bool(np.any(np.abs(joint_position - position_then) > self._max_travel))
            yield self._finding(
                "frozen",
                f"is frozen: its stamps advance, but its data have not changed for "
                f"{to_s(frozen_ns):.1f} s{', though the robot moved' * moved}. Restart its driver.",
                serious=bool(limit_s) or (moved and self._spec.type != "imu"),
            )

    def _content(self, reading: Reading) -> Iterator[Finding]:
        if self._spec.type == "imu":
            yield from self._imu(reading)
        elif camera_terms.Depth in self._uses:
            depths_m = reading.payload.depth_m.ravel()
            yield from self._range(_sample(depths_m[None])[0], "sources.{}.depth_unit_m")
        elif self._spec.type == "point_cloud" or (self._spec.axes and "position" in reading.parts):
            is_cloud = self._spec.type == "point_cloud"
            points_m = (
                _sample(reading.payload.points_m)
                if is_cloud
                else reading.parts["position"][:, None]
            )
            yield from self._range(np.linalg.norm(points_m, axis=0), "")
            yield from self._optical(points_m)

    def _range(self, distances_m: Array, parameter: str) -> Iterator[Finding]:
        if not len(distances_m := distances_m[np.isfinite(distances_m) & (distances_m > 0)]):
            return
        if (
            not MIN_SENSOR_RANGE_M
            < (median_m := float(np.median(distances_m)))
            < MAX_SENSOR_RANGE_M
        ):
            cause = causes.LENGTH_SLIPS[1000.0 if median_m > 1 else 0.001]
            fix = f", or set {parameter.format(self._name)}" if parameter else ""
            text = f"sees things {median_m:.4g} m away.{causes.hint(cause)} Correct its unit{fix}."
            yield self._finding("range", text)

    def _optical(self, points_m: Array) -> Iterator[Finding]:
        """A camera sees only what is in front of it, whatever tf says."""
        if (self._buffer.binding.data_axes or self._spec.axes) != "optical" or not points_m.size:
            return
        x, y, z = points_m
        if np.mean(np.arctan2(np.hypot(x, y), z) > MAX_OFF_AXIS_RAD) > MAX_SHARE_OFF_AXIS:
            axes = "opengl" if np.median(-z) > np.median(x) else "body"
            yield self._finding(
                "axes",
                "is labelled optical, but its data lie beside or behind the camera, around "
                f"{np.median(points_m, axis=1).round(2)}. Likely cause: {axes} axes under an "
                f"optical label. If so, set sources.{self._name}.data_axes to {axes}.",
            )

    def _imu(self, reading: Reading) -> Iterator[Finding]:
        if (acceleration := reading.parts.get("acceleration")) is None:
            return
        length = float(np.linalg.norm(acceleration))
        if terms.LinearAcceleration in self._uses and abs(length - 1) < 0.2:
            cause = causes.hint(causes.ACCELERATION_SLIPS[1 / GRAVITY_M_S2])
            yield self._finding("range", f"reads {length:.2f} m/s^2 in all.{cause} Publish m/s^2.")
        xyzw = reading.parts.get("orientation")
        uses_attitude = self._uses & {terms.ProjectedGravity, terms.Orientation}
        if xyzw is None or not uses_attitude or not abs(length / GRAVITY_M_S2 - 1) < 0.1:
            return

        def disagreement_rad(quaternion: Array) -> float:
            up = Rotation.from_quat(quaternion).as_matrix()[2]
            return float(np.arccos(np.clip(up @ acceleration / length, -1, 1)))

        if (angle_rad := disagreement_rad(xyzw)) > MAX_GRAVITY_DISAGREEMENT_RAD:
            reordered = disagreement_rad(np.roll(xyzw, -1)) < MAX_GRAVITY_DISAGREEMENT_RAD / 3
            cause = (
                "the quaternion written w first" if reordered else "axes that differ between them"
            )
            yield self._finding(
                "axes",
                f"has an orientation and an accelerometer that disagree by {angle_rad:.2f} rad "
                f"about which way is up.{causes.hint(cause)} Make the driver follow REP 145.",
            )

    def _finding(self, kind: str, text: str, serious: bool = True) -> Finding:
        return Finding(self._name, kind, f"'{self._buffer.topic}' {text}", serious)


def _sample(columns: Array) -> Array:
    # An odd step, so that it does not fall on the same few columns of an image.
    return columns[:, :: columns.shape[1] // SAMPLE_POINTS | 1]


def _same_content(first: Reading, second: Reading) -> bool:
    if hasattr(first.payload, "content"):
        one, other = first.payload.content, second.payload.content
        # Two frames nearly always differ in any stretch, so most of them need not be compared.
        middle = slice(len(one) // 2, len(one) // 2 + 1 + len(one) // 500)
        return np.array_equal(one[middle], other[middle]) and np.array_equal(one, other)
    if first.payload is not None or first.parts.keys() != second.parts.keys():
        return False
    return all(np.array_equal(part, second.parts[name]) for name, part in first.parts.items())
