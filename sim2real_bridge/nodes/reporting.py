"""Telling the relay, /diagnostics and the log how a node is doing."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from sim2real_bridge.msg import Verdict
from sim2real_bridge.nodes.base import VERDICT_TOPIC, BridgeNode, best_effort

VERDICT_PERIOD_S = 0.1
DIAGNOSTICS_PERIOD_S = 1.0
LOG_AFTER_S = 3.0  # everything is missing for a moment at start-up
LOG_PERIOD_S = 10.0


class Diagnostics:
    """Publishes once a second, and at once when the level changes."""

    def __init__(self, node: BridgeNode) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._level, self._next_s = DiagnosticStatus.STALE, 0.0

    def update(self, level: bytes, message: str, values: Mapping[str, object]) -> None:
        if level == self._level and time.monotonic() < self._next_s:
            return
        self._level, self._next_s = level, time.monotonic() + DIAGNOSTICS_PERIOD_S
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message=message,
            hardware_id="sim2real_bridge",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)


class ProblemLog:
    """Logs what has stood for a while, and not too often."""

    def __init__(self, node: BridgeNode, preface: str) -> None:
        self._node, self._preface = node, preface
        self._next_s = time.monotonic() + LOG_AFTER_S

    def update(self, problems: list[str]) -> None:
        if not problems:
            self._next_s = time.monotonic() + LOG_AFTER_S
        elif time.monotonic() >= self._next_s:
            self._next_s = time.monotonic() + LOG_PERIOD_S
            self._node.get_logger().warning(self._preface + " ".join(problems))


@lru_cache(maxsize=8)
def _verdict(
    node: str, cause: str, problems: tuple[str, ...], warnings: tuple[str, ...]
) -> Verdict:
    return Verdict(node=node, cause=cause, problems=problems, warnings=warnings)


class Reporter:
    """A node's verdict. Call `repeat` every VERDICT_PERIOD_S."""

    def __init__(self, node: BridgeNode, role: str, problems: list[str]) -> None:
        self._role, self._problems, self._cause = role, problems, ""
        self._warnings: Sequence[str] = ()
        self._publisher = node.create_publisher(Verdict, VERDICT_TOPIC, best_effort(10))
        self._diagnostics = Diagnostics(node)

    def update(self, problems: list[str], warnings: Sequence[str] = (), cause: str = "") -> None:
        """A change between good and bad goes out at once."""
        self._warnings, self._cause = warnings, cause
        changed, self._problems = bool(problems) != bool(self._problems), problems
        if changed:
            self.repeat()

    def repeat(self) -> None:
        problems, warnings = self._problems, self._warnings
        self._publisher.publish(_verdict(self._role, self._cause, tuple(problems), tuple(warnings)))
        level = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        text = " ".join([*problems, *warnings]) or "OK"
        self._diagnostics.update(DiagnosticStatus.ERROR if problems else level, text, {})
