"""Conversion between ROS messages and the pipeline's plain objects."""

from array import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import TransformStamped
from scipy.spatial.transform import Rotation
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from sim2real_bridge import msg
from sim2real_bridge.contract.quantities import NS_PER_S, Array
from sim2real_bridge.frames.transform import Transform
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.motion.stream import Window
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.pipeline.normalizer import Observation


def nanoseconds(stamp: Time | Duration) -> int:
    return int(stamp.sec * NS_PER_S + stamp.nanosec)


def time_message(time_ns: int) -> Time:
    return Time(sec=time_ns // NS_PER_S, nanosec=time_ns % NS_PER_S)


def duration_message(duration_ns: int) -> Duration:
    return Duration(sec=duration_ns // NS_PER_S, nanosec=duration_ns % NS_PER_S)


def doubles(values: Array) -> "array[float]":
    """Messages take an array as it is, but check a list element by element."""
    return array("d", np.asarray(values, dtype=float).tobytes())


def xyz(vector: Any) -> list[float]:
    return [vector.x, vector.y, vector.z]


def xyzw(quaternion: Any) -> list[float]:
    return [*xyz(quaternion), quaternion.w]


def fill(vector: Any, values: Array) -> None:
    """Set x, y, z and, for a quaternion, w."""
    for name, value in zip("xyzw", values.tolist(), strict=False):
        setattr(vector, name, value)


def _rows(values: "array[float]", columns: int) -> Array:
    """Left flat if they do not fit, for the receiver's check to report."""
    flat = np.array(values)
    return flat.reshape(-1, columns) if columns and len(flat) % columns == 0 else flat


def read_joint_state(message: Any) -> JointReading:
    stamp_ns = nanoseconds(message.header.stamp)
    return JointReading(stamp_ns, message.name, message.position, message.velocity, message.effort)


def read_transform(message: TransformStamped) -> Transform:
    pose = message.transform
    return Transform(np.array(xyz(pose.translation)), Rotation.from_quat(xyzw(pose.rotation)))


def write_transform(parent: str, child: str, pose: Transform, stamp_ns: int) -> TransformStamped:
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, time_message(stamp_ns)
    fill(message.transform.translation, pose.translation_m)
    fill(message.transform.rotation, pose.rotation.as_quat())
    return message


def write_observation(observation: Observation) -> msg.Observation:
    return msg.Observation(
        stamp=time_message(observation.stamp_ns),
        epoch=observation.epoch,
        tick=observation.tick,
        inputs=[
            msg.Tensor(name=name, dtype=t.dtype.name, shape=t.shape, data=array("B", t.tobytes()))
            for name, t in observation.inputs.items()
        ],
        anchor=doubles(observation.anchor),
        emulated=observation.emulated,
    )


def read_observation(message: msg.Observation) -> Observation:
    """Raises ValueError or TypeError if a tensor's data do not match its type and shape."""
    inputs = {t.name: np.frombuffer(t.data, t.dtype).reshape(t.shape) for t in message.inputs}
    stamp_ns, anchor = nanoseconds(message.stamp), np.array(message.anchor)
    return Observation(message.epoch, message.tick, stamp_ns, inputs, anchor, message.emulated)


def write_chunk(chunk: ActionChunk) -> msg.ActionChunk:
    return msg.ActionChunk(
        stamp=time_message(chunk.stamp_ns),
        step=duration_message(chunk.step_ns),
        epoch=chunk.epoch,
        tick=chunk.tick,
        joint_names=chunk.joints,
        positions=doubles(chunk.positions),
        raw=doubles(chunk.raw),
    )


def read_chunk(message: msg.ActionChunk) -> ActionChunk:
    return ActionChunk(
        message.epoch,
        message.tick,
        nanoseconds(message.stamp),
        nanoseconds(message.step),
        list(message.joint_names),
        _rows(message.positions, len(message.joint_names)),
        np.array(message.raw),
    )


def write_commands(epoch: int, command: Spline) -> msg.CommandsInFlight:
    return msg.CommandsInFlight(
        start=time_message(command.start_ns),
        step=duration_message(command.step_ns),
        epoch=epoch,
        control_points=doubles(command.points),
    )


def read_commands(message: msg.CommandsInFlight, joint_count: int) -> Spline:
    points = _rows(message.control_points, joint_count)
    return Spline(nanoseconds(message.start), nanoseconds(message.step), points)


def write_window(window: Window, joints: list[str]) -> JointTrajectory:
    message = JointTrajectory(joint_names=joints)
    message.header.stamp = time_message(window.stamp_ns)
    values, size = doubles(window.values.swapaxes(0, 1)), len(joints)
    message.points = [
        JointTrajectoryPoint(
            positions=values[start : start + size],
            velocities=values[start + size : start + 2 * size],
            accelerations=values[start + 2 * size : start + 3 * size],
            time_from_start=duration_message(offset_ns),
        )
        for start, offset_ns in zip(range(0, len(values), 3 * size), window.offsets_ns, strict=True)
    ]
    return message
