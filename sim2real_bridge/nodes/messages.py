"""Writing standard ROS messages. observation/decoding.py reads them."""

from array import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import TransformStamped

from sim2real_bridge.contract.quantities import NS_PER_S, Array
from sim2real_bridge.frames.transform import Transform


def time_message(time_ns: int) -> Time:
    return Time(sec=time_ns // NS_PER_S, nanosec=time_ns % NS_PER_S)


def duration_message(duration_ns: int) -> Duration:
    return Duration(sec=duration_ns // NS_PER_S, nanosec=duration_ns % NS_PER_S)


def doubles(values: Array) -> "array[float]":
    """Messages take an array as it is, but check a list element by element."""
    return array("d", np.asarray(values, dtype=float).tobytes())


def fill(vector: Any, values: Array) -> None:
    """Set x, y, z and, for a quaternion, w."""
    for name, value in zip("xyzw", values.tolist(), strict=False):
        setattr(vector, name, value)


def write_transform(parent: str, child: str, pose: Transform, stamp_ns: int) -> TransformStamped:
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, time_message(stamp_ns)
    fill(message.transform.translation, pose.translation_m)
    fill(message.transform.rotation, pose.rotation.as_quat())
    return message
