"""Giving a MuJoCo environment a world for one episode, and taking it back."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.schema import SettingError
from sim2real_bridge.contract.world import EnvWorld
from sim2real_bridge.sim.env_layout import EnvLayout
from sim2real_bridge.sim.world import per_joint
from sim2real_bridge.sim.world_physics import alter_model
from sim2real_bridge.sim.world_vision import mount_error, turn_hue

ALTERED = (
    "body_mass body_inertia body_gravcomp dof_frictionloss dof_damping jnt_actfrcrange "
    "geom_friction pair_friction geom_solref pair_solref actuator_forcerange actuator_gainprm "
    "actuator_biasprm geom_rgba mat_rgba cam_pos cam_quat"
)


class EnvPhysics:
    def __init__(self, model: mujoco.MjModel, layout: EnvLayout) -> None:
        self._model, self._layout = model, layout
        self._original = {name: getattr(model, name).copy() for name in ALTERED.split()}
        self._iterations = model.opt.iterations, model.opt.ls_iterations

    def enter(self, world: EnvWorld) -> None:
        model, layout = self._model, self._layout
        for name, values in self._original.items():
            getattr(model, name)[:] = values
        model.opt.iterations, model.opt.ls_iterations = self._iterations
        mujoco.mj_setConst(model, mujoco.MjData(model))
        self._scale_actuators(world)
        # Any other kind of action saturates before it reaches the model.
        alter_model(model, world, layout.driven, saturates=layout.given.action == "position")
        self._change_the_view(world)

    def _scale_actuators(self, world: EnvWorld) -> None:
        model = self._model
        joints = model.actuator_trnid[:, 0]
        on_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
        names = [
            model.joint(int(j)).name if on else "" for j, on in zip(joints, on_joint, strict=True)
        ]
        gain, stiffness, damping = (
            per_joint(world, gap, names)
            for gap in ("motor_gain", "stiffness_ratio", "damping_ratio")
        )
        model.actuator_gainprm[:, 0] *= gain * stiffness
        model.actuator_biasprm[:, 1] *= gain * stiffness
        if self._layout.given.action == "position":  # some servos have their damping on the joint
            by_joint = on_joint & (model.actuator_biasprm[:, 2] == 0)
            model.dof_damping[model.jnt_dofadr[joints[by_joint]]] *= (gain * damping)[by_joint]
        model.actuator_biasprm[:, 2] *= gain * damping

    def _change_the_view(self, world: EnvWorld) -> None:
        model = self._model
        moves = model.body_weldid[model.geom_bodyid] > 0
        for chosen, angle_rad in (
            (moves, world.object_hue_rad),
            (~moves, world.background_hue_rad),
        ):
            materials = np.unique(model.geom_matid[chosen & (model.geom_matid >= 0)])
            for colours, rows in ((model.geom_rgba, chosen), (model.mat_rgba, materials)):
                if angle_rad:
                    colours[rows, :3] = turn_hue(colours[rows, :3], angle_rad, 1.0)
        if error := mount_error(world, "opengl"):
            if not model.ncam:
                raise SettingError("camera", "the model has no camera to move. Add one.")
            mounts = Rotation.from_quat(np.roll(model.cam_quat, -1, axis=1))
            model.cam_pos[:] += mounts.apply(error.translation_m)
            model.cam_quat[:] = np.roll((mounts * error.rotation).as_quat(), 1, axis=1)
            mujoco.mj_setConst(model, mujoco.MjData(model))
