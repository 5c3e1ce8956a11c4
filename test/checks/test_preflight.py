import re

import numpy as np
import pytest
from onnx import helper
from PIL import Image
from rosbags.rosbag2 import StoragePlugin
from support.files import save_linear_model, save_model, write_deployment
from support.policy_side import TERMS

from benchmarks import _rigs, miswiring
from benchmarks._faults import FAULTS
from sim2real_bridge.checks.offline import require_sound
from sim2real_bridge.cli import preflight
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import FileError

STATISTICS = {"inputs.obs.statistics": {"mean": 0.2, "std": 0.1}, "reference.file": "reference.npz"}
MEAN_STD = {"inputs.obs.normalization": {"method": "mean_std", "epsilon": 0}}
UNSEEN = ("mirrored_image", "centred_joint_has_flipped_sign")


def check(params_file, name, latency_s=None, **stream):
    checks = preflight.run(None, str(params_file), [], preflight.Stream(**stream), latency_s)
    return next((f"{c.status}: {c.detail}" for c in checks if c.name == name), checks)


def record(folder, **arrays):
    np.savez(folder / "reference.npz", joint_names=["a", "b"], **arrays)


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("rigs")
    own = {"reach": "demo.yaml", "camera_reach": "camera_demo.yaml"}
    return {name: _rigs.own_rig(name, file, scratch) for name, file in own.items()}


@pytest.mark.parametrize("key", ["inputs.obs.statistics", "action.statistics"])
def test_f02_statistics_in_degrees_on_a_joint_in_radians_fail(tmp_path, key):
    limits = {"limits.all.min_position": -2.0, "limits.all.max_position": 2.0}
    contract = {key: {"min": -90, "max": 90}}
    assert re.match(
        "fail: .*degrees for radians", check(write_deployment(tmp_path, contract, limits), "units")
    )
    assert check(
        write_deployment(tmp_path, contract | {"joint_units": "deg"}, limits), "units"
    ).startswith("ok")


def test_f03_a_constant_dimension_is_reported_at_load(tmp_path):
    contract = {
        "inputs.obs.statistics": {"mean": 0.2, "std": [0.1, 0.0]},
        **MEAN_STD,
        "inputs.obs.normalization.epsilon": 1e-6,
    }
    assert "warn: Element [1] is degenerate" in check(
        write_deployment(tmp_path, contract), "statistics of obs"
    )


@pytest.mark.parametrize(
    ("in_model", "in_contract", "expected"),
    [
        (False, True, "ok"),
        (True, False, "ok"),
        (False, False, "fail: .* is 0.5, but was recorded as 3.*normalization omitted"),
        (True, True, "fail: .* is 28, but was recorded as 3.*normalization applied twice"),
    ],
)
def test_f04_a_normalizer_that_is_missing_or_applied_twice(
    tmp_path, in_model, in_contract, expected
):
    save_linear_model(tmp_path / "policy.onnx", np.eye(2) * (10 if in_model else 1), -2 * in_model)
    record(tmp_path, joint_pos=[[0.5, 0.5]], action=[[3.0, 3.0]])
    params_file = write_deployment(tmp_path, STATISTICS | (MEAN_STD if in_contract else {}))
    assert re.match(expected, check(params_file, "reference vectors"))
    if expected != "ok":
        with pytest.raises(FileError, match="reference vectors"):
            require_sound(load_deployment(None, params_file))


def test_f08_an_edit_that_disagrees_with_training_is_reported_by_joint_name(tmp_path):
    positions = np.array([[0.1, 0.2], [0.3, -0.1], [0.0, 0.4]])
    record(tmp_path, joint_pos=positions, action=positions, target=[0.8, -0.5] + 0.25 * positions)
    contract = {
        "reference": {"file": "reference.npz", "target": "target"},
        "action": {"output": "action", "mode": "offset_from_default", "scale": 0.25},
        "default_position": [0.8, -0.5],
    }
    assert check(write_deployment(tmp_path, contract), "reference vectors").startswith("ok")
    edited = write_deployment(tmp_path, contract | {"default_position": [0.8, -0.4]})
    assert re.search("'b' is .*default position.* off by 0.1", check(edited, "reference vectors"))


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"joint_pos": [[0, 0]]}, "reference.action: reference.npz has no 'action'"),
        ({"joint_pos": [[0, 0, 0]], "action": [[0, 0]]}, "It needs 1 rows of 2 numbers"),
        ({"joint_pos": np.array([{}]), "action": [[0, 0]]}, "cannot be read"),
    ],
)
def test_a_bad_recording_is_named_and_never_unpickled(tmp_path, arrays, words):
    record(tmp_path, **arrays)
    assert words in check(write_deployment(tmp_path, STATISTICS), "files")


