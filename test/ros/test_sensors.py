"""Real messages into the real normalizer, and `sim2real check --live`."""

import json
from array import array

import numpy as np
import pytest
from support.files import DEMO_PARAMS, ROOT, save_model, write_deployment
from support.policy_side import TERMS

POLICIES = ["ur10_reach", "go1_joystick", "g1_joystick", "g1_walk_lstm", "leap_reorient"]
SIM_TIME = ("-p", "use_sim_time:=true")
CAMERA = {
    "sources.camera": {"type": "image", "rate_hz": 30},
    TERMS: [
        {
            "term": "image",
            "source": "camera",
            "width": 2,
            "height": 1,
            "resize": "stretch",
            "color": "mono",
            "layout": "HWC",
            "dtype": "float32",
        }
    ],
}


class Robot:
    """Publishes as a driver would."""

    def __init__(self, graph):
        self._graph, self._publishers = graph, {}

    def publish(self, topic, message, time_ns=None, frame="", qos=10):
        from sim2real_bridge.nodes.messages import time_message

        if topic not in self._publishers:
            self._publishers[topic] = self._graph.node.create_publisher(type(message), topic, qos)
        if hasattr(message, "header"):
            time_ns = time_ns or self._graph.node.get_clock().now().nanoseconds
            message.header.stamp, message.header.frame_id = time_message(time_ns), frame
        self._publishers[topic].publish(message)

    def joints(self, time_ns=None):
        from sensor_msgs.msg import JointState

        self.publish("joint_states", JointState(name=["a", "b"], position=[0.0, 0.0]), time_ns)

    def clock(self, time_ns):
        from rosgraph_msgs.msg import Clock

        from sim2real_bridge.nodes.messages import time_message

        self.publish("/clock", Clock(clock=time_message(time_ns)))


def hear_verdicts(graph):
    """Returns a function that gives the normalizer's newest words."""
    from sim2real_bridge.msg import Verdict

    from sim2real_bridge.nodes.base import best_effort

    verdicts = graph.collect(Verdict, "verdicts", best_effort(100))
    return lambda: (
        " ".join([*verdicts[-1].problems, *verdicts[-1].warnings]) if verdicts else "none yet"
    )


def recorded_messages(name, row):
    """(topic, message, frame) for each source of a third-party policy, at one tick."""
    from geometry_msgs.msg import PoseStamped, Twist
    from nav_msgs.msg import Odometry
    from sensor_msgs.msg import Imu

    from sim2real_bridge.nodes.messages import fill

    def pose(position, wxyz):
        made = PoseStamped()
        fill(made.pose.position, position)
        fill(made.pose.orientation, np.roll(wxyz, -1))
        return made

    if name == "ur10_reach":
        return [("goal", pose(row["command"][:3], row["command"][3:]), "base_link")]
    if name == "leap_reorient":
        cube = pose(row["cube_pos"], row["cube_quat_wxyz"])
        return [("cube", cube, "world"), ("goal", pose(np.zeros(3), row["command"]), "world")]
    frame = {"go1_joystick": "imu", "g1_joystick": "imu_in_pelvis", "g1_walk_lstm": "pelvis"}[name]
    imu, odometry, command = Imu(), Odometry(child_frame_id=frame), Twist()
    fill(imu.orientation, np.roll(row["base_quat_wxyz"], -1))
    fill(imu.angular_velocity, row["base_ang_vel"])
    fill(odometry.twist.twist.linear, row.get("imu_lin_vel", np.zeros(3)))
    fill(odometry.twist.twist.angular, row["base_ang_vel"])
    command.linear.x, command.linear.y, command.angular.z = row["command"].tolist()
    return [("imu", imu, frame), ("odom", odometry, "odom"), ("cmd_vel", command, "")]


