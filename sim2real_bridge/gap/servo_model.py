"""One joint as a servo, simulated for many sets of parameters at once.

contract/identified.py has the equations. The record is cut into windows that are simulated side
by side, each from a little before its first sample, so the cost in Python is that of one window.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from sim2real_bridge.contract.quantities import Array, within
from sim2real_bridge.trace.trace import Samples

STEP_S = 0.002
START_SAMPLES = 7
LINKS = 3


class P(IntEnum):
    """inertia^2 * x'' + time_constant * x' + x = target. For the first order, inertia is 0."""

    DELAY = 0
    GAIN = 1
    OFFSET = 2  # at the middle of the commands
    TIME_CONSTANT = 3
    INERTIA = 4  # 1 / omega [s]
    DEAD_BAND = 5
    FRICTION = 6
    BACKLASH = 7


class Windows:
    """Predicts the `chosen` samples of `position`. Both signals count from the same middle."""

    def __init__(
        self,
        command: Samples,
        position: Samples,
        chosen: NDArray[np.intp],
        noise: float,
        length_s: float,
        run_up_s: float,
    ) -> None:
        time_s, first_s = position.time_s, position.time_s[0]
        numbers, self._rows = np.unique((time_s[chosen] - first_s) // length_s, return_inverse=True)
        starts = time_s.searchsorted(first_s + numbers * length_s - run_up_s)
        places = (time_s[chosen] - time_s[starts][self._rows]) / STEP_S
        self._steps, self._shares = places.astype(int), (places % 1)[:, None]
        self._grid_s = time_s[starts] + STEP_S * np.arange(self._steps.max() + 2)[:, None]
        self.command = command
        start, velocity = _start_states(position, starts, noise)
        self._start = np.array([start, velocity, start])  # x, its velocity, and y

    def predict(self, parameters: Array) -> Array:
        """(samples, sets), for `parameters` of (sets, P). All sets have the same order."""
        follow = self._nonlinear if parameters[:, P.DEAD_BAND :].any() else self._linear
        path = follow(self._target(parameters), parameters)
        before, after = path[self._steps, self._rows], path[self._steps + 1, self._rows]
        return np.asarray(before + self._shares * (after - before))

    def link(self, parameters: Array) -> None:
        """Start each window where the model has the one before, and not where it was measured.

        A joint that sticks, or lies in its play, would keep that measurement's noise for good.
        """
        places = np.diff(self._grid_s[0]) / STEP_S
        rows = np.flatnonzero(places < len(self._grid_s) - 1)
        steps, shares = places[rows].astype(int), places[rows] % 1
        target = self._target(parameters[None])
        for _ in range(LINKS):
            states: list[Any] = []
            self._nonlinear(target, parameters[None], states)
            before, after = (np.array(states)[steps + k, :, rows, 0].T for k in (0, 1))
            self._start[:, rows + 1] = before + shares * (after - before)

    def _target(self, parameters: Array) -> Array:
        delays_s, which = np.unique(parameters[:, P.DELAY], return_inverse=True)
        sent = self.command.mean_over(self._grid_s[..., None] - delays_s, STEP_S)[..., which]
        return np.asarray(parameters[:, P.GAIN] * sent + parameters[:, P.OFFSET])

    def delayed(self, parameters: Array, delays_s: Array) -> Iterator[tuple[float, Array]]:
        """Roughly what linear servos with no gain or offset predict, for each delay."""
        sent = self.command.mean_over(self._grid_s, STEP_S)
        path = self._linear(sent[..., None] * np.ones(len(parameters)), parameters)
        for delay_s in delays_s:
            yield delay_s, path[np.maximum(self._steps - round(delay_s / STEP_S), 0), self._rows]

    def _linear(self, target: Array, parameters: Array) -> Array:
        path, (start, velocity, _) = np.empty_like(target), self._start
        for index, (xx, xv, vx, vv) in enumerate(_transition(parameters).T):
            numerator = [0, 1 - xx, vv * (xx - 1) - xv * vx]
            denominator = [1, -xx - vv, xx * vv - xv * vx]
            moving = np.array([0 * start, xv * velocity])
            steps = target[..., index] - start
            path[..., index] = start + lfilter(numerator, denominator, steps, 0, moving)[0]
        return path

    def _nonlinear(
        self, target: Array, parameters: Array, states: list[Any] | None = None
    ) -> Array:
        ones, path = np.ones(target.shape[1:]), np.empty_like(target)
        xx, xv, vx, vv = _transition(parameters)[:, None] * ones
        band, friction, play = (parameters.T[P.DEAD_BAND :, None] * ones) * [[[1]], [[1]], [[0.5]]]
        second, low_band, low_friction, pull = (
            parameters[0, P.INERTIA] > 0,
            -band,
            -friction,
            xx - 1,
        )
        stopping = -vv / vx if second else ones
        x, v, y = self._start[..., None] * ones
        for step, wanted in enumerate(target):
            path[step] = y
            if states is not None:
                states.append((x, v, y))
            spring = x - wanted
            spring -= within(spring, low_band, band)
            if second:
                # Friction gives whatever would stop the joint in this step, up to its limit.
                spring += within(stopping * v - spring, low_friction, friction)
                x, v = x + pull * spring + xv * v, vx * spring + vv * v
            else:
                x = x + pull * spring
            y = within(y, x - play, x + play)
        return path


def _transition(parameters: Array) -> Array:
    """Exactly, over one step: how the error and the velocity each carry over into both."""
    lag_s, inertia_s = parameters[:, P.TIME_CONSTANT], parameters[:, P.INERTIA]
    if not inertia_s.all():
        return np.outer([1.0, 0, 0, 0], np.exp(-STEP_S / lag_s))
    decay = lag_s / (2 * inertia_s**2)
    split = np.sqrt(decay**2 - inertia_s**-2 + 0j) + 1e-6
    slow, fast = np.exp((split - decay) * STEP_S), np.exp(-(split + decay) * STEP_S)
    even, odd = ((slow + fast) / 2).real, ((slow - fast) / (2 * split)).real
    return np.array([even + decay * odd, odd, -odd / inertia_s**2, even - decay * odd])


def _start_states(position: Samples, starts: NDArray[np.intp], noise: float) -> tuple[Array, Array]:
    """From a line through the first samples. A slope that noise could explain is taken as rest."""
    rows = np.minimum(starts[:, None] + np.arange(START_SAMPLES), len(position.time_s) - 1)
    time_s, values = position.time_s[rows], position.values[rows, 0]
    centred_s = time_s - time_s.mean(axis=1, keepdims=True)
    spread = np.maximum((centred_s**2).sum(axis=1), 1e-12)
    slope = (centred_s * values).sum(axis=1) / spread
    slope *= np.abs(slope) * np.sqrt(spread) > 4 * noise
    first = values[:, 0]
    return np.clip(
        values.mean(axis=1) + slope * centred_s[:, 0], first - 3 * noise, first + 3 * noise
    ), slope
