"""A robot with PD joints in MuJoCo, behind a driver that takes timed setpoints."""

from dataclasses import dataclass

import mujoco
import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.contract.schema import naming
from sim2real_bridge.dynamics.servoed_robot import full_model
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.pipeline.compliant_foresight import base_sources
from sim2real_bridge.sim.delay_line import DelayLine, command_link, sensor_link
from sim2real_bridge.sim.robot import START_NS, start_position
from sim2real_bridge.sim.world import Stream, per_joint, stream
from sim2real_bridge.sim.world_physics import Pushes, alter_model, carry_weight
from sim2real_bridge.sim.world_signals import Encoders, Transmission, servo_ratios

FALLEN_UP_COSINE = 0.5


@dataclass(frozen=True)
class _Sample:
    time_ns: int
    qpos: Array
    qvel: Array
    effort: Array


class CompliantRobot:
    """It is held still, as on a gantry, until its first setpoint takes effect."""

    def __init__(self, deployment: Deployment, start_ns: int = START_NS) -> None:
        sim = self._sim = deployment.parameters.sim
        self.now_ns, self.step_ns = start_ns, to_ns(sim.step_s)
        plant = full_model(deployment, sim.model or deployment.parameters.robot.mujoco_model)
        if plant is None:
            raise FileError(
                deployment.origin,
                "robot.mujoco_model",
                "missing, and simulation needs it or a URDF. Set it.",
            )
        self.plant, self._names = plant, deployment.joints
        self.gain_errors = servo_ratios(sim, self._names)  # on stiffness and damping
        # Where the servo's damping is written on the joint, setting it would erase the drag.
        by_joint = plant.model.actuator_biasprm[plant.actuators, 2] == 0
        self._drag = by_joint * per_joint(sim, "joint_drag_nm_s_rad", self._names)
        with naming(deployment.origin, "sim."):
            added_kg = alter_model(plant.model, sim, self._names)
            self._pushes = Pushes(plant.model, sim, self._names, sim.seed, start_ns)
        if not (sim.model or deployment.parameters.robot.mujoco_model):
            carry_weight(plant.model, plant.data, added_kg)
        self.base_sources, self._frame = base_sources(deployment)
        if plant.floats:
            lever_m, self._mount = plant.mount(self._frame)
            self._swing, self._mount_wxyz = np.cross(np.eye(3), lever_m), np.empty(4)
            mujoco.mju_mat2Quat(self._mount_wxyz, self._mount.ravel())
        self._encoders = Encoders(sim, self._names, sim.seed)
        self._random = stream(sim.seed, Stream.BASE_NOISE)
        self._tilt = np.array([0, sim.attitude_bias_rad, 0])
        self._waiting: list[Setpoints] = []
        self._bus: DelayLine[Setpoints] = command_link(sim, sim.seed)
        self._samples: DelayLine[_Sample] = sensor_link(sim, sim.seed)
        self.active: Setpoints | None = None
        self._noisy: tuple[_Sample, JointReading] | None = None
        self.place(start_position(deployment))

    def place(self, position: Array) -> None:
        self.plant.data.qpos[self.plant.positions] = position
        self._transmission = Transmission(self._sim, self._names, position)
        self._sample = self._true_state()

    @property
    def position(self) -> Array:
        return np.asarray(self.plant.data.qpos[self.plant.positions])

    @property
    def velocity(self) -> Array:
        return np.asarray(self.plant.data.qvel[self.plant.velocities])

    @property
    def commanded(self) -> Array:
        return self.active.position if self.active else self.position

    @property
    def has_fallen(self) -> bool:
        if not self.plant.floats:
            return False
        x, y = self.plant.data.qpos[4:6].tolist()  # of the base's quaternion
        return bool(1 - 2 * (x * x + y * y) < FALLEN_UP_COSINE)

    @property
    def joint_reading(self) -> JointReading:
        """As late as the sensor delay says, and stamped with when it was measured."""
        sample, plant = self._sample, self.plant
        if self._noisy is None or self._noisy[0] is not sample:
            read = self._encoders.read(sample.qpos[plant.positions], sample.qvel[plant.velocities])
            self._noisy = sample, JointReading(sample.time_ns, self._names, *read, sample.effort)
        return self._noisy[1]

    def base_reading(self) -> Reading:
        """The IMU and odometry in one, as late as the joints."""
        sample, sim, noise = self._sample, self._sim, self._random.standard_normal((3, 3))
        # SciPy's rotations would cost as much here as the physics does.
        body, wxyz, spin = sample.qpos[3:7], np.empty(4), sample.qvel[3:6]
        mujoco.mju_quat2Mat(to_world := np.empty(9), body)
        mujoco.mju_mulQuat(wxyz, body, self._mount_wxyz)
        mujoco.mju_quatIntegrate(wxyz, self._tilt + sim.attitude_noise_rad * noise[0], 1.0)
        linear = sample.qvel[:3] @ to_world.reshape(3, 3) + spin @ self._swing
        parts = {
            "position": sample.qpos[:3],
            "orientation": wxyz.take((1, 2, 3, 0)),
            "angular": spin @ self._mount + sim.gyro_bias_rad_s + sim.gyro_noise_rad_s * noise[1],
            "linear": linear @ self._mount + sim.odometry_noise_m_s * noise[2],
        }
        return Reading(sample.time_ns, self._frame, parts, child_frame=self._frame)

    def command(self, setpoints: Setpoints) -> None:
        """One that is due sooner withdraws those that are due later."""
        self._waiting = [s for s in self._waiting if s.stamp_ns < setpoints.stamp_ns] + [setpoints]

    def step(self) -> None:
        end_ns, bus = self.now_ns + self.step_ns, self._bus
        while self._waiting and self._waiting[0].stamp_ns < end_ns:
            setpoints = self._waiting.pop(0)
            bus.put(setpoints, max(setpoints.stamp_ns, self.now_ns))
        while self.now_ns < end_ns:
            for setpoints in bus.take(self.now_ns):
                self.active = setpoints
                self._set_gains(setpoints.stiffness, setpoints.damping)
            until_ns = min(bus.next_ns or end_ns, end_ns)
            if active := self.active:
                if self.now_ns > active.stamp_ns + active.timeout_ns:
                    self._set_gains(0 * active.stiffness, active.damping)
                self._pushes.apply(self.plant.data, self.now_ns)
                target, duration_s = active.position, to_s(until_ns - self.now_ns)
                if not self._transmission.is_perfect:
                    target = self._transmission.step(target, self.position, duration_s)
                self.plant.run(target, duration_s)
            self.now_ns = until_ns
        self._samples.put(self._true_state(), self.now_ns)
        *_, self._sample = self._sample, *self._samples.take(self.now_ns)

    def _set_gains(self, stiffness: Array, damping: Array) -> None:
        on_stiffness, on_damping = self.gain_errors
        self.plant.set_gains(on_stiffness * stiffness, on_damping * damping + self._drag)

    def _true_state(self) -> _Sample:
        data = self.plant.data
        effort = data.qfrc_actuator[self.plant.velocities]
        return _Sample(self.now_ns, data.qpos.copy(), data.qvel.copy(), effort)