@pytest.mark.parametrize(
    ("latency_s", "words"), [(0.2, "ok: "), (0.35, "there will be gaps"), (0.8, "stop to infer")]
)
def test_f17_the_horizon_is_checked_against_the_latency(tmp_path, latency_s, words):
    nodes = [helper.make_node("Concat", ["obs"] * 10, ["action"], axis=0)]
    save_model(tmp_path / "policy.onnx", nodes, {"obs": [1, 2]}, {"action": [10, 2]})
    params_file = write_deployment(tmp_path, {"rate_hz": 20, "action.horizon": 10})
    assert words in check(params_file, "horizon", latency_s)


@pytest.mark.parametrize(
    "name", ["ur10_reach", "go1_joystick", "g1_joystick", "g1_walk_lstm", "leap_reorient"]
)
def test_a_third_party_policy_matches_its_reference_vectors(third_party, name):
    assert (
        check(third_party(name) / "params.yaml", "reference vectors")
        == "ok: 150 ticks match to 0.0001"
    )


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_a_good_bag_passes_and_its_images_are_saved_as_the_policy_sees_them(
    rigs, tmp_path, storage
):
    rig = rigs["camera_reach"].at_rest(seed=0)
    bag = rig.scene.record(tmp_path / "bag", 1.0, np.random.default_rng(0), storage)
    checks = preflight.run(
        None, str(rig.save()), [], preflight.Stream(bag=bag, image_folder=tmp_path)
    )
    assert [c.name for c in checks if c.status != "ok"] == ["controller"]
    rate = re.search(r"([\d.]+) Hz", next(c.detail for c in checks if c.name == "topic camera"))
    assert float(rate[1]) == pytest.approx(30, abs=1)
    saved = np.asarray(Image.open(tmp_path / "1_image.png"))
    assert saved.shape == (60, 80, 3)
    assert saved[..., 2].max() > 180 > 120 > np.median(saved[..., 2])  # a blue ball on a table


def test_f07_a_dry_run_warns_that_the_last_action_gets_no_response(rigs, tmp_path):
    scene = rigs["reach"].at_rest(seed=0).scene
    joints = rigs["reach"].contract["joints"][:2]
    params_file = write_deployment(
        tmp_path,
        {"joints": joints, TERMS: [{"term": "last_action"}]},
        {"limits.all.min_position": -2.0},
    )
    bag = scene.record(tmp_path / "bag", 0.5, np.random.default_rng(0))
    assert "the robot does not respond" in check(params_file, "dry run", bag=bag)
    assert "but has /joint_states" in check(
        params_file, "topic joint_states", bag=bag, namespace="left"
    )


def test_a_file_that_is_no_bag_is_named(tmp_path):
    (tmp_path / "notes.mcap").write_text("not a recording")
    assert "is not a readable ROS 2 bag" in check(
        write_deployment(tmp_path), "files", bag=tmp_path / "notes.mcap"
    )


@pytest.mark.parametrize(
    "fault",
    [f for f in FAULTS if {"reach", "camera_reach"} & set(f.rigs) and f.name not in UNSEEN],
    ids=lambda fault: fault.name,
)
def test_a_wiring_fault_is_named_before_motion(rigs, fault):
    rig = rigs[fault.rigs[0]].at_rest(seed=1)
    fault.inject(rig)
    assert re.search(fault.cause, "\n".join(miswiring.failures(rig, seed=1)))
