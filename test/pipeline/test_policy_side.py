"""The normalizer and the runner together."""

import numpy as np
import pytest
from onnx import helper
from support.files import deployment, save_linear_model, save_model
from support.policy_side import PolicySide, close
from support.rig import MS

from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.joints import JointReading

TERMS = "inputs.obs.terms"


def test_a_chunk_comes_out_in_physical_units_counted_from_its_observation(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.zeros((2, 2)), [1.0, 2.0])
    contract = {"action.mode": "relative_to_observed", "action.scale": {"b": 0.25, "a": 0.5}}
    side = PolicySide(deployment(tmp_path, contract))
    chunk = side.act([0.1, 0.2])
    np.testing.assert_allclose(chunk.positions, [[0.6, 0.7]])
    assert (chunk.stamp_ns, chunk.step_ns) == (side.now_ns + 40 * MS, 20 * MS)


def test_the_observation_is_predicted_over_the_committed_stretch(tmp_path):
    side = PolicySide(deployment(tmp_path))
    ramp = Spline(side.now_ns - 1000 * MS, 20 * MS, np.outer(np.arange(100) * 0.02, [1.0, 0.0]))
    observation = side.observe([1.02 + 0.005, 0.0], command=ramp)
    np.testing.assert_allclose(observation.inputs["obs"], [1.06 + 0.005, 0.0], atol=1e-6)


def test_in_slow_motion_the_policy_ticks_less_often_and_sees_its_usual_speeds(tmp_path):
    side = PolicySide(deployment(tmp_path, {TERMS: [{"term": "joint_velocity"}]}))
    ramp, seen = Spline(side.now_ns, 20 * MS, np.outer(np.arange(100), [0.005, 0.0])), []
    for _ in range(40):
        side.now_ns += 20 * MS
        side.normalizer.requests.reset()
        reading = JointReading(side.now_ns, ["a", "b"], ramp.at(side.now_ns), [0.25, 0.0])
        side.normalizer.sensors.joints.add(reading)
        side.normalizer.on_commands(1, ramp, side.now_ns, speed_scale=0.25)
        seen += filter(None, [side.normalizer.step(side.now_ns)])
    assert len(seen) == pytest.approx(10, abs=1)
    close(seen[-1].inputs["obs"].ravel(), [1.0, 0.0])
    assert side.runner.step(seen[-1]).step_ns == 80 * MS


def test_one_request_is_in_flight_and_a_lost_one_is_made_again(tmp_path):
    side = PolicySide(deployment(tmp_path))
    made = [side.observe(answered=False) is not None for _ in range(15)]
    assert made == [True] + [False] * 12 + [True, False]


def test_a_policy_fed_its_last_action_runs_in_lockstep_on_the_raw_output(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.eye(2), 2.0)
    side = PolicySide(deployment(tmp_path, {TERMS: [{"term": "last_action"}], "action.scale": 0.1}))
    first = side.observe([0, 0])
    assert side.observe([0, 0], answered=False) is None
    side.normalizer.on_action(side.runner.step(first), side.now_ns)
    assert side.normalizer.overdue
    assert side.observe([0, 0]).inputs["obs"].tolist() == [2.0, 2.0]
    assert side.observe([0, 0], epoch=2).inputs["obs"].tolist() == [0.0, 0.0]


def test_recurrent_state_is_carried_and_is_reset_by_arming(tmp_path):
    nodes = [
        helper.make_node("Add", ["obs", "total_in"], ["total_out"]),
        helper.make_node("Identity", ["total_out"], ["action"]),
    ]
    shapes = [
        dict.fromkeys(names, ("batch", 2))
        for names in (["obs", "total_in"], ["action", "total_out"])
    ]
    save_model(tmp_path / "policy.onnx", nodes, *shapes)
    side = PolicySide(deployment(tmp_path, {"state": {"total_in": "total_out"}}))
    assert side.runner.step(side.observe([0.9, 0.9], epoch=0)).epoch == 0
    sums = [side.act([0.25, 0], epoch).positions[0, 0] for epoch in (1, 1, 1, 2, 2)]
    assert sums == [0.25, 0.5, 0.75, 0.25, 0.5]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_action_is_reported_and_never_clipped_into_range(tmp_path, value):
    save_linear_model(tmp_path / "policy.onnx", np.eye(2), [0.0, value])
    side = PolicySide(deployment(tmp_path, {"action.clip": [-1, 1]}))
    assert side.runner.step(side.observe([0, 0])) is None
    assert f"non-finite action: {value} for 'b'" in side.runner.problems[0]
