"""Masses, damping and friction of a MuJoCo model, from the efforts that its motion took.

Those efforts are linear in all three. Both sides are smoothed alike, which keeps that true.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.errors import BridgeError, suggest
from sim2real_bridge.contract.identified import IdentifiedBody, Interval
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.identify import Identification, interval
from sim2real_bridge.gap.servo_law import JointRun, velocity_of
from sim2real_bridge.gap.smoothed import Smoothed
from sim2real_bridge.gap.uncertainty import Estimate
from sim2real_bridge.trace.trace import Trace

MAX_ROWS = 3000
PRIOR_SHARE = 1.0  # how far the model's masses are believed to be off, as a standard deviation
ROTOR_SHARE = 0.02  # of a joint's inertia: the least that its armature may be off
MAX_MASS_REACH, MAX_REACH = 0.15, 0.3
MIN_MASS_KG = 1e-3
MAX_UNEXPLAINED = 0.3
PER_JOINT = ("damping", "friction", "armature", "bias", "skew")


@dataclass(frozen=True)
class Nominal:
    """The model, and the gains of its servos."""

    model: mujoco.MjModel
    stiffness: Array
    servo_damping: Array

    @staticmethod
    def of(model: mujoco.MjModel, joints: Sequence[str]) -> "Nominal":
        """A joint without a position actuator has no gains."""
        on_joints = np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT)
        gains = {
            model.joint(model.actuator_trnid[a, 0]).name: -model.actuator_biasprm[a, 1:3]
            for a in on_joints
        }
        if not model.opt.gravity.any():  # a simulated arm's is left out, as if compensated
            model.opt.gravity[:] = mujoco.MjOption().gravity
        return Nominal(model, *np.array([gains.get(joint, (0.0, 0.0)) for joint in joints]).T)


def fit_rigid(result: Identification, trace: Trace, nominal: Nominal) -> None:
    """Adds to `result`."""
    model = nominal.model
    known = [model.joint(index).name for index in range(model.njnt)]
    if missing := [joint for joint in trace.joints if joint not in known]:
        raise BridgeError(f"The model has no joint '{missing[0]}'. {suggest(missing[0], known)}")
    ids = [model.joint(joint).id for joint in trace.joints]
    roots = model.body_rootid[model.jnt_bodyid]
    if np.isin(roots[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE], roots[ids]).any():
        result.notes.append(
            "No masses were fitted, since the floor's forces are unknown. Record the robot on a "
            "gantry, and give a model whose base is fixed."
        )
        return
    servos = _servos(result, trace, nominal)
    if (effort := trace.effort) is None:
        if not nominal.stiffness.all():
            result.notes.append(
                "No masses were fitted: that needs efforts, or the real servos' gains in the model."
            )
            return
        result.notes.append(
            "The masses rest on the nominal servo gains, since no efforts were recorded."
        )
        effort = _implied_effort(result, trace, nominal)
    motion = Smoothed(trace, effort, np.ones(len(ids)), MAX_ROWS)
    if len(motion.time_s) < 50:
        result.notes.append("No masses were fitted, since the run is too short.")
        return
    bodies = np.flatnonzero(
        np.isin(model.body_rootid, roots[ids])
        & (model.body_weldid > 0)
        & (model.body_mass > MIN_MASS_KG)
    )
    inertial, weight = _efforts_by_body(model, ids, bodies, motion)
    # A drive reports the weight that it bears, unless a controller or a simulator takes it out.
    armature, inertia = (v[model.jnt_dofadr[ids]] for v in (model.dof_armature, model.dof_M0))
    # A model without actuators, such as a URDF, says nothing of the rotors.
    rotors = armature, np.maximum(armature, ROTOR_SHARE * inertia) if model.nu else np.inf * inertia
    variants = [(inertial + weight, 0), (inertial + weight, weight.sum(axis=2)), (inertial, 0)]
    fits = [_fit(per_body, motion.effort + taken, motion, rotors) for per_body, taken in variants]
    values, errors, unexplained = min(fits, key=lambda fit: fit[2])
    if unexplained > MAX_UNEXPLAINED:
        result.notes.append(
            f"No masses were fitted: {unexplained:.0%} of the efforts are left unexplained. "
            "Record `sim2real excite` in free space, and check the efforts' unit."
        )
        return
    vague = []
    for body, ratio in zip(bodies, map(Estimate, 1 + values, errors), strict=False):
        name, mass_kg = model.body(body).name, float(model.body_mass[body])
        if ratio.reach > MAX_MASS_REACH or ratio.value <= ratio.reach or not name:
            vague.append(name or f"body {body}")
            continue
        mass = Estimate(ratio.value * mass_kg, ratio.error * mass_kg)
        result.bodies[name] = IdentifiedBody(mass_kg=interval(mass), mass_ratio=interval(ratio))
    if vague:
        result.notes.append(f"The motion does not tell the masses of {', '.join(vague)}.")
    own = np.reshape([values[len(bodies) :], errors[len(bodies) :]], (2, len(ids), len(PER_JOINT)))
    for index, joint in enumerate(trace.joints):
        drag, friction = (Estimate(*own[:, index, column]) for column in (0, 1))
        friction = replace(
            friction, value=friction.value - model.dof_frictionloss[model.jnt_dofadr[ids[index]]]
        )
        stiffness, servo = servos[index]
        damping = Estimate(drag.value + servo.value, float(np.hypot(drag.error, servo.error)))
        usual = model.dof_damping[model.jnt_dofadr[ids[index]]] + nominal.servo_damping[index]
        usual_stiffness = nominal.stiffness[index]
        found = {
            "stiffness_ratio": _sure(stiffness, 1 / usual_stiffness) if usual_stiffness else None,
            "damping_nm_s_rad": _sure(damping),
            "damping_ratio": _sure(damping, 1 / usual) if usual else None,
            "drag_nm_s_rad": _sure(
                drag,
                least=0.1
                * motion.effort[:, index].std()
                / max(motion.velocity[:, index].std(), 1e-9),
            ),
            "friction_nm": _sure(friction, least=0.1 * motion.effort[:, index].std()),
        }
        result.joints[joint].values |= {name: value for name, value in found.items() if value}


def _sure(estimate: Estimate, scale: float = 1.0, least: float = 0.0) -> Interval | None:
    if not estimate.reach < max(MAX_REACH * estimate.value, least):
        return None
    return interval(Estimate(estimate.value * scale, estimate.error * scale), 0.0)


def _servos(
    result: Identification, trace: Trace, nominal: Nominal
) -> list[tuple[Estimate, Estimate]]:
    """Each joint's stiffness, and the damping that its effort includes."""
    if trace.effort is None:
        return [(uncertainty.UNKNOWN, Estimate(damping, 0.0)) for damping in nominal.servo_damping]
    velocity = velocity_of(trace)
    runs = (JointRun(trace, velocity, index) for index in range(len(trace.joints)))
    unknown = uncertainty.UNKNOWN, uncertainty.UNKNOWN
    return [run.gains() if run.is_usable else unknown for run in runs]


