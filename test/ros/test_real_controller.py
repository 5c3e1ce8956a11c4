"""The bridge against the real ros2_control_node and joint_trajectory_controller."""

import re
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from support.files import DEMO_PARAMS, demo_with

from benchmarks._judge import judge_reference

pytestmark = pytest.mark.usefixtures("ros2_control")


def assert_within_limits(watch, velocity=2.5):
    stamps_ns, *derivatives = watch.reference()
    limits = SimpleNamespace(
        min_position=-2 * np.pi,
        max_position=2 * np.pi,
        velocity=velocity,
        acceleration=15.0,
        jerk=500.0,
    )
    assert judge_reference(stamps_ns, derivatives, limits) == {}


def assert_at_rest(watch):
    watch.follow(0.8)
    resting = watch.state().reference.positions
    watch.follow(0.3)
    assert watch.state().reference.positions == resting
    assert watch.speed == 0


def test_the_reference_stays_within_limits_though_the_measurement_is_offset(graph, watch):
    launch = graph.launch("mock_hardware", state_offset=0.04)
    watch.until_fast()
    watch.follow(4.0)
    state = watch.state()
    offset = np.subtract(state.feedback.positions, state.reference.positions)
    np.testing.assert_allclose(offset, 0.04, atol=0.015)
    assert watch.status.state == "running"
    assert_within_limits(watch)

    launch.signal_all(signal.SIGINT)
    assert launch.wait() == 0
    assert "Traceback" not in launch.output
    for node in ("policy_runner", "trajectory_relay", "reach_task"):
        assert re.search(rf"{node}-\d+\]: process has finished cleanly", launch.output)


def test_killing_the_policy_in_mid_motion_brakes_to_rest(graph, watch):
    policy = graph.launch("mock_hardware")
    watch.until_state("running")
    policy = policy.child("policy_runner")
    watch.until_fast()
    policy.kill()
    watch.until_state("fault")
    assert "silent" in watch.status.reason
    assert_at_rest(watch)
    assert_within_limits(watch)


def test_killing_the_relay_brakes_to_rest_and_a_new_one_makes_no_jump(graph, watch):
    launch = graph.launch("mock_hardware", state_offset=0.04)
    watch.until_state("running")
    relay = launch.child("trajectory_relay")
    watch.until_fast()
    relay.kill()
    assert_at_rest(watch)
    graph.run("trajectory_relay", DEMO_PARAMS)
    graph.until(lambda: watch.status.state == "idle" and not watch.status.blockers, "a new relay")
    assert_at_rest(watch)
    assert graph.call("trajectory_relay/arm").success
    watch.until_fast()
    assert_within_limits(watch)


def test_freezing_the_relay_makes_no_jump(graph, watch):
    launch = graph.launch("mock_hardware")
    watch.until_state("running")
    relay = launch.child("trajectory_relay")
    for frozen_s in (0.06, 0.15, 1.0):
        watch.until_fast()
        # Just after a window has gone out: the instant of sending itself cannot be guarded.
        sent = len(watch.trajectories)
        graph.until(lambda sent=sent: len(watch.trajectories) > sent, "a window")
        relay.suspend()
        graph.spin(frozen_s)
        relay.resume()
        watch.follow(0.5)
    watch.until_state("fault")
    assert watch.status.cause == "relay_stalled"
    assert watch.status.missed_steps >= 5
    assert_at_rest(watch)
    assert_within_limits(watch)


@pytest.mark.long
def test_the_third_party_ur10_policy_reaches_its_goals(graph, watch, third_party):
    params_file = third_party("ur10_reach") / "params.yaml"
    launch = graph.launch("mock_hardware", params_file=params_file, goals=3)
    watch.until_state("running")
    graph.until(lambda: launch.popen.poll() is not None, "the end of the task")
    assert (launch.wait(), "3 of 3 goals held" in launch.output) == (0, True)
    assert_within_limits(watch, velocity=np.array([2.16, 2.16, 3.15, 3.2, 3.2, 3.2]))


@pytest.mark.long
def test_sim_robot_interpolates_as_the_real_controller_does(graph, tmp_path):
    from support.files import REMOVE
    from support.graph import CONTROLLER, Watch
    from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

    from sim2real_bridge.nodes.messages import duration_message, time_message

    params_file = demo_with(tmp_path, {"task": REMOVE})
    graph.launch("mock_hardware", params_file=params_file, namespace="real")
    graph.run("sim_robot", params_file, "-r", "__ns:=/sim")
    watches = [Watch(graph, "/real"), Watch(graph, "/sim")]
    publishers = [
        graph.node.create_publisher(JointTrajectory, f"/{name}/{CONTROLLER}/joint_trajectory", 1)
        for name in ("real", "sim")
    ]
    for watch, publisher in zip(watches, publishers, strict=True):
        watch.follow(0.1)
        graph.until(lambda p=publisher: p.get_subscription_count() > 1, "the controller's ear")
    joints, random = watches[0].state().joint_names, np.random.default_rng(0)
    start = np.array(watches[0].state().reference.positions)

    def send(fields, first_s, final_velocity=0.0):
        """Returns the time from which the two must agree."""
        stamp_ns = graph.node.get_clock().now().nanoseconds + round(first_s * 1e9)
        values = random.uniform(-0.1, 0.1, (3, 4, 6)) * [[[1]], [[3]], [[20]]]
        values[0] += start
        values[1, -1] = final_velocity
        message = JointTrajectory(joint_names=joints[::-1])
        message.header.stamp = time_message(stamp_ns)
        for index, offset_ms in enumerate([0, 500, 830, 1200]):
            point = JointTrajectoryPoint(time_from_start=duration_message(offset_ms * 10**6))
            for field, rows in zip(fields, values, strict=False):
                setattr(point, field, rows[index, ::-1].tolist())
            message.points.append(point)
        for publisher in publishers:
            publisher.publish(message)
        for watch in watches:
            watch.follow(max(first_s + 1.5 - (watch.now_s - stamp_ns * 1e-9 + first_s), 0.1))
        return stamp_ns + 400 * 10**6, stamp_ns + 1400 * 10**6

    everything = ("positions", "velocities", "accelerations")
    spans = [send(everything[:count], -0.1) for count in (1, 2, 3)]
    spans += [send(everything, 0.3), send(everything, -0.1, final_velocity=1e-5)]
    (real_ns, real, *_), (sim_ns, sim, *_) = (watch.reference() for watch in watches)
    for number, (from_ns, to_ns) in enumerate(spans):
        chosen = (sim_ns > from_ns) & (sim_ns < to_ns)
        expected = [np.interp(sim_ns[chosen] - from_ns, real_ns - from_ns, q) for q in real.T]
        assert chosen.sum() > 50
        assert np.percentile(np.abs(sim[chosen] - np.transpose(expected)), 95) < 1e-4
        rejected = number == len(spans) - 1
        assert (np.ptp(sim[chosen], axis=0).max() < 0.01) == rejected
