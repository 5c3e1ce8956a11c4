"""Joint states, bound to the policy's joints by name."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, Mask, to_ns, to_s, wrap
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.observation.arrivals import Arrivals
from sim2real_bridge.observation.freshness import require_fresh
from sim2real_bridge.observation.readings import neighbours

MAX_REPORTED_NAMES = 500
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
        self._values = np.full((3, len(self._names)), np.nan)
        self._stamps_ns = np.full(len(self._names), -1)
        self._reported: set[str] = set()
        self._dropped = ""
        self._past: deque[tuple[int, Array]] = deque(maxlen=MAX_HISTORY)

    def add(self, reading: JointReading, skip: Mask | None = None, count: int = 1) -> Mask:
        """Store the joints that are not in `skip`. Returns `skip` with them added."""
        done = np.zeros(len(self._names), bool) if skip is None else skip.copy()
        arrays = (reading.position, reading.velocity, reading.effort)
        sizes, named = [len(array) for array in arrays], len(reading.names)
        if any(size not in (0, named) for size in sizes) or len(set(reading.names)) < named:
            self._dropped = (
                f" A malformed message was dropped: {named} names, {len(set(reading.names))} of "
                f"them different, with arrays of {sizes} values."
            )
            return done
        if len(self._reported) < MAX_REPORTED_NAMES:
            self._reported.update(reading.names)
        pairs = [
            (index, column)
            for index, name in enumerate(reading.names)
            if (column := self._columns.get(name)) is not None and not done[column]
        ]
        if pairs:
            indices, columns = np.array(pairs).T
            values = np.full((3, len(pairs)), np.nan)
            for row, array in zip(values, arrays, strict=True):
                if len(array):
                    row[:] = np.asarray(array)[indices]
            self._store(reading.stamp_ns, columns, values)
            self.arrivals.add(reading.stamp_ns, count)
            done[columns] = True
        return done

    def _store(self, stamp_ns: int, columns: NDArray[np.int_], values: Array) -> None:
        if self._differences:
            elapsed_s = (stamp_ns - self._stamps_ns[columns]) * to_s(1)
            travel = wrap(values[0] - self._values[0, columns], self._continuous[columns])
            speed = np.divide(travel, elapsed_s, out=self._values[1, columns], where=elapsed_s > 0)
            values[1] = np.where(np.isnan(values[1]), speed, values[1])
        self._values[:, columns], self._stamps_ns[columns] = values, stamp_ns
        if self._history_ns:
            while self._past and self._past[-1][0] >= stamp_ns:
                self._past.pop()
            self._past.append((stamp_ns, self._values.copy()))
            while self._past[0][0] < stamp_ns - self._history_ns:
                self._past.popleft()

    def at(self, time_ns: int) -> Joints:
        """Interpolated from the history. Call `read` first, which judges the stamps."""
        (_, before), (_, after), share = neighbours(self._past, time_ns, lambda entry: entry[0])
        change = after - before
        change[0] = wrap(change[0], self._continuous)
        position, velocity, effort = before + share * change
        return Joints(time_ns, self.require(position, "position"), velocity, effort)

    def read(self, now_ns: int) -> Joints:
        oldest_ns, newest_ns = int(self._stamps_ns.min()), int(self._stamps_ns.max())
        if not self._reported:
            raise SensorError(
                f"Nothing has arrived on '{self.topic}'. {self.hint}Start the robot's driver, or "
                f"set sources.{JOINT_STATES}.topic.{self._dropped}"
            )
        if oldest_ns < 0:
            raise SensorError(
                f"The policy needs joint '{self._names[self._stamps_ns.argmin()]}', but "
                f"'{self.topic}' reports {sorted(self._reported)}. Correct the contract's joint "
                f"names, or use the topic that carries it.{self._dropped}"
            )
        for stamp_ns in {oldest_ns, newest_ns}:
            require_fresh(self.topic, stamp_ns, now_ns, self._max_age_ns, self._max_future_ns)
        position, velocity, effort = self._values.copy()
        return Joints(oldest_ns, self.require(position, "position"), velocity, effort)

    def require(self, values: Array, what: str, columns: Any = slice(None)) -> Array:
        """The chosen columns, which must be finite."""
        if not (finite := np.isfinite(values[columns])).all():
            joint = np.array(self._names)[columns][finite.argmin()]
            other_fix = ", or set robot.difference_velocity" if what == "velocity" else ""
            raise SensorError(
                f"'{self.topic}' gives no finite {what} for '{joint}'. Make the driver publish "
                f"it{other_fix}."
            )
        return np.asarray(values[columns])
