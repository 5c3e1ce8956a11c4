"""What a world does to a MuJoCo model. A gap that the model cannot have raises SettingError."""

from collections.abc import Sequence

import mujoco
import numpy as np

from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.contract.units import GRAVITY_M_S2
from sim2real_bridge.sim.world import Stream, World, per_joint, stream

SOLVER_ITERATIONS, LINE_SEARCH_ITERATIONS = 100, 50  # MuJoCo's defaults


def alter_model(
    model: mujoco.MjModel, world: World, joints: Sequence[str | int], saturates: bool = True
) -> Array:
    """`joints` are those of the robot. Returns the mass that each body has gained [kg]."""
    ids = np.array([model.joint(joint).id for joint in joints], dtype=int)
    names, dofs = [model.joint(int(i)).name for i in ids], model.jnt_dofadr[ids]
    model.dof_frictionloss[dofs] *= per_joint(world, "joint_friction_ratio", names)
    model.dof_frictionloss[dofs] += per_joint(world, "joint_friction_nm", names)
    model.dof_damping[dofs] += per_joint(world, "joint_drag_nm_s_rad", names)
    if saturates:
        _saturate(model, ids, per_joint(world, "effort_ratio", names))
    free = model.jnt_dofadr[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    if world.drag_n_s_m and not len(free):
        raise SettingError("drag_n_s_m", "the model has no free body. Use joint_drag_nm_s_rad.")
    model.dof_damping[free[:, None] + np.arange(3)] += world.drag_n_s_m
    for friction in (model.geom_friction, model.pair_friction):
        friction *= world.friction_ratio
    for solref in (model.geom_solref, model.pair_solref):
        # A negative pair is a stiffness and a damping, not a time constant and a ratio.
        softer = world.softness_ratio
        solref *= np.where(solref[:, :1] > 0, [softer, 1.0], [softer**-2, 1 / softer])
    if (world.friction_ratio, world.softness_ratio) != (1, 1):
        # Models for GPU training stop the solver after one iteration, where feet grip even on ice.
        model.opt.iterations = max(model.opt.iterations, SOLVER_ITERATIONS)
        model.opt.ls_iterations = max(model.opt.ls_iterations, LINE_SEARCH_ITERATIONS)
    return _load(model, world, model.jnt_bodyid[ids].max(initial=0))


def carry_weight(model: mujoco.MjModel, data: mujoco.MjData, added_kg: Array) -> None:
    """For a model whose gravity is off since the robot compensates it: not so for added mass."""
    if not model.opt.gravity.any():
        data.xfrc_applied[:, 2] = -GRAVITY_M_S2 * added_kg


def instability(data: mujoco.MjData) -> str:
    """MuJoCo puts a model that blows up back at its start, which could pass for a success."""
    if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
        return "The simulation became unstable. Shorten the model's time step."
    return ""


def floats(model: mujoco.MjModel) -> bool:
    return bool(model.njnt) and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE


def _saturate(model: mujoco.MjModel, ids: Array, ratios: Array) -> None:
    on_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    for joint, ratio in zip(ids[ratios != 1], ratios[ratios != 1], strict=True):
        own = on_joints & (model.actuator_trnid[:, 0] == joint)
        if not (model.jnt_actfrclimited[joint] or model.actuator_forcelimited[own].any()):
            problem = f"the model has no torque limit for '{model.joint(int(joint)).name}'."
            raise SettingError("effort_ratio", f"{problem} Give it one.")
        model.jnt_actfrcrange[joint] *= ratio
        model.actuator_forcerange[own] *= ratio


def _load(model: mujoco.MjModel, world: World, last_link: int) -> Array:
    names = [model.body(i).name for i in range(model.nbody)]
    require_known(world.bodies, names, "bodies", "body")
    require_known(filter(None, [world.payload_body]), names, "payload_body", "body")
    before_kg = model.body_mass.copy()
    ratios = np.array([world.bodies.get(name, world).mass_ratio for name in names])
    model.body_mass[:] *= ratios
    model.body_inertia[:] *= ratios[:, None]
    if world.payload_body:
        carrier = names.index(world.payload_body)
    elif floats(model):
        carrier = model.jnt_bodyid[0]
    else:
        carrier = int(np.flatnonzero(model.body_weldid == last_link)[-1])
    model.body_mass[carrier] += world.payload_kg
    if (added_kg := model.body_mass - before_kg).any():
        # Gravity compensation goes on believing in the old mass.
        model.body_gravcomp[:] *= before_kg / np.maximum(model.body_mass, 1e-12)
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return np.asarray(added_kg)


class Pushes:
    """One in each period, somewhere in its middle half."""

    def __init__(
        self,
        model: mujoco.MjModel,
        world: World,
        joints: Sequence[str | int],
        seed: int,
        start_ns: int,
    ) -> None:
        if world.push_m_s and not floats(model):
            raise SettingError("push_m_s", "the model has no floating base. Use push_rad_s.")
        self._world, self._random = world, stream(seed, Stream.PUSHES)
        self._dofs = [model.joint(joint).dofadr[0] for joint in joints]
        self._period_ns = to_ns(world.push_period_s)
        self._from_ns = start_ns - self._period_ns
        self._schedule()

    def apply(self, data: mujoco.MjData, now_ns: int) -> None:
        if now_ns < self._next_ns:
            return
        world, heading_rad = self._world, self._random.uniform(0, 2 * np.pi)
        data.qvel[self._dofs] += world.push_rad_s * self._random.uniform(-1, 1, len(self._dofs))
        if world.push_m_s:
            data.qvel[:2] += world.push_m_s * np.array([np.cos(heading_rad), np.sin(heading_rad)])
        while self._next_ns <= now_ns:  # a robot that was held has missed some
            self._schedule()

    def _schedule(self) -> None:
        self._from_ns += self._period_ns
        self._next_ns = self._from_ns + round(self._period_ns * self._random.uniform(0.25, 0.75))
