"""Our own encoding against the middleware's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("sim2real_bridge.msg", reason="needs ROS: run it with `make test`")

from control_msgs.msg import JointTrajectoryControllerState
from geometry_msgs.msg import Transform, Twist
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, JointState
from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge.motion.stream import Window
from sim2real_bridge.nodes import wire
from sim2real_bridge.nodes.messages import time_message
from sim2real_bridge.observation.decoding import nanoseconds

texts = st.text("abcé_1", max_size=9)
names = st.lists(texts, min_size=1, max_size=8)
stamps = st.integers(0, 2 * 10**18)
values = st.lists(st.floats(allow_nan=False), max_size=5)


@given(names, stamps, st.lists(st.integers(0, 30 * 10**9), min_size=1, max_size=6))
def test_f29_a_window_reads_back_as_it_was(joints, stamp_ns, offsets_ns):
    numbers = np.random.default_rng(0).normal(size=(3, len(offsets_ns), len(joints)))
    encoded = wire.WindowWriter(joints).write(Window(stamp_ns, offsets_ns, numbers))
    message = deserialize_message(encoded, JointTrajectory)
    assert (message.joint_names, nanoseconds(message.header.stamp)) == (joints, stamp_ns)
    for point, offset_ns, rows in zip(
        message.points, offsets_ns, numbers.swapaxes(0, 1), strict=True
    ):
        assert (point.time_from_start.sec, point.time_from_start.nanosec) == divmod(
            offset_ns, 10**9
        )
        assert np.array_equal([point.positions, point.velocities, point.accelerations], rows)
        assert not point.effort


@given(st.lists(st.tuples(texts, names, stamps, values, values, values), min_size=1, max_size=3))
def test_joint_and_controller_states_are_read_whatever_came_before(messages):
    reader = wire.NamedJoints()
    for frame, joints, stamp_ns, position, velocity, effort in messages + messages[-1:]:
        state = JointState(name=joints, position=position, velocity=velocity, effort=effort)
        state.header.frame_id, state.header.stamp = frame, time_message(stamp_ns)
        reading = reader.joint_state(serialize_message(state))
        assert (reading.stamp_ns, list(reading.names)) == (stamp_ns, joints)
        assert [reading.position, reading.velocity, reading.effort] == [
            *map(tuple, (position, velocity, effort))
        ]
        state = JointTrajectoryControllerState(header=state.header, joint_names=joints)
        state.reference.positions, state.output.effort, state.speed_scaling_factor = (
            position,
            effort,
            0.75,
        )
        state.multi_dof_joint_names = joints[1:]
        state.multi_dof_error.transforms = [Transform()] * len(velocity)
        state.multi_dof_output.accelerations = [Twist()] * len(effort)
        state.reference.time_from_start.sec, state.reference.time_from_start.nanosec = 1, 5
        reference, scaling, elapsed_ns = reader.controller_state(serialize_message(state))
        assert elapsed_ns == 10**9 + 5
        assert (list(reference.position), scaling) == (position, 0.75)


@given(texts, texts, stamps, st.binary(max_size=20))
def test_an_image_is_read_in_place(frame, encoding, stamp_ns, pixels):
    sent = Image(height=3, width=5, encoding=encoding, is_bigendian=1, step=17, data=pixels)
    sent.header.frame_id, sent.header.stamp = frame, time_message(stamp_ns)
    image = wire.read_image(serialize_message(sent))
    assert (image.header.frame_id, nanoseconds(image.header.stamp)) == (frame, stamp_ns)
    assert (image.height, image.width, image.is_bigendian, image.step) == (3, 5, 1, 17)
    assert (image.encoding, bytes(image.data)) == (encoding, pixels)
