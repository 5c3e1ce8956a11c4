"""The peers' ways to turn chunks into setpoints. Each is called every 5 ms, with the time [s].

A schedule returns its setpoint and that setpoint's slope, for a limiter that can use one.
"""

import time
from collections import deque

import numpy as np
from ruckig import InputParameter, OutputParameter, Result, Ruckig
from scipy.interpolate import CubicSpline

TICK_S = 0.005
EARLY_S = 1e-9


class Stepped:
    """Pops one action in each period. `smooth` interpolates up to it, as LeRobot can."""

    def __init__(self, world, smooth=False, **options):
        self.world, self.options, self._smooth = world, options, smooth
        self.popped, self.queue = 0, deque()
        self._previous = self._current = world.start
        self._next_s = 0.0

    def __call__(self, now_s):
        if reply := self.world.reply(now_s):
            self.merge(*reply)
        if now_s + EARLY_S >= self._next_s:
            self._next_s += self.world.step_s
            self._previous = self._current
            if (action := self.pop()) is not None:
                self._current, self.popped = action, self.popped + 1
            if self.wants_more():
                self.world.request(now_s, self.label())
        slope = (self._current - self._previous) / self.world.step_s
        return self._current - self._smooth * slope * (self._next_s - now_s - TICK_S), slope

    def pop(self):
        return self.queue.popleft() if self.queue else None

    def label(self):
        return self.popped

    def wants_more(self):
        return True

    def merge(self, chunk, label, *_):
        """Drop as many rows as were popped since the request, and replace the queue."""
        self.queue = deque(chunk[self.popped - label :])


class Synchronous(Stepped):
    def wants_more(self):
        return not self.queue

    def merge(self, chunk, *_):
        self.queue = deque(chunk[: max(round(self.options["share"] * len(chunk)), 1)])


class OverwriteAndClamp(Stepped):
    def pop(self):
        action, reach = super().pop(), self.world.limits.velocity * self.world.step_s
        measured = self.world.measured()
        return None if action is None else np.clip(action, measured - reach, measured + reach)


class LeRobot06(Stepped):
    """With its filter of similar observations off, which would make it nearly synchronous."""

    def wants_more(self):
        return len(self.queue) / self.world.horizon <= self.options["threshold"]

    def label(self):
        return max(self.popped - 1, 0)

    def merge(self, chunk, label, *_):
        new, old = chunk[self.popped - label :].copy(), np.array(self.queue)
        if both := min(len(new), len(old)):
            new[:both] = 0.3 * old[:both] + 0.7 * new[:both]
        self.queue = deque(new)


class LeRobot07(Stepped):
    def wants_more(self):
        slowest_s = max(self.world.turnarounds_s[-100:], default=0.0)
        wanted_s = max(self.options["refill_s"], slowest_s + self.world.step_s)
        return len(self.queue) * self.world.step_s <= wanted_s

    def merge(self, chunk, label, *_):
        new, old = chunk[self.popped - label :].copy(), np.array(self.queue)
        if both := min(len(new), len(old), self.options["blend_steps"]):
            new[:both] = (old[:both] + new[:both]) / 2
        self.queue = deque(new)


class TemporalEnsemble(Stepped):
    """It infers as often as the delay allows, without blocking."""

    def __init__(self, world, **options):
        super().__init__(world, **options)
        self._chunks = []

    def merge(self, chunk, label, *_):
        self._chunks.append((label, chunk))

    def pop(self):
        self._chunks = [(label, c) for label, c in self._chunks if self.popped - label < len(c)]
        if not self._chunks:
            return None
        rows = [chunk[self.popped - label] for label, chunk in self._chunks]
        return np.average(rows, axis=0, weights=np.exp(-0.01 * np.arange(len(rows))))


class Umi:
    """Waypoints at their capture-counted times, sent early by the true actuator delay.

    `lead_s` more makes up for a limiter's lag.
    """

    def __init__(self, world, lead_s=0.0, every=0):
        self.world, self._lead_s, self._every = world, world.actuator_s + lead_s, every
        self._times_s, self._rows = np.array([0.0, 1.0]), np.array([world.start] * 2)
        self._next_request_s = 0.0

    def __call__(self, now_s):
        if reply := self.world.reply(now_s):
            self.merge(now_s, *reply)
        if now_s >= self._next_request_s and self.world.request(now_s, None):
            self._next_request_s = now_s + self._every * self.world.step_s
        return self.sample(now_s)

    def merge(self, now_s, chunk, _, captured_s, requested_s):
        times_s = captured_s + self.world.step_s * np.arange(len(chunk)) - self._lead_s
        if not (keep := times_s > now_s + 0.01).any():
            keep[-1], times_s[-1] = True, now_s + self.world.step_s
        self._rows = np.vstack([self.sample(now_s)[0], chunk[keep]])
        self._times_s = np.append(now_s, times_s[keep])

    def sample(self, now_s):
        if now_s >= self._times_s[-1]:
            return self._rows[-1], 0 * self._rows[-1]
        row = max(self._times_s.searchsorted(now_s, side="right") - 1, 0)
        slope = (self._rows[row + 1] - self._rows[row]) / (
            self._times_s[row + 1] - self._times_s[row]
        )
        return self._rows[row] + slope * (now_s - self._times_s[row]), slope


