"""Guards on one joint_trajectory_controller: is it there, and does it execute what it is sent?"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.outputs import Sink
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.motion.stream import LOOK_BACK_NS
from sim2real_bridge.observation.freshness import require_fresh
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.safety.events import Cause, Objection

REFERENCE_TOLERANCE_RAD = 0.005
REFERENCE_TIME_SLACK_NS = to_ns(0.01)
SCALING_TOLERANCE = 0.01
SAME_WINDOW_NS = to_ns(0.002)
MAX_EXPECTED = 256


class ControllerWatch:
    def __init__(self, deployment: Deployment, sink: Sink) -> None:
        self.sink, self.topic = sink, f"{sink.controller}/controller_state"
        self.reference: JointReading | None = None
        self.reports_scaling = False  # older controllers leave the factor at zero
        self._scaling, self._elapsed_ns = 0.0, 0
        self._expected: deque[tuple[int, int]] = deque(maxlen=MAX_EXPECTED)
        self._tolerance = REFERENCE_TOLERANCE_RAD * deployment.tolerance_scale[sink.columns]
        self._max_future_ns = to_ns(deployment.parameters.guards.max_future_s)

    def on_state(
        self, reference: JointReading, speed_scaling: float = 0.0, elapsed_ns: int = 0
    ) -> None:
        """`elapsed_ns` is how far into its trajectory it is. Older controllers leave it at zero."""
        self.reference, self._scaling, self._elapsed_ns = reference, speed_scaling, elapsed_ns
        self.reports_scaling |= speed_scaling != 0

    def expect(self, window_stamp_ns: int, by_ns: int) -> None:
        """A window has gone out."""
        self._expected.append((window_stamp_ns, by_ns))

    def expect_nothing(self) -> None:
        self._expected.clear()

    def is_behind(self) -> bool:
        """Whether it still executes an earlier window than it should have by now."""
        if not (self.reference and self._elapsed_ns):
            return False
        stamp_ns, expected = self.reference.stamp_ns, self._expected
        while expected and expected[0][0] < stamp_ns - self._elapsed_ns + SAME_WINDOW_NS:
            expected.popleft()
        return bool(expected) and expected[0][1] < stamp_ns

    def objections(self, command: Spline | None, now_ns: int) -> Iterator[Objection]:
        """`command` is what it should be executing, if anything."""
        try:
            stamp_ns, reference = self.read(now_ns)
        except SensorError as error:
            yield Cause.CONTROLLER, str(error)
            return
        name, columns = self.sink.controller, self.sink.columns
        if self.reports_scaling and not abs(self._scaling - 1) <= SCALING_TOLERANCE:
            yield (
                Cause.SPEED_SCALING,
                f"{name} is paused or in a protective stop. Release the robot, then arm."
                if self._scaling == 0
                else f"{name} runs at {100 * self._scaling:.0f} % speed, at which streamed "
                "trajectories jump. Set the robot's slider to 100 %, and lower motion.speed_scale.",
            )
        if command is None:
            return
        if not np.count_nonzero(
            np.abs(command.at(stamp_ns)[columns] - reference) > self._tolerance
        ):
            return
        low, high = command.span(
            stamp_ns - REFERENCE_TIME_SLACK_NS, stamp_ns + REFERENCE_TIME_SLACK_NS
        )
        gap = np.maximum(low[columns] - reference, reference - high[columns])
        if (excess := gap - self._tolerance).max() > 0:
            joint = excess.argmax()
            yield (
                Cause.CONTROLLER,
                f"{name} is not executing our trajectory: its reference for "
                f"'{self.sink.joints[joint]}' is {gap[joint]:.3f} away. Look for another "
                "commander, or for rejected messages in its log.",
            )

    def read(self, now_ns: int) -> tuple[int, Array]:
        """The reference's stamp and positions. Raises SensorError."""
        topic, reference, joints = self.topic, self.reference, self.sink.joints
        if reference is None:
            raise SensorError(
                f"Nothing has arrived on '{topic}'. Activate the controller, or set "
                "robot.controller or the output's `controller` to its name."
            )
        if problem := other_joints(self.sink, list(reference.names)):
            raise SensorError(problem)
        if 0 < now_ns - reference.stamp_ns - LOOK_BACK_NS < to_ns(86_400):
            raise SensorError(
                f"'{topic}' is {to_s(now_ns - reference.stamp_ns):.3f} s old. Check that the "
                "controller is active, and that its clock agrees with ours."
            )
        require_fresh(topic, reference.stamp_ns, now_ns, LOOK_BACK_NS, self._max_future_ns)
        position = np.asarray(reference.position, dtype=float)
        if len(position) != len(joints) or not np.isfinite(position).all():
            raise SensorError(f"'{topic}' has the reference {position}. Restart the controller.")
        return reference.stamp_ns, position[[reference.names.index(joint) for joint in joints]]


def other_joints(sink: Sink, owned: list[str]) -> str | None:
    if sorted(owned) == sorted(sink.joints):
        return None
    return (
        f"{sink.controller} owns {owned}, but is to be sent {sink.joints}. Use a controller with "
        "exactly those joints, or share them out under `outputs`."
    )
