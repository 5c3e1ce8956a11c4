"""Stands where ros_gz_bridge cannot be installed: the same YAML, for the types that it names."""

import os
import signal
import struct
import subprocess
import threading
from array import array
from pathlib import Path

import rclpy
from google.protobuf import descriptor_pb2, message_factory
from rclpy.experimental import EventsExecutor
from rclpy.signals import SignalHandlerOptions
from rosidl_runtime_py.utilities import get_message
from ruamel.yaml import YAML
from sensor_msgs.msg import PointField

LISTEN, ADVERTISE = 1000, 2000


def clock(gz, ros):
    ros.clock.sec, ros.clock.nanosec = gz.sim.sec, gz.sim.nsec


def joint_state(gz, ros):
    ros.name = [joint.name for joint in gz.joint]
    for ours, theirs in (("position", "position"), ("velocity", "velocity"), ("effort", "force")):
        setattr(ros, ours, [getattr(joint.axis1, theirs) for joint in gz.joint])


def image(gz, ros):
    ros.encoding = "rgb8" if gz.step == 3 * gz.width else "32FC1"
    ros.width, ros.height, ros.step, ros.data = gz.width, gz.height, gz.step, array("B", gz.data)


def camera_info(gz, ros):
    ros.width, ros.height, ros.k = gz.width, gz.height, list(gz.intrinsics.k)


def points(gz, ros):
    # Gazebo counts the types from zero, and ROS from one.
    ros.fields = [
        PointField(name=f.name, offset=f.offset, datatype=f.datatype + 1, count=f.count)
        for f in gz.field
    ]
    for name in ("width", "height", "point_step", "row_step", "is_dense"):
        setattr(ros, name, getattr(gz, name))
    ros.data = array("B", gz.data)


TO_ROS = {
    "gz.msgs.Clock": clock,
    "gz.msgs.Model": joint_state,
    "gz.msgs.Image": image,
    "gz.msgs.CameraInfo": camera_info,
    "gz.msgs.PointCloudPacked": points,
}


def converted(gz, ros):
    TO_ROS[gz.DESCRIPTOR.full_name](gz, ros)
    if header := getattr(ros, "header", None):
        header.stamp.sec, header.stamp.nanosec = gz.header.stamp.sec, gz.header.stamp.nsec
        frames = [entry.value[0] for entry in gz.header.data if entry.key == "frame_id"]
        header.frame_id = "".join(frames).replace("::", "/")
    return ros


def main(built):
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("ros_gz_bridge")
    rows = YAML(typ="safe").load(Path(node.declare_parameter("config_file", "").value))
    descriptors = descriptor_pb2.FileDescriptorSet.FromString((built / "types").read_bytes())
    types, publishers = message_factory.GetMessages(descriptors.file), {}
    words = [row[key] for row in rows for key in ("gz_topic_name", "gz_type_name")]
    environment = {k: v for k, v in os.environ.items() if k != "LD_LIBRARY_PATH"}
    pipe = subprocess.Popen([built / "pipe", *words], stdin=-1, stdout=-1, env=environment)

    def send(code, encoded=b""):
        pipe.stdin.write(struct.pack("II", code, len(encoded)) + encoded)
        pipe.stdin.flush()

    for index, row in enumerate(rows):
        kind, topic = get_message(row["ros_type_name"]), row["ros_topic_name"]
        if row["direction"] == "GZ_TO_ROS":
            publishers[index] = node.create_publisher(kind, topic, 10)
            continue
        send(ADVERTISE + index)
        make = types[row["gz_type_name"]]
        node.create_subscription(
            kind, topic, lambda m, i=index, t=make: send(i, t(data=m.data).SerializeToString()), 10
        )
    unheard = set(publishers)

    def listen():
        for index in list(unheard):
            if not rows[index].get("lazy") or publishers[index].get_subscription_count():
                unheard.remove(index)
                send(LISTEN + index)

    def forward():
        while head := pipe.stdout.read(8):
            index, size = struct.unpack("II", head)
            gz = types[rows[index]["gz_type_name"]].FromString(pipe.stdout.read(size))
            publishers[index].publish(converted(gz, publishers[index].msg_type()))

    node.create_timer(0.2, listen)
    threading.Thread(target=forward, daemon=True).start()
    executor = EventsExecutor()
    executor.add_node(node)
    executor.spin()


if __name__ == "__main__":
    main(Path(os.environ["SIM2REAL_GAZEBO_RELAY"]))
