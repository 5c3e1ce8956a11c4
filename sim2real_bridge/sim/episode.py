"""One episode of the whole bridge on the MuJoCo robot, with commands and the user's own task."""

import math
import zlib
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.parameters import SimJoint
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.contract.study import Run
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.sim.compliant_robot import FALLEN_UP_COSINE
from sim2real_bridge.sim.drivers import BridgeDriver, Driver
from sim2real_bridge.sim.loop import CAMERA_PERIOD_NS, DEFAULT_DURATION_S, Simulation
from sim2real_bridge.sim.outcome import Margins, Outcome
from sim2real_bridge.sim.robot import start_position
from sim2real_bridge.sim.timer import Timer
from sim2real_bridge.sim.world import Stream, stream
from sim2real_bridge.sim.world_physics import floats, instability
from sim2real_bridge.sim.world_vision import relight

REPEAT_COMMANDS_NS = to_ns(0.1)
SETTLING_S = 1.0  # after a new walking command, which is not scored


def as_reading(value: Any, stamp_ns: int, deployment: Deployment, source: str) -> Reading:
    """Numbers for an array, a text, an RGB picture, or parts by name with a `frame`."""
    kind, frame = deployment.contract.sources[source].type, deployment.binding(source).frame
    if isinstance(value, Mapping):
        parts = {name: np.array(part, float) for name, part in value.items() if name != "frame"}
        return Reading(stamp_ns, value.get("frame", frame), parts)
    if kind == "image":
        from sim2real_bridge.observation.pictures import Picture  # OpenCV is slow to import

        return Reading(stamp_ns, frame, payload=Picture.from_array(np.array(value)))
    if kind == "text":
        return Reading(stamp_ns, payload=str(value))
    return Reading(stamp_ns, frame, {"values": np.array(value, float).ravel()})


def require_fed(deployment: Deployment, fed: set[str], fix: str) -> None:
    for name, source in deployment.contract.sources.items():
        idle = source.default is not None or (source.command and source.type == "twist")
        if name not in fed and not idle:
            raise SettingError("", f"nothing feeds the contract's source '{name}'. {fix}")


def refusal(blockers: list[str]) -> str:
    return f"Arming was refused. {' '.join(blockers)}" if blockers else ""


def stop_reason(driver: Driver) -> str:
    """Also of a stop that has begun and is not over."""
    return driver.relay.supervisor.reason if isinstance(driver, BridgeDriver) else ""


def interventions(driver: Driver) -> int:
    return driver.relay.counts.interventions if isinstance(driver, BridgeDriver) else 0


