"""observation_normalizer: sensor messages in, the policy's input tensors out."""

import time
from collections import deque
from collections.abc import Callable

from sim2real_bridge import msg
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.tuning import Tuning
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.nodes.sources import SensorFeeds
from sim2real_bridge.nodes.tf_tree import TfTree
from sim2real_bridge.pipeline.normalizer import Normalizer, Observation
from sim2real_bridge.pipeline.tracing import sensed_ns

LATENCY_PERIOD_S = 0.5


class ObservationNormalizerNode(base.BridgeNode):
    def __init__(self) -> None:
        super().__init__("observation_normalizer")
        deployment, self.tree = self.deployment, TfTree(self)
        self.normalizer = Normalizer(deployment, self.tree)
        self._feeds = SensorFeeds(self, self.normalizer.sensors)
        self._commands = self.inbox(msg.CommandsInFlight, base.COMMANDS_TOPIC)
        self._setpoints = None
        if deployment.is_compliant:
            (topic,) = deployment.command_topics
            self._setpoints = self.inbox(msg.JointSetpoints, topic, base.best_effort(50))
        self._observations = self.create_publisher(msg.Observation, base.OBSERVATION_TOPIC, 1)
        self._latency = self.create_publisher(
            msg.LatencyBudget, base.LATENCY_TOPIC, base.latched(1)
        )
        if deployment.emulates_servo:
            self._chunks = self.create_publisher(
                msg.ActionChunk, base.CHUNK_TOPIC, base.best_effort(1)
            )
        self._actions = self.create_subscription(
            msg.ActionChunk, base.POLICY_ACTION_TOPIC, self._on_action, base.best_effort(4)
        )
        self._submit: Callable[[Observation], None] | None = None
        self._replies: deque[tuple[ActionChunk, int]] = deque()
        self._tuning, self._tuning_problems = Tuning(deployment), list[str]()
        self.create_subscription(msg.Tuning, base.TUNING_TOPIC, self._on_tuning, base.latched(1))
        self._reporter = Reporter(self, "observation_normalizer", self.normalizer.problems)
        self.create_timer(1 / deployment.contract.rate_hz, self._tick)
        self.create_timer(VERDICT_PERIOD_S, self._reporter.repeat)
        self.create_timer(LATENCY_PERIOD_S, self._publish_latency)

    def use_runner(self, submit: Callable[[Observation], None]) -> None:
        """One in this process is called directly, and answers through `deliver`."""
        self._submit = submit
        self.destroy_subscription(self._actions)

    def deliver(self, action: ActionChunk) -> None:
        """From any thread."""
        self._replies.append((action, self.threadsafe_now_ns()))
        if self.normalizer.waits_for_reply:
            self.executor.create_task(self._catch_up)

    def _on_action(self, message: msg.ActionChunk) -> None:
        self._replies.append((own_messages.read_chunk(message), self.now_ns()))
        self._catch_up()

    def _catch_up(self) -> None:
        self._take_replies()
        if self.normalizer.overdue:
            self._tick()

    def _take_replies(self) -> None:
        while self._replies:
            if emulated := self.normalizer.on_action(*self._replies.popleft()):
                self._chunks.publish(own_messages.write_chunk(emulated))

    def _tick(self) -> None:
        normalizer, joints = self.normalizer, self.deployment.joints
        self._feeds.update()
        self._take_replies()
        in_flight, setpoints = (
            self._commands.newest(),
            self._setpoints.messages() if self._setpoints else (),
        )
        now_ns, started_ns = self.now_ns(), time.perf_counter_ns()
        if in_flight:
            command = own_messages.read_commands(in_flight, joints)
            normalizer.on_commands(in_flight.epoch, command, now_ns, in_flight.speed_scale)
        for message in setpoints:
            normalizer.on_commands(
                message.epoch, own_messages.read_setpoints(message, joints), now_ns
            )
        if observation := normalizer.step(now_ns):
            normalizer.requests.note_preprocessing(time.perf_counter_ns() - started_ns)
            if self._submit:
                self._submit(observation)
            if not self._submit or self._observations.get_subscription_count():
                sensed = sensed_ns(normalizer, now_ns)
                self._observations.publish(
                    own_messages.write_observation(observation, now_ns, sensed)
                )
        problems = normalizer.problems + self._tuning_problems
        self._reporter.update(problems, normalizer.warnings, normalizer.cause.value)
        if self._replies:  # one came while this tick was being put off for it
            self._catch_up()

    def _on_tuning(self, message: msg.Tuning) -> None:
        try:
            self.normalizer.tune(
                self._tuning.apply(dict(zip(message.names, message.values, strict=False)))
            )
            self._tuning_problems = []
        except BridgeError as error:
            self._tuning_problems = [f"{error} Give all nodes the same parameter file."]

    def _publish_latency(self) -> None:
        estimates, prediction = (
            self.normalizer.latency.estimates(),
            self.normalizer.foresight.description,
        )
        self._latency.publish(own_messages.write_latency(estimates, prediction, self.now_ns()))
