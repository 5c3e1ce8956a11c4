"""Gymnasium wrappers, for training in the worlds that you test in, and within the same limits.

env = BridgeLimits(RandomWorlds(env, "worlds.yaml"), "robot.yaml")
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.parameter_file import flatten
from sim2real_bridge.contract.quantities import Array, to_s
from sim2real_bridge.contract.schema import naming
from sim2real_bridge.contract.study import Layout, load_study
from sim2real_bridge.motion.planner import Planner
from sim2real_bridge.motion.setpoints import bound_setpoint
from sim2real_bridge.sim.env_layout import Env, EnvLayout, model_of
from sim2real_bridge.sim.env_physics import EnvPhysics
from sim2real_bridge.sim.env_signals import Drive, Senses
from sim2real_bridge.sim.world import Stream, stream
from sim2real_bridge.sim.world_physics import Pushes
from sim2real_bridge.sim.world_ranges import Gaps, Worlds, draw, extremes, make_world

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]
LayoutArgument = Layout | Mapping[str, Any] | None
KNOT_WEIGHTS = np.array([1, 4, 1]) / 6  # a cubic B-spline at a knot, from its control points


def _layout(given: LayoutArgument) -> Layout:
    return (
        given if isinstance(given, Layout) else schema.validate(Layout, dict(given or {}), "layout")
    )


class RandomWorlds(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Each reset draws a world, and returns it as `info["world"]`.

    `worlds` is a worlds file, whose training worlds or else target are used; one world, such as
    {"mass_ratio": [0.8, 1.2]}; or a list of them.
    """

    def __init__(
        self,
        env: Env,
        worlds: str | Path | Gaps | Sequence[Gaps],
        layout: LayoutArgument = None,
        origin: str = "worlds",
    ) -> None:
        RecordConstructorArgs.__init__(self, worlds=worlds, layout=layout, origin=origin)
        super().__init__(env)
        if isinstance(worlds, str | Path):
            study, origin = load_study(Path(worlds)), str(worlds)
            layout = layout or study.run.layout
            worlds = list(Worlds(study, Path(worlds), lambda: model_of(env)).training.values())
        self._worlds = [
            {n: list(v) if isinstance(v, tuple) else v for n, v in flatten(dict(gaps))}
            for gaps in ([worlds] if isinstance(worlds, Mapping) else worlds)
        ]
        if not self._worlds:
            raise FileError(origin, "", "the list is empty. Give at least one world.")
        self._origin, self._random = origin, np.random.default_rng()
        with naming(origin):
            self.layout = EnvLayout(env, _layout(layout))
            ends = [world for gaps in self._worlds for world in extremes(gaps, origin)]
            for world in ends:
                self.layout.require_fit(world)
        self._own = {name: getattr(env.unwrapped, name) for world in ends for name in world.env}
        model = self.layout.model
        self._physics = None if model is None else EnvPhysics(model, self.layout)
        self._pushes: Pushes | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Its own generator leaves the environment's draws as they are without the wrapper.
        if seed is not None:
            self._random = stream(seed, Stream.RANGES)
        episode = int(self._random.integers(2**31)) if seed is None else seed
        values = draw(self._worlds[int(self._random.random() * len(self._worlds))], episode)
        world, layout = make_world(values, self._origin), self.layout
        for name, own in self._own.items():
            value = world.env.get(name, own)
            is_count = isinstance(own, int) and float(value).is_integer()
            setattr(layout.inner, name, int(value) if is_count else value)
        if self._physics:
            with naming(self._origin):
                self._physics.enter(world)
                self._pushes = Pushes(layout.model, world, layout.driven, episode, 0)
        self._truth, info = self.env.reset(seed=seed, options=options)
        self.senses = Senses(world, layout, episode, self._truth)
        self._drive, self._now_ns = Drive(world, layout, episode, self._truth), 0
        return self.senses.step(self._truth), {**info, "world": values}

    def step(self, action: Any) -> Step:
        if not hasattr(self, "_drive"):
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if self._pushes:
            self._pushes.apply(self.get_wrapper_attr("data"), self._now_ns)
        self._now_ns += self.layout.step_ns
        self._truth, *rest = self.env.step(self._drive.step(action, self._truth))
        return self.senses.step(self._truth), *rest


class BridgeLimits(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Passes position actions through the relay's own limits, for the robot in `params_file`.

    `info["intervention"]` is true where a limit overruled the policy, and `info["command"]` is
    what was sent [rad]. The layout is that of a RandomWorlds inside, unless one is given.
    """

    def __init__(
        self,
        env: Env,
        params_file: str | Path,
        policy: str | Path | None = None,
        layout: LayoutArgument = None,
    ) -> None:
        RecordConstructorArgs.__init__(self, params_file=params_file, policy=policy, layout=layout)
        super().__init__(env)
        if layout is None and env.has_wrapper_attr("layout"):
            layout = env.get_wrapper_attr("layout").given
        deployment = load_deployment(policy, params_file)
        with naming("BridgeLimits"):
            self._layout = EnvLayout(env, _layout(layout))
            self._layout.require_joints(deployment, ("position",))
        self._step_s, parameters = to_s(self._layout.step_ns), deployment.parameters
        self._substeps = max(round(self._step_s * parameters.motion.rate_hz), 1)
        motion = parameters.motion.model_copy(update={"rate_hz": self._substeps / self._step_s})
        self._deployment = replace(
            deployment, parameters=parameters.model_copy(update={"motion": motion})
        )
        self._planner = None if deployment.is_compliant else Planner(self._deployment)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._seen, info = self.env.reset(seed=seed, options=options)
        limits = self._deployment.limits
        start = np.clip(
            self._layout.positions(self._seen), limits.min_position, limits.max_position
        )
        self._command = self._target = self._paced = start
        self._points = np.tile(start, (3, 1))
        return self._seen, info

    def step(self, action: Any) -> Step:
        layout, space = self._layout, self.action_space
        target = layout.to_physical(np.array(action, float).ravel())
        is_sound = bool(np.isfinite(target).all())
        target = target if is_sound else self._command
        overruled = self._track(self._planner, target) if self._planner else self._bound(target)
        action = layout.to_action(self._command).astype(space.dtype).reshape(space.shape or ())
        self._seen, reward, terminated, truncated, info = self.env.step(action)
        extra = {"intervention": overruled or not is_sound, "command": self._command.copy()}
        return self._seen, reward, terminated, truncated, info | extra

    def _bound(self, target: Array) -> bool:
        layout, deployment = self._layout, self._deployment
        velocity = layout.velocities(self._seen) if layout.given.velocity else 0 * target
        travel = layout.positions(self._seen) + np.outer([0.0, self._step_s], velocity)
        stiffness = deployment.servo_gains()[0]
        self._command, held = bound_setpoint(
            target, self._command, self._step_s, travel, stiffness, deployment.limits
        )
        return any(mask.any() for mask in held.values())

    def _track(self, planner: Planner, target: Array) -> bool:
        overruled = False
        for plan in np.linspace(self._target, target, self._substeps + 1)[1:]:
            step = planner.step(
                self._points, np.tile(plan, (planner.preview_steps, 1)), self._paced
            )
            self._points, self._paced = np.vstack([self._points[1:], step.points[:1]]), step.paced
            overruled |= step.intervention is not None
        self._command, self._target = KNOT_WEIGHTS @ self._points, target
        return overruled
