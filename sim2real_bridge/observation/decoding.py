"""From ROS messages to readings. It reads attributes only, so a bag's messages do as well."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.parameters import SourceBinding
from sim2real_bridge.contract.quantities import NS_PER_S, Array
from sim2real_bridge.contract.sources import MAX_ARRAY_VALUES, MAX_TEXT_CHARACTERS, Source
from sim2real_bridge.frames.camera import CameraInfo
from sim2real_bridge.frames.transform import Transform
from sim2real_bridge.observation.clouds import Cloud
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.observation.sensors import SourceBuffer

Parts = dict[str, Array]


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)


def _xyz(vector: Any) -> Array:
    return np.array([vector.x, vector.y, vector.z])


def _xyzw(quaternion: Any) -> Array:
    return np.array([quaternion.x, quaternion.y, quaternion.z, quaternion.w])


def read_pose(pose: Any) -> Parts:
    return {"position": _xyz(pose.position), "orientation": _xyzw(pose.orientation)}


def _twist(twist: Any) -> Parts:
    return {"linear": _xyz(twist.linear), "angular": _xyz(twist.angular)}


def _wrench(wrench: Any) -> Parts:
    return {"force": _xyz(wrench.force), "torque": _xyz(wrench.torque)}


def _imu(imu: Any) -> Parts:
    """A covariance that starts with -1 marks a part as unavailable."""
    parts = (
        ("orientation", _xyzw(imu.orientation), imu.orientation_covariance),
        ("angular", _xyz(imu.angular_velocity), imu.angular_velocity_covariance),
        ("acceleration", _xyz(imu.linear_acceleration), imu.linear_acceleration_covariance),
    )
    return {name: values for name, values, covariance in parts if covariance[0] != -1}


def _array(message: Any) -> Parts:
    if len(message.data) > MAX_ARRAY_VALUES:
        raise SensorError(f"The array has over {MAX_ARRAY_VALUES:,} values. Publish fewer.")
    return {"values": np.array(message.data[message.layout.data_offset :], dtype=float)}


# For each type of source, the messages that can carry it. None means that it has a payload.
MESSAGE_TYPES: dict[str, dict[str, Callable[[Any], Parts] | None]] = {
    "point": {
        "geometry_msgs/msg/PointStamped": lambda m: {"position": _xyz(m.point)},
        "geometry_msgs/msg/Point": lambda m: {"position": _xyz(m)},
        "geometry_msgs/msg/PoseStamped": lambda m: read_pose(m.pose),
    },
    "pose": {
        "geometry_msgs/msg/PoseStamped": lambda m: read_pose(m.pose),
        "geometry_msgs/msg/Pose": read_pose,
        "geometry_msgs/msg/PoseWithCovarianceStamped": lambda m: read_pose(m.pose.pose),
        "geometry_msgs/msg/TransformStamped": lambda m: {
            "position": _xyz(m.transform.translation),
            "orientation": _xyzw(m.transform.rotation),
        },
    },
    "imu": {"sensor_msgs/msg/Imu": _imu},
    "odometry": {"nav_msgs/msg/Odometry": lambda m: read_pose(m.pose.pose) | _twist(m.twist.twist)},
    "twist": {
        "geometry_msgs/msg/Twist": _twist,
        "geometry_msgs/msg/TwistStamped": lambda m: _twist(m.twist),
        "geometry_msgs/msg/TwistWithCovarianceStamped": lambda m: _twist(m.twist.twist),
    },
    "wrench": {
        "geometry_msgs/msg/WrenchStamped": lambda m: _wrench(m.wrench),
        "geometry_msgs/msg/Wrench": _wrench,
    },
    "array": {"std_msgs/msg/Float64MultiArray": _array, "std_msgs/msg/Float32MultiArray": _array},
    "text": {"std_msgs/msg/String": None},
    "image": {"sensor_msgs/msg/Image": None, "sensor_msgs/msg/CompressedImage": None},
    "point_cloud": {"sensor_msgs/msg/PointCloud2": None},
}


def accepted_types(source: Source) -> list[str]:
    return [source.message_type] if source.message_type else list(MESSAGE_TYPES[source.type])


def wrong_type(found: str, accepted: list[str]) -> str:
    return f"It carries {found}, not {' or '.join(accepted)}. "


def receive(
    buffer: SourceBuffer, type_name: str, message: Any, now_ns: int, count: int = 1
) -> None:
    """Add a message to its source's buffer, or drop it there with the reason."""
    try:
        buffer.add(read_message(message, type_name, buffer.spec, buffer.binding, now_ns), count)
    except SensorError as error:
        buffer.drop(error)


