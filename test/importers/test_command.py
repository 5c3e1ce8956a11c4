"""sim2real import: its answers, what it writes, and the robot's file."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from importers.helpers import imported
from ruamel.yaml import YAML
from support.files import ROOT, save_linear_model, write_yaml
from typer.testing import CliRunner

from sim2real_bridge.cli.main import app
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.importers.importing import import_path
from sim2real_bridge.importers.writing import render

ARM = ROOT / "examples/reach/arm.urdf"
ANSWERS = {
    "rate_hz": 50,
    "joints": ["demo_base", "demo_elbow"],
    "normalization": "none",
    "terms.obs": "joint_pos",
    "action.mode": "absolute",
    "action.scale": 1,
}


def sim2real(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


@pytest.fixture
def model():
    save_linear_model(Path("net.onnx"), np.eye(2))
    return Path("net.onnx")


def test_two_imports_make_a_deployment_that_passes_the_check(model):
    status, result = sim2real("import", ARM)
    assert (status, result["missing"], result["file"]) == (1, ["acceleration", "jerk"], None)
    assert sim2real("import", ARM, "--set", "acceleration=5", "--set", "jerk=1e2")[0] == 0
    write_yaml(Path("answers.yaml"), ANSWERS)
    status, result = sim2real("import", model, "--answers", "answers.yaml", "--set", "rate_hz=25")
    assert (status, result["missing"], result["file"]) == (0, [], "policy.yaml")
    assert "rate_hz: 25" in Path("policy.yaml").read_text()
    assert sim2real("check", "policy.yaml", "--params-file", "robot.yaml")[0] == 0


def test_no_file_is_replaced(model):
    for _ in range(2):  # the same again does no harm
        import_path(model, ANSWERS)
    before = Path("policy.yaml").read_text()
    with pytest.raises(BridgeError, match="is there already"):
        import_path(model, ANSWERS | {"rate_hz": 10})
    assert Path("policy.yaml").read_text() == before


def test_any_other_answer_sets_that_key_of_the_contract(model):
    contract = imported(
        model, ANSWERS | {"action.grippers": ["demo_elbow"], "trained_delay_s": 0.02}
    )
    assert (contract["action"]["grippers"], contract["trained_delay_s"]) == (["demo_elbow"], 0.02)


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"rate_hs": 5}, "Did you mean 'rate_hz'?"),
        ({"rate_hz": "50 Hz"}, "--set rate_hz: found '50 Hz'."),
        ({"joints": "a, b"}, "It should be a valid list."),
        ({"joints": ["a", "a"]}, "a name is there twice"),
        ({"joints": ["a"]}, "inputs.obs: has 1 values, but training had 2."),
        ({"terms.obs": "joint_poss"}, "Did you mean 'joint_pos'?"),
        ({"terms.obs": {"term": "joint_position", "source": []}}, "source: unknown key"),
        ({"action.mode": "torque"}, "torque output is refused"),
        ({"rate_hz.x": 1}, "rate_hz has no keys"),
    ],
)
def test_a_bad_answer_is_named_and_nothing_is_written(model, answers, words):
    with pytest.raises(BridgeError) as error:
        import_path(model, ANSWERS | answers)
    assert words in str(error.value)
    assert not Path("policy.yaml").exists()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", b"[" * 100_000, "nested over 20 deep"),
        ("a.json", b'{"a":' * 30 + b"1" + b"}" * 30, "20 levels"),
        ("a.json", b" " * 10_000_001, "is over 10,000,000 bytes"),
        ("a.json", b'{"fps": 1, "fps": 2}', "fps: is there twice"),
        ("a.json", b'{"fps": 1,}', "line 1 column"),
        ("a.yaml", b"a: 1", "is no export that is known"),
        ("a.onnx", b"version https://git-lfs", "is not a usable ONNX model"),
        ("a.pkl", b"cos\nmkdir\n(S'made'\ntR.", "is no export that is known"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_cannot_be_imported_is_named(name, content, words):
    Path(name).write_bytes(content)
    with pytest.raises(BridgeError) as error:
        import_path(Path(name), {})
    assert words in str(error.value)
    assert [path.name for path in Path().iterdir()] == [name]


TEXTS = st.text(min_size=1) | st.sampled_from(
    ["on", "1e3", "~", "a: b", "#", "x\nmodel: y", "0o7", "<<", "a?"]
)


@settings(max_examples=40)
@given(TEXTS)
def test_text_stays_text_in_what_is_written(text):
    values = {"joints": [text] * 30, "a": {"b": {text: text}}, text + "_": text}
    for version in ((1, 1), (1, 2)):
        yaml = YAML(typ="safe", pure=True)
        yaml.version = version
        assert yaml.load(render(values, [text])) == values


MOVEIT = """
default_velocity_scaling_factor: 0.1
joint_limits:
  demo_base: {has_velocity_limits: true, max_velocity: 99, has_acceleration_limits: true,
    max_acceleration: 4, max_deceleration: -3, min_position: !degrees -45}
  demo_elbow: {has_velocity_limits: true, max_velocity: 1, has_acceleration_limits: false,
    max_acceleration: 0}
"""
CONTROLLERS = """
controller_manager:
  ros__parameters:
    arm: {type: joint_trajectory_controller/JointTrajectoryController}
    states: {type: joint_state_broadcaster/JointStateBroadcaster}
arm:
  ros__parameters:
    joints: [demo_base, demo_elbow]
    joint_limits: {demo_elbow: {has_jerk_limits: true, max_jerk: 20.0}}
"""
BOUNDS = """<ros2_control name="x" type="system"><joint name="demo_elbow">
<command_interface name="position"><param name="max">0.75</param></command_interface>
</joint></ros2_control></robot>"""


def test_the_robots_file_takes_the_tightest_of_all_limits(model):
    files = [Path("joint_limits.yaml"), Path("controllers.yaml")]
    for file, text in zip(files, (MOVEIT, CONTROLLERS), strict=True):
        file.write_text(text)
    Path("arm.urdf").write_text(ARM.read_text().replace("</robot>", BOUNDS))
    questions = import_path(Path("arm.urdf"), {}, None, files).missing
    assert [text.rpartition(" for ")[2] for text in questions.values()] == [
        "demo_elbow.",
        "demo_base.",
    ]
    import_path(Path("arm.urdf"), {"acceleration": 6, "jerk": 50}, None, files)
    imported(model, ANSWERS)
    made = load_deployment(None, "robot.yaml")
    limits = made.limits
    assert np.isinf(limits.effort).all()
    assert made.parameters.robot.controller == "arm"
    assert (limits.min_position[0], limits.max_position[1]) == (pytest.approx(-np.pi / 4), 0.75)
    assert np.array([limits.velocity, limits.acceleration, limits.jerk]).tolist() == [
        [3, 1],
        [3, 6],
        [50, 20],
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("demo_base", "panda_joint1", "panda_joint1: is no moving joint"),
        ("min_position", "min_positon", "Did you mean 'min_position'"),
    ],
)
def test_no_limit_is_lost_without_a_word(right, wrong, words):
    Path("limits.yaml").write_text(MOVEIT.replace(right, wrong))
    with pytest.raises(BridgeError, match=words):
        import_path(ARM, {}, None, [Path("limits.yaml")])


def test_a_compliant_robot_takes_its_efforts_from_the_urdf():
    import_path(ARM, {"robot.drive": "compliant"})
    limits = YAML(typ="safe").load(Path("robot.yaml"))["/**"]["ros__parameters"]["limits"]
    assert [list(joint) for joint in limits.values()] == [["effort"]] * 6
