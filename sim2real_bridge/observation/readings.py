"""One reading of one source, and interpolation between readings."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from sim2real_bridge.contract.quantities import Array

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Reading:
    """`parts` are in SI units, and one that the message marks as unavailable is absent.

    They are: position, orientation (x, y, z, w), linear and angular (velocities), acceleration,
    force, torque, and an array's values.
    """

    stamp_ns: int
    frame: str = ""
    parts: Mapping[str, Array] = field(default_factory=dict)
    payload: Any = None  # a text, a Picture, a Cloud, or the message itself
    child_frame: str = ""  # of odometry: the moving frame, which its velocities are in


def neighbours(entries: Sequence[T], time_ns: int, stamp: Callable[[T], int]) -> tuple[T, T, float]:
    """The entries on either side of `time_ns`, and how far it is from one to the other."""
    index = bisect_left(entries, time_ns, key=stamp)
    before, after = entries[max(index - 1, 0)], entries[min(index, len(entries) - 1)]
    span_ns = stamp(after) - stamp(before)
    return before, after, (time_ns - stamp(before)) / span_ns if span_ns else 0.0


def interpolate(readings: Sequence[Reading], time_ns: int) -> Reading:
    """What cannot be blended, such as a picture, comes from the nearer reading."""
    before, after, share = neighbours(readings, time_ns, lambda reading: reading.stamp_ns)
    nearer = before if share < 0.5 else after
    shapes = [{name: part.shape for name, part in r.parts.items()} for r in (before, after)]
    if share in (0, 1) or not nearer.parts or before.frame != after.frame or shapes[0] != shapes[1]:
        return nearer
    parts = {}
    for name, start in before.parts.items():
        end = after.parts[name]
        if name == "orientation" and start @ end < 0:
            start = -start
        parts[name] = start + share * (end - start)
    return replace(nearer, stamp_ns=time_ns, parts=parts)
