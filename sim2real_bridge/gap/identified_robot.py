"""The simulated robot, before and after it is made like the identified one."""

from pathlib import Path

import mujoco
import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.identified import load_identified
from sim2real_bridge.gap.rigid_fit import Nominal
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.robot import SimRobot
from sim2real_bridge.sim.world import in_world
from sim2real_bridge.sim.world_ranges import IDENTIFIED_GAPS, make_world


def simulated_model(deployment: Deployment) -> mujoco.MjModel:
    """With the gains that its servos run at."""
    if not deployment.is_compliant:
        return SimRobot(deployment).plant.model
    plant = CompliantRobot(deployment).plant
    plant.set_gains(*deployment.servo_gains())
    return plant.model


def as_identified(deployment: Deployment, file: Path) -> Deployment:
    """Its `sim` takes the best fit of every quantity. Raises FileError."""
    found, joints = load_identified(file), deployment.joints
    if not (own := {name: joint for name, joint in found.joints.items() if name in joints}):
        raise FileError(file, "joints", f"has none of {', '.join(joints)}. Identify this robot.")
    gaps = {
        f"joints.{name}.{gap}": getattr(joint, quantity).value
        for name, joint in own.items()
        for quantity, gap in IDENTIFIED_GAPS.items()
        if getattr(joint, quantity)
    }
    gaps |= {f"bodies.{n}.mass_ratio": body.mass_ratio.value for n, body in found.bodies.items()}
    nominal = Nominal.of(simulated_model(deployment), joints)
    drag = [nominal.model.joint(joint).damping[0] for joint in joints]
    # The simulated servo has a lag of its own, which must not be counted twice.
    servo_s = dict(zip(joints, (nominal.servo_damping + drag) / nominal.stiffness, strict=True))
    spare_s = {n: max(j.lag_s.value - servo_s[n], 0.0) for n, j in own.items() if j.lag_s}
    delays_s = [joint.delay_s.value for joint in own.values() if joint.delay_s]
    if delays_s or spare_s:  # the joints share one bus
        gaps["command_delay_s"] = delay_s = float(np.median(delays_s or list(spare_s.values())))
        for name in spare_s.keys() - found.known("stiffness_ratio").keys():
            gaps[f"joints.{name}.motor_lag_s"] = max(float(spare_s[name]) - delay_s, 0.0)
    return in_world(deployment, make_world(gaps, file))
