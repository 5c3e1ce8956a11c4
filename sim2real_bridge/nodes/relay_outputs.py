"""The topics through which each kind of relay commands its robot."""

import time

from control_msgs.msg import JointTrajectoryControllerState
from rclpy.serialization import serialize_message
from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge import msg
from sim2real_bridge.nodes import base, messages, own_messages
from sim2real_bridge.observation.decoding import read_controller_state
from sim2real_bridge.pipeline.compliant_relay import CompliantRelay
from sim2real_bridge.pipeline.stiff_relay import StiffRelay

SETPOINT_QUEUE_DEPTH = 20


def _unused_epoch() -> int:
    """A restarted relay must not reuse one."""
    return time.time_ns() // 1000


class TrajectoryOutput:
    def __init__(self, node: base.BridgeNode) -> None:
        self._node, controller = node, node.deployment.parameters.robot.controller
        self.relay = StiffRelay(node.deployment, _unused_epoch())
        self.publisher = node.create_publisher(JointTrajectory, node.deployment.command_topic, 1)
        self._reference = node.inbox(
            JointTrajectoryControllerState, f"{controller}/controller_state"
        )
        self._commands = node.create_publisher(msg.CommandsInFlight, base.COMMANDS_TOPIC, 1)

    def read(self) -> None:
        if state := self._reference.newest():
            self.relay.robot.reference = read_controller_state(state)

    def step(self, now_ns: int) -> None:
        if (proposal := self.relay.step(now_ns)) is None:
            return
        # Encoded first, so that as little as possible lies between the check and the send.
        encoded = serialize_message(
            messages.write_window(proposal.window, self._node.deployment.joints)
        )
        if self._node.now_ns() <= proposal.deadline_ns:
            self.publisher.publish(encoded)
            self.relay.sent(proposal)
            self._commands.publish(
                own_messages.write_commands(self.relay.supervisor.epoch, proposal.command)
            )


class SetpointOutput:
    def __init__(self, node: base.BridgeNode) -> None:
        self._joints, topic = node.deployment.joints, node.deployment.command_topic
        self.relay = CompliantRelay(node.deployment, _unused_epoch())
        self.publisher = node.create_publisher(msg.JointSetpoints, topic, SETPOINT_QUEUE_DEPTH)

    def read(self) -> None:
        """Such a driver reports nothing but the joint states."""

    def step(self, now_ns: int) -> None:
        for setpoints in self.relay.step(now_ns):
            self.publisher.publish(own_messages.write_setpoints(setpoints, self._joints))
