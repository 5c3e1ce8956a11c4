"""What happened in one run, and its summary."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim2real_bridge.contract.limits import Limits
from sim2real_bridge.contract.quantities import Array, to_s
from sim2real_bridge.observation.latency import Estimate, as_seconds
from sim2real_bridge.sim.task import Score

DERIVATIVES = {"velocity": "rad/s", "acceleration": "rad/s^2", "jerk": "rad/s^3"}


@dataclass
class Rollout:
    limits: Limits
    goals: int = 0
    scores: list[Score] = field(default_factory=list)
    interventions: int = 0
    underruns: int = 0
    fault: str = ""
    latency: dict[str, Estimate] = field(default_factory=dict)
    prediction: str = ""
    _times_ns: list[int] = field(default_factory=list)
    _commands: list[Array] = field(default_factory=list)
    errors_m: list[float] = field(default_factory=list)

    def record(self, time_ns: int, command: Array, error_m: float) -> None:
        """`command` is the controller's reference position at that time."""
        if not self._times_ns or time_ns > self._times_ns[-1]:
            self._times_ns.append(time_ns)
            self._commands.append(command)
            self.errors_m.append(error_m)

    @property
    def times_s(self) -> Array:
        return np.array([to_s(time_ns - self._times_ns[0]) for time_ns in self._times_ns])

    @property
    def bounded(self) -> dict[str, str]:
        """The derivatives that have limits. Setpoints for compliant joints are steps, with none."""
        return DERIVATIVES if np.isfinite(self.limits.jerk).all() else {}

    def derivative(self, order: int) -> Array:
        """Of the command, (samples - order, joints), by divided differences."""
        times_s = self.times_s
        values = np.reshape(self._commands, (-1, len(self.limits.velocity)))
        for n in range(1, order + 1):
            values = n * np.diff(values, axis=0) / (times_s[n:] - times_s[:-n])[:, None]
        return values

    def summary(self) -> dict[str, Any]:
        peaks = {
            name: np.abs(self.derivative(order)).max(axis=0, initial=0.0)
            for order, name in enumerate(self.bounded, start=1)
        }
        within = all(np.all(peak <= getattr(self.limits, name)) for name, peak in peaks.items())
        held = sum(score.held for score in self.scores)
        return {
            "success": within and held == self.goals and not self.fault,
            "held": held,
            "of": self.goals,
            "worst_error_m": max((score.error_m for score in self.scores), default=None),
            "duration_s": float(self.times_s[-1]) if self._times_ns else 0.0,
            **{f"peak_{name}": float(peak.max()) for name, peak in peaks.items()},
            "within_limits": within,
            "interventions": self.interventions,
            "underruns": self.underruns,
            "latency": as_seconds(self.latency),
            "prediction": self.prediction,
            "fault": self.fault or None,
        }


def summary_table(rollouts: dict[str, Rollout]) -> str:
    """One column for each rollout. The last line is the verdict on the first."""
    summaries = [rollout.summary() for rollout in rollouts.values()]
    rows = {"": list(rollouts)}
    if summaries[0]["of"]:
        rows["goals held"] = [f"{s['held']} of {s['of']}" for s in summaries]
        rows["worst error [mm]"] = [
            "-" if s["worst_error_m"] is None else f"{1000 * s['worst_error_m']:.1f}"
            for s in summaries
        ]
    bounded = next(iter(rollouts.values())).bounded
    for name, unit in bounded.items():
        rows[f"peak {name} [{unit}]"] = [f"{s[f'peak_{name}']:,.1f}" for s in summaries]
    if bounded:
        rows["within the limits"] = ["yes" if s["within_limits"] else "NO" for s in summaries]
    for count in ("interventions", "underruns"):
        rows[count] = [str(summaries[0][count])] + ["-"] * (len(summaries) - 1)
    lines = [f"{name:<30}" + "".join(f"{cell:>16}" for cell in row) for name, row in rows.items()]
    first = summaries[0]
    for stage, e in first["latency"].items():
        figures = f"{1000 * e['p50_s']:.1f} / {1000 * e['p99_s']:.1f}"
        lines.append(
            f"{stage + ' p50 / p99 [ms]':<30}{figures:>16}" + "  (prior)" * (not e["trusted"])
        )
    if first["prediction"]:
        lines.append(f"prediction: {first['prediction']}")
    failure = first["fault"] or ("a goal was missed." if first["within_limits"] else "see above.")
    return "\n".join([*lines, "PASSED" if first["success"] else f"FAILED: {failure}"])
