"""Lays two runs side by side, or says why they cannot be compared."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import signal

from sim2real_bridge.contract.deployment import METRES_PER_RAD
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.sources import start_differences
from sim2real_bridge.trace.schema import STATUS_TOPIC
from sim2real_bridge.trace.trace import Samples, Trace

STEP_S, MAX_STEPS = 0.01, 30_000
MIN_COMMON_S, MIN_COMMON_SAMPLES = 0.3, 20
MAX_LAG_S = 0.6
MIN_LIKENESS = 0.3
MIN_MOTION_RAD = 1e-4
MAX_SIZE_RATIO = 20.0
PARTED_SHARE = 0.03  # of the motion


class NotComparableError(BridgeError):
    """The two runs were not meant to be the same."""


@dataclass(frozen=True)
class Pair:
    """Both are cut to their common stretch. The robot's time is the simulator's plus `shift_s`."""

    sim: Trace
    real: Trace
    shift_s: float
    notes: list[str] = field(default_factory=list)
    same_task: bool = True

    @cached_property
    def scale(self) -> Array:
        """Turns a floor in radians into each joint's own unit."""
        run = self.real.run or self.sim.run
        kinds = run.contract.get("joint_types", {}) if run else {}
        return np.where([kinds.get(j) == "prismatic" for j in self.sim.joints], METRES_PER_RAD, 1.0)

    @cached_property
    def time_s(self) -> Array:
        """A grid on the simulator's clock."""
        step_s = max(STEP_S, self.sim.duration_s / MAX_STEPS)
        return np.arange(self.sim.time_s[0], self.sim.time_s[-1], step_s)

    def positions(self, lag_s: float = 0.0) -> tuple[Array, Array]:
        sim, real = (Samples(trace.time_s, trace.position) for trace in (self.sim, self.real))
        return sim.at(self.time_s), real.at(self.time_s + self.shift_s + lag_s)

    @cached_property
    def lag_s(self) -> float:
        """By how much the robot's motion is later."""
        step_s, (sim, real) = self.time_s[1] - self.time_s[0], self.positions()
        return _best_shift(sim, real, round(MAX_LAG_S / step_s))[0] * float(step_s)

    @cached_property
    def mismatch(self) -> float:
        """Between the joints' paths, once the lag is taken out, as a share of the motion."""
        sim, real = (p - p.mean(axis=0) for p in self.positions(self.lag_s))
        return float(np.linalg.norm(real - sim) / max(np.linalg.norm(sim), 1e-12))

    @cached_property
    def parting(self) -> tuple[float, str] | None:
        """When, on the robot's clock, the paths first differ beyond noise, and in which joint."""
        sim, real = self.positions()
        noise = np.hypot(*(uncertainty.white_noise(self.time_s, p) for p in (sim, real)))
        allowed = np.maximum(6 * noise, PARTED_SHARE * sim.std(axis=0).max()) + 1e-9
        if not (apart := np.abs(real - sim) / allowed).max() > 1:
            return None
        row = (apart > 1).any(axis=1).argmax()
        return max(float(self.time_s[row] + self.shift_s), 0.0), self.sim.joints[
            apart[row].argmax()
        ]


def pair_up(sim: Trace, real: Trace, anyway: bool = False) -> Pair:
    """`anyway` turns the doubts about policy and task into notes. Raises NotComparableError."""

    def refusal(reason: str) -> NotComparableError:
        return NotComparableError(f"{sim.name} and {real.name} are not comparable: {reason}")

    if not (joints := [joint for joint in sim.joints if joint in real.joints]):
        names = f"{', '.join(sim.joints)} against {', '.join(real.joints)}"
        raise refusal(f"they share no joint ({names}). Give runs of one robot, named alike.")
    doubts = list(_other_setup(sim, real))
    sim, real = sim.of(joints), real.of(joints)
    sizes = [float(t.command.at(t.time_s).std(axis=0).max()) for t in (sim, real)]
    if max(sizes) < MIN_MOTION_RAD:
        raise refusal("neither commands any motion. Record while the robot moves.")
    if max(sizes) > MAX_SIZE_RATIO * min(sizes):
        spread = f"the commands vary by {sizes[0]:.3g} in one and {sizes[1]:.3g} in the other."
        raise refusal(f"{spread} Give both in radians or metres, and of the same task.")
    shift_s, other_task = 0.0, list(_other_task(sim, real))
    if not (sim.run and real.run):
        shift_s, likeness = _line_up(sim, real)
        if likeness < MIN_LIKENESS:
            other_task.append("their commands are unlike at any shift in time")
    if (doubts := doubts + other_task) and not anyway:
        raise refusal(f"{'; '.join(doubts)}. Record the same run twice, or pass --anyway.")
    shift_s *= not other_task
    from_s = max(sim.time_s[0], real.time_s[0] - shift_s)
    to_s = min(sim.time_s[-1], real.time_s[-1] - shift_s)
    sim, real = sim.during(from_s, to_s), real.during(from_s + shift_s, to_s + shift_s)
    if to_s - from_s < MIN_COMMON_S or min(len(sim.time_s), len(real.time_s)) < MIN_COMMON_SAMPLES:
        raise refusal(f"they have only {max(to_s - from_s, 0):.2f} s in common. Record for longer.")
    notes = [f"Compared all the same, though {doubt}." for doubt in doubts]
    return Pair(sim, real, shift_s, notes, not other_task)


