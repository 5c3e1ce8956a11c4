"""How sure a least-squares fit is, when its errors are not independent."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from sim2real_bridge.contract.quantities import Array

Z_95 = 1.96
MAX_LAGS = 500


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # standard; infinite if the data say nothing

    @property
    def reach(self) -> float:
        """Half of the 95 % interval."""
        return Z_95 * self.error


UNKNOWN = Estimate(0.0, np.inf)


def spectrum(residuals: Array) -> Array:
    """Smoothed, and scaled so that white noise has its variance at every frequency."""
    count = len(residuals)
    size, lags = _padded(count), max(min(count // 15, MAX_LAGS), 1)
    products = fft.irfft(np.abs(fft.rfft(residuals, size)) ** 2, size)[:lags] / count
    products *= 2 * (1 - np.arange(lags) / lags)
    return np.asarray(np.maximum(fft.rfft(products, size).real - products[0] / 2, 0))


def _padded(count: int) -> int:
    return 2 * int(fft.next_fast_len((count + MAX_LAGS) // 2 + 1, real=True))


def inverse(normal: Array) -> Array:
    """A direction that the data do not pin down gets a huge variance, and not none."""
    scale = 1 / np.sqrt(np.maximum(np.diag(normal), 1e-30))
    scales = np.outer(scale, scale)
    return np.asarray(np.linalg.inv(normal * scales + 1e-11 * np.eye(len(scale))) * scales)


def covariance(jacobian: Array, residuals: Array, white: bool = False) -> Array:
    """Of the parameters, for rows in order of time. `white` if the rows have not been filtered."""
    count, size = len(residuals), _padded(len(residuals))
    bread, power = inverse(jacobian.T @ jacobian), spectrum(residuals)
    variance = float(np.mean(residuals**2))
    if white and correlation_factor(residuals) < 1.5:
        return bread * variance
    influence = fft.rfft(jacobian @ bread, size, axis=0) * np.sqrt(2 * power / size)[:, None]
    influence[0] /= np.sqrt(2)
    sandwich = (influence.conj().T @ influence).real
    # The fit has taken up the part of the errors that looks like its parameters.
    independent = count / correlation_factor(residuals)
    sandwich *= 1 / max(1 - jacobian.shape[1] / independent, 0.25)
    return np.asarray(sandwich + np.diag(np.maximum(np.diag(bread * variance - sandwich), 0)))


def correlation_factor(residuals: Array) -> float:
    """About how many samples are worth one independent one."""
    power = spectrum(residuals)
    return max(float(np.mean(power**2) / max(np.mean(power) ** 2, 1e-300)), 1.0)


def regress(
    features: Array, target: Array, instruments: Array | None = None
) -> tuple[Array, Array, Array]:
    """The coefficients, their covariance and the residuals.

    `instruments` go with the features but not with their noise, which then biases nothing.
    """
    clean = features
    if instruments is not None:
        clean = instruments @ (inverse(instruments.T @ instruments) @ (instruments.T @ features))
    coefficients = inverse(clean.T @ clean) @ (clean.T @ target)
    residuals = target - features @ coefficients
    return coefficients, covariance(clean, residuals), residuals


def mean_of(values: Array) -> Estimate:
    """Of samples in order of time."""
    if len(values) < 2:
        return UNKNOWN
    (mean,), variance, _ = regress(np.ones((len(values), 1)), values)
    return Estimate(float(mean), float(np.sqrt(variance[0, 0])))


def roughness(time_s: Array, values: Array) -> Array:
    """What no parabola through four samples explains, scaled so that white noise keeps its size."""
    times_s = [time_s[k : len(time_s) - 3 + k] for k in range(4)]
    weights = np.array(
        [1 / np.prod([t - u for u in times_s if u is not t], axis=0) for t in times_s]
    )
    weights /= np.linalg.norm(weights, axis=0)
    return np.asarray(sum(weights[k, :, None] * values[k : len(values) - 3 + k] for k in range(4)))


def white_noise(time_s: Array, values: Array) -> Array:
    """Each column's standard deviation about a smooth course. Only its calmest parts count."""
    # Three in ten of a normal distribution are within 0.385 deviations.
    return np.asarray(np.quantile(np.abs(roughness(time_s, values)), 0.3, axis=0) / 0.385)
