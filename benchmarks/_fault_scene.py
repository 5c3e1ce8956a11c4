"""The four nodes, each in its own process, with a robot and sensors that can be made to fail."""

import json
import math
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
from control_msgs.msg import DynamicJointState, InterfaceValue, JointTrajectoryControllerState
from geometry_msgs.msg import PointStamped, TransformStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from sim2real_bridge.msg import ActionChunk, JointSetpoints, RelayStatus
from std_msgs.msg import Bool, Float64MultiArray
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory

from benchmarks import _chain_arm, _judge
from benchmarks._graph import CONTROLLER
from sim2real_bridge.nodes.base import best_effort, latched
from sim2real_bridge.observation.decoding import nanoseconds

NODES = ("frame_checker", "observation_normalizer", "policy_runner", "trajectory_relay")
JOINTS = ["j0", "j1", "j2", "j3"]
MAX_EFFORT, SAMPLE_S, SENSE_S = 100.0, 0.01, 0.01
OPTICAL = (-0.5, 0.5, -0.5, 0.5)
POLICY = """
import pathlib, time
import numpy as np

def act(inputs):
    mode = pathlib.Path(__file__).with_name("mode").read_text()
    time.sleep(2.5 * (mode == "hang"))
    assert mode != "raise"
    return np.full(4, {"nan": np.nan, "far": 50.0}.get(mode, 0.4 * inputs["state"].flat[-1]))
"""
STIFF = {"limits.all": _chain_arm.LIMITS | {"effort": MAX_EFFORT}}
ROBOTS = {
    "real_controller": STIFF,
    "four_outputs": STIFF
    | {
        "outputs.forward": {"type": "forward_position", "joints": ["j0"], "rate_hz": 1 / SAMPLE_S},
        "outputs.states": {"type": "joint_state", "joints": ["j1"]},
        f"outputs.{CONTROLLER}": {"type": "joint_trajectory", "joints": ["j2"]},
        "outputs.hand": {"type": "gripper_action", "joints": ["j3"], "max_effort": 5.0},
    },
    "compliant": {
        "robot.drive": "compliant",
        "limits.all": {"velocity": _chain_arm.LIMITS["velocity"], "effort": MAX_EFFORT},
    },
}
COMMANDS = {
    "real_controller": {f"{CONTROLLER}/joint_trajectory": JointTrajectory},
    "four_outputs": {
        "forward/commands": Float64MultiArray,
        "joint_command": JointState,
        f"{CONTROLLER}/joint_trajectory": JointTrajectory,
    },
    "compliant": {"joint_setpoints": JointSetpoints},
}
LIMITS = SimpleNamespace(
    min_position=-_chain_arm.REACH_RAD,
    max_position=_chain_arm.REACH_RAD,
    effort=MAX_EFFORT,
    **_chain_arm.LIMITS,
)


def write_files(folder, robot):
    """The robot's own parameter file, and the bridge's, which hears the joints through us."""
    (folder / "arm.urdf").write_text(_chain_arm.urdf(JOINTS))
    (folder / "sway.py").write_text(POLICY)
    (folder / "mode").write_text("")
    terms = [
        {"term": "joint_position"},
        {"term": "point", "source": "target", "frame": "base_link"},
        {"term": "phase", "period_s": 2.0, "functions": ["sin"]},
    ]
    contract = {
        "format": 1,
        "backend": "python",
        "model": "sway.py:act",
        "rate_hz": 50,
        "joints": JOINTS,
        "default_position": 0.0,
        "sources": {
            "target": {
                "type": "point",
                "axes": "optical",
                "mount": {"parent": "base_link", "rpy": [0, 0, 0]},
            }
        },
        "inputs": {"state": {"normalization": "none", "terms": terms}},
        "action": {"output": "action", "mode": "absolute"},
    } | ({"servo": {"stiffness": 30.0, "damping": 1.0}} if robot == "compliant" else {})
    (folder / "policy.yaml").write_text(json.dumps(contract))
    own = {"policy": "policy.yaml", "robot.urdf": "arm.urdf"} | ROBOTS[robot]
    bridge = own | {
        "sources.joint_states": {"topic": "heard/joint_states", "max_age_s": 0.2},
        "sources.target.max_age_s": 0.2,
        "robot.temperature_topic": "heard/temperatures",
        "thermal.j0": {"derate_c": 70.0, "max_c": 90.0},
        "operator.deadman_topic": "enable",
    }
    for name, values in (("robot", own), ("bridge", bridge)):
        (folder / f"{name}.yaml").write_text(json.dumps({"/**": {"ros__parameters": values}}))


