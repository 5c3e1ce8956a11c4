"""The recent readings of each of the contract's sources."""

from collections import deque

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.sources import CAMERA_TYPES, JOINT_STATES
from sim2real_bridge.observation.arrivals import Arrivals
from sim2real_bridge.observation.freshness import require_fresh
from sim2real_bridge.observation.joints import JointBuffer, Joints
from sim2real_bridge.observation.readings import Reading, interpolate

MAX_FRAMES = 8
MAX_READINGS = 2000


class SourceBuffer:
    def __init__(self, deployment: Deployment, name: str, history_ns: int) -> None:
        self.spec, self.topic = deployment.contract.sources[name], deployment.topic(name)
        self.binding = deployment.binding(name)
        self.hint = ""  # why nothing arrives, from whoever can see the publishers
        self._name, self._history_ns = name, history_ns
        self._max_age_ns = deployment.max_age_ns(name)
        self._max_future_ns = to_ns(deployment.parameters.guards.max_future_s)
        capacity = MAX_FRAMES if self.spec.type in CAMERA_TYPES else MAX_READINGS
        self.readings: deque[Reading] = deque(maxlen=capacity)
        self.arrivals = Arrivals()
        self._dropped = ""

    def clear(self) -> None:
        self.readings.clear()

    def add(self, reading: Reading, count: int = 1) -> None:
        """`count` includes the messages that were passed over for this newer one."""
        readings, stamp_ns = self.readings, reading.stamp_ns
        while readings and readings[-1].stamp_ns >= stamp_ns:
            readings.pop()
        readings.append(reading)
        # One more than is needed stays, to stand in for a frame that turns out to be corrupt.
        while len(readings) > 2 and readings[1].stamp_ns < stamp_ns - self._history_ns:
            readings.popleft()
        self.arrivals.add(stamp_ns, count)

    def drop(self, reason: object, reading: Reading | None = None) -> None:
        """Note an unusable message. It matters only if no good one is recent enough."""
        self._dropped = f" A message was dropped: {reason}"
        if reading and reading in self.readings:
            self.readings.remove(reading)

    def read(self, now_ns: int, at_ns: int | None = None) -> Reading:
        """The newest reading, or for a sensor the one at `at_ns`. Raises SensorError."""
        newest = self.readings[-1] if self.readings else None
        if self.spec.command and (standing := self._standing_command(newest, now_ns)):
            return standing
        if newest is None:
            raise SensorError(
                f"Nothing usable has arrived on '{self.topic}'. {self.hint}Publish it, or set "
                f"sources.{self._name}.topic.{self._dropped}"
            )
        try:
            max_age_ns = self._max_age_ns or 0
            require_fresh(self.topic, newest.stamp_ns, now_ns, max_age_ns, self._max_future_ns)
        except SensorError as error:
            raise SensorError(f"{error} {self.hint}".strip() + self._dropped) from None
        return newest if at_ns is None or self.spec.command else interpolate(self.readings, at_ns)

    def _standing_command(self, newest: Reading | None, now_ns: int) -> Reading | None:
        if newest and (self._max_age_ns is None or now_ns - newest.stamp_ns <= self._max_age_ns):
            return newest
        if self.spec.type == "twist":  # a lost joystick must stop the robot, not keep it going
            return Reading(now_ns, parts={"linear": np.zeros(3), "angular": np.zeros(3)})
        if isinstance(self.spec.default, list):
            return Reading(now_ns, parts={"values": np.array(self.spec.default)})
        return None if self.spec.default is None else Reading(now_ns, payload=self.spec.default)


class Sensors:
    def __init__(self, deployment: Deployment) -> None:
        contract = deployment.contract
        self._aligned = contract.aligned_sources
        history_ns = max((deployment.max_age_ns(name) or 0 for name in self._aligned), default=0)
        self.joints = JointBuffer(deployment, contract.observed_joints, 2 * history_ns)
        self.sources = {
            name: SourceBuffer(deployment, name, history_ns) for name in contract.sources
        }

    def clear(self) -> None:
        """Forget all that is tied to a time. A goal stands."""
        self.joints.clear()
        for buffer in self.sources.values():
            if not buffer.spec.command or buffer.spec.type == "twist":
                buffer.clear()

    def align(self, now_ns: int) -> tuple[Joints, int | None]:
        """Check every source. Returns the joints, and the moment that they were aligned to."""
        joints = self.joints.read(now_ns)
        stamps_ns = {name: buffer.read(now_ns).stamp_ns for name, buffer in self.sources.items()}
        if not self._aligned:
            return joints, None
        stamps_ns[JOINT_STATES] = joints.stamp_ns
        at_ns = min(stamps_ns[name] for name in self._aligned)
        return self.joints.at(at_ns), at_ns
