"""Motor temperatures, measured or estimated from effort. The robot slows before it stops."""

from collections.abc import Iterator, Mapping

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.parameters import ALL_JOINTS
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.safety.events import Cause, Objection

MAX_AGE_NS = to_ns(2.0)
LOWEST_SHARE = 0.25
SHARE_STEPS = 20  # so that the limits are not rebuilt on every step


class Thermal:
    def __init__(self, deployment: Deployment) -> None:
        given, robot = deployment.parameters.thermal, deployment.parameters.robot
        self._names = [j for j in deployment.joints if j in given or ALL_JOINTS in given]
        self._columns = [deployment.joints.index(joint) for joint in self._names]
        self._source = f"'{robot.temperature_interface}' on '{robot.temperature_topic}'"
        self.tune(deployment)
        self._ambient_c, self._time_constant_s = (
            self._values("ambient_c"),
            self._values("time_constant_s"),
        )
        # Where the temperature settles, for each unit of squared effort.
        self._heating_c = (self._max_c - self._ambient_c) / self._values("rated_effort") ** 2
        self._estimate_c, self.celsius = self._ambient_c, np.full(len(self._names), np.nan)
        self._measured_c, self._measured_ns = (
            self.celsius.copy(),
            np.zeros(len(self._names), np.int64),
        )
        self._stepped_ns: int | None = None

    def tune(self, deployment: Deployment) -> None:
        given = deployment.parameters.thermal
        self._motors = [given.get(joint) or given[ALL_JOINTS] for joint in self._names]
        self._derate_c, self._max_c = self._values("derate_c"), self._values("max_c")

    def _values(self, key: str) -> Array:
        """NaN where it is not set."""
        return np.array([getattr(motor, key) for motor in self._motors], dtype=float)

    def on_temperatures(self, celsius: Mapping[str, float], now_ns: int) -> None:
        for index, joint in enumerate(self._names):
            if joint in celsius:
                self._measured_c[index], self._measured_ns[index] = celsius[joint], now_ns

    def step(self, effort: Array, now_ns: int) -> None:
        """Call it while disarmed too: a motor that holds still heats."""
        elapsed_s = 0.0 if self._stepped_ns is None else max(to_s(now_ns - self._stepped_ns), 0.0)
        self._stepped_ns = now_ns
        settled_c = self._ambient_c + self._heating_c * effort[self._columns] ** 2
        kept = np.exp(-elapsed_s / self._time_constant_s)
        estimate_c = settled_c + kept * (self._estimate_c - settled_c)
        fresh = (np.abs(now_ns - self._measured_ns) <= MAX_AGE_NS) & np.isfinite(self._measured_c)
        self.celsius = np.where(fresh, self._measured_c, estimate_c)
        # If the measurements stop, the estimate goes on from the last of them.
        self._estimate_c = np.where(np.isfinite(self.celsius), self.celsius, self._estimate_c)

    @property
    def share(self) -> float:
        """Of the usual speed or effort, by the hottest motor."""
        heat = float(np.clip(self._heat().max(), 0, 1))
        return float(np.floor(SHARE_STEPS * (1 - (1 - LOWEST_SHARE) * heat)) / SHARE_STEPS)

    def describe_hottest(self) -> str:
        index = self._heat().argmax()
        return f"'{self._names[index]}' is at {self.celsius[index]:.1f} °C"

    def objections(self, running: bool) -> Iterator[Objection]:
        """A robot that is at rest must cool to where it need not be slowed."""
        if not (known := np.isfinite(self.celsius)).all():
            yield (
                Cause.TEMPERATURE,
                f"The temperature of '{self._names[known.argmin()]}' is unknown. Publish "
                f"{self._source}, or publish its effort and give its rated_effort.",
            )
        if (heat := self._heat()).max() >= 1 or (heat.max() > 0 and not running):
            cool_c = self._derate_c[heat.argmax()]
            yield Cause.TEMPERATURE, f"{self.describe_hottest()}. Let it cool to {cool_c:g} °C."

    def _heat(self) -> Array:
        """0 where derating starts, and 1 at the stop."""
        return np.asarray(
            np.nan_to_num((self.celsius - self._derate_c) / (self._max_c - self._derate_c))
        )
