"""The simulated robot, before and after it is made like the identified one."""

from pathlib import Path

import mujoco

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.identified import load_identified
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.identified_gaps import identified_gaps
from sim2real_bridge.sim.robot import SimRobot
from sim2real_bridge.sim.world import in_world
from sim2real_bridge.sim.world_ranges import make_world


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
    gaps = identified_gaps(found.model_copy(update={"joints": own}), simulated_model(deployment))
    best = {name: float(ends[1]) for name, ends in gaps.items()}
    return in_world(deployment, make_world(best, file))
