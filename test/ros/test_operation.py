"""What an operator does: the stages, live tuning, and outputs of each kind."""

import math
import os

import numpy as np
import pytest
from support.files import save_linear_model, write_deployment, write_yaml
from support.planar import HAND, LEASH, write_urdf

from benchmarks._chain_arm import write_files

RELAY = "trajectory_relay"
GOAL = [0.4, -0.3]


def start(graph, params_file):
    """With a simulated robot, whose newest joint states are returned."""
    from sensor_msgs.msg import JointState

    from benchmarks._graph import POLICY_SIDE

    for name in (POLICY_SIDE, RELAY, "sim_robot"):
        graph.run(name, params_file, "-p", "use_sim_time:=true")
    return graph.collect(JointState, "joint_states")


def planar(folder, parameters, contract=None):
    """A policy that always asks for GOAL."""
    write_urdf(folder)
    save_linear_model(folder / "policy.onnx", np.zeros((2, 2)), GOAL)
    return write_deployment(folder, contract, {"robot.urdf": "arm.urdf"} | parameters)


def until_at(graph, states, goal):
    graph.until(lambda: states and np.allclose(states[-1].position, goal, atol=0.005), f"{goal}")


def test_the_stages_and_live_tuning(graph, watch):
    from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
    from rclpy.parameter import parameter_value_to_python
    from sensor_msgs.msg import JointState

    from sim2real_bridge.contract.deployment import load_deployment

    params_file = planar(
        graph.folder,
        {"limits.b.velocity": 0.5, "sim.joints.a.start_position": 0.0},
        {"default_position": [0.1, 0.0]},
    )
    states, shadows = (
        start(graph, params_file),
        graph.collect(JointState, f"{RELAY}/shadow_command"),
    )
    graph.arm(f"{RELAY}/shadow")
    until_at(graph, shadows, GOAL)
    assert not watch.trajectories
    graph.arm(f"{RELAY}/move_to_start")
    graph.until(lambda: watch.status.cause == "arrived", "the start pose")
    until_at(graph, states, [0.1, 0.0])
    assert graph.set_parameter("guards.max_consecutive_interventions", 1000).successful
    graph.arm(f"{RELAY}/arm_reduced")
    graph.until(lambda: watch.speed > 0.1 and watch.status.speed_scale == 0.25, "reduced speed")
    assert graph.set_parameter("limits.b.velocity", 0.37).successful
    graph.arm()
    until_at(graph, states, GOAL)
    assert 0.3 < np.abs(watch.reference()[2][:, 1]).max() <= 0.37

    for name, value, words in [
        ("limits.b.velocity", 5.0, "out of range"),
        ("limits.b.velocity", math.nan, "limits.b.velocity"),
        ("limits.a.max_position", 0.2, "outside the new position limits"),
        ("robot.controller", "other", "read-only"),
    ]:
        result = graph.set_parameter(name, value)
        assert (result.successful, words in result.reason) == (False, True), result.reason
    assert graph.set_parameter("motion.blend_s", 1).successful

    # As `ros2 param dump` does.
    names = graph.call(f"{RELAY}/list_parameters", ListParameters).result.names
    values = graph.call(f"{RELAY}/get_parameters", GetParameters, names=names).values
    dumped = dict(zip(names, map(parameter_value_to_python, values), strict=True))
    file = write_yaml(graph.folder / "dump.yaml", {f"/{RELAY}": {"ros__parameters": dumped}})
    again = load_deployment(None, file)
    assert (again.limits.velocity.tolist(), again.parameters.motion.blend_s) == ([2.5, 0.37], 1.0)
    described = graph.call(f"{RELAY}/describe_parameters", DescribeParameters, names=names)
    sliders = {d.name: d for d in described.descriptors if not d.read_only and "." in d.name}
    assert sliders["limits.b.velocity"].floating_point_range[0].to_value == 0.5
    assert not any(d.integer_range for d in described.descriptors if d.read_only)
    for slider in sliders.values():
        (ends,) = slider.floating_point_range or slider.integer_range
        assert slider.description
        assert math.isfinite(ends.to_value - ends.from_value)
        assert ends.step == bool(slider.integer_range)


@pytest.mark.parametrize(
    "outputs",
    [
        {"arm": {"type": "forward_position"}, "hand": {"type": "parallel_gripper_action", **HAND}},
        {"arm": {"type": "pose", **LEASH, "max_offset_m": 0.1}},
    ],
    ids=["forward_and_gripper", "pose"],
)
def test_the_robot_gets_there_through_other_outputs(graph, outputs):
    states = start(graph, planar(graph.folder, {"outputs": outputs}))
    graph.arm()
    until_at(graph, states, GOAL)


@pytest.mark.usefixtures("ros2_control")
def test_f41_two_real_controllers_are_fed_steadily_while_the_policy_blocks(graph):
    from support.graph import Watch
    from trajectory_msgs.msg import JointTrajectory

    outputs = {"left": {"joints": ["j2", "j0"]}, "right": {}}
    parameters = {f"outputs.{n}": o | {"type": "joint_trajectory"} for n, o in outputs.items()}
    parameters["sim.inference_delay_s"] = 0.2
    watch = Watch(graph)
    sent = [graph.collect(JointTrajectory, f"{name}/joint_trajectory") for name in outputs]
    graph.launch(
        "mock_hardware", params_file=write_files(graph.folder, 3, 50, parameters=parameters)
    )
    graph.arm()
    graph.until(lambda: min(map(len, sent)) > 100 or watch.status.cause, "a hundred windows")
    assert (watch.status.state, watch.status.underruns) == ("running", 0)
    assert [windows[-1].joint_names for windows in sent] == [["j2", "j0"], ["j1"]]
    assert np.ptp([window.points[0].positions for window in sent[1]]) > 0.3


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("allow_trajectory_replacement:=true", "may start a trajectory"),
        ("interpolation_method:=none", "steps from point"),
    ],
)
def test_a_controller_that_would_not_reproduce_the_stream_blocks_arming(
    graph, watch, setting, words
):
    from control_msgs.msg import JointTrajectoryControllerState

    name, value = setting.split(":=")
    graph.node.declare_parameter(name, value == "true" or value)
    graph.node.create_publisher(
        JointTrajectoryControllerState, "joint_trajectory_controller/controller_state", 1
    )
    graph.run(RELAY, write_deployment(graph.folder))
    watch.until_blocked_by(words)


def test_the_relay_is_pinned_and_says_when_its_priority_is_not_permitted(graph, watch):
    cpu = max(os.sched_getaffinity(0))
    params_file = write_deployment(graph.folder, parameters={"realtime.cpus": [cpu]})
    # An ordinary user without an rtprio limit, even where the tests run as root.
    ordinary = ["prlimit", "--rtprio=0"] + ["setpriv", "--bounding-set=-sys_nice"] * (
        not os.geteuid()
    )
    relay = graph.run(RELAY, params_file, prefix=ordinary)
    insistent = graph.run(RELAY, params_file, "-p", "realtime.priority:=30", prefix=ordinary)
    assert (insistent.wait(), "realtime.priority: is not permitted" in insistent.output) == (
        1,
        True,
    )
    watch.until_state("idle")
    assert "Other programs can delay the relay" in relay.output
    assert os.sched_getaffinity(relay.popen.pid) == {cpu}
