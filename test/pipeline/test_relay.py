import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.files import deployment
from support.rig import MS, NODES, Rig

from sim2real_bridge.observation.joints import JointReading


@pytest.fixture
def rig(tmp_path):
    return Rig(deployment(tmp_path))


@pytest.fixture
def moving(rig):
    assert rig.arm()
    rig.run(0.2, target=[0.9, -0.9])
    assert rig.command(1)[0] > 1.0
    return rig


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    """Never stops for interventions, so that the limits alone must hold."""
    parameters = {"guards.max_consecutive_interventions": 10_000}
    return deployment(tmp_path_factory.mktemp("patient"), parameters=parameters)


numbers = st.floats(-3, 3)
events = st.one_of(
    st.tuples(st.just("hold"), st.tuples(numbers, numbers), st.floats(0.02, 0.6)),
    st.tuples(
        st.just("chunk"),
        st.lists(st.tuples(numbers, numbers), min_size=1, max_size=12)
        | st.lists(st.tuples(st.floats(), st.floats()), max_size=3),
        st.integers(0, 200 * MS),
    ),
    st.tuples(st.just("time"), st.integers(-50 * MS, 700 * MS), st.integers(0, 60 * MS)),
)


@settings(max_examples=60)
@given(st.lists(events, min_size=4, max_size=16))
def test_no_input_takes_a_window_past_a_limit_or_makes_a_jump(patient, script):
    rig = Rig(patient)
    for kind, first, second in script:
        if rig.state != "running":
            rig.run(0.6)
            assert rig.arm()
        if kind == "hold":
            rig.run(second, target=first)
        elif kind == "chunk":
            rig.send(first, step_ns=second)
            rig.run(0.1)
        else:
            rig.step(first, send_delay_ns=second)


@settings(max_examples=15)
@given(st.tuples(st.floats(-1, 1), st.floats(-1, 1)))
def test_a_reachable_target_is_reached(patient, target):
    rig = Rig(patient)
    rig.arm()
    rig.run(1.6, target=target)
    np.testing.assert_allclose(rig.position, target, atol=1e-4)


def test_a_smooth_chunk_is_tracked_without_lag_or_interventions(rig):
    rig.arm()
    start_ns = rig.now_ns

    def plan(time_ns):
        return 0.3 * (1 - np.cos(4e-9 * (time_ns - start_ns))) * np.ones(2)

    errors = []
    for _ in range(40):
        rig.send([plan(rig.now_ns + row * 20 * MS) for row in range(30)])
        rig.run(0.06)
        errors.append(rig.position - plan(rig.now_ns))
    assert np.abs(errors[10:]).max() < 0.001
    assert rig.relay.counts.interventions == 0


def test_it_starts_from_the_reference_and_not_the_measurement(tmp_path):
    rig = Rig(deployment(tmp_path), start=(0.5, 0.5))
    rig.offset = -0.05
    rig.run(0.2)
    assert rig.arm()
    rig.run(0.2)
    assert rig.sent
    np.testing.assert_array_equal(rig.position, [0.5, 0.5])


def test_without_controller_state_it_starts_from_the_measurement(tmp_path):
    rig = Rig(deployment(tmp_path, parameters={"robot.use_controller_state": False}), (0.5, 0.5))
    rig.silent.add("controller")
    rig.run(0.3)
    assert rig.arm()
    rig.run(1.0, target=[0.2, 0.2])
    np.testing.assert_allclose(rig.position, 0.2, atol=1e-3)


def refusal(rig):
    assert not rig.arm()
    rig.run(0.1, target=[0.5, 0.5])
    assert rig.sent == 0
    return " ".join(rig.relay.blockers)


@pytest.mark.parametrize(
    ("silent", "words"),
    [*((node, node) for node in NODES), ("joints", "joint_states"), ("controller", "is active")],
)
def test_silence_blocks_arming(rig, silent, words):
    rig.silent.add(silent)
    rig.run(0.6)
    assert words in refusal(rig)


def test_a_measurement_far_from_the_reference_blocks_arming(rig):
    rig.offset = 0.11
    rig.run(0.1)
    assert "0.110 from its command" in refusal(rig)


