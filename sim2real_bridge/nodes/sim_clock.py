"""Simulated time and its timers, from one reader of /clock for a whole process.

rclpy's own will not do. Its events executor calls a due timer once more for each /clock message in
its queue, and is then silent for as many periods. Its time also stands still during a callback, and
each node reads /clock by itself, which at 1 kHz costs a tenth of a core.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.clock import ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from sim2real_bridge.observation.decoding import nanoseconds


@dataclass
class SimTimer:
    clock: Any  # its node's
    period_ns: int
    due_ns: int
    callback: Callable[[], object]

    def time_until_next_call(self) -> int:
        return self.due_ns - int(self.clock.now().nanoseconds)


class SimClock:
    """Only for the executor's thread. Other threads read their node's clock, which this sets."""

    def __init__(self, node: Node) -> None:
        """Call it while rclpy's reader of /clock is the node's only subscription."""
        for theirs in list(node.subscriptions):
            node.destroy_subscription(theirs)
        self._node, self._clocks, self._timers = node, [node.get_clock()], list[SimTimer]()
        self._now_ns, self._will_fire = 0, False
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = node.create_subscription(Clock, "/clock", self._on_clock, qos)

    def absorb(self, other: "SimClock") -> None:
        other._node.destroy_subscription(other._subscription)
        self._clocks += other._clocks
        self._timers += other._timers

    def create_timer(self, clock: Any, period_ns: int, callback: Callable[[], object]) -> SimTimer:
        self._timers.append(timer := SimTimer(clock, period_ns, self._now_ns + period_ns, callback))
        return timer

    def now_ns(self) -> int:
        if taken := self._subscription.handle.take_message(Clock, False):
            self._set(taken[0])
            # The executor will never see this message, and the next may be long in coming.
            is_due = any(timer.due_ns <= self._now_ns for timer in self._timers)
            if is_due and not self._will_fire and self._node.executor:
                self._will_fire = True
                self._node.executor.create_task(self._fire_late)
        return self._now_ns

    def _on_clock(self, message: Clock) -> None:
        self._set(message)
        self._fire()

    def _set(self, message: Clock) -> None:
        if (now_ns := nanoseconds(message.clock)) < self._now_ns:  # the simulator was reset
            for timer in self._timers:
                timer.due_ns = min(timer.due_ns, now_ns + timer.period_ns)
        self._now_ns, now = now_ns, Time(nanoseconds=now_ns, clock_type=ClockType.ROS_TIME)
        for clock in self._clocks:
            clock.set_ros_time_override(now)

    def _fire_late(self) -> None:
        self._will_fire = False
        self._fire()

    def _fire(self) -> None:
        for timer in self._timers:
            if (late_ns := self._now_ns - timer.due_ns) >= 0:
                timer.due_ns += (late_ns // timer.period_ns + 1) * timer.period_ns
                timer.callback()
