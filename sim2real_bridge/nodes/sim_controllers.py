"""The controllers of the simulated stiff robot: one for each type of output."""

from typing import Any

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge.contract.outputs import GRIPPER_TYPES, Sink
from sim2real_bridge.nodes import base
from sim2real_bridge.nodes.messages import doubles, time_message
from sim2real_bridge.nodes.sampled_ports import gripper_action
from sim2real_bridge.observation.decoding import nanoseconds, read_pose
from sim2real_bridge.sim.controller import RejectedTrajectoryError, Trajectory
from sim2real_bridge.sim.robot import SimRobot

MESSAGES = {
    "joint_trajectory": JointTrajectory,
    "forward_position": Float64MultiArray,
    "joint_state": JointState,
    "position_topic": Float64,
    "pose": PoseStamped,
}


class Controller:
    def __init__(self, node: base.BridgeNode, robot: SimRobot, sink: Sink) -> None:
        self._node, self._robot, self._sink = node, robot, sink
        self._inbox = self._states = None
        if sink.type in GRIPPER_TYPES:
            self._server = ActionServer(
                node, gripper_action(sink), sink.topic, self._on_goal, result_timeout=1
            )
        else:
            self._inbox = node.inbox(MESSAGES[sink.type], sink.topic)
        if not sink.is_sampled:
            topic = f"{sink.controller}/controller_state"
            self._states = node.create_publisher(JointTrajectoryControllerState, topic, 10)

    def take_commands(self) -> None:
        if self._inbox and (message := self._inbox.newest()):
            try:
                self._obey(message)
            except RejectedTrajectoryError as error:
                self._node.get_logger().error(
                    f"Rejected a command on '{self._sink.topic}': {error}"
                )

    def publish(self) -> None:
        if not self._states:
            return
        robot, columns = self._robot, self._sink.columns
        state = JointTrajectoryControllerState(joint_names=self._sink.joints)
        state.header.stamp = time_message(robot.now_ns)
        reference, feedback = state.reference, state.feedback
        reference.positions, reference.velocities, reference.accelerations = map(
            doubles, robot.reference[:, columns]
        )
        feedback.positions = doubles(robot.position[columns])
        feedback.velocities = doubles(robot.velocity[columns])
        state.error.positions = doubles((robot.commanded - robot.position)[columns])
        state.output.positions = reference.positions
        self._states.publish(state)

    def _obey(self, message: Any) -> None:
        sink, joints = self._sink, self._sink.joints
        if isinstance(message, JointTrajectory):
            self._robot.command(_read_trajectory(message, joints), sink)
        elif isinstance(message, Float64):
            self._robot.hold(np.array([message.data]), sink)
        elif isinstance(message, PoseStamped):
            self._robot.hold(np.concatenate(list(read_pose(message.pose).values())), sink)
        else:
            is_array = isinstance(message, Float64MultiArray)
            names, values = (
                (_array_order(sink), message.data) if is_array else (message.name, message.position)
            )
            if sorted(names) != sorted(joints) or len(values) != len(joints):
                raise RejectedTrajectoryError(
                    f"It does not have one position for each of {joints}."
                )
            self._robot.hold(np.array(values)[[names.index(joint) for joint in joints]], sink)

    def _on_goal(self, goal: Any) -> Any:
        self._robot.hold(np.ravel(goal.request.command.position), self._sink)
        goal.succeed()
        return gripper_action(self._sink).Result()


def simulated_controllers(node: base.BridgeNode, robot: SimRobot) -> list[Controller]:
    sinks = node.deployment.sinks
    if forward := [sink for sink in sinks if sink.type == "forward_position"]:
        _list_controllers(node, forward)
    return [Controller(node, robot, sink) for sink in sinks]


def _array_order(sink: Sink) -> list[str]:
    """A real controller has an order of its own too."""
    return sorted(sink.joints)


def _list_controllers(node: base.BridgeNode, sinks: list[Sink]) -> None:
    from controller_manager_msgs.msg import ControllerState  # only ros2_control has them
    from controller_manager_msgs.srv import ListControllers

    reply = ListControllers.Response(
        controller=[
            ControllerState(
                name=sink.controller.rpartition("/")[2],
                state="active",
                claimed_interfaces=[f"{joint}/position" for joint in _array_order(sink)],
            )
            for sink in sinks
        ]
    )
    for service in {sink.manager_service for sink in sinks}:
        node.create_service(ListControllers, service, lambda *_: reply)


def _read_trajectory(message: JointTrajectory, joints: list[str]) -> Trajectory:
    if sorted(message.joint_names) != sorted(joints):
        raise RejectedTrajectoryError(f"It is for {list(message.joint_names)}, not {joints}.")
    offsets_ns = [nanoseconds(point.time_from_start) for point in message.points]
    derivatives = []
    for kind in ("positions", "velocities", "accelerations"):
        rows = [getattr(point, kind) for point in message.points]
        allowed = (len(joints),) if kind == "positions" else (0, len(joints))
        if any(len(row) not in allowed for row in rows):
            raise RejectedTrajectoryError(f"A point has the wrong number of {kind}.")
        if not all(rows):
            break
        derivatives.append(np.reshape(rows, (-1, len(joints))))
    order = [message.joint_names.index(joint) for joint in joints]
    stamp_ns = nanoseconds(message.header.stamp)
    return Trajectory(stamp_ns, offsets_ns, np.array(derivatives)[..., order])
