"""A reading as the standard message that a real sensor would have sent."""

from typing import Any

import numpy as np

from sim2real_bridge.contract.sources import Source
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.trace.messages import header, message

NO_VALUE = [-1.0, *[0.0] * 8]
VECTORS = {
    "pose": ("geometry_msgs/PoseStamped", ("position", "orientation")),
    "twist": ("geometry_msgs/TwistStamped", ("linear", "angular")),
    "wrench": ("geometry_msgs/WrenchStamped", ("force", "torque")),
}
IMU_FIELDS = {
    "orientation": "orientation",
    "angular": "angular_velocity",
    "acceleration": "linear_acceleration",
}


def as_message(reading: Reading, source: Source) -> Any | None:
    """None for a kind that is never simulated."""
    parts, head = reading.parts, header(reading.stamp_ns, reading.frame)

    def group(kind: str) -> dict[str, Any]:
        return {name: parts[name] for name in VECTORS[kind][1] if name in parts}

    if source.type in VECTORS:
        return message(VECTORS[source.type][0], header=head, **{source.type: group(source.type)})
    if source.type == "point":
        return message("geometry_msgs/PointStamped", header=head, point=parts["position"])
    if source.type == "imu":
        given: dict[str, Any] = {f: parts[part] for part, f in IMU_FIELDS.items() if part in parts}
        absent = {f"{name}_covariance": NO_VALUE for name in {*IMU_FIELDS.values()} - {*given}}
        return message("sensor_msgs/Imu", header=head, **given, **absent)
    if source.type == "odometry":
        pose, twist = {"pose": group("pose")}, {"twist": group("twist")}
        child = reading.child_frame
        return message(
            "nav_msgs/Odometry", header=head, child_frame_id=child, pose=pose, twist=twist
        )
    if source.type == "array":
        return message("std_msgs/Float64MultiArray", data=parts["values"])
    if source.type == "text":
        return message("std_msgs/String", data=reading.payload)
    return _image(reading.payload, head) if source.type == "image" else None


def _image(picture: Any, head: Any) -> Any:
    (width, height), pixels = picture.size, np.ascontiguousarray(picture.samples)
    return message(
        "sensor_msgs/Image",
        header=head,
        width=width,
        height=height,
        encoding=picture.encoding,
        step=pixels[0].nbytes,
        data=pixels.view(np.uint8),
    )
