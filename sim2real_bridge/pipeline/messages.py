"""From our own messages to plain objects. It reads attributes only, so a trace's do as well."""

from typing import Any

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.pipeline.normalizer import Observation


def _rows(values: Any, columns: int) -> Array:
    """Left flat if they do not fit, for the receiver's check to report."""
    flat = np.array(values)
    return flat.reshape(-1, columns) if columns and len(flat) % columns == 0 else flat


def read_observation(message: Any) -> Observation:
    """Raises ValueError or TypeError if a tensor's data do not match its type and shape."""
    inputs = {t.name: np.frombuffer(t.data, t.dtype).reshape(t.shape) for t in message.inputs}
    anchors = np.array(message.position), np.array(message.last_target)
    stamp_ns = nanoseconds(message.stamp)
    return Observation(
        message.epoch,
        message.tick,
        stamp_ns,
        inputs,
        *anchors,
        message.emulated,
        nanoseconds(message.step),
    )


def read_chunk(message: Any) -> ActionChunk:
    return ActionChunk(
        message.epoch,
        message.tick,
        nanoseconds(message.stamp),
        nanoseconds(message.step),
        list(message.joint_names),
        _rows(message.positions, len(message.joint_names)),
        np.array(message.raw),
        nanoseconds(message.inference),
        message.disagreement,
    )


def read_commands(message: Any, joints: list[str]) -> Spline | None:
    """None in shadow."""
    if not len(message.control_points):
        return None
    points = _rows(message.control_points, len(joints))
    return Spline(nanoseconds(message.start), nanoseconds(message.step), points)


def read_setpoints(message: Any, joints: list[str]) -> Setpoints:
    """In the order of `joints`. The arrays are empty unless it has a finite value for each."""
    arrays, values = (message.position, message.stiffness, message.damping), np.zeros((3, 0))
    if sorted(message.joint_names) == sorted(joints) and all(len(a) == len(joints) for a in arrays):
        ordered = np.array(arrays)[:, [message.joint_names.index(joint) for joint in joints]]
        values = ordered if np.isfinite(ordered).all() else values
    return Setpoints(
        message.epoch, nanoseconds(message.stamp), nanoseconds(message.timeout), *values
    )
