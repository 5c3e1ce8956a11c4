"""Guards on the robot itself: do its controllers take our command, and its joints follow it?"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, to_ns, to_s, wrap
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.joints import JointBuffer, Joints
from sim2real_bridge.safety import causes
from sim2real_bridge.safety.controller_watch import ControllerWatch
from sim2real_bridge.safety.events import Cause, Objection

START_OUTSIDE_LIMITS_RAD = 0.02
REFERENCE_AT_REST_RAD_S = 1e-4
MEASURED_AT_REST_RAD_S = 0.05
REST_WINDOW_NS = to_ns(0.1)


class RobotWatch:
    def __init__(self, deployment: Deployment, joints: JointBuffer | None = None) -> None:
        self.joints = joints or JointBuffer(deployment, deployment.joints)
        self.controllers = [
            ControllerWatch(deployment, sink)
            for sink in deployment.sinks
            if not sink.is_sampled and deployment.parameters.robot.use_controller_state
        ]
        self._continuous = deployment.continuous
        self._names, self._scale = deployment.joints, deployment.tolerance_scale
        self._must_rest = not deployment.is_compliant  # a balancing robot never does
        self._at_rest = MEASURED_AT_REST_RAD_S * self._scale
        for controller in self.controllers:
            columns = controller.sink.columns
            self._at_rest[columns] = REFERENCE_AT_REST_RAD_S * self._scale[columns]
        # An impedance controller chooses the joints' positions by itself.
        posed = [j for sink in deployment.sinks if sink.type == "pose" for j in sink.joints]
        self.followers = ~deployment.grippers & ~np.isin(self._names, posed)
        self._recent: deque[tuple[int, Array]] = deque()
        self.tune(deployment)

    def tune(self, deployment: Deployment) -> None:
        guards, self._limits = deployment.parameters.guards, deployment.limits
        max_error = guards.max_following_error_rad * self._scale
        self._max_error = np.where(self.followers, max_error, np.inf)
        self._lag_ns = to_ns(guards.servo_lag_s)

    def clear(self) -> None:
        self.joints.clear()
        self._recent.clear()
        for controller in self.controllers:
            controller.reference = None

    def controller_objections(self, command: Spline | None, now_ns: int) -> Iterator[Objection]:
        for controller in self.controllers:
            yield from controller.objections(command, now_ns)

    def following(self, command: Spline, joints: Joints, commanded: Array) -> Iterator[Objection]:
        """`commanded` is at the joints' stamp. Mostly they are near it, and the past is spared."""
        if not np.count_nonzero(
            np.abs(joints.position[: len(commanded)] - commanded) > self._max_error
        ):
            return
        span = command.span(joints.stamp_ns - self._lag_ns, joints.stamp_ns + joints.skew_ns)
        if problem := self._following_error(joints, *span):
            yield Cause.FOLLOWING_ERROR, problem

    def start_position(self, now_ns: int) -> Array:
        """Where a command can start without a jump. Raises SensorError if there is no such place.

        Call it on every step while disarmed: rest is judged over time.
        """
        joints = self.joints.read(now_ns)
        stamp_ns, measured = joints.stamp_ns, joints.position[: len(self._names)]
        start = measured.copy()
        for controller in self.controllers:
            stamp_ns, start[controller.sink.columns] = controller.read(now_ns)
        if self._must_rest:
            self._require_rest(stamp_ns, start)
        if problem := self._following_error(joints, start, start):
            slips = causes.ANGLE_SLIPS | causes.LENGTH_SLIPS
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
        if (excess := speed - self._at_rest).max() > 0:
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
