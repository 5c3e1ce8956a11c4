"""policy_runner: inference on a thread of its own, and action chunks in physical units."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from queue import SimpleQueue

from rclpy.duration import Duration

from sim2real_bridge import msg
from sim2real_bridge.checks.offline import sound_policy
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.observation_normalizer import ObservationNormalizerNode
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.pipeline.normalizer import TRIAL_EPOCH, Observation
from sim2real_bridge.pipeline.runner import Runner


class PolicyRunnerNode(base.BridgeNode):
    def __init__(self) -> None:
        super().__init__("policy_runner")
        self._runner = Runner(self.deployment, sound_policy(self.deployment))
        self._delay = Duration(nanoseconds=to_ns(self.deployment.parameters.runner.added_delay_s))
        self._waiting: deque[Observation] = deque(maxlen=1)  # the newest wins
        self._wake: SimpleQueue[None] = SimpleQueue()
        self._normalizer: ObservationNormalizerNode | None = None
        self._actions = self.create_publisher(msg.ActionChunk, base.POLICY_ACTION_TOPIC, 1)
        self._chunks = self.create_publisher(msg.ActionChunk, base.CHUNK_TOPIC, base.best_effort(1))
        self._reporter = Reporter(self, "policy_runner", self._runner.problems)
        self.create_timer(VERDICT_PERIOD_S, self._reporter.repeat)
        threading.Thread(target=self._work, name="inference", daemon=True).start()

    def join(self, peers: Sequence[base.BridgeNode]) -> None:
        self._normalizer = next(
            (p for p in peers if isinstance(p, ObservationNormalizerNode)), None
        )
        if self._normalizer:
            self._normalizer.use_runner(self._submit)
        else:
            self.create_subscription(
                msg.Observation, base.OBSERVATION_TOPIC, self._on_observation, 1
            )

    def _on_observation(self, message: msg.Observation) -> None:
        if self.missing_clock():  # a good verdict would allow arming, and nothing would repeat it
            return
        try:
            self._submit(own_messages.read_observation(message))
        except (ValueError, TypeError) as error:
            self._reporter.update([f"An observation is malformed ({error}). Check its publisher."])

    def _submit(self, observation: Observation) -> None:
        self._waiting.append(observation)
        self._wake.put(None)

    def _work(self) -> None:
        while True:
            self._wake.get()
            if self._waiting:
                self._infer(self._waiting.pop())

    def _infer(self, observation: Observation) -> None:
        clock, delay_ns = self.get_clock(), self._delay.nanoseconds
        due, started_ns = delay_ns and clock.now() + self._delay, time.perf_counter_ns()
        chunk = self._runner.step(observation)
        self._reporter.update(self._runner.problems, self._runner.warnings)
        if chunk is None:
            return
        chunk = replace(chunk, inference_ns=max(time.perf_counter_ns() - started_ns, delay_ns))
        reply = own_messages.write_chunk(chunk)
        if delay_ns:
            clock.sleep_until(due)
        if observation.epoch != TRIAL_EPOCH and not observation.emulated:
            self._chunks.publish(reply)
        if self._normalizer:
            self._normalizer.deliver(chunk)
        if not self._normalizer or self._actions.get_subscription_count():
            self._actions.publish(reply)
