"""observation_normalizer: sensor messages in, the policy's input tensors out."""

import time

from sim2real_bridge import msg
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.nodes.sources import SensorFeeds
from sim2real_bridge.nodes.tf_tree import TfTree
from sim2real_bridge.pipeline.normalizer import Normalizer

LATENCY_PERIOD_S = 0.5


class ObservationNormalizerNode(base.BridgeNode):
    def __init__(self) -> None:
        super().__init__("observation_normalizer")
        deployment = self.deployment
        self._normalizer = Normalizer(deployment, TfTree(self))
        self._feeds = SensorFeeds(self, self._normalizer.sensors)
        if deployment.is_compliant:
            self._commands = self.inbox(
                msg.JointSetpoints, deployment.command_topic, base.best_effort(50)
            )
        else:
            self._commands = self.inbox(msg.CommandsInFlight, base.COMMANDS_TOPIC)
        self._observations = self.create_publisher(msg.Observation, base.OBSERVATION_TOPIC, 1)
        self._latency = self.create_publisher(
            msg.LatencyBudget, base.LATENCY_TOPIC, base.latched(1)
        )
        if deployment.emulates_servo:
            self._chunks = self.create_publisher(msg.ActionChunk, base.CHUNK_TOPIC, 1)
        self.create_subscription(
            msg.ActionChunk, base.POLICY_ACTION_TOPIC, self._on_action, base.best_effort(4)
        )
        self._reporter = Reporter(self, "observation_normalizer", self._normalizer.problems)
        self.create_timer(1 / deployment.contract.rate_hz, self._tick)
        self.create_timer(VERDICT_PERIOD_S, self._reporter.repeat)
        self.create_timer(LATENCY_PERIOD_S, self._publish_latency)

    def _tick(self) -> None:
        normalizer, joints = self._normalizer, self.deployment.joints
        self._feeds.update()
        sent, now_ns = self._commands.messages(), self.now_ns()
        started_ns = time.perf_counter_ns()
        read = (
            own_messages.read_setpoints
            if self.deployment.is_compliant
            else own_messages.read_commands
        )
        for message in sent:
            normalizer.on_commands(message.epoch, read(message, joints), now_ns)
        if observation := normalizer.step(now_ns):
            self._observations.publish(own_messages.write_observation(observation))
            normalizer.requests.note_preprocessing(time.perf_counter_ns() - started_ns)
        self._reporter.update(normalizer.problems, normalizer.warnings)

    def _on_action(self, message: msg.ActionChunk) -> None:
        if emulated := self._normalizer.on_action(own_messages.read_chunk(message), self.now_ns()):
            self._chunks.publish(own_messages.write_chunk(emulated))
        if self._normalizer.overdue:
            self._tick()

    def _publish_latency(self) -> None:
        estimates, prediction = (
            self._normalizer.latency.estimates(),
            self._normalizer.foresight.description,
        )
        self._latency.publish(own_messages.write_latency(estimates, prediction, self.now_ns()))
