"""The safety rules, stated once and run on every output.

The rig judges all that is sent against the limits after each step, so every test here is also
one of position, velocity, acceleration, jerk and continuity.
"""

import random

import numpy as np
import pytest
from support.planar import OUTPUTS, PlanarRig, tool_m
from support.rig import MS

from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.safety.events import Stage

FAR = [0.9, -0.9]
PATIENT = {"guards.max_consecutive_interventions": 10_000}


@pytest.fixture(params=OUTPUTS)
def make(request, tmp_path):
    return lambda *changes, **options: PlanarRig(
        tmp_path, *changes, output=request.param, **options
    )


def set_moving(rig):
    assert rig.arm()
    rig.run(0.2, target=FAR)
    assert rig.top_speed(4, over=1) > 0.5
    return rig


def assert_safe(rig, state, cause):
    """Stiff joints hold still and compliant ones are damped, though the policy goes on."""
    assert rig.cause == cause
    rig.run(1.0, target=[0.0, 0.0])
    sent, resting = rig.sent, rig.position
    rig.run(0.5, target=[0.0, 0.0])
    assert (rig.state, rig.cause, rig.sent) == (state, cause, sent)
    np.testing.assert_array_equal(rig.position, resting)
    assert rig.stiffness is None or not rig.stiffness.any()


def assert_reaches(rig, target):
    rig.run(2.0, target=target)
    np.testing.assert_allclose(rig.position, target, atol=1e-3)


def test_nothing_is_sent_until_it_is_armed(make):
    rig = make()
    rig.run(0.5, target=FAR)
    assert (rig.sent, rig.state) == (0, "idle")
    assert rig.arm()
    assert_reaches(rig, FAR)


def test_shadow_plans_everything_and_sends_nothing(make):
    rig = make()
    assert rig.arm(Stage.SHADOW)
    rig.run(1.5, target=[0.4, -0.4])
    np.testing.assert_allclose(rig.relay.shadowed, [0.4, -0.4], atol=1e-3)
    rig.send([[np.nan, 0.0]])
    assert rig.state == "running"
    assert "This would stop the robot: An action chunk was refused" in rig.warning
    rig.relay.stop()
    rig.run(0.5)
    assert (rig.sent, rig.state, rig.relay.shadowed) == (0, "idle", None)


def test_arming_from_shadow_starts_from_the_robot_and_not_from_the_shadow(make):
    rig = make()
    assert rig.arm(Stage.SHADOW)
    rig.run(1.0, target=[0.4, -0.4])
    assert rig.arm()
    rig.run(0.3)
    np.testing.assert_allclose(rig.position, 0, atol=1e-12)


def test_f24_the_first_command_starts_where_the_robot_is(make):
    rig = make({"limits.all.max_position": 2.0, "limits.all.velocity": 0.5}, start=[1.2, 1.2])
    rig.silent.add("joints")
    rig.run(0.2)
    assert "joint_states" in rig.refusal
    rig.silent.clear()
    rig.run(0.8)
    assert rig.arm()
    while not rig.sent:
        rig.run(0.02, target=[0.0, 0.0])
    assert np.all((rig.position >= 1.19 - 1e-9) & (rig.position <= 1.2 + 1e-9))


def test_f24_a_robot_that_does_not_follow_is_stopped(make):
    rig = make(PATIENT)
    assert rig.arm()
    rig.stuck_at = [0.0, 0.0]
    rig.run(2.0, target=FAR)
    # A leash keeps a pose near the robot, however long that is blocked.
    if rig.deployment.sinks and rig.deployment.sinks[0].type == "pose":
        assert np.linalg.norm(tool_m(rig.position) - tool_m([0, 0])) < 0.505
        rig.stuck_at = [-0.9, 0.0]
        rig.run(0.02, target=FAR)
    assert_safe(rig, "fault", "stall" if rig.deployment.is_compliant else "following_error")


