"""Choosing the delay from a command to its effect that best explains the measured motion."""

import numpy as np

from sim2real_bridge.contract.quantities import Array, to_ns

MAX_DELAY_NS = to_ns(0.12)
GRID_NS = to_ns(0.005)
# A delay counts only if being this far off explains the motion this much worse.
CONTRAST_NS, MIN_CONTRAST = to_ns(0.02), 1.15
MIN_LAG_SAMPLES, LAG_WINDOW_NS = 5, to_ns(0.4)


def best_delay_ns(delays_ns: Array, costs: Array) -> int | None:
    """The bottom of the costs, between the samples. None if the motion was too poor to tell."""
    best = int(costs.argmin())
    far = np.abs(delays_ns - delays_ns[best]) >= CONTRAST_NS
    if best == len(costs) - 1 or not far.any() or not costs[far].min() > MIN_CONTRAST * costs[best]:
        return None
    around = slice(max(best - 1, 0), max(best + 2, 3))
    bend, slope, _ = np.polyfit(delays_ns[around] - delays_ns[best], costs[around], 2)
    shift_ns = np.clip(-slope / (2 * bend), -GRID_NS, GRID_NS) if bend > 0 else 0.0
    return max(round(delays_ns[best] + shift_ns), 0)


class LagFit:
    """For a stiff arm, whose position is its command a little late, plus an offset."""

    DELAYS_NS = np.arange(0, MAX_DELAY_NS + 1, GRID_NS)

    def __init__(self) -> None:
        self._errors: list[Array] = []
        self._since_ns = 0

    def step(self, time_ns: int, errors: Array) -> int | None:
        """`errors` is (delays, joints): the measurement less the command of that long before."""
        self._since_ns = self._since_ns if self._errors else time_ns
        self._errors.append(errors)
        if len(self._errors) < MIN_LAG_SAMPLES or time_ns - self._since_ns < LAG_WINDOW_NS:
            return None
        costs, self._errors = np.var(self._errors, axis=0).sum(axis=1), []
        return best_delay_ns(self.DELAYS_NS.astype(float), costs + 1e-10)
