"""Guards on the robot itself: does the controller take our command, and the robot follow it?"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, to_ns, to_s, wrap
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.motion.stream import LOOK_BACK_NS
from sim2real_bridge.observation.freshness import require_fresh
from sim2real_bridge.observation.joints import JointBuffer, JointReading, Joints
from sim2real_bridge.safety import causes
from sim2real_bridge.safety.supervisor import Cause

REFERENCE_TOLERANCE_RAD = 0.005
REFERENCE_TIME_SLACK_NS = to_ns(0.01)
START_OUTSIDE_LIMITS_RAD = 0.02
REFERENCE_AT_REST_RAD_S = 1e-4
MEASURED_AT_REST_RAD_S = 0.05
REST_WINDOW_NS = to_ns(0.1)


class RobotWatch:
    def __init__(self, deployment: Deployment, joints: JointBuffer | None = None) -> None:
        guards, robot = deployment.parameters.guards, deployment.parameters.robot
        self.joints = joints or JointBuffer(deployment, deployment.joints)
        self._continuous = deployment.continuous
        self._names, self._limits = deployment.joints, deployment.limits
        self._scale = deployment.tolerance_scale
        self._controller = (
            robot.controller if robot.use_controller_state and not deployment.is_compliant else None
        )
        self._must_rest = not deployment.is_compliant  # a balancing robot never does
        self._max_error = guards.max_following_error_rad * self._scale
        self._lag_ns = to_ns(guards.servo_lag_s)
        self._max_future_ns = to_ns(guards.max_future_s)
        self.reference: JointReading | None = None
        self._recent: deque[tuple[int, Array]] = deque()

    def clear(self) -> None:
        self.joints.clear()
        self.reference = None
        self._recent.clear()

    def faults(self, command: Spline, now_ns: int) -> Iterator[tuple[Cause, str]]:
        """What is wrong while `command` is being executed."""
        try:
            joints = self.joints.read(now_ns)
        except SensorError as error:
            yield Cause.JOINT_STATES, str(error)
            return
        if self._controller:
            try:
                self._require_obedience(command, now_ns)
            except SensorError as error:
                yield Cause.CONTROLLER, str(error)
        span = command.span(joints.stamp_ns - self._lag_ns, joints.stamp_ns)
        if problem := self._following_error(joints, *span):
            yield Cause.FOLLOWING_ERROR, problem

    def start_position(self, now_ns: int) -> Array:
        """Where a command can start without a jump. Raises SensorError if there is no such place.

        Call it on every step while disarmed: rest is judged over time.
        """
        joints = self.joints.read(now_ns)
        stamp_ns, start = joints.stamp_ns, joints.position[: len(self._names)]
        if self._controller:
            stamp_ns, start = self._read_reference(now_ns)
        if self._must_rest:
            self._require_rest(stamp_ns, start)
        if problem := self._following_error(joints, start, start):
            measured, slips = (
                joints.position[: len(start)],
                causes.ANGLE_SLIPS | causes.LENGTH_SLIPS,
            )
            cause = causes.likely_cause(measured, start, self._max_error, self._names, slips)
            raise SensorError(problem + causes.hint(cause))
        beyond = _outside(start, self._limits.min_position, self._limits.max_position)
        if (excess := beyond - START_OUTSIDE_LIMITS_RAD * self._scale).max() > 0:
            joint = excess.argmax()
            raise SensorError(
                f"'{self._names[joint]}' is at {start[joint]:.3f}, outside its limits of "
                f"{self._limits.min_position[joint]:g} to {self._limits.max_position[joint]:g}. "
                "Move it inside first."
            )
        return start

    def require_controller(self, now_ns: int) -> None:
        """That it is active, with our joints and on our clock. Raises SensorError."""
        if self._controller:
            self._read_reference(now_ns)

    def _read_reference(self, now_ns: int) -> tuple[int, Array]:
        topic, reference = f"{self._controller}/controller_state", self.reference
        if reference is None:
            raise SensorError(
                f"Nothing has arrived on '{topic}'. Activate the controller, or set "
                "robot.controller to its name."
            )
        if sorted(reference.names) != sorted(self._names):
            raise SensorError(
                f"{self._controller} owns {list(reference.names)}, but the policy commands "
                f"{self._names}. Use a controller with exactly those joints."
            )
        if 0 < now_ns - reference.stamp_ns - LOOK_BACK_NS < to_ns(86_400):
            raise SensorError(
                f"'{topic}' is {to_s(now_ns - reference.stamp_ns):.3f} s old. Check that the "
                "controller is active, and that its clock agrees with ours."
            )
        require_fresh(topic, reference.stamp_ns, now_ns, LOOK_BACK_NS, self._max_future_ns)
        position = np.asarray(reference.position, dtype=float)
        if len(position) != len(self._names) or not np.isfinite(position).all():
            raise SensorError(f"'{topic}' has the reference {position}. Restart the controller.")
        return reference.stamp_ns, position[[reference.names.index(n) for n in self._names]]

    def _require_obedience(self, command: Spline, now_ns: int) -> None:
        stamp_ns, reference = self._read_reference(now_ns)
        span = command.span(stamp_ns - REFERENCE_TIME_SLACK_NS, stamp_ns + REFERENCE_TIME_SLACK_NS)
        gap = _outside(reference, *span)
        if (excess := gap - REFERENCE_TOLERANCE_RAD * self._scale).max() > 0:
            joint = excess.argmax()
            raise SensorError(
                f"{self._controller} is not executing our trajectory: its reference for "
                f"'{self._names[joint]}' is {gap[joint]:.3f} away. Look for another commander, "
                "speed scaling, or rejected messages in its log."
            )

    def _require_rest(self, stamp_ns: int, position: Array) -> None:
        recent = self._recent
        if recent and not 0 <= stamp_ns - recent[-1][0] <= 5 * REST_WINDOW_NS:
            recent.clear()
        if not recent or stamp_ns > recent[-1][0]:
            recent.append((stamp_ns, position))
        while len(recent) > 1 and stamp_ns - recent[1][0] >= REST_WINDOW_NS:
            recent.popleft()
        if (watched_ns := stamp_ns - recent[0][0]) < REST_WINDOW_NS:
            raise SensorError("The robot has not yet been seen at rest. Try again in a moment.")
        speed = np.ptp([sample for _, sample in recent], axis=0) / to_s(watched_ns)
        at_rest = REFERENCE_AT_REST_RAD_S if self._controller else MEASURED_AT_REST_RAD_S
        if (excess := speed - at_rest * self._scale).max() > 0:
            raise SensorError(
                f"'{self._names[excess.argmax()]}' is still moving. Wait until the robot rests."
            )

    def _following_error(self, joints: Joints, lowest: Array, highest: Array) -> str | None:
        middle = (lowest + highest) / 2
        position = middle + wrap(joints.position[: len(middle)] - middle, self._continuous)
        error = _outside(position, lowest, highest)
        if (excess := error - self._max_error).max() <= 0:
            return None
        joint = excess.argmax()
        return (
            f"Following error: '{self._names[joint]}' is at {joints.position[joint]:.3f}, "
            f"{error[joint]:.3f} from its command (limit {self._max_error[joint]:g}). Check for a "
            "collision, a protective stop, or limits that the drive cannot reach."
        )


def _outside(values: Array, lowest: Array, highest: Array) -> Array:
    return np.maximum(lowest - values, values - highest)
