"""observation_normalizer: sensor messages in, the policy's input tensors out."""

from sim2real_bridge import msg
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.nodes.sources import SensorFeeds
from sim2real_bridge.nodes.tf_tree import TfTree
from sim2real_bridge.pipeline.normalizer import Normalizer


class ObservationNormalizerNode(base.BridgeNode):
    def __init__(self) -> None:
        super().__init__("observation_normalizer")
        contract = self.deployment.contract
        self._normalizer = Normalizer(self.deployment, TfTree(self))
        self._feeds = SensorFeeds(self, self._normalizer.sensors)
        self._commands = self.inbox(msg.CommandsInFlight, base.COMMANDS_TOPIC)
        self._observations = self.create_publisher(msg.Observation, base.OBSERVATION_TOPIC, 1)
        if self.deployment.emulates_servo:
            self._chunks = self.create_publisher(msg.ActionChunk, base.CHUNK_TOPIC, 1)
        if self._normalizer.lockstep:
            self.create_subscription(msg.ActionChunk, base.POLICY_ACTION_TOPIC, self._on_action, 1)
        self._reporter = Reporter(self, "observation_normalizer", self._normalizer.problems)
        self.create_timer(1 / contract.rate_hz, self._tick)
        self.create_timer(VERDICT_PERIOD_S, self._reporter.repeat)

    def _tick(self) -> None:
        normalizer = self._normalizer
        self._feeds.update()
        commands, now_ns = self._commands.newest(), self.now_ns()
        if commands:
            command = own_messages.read_commands(commands, len(self.deployment.joints))
            normalizer.on_commands(commands.epoch, command, now_ns)
        if observation := normalizer.step(now_ns):
            self._observations.publish(own_messages.write_observation(observation))
        self._reporter.update(normalizer.problems, normalizer.warnings)

    def _on_action(self, message: msg.ActionChunk) -> None:
        if emulated := self._normalizer.on_action(own_messages.read_chunk(message), self.now_ns()):
            self._chunks.publish(own_messages.write_chunk(emulated))
        if self._normalizer.overdue:
            self._tick()
