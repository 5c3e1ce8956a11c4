"""The plan: chunks laid out on the relay's steps, each fading in over the one before."""

from collections import deque

import numpy as np

from sim2real_bridge.contract.quantities import Array, Mask, to_ns
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.spline import Spline

SINGLE_STEP_PERIODS = 3  # how long a single-step action holds,
MIN_HOLD_NS = to_ns(0.15)  # and at least this long
GRACE_NS = to_ns(0.04)  # a chunk is continued this long, rather than brake for a reply that is near
BEND_STEPS = 8  # its curvature is continued for this many, and then it goes straight
MIN_FADE_NS = to_ns(0.06)
FADE_POWER = 1.5  # a fade that starts gently adds less jerk than a straight one
NOISE_RAD = 0.08
MAX_PAUSES = 1000


class Timeline:
    """Times given to it are knots of the command, one `step_ns` apart."""

    def __init__(
        self,
        step_ns: int,
        blend_ns: int,
        preview_steps: int,
        start_ns: int,
        grippers: Mask | bool = False,
        tolerance_scale: Array | float = 1.0,
    ) -> None:
        self._grippers = grippers
        self._step_ns = step_ns
        self.blend_ns, self._noise = blend_ns, NOISE_RAD * tolerance_scale
        self.preview_steps = preview_steps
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
            return self._plan.rows(first, 1).repeat(self.preview_steps, axis=0)
        rows = self._plan.rows(first, self.preview_steps)
        return np.where(self._grippers, rows[0], rows)

    def add(self, chunk: ActionChunk, time_ns: int, command: Spline) -> bool:
        """Take over from `time_ns`. False if every row was due before then."""
        dry = self.is_dry(time_ns)
        single_step = len(chunk.positions) == 1
        if single_step:
            start_ns = time_ns
            end_ns = time_ns + max(SINGLE_STEP_PERIODS * chunk.step_ns, MIN_HOLD_NS)
        else:
            # Rows are skipped only for time that the robot spent executing others.
            start_ns = chunk.stamp_ns + self._paused_ns(chunk.stamp_ns, time_ns)
            end_ns = start_ns + (len(chunk.positions) - 1) * chunk.step_ns + GRACE_NS
            if end_ns < time_ns:
                return False
        count = (end_ns - time_ns) // self._step_ns + self.preview_steps + 1
        steps = np.arange(count)
        at = (time_ns - start_ns + steps * self._step_ns) / chunk.step_ns
        new = _resample(chunk.positions, at, chunk.step_ns / self._step_ns)
        previous = command if dry or self._plan is None else self._plan
        first = (time_ns - previous.start_ns) // self._step_ns
        if single_step:  # a ramp over one period, from the value of one step ago
            old, fade_ns = previous.rows(first - 1, 1), float(chunk.step_ns)
        else:
            old = previous.rows(first, count)
            fade_ns = MIN_FADE_NS if dry else self._fade_ns(new - old, time_ns)
        weight = np.minimum((steps + 1) * self._step_ns / max(fade_ns, 1.0), 1.0)[:, None]
        if not single_step:
            weight **= FADE_POWER
        if dry:
            self._pauses.append((self.end_ns, time_ns))
        held = chunk.positions.take(at.astype(int), axis=0, mode="clip")
        self._plan = Spline(
            time_ns, self._step_ns, np.where(self._grippers, held, old + weight * (new - old))
        )
        self._single_step, self.end_ns = single_step, end_ns
        return True

    def _fade_ns(self, difference: Array, time_ns: int) -> float:
        """Chunks that nearly agree differ by noise, which a slow fade averages out. One that
        differs by much is a change of mind, and takes over quickly."""
        overlap_ns = min(self.end_ns - GRACE_NS - time_ns, self.blend_ns)
        shared = difference[: max(overlap_ns // self._step_ns, 1)]
        ratio = float(np.where(self._grippers, 0.0, np.abs(shared) / self._noise).max())
        return max(overlap_ns / (1 + ratio**4), min(MIN_FADE_NS, self.blend_ns))

    def _paused_ns(self, from_ns: int, to_ns: int) -> int:
        paused_ns = max(to_ns - max(self.end_ns, from_ns), 0)
        for start_ns, end_ns in reversed(self._pauses):
            if end_ns <= from_ns:
                break
            paused_ns += end_ns - max(start_ns, from_ns)
        return paused_ns


def _resample(rows: Array, at: Array, steps_per_row: float) -> Array:
    """A cubic through the rows, at fractional row numbers, continued past the last."""
    last = len(rows) - 1
    if last == 0:
        return rows.repeat(len(at), axis=0)
    gaps = np.diff(rows, axis=0)
    end_slope, end_bend = _gentler(gaps[-2:]), np.zeros(rows.shape[1])
    if last > 2:  # where the bend is steady, the last gap is the better guide
        end_bend = _gentler(np.diff(gaps[-3:], axis=0))
        curved = _gentler(np.array([gaps[-1] + end_bend / 2, 2 * end_slope]))
        end_slope = np.where(end_bend == 0, end_slope, curved)
    # No steeper than the flatter side allows, so that a jump in the rows is not overshot.
    steepest = 3 * np.minimum(np.abs(gaps[1:]), np.abs(gaps[:-1]))
    slopes = np.concatenate(
        [gaps[:1], np.clip((gaps[1:] + gaps[:-1]) / 2, -steepest, steepest), end_slope[None]]
    )
    inside = np.clip(at, 0, last)
    row = np.minimum(inside.astype(int), last - 1)
    u, gap = (inside - row)[:, None], gaps[row]
    values = rows[row] + u * (
        gap + (1 - u) * ((1 - u) * (slopes[row] - gap) - u * (slopes[row + 1] - gap))
    )
    beyond = np.maximum(at - last, 0)[:, None]
    bent = np.minimum(beyond, BEND_STEPS / steps_per_row)
    return np.asarray(values + beyond * end_slope + end_bend * bent * (beyond - bent / 2))


def _gentler(values: Array) -> Array:
    """The smaller along the first axis, or zero if they disagree: a jump must not be continued."""
    return np.asarray(np.maximum(values.min(axis=0), 0) + np.minimum(values.max(axis=0), 0))
