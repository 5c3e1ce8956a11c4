"""The newest reading of each of the contract's sources."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.observation.freshness import require_fresh
from sim2real_bridge.observation.joints import JointBuffer


@dataclass(frozen=True)
class Reading:
    """In SI units. A point is x, y, z; a pose adds a quaternion x, y, z, w."""

    stamp_ns: int
    frame: str
    values: Array


class Sensors:
    def __init__(self, deployment: Deployment) -> None:
        self.joints = JointBuffer(deployment)
        self._deployment = deployment
        self._max_future_ns = to_ns(deployment.parameters.guards.max_future_s)
        self._newest: dict[str, Reading] = {}

    def clear(self) -> None:
        self.joints.clear()
        self._newest.clear()

    def add(self, source: str, reading: Reading) -> None:
        self._newest[source] = reading

    def topic(self, source: str) -> str:
        return self._deployment.topic(source)

    def read(self, source: str, now_ns: int) -> Reading:
        """A command that cannot go stale comes back stamped `now_ns`."""
        topic = self.topic(source)
        if (reading := self._newest.get(source)) is None:
            raise SensorError(
                f"Nothing has arrived on '{topic}'. Publish it, or set sources.{source}.topic."
            )
        if not np.isfinite(reading.values).all():
            raise SensorError(f"'{topic}' carries {reading.values}. Make it publish finite values.")
        if (max_age_ns := self._deployment.max_age_ns(source)) is None:
            return Reading(now_ns, reading.frame, reading.values)
        require_fresh(topic, reading.stamp_ns, now_ns, max_age_ns, self._max_future_ns)
        return reading