class Scene:
    def __init__(self, graph, robot):
        self.graph, self.robot, node = graph, robot, graph.node
        self.on_sim_time = robot != "real_controller"
        self.status, self.processes, self.motion = RelayStatus(), {}, []
        self.heal()
        write_files(graph.folder, robot)
        graph.environment["OPENBLAS_NUM_THREADS"] = "1"
        node.create_subscription(
            RelayStatus, "trajectory_relay/status", lambda m: setattr(self, "status", m), latched(1)
        )
        # It is never spun, so what it hears waits in the middleware with the time it was sent.
        self._listener = Node("listener", context=node.context)
        self._joints_in = self._listen("joint_states", JointState, best_effort(1))
        deep = QoSProfile(depth=20_000, reliability=2)
        self._commands = {t: self._listen(t, kind, deep) for t, kind in COMMANDS[robot].items()}
        self._references = self._listen(
            f"{CONTROLLER}/controller_state", JointTrajectoryControllerState, deep
        )
        self._heard = {topic: [] for topic in self._commands}
        self._joints_out = node.create_publisher(JointState, "heard/joint_states", 10)
        self._target = node.create_publisher(PointStamped, "target", 10)
        self._heat = node.create_publisher(DynamicJointState, "heard/temperatures", 1)
        self._deadman = node.create_publisher(Bool, "enable", 1)
        self._mount = node.create_publisher(TFMessage, "/tf_static", latched(1))
        self.stop_switch = node.create_publisher(Bool, "external_stop", latched(1))
        self.chunks = node.create_publisher(ActionChunk, "action_chunk", best_effort(1))
        self.mount(OPTICAL)
        node.create_timer(SENSE_S, self._sense)
        self.launch = None
        if not self.on_sim_time:
            self.launch = graph.launch("mock_hardware", params_file=graph.folder / "robot.yaml")
            graph.until(lambda: self.status.state, "the launch")
            for child in map(self.launch.child, ("policy_runner", "trajectory_relay")):
                child.terminate()
                child.wait()
        for name in (*NODES, *["sim_robot"] * self.on_sim_time):
            self.start(name)

    def heal(self):
        """Each `tamper` gives the messages to publish in place of one."""
        self.tamper_joints = self.tamper_target = lambda message: [message]
        self.celsius, self.deadman = 40.0, True
        (self.graph.folder / "mode").write_text("")

    def start(self, name):
        file = self.graph.folder / ("robot.yaml" if name == "sim_robot" else "bridge.yaml")
        self.processes[name] = self.graph.run(name, file, "-p", f"use_sim_time:={self.on_sim_time}")

    def mount(self, xyzw):
        transform = TransformStamped(child_frame_id="camera")
        transform.header.frame_id, turn = "base_link", transform.transform.rotation
        turn.x, turn.y, turn.z, turn.w = map(float, xyzw)
        self._mount.publish(TFMessage(transforms=[transform]))

    def set_moving(self):
        """Returns once the arm is fast, in its second half swing."""
        self.graph.until(lambda: self.status.state in ("idle", "fault"), "a relay at rest")
        self.forget()
        self.graph.arm()
        self.graph.spin(0.8)
        self.graph.until(lambda: self.travel(0.05) > 0.04 or self.status.cause, "motion")

    def travel(self, duration_s):
        """Of the joint that moved most, as the robot itself reports it."""
        since_s = time.time() - duration_s
        recent = [position for heard_s, _, position in self.motion[-200:] if heard_s >= since_s]
        return float(np.ptp(recent, axis=0).max()) if recent else 0.0

    def sent(self):
        """By topic, since arming: when each command was sent [ns], and the message."""
        for topic, subscription in self._commands.items():
            self._heard[topic] += self._take(subscription)
        return self._heard

    def forget(self):
        self.sent()
        self._take(self._references)
        self._heard, self.motion = {topic: [] for topic in self._commands}, []

    def violations(self):
        """Of all that was sent since arming, and of what the controller made of it."""
        found, in_reference = Counter(), {}
        for entries in filter(None, self.sent().values()):
            found.update(self._judge(np.array([ns for ns, _ in entries]), [m for _, m in entries]))
        states = [state for _, state in self._take(self._references)]
        if states:
            points, rest = [state.reference for state in states], [0.0] * len(states[0].joint_names)
            values = [[p.positions, p.velocities or rest, p.accelerations or rest] for p in points]
            stamps_ns = np.array([nanoseconds(state.header.stamp) for state in states])
            in_reference = _judge.judge_reference(stamps_ns, np.swapaxes(values, 0, 1), LIMITS)
        return found, {f"{kind} in the reference": count for kind, count in in_reference.items()}

    def _judge(self, sent_ns, messages):
        first, gap_s = messages[0], 2 * SAMPLE_S + 0.01
        if isinstance(first, JointTrajectory):
            # On simulated time the moment of sending is unknown, so only the reference is judged.
            windows = (
                [] if self.on_sim_time else list(zip(sent_ns, map(_window, messages), strict=True))
            )
            return _judge.judge_windows(windows, LIMITS) if windows else {}
        if isinstance(first, Float64MultiArray):
            return _judge.judge_unstamped(np.array([m.data for m in messages]), LIMITS, gap_s)
        positions = np.array([message.position for message in messages])
        if isinstance(first, JointState):
            stamps_ns = np.array([nanoseconds(message.header.stamp) for message in messages])
            fresh = np.append(True, np.diff(stamps_ns) != 0) | np.append(
                True, np.diff(positions, axis=0).any(axis=1)
            )
            return _judge.judge_samples(stamps_ns[fresh], positions[fresh], LIMITS, gap_s * 1e9)
        stamps_ns = np.array([nanoseconds(message.stamp) for message in messages])
        _, measured_ns, measured = map(np.array, zip(*self.motion, strict=True))
        nearest = np.abs(stamps_ns[:, None] - measured_ns).argmin(axis=1)
        stiffness = np.array([message.stiffness for message in messages])
        return _judge.judge_setpoints(
            stamps_ns, positions, stiffness, measured[nearest], LIMITS, 0.02
        )

    def _listen(self, topic, kind, qos):
        return self._listener.create_subscription(kind, topic, print, qos)

    @staticmethod
    def _take(subscription):
        kind = subscription.msg_type
        taken = iter(lambda: subscription.handle.take_message(kind, True), None)
        return [(info["source_timestamp"], deserialize_message(raw, kind)) for raw, info in taken]

    def _sense(self):
        self._deadman.publish(Bool(data=self.deadman))
        for _, state in self._take(self._joints_in)[-1:]:
            order = [state.name.index(joint) for joint in JOINTS]
            position = [state.position[index] for index in order]
            self.motion.append((time.time(), nanoseconds(state.header.stamp), position))
            heard = JointState(name=list(JOINTS), position=position, effort=[0.0] * len(JOINTS))
            heard.velocity = [state.velocity[index] for index in order]
            target = PointStamped()
            target.header.frame_id, target.point.z = "camera", 1 + 1e-3 * math.sin(time.time())
            for message in (heard, target):
                stamp = message.header.stamp
                stamp.sec, stamp.nanosec = state.header.stamp.sec, state.header.stamp.nanosec
            for message in self.tamper_joints(heard):
                self._joints_out.publish(message)
            for message in self.tamper_target(target):
                self._target.publish(message)
            heat = InterfaceValue(interface_names=["temperature"], values=[self.celsius])
            self._heat.publish(DynamicJointState(joint_names=JOINTS[:1], interface_values=[heat]))


def _window(message):
    points = message.points
    values = [[point.positions, point.velocities, point.accelerations] for point in points]
    offsets_ns = [nanoseconds(point.time_from_start) for point in points]
    return nanoseconds(message.header.stamp), offsets_ns, np.swapaxes(values, 0, 1)
