import numpy as np
import pytest
from onnx import TensorProto, helper, save
from support.files import REMOVE, deployment, save_linear_model
from support.policy_side import TERMS, PolicySide, close, watching
from support.rig import MS, Rig

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.policy.actions import ActionMap

MIXED_UNITS = {
    "joints": ["a", "b", "c", "gripper"],
    "joint_units": {
        "all": "deg",
        "c": {"unit": "normalized", "range": [-100, 100], "calibration": [-1.0, 2.0]},
        "gripper": {"unit": "normalized", "range": [0, 100], "calibration": [-0.2, 1.6]},
    },
}
WIDE = {"limits.all.min_position": -20.0, "limits.all.max_position": 20.0}


def targets(folder, contract, raw, observed=0.0, last_target=0.0):
    contract = deployment(folder, contract).contract
    anchors = (np.broadcast_to(anchor, len(contract.joints)) for anchor in (observed, last_target))
    return ActionMap(contract).targets(np.array(raw, float), *anchors)


def test_f01_three_joint_orders(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.zeros((3, 3)), [1.0, 2.0, 3.0])
    side = PolicySide(deployment(tmp_path, {"joints": ["l_hip", "r_hip", "l_knee"]}))
    reported = {"position": [0.3, 0.1, 0.2], "names": ["l_knee", "l_hip", "r_hip"]}
    close(side.seen(**reported), [0.1, 0.2, 0.3])
    chunk = side.act(**reported)
    by_name = dict(zip(chunk.joints, chunk.positions[0], strict=True))
    assert [by_name[joint] for joint in ("r_hip", "l_knee", "l_hip")] == [2.0, 3.0, 1.0]
    with pytest.raises(FileError, match="joints: missing"):
        deployment(tmp_path, {"joints": REMOVE})


def test_f02_degrees_and_calibrated_ranges_in_one_vector(tmp_path):
    physical = [0.523599, -0.785398, 1.25, 0.7]
    close(targets(tmp_path, MIXED_UNITS, [[30, -45, 50, 50]]), [physical])
    close(
        PolicySide(deployment(tmp_path, MIXED_UNITS, WIDE)).seen(physical),
        [30, -45, 50, 50],
        atol=1e-4,
    )
    with pytest.raises(FileError, match=r"joint_units\.a\.calibration"):
        deployment(tmp_path, {"joint_units.a": {"unit": "normalized", "range": [0, 100]}})


def test_f08_targets_are_offsets_from_the_default_and_need_not_lie_within_one(tmp_path):
    contract = {
        "default_position": [0.8, -1.5],
        "action.mode": "offset_from_default",
        "action.scale": [0.25, 0.5],
    }
    close(targets(tmp_path, contract, [[2.0, -1.0]]), [[1.3, -2.0]])


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("relative_to_observed", [1.1, 1.2, 1.3]), ("incremental", [1.1, 1.3, 1.6])],
)
def test_f16_relative_rows_share_one_anchor_and_the_gripper_has_none(tmp_path, mode, expected):
    rows = [[0.1, 0.1], [0.2, 0.2], [0.3, 0.3]]
    result = targets(tmp_path, {"action.mode": {"a": mode, "b": "absolute"}}, rows, 1.0, 1.0)
    close(result.T, [expected, [0.1, 0.2, 0.3]])


def test_a_normalized_action_is_restored(tmp_path):
    contract = {
        "action.normalization": {"method": "quantile", "epsilon": 1e-6},
        "action.statistics": {"q01": [0.0, -1.0], "q99": [0.5, 0.0]},
    }
    close(targets(tmp_path, contract, [[1.0, 0.0]]), [[0.5, -0.5]])


def test_an_incremental_target_does_not_wind_up_beyond_the_limits(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.zeros((2, 2)), 0.4)
    side = PolicySide(deployment(tmp_path, {"action.mode": "incremental"}))
    close([side.act([0.1, 0.1]).positions[0, 0] for _ in range(5)], [0.5, 0.9, 1.3, 1.4, 1.4])


def test_a_continuous_joint_is_seen_wrapped_and_sent_the_short_way_round(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.zeros((2, 2)), -3.1)
    side = PolicySide(deployment(tmp_path, {"joint_types.a": "continuous"}, WIDE))
    one_turn_on = Spline(0, 20 * MS, np.array([[3.1 + 2 * np.pi, 3.1]]))
    observation = side.observe([3.1, 3.1], command=one_turn_on)
    close(observation.inputs["obs"], [3.1, 3.1])
    close(side.runner.step(observation).positions, [[4 * np.pi - 3.1, -3.1]])


def test_a_driver_that_wraps_a_continuous_joint_causes_no_following_error(tmp_path):
    rig = Rig(deployment(tmp_path, {"joint_types.a": "continuous"}, WIDE), start=(3.0, 0.0))
    rig.arm()
    rig.offset = np.array([-2 * np.pi, 0.0])
    rig.run(0.8, target=[3.5, 0.0])
    assert rig.state == "running"
    close(rig.position, [3.5, 0.0], atol=2e-3)


@pytest.mark.parametrize(
    "change", [{"action.quantity": "pwm"}, {"action.mode": "voltage"}, {"joint_units": "PWM"}]
)
def test_raw_voltage_or_pwm_is_refused_with_the_reason(tmp_path, change):
    with pytest.raises(FileError, match="bypasses the position servo"):
        deployment(tmp_path, change)


def test_a_prompt_reaches_a_string_input(tmp_path):
    nodes = [
        helper.make_node("Cast", ["obs"], ["number"], to=TensorProto.FLOAT),
        helper.make_node("Concat", ["number", "number"], ["action"], axis=0),
    ]
    ends = [
        [helper.make_tensor_value_info(*end)]
        for end in (("obs", TensorProto.STRING, [1]), ("action", TensorProto.FLOAT, [2]))
    ]
    graph = helper.make_graph(nodes, "test", *ends)
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        tmp_path / "policy.onnx",
    )
    side = watching(
        tmp_path, {"type": "text", "command": True, "default": "0.25"}, {"term": "text"}
    )
    close(side.act().positions, [[0.25, 0.25]])
    with pytest.raises(FileError, match=r"it is float32, but policy\.onnx takes tensor\(string\)"):
        PolicySide(deployment(tmp_path, {TERMS: [{"term": "age"}]})).act()
