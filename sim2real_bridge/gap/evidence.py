"""One measured difference between two runs, and how much it counts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap.uncertainty import Estimate

# In the order in which they act, around the loop.
GAPS = ("observation", "timing", "actuator", "transition", "contact", "evaluation")
SIGMAS = 4.0  # a robot has hundreds of quantities, and none should stand out by chance
ALL = "all joints"


@dataclass(frozen=True)
class Quantity:
    """Gaps of other kinds leave one of `tier` 0 as it is. Others may follow from a lower tier."""

    gap: str
    name: str
    unit: str  # that it is shown in
    repair: str
    tier: int = 0
    caveat: str = ""  # what else would look the same
    only_rises: bool = False
    pools: bool = False  # over the joints


SHOWN_PER_SI = {"ms": 1e3, "mrad": 1e3, "mm": 1e3, "%": 100.0}


@dataclass(frozen=True)
class Evidence:
    """`floor` is the least difference that is worth a repair."""

    quantity: Quantity
    subject: str
    sim: float
    real: float
    error: float  # standard, of the difference
    floor: float
    since_s: float | None = None
    discount: float = 1.0  # for what another gap may have caused

    @property
    def difference(self) -> float:
        return self.real - self.sim

    @property
    def score(self) -> float:
        """Above 1, it is neither noise nor negligible."""
        size = max(self.difference, 0) if self.quantity.only_rises else abs(self.difference)
        score = size / max(np.hypot(SIGMAS * self.error, self.floor), 1e-12) / self.discount
        return float(np.nan_to_num(score))

    @property
    def text(self) -> str:
        return self.described("in simulation", "on the robot")

    def described(self, before: str, after: str) -> str:
        sim, real, reach = (self._shown(v) for v in (self.sim, self.real, 1.96 * self.error))
        name, within = self.quantity.name, f" (\N{PLUS-MINUS SIGN}{reach})"
        return (
            f"{name[0].upper()}{name[1:]} of {self.subject}: {sim} {before}, {real} {after}"
            f"{within * (reach.partition(' ')[0] != '0')}."
        )

    @property
    def repair(self) -> str:
        values = {"difference": self._shown(abs(self.difference)), "real": self._shown(self.real)}
        return self.quantity.repair.format(subject=self.subject, **values)

    def summary(self) -> dict[str, Any]:
        return {
            "quantity": self.quantity.name,
            "subject": self.subject,
            "sim": self.sim,
            "real": self.real,
            "standard_error": self.error,
            "score": self.score,
            "since_s": self.since_s,
            "text": self.text,
        }

    def _shown(self, value: float) -> str:
        unit = self.quantity.unit
        scale = SHOWN_PER_SI.get(unit, 1.0)
        digits = 2 - int(np.floor(np.log10(max(abs(self.difference), self.floor, 1e-9) * scale)))
        return f"{round(value * scale, digits) + 0.0:g} {unit}".strip()


def between(
    quantity: Quantity,
    subject: str,
    sim: Estimate,
    real: Estimate,
    floor: float,
    since_s: float | None = None,
) -> Evidence:
    error = float(np.hypot(sim.error, real.error))
    return Evidence(quantity, subject, float(sim.value), float(real.value), error, floor, since_s)


def with_pooled(evidence: Iterable[Evidence], joints: int) -> Iterator[Evidence]:
    """What is faint in each joint may be plain in all together."""
    groups = defaultdict(list)
    for one in evidence:
        if np.isfinite([one.sim, one.real, one.error, one.floor]).all():
            groups[one.quantity].append(one)
            yield one
    for quantity, group in groups.items():
        if quantity.pools and len(group) > 1:
            errors = np.array([one.error for one in group])
            weights = 1 / (errors**2 + np.array([one.floor / SIGMAS for one in group]) ** 2 + 1e-30)
            weights /= weights.sum()
            # The joints' errors are neither independent nor the same.
            error = np.sqrt(np.linalg.norm(weights * errors) * (weights @ errors))
            subject = ALL if len(group) == joints else ", ".join(one.subject for one in group)
            yield replace(_mean(group, weights, float(error)), subject=subject)


def over_runs(pairs: Sequence[Sequence[Evidence]], runs: int) -> list[Evidence]:
    """Each pair's evidence, joined. `runs` is how many are independent."""
    groups = defaultdict(list)
    for one in (one for pair in pairs for one in pair):
        groups[one.quantity, one.subject].append(one)
    joined = []
    for group in groups.values():
        own = np.sqrt(np.mean([one.error**2 for one in group]))
        spread = np.std([one.difference for one in group], ddof=1) if len(group) > 1 else 0.0
        # SIGMAS allows for many quantities, which the spread of a few runs need not do again.
        error = max(own, 0.75 * spread) / np.sqrt(min(runs, len(group)))
        joined.append(_mean(group, np.full(len(group), 1 / len(group)), float(error)))
    return joined


def _mean(group: Sequence[Evidence], weights: Array, error: float) -> Evidence:
    sim, real, floor = (weights @ [[one.sim, one.real, one.floor] for one in group]).tolist()
    since_s = max(group, key=lambda one: one.score).since_s
    return replace(group[0], sim=sim, real=real, error=error, floor=floor, since_s=since_s)


def onset_s(time_s: Array, excess: Array) -> float | None:
    """When `excess` first reached a good part of its height."""
    if len(time_s) < 2:
        return None
    height = uniform_filter1d(np.maximum(excess, 0.0), 5)
    return max(float(time_s[(height >= 0.3 * np.quantile(height, 0.99)).argmax()]), 0.0)
