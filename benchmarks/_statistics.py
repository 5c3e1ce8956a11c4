"""Intervals, all at 95 %."""

import numpy as np

from sim2real_bridge.gap import samples


def wilson(successes, trials):
    return [round(float(end), 2) for end in samples.wilson(successes, trials)]


def geometric_mean(ratios):
    """Of (scenarios, seeds), with an interval from resampling the seeds."""
    by_seed = np.log(ratios).mean(axis=0)
    resampled = np.random.default_rng(0).choice(by_seed, (2000, len(by_seed))).mean(axis=1)
    low, high = np.exp(np.percentile(resampled, [2.5, 97.5])).round(3).tolist()
    return round(float(np.exp(by_seed.mean())), 3), [low, high]
