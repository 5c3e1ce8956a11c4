"""The topics through which each kind of relay commands its robot."""

import time
from functools import partial
from typing import Any

from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge import msg
from sim2real_bridge.contract.outputs import Sink
from sim2real_bridge.contract.quantities import to_s
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.controller_probes import TrajectoryProbe
from sim2real_bridge.nodes.sampled_ports import Port, make_port
from sim2real_bridge.nodes.sources import ControllerFeeds
from sim2real_bridge.nodes.wire import WindowWriter
from sim2real_bridge.pipeline.compliant_relay import CompliantRelay
from sim2real_bridge.pipeline.stiff_relay import StiffRelay
from sim2real_bridge.safety.events import Stage

SETPOINT_QUEUE_DEPTH = 20


def _unused_epoch() -> int:
    """A restarted relay must not reuse one."""
    return time.time_ns() // 1000


class StiffOutputs:
    def __init__(self, node: base.BridgeNode, in_flight: Any) -> None:
        self._node, self._in_flight, sinks = node, in_flight, node.deployment.sinks
        self.relay = StiffRelay(node.deployment, _unused_epoch())
        self._controllers = ControllerFeeds(node, self.relay.robot)
        self._probes: list[TrajectoryProbe | Port] = [
            TrajectoryProbe(node, watch) for watch in self.relay.robot.controllers
        ]
        self._trajectories = []
        for sink in sinks:
            if sink.is_sampled:
                self._probes.append(port := make_port(node, sink))
                node.create_timer(to_s(sink.period_ns), partial(self._sample, sink, port))
            else:
                publisher = node.create_publisher(JointTrajectory, sink.topic, 1)
                self._trajectories.append((publisher, WindowWriter(sink.joints), sink.columns))

    def read(self) -> None:
        self._controllers.update()

    def problems(self) -> list[str]:
        commanding = self.relay.supervisor.commands
        return [problem for probe in self._probes if (problem := probe.problem(commanding))]

    def step(self, now_ns: int, for_chunk: bool) -> None:
        relay = self.relay
        if (proposal := relay.step(now_ns, for_chunk)) is None:
            return
        # Encoded first, so that as little as possible lies between the check and the send.
        encoded = [
            (out, writer.write(proposal.window.of(columns)))
            for out, writer, columns in self._trajectories
        ]
        if self._node.now_ns() > proposal.deadline_ns:
            return
        for publisher, message in encoded:
            publisher.publish(message)
        relay.sent(proposal)
        if relay.supervisor.stage is not Stage.START_POSE:
            self._in_flight.publish(
                own_messages.write_commands(
                    relay.supervisor.epoch, proposal.command, relay.speed_scale
                )
            )

    def _sample(self, sink: Sink, port: Port) -> None:
        now_ns = self._node.now_ns()
        if (values := self.relay.sample(sink, now_ns)) is not None:
            port.send(values, now_ns)


class SetpointOutput:
    def __init__(self, node: base.BridgeNode) -> None:
        self._joints, (topic,) = node.deployment.joints, node.deployment.command_topics
        self.relay = CompliantRelay(node.deployment, _unused_epoch())
        self._publisher = node.create_publisher(msg.JointSetpoints, topic, SETPOINT_QUEUE_DEPTH)

    def read(self) -> None:
        """Such a driver reports nothing but the joint states."""

    def problems(self) -> list[str]:
        return []

    def step(self, now_ns: int, for_chunk: bool) -> None:
        for setpoints in self.relay.step(now_ns):
            self._publisher.publish(own_messages.write_setpoints(setpoints, self._joints))
