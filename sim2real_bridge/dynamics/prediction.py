"""Rolls a compliant robot's model from its last measurement through the commands in flight.

It uses only what a real robot has. Nobody measures the base's height, and often not its velocity:
both are carried over from the model's own last step, through the foot that is on the ground.
"""

from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.dynamics.servoed_robot import ServoedRobot

HISTORY_NS = to_ns(1.5)
MAX_ROLL_NS = to_ns(1.0)
MAX_TRANSITION_NS = to_ns(0.1)
ODOMETRY_WEIGHT = 0.5


@dataclass
class Targets:
    """Setpoints with the times they are due. Each holds until the next."""

    times_ns: list[int] = field(default_factory=list)
    values: list[Array] = field(default_factory=list)

    def put(self, time_ns: int, value: Array) -> None:
        """Replaces one that is due at the same time."""
        index = bisect_right(self.times_ns, time_ns)
        start = index - (index > 0 and self.times_ns[index - 1] == time_ns)
        self.times_ns[start:index], self.values[start:index] = [time_ns], [value]
        old = max(bisect_right(self.times_ns, time_ns - HISTORY_NS) - 1, 0)
        del self.times_ns[:old], self.values[:old]

    def between(self, from_ns: int, to_ns: int) -> "Targets":
        first = max(bisect_right(self.times_ns, from_ns) - 1, 0)
        last = max(bisect_right(self.times_ns, to_ns), first + 1)
        return Targets(self.times_ns[first:last], self.values[first:last])

    def drive(self, robot: ServoedRobot, from_ns: int, to_ns: int) -> None:
        active = self.between(from_ns, to_ns)
        edges_ns = [from_ns, *active.times_ns[1:], to_ns]
        for value, start_ns, end_ns in zip(active.values, edges_ns, edges_ns[1:], strict=False):
            robot.run(value, to_s(end_ns - start_ns))


@dataclass(frozen=True)
class BaseState:
    """Of a frame on the floating base. Velocities are in that frame's axes."""

    attitude: Rotation
    angular: Array
    linear: Array | None


class BaseFrame:
    """Converts between a sensor's frame and the free joint's coordinates."""

    def __init__(self, robot: ServoedRobot, name: str) -> None:
        lever_m, self._to_base = robot.mount(name)
        self._swing = np.cross(np.eye(3), lever_m)  # angular velocity @ this = the frame's speed
        self._mount = Rotation.from_matrix(self._to_base)
        self._unmount = self._mount.inv()

    def state(self, qpos: Array, qvel: Array) -> BaseState:
        attitude, angular = Rotation.from_quat(qpos[[4, 5, 6, 3]]), qvel[3:6]
        linear = qvel[:3] @ attitude.as_matrix() + angular @ self._swing
        return BaseState(attitude * self._mount, angular @ self._to_base, linear @ self._to_base)

    def place(self, state: BaseState, qpos: Array, qvel: Array) -> Array | None:
        """Writes its attitude and rate. Returns the velocity in the world, if it has one."""
        attitude = state.attitude * self._unmount
        qpos[[4, 5, 6, 3]], qvel[3:6] = attitude.as_quat(), self._to_base @ state.angular
        if state.linear is None:
            return None
        return np.asarray(
            attitude.as_matrix() @ (self._to_base @ state.linear - qvel[3:6] @ self._swing)
        )


@dataclass(frozen=True)
class Snapshot:
    """The model's whole state, as estimated at a measurement."""

    time_ns: int
    qpos: Array
    qvel: Array


class Predictor:
    def __init__(self, robot: ServoedRobot, base_frame: str) -> None:
        self.robot = robot
        if robot.floats:
            self._frame = BaseFrame(robot, base_frame)
        self._rest = robot.data.qpos.copy()
        self.snapshot: Snapshot | None = None

    def measure(
        self,
        time_ns: int,
        position: Array,
        velocity: Array,
        base: BaseState | None,
        targets: Targets,
        delay_ns: int,
    ) -> Snapshot:
        """Estimate the state at a measurement. `delay_ns` is the actuator's."""
        robot, data, last = self.robot, self.robot.data, self.snapshot
        if last and last.time_ns == time_ns:
            return last
        if last is None or not 0 < time_ns - last.time_ns <= MAX_TRANSITION_NS:
            self.restore(Snapshot(time_ns, self._rest, np.zeros_like(data.qvel)))
        elif robot.floats:
            self.roll(last, time_ns, targets, delay_ns)
        if robot.floats:
            robot.update_kinematics()
            clearances_m = robot.clearances_m()
            foot = int(clearances_m.argmin())
            foot_velocity = robot.foot_velocity(foot)
        data.qpos[robot.positions], data.qvel[robot.velocities] = position, velocity
        if base and robot.floats:
            measured = self._frame.place(base, data.qpos, data.qvel)
            robot.update_kinematics()
            data.qpos[2] += clearances_m[foot] - robot.clearances_m().min()
            data.qvel[:3] += foot_velocity - robot.foot_velocity(foot)
            if measured is not None:
                data.qvel[:3] += ODOMETRY_WEIGHT * (measured - data.qvel[:3])
        self.snapshot = Snapshot(time_ns, data.qpos.copy(), data.qvel.copy())
        return self.snapshot

    def restore(self, snapshot: Snapshot) -> None:
        data = self.robot.data
        data.qpos[:], data.qvel[:] = snapshot.qpos, snapshot.qvel

    def roll(
        self, start: Snapshot, to_ns: int, targets: Targets, delay_ns: int
    ) -> tuple[Array, Array]:
        """The joints' position and velocity at `to_ns`. The model is left in that state."""
        robot = self.robot
        self.restore(start)
        to_ns = min(to_ns, start.time_ns + MAX_ROLL_NS)
        targets.drive(robot, start.time_ns - delay_ns, to_ns - delay_ns)
        return robot.data.qpos[robot.positions], robot.data.qvel[robot.velocities]

    def base(self) -> BaseState:
        """As the last roll left it."""
        return self._frame.state(self.robot.data.qpos, self.robot.data.qvel)
