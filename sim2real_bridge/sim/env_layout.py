"""What is known of a Gymnasium environment, and which gaps it can be given."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, TypeAlias

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.contract.schema import SettingError, require_known, spread
from sim2real_bridge.contract.study import Layout
from sim2real_bridge.contract.world import EnvWorld
from sim2real_bridge.sim.world import active_gaps

Env: TypeAlias = gymnasium.Env[Any, Any]
INDEXED = ("position", "velocity", "attitude", "gyro", "odometry")
TIMED = "delay_s", "dropout", "lag_s", "push"
PHYSICS = "mass", "payload", "friction", "softness", "drag", "push", "hue", "stiffness", "damping"
ON_ACTIONS = "command_gain", "command_offset", "motor", "dead_band", "backlash", "effort"


def is_picture(space: spaces.Space[Any]) -> bool:
    shape = list(space.shape or ())
    return space.dtype == np.uint8 and len(shape) >= 3 and shape[-1] == 3


def is_real(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"


def model_of(env: Env) -> mujoco.MjModel | None:
    model = getattr(env.unwrapped, "model", None)
    return model if isinstance(model, mujoco.MjModel) else None


class EnvLayout:
    """Raises SettingError, with keys below `layout`."""

    def __init__(self, env: Env, given: Layout) -> None:
        self.given, self.inner, self.action_space = given, env.unwrapped, env.action_space
        observed = env.observation_space
        self.is_dict = isinstance(observed, spaces.Dict)
        self.parts = dict(observed.spaces) if isinstance(observed, spaces.Dict) else {"": observed}
        step_s = given.step_s or getattr(self.inner, "dt", None) or getattr(self.inner, "tau", None)
        self.is_timed, self.step_ns = bool(step_s), to_ns(float(step_s or 1.0))
        self.model = model_of(env)
        count = int(np.prod(self.action_space.shape or ())) if is_real(self.action_space) else 0
        self.driven = self._driven_joints()
        self.joints = given.joints or [self.inner_name(j) for j in self.driven]
        if not given.joints and len(self.joints) != count:
            self.joints = [f"action_{index}" for index in range(count)]
        for key in ("joints", "position", "velocity"):
            if len(getattr(given, key)) not in (0, count):
                raise SettingError(f"layout.{key}", f"needs one entry for each of {count} actions.")
        self._scale = spread(given.action_scale, count, "layout.action_scale")
        self._offset = spread(given.action_offset, count, "layout.action_offset")
        if not self._scale.all():
            raise SettingError("layout.action_scale", "cannot be zero. Correct it.")
        for key in filter(lambda name: getattr(given, name), INDEXED):
            require_known([given.key], self.parts, "layout.key", "entry of the observation")
            size = np.prod(self.parts[given.key].shape or ()) * is_real(self.parts[given.key])
            if max(getattr(given, key)) >= size:
                problem = f"the observation has {size} real numbers. Count them from 0."
                raise SettingError(f"layout.{key}", problem)

    def inner_name(self, joint: int) -> str:
        assert self.model is not None
        return str(self.model.joint(joint).name)

    def to_physical(self, action: Array) -> Array:
        return self._offset + self._scale * action

    def to_action(self, physical: Array) -> Array:
        return (physical - self._offset) / self._scale

    def positions(self, observation: Any) -> Array:
        return self._numbers(observation)[self.given.position]

    def velocities(self, observation: Any) -> Array:
        return self._numbers(observation)[self.given.velocity]

    def attribute(self, name: str) -> float:
        known = [n for n in dir(self.inner) if n in vars(self.inner) or not self._is_computed(n)]
        numbers = [n for n in known if isinstance(getattr(self.inner, n), Real) and n[0] != "_"]
        require_known([name], numbers, f"env.{name}", "number in the environment called")
        return float(getattr(self.inner, name))

    def require_fit(self, world: EnvWorld) -> None:
        """A gap that would have no effect must not pass for one that does no harm."""
        require_known(world.joints, self.joints, "joints", "joint")
        for name in world.env:
            self.attribute(name)
        for gap in active_gaps(world):
            for problem in self._obstacles(gap):
                raise SettingError(gap, problem)

    def require_joints(self, deployment: Deployment, actions: Sequence[str]) -> None:
        """That the environment can stand for the deployment's robot, with one of these actions."""
        if self.given.action not in actions:
            raise SettingError("layout.action", f"the bridge sends a {' or '.join(actions)}.")
        if not self.given.position:
            raise SettingError("layout.position", "missing. Say where each joint is observed.")
        if not self.is_timed:
            raise SettingError("layout.step_s", "missing, and the environment has no `dt`. Set it.")
        if self.joints != deployment.joints:
            problem = (
                f"the actions are for {self.joints}, and the contract's for {deployment.joints}."
            )
            raise SettingError("layout.joints", f"{problem} Give the same names in the same order.")

    def _is_computed(self, name: str) -> bool:
        found = getattr(type(self.inner), name, None)
        return isinstance(found, property) and found.fset is None

    def _numbers(self, observation: Any) -> Array:
        return np.array(observation[self.given.key] if self.is_dict else observation, float).ravel()

    def _driven_joints(self) -> list[int]:
        if (model := self.model) is None:
            return []
        on_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
        return list(dict.fromkeys(model.actuator_trnid[on_joints, 0].tolist()))

    def _obstacles(self, gap: str) -> Iterator[str]:
        def among(*words: str) -> bool:
            return any(word in gap for word in words)

        given, sees = self.given, any(map(is_picture, self.parts.values()))
        holds_position = given.action == "position"
        if among(*TIMED) and not self.is_timed:
            yield "the environment has no `dt`. Set layout.step_s."
        if (key := gap.partition("_")[0]) in INDEXED and not getattr(given, key):
            yield f"say where it is observed with layout.{key}, or use observation_noise."
        if key == "observation" and not any(map(is_real, self.parts.values())):
            yield "the observation has no real numbers. Remove it."
        if among("camera", "exposure", "light", "hue") and not sees:
            yield "the observation has no RGB picture with its channels last. Remove it."
        if gap == "sensor_delay_s" and all(map(is_picture, self.parts.values())):
            yield "the observation is a picture. Use camera_delay_s."
        if among(*ON_ACTIONS) and not is_real(self.action_space):
            yield "the actions are not continuous. Remove it."
        needs_model = among(*PHYSICS) or (key == "camera" and gap != "camera_delay_s")
        needs_model |= holds_position and gap in ("motor_gain", "effort_ratio")
        if needs_model and self.model is None:
            yield "the environment has no MuJoCo `model`. Vary its own number, as env.NAME."
        if among("dead_band_rad", "backlash", "stiffness", "damping") and not holds_position:
            yield "is for layout.action: position. Otherwise use action_dead_band or motor_gain."
        if gap == "dead_band_rad" and not given.position:
            yield "needs the joints' positions. Set layout.position."
