"""A stiff, position-controlled arm in MuJoCo, behind the controllers that its outputs name."""

from functools import cached_property
from pathlib import Path

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.outputs import Sink
from sim2real_bridge.contract.parameters import SimJoint
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.contract.schema import naming, require_known
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.dynamics.model import ServoModel
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.sim.controller import Trajectory, TrajectoryController
from sim2real_bridge.sim.delay_line import DelayLine, command_link, sensor_link
from sim2real_bridge.sim.world_physics import Pushes, alter_model, carry_weight
from sim2real_bridge.sim.world_signals import Encoders, Transmission, servo_ratios

START_NS = to_ns(1.0)  # a stamp of zero would read as missing
SERVO_FREQUENCY_RAD_S = 200.0
# A URDF leaves out the geared rotors, which dominate the inertia of a light wrist.
ROTOR_SHARE_OF_LARGEST_INERTIA = 0.05
POSE_ITERATIONS, POSE_RANK_CUTOFF = 3, 0.01


def start_position(deployment: Deployment) -> Array:
    given = deployment.parameters.sim.joints
    with naming(deployment.origin):
        require_known(given, deployment.joints, "sim.joints", "joint")
    limits = deployment.limits
    default = np.clip(deployment.contract.default_pose(), limits.min_position, limits.max_position)
    return _setting(deployment, "start_position", default)


def _setting(deployment: Deployment, name: str, default: Array) -> Array:
    given = deployment.parameters.sim.joints
    values = [getattr(given.get(joint, SimJoint()), name) for joint in deployment.joints]
    return np.array([d if v is None else v for v, d in zip(values, default, strict=True)])


class SimRobot:
    def __init__(self, deployment: Deployment, start_ns: int = START_NS) -> None:
        sim = deployment.parameters.sim
        self.now_ns, self.step_ns = start_ns, to_ns(sim.step_s)
        self._names = deployment.joints
        source = Path(sim.model) if sim.model else deployment.require_urdf("simulation")
        self.plant = ServoModel(source, self._names, sim.step_s)
        if not sim.model:
            rotor = ROTOR_SHARE_OF_LARGEST_INERTIA * self.plant.inertia.max()
            self.plant.add_armature(np.full(len(self._names), rotor))
        stiffness = _setting(deployment, "stiffness", SERVO_FREQUENCY_RAD_S**2 * self.plant.inertia)
        critical = 2 * np.sqrt(stiffness * self.plant.inertia)
        gains = np.array([stiffness, _setting(deployment, "damping", critical)])
        self.plant.set_gains(*gains * servo_ratios(sim, self._names))
        start, model = start_position(deployment), self.plant.model
        with naming(deployment.origin, "sim."):
            added_kg = alter_model(model, sim, self._names)
            self._pushes = Pushes(model, sim, self._names, sim.seed, start_ns)
        self.plant.reset(start)
        carry_weight(model, self.plant.data, added_kg)
        self._start_controllers(deployment, start)
        # Joints that are only observed stay at their default.
        self._observed = deployment.contract.observed_joints
        self._passive = deployment.contract.default_pose(observed=True)[len(start) :]
        self._encoders = Encoders(sim, self._names, sim.seed)
        self._transmission = Transmission(sim, self._names, start)
        self._bus: DelayLine[Array] = command_link(sim, sim.seed)
        self._readings: DelayLine[JointReading] = sensor_link(sim, sim.seed)
        self._target = start
        # As late as the sensor delay says, and stamped with when it was measured.
        self.joint_reading = self._measure()

    def _start_controllers(self, deployment: Deployment, start: Array) -> None:
        self._sinks, self._urdf = deployment.sinks, deployment.urdf
        self._controllers = [
            (s, TrajectoryController(start[s.columns])) for s in self._sinks if not s.is_sampled
        ]
        self.reference = np.outer([1.0, 0.0, 0.0], start)  # position, velocity and acceleration

    @property
    def position(self) -> Array:
        return self.plant.position

    @property
    def velocity(self) -> Array:
        return self.plant.velocity

    @property
    def commanded(self) -> Array:
        return np.asarray(self.reference[0])

    def reference_reading(self, sink: Sink) -> JointReading:
        return JointReading(self.now_ns, sink.joints, *self.reference[:2, sink.columns])

    def command(self, trajectory: Trajectory, sink: Sink | None = None) -> None:
        """For that output, or the first. Raises RejectedTrajectoryError as the real one would."""
        own, controller = next(pair for pair in self._controllers if sink in (None, pair[0]))
        measured = np.array([self.position, self.velocity])[:, own.columns]
        controller.accept(trajectory, self.now_ns, measured)

    def hold(self, values: Array, sink: Sink) -> None:
        """A sampled output's target, until the next: its joints' positions, or a pose."""
        position = self.reference[0].copy()
        if sink.type == "pose":
            ends, tree = (sink.settings.frame or "", sink.settings.link or ""), self._kinematics
            for _ in range(POSE_ITERATIONS):
                tree.move(position)
                error = tree.pose_error(*ends, values[:3], values[[6, 3, 4, 5]])
                position += np.linalg.lstsq(tree.jacobian(*ends), error, POSE_RANK_CUTOFF)[0]
        else:
            position[sink.columns] = values
        self.reference = np.vstack([position, self.reference[1:]])

    @cached_property
    def _kinematics(self) -> Kinematics:
        assert self._urdf is not None
        return Kinematics(self._urdf, self._names)

    def _reference_at(self, time_ns: int) -> Array:
        reference = self.reference.copy()
        for sink, controller in self._controllers:
            reference[:, sink.columns] = controller.sample(time_ns)
        return reference

    def step(self) -> None:
        self.now_ns += self.step_ns
        self.reference = self._reference_at(self.now_ns)
        self._bus.put(self.reference[0], self.now_ns)
        *_, self._target = self._target, *self._bus.take(self.now_ns)
        self._pushes.apply(self.plant.data, self.now_ns)
        target = self._transmission.step(self._target, self.position, to_s(self.step_ns))
        self.plant.step_measuring(target)
        self._readings.put(self._measure(), self.now_ns)
        *_, self.joint_reading = self.joint_reading, *self._readings.take(self.now_ns)

    def _measure(self) -> JointReading:
        position, velocity = self._encoders.read(self.plant.position, self.plant.velocity)
        position, velocity = (
            np.append(position, self._passive),
            np.append(velocity, 0 * self._passive),
        )
        return JointReading(
            self.now_ns,
            self._observed,
            position,
            velocity,
            np.append(self.plant.effort, 0 * self._passive),
        )