@pytest.mark.parametrize("seed", range(3))
def test_no_action_or_timing_breaks_a_limit(make, seed):
    rig, dice = make(PATIENT), random.Random(seed)
    assert rig.arm()
    for _ in range(25):
        rows = [[dice.uniform(-3, 3) for _ in "ab"] for _ in range(dice.choice([1, 1, 4, 20]))]
        rig.send(rows, dice.choice([5, 20, 100]) * MS, dice.randrange(60 * MS))
        rig.step(dice.randrange(150 * MS), dice.choice([0, 0, 30 * MS]), frozen=dice.random() < 0.2)
        rig.run(dice.uniform(0, 0.2))
    assert np.ptp(rig.path, axis=0).min() > 0.1


@pytest.mark.parametrize("side", [1, -1])
def test_a_target_at_a_position_limit_is_reached_and_one_past_it_is_not(make, side):
    rig = make(PATIENT)
    assert rig.arm()
    assert_reaches(rig, [side, side])
    rig.run(1.0, target=[1.01 * side, 1.01 * side])
    assert np.abs(rig.path).max() <= 1 + 1e-9


@pytest.mark.parametrize(
    "rows", [[[0.1, 0.2], [np.nan, 0.3]], [[np.inf, 0.0]], np.zeros((0, 2)), [[0.1, 0.2, 0.3]]]
)
def test_f23_an_invalid_chunk_is_refused_whole(make, rows):
    rig = set_moving(make())
    assert not rig.send(rows)
    assert_safe(rig, "fault", "invalid_action")


def test_f25_when_the_policy_stalls_the_robot_holds_and_no_zeros_are_sent(make):
    rig = make()
    assert rig.arm()
    assert_reaches(rig, [0.5, 0.5])
    rig.path.clear()
    rig.run(1.4)
    assert_safe(rig, "fault", "no_action")
    np.testing.assert_allclose(rig.path, 0.5, atol=1e-3)


