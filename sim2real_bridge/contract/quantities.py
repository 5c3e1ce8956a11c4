"""Types shared by every folder. Instants are integer nanoseconds, so that none is rounded."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Tensors: TypeAlias = dict[str, NDArray[np.generic]]

NS_PER_S = 1_000_000_000


def to_ns(seconds: float) -> int:
    return round(seconds * NS_PER_S)


def to_s(nanoseconds: float) -> float:
    return nanoseconds / NS_PER_S


def wrap(angles_rad: Array, where: Mask) -> Array:
    """Into -pi..pi, for the chosen joints."""
    if not np.count_nonzero(where):
        return angles_rad
    return np.asarray(angles_rad - where * (2 * np.pi) * np.rint(angles_rad / (2 * np.pi)))


def within(values: Array, lowest: Array, highest: Array) -> Array:
    """np.clip without its overhead. Nested inline, this takes mypy minutes."""
    raised: Array = np.maximum(values, lowest)
    return np.minimum(raised, highest)