@pytest.mark.parametrize("name", POLICIES)
def test_a_third_party_policy_matches_its_reference_from_shuffled_ros_messages(
    graph, third_party, name
):
    from sensor_msgs.msg import JointState

    from sim2real_bridge import msg
    from sim2real_bridge.motion.setpoints import Setpoints
    from sim2real_bridge.motion.spline import Spline
    from sim2real_bridge.nodes import own_messages

    folder, robot = third_party(name), Robot(graph)
    reference = dict(np.load(folder / "reference.npz"))
    period_ns = round((reference["time"][1] - reference["time"][0]) * 1e9)
    observations = graph.collect(msg.Observation, "observation")
    actions = graph.collect(msg.ActionChunk, "policy_action")
    as_recorded = ("-p", "robot.emulate_servo:=false", "-p", "robot.prediction:=none")
    graph.run(
        "frame_checker_and_observation_normalizer_and_policy_runner",
        folder / "params.yaml",
        *SIM_TIME,
        *as_recorded,
    )
    random, now_ns = np.random.default_rng(0), 10**9

    def send(tick, epoch):
        """One period. The test plays the relay too, whose word arms the normalizer."""
        nonlocal now_ns
        now_ns += period_ns
        row = {key: values[tick] for key, values in reference.items() if len(values) == 150}
        order = random.permutation(len(reference["joint_names"]))
        state = JointState(
            name=reference["joint_names"][order].tolist(),
            position=row["joint_pos"][order].tolist(),
            velocity=row["joint_vel"][order].tolist(),
        )
        for topic, message, frame in [("joint_states", state, ""), *recorded_messages(name, row)]:
            robot.publish(topic, message, now_ns, frame)
        held = row["joint_pos"]
        if name in ("ur10_reach", "leap_reorient"):
            commands = own_messages.write_commands(epoch, Spline(0, period_ns, held[None]), 1.0)
            robot.publish("commands_in_flight", commands)
        else:
            setpoints = Setpoints(epoch, now_ns, period_ns, held, 1 + 0 * held, 0 * held)
            joints = reference["joint_names"].tolist()
            robot.publish("joint_setpoints", own_messages.write_setpoints(setpoints, joints))
        robot.clock(now_ns)

    warm_up = graph.node.create_timer(0.02, lambda: send(0, epoch=0))
    graph.until(lambda: len(observations) > 20, "the nodes")
    warm_up.cancel()
    graph.spin(0.3)  # the last trials drain
    actions.clear()
    for tick in range(150):
        send(tick, epoch=1)
        graph.until(lambda tick=tick: len(actions) > tick, f"action {tick}")
    graph.until(lambda: observations[-1].tick == 149, "the last observation")
    seen = [own_messages.read_observation(o).inputs["obs"] for o in observations if o.epoch == 1]
    np.testing.assert_allclose(seen, reference["obs"], atol=1e-4)
    np.testing.assert_allclose([a.raw for a in actions], reference["action"], atol=1e-4)
    np.testing.assert_allclose([a.positions for a in actions], reference["target"], atol=1e-4)


def camera_deployment(folder, **binding):
    from onnx import helper

    nodes = [helper.make_node("Flatten", ["obs"], ["action"], axis=0)]
    save_model(folder / "policy.onnx", nodes, {"obs": [1, 2, 1]}, {"action": [1, 2]})
    return write_deployment(folder, CAMERA, {"sources.camera": {"max_age_s": 1.0, **binding}})


def picture(width, height):
    from sensor_msgs.msg import Image

    data = np.random.default_rng().integers(100, 156, 3, np.uint8).tobytes() * (width * height)
    return Image(width=width, height=height, step=3 * width, encoding="rgb8", data=array("B", data))


def test_f40_no_publisher_then_a_silent_one_then_a_late_best_effort_camera(graph):
    from sensor_msgs.msg import Image

    from sim2real_bridge.nodes.base import best_effort

    robot, said = Robot(graph), hear_verdicts(graph)
    graph.run("observation_normalizer", camera_deployment(graph.folder))
    graph.node.create_timer(0.01, robot.joints)
    graph.until(lambda: "'camera'. It has no publisher" in said(), "the first diagnosis")
    graph.node.create_publisher(Image, "camera", best_effort(1))
    graph.until(lambda: "is matched but silent" in said(), "the second diagnosis")
    graph.node.create_timer(
        1 / 30, lambda: robot.publish("camera", picture(8, 8), qos=best_effort(1))
    )
    graph.until(lambda: said() == "", "frames")


def test_f40_incompatible_qos_and_a_wrong_type_are_told_apart(graph):
    from sensor_msgs.msg import Image

    from sim2real_bridge.nodes.base import best_effort

    said = hear_verdicts(graph)
    graph.run("observation_normalizer", camera_deployment(graph.folder, reliability="reliable"))
    graph.node.create_timer(0.01, Robot(graph).joints)
    wrong = graph.start("ros2", "topic", "pub", "-w", "0", "camera", "std_msgs/msg/String")
    graph.until(lambda: "It carries std_msgs/msg/String" in said(), "the type")
    wrong.close()
    graph.node.create_publisher(Image, "camera", best_effort(1))
    graph.until(lambda: "QoS is incompatible" in said(), "the QoS")


def test_f40_a_large_reliable_camera_is_taken_reliably_and_its_low_rate_is_reported(graph):
    from rclpy.qos import ReliabilityPolicy

    robot, said = Robot(graph), hear_verdicts(graph)
    graph.run("observation_normalizer", camera_deployment(graph.folder))
    graph.node.create_timer(0.01, robot.joints)
    graph.node.create_timer(1 / 6, lambda: robot.publish("camera", picture(1280, 720)))
    graph.until(lambda: "is slow" in said() and "against 30 Hz" in said(), "the rate")
    (subscription,) = graph.node.get_subscriptions_info_by_topic("/camera")
    assert subscription.qos_profile.reliability == ReliabilityPolicy.RELIABLE


