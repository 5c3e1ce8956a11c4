"""Rigid transforms, and the interface to whatever knows them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.quantities import Array


@dataclass(frozen=True)
class Transform:
    """The pose of a child frame in a parent: it maps child coordinates to parent coordinates."""

    translation_m: Array
    rotation: Rotation

    def apply(self, points_m: Array) -> Array:
        return np.asarray(self.rotation.apply(points_m) + self.translation_m)

    def inverse(self) -> "Transform":
        back = self.rotation.inv()
        return Transform(-back.apply(self.translation_m), back)

    def __matmul__(self, child: "Transform") -> "Transform":
        return Transform(self.apply(child.translation_m), self.rotation * child.rotation)


IDENTITY = Transform(np.zeros(3), Rotation.identity())


class TransformTree(Protocol):
    def lookup(self, parent: str, child: str, stamp_ns: int) -> Transform:
        """The pose of `child` in `parent` at that time. Never waits; raises SensorError."""
