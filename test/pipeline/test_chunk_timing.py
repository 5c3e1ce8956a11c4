import numpy as np
import pytest
from onnx import helper
from support.files import DEMO_PARAMS, deployment, save_model, write_yaml
from support.policy_side import TERMS, PolicySide, close
from support.rig import MS

from sim2real_bridge.contract.deployment import make_deployment
from sim2real_bridge.contract.parameter_file import read_parameter_file
from sim2real_bridge.contract.parameters import Latency
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.latency import LatencyBudget
from sim2real_bridge.sim.loop import Simulation

WIDE = {"limits.all.max_position": 2.0}


class Ramp:
    """Asks the base to go on at 0.2 rad/s from where it is seen."""

    def __init__(self, rows):
        self.rows, self.calls = rows, 0

    def infer(self, inputs):
        self.calls += 1
        return 0.01 * np.arange(self.rows)[:, None]

    def reset(self):
        """It has no state."""


def ramp_run(folder, rows, settings):
    contract = {
        "format": 1,
        "model": "none",
        "rate_hz": 20,
        "joints": ["demo_base"],
        "inputs": {"obs": {"normalization": "none", "terms": [{"term": "joint_position"}]}},
        "action": {"output": "action", "mode": "relative_to_observed", "horizon": rows},
    }
    arm = {
        k: v
        for k, v in read_parameter_file(DEMO_PARAMS).items()
        if k.startswith(("robot", "limits"))
    }
    parameters = arm | {"policy": str(write_yaml(folder / "policy.yaml", contract))} | settings
    policy = Ramp(rows)
    return Simulation(make_deployment(parameters, "test"), policy=policy), policy


@pytest.mark.parametrize(("latency_s", "has_gaps"), [(0.2, False), (0.35, True), (0.8, True)])
def test_f17_latency_against_a_half_second_chunk(tmp_path, latency_s, has_gaps):
    simulation, _ = ramp_run(tmp_path, 10, {"sim.inference_delay_s": latency_s})
    rollout = simulation.run(8.0)
    summary = rollout.summary()
    assert (summary["success"], summary["underruns"] > 0) == (True, has_gaps)
    said = " ".join(simulation.driver.relay.warnings(simulation.robot.now_ns))
    assert ("stops to infer" in said) == has_gaps
    assert simulation.robot.position[0] > 0.4
    assert summary["peak_velocity"] < 0.5  # a jump to the last row would be faster


def test_a_long_request_period_is_shortened_so_that_the_timeline_never_runs_dry(tmp_path):
    settings = {"sim.inference_delay_s": 0.3, "sim.jitter": 0.3, "runner.request_period_s": 30.0}
    simulation, policy = ramp_run(tmp_path, 40, settings | {"latency.inference_s": 0.4})
    assert simulation.run(10.0).underruns == 0
    assert policy.calls < 13


def test_f15_the_warm_up_is_left_out_and_the_prior_stands_until_then():
    stage = LatencyBudget(Latency(inference_s=0.05)).inference
    for duration_ms in (700, 30, 30, 30, 30):
        stage.add(duration_ms * MS)
        assert (stage.estimate.p99_ns, stage.estimate.trusted) == (50 * MS, False)
    stage.add(32 * MS)
    assert (stage.estimate.p50_ns, stage.estimate.p99_ns, stage.estimate.trusted) == (
        30 * MS,
        32 * MS,
        True,
    )


def answer(side, observation, rows):
    rows = np.repeat(np.array(rows)[:, None], 2, axis=1)
    reply = ActionChunk(
        observation.epoch,
        observation.tick,
        observation.stamp_ns,
        20 * MS,
        ["a", "b"],
        rows,
        rows[0],
    )
    side.normalizer.on_action(reply, side.now_ns)


def test_f15_the_prefix_is_padded_with_its_last_row_and_not_with_normalized_zeros(tmp_path):
    contract = {
        TERMS: [{"term": "prefix", "rows": 4}, {"term": "delay"}],
        "action.horizon": 4,
        "action.normalization": {"method": "mean_std", "epsilon": 0},
        "action.statistics": {"mean": 0.2, "std": 1.0},
    }
    side = PolicySide(deployment(tmp_path, contract, {"latency.inference_s": 0.03}))
    answer(side, side.observe([0.7, 0.7]), [0.7, 0.8, 0.9, 1.0])
    side.now_ns += 20 * MS
    *prefix, late_rows = side.seen([0.9, 0.9], epoch=1)
    close(np.array(prefix[::2]) + 0.2, [0.9, 1.0, 1.0, 1.0])
    assert late_rows == 2


def test_f16_a_leftover_target_is_expressed_again_for_the_new_state(tmp_path):
    contract = {
        TERMS: [{"term": "prefix", "rows": 1}],
        "action.horizon": 3,
        "action.mode": "relative_to_observed",
    }
    side = PolicySide(deployment(tmp_path, contract, WIDE))
    answer(side, side.observe([1.0, 1.0]), [1.1, 1.2, 1.3])
    side.now_ns += 20 * MS
    close(side.seen([1.2, 1.2], epoch=1), [0.1, 0.1])


def test_f18_an_old_reply_does_not_reach_the_next_arming(tmp_path):
    nodes = [helper.make_node("Identity", ["obs"], ["action"])]
    save_model(tmp_path / "policy.onnx", nodes, {"obs": [1, 2]}, {"action": [1, 2]})
    side = PolicySide(deployment(tmp_path, {TERMS: [{"term": "last_target"}]}))
    in_flight = side.observe([0.6, 0.6], epoch=1)
    side.observe([0.1, 0.1], epoch=2)
    answer(side, in_flight, [0.7])
    close(side.seen([0.1, 0.1], epoch=2), [0.1, 0.1])