class Episode(Simulation):
    """Raises SettingError, with keys below `run`. `own` is an instance of the user's task."""

    def __init__(
        self, deployment: Deployment, run: Run, driver: type[Driver], policy: Policy, own: Any
    ) -> None:
        self._run, self._own, self._seed = run, own, deployment.parameters.sim.seed
        super().__init__(
            _with_spread_start(deployment, run.start_spread_rad), driver, policy=policy
        )
        self._start_ns: int | None = None
        self._repeats = Timer(REPEAT_COMMANDS_NS, self.robot.now_ns)
        self._frames = Timer(
            min(deployment.contract.period_ns, CAMERA_PERIOD_NS), self.robot.now_ns
        )
        self._model, self._data = self.robot.plant.model, self.robot.plant.data
        self._floats, sources = floats(self._model), deployment.contract.sources
        require_known(run.commands, sources, "commands", "source")
        for name, command in run.commands.items():
            if (sources[name].type, len(command.low)) != ("twist", 3) and sources[
                name
            ].type != "array":
                problem = "give vx, vy and yaw rate for a twist, or the values of an array."
                raise SettingError(f"commands.{name}", problem)
        if hasattr(own, "reset"):
            own.reset(self._model, self._data, stream(self._seed, Stream.TASK))
        fed = {*run.commands, *self._own_readings(0.0), *getattr(self.robot, "base_sources", ())}
        fed |= {self.task.settings.source} if self.task else set()
        require_fed(deployment, fed, "Add it to `commands`, or to your task's `sense`.")
        self._in_flight: deque[tuple[int, str, Reading]] = deque()
        self._drawn: dict[str, tuple[int, Array]] = {}
        self._walk: tuple[Array, float] | None = None  # the command, and how far it has settled
        self._margins, self._errors = Margins(), list[float]()
        self._verdict: Mapping[str, Any] = {"success": True}

    def step(self) -> str:
        now_ns = self.robot.now_ns
        elapsed_ns = now_ns - (self._start_ns or now_ns)
        if self._repeats.fires(now_ns):
            self._command(elapsed_ns)
        if self._own is not None and self._frames.fires(now_ns):
            self._sense(to_s(elapsed_ns))
        return super().step()

    def play(self) -> Outcome:
        reason, robot, task = refusal(self.start()), self.robot, self.task
        start_ns = self._start_ns = robot.now_ns
        duration_ns = to_ns(self._run.duration_s or 0) or (task.duration_ns if task else 0)
        duration_ns = duration_ns or to_ns(DEFAULT_DURATION_S)
        end_ns, ticks = start_ns + duration_ns, Timer(self.deployment.contract.period_ns, start_ns)
        if task:
            task.start_ns = start_ns
        while robot.now_ns < end_ns and not (reason or self._verdict.get("done")):
            reason = self.step()
            if ticks.fires(robot.now_ns) or reason or robot.now_ns >= end_ns:
                self._judge(to_s(robot.now_ns - start_ns))
        share_left = max(end_ns - robot.now_ns, 0) / duration_ns if reason else 0.0
        reason = instability(self._data) or stop_reason(self.driver) or reason
        return self._outcome(reason, duration_ns, share_left)

    def _command(self, elapsed_ns: int) -> None:
        for index, (name, command) in enumerate(self._run.commands.items()):
            turn, age_ns = divmod(elapsed_ns, to_ns(command.every_s))
            if name not in self._drawn or self._drawn[name][0] != turn:
                random = stream(self._seed, Stream.COMMANDS, index, turn)
                self._drawn[name] = turn, random.uniform(command.low, command.high)
            value: Any = self._drawn[name][1]
            if self.deployment.contract.sources[name].type == "twist":
                self._walk = value, to_s(age_ns) / min(SETTLING_S, command.every_s / 2)
                value = {"linear": value * [1, 1, 0], "angular": value * [0, 0, 1]}
            reading = as_reading(value, self.robot.now_ns, self.deployment, name)
            self.driver.sense(name, reading)

    def _own_readings(self, time_s: float) -> Mapping[str, Any]:
        if not hasattr(self._own, "sense"):
            return {}
        values: Mapping[str, Any] = self._own.sense(self._model, self._data, time_s)
        require_known(values, self.deployment.contract.sources, "task", "source")
        return values

    def _sense(self, time_s: float) -> None:
        """The task's sensors count as cameras, and are as late."""
        deployment, now_ns = self.deployment, self.robot.now_ns
        sim, sources = deployment.parameters.sim, deployment.contract.sources
        for name, value in self._own_readings(time_s).items():
            value = relight(value, sim) if sources[name].type == "image" else value
            reading = as_reading(value, now_ns, deployment, name)
            if sources[name].command:
                self.driver.sense(name, reading)
            else:
                self._in_flight.append((now_ns + to_ns(sim.camera_delay_s), name, reading))
        while self._in_flight and self._in_flight[0][0] <= now_ns:
            self.driver.sense(*self._in_flight.popleft()[1:])

    def _judge(self, time_s: float) -> None:
        self._judge_tilt()
        if self._own is not None:
            self._verdict = verdict = self._own.judge(self._model, self._data, time_s)
            if not isinstance(verdict, Mapping) or "success" not in verdict:
                raise SettingError("task", "its `judge` must return a dict with `success`.")
            self._margins.note_own(verdict)
            self._errors += [float(verdict["cost"])] if "cost" in verdict else []
        elif self.task:
            self._errors += self.rollout.errors_m[-1:]
        elif self._floats and self._walk and self._walk[1] >= 1:
            w, x, y, z = self._data.qpos[3:7].tolist()
            heading = complex(1 - 2 * (y * y + z * z), 2 * (w * z + x * y))
            velocity = complex(*self._data.qvel[:2].tolist()) * abs(heading) / (heading or 1)
            self._errors.append(abs(velocity - complex(*self._walk[0][:2].tolist())))

    def _judge_tilt(self) -> None:
        if self._floats:
            x, y = self._data.qpos[4:6].tolist()
            tilt_rad = math.acos(max(1 - 2 * (x * x + y * y), -1))
            guard_rad = self.deployment.parameters.guards.max_tilt_rad
            self._margins.note("tilt_rad", min(guard_rad, math.acos(FALLEN_UP_COSINE)) - tilt_rad)

    def _outcome(self, reason: str, duration_ns: int, share_left: float) -> Outcome:
        if task := self.task:
            if not (goals := task.goals_within(duration_ns)):
                raise SettingError("duration_s", "is over before the task's first goal. Raise it.")
            for score in task.scores:
                self._margins.note("goal_m", task.settings.tolerance_m - score.error_m)
                self._margins.note("hold_rad_s", task.settings.max_speed_rad_s - score.speed_rad_s)
            if sum(score.held for score in task.scores) < goals and not self._verdict.get("done"):
                reason = reason or "A goal was missed."
        if not self._verdict["success"]:
            reason = reason or "The task's own test failed."
        # An early stop must not look cheap: the rest counts as the worst moment, or as standing.
        standing = [float(np.hypot(*self._walk[0][:2]))] if self._walk and not self._own else []
        worst = max([*self._errors, *standing], default=0.0)
        mean = float(np.mean(self._errors)) if self._errors else worst
        cost = (1 - share_left) * mean + share_left * worst
        count = interventions(self.driver)
        end = zlib.crc32(self._data.qpos.tobytes())
        return Outcome(not reason, cost, dict(self._margins), reason, count, end)


def _with_spread_start(deployment: Deployment, spread_rad: float) -> Deployment:
    if not spread_rad:
        return deployment
    sim, limits = deployment.parameters.sim, deployment.limits
    shifts = stream(sim.seed, Stream.START).uniform(-1, 1, len(deployment.joints))
    start = start_position(deployment) + spread_rad * deployment.tolerance_scale * shifts
    start = np.clip(start, limits.min_position, limits.max_position)
    joints = {
        name: sim.joints.get(name, SimJoint()).model_copy(update={"start_position": position})
        for name, position in zip(deployment.joints, start.tolist(), strict=True)
    }
    update = {"sim": sim.model_copy(update={"joints": joints})}
    return replace(deployment, parameters=deployment.parameters.model_copy(update=update))
