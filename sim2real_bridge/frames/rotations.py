"""The ways that policies write a rotation."""

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.terms import RotationEncoding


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
