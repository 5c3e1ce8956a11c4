"""Where chosen links go along a path of the joints."""

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, SensorError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.dynamics.kinematics import Kinematics


class LinkPaths:
    def __init__(self, deployment: Deployment, wanted: list[tuple[str | None, str, str]]) -> None:
        """Each of `wanted` is a frame (None for the root), a link, and the key that names them."""
        tree = self.tree = Kinematics(deployment.require_urdf(wanted[0][2]), deployment.joints)
        pairs = [(frame or tree.root, link) for frame, link, _ in wanted]
        for pair, (_, _, key) in zip(pairs, wanted, strict=True):
            try:
                tree.require_known_pose(*pair)
            except SensorError as error:
                raise FileError(deployment.origin, key, str(error)) from None
        self._frames, self._links = np.array([[tree.body(name) for name in p] for p in pairs]).T

    def positions(self, rows: Array) -> Array:
        """(rows, links, 3), each in its frame [m]."""
        return self._positions(*self._world(rows))

    def poses(self, rows: Array) -> tuple[Array, Array]:
        """Those, and rotation matrices."""
        origins, axes = self._world(rows)
        turns = axes[:, self._frames].swapaxes(2, 3) @ axes[:, self._links]
        return self._positions(origins, axes), turns

    def _positions(self, origins: Array, axes: Array) -> Array:
        offsets_m = origins[:, self._links] - origins[:, self._frames]
        return np.asarray((offsets_m[:, :, None] @ axes[:, self._frames])[:, :, 0])

    def _world(self, rows: Array) -> tuple[Array, Array]:
        tree, xpos, xmat = self.tree, self.tree.data.xpos, self.tree.data.xmat
        origins, axes = np.empty((len(rows), *xpos.shape)), np.empty((len(rows), *xmat.shape))
        for index, row in enumerate(rows):
            tree.move(row)
            origins[index], axes[index] = xpos, xmat
        return origins, axes.reshape(len(rows), -1, 3, 3)