def test_another_commander_blocks_arming(rig):
    rig.relay.other_commanders = ["/teleop"]
    assert "/teleop also commands" in refusal(rig)


def test_a_start_outside_the_limits_blocks_arming(tmp_path):
    assert "outside its limits" in refusal(Rig(deployment(tmp_path), start=(1.1, 0.0)))


def test_a_moving_reference_blocks_arming(rig):
    rig.report([0.001, 0.0], after_ns=MS)
    assert not rig.arm()
    assert "'a' is still moving" in rig.relay.blockers[0]


def test_a_controller_with_other_joints_blocks_arming(rig):
    rig.report([0.0, 0.0, 0.0], ["a", "b", "c"])
    assert not rig.arm()
    assert "owns ['a', 'b', 'c']" in rig.relay.blockers[0]


def assert_latched(rig, cause):
    """It brakes to rest, and stays there though everything recovers."""
    assert rig.cause == cause
    sent, rig.silent, rig.offset = rig.sent, set(), 0.0
    rig.run(1.0, target=[0.0, 0.0])
    assert (rig.state, rig.cause, rig.sent) == ("fault", cause, sent)
    assert rig.arm()


@pytest.mark.parametrize(
    "change", [{"joints": ["b", "a"]}, {"age_ns": 2000 * MS}, {"age_ns": -200 * MS}, {"step_ns": 0}]
)
def test_a_mislabelled_chunk_is_refused(moving, change):
    moving.send([[0.0, 0.0]] * 4, **change)
    assert_latched(moving, "invalid_action")


@pytest.mark.parametrize(
    ("silent", "cause"),
    [("joints", "joint_states"), ("controller", "controller"), ("policy_runner", "node_silent")],
)
def test_stale_input_stops_the_robot(moving, silent, cause):
    moving.silent.add(silent)
    moving.run(0.6, target=[0.9, -0.9])
    assert_latched(moving, cause)


def test_one_bad_verdict_stops_the_robot_with_its_words(moving):
    moving.relay.on_verdict("observation_normalizer", ["'camera' is stale."], moving.now_ns)
    assert moving.relay.supervisor.reason == "'camera' is stale."
    assert_latched(moving, "observation")


def test_a_verdict_that_echoes_a_fault_of_the_robot_is_not_blamed(moving):
    moving.relay.robot.joints.add(JointReading(moving.now_ns, ["a", "b"], [np.nan, 0.0]))
    moving.relay.on_verdict("observation_normalizer", ["No finite position."], moving.now_ns)
    assert_latched(moving, "joint_states")


def test_a_following_error_stops_the_robot(moving):
    moving.run(1.0, target=[0.5, -0.5])
    moving.offset = 0.099
    moving.run(0.1, target=[0.5, -0.5])
    assert moving.state == "running"
    moving.offset = 0.102
    moving.run(0.02, target=[0.5, -0.5])
    assert_latched(moving, "following_error")


def test_a_joint_that_is_reported_later_than_another_has_no_following_error(moving):
    moving.silent.add("joints")
    for _ in range(5):
        reading = JointReading(moving.now_ns, ["a"], moving.position[:1])
        moving.relay.robot.joints.add(reading)
        moving.run(0.02, target=[0.9, -0.9])
    assert moving.cause is None


def test_a_controller_that_does_something_else_stops_the_stream(moving):
    moving.silent.add("controller")
    moving.report(moving.position + 0.05)
    moving.run(0.02)
    assert_latched(moving, "controller")


def test_an_empty_timeline_brakes_at_once_and_latches_after_the_timeout(moving):
    moving.run(0.7)
    assert not moving.command(1).any()
    assert (moving.state, moving.relay.counts.underruns) == ("running", 1)
    assert "stops to infer" in " ".join(moving.relay.warnings(moving.now_ns))
    moving.run(0.5)
    assert_latched(moving, "no_action")


