"""A policy that moves every joint a little about where it stands, so that it can be identified."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sim2real_bridge.contract.quantities import Array, Tensors

RATE_HZ = 50.0
FREQUENCIES_HZ = np.geomspace(0.15, 5.0, 9)
FADE_S = 2.0
ROOM_SHARE = 0.8  # of the way to a position limit


@dataclass
class Excitation:
    """A sum of sines for each joint, which fades in, fades out, and ends where it began.

    The sines' own peaks add up to less than each bound, so no phase can exceed one.
    """

    amplitude: Sequence[float]
    velocity: Sequence[float]
    acceleration: Sequence[float]
    jerk: Sequence[float]
    min_position: Sequence[float]
    max_position: Sequence[float]
    duration_s: float
    horizon: int
    _tick: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        count = len(self.amplitude)
        # Each joint has frequencies of its own, so that its motion can be told from the others'.
        self._omega = (
            2 * np.pi * FREQUENCIES_HZ[:, None] * 1.4 ** (np.arange(count) * 0.618 % 1 - 0.5)
        )
        self._phase = np.random.default_rng(0).uniform(0, 2 * np.pi, self._omega.shape)
        # The fade adds to each sine's derivatives as a slightly higher frequency would.
        faded = self._omega + np.pi / FADE_S * 2
        bounds = np.array([self.amplitude, self.velocity, self.acceleration, self.jerk])
        costs = faded ** np.arange(4)[:, None, None] / np.maximum(bounds[:, None], 1e-12)
        sizes = 1 / costs.max(axis=0) / np.sqrt(self._omega)
        self._sizes = sizes / (costs * sizes).sum(axis=1).max(axis=0)

    def reset(self) -> None:
        self._tick = 0

    def infer(self, inputs: Tensors) -> Array:
        if self._tick == 0:
            self._centre = np.asarray(inputs["position"], float).ravel()
            room = np.minimum(self._centre - self.min_position, self.max_position - self._centre)
            self._share = np.clip(ROOM_SHARE * room / self._sizes.sum(axis=0), 0, 1)
        time_s = (self._tick + np.arange(self.horizon))[:, None] / RATE_HZ
        self._tick += 1
        ramp = np.clip(np.minimum(time_s, self.duration_s - time_s) / FADE_S, 0, 1)
        fade = ramp - np.sin(2 * np.pi * ramp) / (2 * np.pi)
        waves = (self._sizes * np.sin(self._omega * time_s[..., None] + self._phase)).sum(axis=1)
        return np.asarray(self._centre + fade * self._share * waves)
