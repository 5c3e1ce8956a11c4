"""A MuJoCo robot whose joints are PD servos, with its floating base and contacts if it has them."""

import math
from pathlib import Path

import mujoco
import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.dynamics.model import ServoModel, compile_model

FAR_M = 10.0


class ServoedRobot:
    """`model` must have a position actuator on each of `joints`."""

    def __init__(self, model: mujoco.MjModel, joints: list[str], origin: object) -> None:
        self.model, self.data, self._origin = model, mujoco.MjData(model), origin
        driven = {
            model.joint(int(joint)).name: a for a, joint in enumerate(model.actuator_trnid[:, 0])
        }
        for name in joints:
            if name not in driven:
                problem = f"has no actuator on the joint '{name}'. {suggest(name, driven)}"
                raise FileError(origin, "", problem)
        self.actuators = np.array([driven[name] for name in joints])
        self.positions = np.array([model.joint(name).qposadr[0] for name in joints])
        self.velocities = np.array([model.joint(name).dofadr[0] for name in joints])
        self.floats = bool(model.njnt) and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
        self.max_timestep_s = float(model.opt.timestep)
        # Some models write the servo's damping on the joint, where it is integrated implicitly.
        self._damps_by_joint = model.actuator_biasprm[self.actuators, 2] == 0
        self._floor, self._feet = self._find_ground()
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, self.data, 0)

    def set_gains(self, stiffness: Array, damping: Array) -> None:
        model, by_joint = self.model, self._damps_by_joint
        model.actuator_gainprm[self.actuators, 0] = stiffness
        model.actuator_biasprm[self.actuators, 1] = -stiffness
        model.actuator_biasprm[self.actuators[~by_joint], 2] = -damping[~by_joint]
        model.dof_damping[self.velocities[by_joint]] = damping[by_joint]

    def scale_masses(self, ratios: dict[str, float]) -> None:
        """By body name. Inertia goes with mass."""
        model, names = self.model, [self.model.body(i).name for i in range(self.model.nbody)]
        for name, ratio in ratios.items():
            if name not in names:
                problem = (
                    f"has no body '{name}', which robot.identified names. {suggest(name, names)}"
                )
                raise FileError(self._origin, "", problem)
            model.body_mass[names.index(name)] *= ratio
            model.body_inertia[names.index(name)] *= ratio
        mujoco.mj_setConst(model, mujoco.MjData(model))

    def run(self, target: Array, duration_s: float) -> None:
        if (steps := math.ceil(duration_s / self.max_timestep_s - 1e-3)) > 0:
            self.model.opt.timestep = duration_s / steps
            self.data.ctrl[self.actuators] = target
            mujoco.mj_step(self.model, self.data, steps)

    def update_kinematics(self) -> None:
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_comVel(self.model, self.data)

    def mount(self, frame: str) -> tuple[Array, Array]:
        """Position and rotation matrix, in the floating base, of a site or body fixed to it."""
        model, base = self.model, self.model.jnt_bodyid[0]
        fixed = {
            model.site(i).name: self.data.site(i)
            for i in np.flatnonzero(model.body_weldid[model.site_bodyid] == base)
        }
        fixed |= {
            model.body(i).name: self.data.body(i) for i in np.flatnonzero(model.body_weldid == base)
        }
        if frame not in fixed:
            problem = f"has no site or body '{frame}' on its floating base. {suggest(frame, fixed)}"
            raise FileError(self._origin, "", problem)
        self.update_kinematics()
        to_base = self.data.xmat[base].reshape(3, 3).T
        return to_base @ (fixed[frame].xpos - self.data.xpos[base]), to_base @ fixed[
            frame
        ].xmat.reshape(3, 3)

    def clearances_m(self) -> Array:
        """Of each shape that can touch the floor. Negative where it presses in."""
        distance = mujoco.mj_geomDistance
        return np.array(
            [distance(self.model, self.data, self._floor, g, FAR_M, None) for g in self._feet]
        )

    def foot_velocity(self, foot: int) -> Array:
        both = np.empty(6)
        mujoco.mj_objectVelocity(
            self.model, self.data, mujoco.mjtObj.mjOBJ_GEOM, self._feet[foot], both, 0
        )
        return both[3:]

    def _find_ground(self) -> tuple[int, list[int]]:
        model = self.model
        planes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE)
        if not self.floats:
            return -1, []
        floor = int(planes[0]) if len(planes) else 0
        masks = (model.geom_contype & model.geom_conaffinity[floor]) | (
            model.geom_conaffinity & model.geom_contype[floor]
        )
        paired = [
            a + b - floor
            for a, b in zip(model.pair_geom1, model.pair_geom2, strict=True)
            if floor in (a, b)
        ]
        feet = sorted({int(g) for g in (*np.flatnonzero(masks), *paired) if model.geom_bodyid[g]})
        if not (len(planes) and feet):
            raise FileError(
                self._origin, "", "has a floating base but no floor to touch. Add a plane."
            )
        return floor, feet


def full_model(deployment: Deployment, file: str) -> ServoedRobot | None:
    """From a MuJoCo file, or else from the URDF as a fixed arm with gravity compensated."""
    if file:
        return ServoedRobot(compile_model(Path(file)), deployment.joints, file)
    if deployment.urdf is None or deployment.contract.servo is None:
        return None
    arm = ServoModel(deployment.urdf, deployment.joints, 1.0)
    arm.take_trained_servo(deployment)
    return ServoedRobot(arm.model, deployment.joints, deployment.urdf.file)


def lone_joints(joints: list[str], inertia: Array) -> ServoedRobot:
    """Each joint as a servo on a fixed inertia, with no gravity, coupling or contact."""
    spec = mujoco.MjSpec()
    spec.option.gravity = [0, 0, 0]
    for name, amount in zip(joints, inertia, strict=True):
        body = spec.worldbody.add_body(mass=amount, inertia=[1, 1, 1], explicitinertial=True)
        body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE)
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    return ServoedRobot(spec.compile(), joints, "model")
