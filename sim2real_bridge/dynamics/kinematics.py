"""Where each link of a URDF is, for given joint positions."""

from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.errors import SensorError, suggest
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.urdf import Urdf
from sim2real_bridge.dynamics.model import compile_model
from sim2real_bridge.frames.transform import Transform


class Kinematics:
    """A TransformTree that holds one pose of the robot."""

    def __init__(self, urdf: Urdf, joints: list[str]) -> None:
        self._model = compile_model(urdf)
        self._data = mujoco.MjData(self._model)
        self._position_index = [self._model.joint(name).qposadr[0] for name in joints]
        self._bodies = {name: self._model.body(name).id for name in urdf.links}
        self.move(np.zeros(len(joints)))

    def move(self, position: Array) -> None:
        self._data.qpos[self._position_index] = position
        mujoco.mj_kinematics(self._model, self._data)

    def position(self, parent: str, child: str) -> Array:
        parent_id, child_id = self._body(parent), self._body(child)
        offset_m = self._data.xpos[child_id] - self._data.xpos[parent_id]
        return np.asarray(offset_m @ self._data.xmat[parent_id].reshape(3, 3))

    def lookup(self, parent: str, child: str, stamp_ns: int = 0) -> Transform:
        wxyz = np.empty(4)
        inverse = self._data.xquat[self._body(parent)] * [1, -1, -1, -1]
        mujoco.mju_mulQuat(wxyz, inverse, self._data.xquat[self._body(child)])
        return Transform(self.position(parent, child), Rotation.from_quat(wxyz[[1, 2, 3, 0]]))

    def edges(self, *, moving: bool) -> Iterator[tuple[str, str]]:
        """Parent and child of each moving joint, or of each fixed one."""
        names = {body: name for name, body in self._bodies.items()}
        for body, name in names.items():
            parent = self._model.body_parentid[body]
            if body and parent in names and bool(self._model.body_jntnum[body]) == moving:
                yield names[parent], name

    def _body(self, link: str) -> int:
        if link not in self._bodies:
            raise SensorError(f"The URDF has no frame '{link}'. {suggest(link, self._bodies)}")
        return int(self._bodies[link])
