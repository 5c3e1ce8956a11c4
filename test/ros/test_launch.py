"""The launch files and nodes, against sim_robot."""

import signal

import pytest
from support.files import DEMO_PARAMS, REMOVE, ROOT, demo_with, write_deployment


@pytest.mark.parametrize("middleware", ["rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"])
def test_the_demo_passes_and_ends_by_itself(graph, middleware):
    from ament_index_python.packages import get_packages_with_prefixes

    if middleware not in get_packages_with_prefixes():
        pytest.skip(f"needs {middleware}")
    graph.environment["RMW_IMPLEMENTATION"] = middleware
    demo = graph.launch("demo", goals=2, namespace="left")
    assert demo.wait() == 0
    assert "2 of 2" in demo.output
    assert "Traceback" not in demo.output
    assert (graph.folder / "sim2real_demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
def test_the_demo_fails_when_the_task_does(graph):
    params_file = demo_with(graph.folder, {"task.tolerance_m": 1e-6})
    demo = graph.launch("demo", params_file=params_file, goals=1)
    assert demo.wait() != 0
    assert "FAILED: a goal was missed." in demo.output


def test_the_demo_refuses_to_start_beside_a_robot(graph):
    from sensor_msgs.msg import JointState

    graph.node.create_publisher(JointState, "joint_states", 1)
    demo = graph.launch("demo")
    assert demo.wait() != 0
    assert "already publishes joint_states" in demo.output
    assert "process started" not in demo.output


@pytest.mark.parametrize("moment", ["during imports", "in motion"])
def test_ctrl_c_stops_everything_cleanly(graph, moment):
    demo = graph.launch("demo", goals=0)
    graph.until(lambda: "[reach_task-4]: process started" in demo.output, "the nodes")
    last = graph.until(lambda: demo.child("reach_task"), "the last node")
    graph.until(lambda: last.memory_info().rss > 30e6, "its first imports")
    if moment == "in motion":
        graph.until(lambda: "running: armed" in demo.output, "arming")
    demo.signal_all(signal.SIGINT)
    assert demo.wait() == 0
    assert "Traceback" not in demo.output


def test_a_bad_file_gives_one_message_and_starts_no_node(graph):
    params_file = write_deployment(graph.folder, {"action.output": "actions"})
    launch = graph.launch("bridge", params_file=params_file)
    assert launch.wait() != 0
    assert launch.output.count("policy.yaml: action.output: ") == 1
    assert "Traceback" not in launch.output
    assert "process started" not in launch.output


def test_a_node_run_alone_names_a_misspelt_parameter(graph):
    relay = graph.run("trajectory_relay", DEMO_PARAMS, "-p", "limits.all.velocty:=0.2")
    assert relay.wait() == 1
    assert "/trajectory_relay: limits.all.velocty: unknown key." in relay.output
    assert "Traceback" not in relay.output


def test_wrong_axes_in_tf_block_arming_and_reach_diagnostics(graph, watch):
    urdf = (ROOT / "examples/reach/arm.urdf").read_text()
    (graph.folder / "arm.urdf").write_text(urdf.replace("-1.5707963 0 -1.5707963", "0 0 0"))
    graph.launch("demo", params_file=demo_with(graph.folder, {"robot.urdf": "arm.urdf"}))
    watch.until_blocked_by("which is body axes")
    refusal = graph.call("trajectory_relay/arm")
    assert not refusal.success
    assert "Frame 'camera_optical_frame'" in refusal.message
    graph.until(
        lambda: any(
            (s.name, s.level) == ("frame_checker", s.ERROR) and "body axes" in s.message
            for array in watch.diagnostics
            for s in array.status
        ),
        "diagnostics",
    )
    assert not watch.trajectories


def test_an_operator_arms_stops_and_sees_a_stale_sensor_in_a_namespace(graph):
    from geometry_msgs.msg import PointStamped
    from rcl_interfaces.srv import DescribeParameters
    from support.graph import Watch
    from trajectory_msgs.msg import JointTrajectory

    params_file = demo_with(graph.folder, {"task": REMOVE, "sources.target.topic": "/seen"})
    watch = Watch(graph, "/left")
    graph.launch("bridge", params_file=params_file, namespace="left", use_sim_time=True, split=True)
    graph.run("sim_robot", params_file, "-r", "__ns:=/left", "-p", "use_sim_time:=true")
    watch.until_blocked_by("Nothing usable has arrived on '/seen'")
    camera = graph.node.create_publisher(PointStamped, "/seen", 1)

    def see():
        target = PointStamped(header=watch.state().header)
        target.header.frame_id, target.point.y, target.point.z = "camera_optical_frame", 0.1, 0.9
        camera.publish(target)

    watch.follow(0.1)
    frames = graph.node.create_timer(0.02, see)
    graph.until(lambda: not watch.status.blockers, "readiness")
    assert not watch.trajectories

    topic = "/left/joint_trajectory_controller/joint_trajectory"
    rival = graph.node.create_publisher(JointTrajectory, topic, 1)
    watch.until_blocked_by("/test also commands")
    graph.node.destroy_publisher(rival)
    graph.until(lambda: graph.call("/left/trajectory_relay/arm").success, "arming")
    graph.until(lambda: watch.speed > 0.2, "motion")
    assert graph.call("/left/trajectory_relay/stop").success
    graph.until(lambda: (watch.status.state, watch.status.cause) == ("idle", "requested"), "rest")

    graph.until(lambda: graph.call("/left/trajectory_relay/arm").success, "arming again")
    frames.cancel()
    watch.until_state("fault")
    assert "'/seen' is stale" in watch.status.reason

    service, names = "/left/trajectory_relay/describe_parameters", ["limits.all.velocity"]
    (descriptor,) = graph.call(service, DescribeParameters, names=names).descriptors
    assert (descriptor.description, descriptor.read_only) == ("Highest speed [rad/s or m/s].", True)


def test_topics_can_be_remapped(graph, watch):
    remap = ("-r", "joint_states:=elsewhere")
    graph.run("sim_robot", DEMO_PARAMS, *remap)
    graph.run("trajectory_relay", DEMO_PARAMS, *remap)
    graph.until(lambda: all("has not reported" in b for b in watch.status.blockers), "joint states")
    assert graph.node.count_publishers("joint_states") == 0
    assert len(watch.status.blockers) == 3
