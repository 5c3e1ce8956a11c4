"""Keeps an impedance controller's target near the measured pose, which bounds its force."""

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.outputs import Sink
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.dynamics.link_paths import LinkPaths


class Leash:
    def __init__(self, deployment: Deployment, sink: Sink) -> None:
        output, key = sink.settings, f"outputs.{sink.name}"
        self.sink, self._ends = sink, (output.frame or "", output.link or "")
        self._paths = LinkPaths(deployment, [(*self._ends, key)])
        self._own = np.isin(deployment.joints, sink.joints)
        if ((chain := self._paths.tree.joints_between(*self._ends)) != self._own).any():
            between = [joint for joint, on in zip(deployment.joints, chain, strict=True) if on]
            problem = f"must be those between `frame` and `link`: {between}. Correct them."
            raise FileError(deployment.origin, f"{key}.joints", problem)
        self._lengths = np.array([[output.max_offset_m], [output.max_offset_rad]], dtype=float)

    def pose(self, position: Array) -> Array:
        """x, y, z, then the quaternion x, y, z, w."""
        tree = self._paths.tree
        tree.move(position)
        return np.append(tree.position(*self._ends), tree.wxyz(*self._ends)[[1, 2, 3, 0]])

    def strain(self, rows: Array, measured: Array) -> Array:
        """For each row, its distance from the measured pose, as a share of what is allowed."""
        positions_m, turns = self._paths.poses(np.concatenate([measured[None], rows]))
        cosines = ((turns[1:, 0] * turns[0, 0]).sum(axis=(1, 2)) - 1) / 2
        distances_m = np.linalg.norm(positions_m[1:, 0] - positions_m[0, 0], axis=1)
        offsets = np.array([distances_m, np.arccos(np.clip(cosines, -1, 1))])
        return np.asarray((offsets / self._lengths).max(axis=0))

    def pulled(self, plan: Array, measured: Array) -> Array:
        for _ in range(2):  # the way back is not straight
            strain = np.maximum(self.strain(plan, measured), 1.0)[:, None]
            plan = np.where(self._own, measured + (plan - measured) / strain, plan)
        return plan
