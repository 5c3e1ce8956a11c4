"""The normalizer and the runner together."""

import numpy as np
import pytest
from onnx import helper
from support.files import ROOT, deployment, save_linear_model, save_model
from support.rig import MS

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.urdf import load_urdf
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.observation.sensors import Reading
from sim2real_bridge.pipeline.normalizer import Normalizer
from sim2real_bridge.pipeline.runner import Runner

TERMS = "inputs.obs.terms"


class PolicySide:
    def __init__(self, deployment):
        self.joints, self.now_ns = deployment.joints, 1000 * MS
        tree = Kinematics(load_urdf(ROOT / "examples/reach/arm.urdf"), [])
        self.normalizer, self.runner = Normalizer(deployment, tree), Runner(deployment)

    def observe(self, position, epoch=1, command=None, velocity=()):
        self.now_ns += 20 * MS
        self.normalizer.sensors.joints.add(
            JointReading(self.now_ns, self.joints, position, velocity)
        )
        if epoch:
            command = command or Spline(0, 20 * MS, np.array([position], float))
            self.normalizer.on_commands(epoch, command, self.now_ns)
        return self.normalizer.step(self.now_ns)

    def act(self, position, epoch=1):
        chunk = self.runner.step(self.observe(position, epoch))
        self.normalizer.on_action(chunk, self.now_ns)
        return chunk


def test_a_chunk_comes_out_in_physical_units_counted_from_its_observation(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.zeros((2, 2)), [1.0, 2.0])
    contract = {"action.mode": "relative_to_observed", "action.scale": {"b": 0.25, "a": 0.5}}
    side = PolicySide(deployment(tmp_path, contract))
    chunk = side.act([0.1, 0.2])
    np.testing.assert_allclose(chunk.positions, [[0.6, 0.7]])
    assert (chunk.stamp_ns, chunk.step_ns) == (side.now_ns + 40 * MS, 20 * MS)


def test_a_point_is_converted_to_the_frame_and_unit_of_the_contract_and_normalized(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.ones((3, 2)))
    contract = {
        "sources.seen.type": "point",
        TERMS: [{"term": "point", "source": "seen", "frame": "camera_link", "unit": "mm"}],
        "inputs.obs.normalization": {"method": "mean_std", "epsilon": 0},
        "inputs.obs.statistics": {"mean": [1000, 0, 0], "std": 100},
    }
    side = PolicySide(deployment(tmp_path, contract))
    point = Reading(side.now_ns, "camera_optical_frame", np.array([0.1, 0.2, 1.5]))
    side.normalizer.sensors.add("seen", point)
    np.testing.assert_allclose(side.observe([0, 0]).inputs["obs"], [5, -1, -2], atol=1e-5)
    assert [side.observe([0, 0]) is None for _ in range(5)] == [False] * 4 + [True]
    assert "'seen' is stale" in side.normalizer.problems[0]


def test_a_goal_published_once_does_not_go_stale(tmp_path):
    side = PolicySide(deployment(tmp_path, {"sources.goal": {"type": "point", "command": True}}))
    side.normalizer.sensors.add("goal", Reading(0, "base_link", np.ones(3)))
    assert side.normalizer.sensors.read("goal", 10**15).values.tolist() == [1, 1, 1]


def test_the_observation_is_predicted_over_the_committed_stretch(tmp_path):
    side = PolicySide(deployment(tmp_path))
    ramp = Spline(0, 20 * MS, np.outer(np.arange(100) * 0.02, [1.0, 0.0]))
    observation = side.observe([1.02 + 0.005, 0.0], command=ramp)
    np.testing.assert_allclose(observation.inputs["obs"], [1.06 + 0.005, 0.0], atol=1e-6)


def test_a_policy_without_memory_gets_every_tick_though_no_reply_came(tmp_path):
    side = PolicySide(deployment(tmp_path))
    assert [side.observe([0, 0]).tick for _ in range(3)] == [0, 1, 2]


def test_a_policy_fed_its_last_action_runs_in_lockstep_on_the_raw_output(tmp_path):
    save_linear_model(tmp_path / "policy.onnx", np.eye(2), 2.0)
    side = PolicySide(deployment(tmp_path, {TERMS: [{"term": "last_action"}], "action.scale": 0.1}))
    first = side.observe([0, 0])
    assert side.observe([0, 0]) is None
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
    assert side.runner.step(side.observe([9, 9], epoch=0)) is None
    sums = [side.act([0.25, 0], epoch).positions[0, 0] for epoch in (1, 1, 1, 2, 2)]
    assert sums == [0.25, 0.5, 0.75, 0.25, 0.5]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_action_is_reported_and_never_clipped_into_range(tmp_path, value):
    save_linear_model(tmp_path / "policy.onnx", np.eye(2), [0.0, value])
    side = PolicySide(deployment(tmp_path, {"action.clip": [-1, 1]}))
    assert side.runner.step(side.observe([0, 0])) is None
    assert f"non-finite action: {value} for 'b'" in side.runner.problems[0]


def test_the_third_party_ur10_policy_matches_its_reference_vectors(third_party):
    folder = third_party("ur10_reach")
    reference = np.load(folder / "reference.npz")
    side = PolicySide(load_deployment(None, folder / "params.yaml", {"robot.emulate_servo": False}))
    for tick, (x, y, z, w, *vector) in enumerate(reference["command"]):
        side.normalizer.sensors.add(
            "goal", Reading(0, "base_link", np.array([x, y, z, *vector, w]))
        )
        position, velocity = reference["joint_pos"][tick], reference["joint_vel"][tick]
        # A command that passes through the recorded state at the end of the committed stretch.
        line = position + np.outer(np.arange(-6, 6) * 0.02, velocity)
        command = Spline(side.now_ns - 60 * MS, 20 * MS, line)
        observation = side.observe(position - 0.04 * velocity, command=command)
        chunk = side.runner.step(observation)
        side.normalizer.on_action(chunk, side.now_ns)
        np.testing.assert_allclose(observation.inputs["obs"], reference["obs"][tick], atol=1e-4)
        np.testing.assert_allclose(chunk.raw, reference["action"][tick], atol=1e-4)
        np.testing.assert_allclose(chunk.positions[0], reference["target"][tick], atol=1e-4)
