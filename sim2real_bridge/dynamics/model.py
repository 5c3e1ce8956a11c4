"""MuJoCo models of the robot, built from its URDF or from a MuJoCo file."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.urdf import Urdf

# Every link stays a body, so that it has a frame; the bounds let massless links compile.
URDF_COMPILER = {
    "fusestatic": "false",
    "discardvisual": "false",
    "strippath": "false",
    "balanceinertia": "true",
    "boundmass": "1e-6",
    "boundinertia": "1e-9",
}
MAX_TIMESTEP_S = 0.002


def compile_model(source: Urdf | Path) -> mujoco.MjModel:
    return compile_spec(read_spec(source), source)


def read_spec(source: Urdf | Path, robot: ElementTree.Element | None = None) -> mujoco.MjSpec:
    """`robot` is an edited copy of the URDF to read in its place."""
    try:
        if isinstance(source, Path):
            return mujoco.MjSpec.from_file(str(source))
        robot = _without_meshes(source) if robot is None else robot
        for hints in robot.findall("mujoco"):
            robot.remove(hints)
        ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", URDF_COMPILER)
        return mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    except ValueError as error:
        raise _refusal(source, error) from None


def compile_spec(spec: mujoco.MjSpec, source: Urdf | Path) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise _refusal(source, error) from None


def _refusal(source: Urdf | Path, problem: object) -> FileError:
    file = source.file if isinstance(source, Urdf) else source
    return FileError(file, "", f"MuJoCo cannot use it: {' '.join(str(problem).split())}")


def _without_meshes(urdf: Urdf) -> ElementTree.Element:
    """Mesh files are rarely at hand, and free-space motion needs none."""
    robot = ElementTree.fromstring(urdf.xml)
    for link in robot.findall("link"):
        for shape in list(link):
            if shape.tag == "collision" or shape.find("geometry/mesh") is not None:
                link.remove(shape)
    return robot


class ServoModel:
    """The robot with a PD position servo on each given joint, and gravity compensated."""

    def __init__(self, source: Urdf | Path, joints: list[str], period_s: float) -> None:
        spec = read_spec(source)
        known = [joint.name for joint in spec.joints]
        for name in joints:
            if name not in known:
                raise _refusal(source, f"it has no joint '{name}'. {suggest(name, known)}")
        own_effort = {a.target: a.forcerange[1] for a in spec.actuators if a.forcerange[1] > 0}
        for actuator in list(spec.actuators):
            spec.delete(actuator)
        for key in list(spec.keys):
            spec.delete(key)
        for name in joints:
            effort = own_effort.get(name, 0.0)  # 0 leaves it to the joint's own limit
            servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.biastype, servo.forcerange = mujoco.mjtBias.mjBIAS_AFFINE, [-effort, effort]
        spec.option.gravity = [0, 0, 0]
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        self.substeps = int(np.ceil(period_s / min(spec.option.timestep, MAX_TIMESTEP_S) - 1e-6))
        spec.option.timestep = period_s / self.substeps
        self.model = compile_spec(spec, source)
        self.data = mujoco.MjData(self.model)
        self._position_index = np.array([self.model.joint(name).qposadr[0] for name in joints])
        self._velocity_index = np.array([self.model.joint(name).dofadr[0] for name in joints])
        self._effort = np.zeros(len(joints))

    @property
    def position(self) -> Array:
        return np.asarray(self.data.qpos[self._position_index])

    @property
    def velocity(self) -> Array:
        return np.asarray(self.data.qvel[self._velocity_index])

    @property
    def effort(self) -> Array:
        """After `step_measuring`: the mean over that step."""
        return self._effort

    @property
    def inertia(self) -> Array:
        """What each joint moves, in the model's zero pose [kg m^2 or kg]."""
        return np.asarray(self.model.dof_M0[self._velocity_index])

    def add_armature(self, armature: Array) -> None:
        self.model.dof_armature[self._velocity_index] += armature
        mujoco.mj_setConst(self.model, self.data)

    def take_trained_servo(self, deployment: Deployment) -> None:
        """The contract's gains and rotors, and no lighter a joint than a step can integrate.

        At its torque limit the damping is no longer implicit, and a light wrist would run wild.
        """
        contract, (stiffness, damping) = deployment.contract, deployment.servo_gains()
        assert contract.servo is not None
        lightest = 0.5 / self.model.dof_invweight0[self._velocity_index]  # whatever the pose
        needed = damping * self.model.opt.timestep - lightest
        self.add_armature(np.maximum(contract.per_joint(contract.servo.armature), needed))
        self.set_gains(stiffness, damping)

    def set_gains(self, stiffness: Array, damping: Array) -> None:
        self.model.actuator_gainprm[:, 0] = stiffness
        self.model.actuator_biasprm[:, 1] = -stiffness
        self.model.actuator_biasprm[:, 2] = -damping

    def reset(self, position: Array) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[self._position_index] = self.data.ctrl[:] = position
        mujoco.mj_forward(self.model, self.data)

    def step(self, target: Array, substeps: int) -> None:
        self.data.ctrl[:] = target
        mujoco.mj_step(self.model, self.data, substeps)

    def step_measuring(self, target: Array) -> None:
        """One period. A stiff servo's effort at any one instant is mostly the target's steps."""
        model, data = self.model, self.data
        data.ctrl[:], before = target, data.qvel.copy()
        efforts, explicit, implicit = np.zeros((3, model.nv))
        for _ in range(self.substeps):
            mujoco.mj_step(model, data)
            efforts += data.qfrc_actuator
            explicit += data.qacc
        # The integrator damps with each substep's new velocity, which MuJoCo's effort leaves out.
        mujoco.mj_mulM(model, data, implicit, (data.qvel - before) / model.opt.timestep - explicit)
        self._effort = (efforts + implicit)[self._velocity_index] / self.substeps
