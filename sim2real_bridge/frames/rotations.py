"""The ways that policies write a rotation."""

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.terms import RotationEncoding

MIN_LENGTH = 0.1  # a shorter vector's direction is noise


def encode(rotation: Rotation, encoding: RotationEncoding, positive_w: bool) -> Array:
    if encoding in ("quaternion_wxyz", "quaternion_xyzw"):
        # q and -q are one rotation, but not one input to a network.
        xyzw = rotation.as_quat(canonical=positive_w)
        return np.asarray(xyzw[[3, 0, 1, 2]] if encoding == "quaternion_wxyz" else xyzw)
    if encoding == "rotation_vector":
        return np.asarray(rotation.as_rotvec())
    if encoding == "roll_pitch_yaw":
        return np.asarray(rotation.as_euler("xyz"))
    matrix = np.asarray(rotation.as_matrix())
    chosen = {"matrix": matrix, "first_two_rows": matrix[:2], "first_two_columns": matrix.T[:2]}
    return chosen[encoding].ravel()


def decode(rows: Array, encoding: RotationEncoding) -> Rotation:
    """One rotation for each row. Raises ValueError for a row that is near no rotation."""
    if encoding == "rotation_vector":
        return Rotation.from_rotvec(rows)
    if encoding == "roll_pitch_yaw":
        return Rotation.from_euler("xyz", rows)
    if encoding in ("quaternion_wxyz", "quaternion_xyzw"):
        return Rotation.from_quat(_unit(np.roll(rows, -(encoding == "quaternion_wxyz"), axis=1)))
    # A network's vectors are only roughly at right angles; Gram-Schmidt is what training assumed.
    first = _unit(rows[:, :3])
    second = _unit(rows[:, 3:6] - first * np.sum(first * rows[:, 3:6], axis=1, keepdims=True))
    axes = [first, second, np.cross(first, second)]
    return Rotation.from_matrix(np.stack(axes, axis=2 if encoding == "first_two_columns" else 1))


def _unit(rows: Array) -> Array:
    if (lengths := np.linalg.norm(rows, axis=1, keepdims=True)).min() < MIN_LENGTH:
        raise ValueError(f"row {lengths.argmin()} is no rotation")
    return np.asarray(rows / lengths)
