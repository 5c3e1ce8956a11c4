"""Everything that a term may look at. A user's own term is handed this too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.frames.axes import relabelling
from sim2real_bridge.frames.transform import IDENTITY, Transform, TransformTree
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.observation.sensors import Sensors

QUATERNION_NORM_TOLERANCE = 0.02


@lru_cache(maxsize=8)
def _rotation(*xyzw: float) -> Rotation:
    """Terms and guards ask for the same one in each tick, and making it is slow."""
    return Rotation.from_quat(xyzw)


@dataclass(frozen=True)
class Memory:
    """What earlier ticks left behind, for the commanded joints."""

    tick: int
    last_action: Array
    last_target: Array  # as requested [rad or m]
    last_sent: Array  # after the limits
    prefix: Callable[
        [int], Array
    ]  # that many rows of what is left of the last chunk, as raw actions
    late_rows: int


NO_MEMORY = Memory(0, np.zeros(0), np.zeros(0), np.zeros(0), np.zeros, 0)


@dataclass(frozen=True)
class Moment:
    now_ns: int
    aligned_ns: int | None  # the time that sensors are interpolated to, if any
    joints: Joints
    memory: Memory
    sensors: Sensors
    tree: TransformTree
    predicted: Mapping[str, Reading] = field(default_factory=dict)  # in place of what was measured

    def read(self, source: str) -> Reading:
        return self.predicted.get(source) or self.sensors.sources[source].read(
            self.now_ns, self.aligned_ns
        )

    def part(self, source: str, name: str) -> Array:
        """One part of a source's reading, as published. It is there, and finite."""
        topic, values = self.sensors.sources[source].topic, self.read(source).parts.get(name)
        if values is None:
            raise SensorError(
                f"'{topic}' marks its {name} as unavailable. Publish it, for an IMU's orientation "
                "with a filter such as imu_filter_madgwick."
            )
        if not np.isfinite(values).all():
            raise SensorError(f"'{topic}' has the {name} {values}. Make it publish finite values.")
        return values

    def rotation(self, source: str) -> Rotation:
        xyzw = self.part(source, "orientation")
        if abs(xyzw @ xyzw - 1) > 2 * QUATERNION_NORM_TOLERANCE:
            topic = self.sensors.sources[source].topic
            raise SensorError(f"'{topic}' has no orientation: {xyzw}. Publish a unit quaternion.")
        return _rotation(*xyzw.tolist())

    def pose(self, source: str, frame: str) -> Transform:
        """A pose source, in `frame`."""
        published = Transform(self.part(source, "position"), self.rotation(source))
        transform = self.transform(source, frame)
        return published if transform is IDENTITY else transform @ published

    def lookup(self, parent: str, child: str) -> Transform:
        return self.tree.lookup(parent, child, self.aligned_ns or self.now_ns)

    def transform(self, source: str, frame: str, *, moving: bool = False) -> Transform:
        """What takes a source's numbers into `frame`.

        With `moving`, odometry's numbers are those in its child frame, not in its header's.
        """
        buffer, reading = self.sensors.sources[source], self.read(source)
        origin = (moving and reading.child_frame) or reading.frame
        if moving and buffer.spec.type == "odometry" and not reading.child_frame:
            raise SensorError(f"'{buffer.topic}' has no child_frame_id. Make it fill that in.")
        if not origin:
            raise SensorError(
                f"'{buffer.topic}' names no frame. Make it fill in header.frame_id, or set "
                f"sources.{source}.frame."
            )
        if origin.lstrip("/") == frame:
            transform = IDENTITY
        elif origin != reading.frame and frame == reading.frame:
            transform = self.pose(source, frame)  # odometry says this itself
        else:
            stamp_ns = self.now_ns if buffer.spec.command else reading.stamp_ns
            transform = self.tree.lookup(frame, origin, stamp_ns)
        if buffer.binding.data_axes and buffer.spec.axes and source not in self.predicted:
            return transform @ relabelling(buffer.spec.axes, buffer.binding.data_axes)
        return transform

    def vector(self, source: str, name: str, frame: str) -> Array:
        """A part that is a direction, such as a velocity, in the axes of `frame`."""
        values, transform = self.part(source, name), self.transform(source, frame, moving=True)
        return values if transform is IDENTITY else np.asarray(transform.rotation.apply(values))

    def velocity(self, source: str, frame: str, at: str = "") -> Array:
        """The linear velocity in the axes of `frame`; of `at`, if that is on the same body."""
        velocity = self.vector(source, "linear", frame)
        if not at or (to_point := self.transform(source, at, moving=True)) is IDENTITY:
            return velocity
        swing = np.cross(self.part(source, "angular"), to_point.inverse().translation_m)
        return np.asarray(
            velocity + self.transform(source, frame, moving=True).rotation.apply(swing)
        )

    def oldest_ns(self) -> int:
        """The stamp of the oldest sensor reading."""
        sensors = (name for name, buffer in self.sensors.sources.items() if not buffer.spec.command)
        return min([self.joints.stamp_ns, *(self.read(name).stamp_ns for name in sensors)])

    def attitude(self, source: str, frame: str) -> Rotation:
        """The orientation in the world of `frame`, which moves with an IMU or with odometry."""
        rotation, transform = self.rotation(source), self.transform(source, frame, moving=True)
        return rotation if transform is IDENTITY else rotation * transform.rotation.inv()
