"""Joint states, bound to the policy's joints by name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, Mask, to_ns
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.observation.freshness import require_fresh

MAX_REPORTED_NAMES = 500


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


class JointBuffer:
    """The newest state of each joint. Several drivers may share the topic."""

    def __init__(self, deployment: Deployment) -> None:
        self.topic = deployment.topic(JOINT_STATES)
        self._names = deployment.joints
        self._columns = {name: column for column, name in enumerate(self._names)}
        self._max_age_ns = deployment.max_age_ns(JOINT_STATES) or 0
        self._max_future_ns = to_ns(deployment.parameters.guards.max_future_s)
        self.clear()

    def clear(self) -> None:
        self._values = np.full((3, len(self._names)), np.nan)
        self._stamps_ns = np.full(len(self._names), -1)
        self._reported: set[str] = set()
        self._dropped = ""

    def add(self, reading: JointReading, skip: Mask | None = None) -> Mask:
        """Store the joints that are not in `skip`. Returns `skip` with them added."""
        done = np.zeros(len(self._names), bool) if skip is None else skip.copy()
        arrays = (reading.position, reading.velocity, reading.effort)
        if any(len(array) not in (0, len(reading.names)) for array in arrays):
            self._dropped = (
                f" A malformed message was dropped: {len(reading.names)} names, with arrays of "
                f"{[len(array) for array in arrays]} values."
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
            for row, array in zip(self._values, arrays, strict=True):
                row[columns] = np.asarray(array)[indices] if len(array) else np.nan
            self._stamps_ns[columns] = reading.stamp_ns
            done[columns] = True
        return done

    def read(self, now_ns: int) -> Joints:
        oldest_ns, newest_ns = int(self._stamps_ns.min()), int(self._stamps_ns.max())
        if not self._reported:
            raise SensorError(
                f"Nothing has arrived on '{self.topic}'. Start the robot's driver, or set "
                f"sources.{JOINT_STATES}.topic.{self._dropped}"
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

    def require(self, values: Array, what: str) -> Array:
        if not (finite := np.isfinite(values)).all():
            raise SensorError(
                f"'{self.topic}' gives no finite {what} for '{self._names[finite.argmin()]}'. "
                f"Make the driver publish it."
            )
        return values
