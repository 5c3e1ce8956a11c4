"""Where each link of a URDF is, for given joint positions."""

from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.errors import SensorError, suggest
from sim2real_bridge.contract.quantities import Array, Mask
from sim2real_bridge.contract.urdf import Urdf
from sim2real_bridge.dynamics.model import compile_model
from sim2real_bridge.frames.transform import Transform


class Kinematics:
    """A TransformTree that holds one pose of the robot. Other joints than `joints` stay at zero."""

    def __init__(self, urdf: Urdf, joints: list[str], model: mujoco.MjModel | None = None) -> None:
        self.model = model or compile_model(urdf)
        self.data = mujoco.MjData(self.model)
        self.joint_ids = np.array([self.model.joint(name).id for name in joints])
        self._position_index = self.model.jnt_qposadr[self.joint_ids]
        self._velocity_index = self.model.jnt_dofadr[self.joint_ids]
        self._bodies = {name: self.model.body(name).id for name in urdf.links}
        self.root = min(self._bodies, key=self._bodies.__getitem__)
        self._qpos = self.data.qpos
        self.move(np.zeros(len(joints)))

    def move(self, position: Array) -> None:
        self._qpos[self._position_index] = position
        mujoco.mj_kinematics(self.model, self.data)

    def position(self, parent: str, child: str) -> Array:
        parent_id, child_id = self.body(parent), self.body(child)
        offset_m = self.data.xpos[child_id] - self.data.xpos[parent_id]
        return np.asarray(offset_m @ self.data.xmat[parent_id].reshape(3, 3))

    def lookup(self, parent: str, child: str, stamp_ns: int = 0) -> Transform:
        xyzw = self.wxyz(parent, child)[[1, 2, 3, 0]]
        return Transform(self.position(parent, child), Rotation.from_quat(xyzw))

    def wxyz(self, parent: str, child: str) -> Array:
        relative, quaternions = np.empty(4), self.data.xquat
        inverse = quaternions[self.body(parent)] * [1, -1, -1, -1]
        mujoco.mju_mulQuat(relative, inverse, quaternions[self.body(child)])
        return relative

    def pose_error(self, parent: str, child: str, position_m: Array, wxyz: Array) -> Array:
        """The shift [m] and turn [rad] that take `child` to that pose, in the parent's axes."""
        turn, error = np.empty(4), np.empty(6)
        mujoco.mju_mulQuat(turn, wxyz, self.wxyz(child, parent))
        mujoco.mju_quat2Vel(error[3:], turn, 1.0)
        error[:3] = position_m - self.position(parent, child)
        return error

    def jacobian(self, parent: str, child: str) -> Array:
        """(6, joints): the child's linear and angular velocity against the parent, in its axes."""
        model, data, bodies = self.model, self.data, (self.body(parent), self.body(child))
        mujoco.mj_comPos(model, data)
        both = np.empty((2, 2, 3, model.nv))
        for (linear, angular), body in zip(both, bodies, strict=True):
            mujoco.mj_jac(model, data, linear, angular, data.xpos[bodies[1]], body)
        relative = data.xmat[bodies[0]].reshape(3, 3).T @ (both[1] - both[0])
        return np.asarray(relative.reshape(6, -1)[:, self._velocity_index])

    def joints_above(self, body: int) -> set[int]:
        """The ids of all joints that move a body."""
        found: set[int] = set()
        while body:
            first = self.model.body_jntadr[body]
            found.update(range(first, first + self.model.body_jntnum[body]))
            body = self.model.body_parentid[body]
        return found

    def joints_between(self, parent: str, child: str) -> Mask:
        return np.isin(self.joint_ids, list(self._chain(parent, child)))

    def require_known_pose(self, parent: str, child: str) -> None:
        if others := self._chain(parent, child).difference(self.joint_ids):
            raise SensorError(
                f"'{self.model.joint(min(others)).name}' moves '{child}' against '{parent}', but "
                "the policy does not command it. Choose links with only its joints between them."
            )

    def _chain(self, parent: str, child: str) -> set[int]:
        return self.joints_above(self.body(parent)) ^ self.joints_above(self.body(child))

    def edges(self, *, moving: bool) -> Iterator[tuple[str, str]]:
        """Parent and child of each moving joint, or of each fixed one."""
        names = {body: name for name, body in self._bodies.items()}
        for body, name in names.items():
            parent = self.model.body_parentid[body]
            if body and parent in names and bool(self.model.body_jntnum[body]) == moving:
                yield names[parent], name

    def body(self, link: str) -> int:
        if link not in self._bodies:
            raise SensorError(f"The URDF has no frame '{link}'. {suggest(link, self._bodies)}")
        return int(self._bodies[link])
