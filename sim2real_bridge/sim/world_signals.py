"""What a world does to a measurement on its way up, and to a target on its way down."""

from collections.abc import Sequence

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.sim.world import Stream, World, per_joint, stream


def servo_ratios(world: World, joints: Sequence[str]) -> Array:
    """Real over commanded stiffness, and damping: (2, joints)."""
    own = np.array([per_joint(world, gap, joints) for gap in ("stiffness_ratio", "damping_ratio")])
    return own * per_joint(world, "motor_gain", joints)


def quantize(values: Array, quantum: Array) -> Array:
    """A quantum of zero leaves its value as it is."""
    steps = np.rint(values / np.where(quantum > 0, quantum, 1.0))
    return np.where(quantum > 0, steps * quantum, values)


class Encoders:
    def __init__(self, world: World, joints: Sequence[str], seed: int) -> None:
        self._random = stream(seed, Stream.JOINT_NOISE)
        self._noise = np.array(
            [
                per_joint(world, gap, joints)
                for gap in ("position_noise_rad", "velocity_noise_rad_s")
            ]
        )
        self._bias = per_joint(world, "position_bias_rad", joints)
        quantum = per_joint(world, "position_quantum_rad", joints)
        self._quantum = quantum if quantum.any() else None

    def read(self, position: Array, velocity: Array) -> tuple[Array, Array]:
        noise = self._noise * self._random.standard_normal(self._noise.shape)
        position = position + self._bias + noise[0]
        if self._quantum is not None:
            position = quantize(position, self._quantum)
        return position, velocity + noise[1]


class Slack:
    """Lag, then backlash: the part of a drive that remembers where it was."""

    def __init__(self, lag_s: Array, backlash: Array, start: Array) -> None:
        self._rate = np.where(lag_s > 0, 1 / np.maximum(lag_s, 1e-9), np.inf)
        self._half_play = backlash / 2
        self._lagged = self._played = start

    def step(self, target: Array, duration_s: float) -> Array:
        self._lagged = target + (self._lagged - target) * np.exp(-self._rate * duration_s)
        self._played = np.minimum(
            np.maximum(self._played, self._lagged - self._half_play), self._lagged + self._half_play
        )
        return np.asarray(self._played)


class Transmission:
    """From the target that was sent to the one that the servo acts on."""

    def __init__(self, world: World, joints: Sequence[str], start: Array) -> None:
        self._gain, *rest = (
            per_joint(world, gap, joints)
            for gap in (
                "command_gain",
                "command_offset_rad",
                "dead_band_rad",
                "motor_lag_s",
                "backlash_rad",
            )
        )
        self._offset, self._dead_band, lag_s, backlash = rest
        self._slack = Slack(lag_s, backlash, start)
        self.is_perfect = bool(np.all(self._gain == 1) and not np.any(rest))

    def step(self, target: Array, position: Array, duration_s: float) -> Array:
        if self.is_perfect or duration_s <= 0:
            return target
        target = self._slack.step(self._gain * target + self._offset, duration_s)
        return np.clip(position, target - self._dead_band, target + self._dead_band)
