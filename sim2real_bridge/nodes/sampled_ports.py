"""The outputs that take one point at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from control_msgs import action
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray

from sim2real_bridge.contract.outputs import Sink
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.nodes.base import BridgeNode
from sim2real_bridge.nodes.controller_probes import ForwardProbe
from sim2real_bridge.nodes.messages import doubles, fill, time_message


class Port(ABC):
    @abstractmethod
    def send(self, values: Array, now_ns: int) -> None: ...

    @abstractmethod
    def problem(self, commanding: bool) -> str | None:
        """Why what is sent would not take effect. Call it a few times a second."""


class TopicPort(Port):
    MESSAGE: Any

    def __init__(self, node: BridgeNode, sink: Sink) -> None:
        self._sink, self._publisher = sink, node.create_publisher(self.MESSAGE, sink.topic, 1)

    def problem(self, commanding: bool) -> str | None:
        if self._publisher.get_subscription_count():
            return None
        return (
            f"Nothing listens for {self.MESSAGE.__name__} on '{self._sink.topic}'. Start the "
            f"controller, or set outputs.{self._sink.name}.topic."
        )


class ForwardPort(TopicPort):
    MESSAGE = Float64MultiArray

    def __init__(self, node: BridgeNode, sink: Sink) -> None:
        super().__init__(node, sink)
        self._probe = ForwardProbe(node, sink)

    def send(self, values: Array, now_ns: int) -> None:
        if self._probe.order is not None:
            self._publisher.publish(Float64MultiArray(data=doubles(values[self._probe.order])))

    def problem(self, commanding: bool) -> str | None:
        return self._probe.problem() or super().problem(commanding)


class JointStatePort(TopicPort):
    MESSAGE = JointState

    def send(self, values: Array, now_ns: int) -> None:
        message = JointState(name=self._sink.joints, position=doubles(values))
        message.header.stamp = time_message(now_ns)
        self._publisher.publish(message)


class PositionPort(TopicPort):
    MESSAGE = Float64

    def send(self, values: Array, now_ns: int) -> None:
        self._publisher.publish(Float64(data=float(values[0])))


class PosePort(TopicPort):
    MESSAGE = PoseStamped

    def send(self, values: Array, now_ns: int) -> None:
        message = PoseStamped()
        message.header.stamp, message.header.frame_id = (
            time_message(now_ns),
            self._sink.settings.frame,
        )
        fill(message.pose.position, values[:3])
        fill(message.pose.orientation, values[3:])
        self._publisher.publish(message)


def gripper_action(sink: Sink) -> Any:
    return action.GripperCommand if sink.type == "gripper_action" else action.ParallelGripperCommand


class GripperPort(Port):
    """A goal that ends in a stall is a grasp, so only a rejection counts against it."""

    def __init__(self, node: BridgeNode, sink: Sink) -> None:
        self._sink, self._action = sink, gripper_action(sink)
        self._client = ActionClient(node, self._action, sink.topic)
        self._rejected = False

    def send(self, values: Array, now_ns: int) -> None:
        goal, effort = self._action.Goal(), self._sink.settings.max_effort
        if self._sink.type == "gripper_action":
            goal.command.position, goal.command.max_effort = float(values[0]), effort
        else:
            goal.command = JointState(
                name=self._sink.joints, position=doubles(values), effort=[effort]
            )
        self._client.send_goal_async(goal).add_done_callback(self._on_answer)

    def _on_answer(self, answer: Any) -> None:
        self._rejected |= not answer.result().accepted

    def problem(self, commanding: bool) -> str | None:
        self._rejected &= commanding
        if self._rejected:
            return (
                f"'{self._sink.topic}' rejected a goal. Activate its controller, and see its log."
            )
        if not self._client.server_is_ready():
            return (
                f"No {self._action.__name__} server is at '{self._sink.topic}'. Start its "
                f"controller, or set outputs.{self._sink.name}.topic."
            )
        return None


def make_port(node: BridgeNode, sink: Sink) -> Port:
    kinds: dict[str, Callable[[BridgeNode, Sink], Port]] = {
        "forward_position": ForwardPort,
        "joint_state": JointStatePort,
        "position_topic": PositionPort,
        "pose": PosePort,
    }
    return kinds.get(sink.type, GripperPort)(node, sink)
