"""The value of each kind of term, before clipping and scaling."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract import terms
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.frames.transform import IDENTITY, Transform, TransformTree
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.observation.sensors import Reading, Sensors

PER_METRE = {"m": 1.0, "cm": 100.0, "mm": 1000.0}
QUATERNION_NORM_TOLERANCE = 0.02


@dataclass(frozen=True)
class Moment:
    """Everything that a term may look at."""

    now_ns: int
    joints: Joints
    default_position: Array
    last_action: Array
    sensors: Sensors
    tree: TransformTree

    def read_in(self, source: str, frame: str) -> tuple[Reading, Transform]:
        """A source's reading, and the transform that takes it into `frame`."""
        reading = self.sensors.read(source, self.now_ns)
        if not reading.frame:
            topic = self.sensors.topic(source)
            raise SensorError(f"'{topic}' has no frame. Make it fill in header.frame_id.")
        if reading.frame == frame:
            return reading, IDENTITY
        return reading, self.tree.lookup(frame, reading.frame, reading.stamp_ns)


@singledispatch
def evaluate(term: terms.BaseTerm, moment: Moment) -> Array:
    raise TypeError(f"No rule for {type(term).__name__}")


@evaluate.register
def _joint_position(term: terms.JointPosition, moment: Moment) -> Array:
    origin = moment.default_position if term.relative_to == "default" else 0.0
    return moment.joints.position - origin


@evaluate.register
def _joint_velocity(term: terms.JointVelocity, moment: Moment) -> Array:
    return moment.sensors.joints.require(moment.joints.velocity, "velocity")


@evaluate.register
def _last_action(term: terms.LastAction, moment: Moment) -> Array:
    return moment.last_action


@evaluate.register
def _point(term: terms.Point, moment: Moment) -> Array:
    reading, transform = moment.read_in(term.source, term.frame)
    return transform.apply(reading.values[:3]) * PER_METRE[term.unit]


@evaluate.register
def _pose(term: terms.Pose, moment: Moment) -> Array:
    reading, transform = moment.read_in(term.source, term.frame)
    if abs(np.linalg.norm(xyzw := reading.values[3:]) - 1) > QUATERNION_NORM_TOLERANCE:
        topic = moment.sensors.topic(term.source)
        raise SensorError(f"'{topic}' has the orientation {xyzw}. Publish a unit quaternion.")
    pose = transform @ Transform(reading.values[:3], Rotation.from_quat(xyzw))
    # The sign is kept: q and -q are one rotation, but not one input to a network.
    order = [3, 0, 1, 2] if term.rotation == "quaternion_wxyz" else [0, 1, 2, 3]
    return np.append(pose.translation_m * PER_METRE[term.unit], pose.rotation.as_quat()[order])
