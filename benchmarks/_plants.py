"""Single joints with known parameters. They share no code with the fit, and take 0.1 ms steps."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.trace.trace import Samples, Trace

STEP_S = 1e-4


@dataclass(frozen=True)
class Plant:
    """Without a natural frequency it is of the first order."""

    delay_s: float = 0.03
    gain: float = 0.9
    time_constant_s: float = 0.06
    natural_frequency_rad_s: float = 0.0
    offset_rad: float = 0.0
    dead_band_rad: float = 0.0
    friction_rad: float = 0.0
    backlash_rad: float = 0.0
    noise_rad: float = 0.001

    @property
    def sticking_rad(self):
        return self.dead_band_rad + self.friction_rad

    @property
    def lag_s(self):
        return self.delay_s + self.time_constant_s

    def respond(self, time_s, command, random):
        """Each command is held until the next. It starts at rest."""
        fine_s = np.arange(0, time_s[-1] + 2 * STEP_S, STEP_S)
        due = np.searchsorted(time_s, fine_s + STEP_S / 2 - self.delay_s, side="right") - 1
        targets = (self.gain * command[np.maximum(due, 0)] + self.offset_rad).tolist()
        lag_s, stiffness = self.time_constant_s, self.natural_frequency_rad_s**2
        band, friction, play = self.dead_band_rad, self.friction_rad, self.backlash_rad / 2
        x = y = targets[0]
        v, path = 0.0, []
        for target in targets:
            path.append(y)
            error = target - x - v * STEP_S / 2
            error = error - band if error > band else error + band if error < -band else 0.0
            if stiffness:
                rate = STEP_S * stiffness / (1 + STEP_S * stiffness * lag_s / 2)
                before, grip = v, rate * friction
                v += rate * (error - lag_s * v)
                v = v - grip if v > grip else v + grip if v < -grip else 0.0
                x += STEP_S * (before + v) / 2
            else:
                x += STEP_S * error / (lag_s + STEP_S / 2)
            y = x - play if y < x - play else x + play if y > x + play else y
        return random.normal(np.interp(time_s, fine_s, path), self.noise_rad)

    def trace(self, time_s, command, random, name="plant"):
        position = self.respond(time_s, command, random)
        sent = Samples(time_s, command[:, None], held=True)
        return Trace(name, ["joint"], time_s, position[:, None], sent)


def times(duration_s, rate_hz, random=None):
    """Uneven by up to 40 % of a period, if there is a `random`."""
    count = round(duration_s * rate_hz)
    steps = random.uniform(0.6, 1.4, count) if random else np.ones(count)
    return (steps.cumsum() - steps[0]) / rate_hz


def commands(kind, time_s, random, amplitude=0.3):
    if kind == "steps":
        edges_s = random.uniform(0.3, 1.2, round(4 * time_s[-1]) + 2).cumsum()
        levels = random.uniform(-amplitude, amplitude, len(edges_s) + 1)
        return levels[edges_s.searchsorted(time_s)]
    if kind == "sweep":
        turns = 0.2 * time_s[-1] / np.log(25) * (25 ** (time_s / time_s[-1]) - 1)
        return amplitude * np.sin(2 * np.pi * turns)
    rates_hz, phases = np.geomspace(0.2, 4, 7)[:, None], random.uniform(0, 7, (7, 1))
    waves = np.sin(2 * np.pi * rates_hz * time_s + phases) / np.sqrt(rates_hz / 0.2)
    return amplitude / 2 * waves.sum(axis=0) * np.minimum(time_s, 1)


def draw(random):
    """A third each: first order, second, and second with dead band, friction or play."""
    family, omega = random.integers(3), random.uniform(10, 50)
    values = {
        "delay_s": random.uniform(0.005, 0.12),
        "gain": random.uniform(0.7, 1.15),
        "time_constant_s": random.uniform(0.02, 0.2),
        "offset_rad": random.uniform(-0.05, 0.05),
        "noise_rad": np.exp(random.uniform(np.log(0.0005), np.log(0.005))),
    }
    if family:
        values["natural_frequency_rad_s"] = omega
        values["time_constant_s"] = 2 * random.uniform(0.35, 1.1) / omega
    if family == 2:
        names = ["dead_band_rad", "friction_rad", "backlash_rad"]
        for name in random.choice(names, random.integers(1, 4), replace=False):
            values[name] = random.uniform(0.003, 0.02)
    return Plant(**values)
