"""The serialized form of the messages that are handled many times a second.

rclpy builds a Python object for every field, and copies an image twice more. Those were a third
of the bridge's CPU time.
"""

import struct
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState

from sim2real_bridge.contract.quantities import NS_PER_S
from sim2real_bridge.motion.stream import Window
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.trace.cdr import AFTER_STAMP, Cursor

LITTLE_ENDIAN = b"\x00\x01\x00\x00"
# The doubles in one element of each sequence of a trajectory's point. 0 stands for its time.
POINT, MULTI_DOF_POINT = (1, 1, 1, 1, 0), (7, 6, 6, 0)
ENDS_WITH_SCALING = hasattr(JointTrajectoryControllerState, "speed_scaling_factor")


class NamedJoints:
    """Reads the messages that start with a header and joint names, which seldom change."""

    def __init__(self) -> None:
        self._labels, self._names = b"", tuple[str, ...]()

    def joint_state(self, encoded: bytes) -> JointReading:
        reader, stamp_ns = self._open(encoded)
        return JointReading(
            stamp_ns, self._names, reader.doubles(), reader.doubles(), reader.doubles()
        )

    def controller_state(self, encoded: bytes) -> tuple[JointReading, float, int]:
        """The reference, the speed scaling or else zero, and the reference's time [ns]."""
        reader, stamp_ns = self._open(encoded)
        reference = JointReading(stamp_ns, self._names, reader.doubles())
        reader.skip(POINT[1:-1])
        seconds, nanoseconds = reader.numbers("i", 2, 4)
        elapsed_ns = seconds * NS_PER_S + nanoseconds
        if not ENDS_WITH_SCALING:
            return reference, 0.0, elapsed_ns
        reader.skip(3 * POINT)
        for _ in range(reader.numbers("I", 1, 4)[0]):
            reader.text()
        reader.skip(4 * MULTI_DOF_POINT)
        return reference, reader.numbers("d", 1, 8)[0], elapsed_ns

    def _open(self, encoded: bytes) -> tuple[Cursor, int]:
        reader = Cursor(encoded)
        seconds, nanoseconds = reader.numbers("i", 2, 4)
        if self._labels and encoded.startswith(self._labels, AFTER_STAMP):
            reader.offset += len(self._labels)
        else:
            reader.text()
            self._names = tuple(reader.text() for _ in range(reader.numbers("I", 1, 4)[0]))
            self._labels = encoded[AFTER_STAMP : reader.offset]
        return reader, seconds * NS_PER_S + nanoseconds


def read_image(encoded: bytes) -> Any:
    """With the fields of a sensor_msgs/Image. Its pixels are not copied."""
    reader, image = Cursor(encoded), SimpleNamespace()
    seconds, nanoseconds = reader.numbers("i", 2, 4)
    image.header = SimpleNamespace(
        stamp=SimpleNamespace(sec=seconds, nanosec=nanoseconds), frame_id=reader.text()
    )
    (image.height, image.width), image.encoding = reader.numbers("I", 2, 4), reader.text()
    (image.is_bigendian,), (image.step,) = reader.numbers("B", 1, 1), reader.numbers("I", 1, 4)
    image.data = reader.octets()
    return image


class WindowWriter:
    """Writes a trajectory_msgs/JointTrajectory with positions, velocities and accelerations."""

    def __init__(self, joints: list[str]) -> None:
        self._labels = _text("") + struct.pack("<I", len(joints)) + b"".join(map(_text, joints))
        self._joints = len(joints)
        # Whether the first point's first length ends where a double may start.
        self._packed = len(self._labels) % 8 == 0

    def write(self, window: Window) -> bytes:
        count = len(window.offsets_ns)
        # In units of 8 bytes: three times a length and the values, no efforts, and the time.
        points = _blank_points(count, self._joints).copy()
        rows = points[:, :-1].reshape(count, 3, -1)
        rows[:, :, 1:].view("<f8")[:] = window.values.swapaxes(0, 1)
        times = np.array([divmod(offset_ns, NS_PER_S) for offset_ns in window.offsets_ns], "<u4")
        words = points.view("<u4")
        # A time's second half shares its 8 bytes with the next point's first length.
        words[:, -1], words[1:, 0] = times[:, 0], times[:-1, 1]
        first = struct.pack("<II" if self._packed else "<II4x", count, self._joints)
        stamp = struct.pack("<iI", *divmod(window.stamp_ns, NS_PER_S))
        return b"".join(
            [LITTLE_ENDIAN, stamp, self._labels, first, words.ravel()[2:], times[-1, 1:]]
        )


@lru_cache(maxsize=64)
def _blank_points(count: int, joints: int) -> Any:
    points = np.zeros((count, 3 * (joints + 1) + 1), "<u8")
    points[:, joints + 1 : -1 : joints + 1] = joints
    points[:, 0] = joints << 32
    return points


def _text(text: str) -> bytes:
    octets = text.encode() + b"\0"
    return struct.pack("<I", len(octets)) + octets + bytes(-len(octets) % 4)
