"""Motion and effort, smoothed alike. That keeps a linear relation between them."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap.servo_law import velocity_of
from sim2real_bridge.trace.trace import Samples, Trace

STEP_S, SMOOTHING_S, STRIDE = 0.005, 0.02, 4
STILL_RAD_S = 0.03


class Smoothed:
    """A row every 20 ms, or about `max_rows`. `scale` turns radians into each joint's unit."""

    def __init__(self, trace: Trace, effort: Array, scale: Array, max_rows: int) -> None:
        grid_s = np.arange(trace.time_s[0], trace.time_s[-1], STEP_S)
        edge = round(3 * SMOOTHING_S / STEP_S)
        rows = slice(edge, -edge, max(STRIDE, len(grid_s) // max_rows))

        def smooth(values: Array, order: int = 0) -> Array:
            even = Samples(trace.time_s, values).at(grid_s)
            return np.asarray(gaussian_filter1d(even, SMOOTHING_S / STEP_S, 0, order)[rows])

        velocity = velocity_of(trace)
        self.time_s, self.effort = grid_s[rows], smooth(effort)
        self.position, self.velocity = smooth(trace.position), smooth(velocity)
        self.acceleration = smooth(velocity, 1) / STEP_S
        self.direction = smooth(np.tanh(velocity / (STILL_RAD_S * scale)))
        # What is too fast for the sampling can fold down into any slow course.
        self.ripple = np.diff(effort, n=2, axis=0).std(axis=0) / np.sqrt(6)
