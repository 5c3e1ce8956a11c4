"""The nodes that `overhead` runs beside ours. Usage: python -m benchmarks._plain_nodes ROLES ..."""

import math
import sys
import time
from array import array

import cv2
import numpy as np
import onnxruntime
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

CAMERAS, WIDTH, HEIGHT, FOCAL, SIDE = ("front", "wrist"), 640, 480, 500.0, 96
JOINTS = [f"j{index}" for index in range(7)]
RATE_HZ, SWAY_S = 50, 2.0
COMMAND_TOPIC = "joint_trajectory_controller/joint_trajectory"


def camera_names(count):
    return (*CAMERAS, "left", "right")[:count]


def lens(width=WIDTH, height=HEIGHT):
    centre = {"cx": width / 2, "cy": height / 2}
    return {"width": width, "height": height, "fx": FOCAL, "fy": FOCAL, **centre}


def one_point(positions):
    point = JointTrajectoryPoint(positions=positions)
    point.time_from_start.nanosec = 10**9 // RATE_HZ
    return JointTrajectory(joint_names=JOINTS, points=[point])


class Typical(Node):
    """The job in one node, written with care: callbacks store, and the timer does the rest."""

    def __init__(self, model):
        super().__init__("typical")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        cv2.setNumThreads(0)
        self._session, self._latest = onnxruntime.InferenceSession(model, options), {}
        self._command, self._tick = None, 0
        self.create_subscription(
            JointState, "joint_states", self._store("joints"), qos_profile_sensor_data
        )
        for camera in CAMERAS:
            self.create_subscription(Image, f"{camera}/image", self._store(camera), 1)
        self._commands = self.create_publisher(JointTrajectory, COMMAND_TOPIC, 1)
        self.create_timer(1 / RATE_HZ, self._step)

    def _store(self, name):
        return lambda message: self._latest.__setitem__(name, message)

    def _step(self):
        if len(self._latest) <= len(CAMERAS):
            return
        state, self._tick = self._latest["joints"], self._tick + 1
        order = [state.name.index(joint) for joint in JOINTS]
        position, velocity = np.array(state.position)[order], np.array(state.velocity)[order]
        phase = math.sin(math.tau * self._tick / RATE_HZ / SWAY_S)
        feed = {"state": np.concatenate([position, velocity, [phase]], dtype=np.float32)[None]}
        for camera in CAMERAS:
            pixels = np.frombuffer(self._latest[camera].data, np.uint8).reshape(HEIGHT, WIDTH, 3)
            small = cv2.resize(pixels, (SIDE, SIDE)).astype(np.float32) / 255
            feed[camera] = np.ascontiguousarray(small.transpose(2, 0, 1))[None]
        target = np.clip(self._session.run(None, feed)[0][0], -2, 2)
        last = position if self._command is None else self._command
        self._command = np.clip(target, last - 2.5 / RATE_HZ, last + 2.5 / RATE_HZ)
        self._commands.publish(one_point(self._command.tolist()))


class Cameras(Node):
    def __init__(self, *given):
        """Their number, width, height and rate."""
        super().__init__("cameras")
        count, width, height, rate_hz = map(int, given or (len(CAMERAS), WIDTH, HEIGHT, 30))
        random, self._size = np.random.default_rng(0), {"width": width, "height": height}
        self._frames = [
            array("B", random.integers(60, 200, width * height * 3, np.uint8).tobytes())
            for _ in range(3)
        ]
        self._names = camera_names(count)
        self._images = [self.create_publisher(Image, f"{n}/image", 1) for n in self._names]
        self._infos = [
            self.create_publisher(CameraInfo, f"{n}/camera_info", 1) for n in self._names
        ]
        self.create_timer(1 / rate_hz, self._publish)

    def _publish(self):
        self._frames.append(self._frames.pop(0))
        size, optics = self._size, lens(**self._size)
        k = [FOCAL, 0.0, optics["cx"], 0.0, FOCAL, optics["cy"], 0.0, 0.0, 1.0]
        for name, images, infos in zip(self._names, self._images, self._infos, strict=True):
            image = Image(**size, step=3 * size["width"], encoding="rgb8", data=self._frames[0])
            image.header.frame_id, image.header.stamp = name, self.get_clock().now().to_msg()
            images.publish(image)
            infos.publish(CameraInfo(header=image.header, **size, k=k))


class FastClock(Node):
    """Simulated time that equals the real controller's, at 1 kHz."""

    def __init__(self):
        super().__init__("fast_clock")
        clock = self.create_publisher(Clock, "/clock", 1)
        self.create_timer(
            0.001, lambda: clock.publish(Clock(clock=self.get_clock().now().to_msg()))
        )


class Observer(Node):
    """The first of three links in a chain that does no work. The first value is the time."""

    def __init__(self):
        super().__init__("observer")
        out = self.create_publisher(Float64MultiArray, "bare/observation", 1)
        self.create_timer(
            1 / RATE_HZ, lambda: out.publish(Float64MultiArray(data=[time.time()] * 15))
        )


class Actor(Node):
    def __init__(self):
        super().__init__("actor")
        out = self.create_publisher(Float64MultiArray, "bare/action", 1)
        self.create_subscription(
            Float64MultiArray,
            "bare/observation",
            lambda m: out.publish(Float64MultiArray(data=m.data[:7])),
            1,
        )


class Commander(Node):
    def __init__(self):
        super().__init__("commander")
        out = self.create_publisher(JointTrajectory, "bare/command", 1)
        self.create_subscription(
            Float64MultiArray, "bare/action", lambda m: out.publish(one_point(m.data)), 1
        )


def main(roles, executor_name, *arguments):
    rclpy.init()
    # The first is what rclpy.spin uses.
    executor = {"spin": SingleThreadedExecutor, "events": EventsExecutor}[executor_name]()
    nodes = [globals()[role](*arguments) for role in roles.split(",")]
    for node in nodes:
        executor.add_node(node)
    executor.spin()


if __name__ == "__main__":
    main(*rclpy.utilities.remove_ros_args(sys.argv)[1:])
