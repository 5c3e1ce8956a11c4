"""Estimates that keep updating while the robot runs, and what has drifted since it began."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sim2real_bridge.contract.identified import Identified
from sim2real_bridge.gap import identify
from sim2real_bridge.gap.diagnosis import discounted, rank
from sim2real_bridge.gap.drive_evidence import (
    GAIN,
    GAIN_FLOOR,
    LAG,
    SHARE_FLOOR,
    fit_evidence,
    has_efforts,
    law_evidence,
)
from sim2real_bridge.gap.evidence import Evidence, between, with_pooled
from sim2real_bridge.gap.load_evidence import load_evidence
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.gap.sensor_evidence import joint_noise
from sim2real_bridge.gap.servo_fit import Servo
from sim2real_bridge.gap.timing_evidence import DELAY_FLOOR_S
from sim2real_bridge.gap.uncertainty import Z_95, Estimate
from sim2real_bridge.trace.recording import Progress
from sim2real_bridge.trace.trace import Trace

SHOWN = (
    "delay_s",
    "lag_s",
    "gain",
    "time_constant_s",
    "offset_rad",
    "dead_band_rad",
    "sticking_rad",
    "backlash_rad",
)
MIN_SAMPLES, MAX_WINDOWS = 100, 8
CAUSES = {
    "actuator": "Wear or heat in the drive can do that.",
    "transition": "A payload, or friction from wear or cold, can do that.",
    "timing": "Load on the controller or its bus can do that.",
    "observation": "A sensor that slips, warms up or wears can do that.",
}


@dataclass(frozen=True)
class Drift:
    time_s: float  # the start of the first window that showed it
    evidence: Evidence
    against: str

    @property
    def text(self) -> str:
        described = self.evidence.described(self.against, "now")
        return f"{described} {CAUSES[self.evidence.quantity.gap]}"


@dataclass
class DriftWatch:
    """Feed it one window after another. The first in which the robot moves is the reference.

    A drift counts once two windows in a row have shown it, and for as long as they go on to.
    """

    identified: Identified | None = None
    estimates: dict[str, dict[str, float]] = field(default_factory=dict)  # by joint, the newest
    drifts: list[Drift] = field(default_factory=list)
    _reference: tuple[Trace, list[Servo | None]] | None = None
    _last: dict[tuple[str, str], Drift] = field(default_factory=dict)

    def update(self, window: Trace) -> None:
        if len(window.time_s) < MIN_SAMPLES:
            return
        if not any(fits := list(identify.servos(window, window.duration_s + 5))):
            return
        for joint, servo in zip(window.joints, fits, strict=True):
            values = identify.judge(servo).values
            found = {name: values[name].value for name in SHOWN if name in values}
            self.estimates[joint] = self.estimates.get(joint, {}) | found
        self._reference = self._reference or (window, fits)
        sources = {
            "at first": self._against_start(window, fits),
            "when identified": self._against_file(window.joints, fits),
        }
        now = {}
        for against, evidence in sources.items():
            for finding in rank(discounted(list(with_pooled(evidence, len(window.joints))))):
                if finding.found:
                    key, start_s = (against, finding.gap), float(window.time_s[0])
                    start_s = self._last[key].time_s if key in self._last else start_s
                    now[key] = Drift(start_s, finding.evidence[0], against)
        self.drifts, self._last = [drift for key, drift in now.items() if key in self._last], now

    def _against_start(self, window: Trace, fits: list[Servo | None]) -> Iterator[Evidence]:
        assert self._reference is not None
        first, first_fits = self._reference
        if first is window:
            return
        pair = Pair(first, window, float(window.time_s[0] - first.time_s[0]), same_task=False)
        yield from joint_noise(pair)
        if has_efforts(pair):
            yield from law_evidence(pair)
            yield from load_evidence(pair)
        else:
            yield from fit_evidence(pair, first_fits, fits)

    def _against_file(self, joints: Sequence[str], fits: list[Servo | None]) -> Iterator[Evidence]:
        for joint, servo in zip(joints, fits, strict=True):
            if not (self.identified and (known := self.identified.joints.get(joint))):
                continue
            now = identify.judge(servo).values
            lag_floor_s = DELAY_FLOOR_S + SHARE_FLOOR * (known.lag_s.value if known.lag_s else 0)
            checks = (("lag_s", LAG, lag_floor_s), ("gain", GAIN, GAIN_FLOOR))
            for name, quantity, floor in checks:
                if (before := getattr(known, name)) and name in now:
                    then, since = (
                        Estimate(i.value, (i.high - i.low) / 2 / Z_95) for i in (before, now[name])
                    )
                    yield between(quantity, joint, then, since, floor)


def drifts_within(trace: Trace, window_s: float, progress: Progress) -> list[Drift]:
    """Each drift that a monitor would have reported, once. A long run is sampled."""
    count = int(trace.duration_s // window_s)
    watch, seen = DriftWatch(), dict[str, Drift]()
    for number in np.unique(np.linspace(0, count - 1, MAX_WINDOWS).round()) if count > 2 else ():
        start_s = trace.time_s[0] + number * window_s
        watch.update(trace.during(start_s, start_s + window_s))
        progress(number / count)
        seen |= {drift.evidence.quantity.gap: drift for drift in watch.drifts}
    return list(seen.values())