def _implied_effort(result: Identification, trace: Trace, nominal: Nominal) -> Array:
    columns = []
    for index, joint in enumerate(trace.joints):
        delay = result.joints[joint].values.get("delay_s")
        sent_s = trace.time_s - (delay.value if delay else 0.0) - trace.period_s / 2
        columns.append(trace.command.column(index).mean_over(sent_s, trace.period_s))
    error = np.stack(columns, axis=1) - trace.position
    return np.asarray(nominal.stiffness * error - nominal.servo_damping * velocity_of(trace))


def _efforts_by_body(
    model: mujoco.MjModel, ids: list[int], bodies: NDArray[np.intp], motion: Smoothed
) -> tuple[Array, Array]:
    """(rows, joints, bodies), twice: what each body's motion takes, and what its weight does."""
    data, dofs, gravity = mujoco.MjData(model), model.jnt_dofadr[ids], model.opt.gravity.copy()
    found = np.empty((2, len(motion.time_s), len(ids), len(bodies)))
    forces, jacobian = np.zeros(model.nv), np.zeros((3, model.nv))
    model.opt.gravity[:] = 0
    for row in range(len(motion.time_s)):
        data.qpos[model.jnt_qposadr[ids]] = motion.position[row]
        data.qvel[dofs], data.qacc[dofs] = motion.velocity[row], motion.acceleration[row]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        inertias = data.cinert.copy()
        for column, body in enumerate(bodies):
            data.cinert[:] = 0
            data.cinert[body] = inertias[body]
            mujoco.mj_rne(model, data, 1, forces)
            mujoco.mj_jacBodyCom(model, data, jacobian, None, body)
            found[:, row, :, column] = (
                forces[dofs],
                -model.body_mass[body] * gravity @ jacobian[:, dofs],
            )
    model.opt.gravity[:] = gravity
    return found[0], found[1]


def _fit(
    per_body: Array, effort: Array, motion: Smoothed, rotors: tuple[Array, Array]
) -> tuple[Array, Array, float]:
    """Each body's extra share of mass and each joint's PER_JOINT, their errors, and the rest."""
    (rows, joints, bodies), (armature, armature_doubt) = per_body.shape, rotors
    features = np.zeros((joints, rows, bodies + joints * len(PER_JOINT)))
    features[..., :bodies] = per_body.swapaxes(0, 1)
    # A driver's effort may be stamped a little early or late: that is its slope.
    skew = np.gradient(motion.effort, axis=0)
    own = np.array([motion.velocity, motion.direction, motion.acceleration, 0 * skew + 1, skew])
    for joint in range(joints):
        first = bodies + joint * len(PER_JOINT)
        features[joint, :, first : first + len(PER_JOINT)] = own[..., joint].T
    target = (effort - per_body.sum(axis=2) - armature * motion.acceleration).T
    prior, spread = np.zeros(features.shape[2]), motion.effort.std(axis=0) + 1e-9
    prior[:bodies] = PRIOR_SHARE**-2
    prior[bodies + PER_JOINT.index("armature") :: len(PER_JOINT)] = armature_doubt**-2
    noise = 0.1 * spread
    for _ in range(3):  # each joint is weighted by how well it fits, and how many samples count
        weighted = (features / noise[:, None, None]).reshape(joints * rows, -1)
        covariance = uncertainty.inverse(weighted.T @ weighted + np.diag(prior))
        values = covariance @ (weighted.T @ (target / noise[:, None]).ravel())
        left = target - features @ values
        worth = [np.sqrt(2 * uncertainty.correlation_factor(row)) for row in left]
        noise = np.maximum(left.std(axis=1), 2e-3 * spread) * worth
    return (
        values,
        np.sqrt(np.diag(covariance)),
        float(np.sqrt(np.mean((left.std(axis=1) / spread) ** 2))),
    )
