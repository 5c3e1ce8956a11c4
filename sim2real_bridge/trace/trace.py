"""One rollout in memory, whatever kind of file it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.trace.joint_table import Block
from sim2real_bridge.trace.recording import Topic
from sim2real_bridge.trace.schema import STATUS_TOPIC, TUNING_TOPIC, Run

MAX_SAMPLES = 200_000_000  # times joints


@dataclass(frozen=True)
class Samples:
    """`values` is (samples, columns). If `held`, each stands until the next."""

    time_s: Array
    values: Array
    held: bool = False

    def at(self, time_s: Array) -> Array:
        if self.held:
            return self.values[np.maximum(self.time_s.searchsorted(time_s + 1e-9) - 1, 0)]
        return np.stack([np.interp(time_s, self.time_s, c) for c in self.values.T], axis=-1)

    def column(self, index: int) -> "Samples":
        return replace(self, values=self.values[:, index : index + 1])

    def during(self, from_s: float, to_s: float) -> "Samples":
        rows = slice(*self.time_s.searchsorted([from_s, to_s + 1e-9]))
        return replace(self, time_s=self.time_s[rows], values=self.values[rows])

    def around(self, from_s: float, to_s: float) -> "Samples":
        """With one more sample at each end, so that `at` is the same between them."""
        first, last = self.time_s.searchsorted([from_s, to_s])
        rows = slice(max(first - 1, 0), last + 1)
        return replace(self, time_s=self.time_s[rows], values=self.values[rows])

    def mean_over(self, from_s: Array, step_s: float) -> Array:
        """Of the first column, over a step from each time. Smooth in those, even if `held`."""
        return np.asarray((self._area(from_s + step_s) - self._area(from_s)) / step_s)

    def _area(self, time_s: Array) -> Array:
        areas, slopes = self._pieces
        index = np.maximum(self.time_s.searchsorted(time_s, side="right") - 1, 0)
        since_s = time_s - self.time_s[index]
        rise = slopes[index] * np.maximum(since_s, 0) / 2
        return np.asarray(areas[index] + since_s * (self.values[index, 0] + rise))

    @cached_property
    def _pieces(self) -> tuple[Array, Array]:
        values, steps_s = self.values[:, 0], np.diff(self.time_s)
        rises = np.diff(values) * (not self.held)
        areas = np.cumsum(steps_s * (values[:-1] + rises / 2))
        return np.append(0.0, areas), np.append(rises / steps_s, 0.0)


@dataclass(frozen=True)
class Trace:
    """Times count from arming, or else from the first command. Arrays are (samples, joints)."""

    name: str
    joints: Sequence[str]
    time_s: Array
    position: Array
    command: Samples
    velocity: Array | None = None
    effort: Array | None = None
    age_s: Array | None = None  # of each reading, when it arrived
    signals: Mapping[str, Samples] = field(default_factory=dict)
    run: Run | None = None
    success: bool | None = None
    termination: str = ""
    reason: str = ""
    notes: Sequence[str] = ()  # on the file
    start_ns: int = 0
    topics: Mapping[str, Topic] = field(default_factory=dict)  # the rest, by a trace's names
    readings: Sequence[Block] = ()  # every joint state, if they were asked for

    @property
    def duration_s(self) -> float:
        return float(self.time_s[-1] - self.time_s[0])

    @cached_property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.time_s)))

    @cached_property
    def statuses(self) -> list[tuple[float, Any]]:
        """The relay's, with their times."""
        return [(self.since(ns), status) for ns, status in self.topics.get(STATUS_TOPIC, ())]

    @cached_property
    def tunings(self) -> list[tuple[int, dict[str, float]]]:
        """From each time on: every parameter that had been changed since the relay started."""
        return [
            (time_ns, dict(zip(message.names, message.values.tolist(), strict=False)))
            for time_ns, message in self.topics.get(TUNING_TOPIC, ())
        ]

    @cached_property
    def stages(self) -> list[tuple[int, str]]:
        """Each stage of the rollout, with when it began."""
        running = [
            (ns, s.stage) for ns, s in self.topics.get(STATUS_TOPIC, ()) if s.state == "running"
        ]
        return [next(same) for _, same in groupby(running, itemgetter(1))]

    @property
    def without_policy(self) -> str:
        """Why the policy did not move the robot, if so."""
        reasons = {
            "shadow": "nothing is sent in shadow",
            "start_pose": "it is a move to the start pose",
        }
        return reasons.get(self.stages[0][1], "") if self.stages else ""

    def since(self, time_ns: Any) -> Any:
        return (time_ns - self.start_ns) * 1e-9

    def during(self, from_s: float, to_s: float) -> "Trace":
        """Only the joints are cut."""
        return self.where(slice(*self.time_s.searchsorted([from_s, to_s + 1e-9])))

    def of(self, joints: Sequence[str]) -> "Trace":
        if list(joints) == list(self.joints):
            return self
        columns = [self.joints.index(joint) for joint in joints]
        arrays = {name: getattr(self, name) for name in ("position", "velocity", "effort")}
        chosen: Any = {name: a[:, columns] for name, a in arrays.items() if a is not None}
        command = replace(self.command, values=self.command.values[:, columns])
        return replace(self, joints=list(joints), command=command, **chosen)

    def where(self, rows: Any) -> "Trace":
        names = ("time_s", "position", "velocity", "effort", "age_s")
        return replace(
            self, **{n: getattr(self, n)[rows] for n in names if getattr(self, n) is not None}
        )