class IsaacRosDeploy(Umi):
    """Rows count from when the input was built. The newest chunk replaces the last, then a slew."""

    def __init__(self, world):
        super().__init__(world)
        self._sent = world.start

    def __call__(self, now_s):
        (target, slope), reach = super().__call__(now_s), self.world.limits.velocity * TICK_S
        self._sent = np.clip(target, self._sent - reach, self._sent + reach)
        return self._sent, slope

    def merge(self, now_s, chunk, _, captured_s, requested_s):
        self._times_s, self._rows = requested_s + self.world.step_s * np.arange(len(chunk)), chunk


class Lipo(Umi):
    """The real action-lipo, given UMI's timing and a cubic spline through its result."""

    def __init__(self, world, lead_s=0.0, every=0, blend=10):
        from action_lipo import ActionLiPo

        super().__init__(world, lead_s, every)
        rows, step_s = world.horizon, world.step_s
        self._late = min(
            int(np.ceil(((world.loop_s - world.bus_s) * 1.15 + self._lead_s) / step_s)), rows - 3
        )
        self._blend = min(self._late + blend, rows - 1)
        self._solver = ActionLiPo("OSQP", rows, self._blend, len(world.start), self._late, step_s)
        self._curve, self.solve_s = None, []

    def merge(self, now_s, chunk, _, captured_s, requested_s):
        times_s = captured_s + self.world.step_s * np.arange(-3, len(chunk)) - self._lead_s
        past = np.array([self.sample(time_s)[0] for time_s in times_s[: self._blend + 3]])
        started_s = time.perf_counter()
        solved, _ = self._solver.solve(chunk, past, self._blend)
        self.solve_s.append(time.perf_counter() - started_s)
        self._solver.reset_log()
        if solved is not None:
            self._curve = CubicSpline(times_s, np.vstack([past[:3], solved]))

    def sample(self, now_s):
        if self._curve is None:
            return self.world.start, 0 * self.world.start
        inside_s = min(max(now_s, self._curve.x[0]), self._curve.x[-1])
        return self._curve(inside_s), self._curve(inside_s, 1) * (inside_s == now_s)


class ThenRuckig:
    """The real Ruckig, state to state, chasing a schedule's setpoint on every tick."""

    def __init__(self, schedule, world, feed_forward, jerk_share=1.0):
        self.schedule, self._feed_forward, count = schedule, feed_forward, len(world.start)
        self._ruckig, self._input, self._output = (
            Ruckig(count, TICK_S),
            InputParameter(count),
            OutputParameter(count),
        )
        self._speed, limits = 0.999 * world.limits.velocity, world.limits
        self._input.current_position = world.start
        self._input.max_velocity, self._input.max_acceleration = (
            self._speed,
            0.999 * limits.acceleration,
        )
        self._input.max_jerk = 0.999 * jerk_share * limits.jerk
        self._input.synchronization = type(self._input.synchronization).No

    def __call__(self, now_s):
        setpoint, slope = self.schedule(now_s)
        self._input.target_position = setpoint
        self._input.target_velocity = np.clip(self._feed_forward * slope, -self._speed, self._speed)
        if self._ruckig.update(self._input, self._output) in (Result.Working, Result.Finished):
            self._output.pass_to_input(self._input)
        return np.array(self._input.current_position), slope


def _grid(**choices):
    variants = [{}]
    for name, values in choices.items():
        variants = [variant | {name: value} for variant in variants for value in values]
    return variants


# Each peer, and the settings that are tried for it.
PEERS = {
    "synchronous": (Synchronous, _grid(share=(0.5, 1.0))),
    "overwrite and clamp": (OverwriteAndClamp, [{}]),
    "LeRobot 0.6": (LeRobot06, _grid(threshold=(0.5, 1.0))),
    "LeRobot 0.7": (LeRobot07, _grid(refill_s=(0.5, 10.0), blend_steps=(0, 10))),
    "temporal ensembling": (TemporalEnsemble, _grid(smooth=(False, True))),
    "UMI": (Umi, _grid(lead_s=(0.0, 0.02, 0.05, 0.1), every=(0, 6))),
    "Isaac ROS Deploy": (IsaacRosDeploy, [{}]),
    "LiPo": (Lipo, _grid(lead_s=(0.0, 0.03), every=(0, 6))),
}
RUCKIG = _grid(feed_forward=(0.0, 0.5, 1.0))
