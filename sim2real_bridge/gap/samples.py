"""What samples of episodes show. Intervals are at 95 %, and comparisons are paired by seed."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr, ndtri, stdtrit

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.sim.outcome import Outcome

ALPHA = 0.05
SEED_BLOCKS = 5
REASONS_SHOWN = 3
NEGLIGIBLE_COST_SHARE = 0.01

Measure = Literal["success", "cost"]
MEASURES: tuple[Measure, ...] = ("success", "cost")


def wilson(successes: int, trials: int) -> tuple[float, float]:
    z = float(ndtri(1 - ALPHA / 2))
    centre = successes + z * z / 2
    half = z * (successes * (trials - successes) / trials + z * z / 4) ** 0.5
    low, high = (centre - half) / (trials + z * z), (centre + half) / (trials + z * z)
    return (low if successes else 0.0), (high if successes < trials else 1.0)


@dataclass(frozen=True)
class Margin:
    worst: float
    p5: float
    median: float


@dataclass(frozen=True)
class Summary:
    successes: int
    episodes: int
    success_rate: float
    interval: tuple[float, float]
    seed_spread: tuple[float, float]  # the lowest and highest rate in five blocks of seeds
    cost_mean: float
    cost_sd: float
    cost_worst: float
    worst_seed: int  # counted from the sample's first
    margins: dict[str, Margin]
    interventions_mean: float
    failures: dict[str, int]  # the commonest reasons, each by its first example


def summarize(sample: Sequence[Outcome]) -> Summary:
    failed, cost = harm(sample, "success"), harm(sample, "cost")
    count, successes = len(sample), int(len(sample) - failed.sum())
    blocks = [1 - float(block.mean()) for block in np.array_split(failed, min(SEED_BLOCKS, count))]
    margins = {}
    for name in sorted({name for outcome in sample for name in outcome.margins}):
        values = [outcome.margins[name] for outcome in sample if name in outcome.margins]
        margins[name] = Margin(*np.percentile(values, [0, 5, 50]).tolist())
    examples: dict[str, str] = {}
    reasons = Counter(
        examples.setdefault(re.sub(r"[-\d.]+|'[^']*'", "", outcome.reason), outcome.reason)
        for outcome in sample
        if not outcome.success
    )
    return Summary(
        successes,
        count,
        successes / count,
        wilson(successes, count),
        (min(blocks), max(blocks)),
        float(cost.mean()),
        float(cost.std(ddof=1)) if np.ptp(cost) else 0.0,
        float(cost.max()),
        int(np.lexsort((cost, failed))[-1]),
        margins,
        float(np.mean([outcome.interventions for outcome in sample])),
        dict(reasons.most_common(REASONS_SHOWN)),
    )


def harm(sample: Sequence[Outcome], measure: Measure) -> Array:
    """For each seed: 1 for a failure, or the cost."""
    return np.array([o.cost if measure == "cost" else not o.success for o in sample], float)


@dataclass(frozen=True)
class Difference:
    mean: float
    interval: tuple[float, float]
    p: float  # of the sign test, which for successes is McNemar's exact test

    def is_clear(self, comparisons: int = 1) -> bool:
        return self.p * comparisons < ALPHA


def difference(by_seed: Array) -> Difference:
    count, mean = len(by_seed), float(by_seed.mean())
    half = 0.0
    if count > 1:
        half = float(stdtrit(count - 1, 1 - ALPHA / 2) * by_seed.std(ddof=1) / np.sqrt(count))
    # Only signs that agree with the mean count for it, so one outlier cannot turn a finding round.
    against, signed = int((by_seed * mean < 0).sum()), int(np.count_nonzero(by_seed))
    p = min(2 * float(bdtr(against, signed, 0.5)), 1.0) if mean else 1.0
    return Difference(mean, (mean - half, mean + half), p)


def change(before: Sequence[Outcome], after: Sequence[Outcome], measure: Measure) -> Difference:
    """Positive if `after` is worse."""
    return difference(harm(after, measure) - harm(before, measure))


def better(first: Sequence[Outcome], second: Sequence[Outcome], comparisons: int = 1) -> int:
    """1 if the first is clearly better, -1 if the second is, else 0. Success goes before cost."""
    failures, cost = (change(first, second, measure) for measure in MEASURES)
    if failures.is_clear(comparisons):
        return int(np.sign(failures.mean))
    matters = abs(cost.mean) > NEGLIGIBLE_COST_SHARE * np.abs(harm(first, "cost")).mean()
    agrees = cost.mean * failures.mean >= 0
    return int(np.sign(cost.mean)) if cost.is_clear(comparisons) and matters and agrees else 0
