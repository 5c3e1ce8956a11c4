"""How a joint's error goes with its effort. What the joint carries or touches has no part in that.

    position = gain * command(t - delay) + offset - compliance * effort - lag * velocity - lost motion

The position is on the left since its noise, times a stiff servo's gain, would swamp the effort.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sim2real_bridge.contract.quantities import Array, Mask
from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.uncertainty import Estimate
from sim2real_bridge.trace.trace import Samples, Trace

BLOCK_S = 0.02
SEARCH_BLOCKS = 600
DELAYS_S = np.arange(-0.01, 0.3, 0.01)
MIN_BLOCKS = 30
STILL_RAD_S = 0.03


class Term(IntEnum):
    GAIN = 0  # less 1
    OFFSET = 1  # at the centre
    DELAY = 2
    COMPLIANCE = 3
    LAG = 4
    FADE = 5  # of the compliance, over the run
    DEAD_BAND = 6
    COMMAND_PLAY = 7
    OUTPUT_PLAY = 8


@dataclass(frozen=True)
class Law:
    coefficients: Array
    covariance: Array
    time_s: Array
    features: Array
    residuals: Array

    def sum_of(self, *terms: Term) -> Estimate:
        return self.weighted(np.isin(np.arange(len(Term)), terms).astype(float))

    def weighted(self, weights: Array) -> Estimate:
        variance = max(weights @ self.covariance @ weights, 0.0)
        return Estimate(float(weights @ self.coefficients), float(np.sqrt(variance)))


def velocity_of(trace: Trace) -> Array:
    if trace.velocity is not None:
        return trace.velocity
    smooth = gaussian_filter1d(trace.position, max(0.006 / trace.period_s, 0.5), axis=0, mode="nearest")
    time_s = gaussian_filter1d(trace.time_s, max(0.006 / trace.period_s, 0.5), mode="nearest")
    return np.asarray(np.gradient(smooth, time_s, axis=0))


def saturated(effort: Array) -> Mask:
    """Where a joint's effort lies on a ceiling."""
    size = np.abs(effort)
    top = size >= 0.99 * np.quantile(size, 0.998)
    # A steady load is no ceiling, and nor is the crest of a smooth curve.
    is_flat = top.sum() >= max(5, 0.6 * (size >= 0.9 * size.max()).sum())
    return np.asarray(top & is_flat & (top.mean() < 0.9) & (size.max() > 0))


def fit_law(trace: Trace, velocity: Array, joint: int, centre: float, scale: float) -> Law | None:
    assert trace.effort is not None
    width = max(round(BLOCK_S / trace.period_s), 1)
    if (count := len(trace.time_s) // width) < MIN_BLOCKS:
        return None
    time_s, position, speed, effort = (
        array[: count * width].reshape(count, width)
        for array in (trace.time_s, trace.position[:, joint], velocity[:, joint], trace.effort[:, joint])
    )
    command, step_s = trace.command.column(joint), trace.period_s
    changes = np.sign(np.diff(command.values[:, 0], prepend=command.values[0, 0]))
    latest = np.maximum.accumulate(np.arange(len(changes)) * (changes != 0))
    heading = Samples(command.time_s, changes[latest, None], held=True)
    usable = ~saturated(effort).any(axis=1) & (time_s[:, 0] >= command.time_s[0] + 0.03)
    progress = (time_s - time_s.mean()) / trace.duration_s
    push = np.tanh(effort / max(0.02 * float(effort.std()), 1e-9))
    own = [-effort, -speed, -effort * progress, -push, -np.tanh(speed / (STILL_RAD_S * scale))]
    fixed, position = np.stack([term.mean(axis=1) for term in own], axis=1), position.mean(axis=1)

    def sent(rows: Array, delay_s: float) -> Array:
        return np.asarray(command.mean_over(time_s[rows] - delay_s - step_s / 2, step_s).mean(axis=1))

    def design(rows: Array, delay_s: float, linear: bool) -> tuple[Array, Array]:
        target = sent(rows, delay_s)
        slope = (sent(rows, delay_s + 1e-3) - sent(rows, delay_s - 1e-3)) / 2e-3 if linear else 0 * target
        play = -heading.at(time_s[rows] - delay_s)[..., 0].mean(axis=1)
        columns = [target - centre, np.ones(len(rows)), slope, *fixed[rows].T[:4], play, fixed[rows, 4]]
        return np.stack(columns, axis=1), position[rows] - target

    def cost(delay_s: float) -> float:
        features, error = design(few, delay_s, False)
        fitted = features @ (uncertainty.inverse(features.T @ features) @ (features.T @ error))
        return float(np.mean((error - fitted) ** 2))

    if len(rows := np.flatnonzero(usable)) < MIN_BLOCKS or sent(rows, 0).std() < 1e-5 * scale:
        return None
    few = rows[:: len(rows) // SEARCH_BLOCKS + 1]
    coarse_s = min(DELAYS_S, key=cost)
    delay_s = float(min(coarse_s + np.arange(-3, 4) * 0.0025, key=cost))
    features, error = design(rows, delay_s, True)
    coefficients, covariance, residuals = uncertainty.regress(features, error)
    coefficients[Term.DELAY] += delay_s
    return Law(coefficients, covariance, time_s[rows, 0], features, residuals)
