"""Reaching for random goals, and judging whether each was held."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.contract.schema import naming, require_known
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.frames.transform import Transform
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.sim.camera import Camera
from sim2real_bridge.sim.world_vision import mount_error


@dataclass
class Score:
    """The worst of the part of a goal's time that counts."""

    error_m: float = 0.0
    speed_rad_s: float = 0.0
    held: bool = False


class ReachTask:
    def __init__(self, deployment: Deployment) -> None:
        task = deployment.parameters.task
        assert task is not None
        urdf = deployment.require_urdf("the task")
        self.settings, self._sensor_frame = task, task.sensor_frame or task.frame
        with naming(deployment.origin):
            require_known([task.source], deployment.contract.sources, "task.source", "source")
            for key in ("frame", "tool_frame", "sensor_frame"):
                require_known([getattr(task, key) or task.frame], urdf.links, f"task.{key}", "link")
        source = deployment.contract.sources[task.source]
        if source.type not in ("point", "pose") and not source.intrinsics:
            problem = "cannot carry a goal. Use a point, a pose, or an image with intrinsics."
            raise FileError(deployment.origin, "task.source", problem)
        sim = deployment.parameters.sim
        self._camera = source.intrinsics and Camera(source.intrinsics, sim.seed, sim)
        self._delay_ns = 0 if source.command else to_ns(sim.camera_delay_s)
        self._mount_error = None if source.command else mount_error(sim, source.axes or "body")
        self._seed = sim.seed
        self._goal_ns = to_ns(task.goal_duration_s)
        self._kinematics = Kinematics(urdf, deployment.joints)
        self.goal = lru_cache(maxsize=4)(self._draw_goal)
        self.start_ns: int | None = None  # until then, the first goal is shown
        self.scores: list[Score] = []  # of the goals that are over
        self._score: Score | None = None

    @property
    def duration_ns(self) -> int:
        return self.settings.goals * self._goal_ns

    @property
    def finished(self) -> bool:
        return 0 < self.settings.goals <= len(self.scores)

    def goals_within(self, duration_ns: int) -> int:
        return min(duration_ns, self.duration_ns or duration_ns) // self._goal_ns

    def goal_index(self, time_ns: int) -> int:
        index = 0 if self.start_ns is None else max(time_ns - self.start_ns, 0) // self._goal_ns
        return min(index, self.settings.goals - 1) if self.settings.goals else index

    def reading(self, now_ns: int) -> Reading:
        """The goal as its sensor reports it now."""
        stamp_ns = now_ns - self._delay_ns
        goal = self.goal(self.goal_index(stamp_ns))
        if self._sensor_frame != self.settings.frame:
            goal = self._kinematics.lookup(self._sensor_frame, self.settings.frame) @ goal
        if self._mount_error:
            goal = self._mount_error.inverse() @ goal
        if self._camera:
            return Reading(
                stamp_ns, self._sensor_frame, payload=self._camera.picture(goal.translation_m)
            )
        parts = {"position": goal.translation_m, "orientation": goal.rotation.as_quat()}
        return Reading(stamp_ns, self._sensor_frame, parts)

    def observe(self, time_ns: int, position: Array, velocity: Array) -> float:
        """Score one sample of the robot. Returns the tool's distance from the goal [m]."""
        task = self.settings
        self._kinematics.move(position)
        tool_m = self._kinematics.position(task.frame, task.tool_frame)
        error_m = float(np.linalg.norm(tool_m - self.goal(self.goal_index(time_ns)).translation_m))
        if self.start_ns is None or self.finished:
            return error_m
        left_ns = self.start_ns + (len(self.scores) + 1) * self._goal_ns - time_ns
        if left_ns > self._goal_ns + to_ns(1.0):  # the simulator was reset: this goal starts again
            self.start_ns, self._score = time_ns - len(self.scores) * self._goal_ns, None
        elif left_ns <= 0:
            self.scores.append(self._score or Score(error_m))
            self._score = None
        elif left_ns <= to_ns(task.hold_s):
            score = self._score = self._score or Score()
            score.error_m = max(score.error_m, error_m)
            score.speed_rad_s = max(score.speed_rad_s, float(np.abs(velocity).max()))
            score.held = (
                score.error_m < task.tolerance_m and score.speed_rad_s < task.max_speed_rad_s
            )
        return error_m

    def _draw_goal(self, index: int) -> Transform:
        task = self.settings
        low, high = np.sort([task.x, task.y, task.z, task.roll, task.pitch, task.yaw]).T
        values = np.random.default_rng([self._seed, 0, index]).uniform(low, high)
        return Transform(values[:3], Rotation.from_euler("xyz", values[3:]))
