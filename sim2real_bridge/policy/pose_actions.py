"""From a Cartesian policy's poses to joint targets."""

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.action import ActionMode, Tool
from sim2real_bridge.contract.deployment import METRES_PER_RAD, Deployment
from sim2real_bridge.contract.errors import FileError, PolicyError, SensorError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.units import IN_SI
from sim2real_bridge.dynamics.inverse_kinematics import InverseKinematics
from sim2real_bridge.frames.rotations import decode, encode
from sim2real_bridge.frames.transform import Transform
from sim2real_bridge.policy.actions import ActionMap

NEAR_M = 0.02


class _ToolColumns:
    """One tool's part of a row."""

    def __init__(self, tool: Tool, mode: ActionMode, labels: list[str]) -> None:
        self.tool, self.mode = tool, mode
        first = labels.index(tool.labels[0])
        self.columns = slice(first, first + len(tool.labels))

    def goals(self, values: Array, anchor: Transform) -> list[Transform]:
        tool, values = self.tool, values[:, self.columns]
        try:
            turns = decode(values[:, 3:], tool.rotation) if tool.rotation else None
        except ValueError as error:
            problem = f"The model's pose for '{tool.link}' is unusable: {error}."
            raise PolicyError(f"{problem} Check `rotation` and the normalization.") from None
        goals = []
        for row, shift_m in enumerate(values[:, :3] * IN_SI[tool.unit]):
            goal = Transform(shift_m, Rotation.identity() if turns is None else turns[row])
            if self.mode != "absolute" and tool.delta_axes == "tool":
                goal = anchor @ goal
            elif self.mode != "absolute":
                goal = Transform(anchor.translation_m + shift_m, goal.rotation * anchor.rotation)
            if tool.rpy:
                goal = Transform(goal.translation_m, Rotation.from_euler("xyz", tool.rpy))
            goals.append(goal)
            anchor = goal if self.mode == "incremental" else anchor
        return goals

    def values(self, goals: list[Transform], anchor: Transform) -> Array:
        """The inverse of `goals`."""
        tool, rows = self.tool, []
        for goal in goals:
            change = goal
            if self.mode != "absolute" and tool.delta_axes == "tool":
                change = anchor.inverse() @ goal
            elif self.mode != "absolute":
                shift_m = goal.translation_m - anchor.translation_m
                change = Transform(shift_m, goal.rotation * anchor.rotation.inv())
            turn = encode(change.rotation, tool.rotation, True) if tool.rotation else np.zeros(0)
            rows.append(np.append(change.translation_m / IN_SI[tool.unit], turn))
            anchor = goal if self.mode == "incremental" else anchor
        return np.array(rows)


class PoseActionMap(ActionMap):
    def __init__(self, deployment: Deployment) -> None:
        contract, action = deployment.contract, deployment.contract.action
        super().__init__(contract)
        self._tools = [_ToolColumns(t, action.mode_of(t.link), self._labels) for t in action.tools]
        self._grippers = [contract.joints.index(t.gripper) for t in action.tools if t.gripper]
        self._gripper_columns = [self._labels.index(t.gripper) for t in action.tools if t.gripper]
        try:
            self._solver = InverseKinematics(deployment)
        except SensorError as error:
            raise FileError(deployment.contract_file, "action.tools", str(error)) from None

    def targets(self, raw: Array, observed: Array, last_target: Array) -> Array:
        values = self._values(raw)
        paths = [
            tool.goals(values, anchor)
            for tool, anchor in zip(self._tools, self._anchors(observed, last_target), strict=True)
        ]
        targets = self._joint_targets(self._gripper_values(values), observed, last_target)
        position, moved = last_target, self._solver.moved
        for target, goals in zip(targets, zip(*paths, strict=True), strict=True):
            position, miss_m = self._solver.step(position, goals)
            target[moved] = position[moved]
        self.warnings = [
            f"A tool ends {miss_m:.2f} m short of the policy's pose, which is out of reach, near a "
            "singularity, or further than the joints can go in time."
        ] * (miss_m > NEAR_M)
        return np.asarray(np.clip(targets, self._lowest, self._highest))

    def raw(self, targets: Array, observed: Array, last_target: Array) -> Array:
        values = np.zeros((len(targets), len(self._labels)))
        joint_values = self._joint_values(targets, observed, last_target)
        values[:, self._gripper_columns] = joint_values[:, self._grippers]
        paths = zip(*map(self._solver.poses, targets), strict=True)
        anchors = self._anchors(observed, last_target)
        for tool, path, anchor in zip(self._tools, paths, anchors, strict=True):
            values[:, tool.columns] = tool.values(list(path), anchor)
        return self._output(values)

    def spread(self, raws: Array) -> Array:
        """A tool's position counts for the joints, at ten radians to the metre."""
        values = np.array([self._values(raw) for raw in raws])
        spread_m = max(
            values[..., tool.columns][..., :3].std(axis=0).max() * IN_SI[tool.tool.unit]
            for tool in self._tools
        )
        return np.asarray(self._solver.moved * spread_m / METRES_PER_RAD)

    def _gripper_values(self, values: Array) -> Array:
        by_joint = np.zeros((len(values), len(self._gains)))
        by_joint[:, self._grippers] = values[:, self._gripper_columns]
        return by_joint

    def _anchors(self, observed: Array, last_target: Array) -> list[Transform]:
        poses = zip(self._solver.poses(observed), self._solver.poses(last_target), strict=True)
        return [
            last if tool.mode == "incremental" else seen
            for tool, (seen, last) in zip(self._tools, poses, strict=True)
        ]