@pytest.mark.parametrize(
    ("targets", "words"),
    [([1.5], "position limit"), ([0.3, -0.3], "velocity limit")],
)
def test_too_many_interventions_in_a_row_stop_the_robot(rig, targets, words):
    rig.arm()
    for step in range(51):
        assert rig.state == "running"
        rig.run(0.02, target=[targets[step % len(targets)], 0.0])
    assert rig.relay.counts.interventions == 51
    assert words in rig.relay.supervisor.reason
    assert_latched(rig, "interventions")


def test_interventions_that_are_not_in_a_row_are_only_counted(rig):
    rig.arm()
    for target in [0.9, -0.9] * 2:
        rig.run(1.2, target=[target, 0.0])
    assert rig.state == "running"
    assert rig.relay.counts.interventions > 50


def test_a_late_step_continues_from_the_brake_already_sent(moving):
    moving.step(120 * MS)
    moving.run(1.0, target=[0.9, -0.9])
    assert moving.relay.counts.missed_steps == 5
    np.testing.assert_allclose(moving.position, [0.9, -0.9], atol=1e-3)


@pytest.mark.parametrize("who", ["relay", "controller"])
@pytest.mark.parametrize(("times", "cause"), [(3, None), (12, "relay_stalled")])
def test_nothing_is_sent_while_the_machine_keeps_running_late(moving, who, times, cause):
    sent = moving.sent
    moving.silent.add("controller")
    for _ in range(times):
        moving.send([[0.9, -0.9]])
        if who == "relay":
            moving.silent.clear()
            moving.step(40 * MS)
        else:
            moving.now_ns -= 21 * MS
            moving.report(moving.position)
            moving.now_ns += 21 * MS
            moving.step(20 * MS)
        moving.silent.clear()
        moving.step(20 * MS)
        moving.step(20 * MS)
        moving.silent.add("controller")
    assert (moving.sent - sent, moving.cause) == (3, cause)
    assert "keeps running late" in moving.relay.supervisor.reason + " ".join(
        moving.relay.warnings(moving.now_ns)
    )
    moving.silent.clear()
    moving.run(1.5, target=[0.9, -0.9])
    assert (moving.position[0] == pytest.approx(0.9, abs=1e-3)) == (cause is None)


def test_a_controller_that_takes_up_no_window_is_sent_no_more_and_is_named(rig):
    assert rig.arm()
    rig.silent.add("windows")
    rig.run(0.06, target=[0.0, 0.0])
    assert rig.relay.step(rig.now_ns + 20 * MS) is None
    rig.now_ns += 20 * MS
    rig.run(0.6, target=[0.0, 0.0])
    assert "has not taken up our last trajectory" in rig.relay.supervisor.reason
    assert_latched(rig, "controller")


@pytest.mark.parametrize("recovers", [True, False])
def test_after_a_machine_pause_nothing_moves_until_the_sensors_are_back(moving, recovers):
    sent, moving.silent = moving.sent, {"joints"}
    moving.step(300 * MS)
    assert (moving.state, moving.sent) == ("running", sent)
    moving.silent = set() if recovers else {"joints"}
    moving.run(0.12, target=[0.9, -0.9])
    assert (moving.cause, moving.sent > sent) == (
        (None, True) if recovers else ("joint_states", False)
    )


def test_a_clock_that_jumps_back_latches(moving):
    moving.step(-MS)
    assert_latched(moving, "clock")


def test_a_paused_clock_sends_nothing_and_is_no_fault(moving):
    sent = moving.sent
    for _ in range(100):
        moving.step(0)
    assert moving.relay.step(moving.now_ns) is None
    assert (moving.sent, moving.state) == (sent, "running")


def test_f18_nothing_from_before_a_stop_is_executed_after_it(moving):
    old_epoch = moving.relay.supervisor.epoch
    moving.send([[0.7, 0.7], [0.8, 0.8]])
    moving.relay.stop()
    assert not moving.arm()
    moving.run(0.6)
    assert (moving.state, moving.cause) == ("idle", "requested")
    assert moving.arm()
    before = moving.position
    moving.send([[0.0, 0.0]] * 8, epoch=old_epoch)
    moving.run(0.3)
    np.testing.assert_allclose(moving.position, before, atol=1e-12)
