"""The topics of the simulated robot's driver, for each kind of joint."""

from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from sim2real_bridge import msg
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.messages import fill, time_message
from sim2real_bridge.nodes.sim_controllers import simulated_controllers
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.robot import SimRobot


class StiffDriver:
    def __init__(self, node: base.BridgeNode, start_ns: int) -> None:
        self.robot = SimRobot(node.deployment, start_ns)
        self._controllers = simulated_controllers(node, self.robot)

    def take_commands(self) -> None:
        for controller in self._controllers:
            controller.take_commands()

    def publish(self, measured: bool) -> None:
        for controller in self._controllers:
            controller.publish()


class SetpointDriver:
    def __init__(self, node: base.BridgeNode, start_ns: int) -> None:
        self._node, deployment = node, node.deployment
        self.robot = CompliantRobot(deployment, start_ns)
        self._setpoints = node.inbox(
            msg.JointSetpoints, deployment.command_topics[0], base.best_effort(50)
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
