"""policy_runner: inference on a thread of its own, and action chunks in physical units."""

import threading
import time
from collections import deque
from dataclasses import replace

from rclpy.duration import Duration

from sim2real_bridge import msg
from sim2real_bridge.checks.offline import require_sound
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.nodes import base, own_messages
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.pipeline.normalizer import TRIAL_EPOCH
from sim2real_bridge.pipeline.runner import Runner


class PolicyRunnerNode(base.BridgeNode):
    def __init__(self) -> None:
        super().__init__("policy_runner")
        require_sound(self.deployment)
        self._runner = Runner(self.deployment)
        self._delay = Duration(nanoseconds=to_ns(self.deployment.parameters.runner.added_delay_s))
        self._waiting: deque[msg.Observation] = deque(maxlen=1)  # the newest wins
        self._wake = threading.Event()
        self._actions = self.create_publisher(msg.ActionChunk, base.POLICY_ACTION_TOPIC, 1)
        self._chunks = self.create_publisher(msg.ActionChunk, base.CHUNK_TOPIC, 1)
        self._reporter = Reporter(self, "policy_runner", self._runner.problems)
        self.create_subscription(msg.Observation, base.OBSERVATION_TOPIC, self._on_observation, 1)
        self.create_timer(VERDICT_PERIOD_S, self._reporter.repeat)
        threading.Thread(target=self._work, name="inference", daemon=True).start()

    def _on_observation(self, message: msg.Observation) -> None:
        self._waiting.append(message)
        self._wake.set()

    def _work(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            while self._waiting:
                self._infer(self._waiting.pop())

    def _infer(self, message: msg.Observation) -> None:
        start = self.get_clock().now()
        started_ns = time.perf_counter_ns()
        try:
            observation = own_messages.read_observation(message)
        except (ValueError, TypeError) as error:
            self._reporter.update([f"An observation is malformed ({error}). Check its publisher."])
            return
        chunk = self._runner.step(observation)
        self._reporter.update(self._runner.problems)
        if chunk is None:
            return
        inference_ns = max(time.perf_counter_ns() - started_ns, self._delay.nanoseconds)
        reply = own_messages.write_chunk(replace(chunk, inference_ns=inference_ns))
        if self._delay.nanoseconds:
            self.get_clock().sleep_until(start + self._delay)
        if observation.epoch != TRIAL_EPOCH and not observation.emulated:
            self._chunks.publish(reply)
        self._actions.publish(reply)
