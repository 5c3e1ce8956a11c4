"""What our nodes share: parameters, the time, and topics that are read on demand."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.nodes.parameters import load_parameters
from sim2real_bridge.nodes.sim_clock import SimClock

OBSERVATION_TOPIC = "observation"
POLICY_ACTION_TOPIC = "policy_action"
CHUNK_TOPIC = "action_chunk"
COMMANDS_TOPIC = "commands_in_flight"
LATENCY_TOPIC = "latency"
VERDICT_TOPIC = "verdicts"
STATUS_TOPIC = "trajectory_relay/status"
SHADOW_TOPIC = "trajectory_relay/shadow_command"
TUNING_TOPIC = "trajectory_relay/tuning"
ARM_SERVICE = "trajectory_relay/arm"
STOP_SERVICE = "trajectory_relay/stop"
LABEL_SERVICE = "recorder/label"


def best_effort(depth: int) -> QoSProfile:
    """As a subscriber, this hears publishers of either reliability."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def quiet() -> Any:
    """For a subscription that is not meant to match every publisher, and should not say so."""
    try:
        from rclpy.event_handler import SubscriptionEventCallbacks
    except ImportError:  # Humble
        from rclpy.qos_event import SubscriptionEventCallbacks
    return SubscriptionEventCallbacks(use_default_callbacks=False)


class Inbox:
    """A subscription that wakes nobody. Messages wait in the middleware until they are asked for.

    A 500 Hz topic then costs one decoding for each use, and a step that ran late still sees the
    newest message rather than the head of a queue.
    """

    def __init__(self, subscription: Any) -> None:
        self.subscription = subscription
        self._take = partial(subscription.handle.take_message, subscription.msg_type, True)
        self._depth = subscription.qos_profile.depth

    def take(self) -> list[bytes]:
        """What arrived since the last call, oldest first and still encoded."""
        return [encoded for encoded, _ in islice(iter(self._take, None), self._depth)]

    def decode(self, encoded: bytes) -> Any:
        return deserialize_message(encoded, self.subscription.msg_type)

    def messages(self) -> list[Any]:
        return [self.decode(encoded) for encoded in self.take()]

    def newest(self) -> Any | None:
        taken = self.take()
        return self.decode(taken[-1]) if taken else None


class BridgeNode(Node):
    OWNS_TUNING = False

    def __init__(self, name: str, deployment: Deployment | None = None, **options: Any) -> None:
        """Without a `deployment`, the node's own parameters describe it."""
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        self.deployment = deployment or load_parameters(self, self.OWNS_TUNING)
        self.exit_status: int | None = None  # set it to end the process
        self.on_sim_time = bool(self.get_parameter("use_sim_time").value)
        self._sim_clock = SimClock(self) if self.on_sim_time else None

    @property
    def subscriptions(self) -> Iterator[Any]:
        """Those that the executor serves: all but the inboxes."""
        return (s for s in super().subscriptions if s.callback is not _never_called)

    def join(self, peers: Sequence["BridgeNode"]) -> None:
        """Called with the nodes of this process, once all of them exist."""

    def take_time_from(self, peer: "BridgeNode") -> None:
        if self._sim_clock and peer._sim_clock:
            peer._sim_clock.absorb(self._sim_clock)
            self._sim_clock = peer._sim_clock

    def wind_down(self) -> bool:
        """The process is about to end. It waits a moment for this to return True."""
        return True

    def inbox(self, message_type: type, topic: str, qos: QoSProfile | None = None) -> Inbox:
        return Inbox(
            self.create_subscription(message_type, topic, _never_called, qos or best_effort(1))
        )

    def publisher_names(self, topic: str) -> list[str]:
        publishers = self.get_publishers_info_by_topic(self.resolve_topic_name(topic))
        return [f"{p.node_namespace.rstrip('/')}/{p.node_name}" for p in publishers]

    def missing_clock(self) -> list[str]:
        """A problem, if simulated time is on and has not begun."""
        if self.on_sim_time and not self.now_ns():
            return ["use_sim_time is on, but nothing publishes /clock. Start the simulator."]
        return []

    def now_ns(self) -> int:
        """Call it after reading the inboxes, or their messages may seem to be from the future."""
        # On the wall clock this is the node's time, at a tenth of the cost.
        return self._sim_clock.now_ns() if self._sim_clock else time.time_ns()

    def threadsafe_now_ns(self) -> int:
        return int(self.get_clock().now().nanoseconds) if self.on_sim_time else time.time_ns()

    def create_timer(self, period_s: float, callback: Any, **options: Any) -> Any:
        if self._sim_clock and "clock" not in options:
            return self._sim_clock.create_timer(self.get_clock(), to_ns(period_s), callback)
        return super().create_timer(period_s, callback, **options)

    def create_steady_timer(self, period_s: float, callback: Any) -> Any:
        """Fires even when simulated time is paused or absent."""
        return self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _never_called(message: object) -> None:
    raise AssertionError("An inbox reached the executor.")
