"""What the relay hears besides the joints: the operator's switches and the motors' heat."""

from control_msgs.msg import DynamicJointState
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool

from sim2real_bridge.nodes import base
from sim2real_bridge.observation.decoding import read_interface
from sim2real_bridge.pipeline.relay import Relay


def listen_to_switches(node: base.BridgeNode, relay: Relay) -> None:
    operator = node.deployment.parameters.operator

    def on_stop(message: Bool) -> None:
        relay.on_external_stop(message.data, node.now_ns())

    # No one profile hears every publisher, loses nothing, and gets a stop from before we started.
    for qos in (base.best_effort(10), QoSProfile(depth=10), base.latched(1)):
        node.create_subscription(
            Bool, operator.stop_topic, on_stop, qos, event_callbacks=base.quiet()
        )
    if not operator.deadman_topic:
        return

    def on_deadman(message: Bool | Joy) -> None:
        button = operator.deadman_button
        held = message.data if button is None else any(message.buttons[button : button + 1])
        relay.on_deadman(held, node.now_ns())

    kind = Bool if operator.deadman_button is None else Joy
    node.create_subscription(kind, operator.deadman_topic, on_deadman, base.best_effort(10))


class TemperatureFeed:
    def __init__(self, node: base.BridgeNode, relay: Relay) -> None:
        self._node, self._thermal = node, relay.thermal
        topic = node.deployment.parameters.robot.temperature_topic
        self._inbox = self._thermal and node.inbox(DynamicJointState, topic, base.best_effort(4))

    def update(self) -> None:
        if self._inbox and self._thermal:
            interface = self._node.deployment.parameters.robot.temperature_interface
            for message in self._inbox.messages():
                self._thermal.on_temperatures(
                    read_interface(message, interface), self._node.now_ns()
                )
