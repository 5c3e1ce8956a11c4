"""How a joint's error goes with its effort. What the joint carries or touches has no part in that.

    error = play(gain * command(t - delay)) + offset - position, less the dead band
    error = compliance * effort + lag * velocity, unless the effort is at its ceiling

Ordinary motion cannot pin all of these down at once. So the simulator's law is fitted first, and
then the fewest changes to it are sought that explain the robot.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.optimize import minimize_scalar

from sim2real_bridge.contract.quantities import Array, Mask
from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.uncertainty import Estimate
from sim2real_bridge.trace.trace import Trace

BLOCK_S, SETTLE_S, SKEW_S = 0.01, 0.03, 0.001
MIN_BLOCKS, PIECES, PIECE_BLOCKS = 25, 30, 60
DELAYS_S = np.append(np.arange(-0.005, 0.06, 0.0025), np.arange(0.06, 0.5, 0.01))
# In the order in which they are believed, where two explain a run equally well.
TERMS = (
    "delay_s",
    "offset",
    "gain",
    "dead_band",
    "play",
    "softness",
    "spring",
    "damping_s",
    "fade",
)
TIE = 0.1  # of what is left to explain
MAX_CHANGES, WORTH = 3, 0.5  # a change must explain this share of the excess


@dataclass(frozen=True)
class Law:
    compliance: float
    lag_s: float
    delay_s: float
    offset: float = 0.0
    gain: float = 1.0
    dead_band: float = 0.0
    play: float = 0.0
    softness: float = 1.0  # on the compliance: a weaker motor
    spring: float = 1.0  # on the compliance and the lag: a lower stiffness
    damping_s: float = 0.0  # added to the lag
    fade: float = 0.0  # the share by which the compliance has grown at the end


@dataclass(frozen=True)
class Change:
    term: str
    before: float
    after: float
    error: float
    effect: float  # on the position, RMS
    excess: Array  # that it explains, in each block
    rivals: list[str]  # that would explain as much


def velocity_of(trace: Trace) -> Array:
    if trace.velocity is not None:
        return trace.velocity
    width = max(0.006 / trace.period_s, 0.5)
    position, time_s = (
        gaussian_filter1d(values, width, axis=0, mode="nearest")
        for values in (trace.position, trace.time_s)
    )
    return np.asarray(np.gradient(position, time_s, axis=0))


class JointRun:
    """One joint of a trace with efforts. Of a long one, stretches that are evenly spread."""

    def __init__(self, trace: Trace, velocity: Array, joint: int) -> None:
        assert trace.effort is not None
        self._command, self._step_s = trace.command.column(joint), trace.period_s
        self._width = width = max(round(BLOCK_S / trace.period_s), 1)
        first = int(trace.time_s.searchsorted(self._command.time_s[0] + SETTLE_S))
        rows = np.arange(first, len(trace.time_s) - (len(trace.time_s) - first) % width)
        if len(rows) > PIECES * (size := PIECE_BLOCKS * width):
            starts = np.linspace(first, len(trace.time_s) - size, PIECES).astype(int)
            rows = (starts[:, None] + np.arange(size)).ravel()
        self._time_s, self._position = trace.time_s[rows], trace.position[rows, joint]
        self._speed, self.effort = velocity[rows, joint], trace.effort[rows, joint]
        self._progress = (self._time_s - trace.time_s[0]) / trace.duration_s
        self.time_s = self._time_s[::width]
        self.is_usable = len(self.time_s) >= MIN_BLOCKS
        if not self.is_usable:
            return
        # The law need not hold where the effort is highest, since that may be its ceiling.
        self.peak = float(np.quantile(np.abs(self.effort), 0.998))
        self._at_peak = self._blocks(np.abs(self.effort) >= 0.96 * self.peak) > 0
        self._counts = ~maximum_filter1d(self._at_peak, 3) | (self._at_peak.mean() > 0.5)
        self.liveliness = float(np.mean(self._speed**2))
        self._sent = lru_cache(maxsize=256)(self._sent_uncached)

    def _sent_uncached(self, delay_s: float, play: float) -> Array:
        if not play:
            return self._command.mean_over(self._time_s - delay_s - self._step_s / 2, self._step_s)
        sent, half = self._sent(delay_s, 0.0).tolist(), play / 2
        return np.array(
            list(accumulate(sent, lambda y, x: x - half if y < x - half else min(y, x + half)))
        )

    def _blocks(self, values: Array | Mask) -> Array:
        return np.asarray(values.reshape(-1, self._width).sum(axis=1) / self._width)

    def residuals(self, law: Law) -> Array:
        return np.asarray(self._everywhere(law) * self._counts)

    def saturation_s(self, law: Law, least: float) -> float | None:
        """When the error first asked for clearly more than the peak effort, if it did."""
        direction = np.sign(self._blocks(self.effort))
        beyond = self._everywhere(law) * direction * self._at_peak
        clear = beyond > 5 * np.sqrt(self.cost(law)) + least
        return float(self.time_s[clear.argmax()]) if clear.sum() >= 2 else None

    def _error(self, law: Law) -> Array:
        error = law.gain * self._sent(law.delay_s, law.play) + law.offset - self._position
        return error - np.clip(error, -law.dead_band, law.dead_band) if law.dead_band else error

    def _everywhere(self, law: Law) -> Array:
        error = self._error(law)
        compliance = law.compliance * (law.softness * law.spring + law.fade * self._progress)
        lag_s = law.lag_s * law.spring + law.damping_s
        return self._blocks(error - compliance * self.effort - lag_s * self._speed)

    def cost(self, law: Law) -> float:
        residuals = self.residuals(law)
        return float(residuals @ residuals / len(residuals))

    def fit(self) -> Law:
        """The plain law, with no term below zero. Of delays that fit alike, the shortest."""
        own = np.array([self._blocks(v) for v in (self.effort, self._speed, 0 * self._speed - 1)]).T
        errors = np.array([self._blocks(self._sent(d, 0.0) - self._position) for d in DELAYS_S]).T
        own, errors = own[self._counts], errors[self._counts]
        found = uncertainty.inverse(own.T @ own) @ own.T @ errors
        found[0], found[1] = np.maximum(found[0], 0), np.maximum(found[1], -self._step_s)
        costs = ((errors - own @ found) ** 2).mean(axis=0)
        best = int((costs <= (1 + TIE) * costs.min()).argmax())
        return Law(found[0, best], found[1, best], DELAYS_S[best], found[2, best])

    def gains(self) -> tuple[Estimate, Estimate]:
        """The stiffness, and the damping that the effort includes."""
        law, _ = self.explain(self.fit(), 0.0, float(self._position.std()) / 300)
        error = self._blocks(self._error(law))
        terms = np.array([error, -self._blocks(self._speed), np.ones(len(error))]).T[self._counts]
        # The neighbours share the motion and not the noise, which would shrink both gains.
        neighbours = np.roll(terms, 1, axis=0) + np.roll(terms, -1, axis=0)
        effort = self._blocks(self.effort)[self._counts]
        found, covariance, left = uncertainty.regress(terms, effort, neighbours)
        if left.std() > 0.3 * effort.std():  # the noise is larger than the spring's stretch
            return uncertainty.UNKNOWN, uncertainty.UNKNOWN
        # What is left may also be a law that is slightly off, which more samples do not cure.
        # So may an effort that was stamped a little late: its damping then has another velocity.
        change = np.gradient(gaussian_filter1d(self._blocks(self._speed), 2), self.time_s)
        doubt = left.var() / effort.var() + SKEW_S * abs(found[1]) * change.std() / effort.std()
        errors = np.hypot(np.sqrt(np.diag(covariance)), found * doubt)
        return Estimate(found[0], errors[0]), Estimate(found[1], errors[1])

    def explain(self, start: Law, usual_cost: float, least: float) -> tuple[Law, list[Change]]:
        """The fewest changes that bring the cost near the usual. `least` is an RMS worth that."""
        law, terms, rivals = start, list[str](), {}
        while len(terms) < MAX_CHANGES and (cost := self.cost(law)) > 1.3 * usual_cost + least**2:
            trials = {t: self._refit(law, [t, *terms]) for t in TERMS if t not in terms}
            costs = {term: self.cost(trial) for term, trial in trials.items()}
            lowest = min(costs.values())
            near = lowest + max(TIE * lowest, least**2)
            term, *rivals_now = (term for term, found in costs.items() if found <= near)
            share = WORTH if terms else WORTH / 2
            if cost - costs[term] < max(share * (cost - min(usual_cost, lowest)), least**2):
                break
            law, terms, rivals[term] = trials[term], [*terms, term], rivals_now
        return law, list(self._changes(start, law, rivals, usual_cost))

    def _refit(self, law: Law, terms: list[str]) -> Law:
        for term in terms if len(terms) == 1 else [*terms, *terms]:
            law = self._best(law, term)
        return law

    def _best(self, law: Law, term: str) -> Law:
        def at(value: float) -> Law:
            return replace(law, **{term: value})

        if term not in ("delay_s", "dead_band", "play"):  # the residuals are linear in the others
            now = self.residuals(law)
            slope = self.residuals(at(getattr(law, term) + 0.01)) - now
            return at(getattr(law, term) - 0.01 * (slope @ now) / max(slope @ slope, 1e-30))
        size = np.abs(self.residuals(at(0.0))).max()
        grid = DELAYS_S if term == "delay_s" else size * np.array([0, 0.1, 0.25, 0.5, 1, 1.5, 2.2])
        best = int(np.argmin([self.cost(at(value)) for value in grid]))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        found = minimize_scalar(
            lambda value: self.cost(at(value)),
            bounds=(low, high),
            options={"xatol": 0.03 * (high - low) + 1e-12},
        )
        return min(at(found.x), at(grid[best]), key=self.cost)

    def _changes(
        self, start: Law, law: Law, rivals: dict[str, list[str]], usual_cost: float
    ) -> Iterator[Change]:
        left = self.residuals(law)
        independent = len(left) / uncertainty.correlation_factor(left)
        # By chance, and by what the law still leaves unexplained.
        doubt = np.sqrt(
            left @ left / len(left) / independent + max(self.cost(law) - usual_cost, 0) / 36
        )
        for term, others in rivals.items():
            before, after = getattr(start, term), getattr(law, term)
            excess = self.residuals(replace(law, **{term: before})) - left
            effect = max(float(np.sqrt(np.mean(excess**2))), 1e-15)
            error = abs(after - before) * float(doubt) / effect
            yield Change(term, float(before), float(after), error, effect, np.abs(excess), others)
