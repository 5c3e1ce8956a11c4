"""Each guard on the robot and its controller, at its bound and one step past it."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.files import deployment
from support.planar import PlanarRig
from support.policy_side import watching
from support.rig import MS, Rig

from sim2real_bridge.safety.events import Cause, Stage

HOME = [0.0, 0.0]
MOTOR = {"derate_c": 60.0, "max_c": 80.0}
ESTIMATED = MOTOR | {"rated_effort": 10.0, "time_constant_s": 2.0, "ambient_c": 20.0}
PATIENT = {"guards.max_consecutive_interventions": 10_000}


@pytest.fixture
def armed(tmp_path):
    def make(parameters=None, effort=(), **options):
        rig = PlanarRig(tmp_path, parameters, **options)
        rig.effort = effort
        rig.run(0.02)
        assert rig.arm(), rig.relay.blockers
        return rig

    return make


@pytest.mark.parametrize(
    ("effort", "duration_s", "cause"),
    [
        (10.0, 0.5, None),
        (-10.0, 0.5, None),
        (10.01, 0.04, None),
        (10.01, 0.06, "effort"),
        (-10.01, 0.06, "effort"),
    ],
)
def test_effort(armed, effort, duration_s, cause):
    rig = armed({"limits.b.effort": 10.0}, effort=[99.0, 0.0])
    for _ in range(2):  # overloads that are apart do not add up
        rig.effort = [99.0, effort]
        rig.run(duration_s, HOME)
        rig.effort = [99.0, 0.0]
        rig.run(0.02, HOME)
    assert rig.cause == cause


def test_an_effort_limit_needs_a_reported_effort(armed):
    rig = armed({"limits.b.effort": 10.0}, effort=[0.0, 0.0])
    rig.effort = ()
    rig.run(0.5, HOME)
    assert rig.cause == "effort"
    assert "give no effort for 'b'" in rig.refusal


@pytest.mark.parametrize(("target", "cause"), [(0.0495, None), (0.0505, "stall")])
def test_a_stiff_joint_that_stands_while_its_command_moves(armed, target, cause):
    rig = armed()
    rig.stuck_at = HOME
    rig.run(1.0, [target, 0.0])
    assert rig.cause is None
    rig.run(0.6, [target, 0.0])
    assert rig.cause == cause


def test_a_sagging_joint_has_not_stalled(armed):
    rig = armed()
    rig.offset = 0.08
    rig.run(2.0, HOME)
    assert rig.cause is None


@pytest.mark.parametrize(("target", "cause"), [(0.449, None), (0.451, "stall")])
def test_a_compliant_joint_that_stands_near_its_effort_limit(armed, target, cause):
    rig = armed(output="compliant")
    rig.stuck_at = HOME
    rig.run(1.5, [target, 0.0])
    assert rig.cause == cause


def test_a_gripper_that_holds_an_object_has_not_stalled(armed):
    rig = armed(output="gripper_action", contract={"action.grippers": ["b"]})
    rig.stuck_at = HOME
    rig.run(2.0, [0.0, 0.8])
    assert rig.cause is None


@pytest.mark.parametrize(
    ("swing", "half_period_steps", "duration_s", "cause"),
    [
        (0.0201, 6, 2.4, "oscillation"),
        (0.0199, 6, 3, None),
        (0.0201, 7, 3, None),
        (0.0201, 6, 1.9, None),
    ],
)
def test_oscillation(armed, swing, half_period_steps, duration_s, cause):
    rig = armed()
    for step in range(round(duration_s / 0.02)):
        rig.offset = swing * (step // half_period_steps % 2)
        rig.run(0.02, HOME)
    assert rig.cause == cause


@pytest.mark.parametrize(
    ("spread", "cause"), [(0.2, None), (0.2001, "disagreement"), (math.nan, "disagreement")]
)
def test_disagreement(armed, spread, cause):
    rig = armed()
    rig.send([HOME], disagreement_rad=spread)
    assert rig.cause == cause


@pytest.mark.parametrize(("tilt_rad", "falls"), [(0.999, False), (1.001, True), (3.0, True)])
def test_tilt_counts_whatever_the_heading(tmp_path, tilt_rad, falls):
    limits = {"min_position": -1.0, "max_position": 1.0, "velocity": 2.5, "effort": 10.0}
    side = watching(
        tmp_path,
        "imu",
        {"term": "projected_gravity", "frame": "base_link"},
        contract={"servo": {"stiffness": 20.0, "damping": 0.5}},
        parameters={"robot.drive": "compliant", "limits.all": limits},
    )
    x, y, z, w = Rotation.from_euler("ZY", [2.5, tilt_rad]).as_quat()
    side.publish("sensor_msgs/Imu", "base_link", orientation={"x": x, "y": y, "z": z, "w": w})
    side.observe(epoch=0)
    assert (side.normalizer.cause is Cause.TILT, "is tilted by" in side.problem) == (falls, falls)


def test_heat_slows_a_stiff_robot_before_it_stops_it(armed):
    rig = armed({"thermal.all": ESTIMATED} | PATIENT, effort=HOME)
    rig.relay.thermal.on_temperatures({"b": 70.0}, rig.now_ns)
    rig.run(1.0, [0.9, 0.0])
    assert 1.4 < rig.top_speed(50) <= 0.6 * 2.5
    assert "'b' is at 70.0 °C, so the robot is held to 60 %" in rig.warning
    rig.relay.thermal.on_temperatures({"b": 79.99}, rig.now_ns)
    rig.run(0.1, HOME)
    assert (rig.cause, rig.relay.speed_scale) == (None, 0.25)


def test_heat_weakens_a_compliant_robot_and_does_not_slow_it(armed):
    rig = armed({"thermal.all": ESTIMATED} | PATIENT, effort=HOME, output="compliant")
    rig.relay.thermal.on_temperatures({"b": 70.0}, rig.now_ns)
    rig.stuck_at = HOME
    rig.run(0.5, [0.9, 0.0])
    assert (rig.relay.speed_scale, rig.position[0]) == (1.0, pytest.approx(0.6 * 10 / 20))


@pytest.mark.parametrize(("effort", "stops_after_s"), [(9.99, None), (20.0, 2 * math.log(4 / 3))])
def test_the_estimate_follows_the_motor_s_rating(armed, effort, stops_after_s):
    rig = armed({"thermal.a": ESTIMATED}, effort=HOME)
    rig.effort, started_ns = [-effort, 99.0], rig.now_ns
    while rig.cause is None and rig.now_ns < started_ns + 12_000 * MS:
        rig.run(0.02, HOME)
    assert rig.cause == (stops_after_s and "temperature")
    assert (rig.now_ns - started_ns) * 1e-9 == pytest.approx(stops_after_s or 12, abs=0.021)


@pytest.mark.parametrize(("motor", "cause"), [(ESTIMATED, None), (MOTOR, "temperature")])
def test_when_the_thermometer_falls_silent(tmp_path, motor, cause):
    rig = PlanarRig(tmp_path, {"thermal.a": motor})
    rig.effort = HOME
    rig.relay.thermal.on_temperatures({"a": 50.0}, rig.now_ns)
    assert rig.arm()
    rig.run(2.0, HOME)
    assert rig.cause is None
    rig.run(0.02, HOME)
    assert rig.cause == cause
    assert cause or 49 < rig.relay.thermal.celsius[0] < 50


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (0.991, ""),
        (1.009, ""),
        (0.989, "runs at 99 %"),
        (1.011, "runs at 101 %"),
        (0.0, "protective stop"),
        (math.nan, "runs at nan"),
    ],
)
def test_speed_scaling(armed, factor, words):
    rig = armed()
    rig.silent.add("controller")
    rig.report(HOME, scaling=factor)
    rig.run(0.02, HOME)
    assert (rig.cause, words in rig.reason) == ("speed_scaling" if words else None, True)


@pytest.mark.parametrize(("gap", "cause"), [(0.0049, None), (-0.0051, "controller")])
def test_a_controller_that_rejects_our_messages_shows_in_its_reference(armed, gap, cause):
    rig = armed()
    rig.silent.add("controller")
    rig.report([0.0, gap])
    rig.run(0.02, HOME)
    assert rig.cause == cause


@pytest.mark.parametrize(("skew_ms", "cause"), [(10, None), (14, "controller")])
def test_a_reference_may_be_a_little_ahead_of_its_stamp(armed, skew_ms, cause):
    rig = armed(PATIENT)
    rig.run(0.26, [0.9, 0.0])
    rig.silent.add("controller")
    rig.report(rig.relay.commanded(rig.now_ns + skew_ms * MS))
    rig.run(0.02, [0.9, 0.0])
    assert rig.cause == cause


@pytest.mark.parametrize(
    ("report", "words"),
    [
        ({"reference": [0, 0, 0], "joints": ["a", "b", "c"]}, "owns ['a', 'b', 'c']"),
        ({"reference": [0], "joints": ["a"]}, "owns ['a'], but is to be sent ['a', 'b']"),
        ({"reference": [0], "joints": ["a", "b"]}, "Restart the controller"),
        ({"reference": [0, np.nan]}, "Restart the controller"),
        ({"reference": HOME, "after_ns": 21 * MS}, "in the future"),
        ({"reference": HOME, "after_ns": -101 * MS}, "is 0.101 s old"),
    ],
)
def test_f30_a_controller_that_does_not_fit_blocks_arming(tmp_path, report, words):
    rig = PlanarRig(tmp_path)
    rig.report(**report)
    assert words in rig.refusal


def test_a_controller_that_never_reported_blocks_arming(tmp_path):
    rig = PlanarRig(tmp_path)
    rig.relay.robot.controllers[0].reference = None
    assert "Nothing has arrived on 'joint_trajectory_controller/controller_state'" in rig.refusal


def test_a_continuous_joint_that_is_reported_wrapped_is_not_shaking(tmp_path):
    parameters = {"limits.a.max_position": 10.0}
    rig = Rig(deployment(tmp_path, {"joint_types.a": "continuous"}, parameters), [3.14, 0.0])
    assert rig.arm()
    for step in range(150):
        rig.offset = np.array([-math.tau * (step % 2), 0.0])
        rig.run(0.02, [3.14, 0.0])
    assert rig.cause is None


def test_a_stopped_robot_may_be_given_limits_that_exclude_it(tmp_path):
    rig = PlanarRig(tmp_path, start=[0.5, 0.0])
    rig.tune({"limits.a.max_position": 0.4})
    assert "outside its limits of -1 to 0.4" in rig.refusal


def test_a_controller_s_own_joint_order_is_followed(tmp_path):
    rig = PlanarRig(tmp_path, start=[0.1, 0.5])
    rig.report([0.5, 0.1], ["b", "a"])
    assert rig.arm()


@pytest.mark.parametrize(("start", "arms"), [(1.019, True), (1.021, False), (-1.021, False)])
def test_a_start_just_outside_the_limits(tmp_path, start, arms):
    assert PlanarRig(tmp_path, start=[start, 0.0]).arm() == arms


@pytest.mark.parametrize(("speed", "arms"), [(0.049, True), (0.051, False)])
def test_without_a_reference_the_measurement_must_rest(tmp_path, speed, arms):
    rig = PlanarRig(tmp_path, output="joint_state")
    for _ in range(10):
        rig.offset += 0.02 * speed
        rig.run(0.02)
    assert rig.arm() == arms


def test_rest_must_be_seen_again_after_a_gap(tmp_path):
    rig = PlanarRig(tmp_path)
    rig.step(600 * MS)
    assert "not yet been seen at rest" in rig.refusal


@pytest.mark.parametrize(
    ("contract", "words"),
    [({}, "gives no start pose"), ({"default_position": [0.0, 1.01]}, "outside the limits of 'b'")],
)
def test_a_start_pose_that_cannot_be_used(tmp_path, contract, words):
    rig = PlanarRig(tmp_path, contract=contract)
    assert not rig.arm(Stage.START_POSE)
    assert words in rig.relay.blockers[0]


def test_a_robot_that_balances_is_never_slowed(third_party):
    from sim2real_bridge.contract.deployment import load_deployment
    from sim2real_bridge.pipeline.relays import make_relay

    relay = make_relay(load_deployment(None, third_party("go1_joystick") / "params.yaml"))
    assert not relay.arm(0, 0, Stage.REDUCED)
    assert "Reduced speed is refused" in relay.blockers[0]
