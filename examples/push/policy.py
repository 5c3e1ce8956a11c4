"""Speeds up, stops short and lets the puck slide, while the paddle swings sideways and back."""

import numpy as np

RATE_HZ, WAIT_S, STROKE_S, STROKE_M, SWING_M = 50, 0.3, 0.45, 0.3, 0.04


class Shove:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._tick = 0

    def infer(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        time_s, self._tick = self._tick / RATE_HZ - WAIT_S, self._tick + 1
        stroke, swing = np.clip([time_s / STROKE_S, time_s / (3 * STROKE_S)], 0, 1)
        forward = stroke**3 * (4 - 3 * stroke)
        return np.array([STROKE_M * forward, SWING_M * np.sin(np.pi * swing) ** 2])
