"""What is particular to one kind of output. The rules for all are in test_every_output.py."""

import re

import numpy as np
import pytest
from support.files import deployment
from support.planar import HAND, LEASH, PlanarRig, tool_m
from support.rig import MS

from benchmarks import _judge
from benchmarks._random_ticks import run_episode
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.motion.gripper_goals import GripperGoals

PATIENT = {"guards.max_consecutive_interventions": 10_000}


@pytest.fixture
def windows(tmp_path):
    """Two in a row, each with the time it was sent, while the measurement lags."""
    rig, sent = PlanarRig(tmp_path), []
    rig.offset = -0.05
    assert rig.arm()
    for step in range(60):
        rig.run(0.02, [0.01 * step, 0.0])
        sent.append((rig.now_ns, *rig.windows.values()))
    return [(now_ns, window) for now_ns, (_, window) in sent[-2:]], rig.deployment.limits


def test_f27_a_window_continues_the_reference_and_not_the_measurement(windows):
    ((_, old), (now_ns, new)), _ = windows
    assert _judge.window_at(new, now_ns, 1)[0] == pytest.approx(0.5, abs=0.01)
    for order in range(3):
        before, after = (_judge.window_at(window, now_ns, order) for window in (old, new))
        np.testing.assert_allclose(after, before, atol=1e-9)


def test_f28_a_window_ends_exactly_at_rest_after_a_limited_brake(windows):
    (_, (now_ns, window)), limits = windows
    position, velocity, acceleration = window[2]
    assert (velocity[-1].tolist(), acceleration[-1].tolist()) == ([0, 0], [0, 0])
    braking_distance = position[-1, 0] - _judge.window_at(window, now_ns + 40 * MS)[0]
    assert 0.5**2 / (2 * limits.acceleration[0]) < braking_distance < 0.05


def test_f29_a_window_starts_in_the_past_and_ends_in_the_future(windows):
    for now_ns, (stamp_ns, offsets_ns, _) in windows[0]:
        assert 0 < stamp_ns < now_ns < stamp_ns + offsets_ns[-1]
        assert (offsets_ns[0], np.diff(offsets_ns).min() > 0) == (0, True)


@pytest.mark.parametrize(
    ("place", "change", "kind"),
    [
        ((0, slice(None)), 1.0, "position"),
        ((0, slice(None)), 1e-6, "jump"),
        ((0, -3), 0.002, "jerk"),
        ((1, -3), 3.0, "velocity"),
        ((2, -3), 31.0, "acceleration"),
        ((1, -1), 1e-5, "unfinished"),
        ((0, -3), np.nan, "position"),
    ],
)
def test_the_judge_finds_what_is_wrong(windows, place, change, kind):
    sent, limits = windows
    assert _judge.judge_windows(sent, limits) == {}
    sent[1][1][2][place] += change
    assert kind in _judge.judge_windows(sent, limits)


@pytest.mark.parametrize("seed", range(8))
def test_random_robots_policies_and_timing_break_no_limit(seed):
    assert run_episode(seed, ticks=750) == (seed, {})


def test_a_sampled_output_that_ran_late_goes_on_from_its_last_sample(tmp_path):
    rig = PlanarRig(tmp_path, output="joint_state")
    assert rig.arm()
    rig.run(0.3, [0.9, 0.0])
    before, missed = rig.position, rig.relay.counts.missed_steps
    rig.step(31 * MS, frozen=True)
    np.testing.assert_array_equal(rig.position, before)
    assert rig.relay.counts.missed_steps > missed


def test_a_pose_target_leads_a_blocked_tool_by_its_leash_and_no_further(tmp_path):
    leash = {"type": "pose", **LEASH, "max_offset_m": 0.05}
    rig = PlanarRig(tmp_path, {"outputs.arm": leash} | PATIENT)
    assert rig.arm()
    rig.stuck_at = [0.0, 0.0]
    rig.run(2.0, [0.9, 0.3])
    leads_m = [np.linalg.norm(tool_m(row) - tool_m([0, 0])) for row in rig.path]
    assert (rig.cause, 0.049 < leads_m[-1] <= max(leads_m) < 0.052) == (None, True)
    rig.stuck_at = None
    rig.run(3.0, [0.5, 0.3])
    np.testing.assert_allclose(rig.position, [0.5, 0.3], atol=1e-3)


def goals_of(goals, positions):
    return [position for position in positions if goals.is_goal(position)]


def test_a_gripper_gets_no_goal_at_rest_few_on_its_way_and_the_last_exactly():
    goals = GripperGoals(1.0)
    goals.start(0.3)
    assert goals_of(goals, [0.3] * 5) == []
    way = [0.304, 0.308, 0.312, 0.316, 0.32, 0.32, 0.32]
    assert goals_of(goals, way) == [0.304, 0.316, 0.32]


def test_arming_again_does_not_ease_a_grip():
    goals = GripperGoals(1.0)
    assert goals_of(goals, [0.4, 0.8, 0.8]) == [0.4, 0.8, 0.8]
    goals.start(0.5)  # the object's width
    assert goals_of(goals, [0.5, 0.6, 0.7, 0.8, 0.8]) == [0.8]


TRAJECTORY = {"type": "joint_trajectory"}


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        ({"arm": TRAJECTORY | {"joints": ["a"]}}, "outputs: none takes b"),
        ({"arm": TRAJECTORY, "other": TRAJECTORY}, "'a' already goes to 'arm'"),
        ({"arm": TRAJECTORY | {"joints": ["a", "b"]}, "other": TRAJECTORY}, "no joint is left"),
        ({"arm": TRAJECTORY | {"joints": ["a", "bb"]}}, "Did you mean 'b'"),
        ({"arm": TRAJECTORY | {"rate_hz": 50.0}}, "outputs.arm.rate_hz: a joint_trajectory output"),
        ({"hand": {"type": "gripper_action"}}, "outputs.hand.max_effort: missing"),
        ({"hand": {"type": "gripper_action", **HAND, "joints": ["a", "b"]}}, "moves one joint"),
        ({n: {"type": "joint_state", "joints": [n]} for n in "ab"}, "uses 'joint_command' too"),
        ({"arm": {"type": "forward_velocity"}}, "outputs.arm.type: "),
        ({"arm": {"type": "pose", **LEASH, "link": "a_link"}}, "between `frame` and `link`: ['a']"),
    ],
)
def test_f30_each_joint_needs_exactly_one_output_that_fits_it(tmp_path, outputs, words):
    with pytest.raises(FileError, match=re.escape(words)):
        PlanarRig(tmp_path, {"outputs": outputs})


def test_an_output_takes_its_topic_from_its_name(tmp_path):
    hand = {"type": "gripper_action", "controller": "/left/fingers", **HAND}
    outputs = {"arm": {"type": "forward_position"}, "hand": hand}
    sinks = deployment(tmp_path, parameters={"outputs": outputs}).sinks
    assert [(sink.joints, sink.topic, sink.manager_service) for sink in sinks] == [
        (["a"], "arm/commands", "controller_manager/list_controllers"),
        (["b"], "/left/fingers/gripper_cmd", "/left/controller_manager/list_controllers"),
    ]
