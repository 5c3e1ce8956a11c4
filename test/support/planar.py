"""A planar arm whose kinematics can be written down without the product's help."""

import numpy as np

from sim2real_bridge.contract.tuning import Tuning
from support.files import deployment
from support.rig import Rig

LINK_M = 0.5
BAR = f'<origin xyz="{LINK_M / 2} 0 0"/><geometry><box size="{LINK_M} 0.02 0.02"/></geometry>'
LEASH = {"frame": "base_link", "link": "tool", "max_offset_m": 0.5, "max_offset_rad": 1.0}
HAND = {"joints": ["b"], "max_effort": 5.0}
# The parameters of each way to command the two joints.
OUTPUTS = {
    "joint_trajectory": {},
    "two_trajectories": {
        "outputs.left": {"type": "joint_trajectory", "joints": ["a"]},
        "outputs.right": {"type": "joint_trajectory"},
    },
    "forward_position": {"outputs.arm": {"type": "forward_position", "rate_hz": 100.0}},
    "joint_state": {"outputs.arm.type": "joint_state"},
    "position_topic": {f"outputs.{j}": {"type": "position_topic", "joints": [j]} for j in "ab"},
    "gripper_action": {
        "outputs.arm.type": "joint_trajectory",
        "outputs.hand": {"type": "gripper_action", **HAND},
    },
    "parallel_gripper_action": {
        "outputs.arm.type": "joint_state",
        "outputs.hand": {"type": "parallel_gripper_action", **HAND},
    },
    "pose": {"outputs.arm": {"type": "pose", **LEASH}},
    "compliant": {
        "robot.drive": "compliant",
        "limits.all": {"min_position": -1.0, "max_position": 1.0, "velocity": 2.5, "effort": 10.0},
    },
}


def write_urdf(folder, joints="ab", shapes=None):
    """`shapes` are collision elements, by link. A link is named after the joint that moves it."""
    moments = 'ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"'
    inertial = f'<inertial><mass value="1"/><inertia {moments}/></inertial>'
    links, parts = ["base_link", *(f"{joint}_link" for joint in joints), "tool"], []
    for link in links:
        shape = f"<collision>{shapes[link]}</collision>" if link in (shapes or {}) else ""
        parts.append(f'<link name="{link}">{inertial}{shape}</link>')
    for index, joint in enumerate([*joints, "mount"]):
        parts.append(
            f'<joint name="{joint}" type="{"fixed" if joint == "mount" else "revolute"}">'
            f'<parent link="{links[index]}"/><child link="{links[index + 1]}"/>'
            f'<origin xyz="{LINK_M * bool(index)} 0 0"/><axis xyz="0 0 1"/>'
            '<limit lower="-3" upper="3" velocity="3" effort="100"/></joint>'
        )
    (folder / "arm.urdf").write_text(f'<robot name="planar">{"".join(parts)}</robot>')


def origins_m(position):
    """Of each link, then of the tool: (links + 1, 2)."""
    angles = np.cumsum(position)
    steps_m = LINK_M * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([[0, 0], np.cumsum(steps_m, axis=0)])


def tool_m(position):
    return origins_m(position)[-1]


def joints_at(pose):
    yaw = 2 * np.arctan2(pose[5], pose[6])
    first = np.arctan2(pose[1] - LINK_M * np.sin(yaw), pose[0] - LINK_M * np.cos(yaw))
    return [first, (yaw - first + np.pi) % (2 * np.pi) - np.pi]


class PlanarRig(Rig):
    """It remembers where the joints were after each step."""

    def __init__(self, folder, parameters=None, contract=None, start=None, output=None):
        if not (folder / "arm.urdf").exists():
            write_urdf(folder)
        given = {"robot.urdf": "arm.urdf", **OUTPUTS.get(output, {}), **(parameters or {})}
        gains = {"servo": {"stiffness": 20.0, "damping": 0.5}} if output == "compliant" else {}
        self.path, self._changes = [], {}
        super().__init__(deployment(folder, gains | (contract or {}), given), start, joints_at)

    def step(self, *arguments, **options):
        super().step(*arguments, **options)
        self.path.append(self.position)

    def tune(self, changes):
        tuned = Tuning(self.deployment).apply(self._changes | changes)
        self.relay.require_tunable(tuned)
        self.relay.tune(tuned)
        self._changes |= changes

    def top_speed(self, steps, over=5):
        """Of the first joint, during the last steps."""
        recent = np.array(self.path[-steps:])[:, 0]
        return np.abs(recent[over:] - recent[:-over]).max() / (over * self.relay.step_ns * 1e-9)

    @property
    def reason(self):
        return self.relay.supervisor.reason

    @property
    def refusal(self):
        assert not self.arm()
        return " ".join(self.relay.blockers)

    @property
    def warning(self):
        return " ".join(self.relay.warnings(self.now_ns))
