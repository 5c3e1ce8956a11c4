"""Joint states, bound to the policy's joints by name."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, to_ns, to_s, wrap
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.observation.arrivals import Arrivals
from sim2real_bridge.observation.freshness import require_fresh
from sim2real_bridge.observation.readings import neighbours

MAX_REPORTED_NAMES = 500
MAX_LAYOUTS = 32
MAX_HISTORY = 5000


@dataclass(frozen=True)
class JointReading:
    """A JointState message: any joints in any order, and arrays that may be empty."""

    stamp_ns: int
    names: Sequence[str]
    position: Sequence[float] | Array
    velocity: Sequence[float] | Array = ()
    effort: Sequence[float] | Array = ()


@dataclass(frozen=True)
class Joints:
    """In contract order. What the driver does not report is NaN, never zero."""

    stamp_ns: int  # of the oldest part
    position: Array
    velocity: Array
    effort: Array
    skew_ns: int = 0  # from that to the newest part, where several drivers report

    def with_commanded(self, position: Array, velocity: Array) -> "Joints":
        """With other values for the commanded joints, which come first."""
        position = np.concatenate([position, self.position[len(position) :]])
        velocity = np.concatenate([velocity, self.velocity[len(velocity) :]])
        return Joints(self.stamp_ns, position, velocity, self.effort)


class JointBuffer:
    """The newest state of each joint. Several drivers may share the topic."""

    def __init__(self, deployment: Deployment, names: list[str], history_ns: int = 0) -> None:
        self.topic = deployment.topic(JOINT_STATES)
        self.hint = ""  # why nothing arrives, from whoever can see the publishers
        self._names, self._history_ns = names, history_ns
        self._differences = deployment.parameters.robot.difference_velocity
        self._continuous = np.array([deployment.joint_type(n) == "continuous" for n in names])
        self._columns = {name: column for column, name in enumerate(self._names)}
        self._max_age_ns = deployment.max_age_ns(JOINT_STATES) or 0
        self._max_future_ns = to_ns(deployment.parameters.guards.max_future_s)
        self.arrivals = Arrivals()
        self.clear()

    def clear(self) -> None:
        # Position, velocity and effort. They are replaced, not changed: the history keeps them.
        self._values = [[math.nan] * len(self._names)] * 3
        self._stamps_ns = [-1] * len(self._names)
        self._reported: set[str] = set()
        self._layouts: dict[tuple[str, ...], list[tuple[int, int]] | None] = {}
        self._dropped = ""
        self._past: deque[tuple[int, list[list[float]]]] = deque(maxlen=MAX_HISTORY)

    def add(self, reading: JointReading, seen: set[int] | None = None, count: int = 1) -> bool:
        """Store the joints that are not in `seen`, and add them to it. True once all are there."""
        arrays, named = (reading.position, reading.velocity, reading.effort), len(reading.names)
        sizes, pairs = [len(array) for array in arrays], self._layout(tuple(reading.names))
        if pairs is None or not {0, named}.issuperset(sizes):
            self._dropped = (
                f" A malformed message was dropped: {named} names, {len(set(reading.names))} of "
                f"them different, with arrays of {sizes} values."
            )
            return False
        seen = set() if seen is None else seen
        if pairs := [pair for pair in pairs if pair[1] not in seen] if seen else pairs:
            self._store(reading.stamp_ns, pairs, arrays)
            self.arrivals.add(reading.stamp_ns, count)
            seen.update([column for _, column in pairs])
        return len(seen) == len(self._names)

    def _layout(self, names: tuple[str, ...]) -> list[tuple[int, int]] | None:
        """Each joint's place in such a message, and among ours. None if a name is there twice."""
        if names not in self._layouts:
            if len(self._layouts) >= MAX_LAYOUTS:
                self._layouts.clear()
            pairs = [
                (i, self._columns[name]) for i, name in enumerate(names) if name in self._columns
            ]
            self._layouts[names] = pairs if len(set(names)) == len(names) else None
            if len(self._reported) < MAX_REPORTED_NAMES and self._layouts[names] is not None:
                self._reported.update(names)
        return self._layouts[names]

    def _store(self, stamp_ns: int, pairs: list[tuple[int, int]], arrays: Sequence[Any]) -> None:
        before, self._values = self._values, [row.copy() for row in self._values]
        for row, array in zip(self._values, arrays, strict=True):
            values = array.tolist() if isinstance(array, np.ndarray) else array
            for index, column in pairs:
                row[column] = values[index] if values else math.nan
        position, velocity, _ = self._values
        for _, column in pairs:
            if self._differences and math.isnan(velocity[column]):
                elapsed_s, travel = (
                    to_s(stamp_ns - self._stamps_ns[column]),
                    position[column] - before[0][column],
                )
                if self._continuous[column] and math.isfinite(travel):
                    travel = math.remainder(travel, math.tau)
                velocity[column] = travel / elapsed_s if elapsed_s > 0 else before[1][column]
            self._stamps_ns[column] = stamp_ns
        if self._history_ns:
            while self._past and self._past[-1][0] >= stamp_ns:
                self._past.pop()
            self._past.append((stamp_ns, self._values))
            while self._past[0][0] < stamp_ns - self._history_ns:
                self._past.popleft()

    def at(self, time_ns: int) -> Joints:
        """Interpolated from the history. Call `read` first, which judges the stamps."""
        (_, before), (_, after), share = neighbours(self._past, time_ns, lambda entry: entry[0])
        start, end = np.array([before, after], dtype=float)
        change = end - start
        change[0] = wrap(change[0], self._continuous)
        position, velocity, effort = start + share * change
        return Joints(time_ns, self.require(position, "position"), velocity, effort)

    def read(self, now_ns: int) -> Joints:
        oldest_ns, newest_ns = min(self._stamps_ns), max(self._stamps_ns)
        if not self._reported:
            raise SensorError(
                f"Nothing has arrived on '{self.topic}'. {self.hint}Start the robot's driver, or "
                f"set sources.{JOINT_STATES}.topic.{self._dropped}"
            )
        if oldest_ns < 0:
            raise SensorError(
                f"The policy needs joint '{self._names[self._stamps_ns.index(oldest_ns)]}', but "
                f"'{self.topic}' reports {sorted(self._reported)}. Correct the contract's joint "
                f"names, or use the topic that carries it.{self._dropped}"
            )
        for stamp_ns in {oldest_ns, newest_ns}:
            require_fresh(self.topic, stamp_ns, now_ns, self._max_age_ns, self._max_future_ns)
        position, velocity, effort = np.array(self._values, dtype=float)
        position = self.require(position, "position")
        return Joints(oldest_ns, position, velocity, effort, newest_ns - oldest_ns)

    def require(self, values: Array, what: str, columns: Any = slice(None)) -> Array:
        """The chosen columns, which must be finite."""
        if not all(map(math.isfinite, (chosen := values[columns]).tolist())):
            joint = np.array(self._names)[columns][np.isfinite(chosen).argmin()]
            other_fix = ", or set robot.difference_velocity" if what == "velocity" else ""
            raise SensorError(
                f"'{self.topic}' gives no finite {what} for '{joint}'. Make the driver publish "
                f"it{other_fix}."
            )
        return np.asarray(chosen)
