"""Subscriptions to the robot's sensors and commands."""

import time
from functools import partial
from typing import Any

from control_msgs.msg import JointTrajectoryControllerState
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosidl_runtime_py.utilities import get_message

from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.sources import CAMERA_TYPES, JOINT_STATES
from sim2real_bridge.nodes import wire
from sim2real_bridge.nodes.base import BridgeNode, Inbox
from sim2real_bridge.observation import decoding
from sim2real_bridge.observation.arrivals import Arrivals
from sim2real_bridge.observation.joints import JointBuffer
from sim2real_bridge.observation.sensors import Sensors, SourceBuffer
from sim2real_bridge.pipeline.frame_checker import FrameChecker
from sim2real_bridge.safety.robot_watch import RobotWatch
from sim2real_bridge.trace.cdr import AFTER_STAMP

# Deep enough that a slow gripper's message survives among a fast arm's, and to count a rate.
QUEUE_DEPTH, CAMERA_QUEUE_DEPTH = 100, 4
LOOK_PERIOD_S = 0.1
HISTORY_PERIOD_S = 0.01


class Topic:
    """Subscribes with the type and QoS that suit the publisher, and says why nothing arrives."""

    def __init__(
        self,
        node: BridgeNode,
        name: str,
        types: list[str],
        reliability: str,
        depth: int,
        *,
        prefer_reliable: bool = False,
        latched: bool = False,
    ) -> None:
        self._node, self._types, self._depth = node, types, depth
        try:
            self._name, self._resolved = name, node.resolve_topic_name(name)
        except Exception as error:  # noqa: BLE001 (rclpy raises several kinds)
            problem = f"'{name}' is no topic name ({' '.join(str(error).split())}). Correct it."
            raise BridgeError(f"{node.deployment.origin}: sources: {problem}") from None
        self._reliability, self._prefer_reliable, self._latched = (
            reliability,
            prefer_reliable,
            latched,
        )
        self._inbox: Inbox | None = None
        self._choice: tuple[str, bool, bool] | None = None  # type, reliable, latched
        self._next_look_s = 0.0
        self.type_name = self.hint = self.qos = ""

    def take(self) -> list[bytes]:
        taken = self._inbox.take() if self._inbox else []
        if taken:
            self.hint, self._next_look_s = "", time.monotonic() + LOOK_PERIOD_S
        elif time.monotonic() >= self._next_look_s:
            self._next_look_s = time.monotonic() + LOOK_PERIOD_S
            self.hint = self._look()
        return taken

    def decode(self, encoded: bytes) -> Any:
        assert self._inbox is not None
        is_image = self.type_name == "sensor_msgs/msg/Image"
        return wire.read_image(encoded) if is_image else self._inbox.decode(encoded)

    def _look(self) -> str:
        everyone = self._node.get_publishers_info_by_topic(self._resolved)
        if not everyone:
            return "It has no publisher. "
        if not (publishers := [p for p in everyone if p.topic_type in self._types]):
            return decoding.wrong_type(everyone[0].topic_type, self._types)
        offers = [p.qos_profile for p in publishers]
        offered = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        reliable = self._reliability == "reliable" or (
            self._reliability == "auto" and self._prefer_reliable and offered
        )
        # A goal that was latched before we started only reaches a subscriber that asks for it.
        durable = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
        self._subscribe(
            (publishers[0].topic_type, reliable, self._latched and reliable and durable)
        )
        if reliable and not offered:
            return "Its QoS is incompatible: it is best effort, but `reliability` is reliable. "
        return f"Its publisher, {publishers[0].node_name}, is matched but silent. "

    def _subscribe(self, choice: tuple[str, bool, bool]) -> None:
        if choice == self._choice:
            return
        if self._inbox:
            # The middleware must let go of the topic before it can have another type.
            self._node.destroy_subscription(self._inbox.subscription)
            self._inbox = self._choice = None
            return
        self.type_name, reliable, latched = self._choice = choice
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self._inbox = self._node.inbox(get_message(self.type_name), self._name, qos)
        self.qos = (
            f"{self.type_name.rpartition('/')[2]}, {'reliable' if reliable else 'best effort'}"
        )


def _earlier(taken: list[bytes], arrivals: Arrivals) -> list[bytes]:
    """Enough of the messages before the newest to interpolate between, oldest first."""
    stride = max(round((arrivals.rate_hz or 0) * HISTORY_PERIOD_S), 1)
    return taken[(len(taken) - 1) % stride : -1 : stride]


