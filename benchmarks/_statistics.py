"""Intervals, all at 95 %."""

import numpy as np
from scipy.stats import binomtest


def wilson(successes, trials):
    interval = binomtest(successes, trials).proportion_ci(method="wilson")
    return [round(float(interval.low), 2), round(float(interval.high), 2)]


def geometric_mean(ratios):
    """Of (scenarios, seeds), with an interval from resampling the seeds."""
    by_seed = np.log(ratios).mean(axis=0)
    resampled = np.random.default_rng(0).choice(by_seed, (2000, len(by_seed))).mean(axis=1)
    low, high = np.exp(np.percentile(resampled, [2.5, 97.5])).round(3).tolist()
    return round(float(np.exp(by_seed.mean())), 3), [low, high]
