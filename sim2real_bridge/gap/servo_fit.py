"""Fits one joint's servo to its commands and positions, the delay together with all the rest.

What is minimized is the error of a simulation, not of a one-step prediction: noise biases that.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.servo_model import STEP_S, P, Windows
from sim2real_bridge.gap.uncertainty import Estimate
from sim2real_bridge.trace.trace import Samples

MAX_DELAY_S = 0.6
PIECE_S, LINEAR_RUN_UP_S = 5.0, 3.0
LOWEST = np.array([-0.02, -10, -np.inf, 2e-4, STEP_S / 2, 0, 0, 0])
HIGHEST = np.array([MAX_DELAY_S, 10, np.inf, 10, 2, np.inf, np.inf, np.inf])
FIRST_GUESSES = [(lag_s, 0.0) for lag_s in (0.005, 0.03, 0.1, 0.3, 1.0)]
SECOND_GUESSES = [(2 * z / w, 1 / w) for w, z in product((3, 6, 12, 25, 50, 120), (0.25, 0.9))]
# A richer model must lower chi-squared by this much. By chance, one in 200 would.
SECOND_ORDER_CHI2, NONLINEAR_CHI2 = 7.0, 11.0
ROUGH_STEPS, MAX_STEPS = 8, 25
NUDGES = np.array([0.02, 1e-3, 1e-3, 0.02, 0.02, 2e-3, 2e-3, 2e-3])
# Where a joint sticks or has play, the slopes at the best fit overstate what is known.
CORNERS_WIDEN = 2.0
STEPPING_ERROR_S = STEP_S / 80  # the model's own, in any time that it fits
RESOLUTION = 1e-3  # of the motion: a smaller error is not worth explaining
MIN_MOTION_RAD, MIN_MOTION_NOISES = 1e-5, 2.0
HELD_OUT_BLOCKS = 20  # of which every fourth is held out


@dataclass(frozen=True)
class _Fit:
    windows: Windows
    parameters: Array
    free: list[P]
    residuals: Array
    jacobian: Array

    @property
    def cost(self) -> float:
        return float(np.mean(self.residuals**2))


@dataclass(frozen=True)
class Servo:
    """`nonlinear` is the fit with dead band, friction and backlash, whether or not it was kept."""

    parameters: Array
    covariance: Array
    middle: float
    noise: Estimate
    time_s: Array
    measured: Array
    predicted: Array
    held_out_error: float  # RMS, of a fit that did not see those samples
    held_out_moves: bool
    nonlinear: "Servo | None" = None

    @property
    def is_second_order(self) -> bool:
        return bool(self.parameters[P.INERTIA])

    @property
    def unexplained(self) -> float:
        """The held-out error beyond the noise, as a share of the motion."""
        excess = np.sqrt(max(self.held_out_error**2 - self.noise.value**2, 0))
        return float(excess / max(self.measured.std(), 1e-12))

    def estimate(self, quantity: Callable[[Array], float]) -> Estimate:
        value, nudges = quantity(self.parameters), 1e-7 * np.eye(len(P))
        slopes = np.array([quantity(self.parameters + nudge) - value for nudge in nudges]) / 1e-7
        return Estimate(float(value), float(np.sqrt(max(slopes @ self.covariance @ slopes, 0))))

    def sum_of(self, *parameters: P) -> Estimate:
        return self.estimate(lambda values: sum(values[p] for p in parameters))


def fit_servo(command: Samples, position: Samples, most_s: float) -> Servo | None:
    """Of a long record, the liveliest `most_s` are used. None if the command hardly moved."""
    sent = command.at(position.time_s)[:, 0]
    chosen = _liveliest(position.time_s, sent, most_s)
    noise = float(uncertainty.white_noise(position.time_s[chosen], position.values[chosen])[0])
    if sent[chosen].std() < MIN_MOTION_RAD or np.ptp(sent) < MIN_MOTION_NOISES * noise:
        return None
    middle = float(sent[chosen].mean())
    command, position = (replace(s, values=s.values - middle) for s in (command, position))
    return _Problem(command, position, chosen, noise).solve(middle)


def _liveliest(time_s: Array, sent: Array, most_s: float) -> NDArray[np.intp]:
    pieces = ((time_s - time_s[0]) // PIECE_S).astype(int)
    travel = np.bincount(pieces[1:], np.abs(np.diff(sent)))
    return np.flatnonzero(np.isin(pieces, travel.argsort()[-max(round(most_s / PIECE_S), 1) :]))


class _Problem:
    def __init__(
        self, command: Samples, position: Samples, chosen: NDArray[np.intp], noise: float
    ) -> None:
        self._command, self._position, self._chosen, self._noise = command, position, chosen, noise
        self._measured = position.values[chosen, 0]
        self._size = max(float(self._measured.std()), MIN_MOTION_RAD)
        self._units = np.array([0.01, 1, self._size, 0.01, 0.01, *3 * [self._size]])

    def solve(self, middle: float) -> Servo:
        first, second = self._linear_fits()
        best = second if self._beats(second, first, SECOND_ORDER_CHI2) else first
        rich = self._add_nonlinear(best)
        if self._beats(rich, best, NONLINEAR_CHI2):
            other = self._add_nonlinear(first if best is second else second, rich)
            low, high = (other, rich) if best is second else (rich, other)
            # Friction comes with the second order, so that has two parameters more.
            best = rich = high if self._beats(high, low, NONLINEAR_CHI2) else low
        if self._is_sampled(best):
            self._command = replace(self._command, held=False)
            return self.solve(middle)
        return replace(self._servo(best, middle), nonlinear=self._servo(rich, middle))

    def _windows(self, length_s: float, run_up_s: float) -> Windows:
        return Windows(self._command, self._position, self._chosen, self._noise, length_s, run_up_s)

    def _linear_fits(self) -> tuple[_Fit, _Fit]:
        free = [P.DELAY, P.GAIN, P.OFFSET, P.TIME_CONSTANT]
        windows = self._windows(PIECE_S, LINEAR_RUN_UP_S)
        first = self._fit(windows, self._guess(FIRST_GUESSES), free)
        return first, self._fit(windows, self._guess(SECOND_GUESSES), [*free, P.INERTIA])

    def _is_sampled(self, best: _Fit) -> bool:
        """Uneven rows show whether they are the commands themselves, or samples of a curve."""
        command, steps_s = self._command, np.diff(self._command.time_s)
        if not (command.held and steps_s.std() > 0.1 * steps_s.mean()):
            return False
        windows, start = copy(best.windows), best.parameters.copy()
        windows.command = replace(command, held=False)
        start[P.DELAY] += steps_s.mean() / 2
        return self._beats(self._fit(windows, start, best.free), best, SECOND_ORDER_CHI2)

    def _guess(self, dynamics: list[tuple[float, float]]) -> Array:
        """The best on a grid. The cost has a valley for each period of the motion."""
        few = self._chosen[:: len(self._chosen) // 1500 + 1]
        windows = Windows(self._command, self._position, few, self._noise, PIECE_S, 1.5)
        measured, best = self._position.values[few, 0], (np.inf, np.zeros(len(P)))
        measured = measured - measured.mean()
        sets = np.array([[0, 1, 0, *pair, 0, 0, 0] for pair in dynamics], float)
        for delay_s, paths in windows.delayed(sets, np.arange(0, MAX_DELAY_S, 0.01)):
            centred = paths - paths.mean(axis=0)
            gains = measured @ centred / np.maximum((centred**2).sum(axis=0), 1e-300)
            costs = ((centred * gains - measured[:, None]) ** 2).sum(axis=0)
            if costs[index := costs.argmin()] < 0.98 * best[0]:
                offset = self._measured.mean() - gains[index] * paths[:, index].mean()
                best = costs[index], np.array([delay_s, gains[index], offset, *sets[index, 3:]])
        return best[1]

    def _add_nonlinear(self, linear: _Fit, hint: _Fit | None = None) -> _Fit:
        start, second = linear.parameters.copy(), P.INERTIA in linear.free
        settling_s = max(start[P.TIME_CONSTANT], 2 * start[P.INERTIA] ** 2 / start[P.TIME_CONSTANT])
        run_up_s = float(np.clip(5 * settling_s, 0.3, 2.0))
        # With no inertia, friction is only another dead band.
        added = [P.DEAD_BAND, *[P.FRICTION] * second, P.BACKLASH]
        excess = np.sqrt(max(linear.cost - self._noise**2, 0))
        start[added] = max(excess, RESOLUTION * self._size) / 2
        if second and start[P.INERTIA] < start[P.TIME_CONSTANT] / 4:  # or it would stay there
            start[[P.DELAY, P.TIME_CONSTANT]] += np.array([-0.3, 0.3]) * start[P.TIME_CONSTANT]
            start[P.INERTIA] = start[P.TIME_CONSTANT] / 2.5
        if hint:
            shared = hint.parameters[[P.DEAD_BAND, P.FRICTION]].sum() / (1 + second)
            start[added[:-1]], start[P.BACKLASH] = shared, hint.parameters[P.BACKLASH]
            start[P.GAIN] = hint.parameters[P.GAIN]
        windows = self._windows(max(run_up_s, 0.4), run_up_s)
        rough = self._fit(windows, start, [*linear.free, *added], ROUGH_STEPS)
        windows.link(rough.parameters)
        return self._fit(windows, rough.parameters, rough.free)

    def _fit(self, windows: Windows, start: Array, free: list[P], steps: int = MAX_STEPS) -> _Fit:
        units, jacobians = self._units[free], {}
        # Sticking and play act through corners, whose slope over a tiny step means nothing.
        nudges = NUDGES[free] * (1.0 if P.DEAD_BAND in free else 0.01)

        def errors(scaled: Array) -> Array:
            sets = np.tile(start, (len(free) + 1, 1))
            sets[:, free] = units * (scaled + np.vstack([0 * nudges, np.diag(nudges)]))
            paths = windows.predict(sets) / self._size
            jacobians[scaled.tobytes()] = (paths[:, 1:] - paths[:, :1]) / nudges
            return np.asarray(paths[:, 0] - self._measured / self._size)

        low, high = LOWEST[free] / units, HIGHEST[free] / units
        found = least_squares(
            errors,
            np.clip(start[free] / units, low + 1e-4, high - 1e-4),
            lambda scaled: jacobians.pop(scaled.tobytes()),
            bounds=(low, high),
            ftol=max(0.1 / len(self._chosen), 1e-5),
            xtol=1e-5,
            max_nfev=steps,
        )
        parameters = start.copy()
        parameters[free] = units * found.x
        return _Fit(
            windows, parameters, free, found.fun * self._size, found.jac * self._size / units
        )

    def _beats(self, rich: _Fit, plain: _Fit, chi2: float) -> bool:
        variance = max(rich.cost, (RESOLUTION * self._size) ** 2)
        independent = len(self._chosen) / uncertainty.correlation_factor(rich.residuals)
        return bool(independent * (plain.cost - rich.cost) / variance > chi2)

    def _servo(self, fit: _Fit, middle: float) -> Servo:
        count, covariance = len(self._chosen), np.zeros((len(P), len(P)))
        covariance[np.ix_(fit.free, fit.free)] = uncertainty.covariance(
            fit.jacobian, fit.residuals, white=True
        )
        covariance *= CORNERS_WIDEN**2 if P.DEAD_BAND in fit.free else 1.0
        timed = [p for p in (P.DELAY, P.TIME_CONSTANT, P.INERTIA) if p in fit.free]
        covariance[timed, timed] += STEPPING_ERROR_S**2
        noise = float(np.diff(fit.residuals).std() / np.sqrt(2))
        held_out = np.arange(count) * HELD_OUT_BLOCKS // count % 4 == 2
        # One Gauss-Newton step away lies the fit to the other samples alone.
        seen, trial = fit.jacobian[~held_out], fit.parameters.copy()
        trial[fit.free] -= uncertainty.inverse(seen.T @ seen) @ seen.T @ fit.residuals[~held_out]
        trial[fit.free] = np.clip(trial[fit.free], LOWEST[fit.free], HIGHEST[fit.free])
        errors = (fit.windows.predict(trial[None])[:, 0] - self._measured)[held_out]
        travel = np.abs(np.diff(fit.residuals + self._measured, prepend=self._measured[0]))
        return Servo(
            fit.parameters,
            covariance,
            middle,
            Estimate(noise, noise * np.sqrt(0.75 / count)),
            self._position.time_s[self._chosen],
            self._measured + middle,
            self._measured + fit.residuals + middle,
            float(np.sqrt(np.mean(errors**2))),
            bool(travel[held_out].sum() > 0.05 * travel.sum()),
        )