class JointFeed:
    def __init__(self, node: BridgeNode, buffer: JointBuffer, history: bool = False) -> None:
        self._buffer, self._history, self._wire = buffer, history, wire.NamedJoints()
        reliability = node.deployment.binding(JOINT_STATES).reliability
        self.topic = Topic(
            node, buffer.topic, ["sensor_msgs/msg/JointState"], reliability, QUEUE_DEPTH
        )

    def update(self) -> None:
        """Decodes from the newest message back, only until every joint has been seen."""
        taken, buffer, seen = self.topic.take(), self._buffer, set[int]()
        buffer.hint = self.topic.hint
        for encoded in _earlier(taken, buffer.arrivals) if self._history else ():
            buffer.add(self._wire.joint_state(encoded), count=0)
        for encoded in reversed(taken):
            if buffer.add(self._wire.joint_state(encoded), seen, len(taken)):
                break


class SourceFeed:
    def __init__(self, node: BridgeNode, buffer: SourceBuffer, history: bool = False) -> None:
        self._node, self._buffer, self._history = node, buffer, history
        types, is_camera = decoding.accepted_types(buffer.spec), buffer.spec.type in CAMERA_TYPES
        if buffer.spec.message_type:
            try:
                get_message(types[0])
            except (ImportError, AttributeError, ValueError):
                problem = f"there is no message {types[0]}. Source the workspace that has it."
                raise BridgeError(
                    f"{node.deployment.contract_file}: message_type: {problem}"
                ) from None
        self.topic = Topic(
            node,
            buffer.topic,
            types,
            buffer.binding.reliability,
            CAMERA_QUEUE_DEPTH if is_camera else QUEUE_DEPTH,
            # One lost packet loses a whole image, or the only copy of a command.
            prefer_reliable=is_camera or buffer.spec.command,
            latched=buffer.spec.command and buffer.spec.type != "twist",
        )

    def update(self) -> None:
        topic = self.topic
        if taken := topic.take():
            receive, now_ns = (
                partial(decoding.receive, self._buffer, topic.type_name),
                self._node.now_ns(),
            )
            for encoded in _earlier(taken, self._buffer.arrivals) if self._history else ():
                receive(topic.decode(encoded), now_ns, 0)
            receive(topic.decode(taken[-1]), now_ns, len(taken))
        self._buffer.hint = topic.hint


class SensorFeeds:
    """Keeps `sensors` filled."""

    def __init__(self, node: BridgeNode, sensors: Sensors) -> None:
        # Interpolation needs readings from between the policy's ticks, but not of a lone camera.
        aligned = node.deployment.contract.aligned_sources
        self.feeds: dict[str, JointFeed | SourceFeed] = {
            JOINT_STATES: JointFeed(node, sensors.joints, bool(aligned))
        }
        for name, buffer in sensors.sources.items():
            history = aligned not in ([], [name]) and not buffer.spec.command
            self.feeds[name] = SourceFeed(node, buffer, history)
        if node.deployment.contract.rate_hz < 1 / LOOK_PERIOD_S:  # before the queues overflow
            node.create_timer(LOOK_PERIOD_S, self.update)

    def update(self) -> None:
        for feed in self.feeds.values():
            feed.update()


class ControllerFeeds:
    def __init__(self, node: BridgeNode, robot: RobotWatch) -> None:
        self._inboxes = [
            (watch, node.inbox(JointTrajectoryControllerState, watch.topic), wire.NamedJoints())
            for watch in robot.controllers
        ]

    def update(self) -> None:
        for watch, inbox, reader in self._inboxes:
            for encoded in inbox.take():
                watch.on_state(*reader.controller_state(encoded))


class CameraInfoFeeds:
    def __init__(self, node: BridgeNode, checker: FrameChecker) -> None:
        self._checker, types = checker, ["sensor_msgs/msg/CameraInfo"]
        self._bodies: dict[str, bytes] = {}
        self._topics = {
            name: Topic(
                node,
                node.deployment.camera_info_topic(name),
                types,
                "auto",
                1,
                prefer_reliable=True,
                latched=True,
            )
            for name in checker.cameras
        }

    def update(self) -> None:
        for name, topic in self._topics.items():
            # A calibration is repeated with every frame, and only its stamp changes.
            if (taken := topic.take()) and (body := taken[-1][AFTER_STAMP:]) != self._bodies.get(
                name
            ):
                self._bodies[name] = body
                self._checker.camera_infos[name] = decoding.read_camera_info(
                    topic.decode(taken[-1])
                )
