import pytest
from support.files import ROOT, write_deployment

from sim2real_bridge.contract.deployment import load_deployment

UR = ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
JOINTS = {
    "ur5e": [f"{name}_joint" for name in UR],
    "fr3": [f"fr3_joint{number}" for number in range(1, 8)],
    "so101": ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"],
}


@pytest.mark.parametrize("robot", JOINTS)
def test_a_robot_s_file_gives_every_limit_without_a_urdf(tmp_path, robot):
    write_deployment(tmp_path, {"joints": JOINTS[robot]})
    limits = load_deployment(tmp_path / "policy.yaml", ROOT / f"config/robots/{robot}.yaml").limits
    assert limits.braking_s.max() < 1.5