FAULTS = {
    "external_stop": lambda rig: rig.relay.on_external_stop(True, rig.now_ns),
    "joint_states": lambda rig: rig.silent.add("joints"),
    "node_silent": lambda rig: rig.silent.add("frame_checker"),
    "commander": lambda rig: rig.relay.other_commanders.append("/teleop"),
    "controller": lambda rig: rig.relay.output_problems.append("It is inactive."),
    "policy": lambda rig: rig.relay.on_verdict("policy_runner", ["It failed."], rig.now_ns),
    "tilt": lambda rig: rig.relay.on_verdict(
        "observation_normalizer", ["It falls."], rig.now_ns, cause="tilt"
    ),
    "disagreement": lambda rig: rig.send([FAR], disagreement_rad=0.3),
    "relay_stalled": lambda rig: rig.step(600 * MS, frozen=True),
    "clock": lambda rig: rig.step(-5000 * MS),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_latches_with_its_cause_until_it_is_armed_again(make, cause):
    rig = set_moving(make())
    old_epoch = rig.relay.supervisor.epoch
    FAULTS[cause](rig)
    rig.run(0.6, target=FAR)
    rig.silent, rig.relay.other_commanders, rig.relay.output_problems = set(), [], []
    rig.relay.on_external_stop(False, rig.now_ns)
    assert_safe(rig, "fault", cause)

    resting = rig.position
    assert rig.arm()
    assert not rig.send([FAR] * 8, epoch=old_epoch)
    rig.run(0.3)
    np.testing.assert_allclose(rig.position, resting, atol=1e-9)
    assert_reaches(rig, [-0.2, 0.2])


def test_a_requested_stop_is_no_fault_and_cannot_be_undone_in_mid_brake(make):
    rig = set_moving(make())
    rig.relay.stop()
    assert "braking" in rig.refusal
    assert_safe(rig, "idle", "requested")


@pytest.mark.parametrize("released", [True, False], ids=["released", "silent"])
def test_the_robot_moves_only_while_the_dead_man_switch_is_held(make, released):
    rig = make({"operator.deadman_topic": "enable"})
    assert "dead-man switch on 'enable'" in rig.refusal
    rig.relay.on_deadman(True, rig.now_ns)
    set_moving(rig)
    if released:
        rig.relay.on_deadman(False, rig.now_ns)
    else:
        rig.run(0.06, target=FAR)
    assert rig.cause == "deadman"
    rig.relay.on_deadman(True, rig.now_ns)
    assert_safe(rig, "idle", "deadman")


def test_a_relay_that_froze_briefly_goes_on_without_a_jump(make):
    rig = set_moving(make())
    rig.step(300 * MS, frozen=True)
    assert_reaches(rig, FAR)


def test_the_way_to_the_start_pose_is_slow_and_ignores_the_policy(make):
    rig = make(contract={"default_position": [0.3, -0.2]})
    assert rig.arm(Stage.START_POSE)
    rig.relay.on_verdict("observation_normalizer", ["It is unlike training."], rig.now_ns)
    assert "running" in rig.refusal
    rig.run(3.5, target=[-0.9, 0.9])
    np.testing.assert_allclose(rig.position, [0.3, -0.2], atol=1e-3)
    assert 0.2 < rig.top_speed(len(rig.path)) <= 0.255
    assert rig.arm()
    assert_reaches(rig, [0.0, 0.0])


def test_reduced_speed_is_kept_and_full_speed_follows_without_a_stop(make):
    rig = make(PATIENT)
    assert rig.arm(Stage.REDUCED)
    epoch = rig.relay.supervisor.epoch
    rig.run(1.0, target=FAR)
    assert 0.5 < rig.top_speed(50) <= 0.25 * 2.5 + 1e-9
    assert rig.arm()
    rig.run(1.0, target=[-0.9, 0.9])
    assert (rig.top_speed(50) > 2, rig.relay.supervisor.epoch) == (True, epoch)


@pytest.mark.parametrize("change", [{"limits.a.velocity": 0.25}, {"motion.speed_scale": 0.1}])
def test_f45_a_lower_limit_takes_over_in_mid_motion_without_a_jump(make, change):
    rig = set_moving(make(PATIENT))
    rig.tune(change)
    rig.run(1.0, target=FAR)
    assert 0.2 < rig.top_speed(20) <= 0.25 + 1e-9


def test_a_position_limit_is_never_moved_past_the_robot(make):
    rig = make(PATIENT)
    assert rig.arm()
    assert_reaches(rig, [0.5, 0.5])
    with pytest.raises(BridgeError, match=r"'a' is at 0\.500, outside the new position limits"):
        rig.tune({"limits.a.max_position": 0.49})
    rig.tune({"limits.a.max_position": 0.6})
    rig.run(1.0, target=[0.9, 0.9])
    np.testing.assert_allclose(rig.position, [0.6, 0.9], atol=1e-3)


def test_a_hot_motor_stops_the_robot_until_it_has_cooled(make):
    rig = make({"thermal.a": {"derate_c": 60.0, "max_c": 80.0}})
    assert "temperature of 'a' is unknown" in rig.refusal
    rig.relay.thermal.on_temperatures({"a": 40.0, "b": 200.0}, rig.now_ns)
    set_moving(rig)
    rig.relay.thermal.on_temperatures({"a": 80.0}, rig.now_ns)
    rig.run(0.02, target=FAR)
    assert_safe(rig, "fault", "temperature")
    rig.relay.thermal.on_temperatures({"a": 60.1}, rig.now_ns)
    assert "Let it cool to 60" in rig.refusal
    rig.relay.thermal.on_temperatures({"a": 60.0}, rig.now_ns)
    assert rig.arm()


def test_a_zone_is_kept_though_the_policy_aims_through_it(make):
    wall = {"keep": "outside", "links": ["tool"], "frame": "base_link", "z": [-1.0, 1.0]}
    rig = make({"zones.wall": wall | {"x": [-2.0, 2.0], "y": [0.5, 0.51]}})
    rig.reports_velocity = True
    assert rig.arm()
    rig.run(2.5, target=[0.9, 0.0])
    assert_safe(rig, "fault", "workspace")
    assert "'tool' must stay outside the zone 'wall'" in rig.reason
    assert 0.2 < max(tool_m(position)[1] for position in rig.path) < 0.5