def read_message(
    message: Any, type_name: str, source: Source, binding: SourceBinding, received_ns: int
) -> Reading:
    """A message without a header counts from its arrival. Raises SensorError if it is malformed."""
    header = getattr(message, "header", None)
    # A command is as old as its arrival, whatever a script or a GUI stamped it with.
    stamp_ns = nanoseconds(header.stamp) if header and not source.command else received_ns
    frame = binding.frame or (header.frame_id if header else "")
    if read_parts := MESSAGE_TYPES.get(source.type, {}).get(type_name):
        child_frame = message.child_frame_id if source.type == "odometry" else ""
        return Reading(stamp_ns, frame, read_parts(message), child_frame=child_frame)
    return Reading(stamp_ns, frame, payload=_payload(message, type_name, source, binding))


def _payload(message: Any, type_name: str, source: Source, binding: SourceBinding) -> Any:
    if source.type == "text":
        if len(message.data) > MAX_TEXT_CHARACTERS:
            raise SensorError(f"The text has over {MAX_TEXT_CHARACTERS} characters. Shorten it.")
        return message.data
    if source.type == "image":
        from sim2real_bridge.observation import pictures  # OpenCV is slow to import

        if type_name.endswith("CompressedImage"):
            return pictures.CompressedPicture(message, binding)
        return pictures.Picture.from_message(message, binding)
    return Cloud.from_message(message) if source.type == "point_cloud" else message


def read_joint_state(message: Any) -> JointReading:
    stamp_ns = nanoseconds(message.header.stamp)
    return JointReading(stamp_ns, message.name, message.position, message.velocity, message.effort)


def read_controller_state(message: Any) -> tuple[JointReading, float]:
    """The reference, and the speed scaling, which older releases leave out."""
    stamp_ns = nanoseconds(message.header.stamp)
    reference = JointReading(stamp_ns, list(message.joint_names), message.reference.positions)
    return reference, getattr(message, "speed_scaling_factor", 0.0)


def read_interface(message: Any, interface: str) -> dict[str, float]:
    """One interface of a DynamicJointState, by joint."""
    return {
        joint: value
        for joint, states in zip(message.joint_names, message.interface_values, strict=False)
        for name, value in zip(states.interface_names, states.values, strict=False)
        if name == interface
    }


def read_transform(message: Any) -> Transform:
    pose = message.transform
    if not np.linalg.norm(xyzw := _xyzw(pose.rotation)) > 0:
        raise SensorError(f"'{message.child_frame_id}' has the rotation {xyzw} in tf. Correct it.")
    return Transform(_xyz(pose.translation), Rotation.from_quat(xyzw))


def read_camera_info(message: Any) -> CameraInfo:
    roi, binning = message.roi, np.maximum([message.binning_x, message.binning_y], 1)
    width, height = np.array([roi.width or message.width, roi.height or message.height]) // binning
    pinhole = np.array(message.k)[[0, 4, 2, 5]] - [0, 0, roi.x_offset, roi.y_offset]
    return CameraInfo(
        message.header.frame_id, int(width), int(height), pinhole / np.tile(binning, 2)
    )
