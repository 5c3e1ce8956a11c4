"""A bad file gives one message with the file, the key and the fix."""

import numpy as np
import pytest
from support.files import REMOVE, ROOT, deployment, save_linear_model, write_deployment

from sim2real_bridge.checks.offline import require_sound
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import FileError

TERMS = "inputs.obs.terms"
ARM = {"robot.urdf": str(ROOT / "examples/reach/arm.urdf")}
ARM_JOINTS = {"joints": ["demo_base", "demo_elbow"]}


def message(params_file, **options):
    with pytest.raises(FileError) as error:
        require_sound(load_deployment(None, params_file, **options))
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"rate_hz": REMOVE, "rate": 50}, "rate: unknown key. Did you mean 'rate_hz'?"),
        ({"rate_hz": REMOVE}, "rate_hz: missing. Add it: The rate in training"),
        ({"rate_hz": True}, "rate_hz: found True. It should be a valid number."),
        ({"rate_hz": float("nan")}, "rate_hz: found nan."),
        ({"format": 2}, "format: found 2, but this release reads 1."),
        ({"joints": ["a", "a"]}, "joints: 'a' is there twice."),
        ({"joints": []}, "joints: found []."),
        ({"action.mode": "offset_from_default"}, "default_position: missing for a, b."),
        ({"default_position": [1, 2, 3]}, "default_position: has 3 values. Give 2"),
        ({"default_position": {"a": 1}}, "default_position: has no value for b."),
        ({"action.scale": "half"}, "action.scale: found 'half'. Write one finite number"),
        ({"action": "absolute"}, "action: found 'absolute'. It should hold indented"),
        ({TERMS: [{"term": "joint_pos"}]}, "terms[0]: unknown 'joint_pos'. Did you mean"),
        ({TERMS: [{"scale": 2}]}, "terms[0]: say what this is, with the key 'term'."),
        ({TERMS: [{"term": "last_action", "scale": [1]}]}, "terms[0].scale: has 1 values."),
        ({TERMS: [{"term": "last_action", "scale": 2, "clip": [0, 1]}]}, "terms[0].order: missing"),
        ({TERMS: [{"term": "point", "source": "x", "frame": "f"}]}, "there is no source 'x'"),
        ({"inputs.obs.normalization": "mean_std"}, "normalization.epsilon: missing."),
        ({"model": "gone.onnx"}, "model: there is no file"),
        ({"model": "policy.yaml"}, "is not a usable ONNX model"),
        (
            {TERMS: [{"term": "last_action"}] * 2},
            "make [4] values, but policy.onnx takes [1, 2]",
        ),
        ({"action.output": "actions"}, "Did you mean 'action'?"),
        ({"action.horizon": 8}, "returns the shape [1, 2], not 8 row(s) of 2 joints."),
        ({"state": {"h": "action"}}, "state: there is no input in policy.onnx called 'h'."),
    ],
)
def test_contract(tmp_path, changes, expected):
    text = message(write_deployment(tmp_path, contract=changes))
    assert text.startswith(f"{tmp_path / 'policy.yaml'}: ")
    assert expected in text


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {"limits.all.jerk": REMOVE},
            "limits.a.jerk: missing, and a hardware limit has no default",
        ),
        ({"limits.all.velocty": 1.0}, "limits.all.velocty: unknown key. Did you mean 'velocity'?"),
        ({"limits.all.velocity": -1}, "limits.all.velocity: found -1."),
        ({"limits.all.velocity": float("inf")}, "limits.all.velocity: found inf."),
        ({"limits.all.velocity": "2,5"}, "limits.all.velocity: found '2,5'."),
        ({"limits.all.velocity": None}, "limits.all.velocity: has no value."),
        ({"limits.c.velocity": 1.0}, "limits: there is no joint 'c'."),
        ({"limits.a.min_position": 2.0}, "limits.a: min_position 2 is not below max_position 1."),
        ({"limits.all.acceleration": 0.01}, "limits.a: stopping could take"),
        ({"sources.camera.topic": "x"}, "sources: there is no source 'camera'."),
        ({"policy": REMOVE}, "policy: missing."),
    ],
)
def test_parameters(tmp_path, changes, expected):
    text = message(write_deployment(tmp_path, parameters=changes))
    assert text.startswith(f"{tmp_path / 'params.yaml'}: ")
    assert expected in text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "holds no 'key: value' lines"),
        (b"a: 1\na: 2\n", 'line 2: found duplicate key "a"'),
        (b"a:\n\tb: 1\n", "line 2: "),
        (b"a: \xe9\n", "Save it as UTF-8."),
        (b"a: !!python/object/apply:os.getcwd []\n", "line 1: could not determine a constructor"),
        (b"a: " + b"[" * 5000, "nested over 20 deep"),
        (b"a: &a [*a]\n", "Check its aliases."),
        (b"#" * 1_000_001, "is over 1,000,000 bytes"),
        (b"limits: {all: {velocity: 1}}\n", "is outside ros__parameters"),
        (b"bridge: {ros__parameters: {policy: p}}\n", "has no section for /trajectory_relay"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_file(tmp_path, content, expected):
    (tmp_path / "params.yaml").write_bytes(content)
    assert expected in message(tmp_path / "params.yaml")


def test_a_section_for_another_namespace_does_not_apply(tmp_path):
    file = write_deployment(tmp_path)
    file.write_text(file.read_text().replace("/**", "/right/**"))
    assert "no section for /left/trajectory_relay" in message(file, namespace="/left")
    assert load_deployment(None, file, namespace="/right").joints == ["a", "b"]


def test_a_model_with_the_wrong_number_of_outputs(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.ones((2, 3)))
    assert "returns the shape [1, 3]" in message(write_deployment(tmp_path))


def test_a_joint_that_the_urdf_lacks(tmp_path):
    text = message(write_deployment(tmp_path, {"joints": ["demo_base", "demo_elbo"]}, ARM))
    assert "Did you mean 'demo_elbow'?" in text


def test_limits_can_tighten_the_urdf_but_never_loosen_it(tmp_path):
    limits = deployment(tmp_path, ARM_JOINTS, ARM | {"limits.all.velocity": 9.0}).limits
    assert limits.velocity.tolist() == [3.0, 3.0]
    assert limits.min_position.tolist() == [-1.0, -0.1]
    file = write_deployment(tmp_path, ARM_JOINTS, ARM | {"limits.demo_base.velocity": 9.0})
    assert "limits.demo_base.velocity: 9 is beyond the URDF's 3." in message(file)


def test_emulation_without_a_urdf(tmp_path):
    file = write_deployment(tmp_path, {"servo": {"stiffness": 10, "damping": 1}})
    assert "robot.urdf: missing, and emulating" in message(file)


def test_the_template_refuses_to_start_until_its_limits_are_filled_in():
    overrides = ARM | {"policy": str(ROOT / "examples/reach")}
    text = message(ROOT / "config/robot_template.yaml", overrides=overrides)
    assert "acceleration: missing" in text


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("500.0", "5e2").replace("15.0", "15").encode(),
        lambda text: text.replace("format: 1", "format: 1.0").encode(),
    ],
)
def test_files_load_the_same_however_they_are_saved(tmp_path, save):
    clean = deployment(tmp_path)
    for file in tmp_path.glob("*.yaml"):
        file.write_bytes(save(file.read_text()))
    saved = load_deployment(None, tmp_path / "params.yaml")
    assert saved.contract.model_dump() == clean.contract.model_dump()
    assert saved.parameters == clean.parameters
