"""The topics of the simulated robot's driver, for each kind of joint."""

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge import msg
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.messages import doubles, fill, time_message
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.controller import RejectedTrajectoryError, Trajectory
from sim2real_bridge.sim.robot import SimRobot


class TrajectoryDriver:
    def __init__(self, node: base.BridgeNode, start_ns: int) -> None:
        self._node, controller = node, node.deployment.parameters.robot.controller
        self.robot = SimRobot(node.deployment, start_ns)
        self._trajectories = node.inbox(JointTrajectory, node.deployment.command_topic)
        self._states = node.create_publisher(
            JointTrajectoryControllerState, f"{controller}/controller_state", 10
        )

    def take_commands(self) -> None:
        if message := self._trajectories.newest():
            try:
                self.robot.command(_read_trajectory(message, self._node.deployment.joints))
            except RejectedTrajectoryError as error:
                self._node.get_logger().error(f"Rejected a trajectory: {error}")

    def publish(self, measured: bool) -> None:
        robot = self.robot
        state = JointTrajectoryControllerState(joint_names=self._node.deployment.joints)
        state.header.stamp = time_message(robot.now_ns)
        reference, feedback = state.reference, state.feedback
        reference.positions, reference.velocities, reference.accelerations = map(
            doubles, robot.reference
        )
        feedback.positions, feedback.velocities = doubles(robot.position), doubles(robot.velocity)
        state.error.positions = doubles(robot.commanded - robot.position)
        state.output.positions = reference.positions
        self._states.publish(state)


class SetpointDriver:
    def __init__(self, node: base.BridgeNode, start_ns: int) -> None:
        self._node, deployment = node, node.deployment
        self.robot = CompliantRobot(deployment, start_ns)
        self._setpoints = node.inbox(
            msg.JointSetpoints, deployment.command_topic, base.best_effort(50)
        )
        self._publishers = [
            node.create_publisher(
                Imu if deployment.contract.sources[name].type == "imu" else Odometry,
                deployment.topic(name),
                10,
            )
            for name in self.robot.base_sources
            if self.robot.plant.floats
        ]

    def take_commands(self) -> None:
        for message in self._setpoints.messages():
            setpoints = own_messages.read_setpoints(message, self._node.deployment.joints)
            if len(setpoints.position):
                self.robot.command(setpoints)
            else:
                self._node.get_logger().error(
                    "Rejected setpoints that do not cover each joint once."
                )

    def publish(self, measured: bool) -> None:
        if not (measured and self._publishers):
            return
        reading = self.robot.base_reading()
        parts = reading.parts
        for publisher in self._publishers:
            message = publisher.msg_type()
            message.header.stamp = time_message(reading.stamp_ns)
            if isinstance(message, Imu):
                message.header.frame_id = reading.frame
                fill(message.orientation, parts["orientation"])
                fill(message.angular_velocity, parts["angular"])
                message.linear_acceleration_covariance[0] = -1.0
            else:
                message.header.frame_id, message.child_frame_id = "odom", reading.frame
                fill(message.pose.pose.position, parts["position"])
                fill(message.pose.pose.orientation, parts["orientation"])
                fill(message.twist.twist.linear, parts["linear"])
                fill(message.twist.twist.angular, parts["angular"])
            publisher.publish(message)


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