def _other_setup(sim: Trace, real: Trace) -> Iterator[str]:
    if lone := sorted(set(sim.joints) ^ set(real.joints)):
        yield f"only one of them commands {', '.join(lone)}"
    if not (sim.run and real.run):
        return
    if sim.run.model_sha256 != real.run.model_sha256:
        hashes = f"{sim.run.model_sha256[:8]} and {real.run.model_sha256[:8]}"
        yield f"they ran different models (SHA-256 {hashes})"
    contracts = sim.run.contract, real.run.contract
    keys = sorted({*contracts[0], *contracts[1]} - {"model", "reference"})
    if changed := [key for key in keys if contracts[0].get(key) != contracts[1].get(key)]:
        yield f"their contracts differ in {', '.join(changed)}"
    first = [
        next((s for _, s in t.topics.get(STATUS_TOPIC, ()) if s.state == "running"), None)
        for t in (sim, real)
    ]
    if first[0] and first[1] and len({(s.stage, round(s.speed_scale, 2)) for s in first if s}) > 1:
        stages = " and ".join(f"{s.stage} at {s.speed_scale:.0%} speed" for s in first if s)
        yield f"they were armed as {stages}"


def _other_task(sim: Trace, real: Trace) -> Iterator[str]:
    for difference in start_differences(sim, real):
        if difference.is_another_task:
            yield f"they began with different readings of '{difference.source}'"
            return


def _line_up(sim: Trace, real: Trace) -> tuple[float, float]:
    """By their commands. Also how alike those then are, from -1 to 1."""
    step_s = max(STEP_S, max(sim.duration_s, real.duration_s) / MAX_STEPS)
    one, other = (t.command.at(np.arange(t.time_s[0], t.time_s[-1], step_s)) for t in (sim, real))
    steps, likeness = _best_shift(one, other, max(len(one), len(other)))
    return steps * step_s + float(real.time_s[0] - sim.time_s[0]), likeness


def _best_shift(one: Array, other: Array, most: int) -> tuple[int, float]:
    """The steps by which `other` is later. Half of the lesser motion must overlap."""
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)

    def overlaps(a: Array, b: Array) -> Array:
        return np.asarray(signal.fftconvolve(b, a[::-1], axes=0))

    ones, others = np.ones((len(one), 1)), np.ones((len(other), 1))
    count = np.maximum(overlaps(ones, others), 1)
    sums = overlaps(one, others), overlaps(ones, other)
    shared = (overlaps(one, other) - sums[0] * sums[1] / count).sum(axis=1)
    own = (overlaps(one**2, others) - sums[0] ** 2 / count).sum(axis=1)
    theirs = (overlaps(ones, other**2) - sums[1] ** 2 / count).sum(axis=1)
    likeness = shared / np.sqrt(np.maximum(own * theirs, 1e-24))
    shifts, least = np.arange(1 - len(one), len(other)), min((one**2).sum(), (other**2).sum()) / 2
    allowed = (np.abs(shifts) <= most) & (np.minimum(own, theirs) >= least) | (shifts == 0)
    # Of the shifts that a periodic motion leaves open, the smallest.
    best = np.where(allowed, likeness - 0.02 * np.abs(shifts) / len(shifts), -np.inf).argmax()
    return int(shifts[best]), float(likeness[best])
