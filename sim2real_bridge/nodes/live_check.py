"""sim2real check --live: listens to a running robot for a moment. It publishes nothing."""

import time

import rclpy
from rclpy.parameter import Parameter

from sim2real_bridge.checks.live import LiveCheck
from sim2real_bridge.checks.result import Check, verdict
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.nodes.base import BridgeNode
from sim2real_bridge.nodes.process import make_executor
from sim2real_bridge.nodes.sources import CameraInfoFeeds, ControllerFeeds, SensorFeeds
from sim2real_bridge.nodes.tf_tree import TfTree
from sim2real_bridge.policy.interface import Policy

DISCOVERY_PATIENCE_S = 4.0  # a peer announces itself every 3 s
MAX_PERIOD_S = 0.05


class LiveCheckNode(BridgeNode):
    def __init__(self, deployment: Deployment, namespace: str, sim_time: bool) -> None:
        overrides = [Parameter("use_sim_time", value=sim_time)]
        super().__init__(
            "sim2real_check", deployment, namespace=namespace, parameter_overrides=overrides
        )
        self.live = LiveCheck(deployment, TfTree(self))
        self._feeds = SensorFeeds(self, self.live.normalizer.sensors)
        self._camera_infos = CameraInfoFeeds(self, self.live.frames)
        self._controllers = ControllerFeeds(self, self.live.robot)
        self.create_steady_timer(min(1 / deployment.contract.rate_hz, MAX_PERIOD_S), self._step)

    def _step(self) -> None:
        self._feeds.update()
        self._camera_infos.update()
        self._controllers.update()
        self.live.step(self.now_ns(), at_rest=True)

    def checks(self, policy: Policy) -> list[Check]:
        if problems := self.missing_clock():
            return [verdict("clock", problems[0], "")]
        self.live.qos = {name: feed.topic.qos for name, feed in self._feeds.feeds.items()}
        names = [n for topic in self.deployment.command_topics for n in self.publisher_names(topic)]
        others = ", ".join(name for name in names if not name.endswith("/trajectory_relay"))
        problem = others and f"{others} also commands the robot. Stop it."
        return [*self.live.checks(policy), verdict("commanders", problem, "no other publisher")]


def check_live(
    deployment: Deployment, policy: Policy, namespace: str, sim_time: bool, duration_s: float
) -> tuple[LiveCheck, list[Check]]:
    rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
    try:
        node, executor = LiveCheckNode(deployment, namespace, sim_time), make_executor()
        executor.add_node(node)
        give_up_s = time.monotonic() + DISCOVERY_PATIENCE_S
        while not node.live.normalizer.values and time.monotonic() < give_up_s:
            executor.spin_once(timeout_sec=MAX_PERIOD_S)
        end_s = time.monotonic() + duration_s
        while time.monotonic() < end_s:
            executor.spin_once(timeout_sec=MAX_PERIOD_S)
        checks = node.checks(policy)
        executor.shutdown()
        node.destroy_node()
        return node.live, checks
    finally:
        rclpy.try_shutdown()