def test_a_goal_latched_before_the_bridge_started_arrives(graph):
    from geometry_msgs.msg import PointStamped

    from sim2real_bridge.nodes.base import latched

    robot, said = Robot(graph), hear_verdicts(graph)
    robot.publish("goal", PointStamped(), frame="base_link", qos=latched(1))
    contract = {
        "sources.goal": {"type": "point", "command": True},
        TERMS: [{"term": "point", "source": "goal", "frame": "base_link"}],
    }
    graph.run("observation_normalizer", write_deployment(graph.folder, contract))
    graph.node.create_timer(0.01, robot.joints)
    graph.until(lambda: said() == "", "an observation")


def test_a_command_may_change_its_message_type(graph):
    from sim2real_bridge import msg
    from sim2real_bridge.nodes.own_messages import read_observation

    observations = graph.collect(msg.Observation, "observation")
    term = {"term": "twist", "source": "cmd_vel", "components": ["linear_x"]}
    contract = {"sources.cmd_vel": {"type": "twist", "command": True}, TERMS: [term]}
    graph.run("observation_normalizer", write_deployment(graph.folder, contract))
    graph.node.create_timer(0.01, Robot(graph).joints)
    for x, kind, text in (
        (1, "Twist", "{linear: {x: 1}}"),
        (2, "TwistStamped", "{twist: {linear: {x: 2}}}"),
    ):
        teleop = graph.start(
            "ros2", "topic", "pub", "-r", "20", "cmd_vel", f"geometry_msgs/msg/{kind}", text
        )
        graph.until(
            lambda x=x: observations and read_observation(observations[-1]).inputs["obs"] == x, kind
        )
        teleop.close()


def test_f21_simulated_time_without_a_clock_is_reported(graph, watch):
    graph.run("trajectory_relay", DEMO_PARAMS, *SIM_TIME)
    watch.until_blocked_by("nothing publishes /clock")
    assert "/clock" in graph.call("trajectory_relay/arm").message


@pytest.mark.parametrize("before_s", [120.0, 0.8])
def test_f22_a_clock_reset_clears_moving_transforms_and_keeps_static_ones(graph, before_s):
    from scipy.spatial.transform import Rotation
    from tf2_msgs.msg import TFMessage

    from sim2real_bridge import msg
    from sim2real_bridge.frames.transform import Transform
    from sim2real_bridge.nodes import base, messages, own_messages

    robot, observations = Robot(graph), graph.collect(msg.Observation, "observation")
    world = {"now_ns": round(before_s * 1e9), "x": 1.0}

    def transforms(parent, child, x):
        pose = Transform(np.array([x, 0.0, 0.0]), Rotation.identity())
        return TFMessage(
            transforms=[messages.write_transform(parent, child, pose, world["now_ns"])]
        )

    def step():
        # Each run ends before the other's times, so only a cleared buffer gives the new value.
        world["now_ns"] += 2_000_000
        robot.publish("/tf", transforms("base_link", "hand", world["x"]), qos=100)
        robot.joints(world["now_ns"])
        robot.clock(world["now_ns"])

    def seen_x():
        return observations and own_messages.read_observation(observations[-1]).inputs["obs"][0]

    robot.publish("/tf_static", transforms("hand", "tool", 0.5), qos=base.latched(1))
    contract = {TERMS: [{"term": "point", "link": "tool", "frame": "base_link"}]}
    graph.run("observation_normalizer", write_deployment(graph.folder, contract), *SIM_TIME)
    graph.node.create_timer(0.01, step)
    graph.until(lambda: seen_x() == 1.5, "the first pose")
    world.update(now_ns=1, x=2.0)
    graph.until(lambda: seen_x() == 2.5, "the pose after the reset")
    assert world["now_ns"] < 0.7e9


@pytest.mark.long
def test_the_camera_policy_runs_through_the_graph(graph):
    demo = graph.launch("demo", params_file=ROOT / "config/camera_demo.yaml", goals=2)
    assert demo.wait() == 0
    assert "2 of 2" in demo.output


def test_check_live_passes_a_good_robot_and_names_what_is_missing(graph):
    params_file = ROOT / "config/camera_demo.yaml"

    def check(*options):
        words = (
            "--params-file",
            params_file,
            "--live",
            "--json",
            "--use-sim-time",
            "--duration",
            1,
        )
        process = graph.start("sim2real", "check", *words, *options)
        code, result = process.wait(), json.loads(process.output.splitlines()[-1])
        return code, {c["name"]: c["detail"] for c in result["checks"] if c["status"] != "ok"}

    graph.run("sim_robot", params_file, *SIM_TIME)
    code, found = check()
    assert code == 1
    assert "It has no publisher" in found["topic camera"]
    assert "controller" not in found
    graph.run("reach_task", params_file, *SIM_TIME)
    graph.until(lambda: graph.node.count_publishers("camera/image_raw"), "the camera")
    assert check("--save-images", "seen") == (0, {})
    assert (graph.folder / "seen/1_image.png").exists()
