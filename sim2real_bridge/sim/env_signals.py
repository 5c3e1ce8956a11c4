"""What a world does to an environment's observations and actions, for one episode."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from sim2real_bridge.contract.quantities import Array, to_s, within
from sim2real_bridge.contract.world import EnvWorld
from sim2real_bridge.sim.delay_line import Delay, Dropouts
from sim2real_bridge.sim.env_layout import EnvLayout, is_picture, is_real
from sim2real_bridge.sim.world import Stream, per_joint, stream
from sim2real_bridge.sim.world_signals import Encoders, Slack, quantize
from sim2real_bridge.sim.world_vision import relight

ROUNDING_STEPS = 1e-6


class SteppedLink:
    """A delay between two whole steps blends their values; what cannot blend takes the older."""

    def __init__(
        self, delay: Delay, dropouts: Dropouts, step_ns: int, before: Any, blends: bool
    ) -> None:
        self._delay, self._dropouts, self._step_ns, self._blends = delay, dropouts, step_ns, blends
        self._past = deque([before], maxlen=delay.longest_ns // step_ns + 2)
        self._now_ns, self._held = 0, before
        self.age_ns = 0  # of what was last passed on

    def step(self, value: Any) -> Any:
        past, self._now_ns = self._past, self._now_ns + self._step_ns
        past.appendleft(value)
        steps = min(self._delay.at(self._now_ns) / self._step_ns, len(past) - 1)
        if self._dropouts.at(self._now_ns):
            self.age_ns += self._step_ns
            return self._held
        older = max(math.ceil(steps - ROUNDING_STEPS), 0)
        self._held, self.age_ns = past[older], older * self._step_ns
        if self._blends and (share := older - steps) > ROUNDING_STEPS:
            self._held = past[older] + share * (past[older - 1] - past[older])
            self.age_ns = round(steps * self._step_ns)
        return self._held


class Senses:
    def __init__(self, world: EnvWorld, layout: EnvLayout, seed: int, first: Any) -> None:
        self._world, self._layout = world, layout
        self._random, given = stream(seed, Stream.OBSERVATION_NOISE), layout.given
        self._base_random = stream(seed, Stream.BASE_NOISE)
        base = [
            (index, noise, bias)
            for indices, noise, bias in (
                (given.attitude, world.attitude_noise_rad, world.attitude_bias_rad),
                (given.gyro, world.gyro_noise_rad_s, world.gyro_bias_rad_s),
                (given.odometry, world.odometry_noise_m_s, 0.0),
            )
            for index in indices
        ]
        self._base = [np.array(column) for column in zip(*base, strict=True)]
        self._joints = [np.array(indices, int) for indices in (given.position, given.velocity)]
        self._encoders = Encoders(world, layout.joints, seed)
        self._links = {}
        for key, value in self._parts(first).items():
            space = layout.parts[key]
            delay_s = world.camera_delay_s if is_picture(space) else world.sensor_delay_s
            self._links[key] = SteppedLink(
                Delay(delay_s, world.jitter, stream(seed, Stream.SENSOR_DELAY)),
                Dropouts(world.sensor_dropout, world.dropout_s, stream(seed, Stream.SENSOR_LOSS)),
                layout.step_ns,
                self._distort(key, value),
                is_real(space),
            )

    @property
    def ages_ns(self) -> dict[str, int]:
        return {key: link.age_ns for key, link in self._links.items()}

    def step(self, observation: Any) -> Any:
        seen = {}
        for key, value in self._parts(observation).items():
            space, value = self._layout.parts[key], self._links[key].step(self._distort(key, value))
            if isinstance(space, spaces.Box):
                value = within(value, space.low, space.high)
                value = np.asarray(value, space.dtype)
            seen[key] = value
        return seen if self._layout.is_dict else seen[""]

    def _parts(self, observation: Any) -> Mapping[str, Any]:
        return observation if self._layout.is_dict else {"": observation}

    def _distort(self, key: str, value: Any) -> Any:
        world, given, space = self._world, self._layout.given, self._layout.parts[key]
        if is_picture(space):
            return relight(np.array(value), world)
        if not is_real(space):
            return value.copy() if isinstance(value, np.ndarray) else value
        value = np.array(value, float)
        if key == given.key:
            self._distort_named(value.reshape(-1))
        if key == "desired_goal":  # a goal is told, not sensed
            return value
        if world.observation_noise or world.observation_bias:
            noise = world.observation_noise * self._random.standard_normal(value.shape)
            value += world.observation_bias + noise
        if world.observation_quantum:
            value = quantize(value, np.array(world.observation_quantum))
        return value

    def _distort_named(self, values: Array) -> None:
        if any(map(len, self._joints)):
            blank = np.zeros(len(self._layout.joints))
            read = self._encoders.read(
                *(values[own] if len(own) else blank for own in self._joints)
            )
            for indices, measured in zip(self._joints, read, strict=True):
                values[indices] = measured[: len(indices)]
        if self._base:
            indices, noise, bias = self._base
            values[indices] += bias + noise * self._base_random.standard_normal(len(indices))


class Drive:
    """From the policy's action to the one that the environment gets."""

    def __init__(self, world: EnvWorld, layout: EnvLayout, seed: int, first: Any) -> None:
        self._world, self._layout, self._step_s = world, layout, to_s(layout.step_ns)
        space = layout.action_space
        rest: Any = None  # until the first action arrives; a discrete one has no value for that
        if isinstance(space, spaces.Box) and is_real(space):
            self._low, self._high = space.low.ravel(), space.high.ravel()
            rest = np.clip(0.0, self._low, self._high).astype(float)
            if layout.given.action == "position" and layout.given.position:
                rest = layout.to_action(layout.positions(first))
            self._prepare(rest)
        self._link = SteppedLink(
            Delay(
                world.command_delay_s + world.inference_delay_s,
                world.jitter,
                stream(seed, Stream.COMMAND_DELAY),
            ),
            Dropouts(world.command_dropout, world.dropout_s, stream(seed, Stream.COMMAND_LOSS)),
            layout.step_ns,
            rest,
            rest is not None,
        )
        self._is_real, self._first_action = rest is not None, None

    def _prepare(self, rest: Array) -> None:
        layout = self._layout

        def each(gap: str) -> Array:
            return per_joint(self._world, gap, layout.joints)

        self._gain, self._offset = each("command_gain"), each("command_offset_rad")
        self._dead_band = each("dead_band_rad")
        self._slack = Slack(each("motor_lag_s"), each("backlash_rad"), layout.to_physical(rest))
        self._strength = each("motor_gain") if layout.model is None else 1.0
        self._ceiling = None if layout.given.action == "position" else each("effort_ratio")
        in_drive = ("command_offset_rad", "dead_band_rad", "motor_lag_s", "backlash_rad")
        self._is_direct = np.all(self._gain == 1) and not any(each(g).any() for g in in_drive)

    def step(self, action: Any, truth: Any) -> Any:
        """`truth` is the environment's last observation, without any gap."""
        layout, space = self._layout, self._layout.action_space
        if not self._is_real:
            self._first_action = action if self._first_action is None else self._first_action
            return self._first_action if (due := self._link.step(action)) is None else due
        action = self._link.step(np.array(action, float).ravel())
        action = within(action, self._low, self._high)
        if self._world.action_dead_band:
            action = np.where(np.abs(action) < self._world.action_dead_band, 0.0, action)
        if not self._is_direct:
            wanted = self._gain * layout.to_physical(action) + self._offset
            wanted = self._slack.step(wanted, self._step_s)
            if self._dead_band.any():
                ends = wanted - self._dead_band, wanted + self._dead_band
                wanted = np.clip(layout.positions(truth), *ends)
            action = layout.to_action(wanted)
        if self._ceiling is not None:
            low, high = self._ceiling * self._low, self._ceiling * self._high
            action = np.where(self._ceiling < 1, within(action, low, high), action)
        return (action * self._strength).astype(space.dtype).reshape(space.shape or ())
