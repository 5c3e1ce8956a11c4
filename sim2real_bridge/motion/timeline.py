"""The plan: chunks laid out on the relay's steps, each fading in over the one before."""

from collections import deque

import numpy as np

from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.spline import Spline

SINGLE_STEP_PERIODS = 3  # how long a single-step action holds,
MIN_HOLD_NS = to_ns(0.15)  # and at least this long
MAX_PAUSES = 1000


class Timeline:
    """Times given to it are knots of the command, one `step_ns` apart."""

    def __init__(self, step_ns: int, blend_ns: int, preview_steps: int, start_ns: int) -> None:
        self._step_ns = step_ns
        self._blend_steps = blend_ns / step_ns
        self._preview_steps = preview_steps
        self._plan: Spline | None = None  # used as plain samples
        self._single_step = False
        self.end_ns = start_ns  # of the actions
        # Stretches of time without actions, as (start, end).
        self._pauses: deque[tuple[int, int]] = deque(maxlen=MAX_PAUSES)

    def is_dry(self, time_ns: int) -> bool:
        return self._plan is None or time_ns > self.end_ns

    def preview(self, time_ns: int) -> Array:
        """The plan from `time_ns` on. Past a chunk's end it goes straight on."""
        assert self._plan is not None
        first = (time_ns - self._plan.start_ns) // self._step_ns
        if self._single_step:
            # The next action is unknown, and pretending that this one lasts would add ripple.
            return self._plan.rows(first, 1).repeat(self._preview_steps, axis=0)
        return self._plan.rows(first, self._preview_steps)

    def add(self, chunk: ActionChunk, time_ns: int, command: Spline) -> bool:
        """Take over from `time_ns`. False if every row was due before then."""
        dry = self.is_dry(time_ns)
        single_step = len(chunk.positions) == 1
        if single_step:
            start_ns, fade_steps = time_ns, chunk.step_ns / self._step_ns
            end_ns = time_ns + max(SINGLE_STEP_PERIODS * chunk.step_ns, MIN_HOLD_NS)
        else:
            # Rows are skipped only for time that the robot spent executing others.
            start_ns = chunk.stamp_ns + self._paused_ns(chunk.stamp_ns, time_ns)
            end_ns = start_ns + (len(chunk.positions) - 1) * chunk.step_ns
            fade_steps = self._blend_steps
            if end_ns < time_ns:
                return False
        count = (end_ns - time_ns) // self._step_ns + self._preview_steps + 1
        steps = np.arange(count)
        new = _resample(
            chunk.positions, (time_ns - start_ns + steps * self._step_ns) / chunk.step_ns
        )
        previous = command if dry or self._plan is None else self._plan
        old = previous.rows((time_ns - previous.start_ns) // self._step_ns, count)
        if single_step:  # a ramp over one period, from the value of one step ago
            old = previous.rows((time_ns - previous.start_ns) // self._step_ns - 1, 1)
        weight = np.minimum((steps + 1) / max(fade_steps, 1.0), 1.0)[:, None]
        if dry:
            self._pauses.append((self.end_ns, time_ns))
        self._plan = Spline(time_ns, self._step_ns, old + weight * (new - old))
        self._single_step, self.end_ns = single_step, end_ns
        return True

    def _paused_ns(self, from_ns: int, to_ns: int) -> int:
        paused_ns = max(to_ns - max(self.end_ns, from_ns), 0)
        for start_ns, end_ns in reversed(self._pauses):
            if end_ns <= from_ns:
                break
            paused_ns += end_ns - max(start_ns, from_ns)
        return paused_ns


def _resample(rows: Array, at: Array) -> Array:
    """Linear interpolation at fractional row numbers, continued past the last row."""
    last = len(rows) - 1
    inside = np.clip(at, 0, last)
    below = np.minimum(inside.astype(int), max(last - 1, 0))
    lower, upper = rows[below], rows[np.minimum(below + 1, last)]
    values = lower + (inside - below)[:, None] * (upper - lower)
    if last == 0:
        return np.asarray(values)
    # The gentler of the last two slopes, so that a jump or a turn at the end is not continued.
    slopes = np.diff(rows[-3:], axis=0)
    slope = np.maximum(slopes.min(axis=0), 0) + np.minimum(slopes.max(axis=0), 0)
    return np.asarray(values + np.maximum(at - last, 0)[:, None] * slope)
