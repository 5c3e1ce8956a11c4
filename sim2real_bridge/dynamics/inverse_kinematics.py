"""Joint positions that take tools toward their poses, one bounded step at a time.

It descends from where the arm is and stops short of each singularity, so that an elbow or a wrist
stays on its side.
"""

from collections.abc import Sequence

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, Mask, within
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.frames.transform import Transform

ITERATIONS = 6
CONVERGED_M = 1e-5
ROTATION_WEIGHT_M = 0.3  # the miss in position that counts as much as one radian
# A direction in which a radian moves the tool less than this is given up, not chased.
DAMPING_M = 0.02
# Nor does the arm go on to where that is less than this, or than a share of what is usual for it.
FLOOR_M, FLOOR_SHARE = 0.01, 0.2
FLOOR_WEIGHT, NUDGE_RAD = 100.0, 1e-6
SPEED_SHARE = 0.9  # the rest lets the command catch up


class InverseKinematics:
    def __init__(self, deployment: Deployment) -> None:
        """Raises SensorError if the tools do not fit the URDF."""
        self._tools, joints = deployment.contract.action.tools, deployment.joints
        self._tree = Kinematics(deployment.require_urdf("a Cartesian policy"), joints)
        chains = [self._tree.joints_between(tool.frame, tool.link) for tool in self._tools]
        grippers = np.isin(joints, [tool.gripper for tool in self._tools])
        self.moved = np.any(chains, axis=0) & ~grippers
        if not (used := self.moved | grippers).all():
            raise SensorError(
                f"'{joints[used.argmin()]}' moves no tool, and is no tool's gripper. Make it one, "
                "or remove it from `joints`."
            )
        for tool in self._tools:
            self._tree.require_known_pose(tool.frame, tool.link)
        self._limits = deployment.limits
        self._reach = SPEED_SHARE * deployment.limits.velocity / deployment.contract.rate_hz
        turns_m = [ROTATION_WEIGHT_M * bool(tool.rotation or tool.rpy) for tool in self._tools]
        self._weights: Array = np.repeat([(1.0, turn_m) for turn_m in turns_m], 3)
        anywhere = np.random.default_rng(0).uniform(-1, 1, (15, len(joints)))
        values_m: Array = np.linalg.svd(self._jacobians(anywhere))[1]
        usual_m: Array = np.median(values_m, axis=0)
        self._floors_m: Array = np.minimum(FLOOR_M, FLOOR_SHARE * usual_m[usual_m > NUDGE_RAD])

    def poses(self, position: Array) -> list[Transform]:
        self._tree.move(position)
        return [self._tree.lookup(tool.frame, tool.link) for tool in self._tools]

    def step(self, start: Array, goals: Sequence[Transform]) -> tuple[Array, float]:
        """As far as the velocity limits allow in one period, and the distance left [m]."""
        limits = self._limits
        wanted = [(goal.translation_m, goal.rotation.as_quat()[[3, 0, 1, 2]]) for goal in goals]
        lowest = np.minimum(limits.min_position, start)
        highest = np.maximum(limits.max_position, start)
        position, error = start, self._error(start, wanted)
        for _ in range(ITERATIONS):
            if error @ error < CONVERGED_M**2:
                break
            jacobian = self._jacobian(position)
            change = _damped_solution(jacobian, error)
            stuck: Mask = np.where(change > 0, position >= highest, position <= lowest)
            rows, needed = self._floors(position, jacobian, change)
            if stuck.any() or len(rows):
                change = _damped_solution(jacobian * ~stuck, error, rows * ~stuck, needed)
            travel: Array = within(position + change, lowest, highest) - start
            # All joints slow down together, so that the tool keeps its direction.
            excess = float((np.abs(travel) / self._reach).max())
            trial: Array = start + travel / max(excess, 1.0)
            if (left := self._error(trial, wanted)) @ left >= error @ error:
                break
            position, error = trial, left
        return position, float(np.linalg.norm(error.reshape(-1, 6)[:, :3], axis=1).max())

    def _jacobian(self, position: Array) -> Array:
        self._tree.move(position)
        rows = np.vstack([self._tree.jacobian(tool.frame, tool.link) for tool in self._tools])
        return np.asarray(rows * self._weights[:, None] * self.moved)

    def _jacobians(self, positions: Array) -> Array:
        return np.array([self._jacobian(position) for position in positions])

    def _floors(self, position: Array, jacobian: Array, change: Array) -> tuple[Array, Array]:
        """Equations that hold each singular value which `change` would take below its floor."""
        left, values_m, right = np.linalg.svd(jacobian, full_matrices=False)
        room_m = np.maximum(values_m[: len(self._floors_m)] - self._floors_m, 0)
        furthest_m = float(values_m[0]) * float(np.abs(change).sum())
        if not len(near := np.flatnonzero(room_m < furthest_m)):
            return np.zeros((0, len(position))), np.zeros(0)
        nudges: Array = NUDGE_RAD * np.eye(len(position))
        bends: Array = (self._jacobians(position + nudges) - jacobian) / NUDGE_RAD
        slopes: Array = np.einsum("rk,jrc,kc->kj", left[:, near], bends, right[near])
        sinking = slopes @ change < -room_m[near]
        return slopes[sinking], -room_m[near][sinking]

    def _error(self, position: Array, wanted: list[tuple[Array, Array]]) -> Array:
        self._tree.move(position)
        errors = [
            self._tree.pose_error(tool.frame, tool.link, *goal)
            for tool, goal in zip(self._tools, wanted, strict=True)
        ]
        return np.asarray(np.concatenate(errors) * self._weights)


def _damped_solution(jacobian: Array, error: Array, *equations: Array) -> Array:
    """Damping that grows with the error keeps a far or unreachable goal from making it shake."""
    damping = DAMPING_M**2 + error @ error
    if equations:
        jacobian = np.vstack([jacobian, FLOOR_WEIGHT * equations[0]])
        error = np.append(error, FLOOR_WEIGHT * equations[1])
    normal = jacobian.T @ jacobian + damping * np.eye(jacobian.shape[1])
    return np.asarray(np.linalg.solve(normal, jacobian.T @ error))
