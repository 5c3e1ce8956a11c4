"""Test names that start with a case number hold that fault case's right values."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.files import deployment, save_linear_model
from support.policy_side import TERMS, PolicySide, close, watching
from support.rig import MS

from benchmarks._bags import START_NS
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.observation.joints import JointReading

PITCHED = [0, 0.258819, 0, 0.965926]
HEADING_LEFT = [0, 0, 0.7071068, 0.7071068]
UNAVAILABLE = [-1] + [0] * 8
GRAVITY = {"term": "projected_gravity", "frame": "base_link"}


def joints_only(folder, *terms, contract=None, parameters=None):
    return PolicySide(deployment(folder, {TERMS: list(terms)} | (contract or {}), parameters))


def test_f03_a_constant_dimension_follows_the_declared_rule(tmp_path):
    for epsilon, rule, expected in [
        (1e-6, "add", 1000),
        (1e-8, "add", 100_000),
        (0, "replace_by_one", 0.001),
        (0, "freeze", 0),
        (1e-4, "floor", 10),
        (1e-8, "add_to_variance", 10),
    ]:
        normalization = {"method": "mean_std", "epsilon": epsilon, "epsilon_rule": rule}
        contract = {
            "inputs.obs.normalization": normalization,
            "inputs.obs.statistics": {"mean": [0.2, 0.5], "std": [0.1, 0.0]},
        }
        side = PolicySide(deployment(tmp_path, contract))
        np.testing.assert_allclose(side.seen([0.5, 0.501]), [3.0, expected], rtol=1e-4)
        assert ("out of distribution" in side.problem) == (expected > 6)


@pytest.mark.parametrize(
    ("method", "ends"), [("min_max", ("min", "max")), ("quantile", ("q01", "q99"))]
)
def test_f03_a_range_maps_to_plus_and_minus_one_and_an_empty_one_stays_finite(
    tmp_path, method, ends
):
    contract = {
        "inputs.obs.normalization": {"method": method, "epsilon": 1e-6},
        "inputs.obs.statistics": dict(zip(ends, ([0.0, 0.5], [0.8, 0.5]), strict=True)),
    }
    side = PolicySide(deployment(tmp_path, contract))
    close(side.seen([0.6, 0.501]), [0.5, 1999], atol=1e-3)
    assert "out of distribution" in side.problem
    with pytest.raises(FileError, match="divides by zero"):
        deployment(tmp_path, contract | {"inputs.obs.normalization.epsilon": 0})


def test_f05_quaternion_order_and_projected_gravity(tmp_path):
    orientation = {"term": "orientation", "frame": "base_link", "rotation": "quaternion_wxyz"}
    side = watching(tmp_path, "imu", orientation, GRAVITY)
    side.publish("sensor_msgs/Imu", "base_link", orientation=PITCHED)
    close(side.seen(), [0.965926, 0, 0.258819, 0, 0.5, 0, -0.866025])
    with pytest.raises(FileError, match="rotation: missing"):
        watching(tmp_path, "imu", {"term": "orientation", "frame": "base_link"})


@pytest.mark.parametrize(
    ("layout", "order", "fill", "first", "third"),
    [
        (
            "term_major",
            "oldest_first",
            "repeat_first",
            [1, 1, 1, 10, 10, 10],
            [1, 2, 3, 10, 20, 30],
        ),
        ("term_major", "oldest_first", "zeros", [0, 0, 1, 0, 0, 10], [1, 2, 3, 10, 20, 30]),
        ("time_major", "oldest_first", "zeros", [0, 0, 0, 0, 1, 10], [1, 10, 2, 20, 3, 30]),
        ("time_major", "newest_first", "zeros", [1, 10, 0, 0, 0, 0], [3, 30, 2, 20, 1, 10]),
    ],
)
def test_f06_history_layout_direction_and_fill(tmp_path, layout, order, fill, first, third):
    term = {"term": "array", "size": 1, "history": {"length": 3, "order": order, "fill": fill}}
    contract = {"inputs.obs.history_layout": layout}
    side = watching(tmp_path, "array", term, term | {"scale": 10}, contract=contract)
    seen = []
    for value, epoch in ((9, 0), (1, 1), (2, 1), (3, 1), (1, 2)):
        side.publish("std_msgs/Float32MultiArray", data=[7])  # messages do not advance it
        side.publish("std_msgs/Float32MultiArray", data=[value])
        seen.append(side.seen(epoch=epoch).tolist())
    assert (seen[1], seen[3], seen[4]) == (first, third, first)


def test_statistics_for_one_step_apply_to_all_of_its_history(tmp_path):
    term = {
        "term": "joint_position",
        "history": {"length": 2, "order": "oldest_first", "fill": "repeat_first"},
    }
    contract = {
        "inputs.obs.normalization": {"method": "mean_std", "epsilon": 0},
        "inputs.obs.statistics": {"mean": [0.1, 0.2], "std": [0.1, 0.2]},
    }
    side = joints_only(tmp_path, term, contract=contract)
    side.seen([0.1, 0.2], epoch=1)
    close(side.seen([0.2, 0.6], epoch=1), [0, 0, 1, 2])


def test_f07_gravity_is_a_unit_vector(tmp_path):
    side = watching(tmp_path, "imu", GRAVITY)
    side.publish(
        "sensor_msgs/Imu", "base_link", orientation=[0, 0, 0, 1], linear_acceleration=[0, 0, 9.81]
    )
    close(side.seen(), [0, 0, -1])


@pytest.mark.parametrize(
    ("term", "at_first", "next_tick"),
    [
        ({"term": "last_action"}, 0.0, 2.0),
        ({"term": "last_action", "stage": "clipped"}, 0.0, 2.0),
        ({"term": "last_target"}, 0.8, 1.3),
        ({"term": "last_target", "stage": "sent"}, 0.8, 0.85),
    ],
)
def test_f07_the_last_action_is_raw_unless_declared_otherwise(tmp_path, term, at_first, next_tick):
    save_linear_model(tmp_path / "policy.onnx", np.zeros((2, 2)), 2.0)
    action = {"output": "action", "mode": "offset_from_default", "scale": 0.25}
    contract = {"action": action, "default_position": 0.8}
    side = joints_only(
        tmp_path, term, contract=contract, parameters={"limits.all.max_position": 2.0}
    )
    close(side.seen([0.8, 0.8]), at_first)
    side.act([0.8, 0.8])
    close(side.seen([0.85, 0.85], epoch=1), next_tick)


@pytest.mark.parametrize(
    ("order", "expected"), [("clip_then_scale", 5.0), ("scale_then_clip", 6.0)]
)
def test_f08_relative_positions_and_the_order_of_clip_and_scale(tmp_path, order, expected):
    side = joints_only(
        tmp_path,
        {"term": "joint_position", "relative_to": "default"},
        {"term": "joint_velocity", "clip": [-100, 100], "scale": 0.05, "order": order},
        contract={"default_position": [0.8, -1.5]},
        parameters={"limits.all.min_position": -2.0},
    )
    close(side.seen([0.9, -1.5], velocity=[120, 0]), [0.1, 0, expected, 0])
    assert side.problem == ""


def test_f11_a_world_velocity_is_rotated_and_a_body_velocity_is_not(tmp_path):
    term = {"term": "linear_velocity", "frame": "base_link"}
    world, body = (
        watching(tmp_path, "twist", term),
        watching(tmp_path, "odometry", term, term | {"frame": "odom"}),
    )
    world.frame("base_link", xyzw=HEADING_LEFT, parent="odom")
    world.publish("geometry_msgs/TwistStamped", "odom", twist={"linear": [0, 1, 0]})
    close(world.seen(), [1, 0, 0])
    body.publish(
        "nav_msgs/Odometry",
        "odom",
        child_frame_id="base_link",
        pose={"pose": {"orientation": HEADING_LEFT}},
        twist={"twist": {"linear": [1, 0, 0]}},
    )
    close(body.seen(), [1, 0, 0, 0, 1, 0])


def test_the_velocity_of_another_point_of_the_body_includes_its_swing(tmp_path):
    side = watching(tmp_path, "odometry", {"term": "linear_velocity", "frame": "imu", "at": "imu"})
    side.frame("imu", [0.5, 0, 0], HEADING_LEFT)
    twist = {"twist": {"linear": [1, 0, 0], "angular": [0, 0, 2]}}
    side.publish("nav_msgs/Odometry", "odom", child_frame_id="base_link", twist=twist)
    close(side.seen(), [1, -1, 0])


def test_f13_an_optical_point_and_x_forward_data_under_an_optical_label(tmp_path):
    source, term = {"type": "point", "axes": "optical"}, {"term": "point", "frame": "base_link"}
    side = watching(tmp_path, source, term)
    side.publish("geometry_msgs/PointStamped", "optical", point=[0.1, 0.2, 1.5])
    close(side.seen(), [1.5, -0.1, -0.2])
    side.publish("geometry_msgs/PointStamped", "optical", point=[2.0, 0.5, 0.25])
    close(side.seen(), [0.25, -2.0, -0.5])
    assert "set sources.s.data_axes to body" in side.problem
    side = watching(
        tmp_path,
        source,
        term,
        term | {"frame": "optical"},
        parameters={"sources.s.data_axes": "body"},
    )
    side.publish("geometry_msgs/PointStamped", "optical", point=[2.0, 0.5, 0.25])
    close(side.seen(), [2.0, 0.5, 0.25, -0.5, -0.25, 2.0])
    assert side.problem == ""


def test_f31_optional_joint_state_arrays(tmp_path):
    names, nan = ["b", "a"], [np.nan, np.nan]
    close(PolicySide(deployment(tmp_path)).seen([0.2, 0.1], names=names, effort=nan), [0.1, 0.2])
    side = joints_only(tmp_path, {"term": "joint_velocity"})
    assert side.observe([0.2, 0.1], epoch=0, names=names) is None
    assert "no finite velocity for 'a'" in side.problem
    side = joints_only(
        tmp_path, {"term": "joint_velocity"}, parameters={"robot.difference_velocity": True}
    )
    assert side.observe([0.2, 0.10], epoch=0, names=names) is None
    close(side.seen([0.2, 0.11], names=names), [0.5, 0.0])
    side.normalizer.sensors.joints.add(JointReading(side.now_ns + MS, names, [0.9]))
    close(side.normalizer.sensors.joints.read(side.now_ns).position, [0.11, 0.2])


def test_a_term_may_observe_joints_that_are_not_commanded(tmp_path):
    side = joints_only(
        tmp_path,
        {"term": "joint_position", "joints": ["finger", "a"], "relative_to": "default"},
        {"term": "joint_effort", "joints": ["b"]},
        contract={"default_position": {"a": 0.1, "b": 0.0, "finger": 0.04}},
    )
    close(
        side.seen([0.3, 0.0, 0.01], 1, names=["a", "b", "finger"], effort=[1, 2, 3]),
        [-0.03, 0.2, 2],
    )


@pytest.mark.parametrize(
    ("orientation", "covariance"),
    [([0, 0, 0, 0], UNAVAILABLE), ([0, 0, 0, 0], [0] * 9), ([0, 0, 0, 1], UNAVAILABLE)],
)
def test_f37_a_missing_orientation_is_never_replaced_by_identity(tmp_path, orientation, covariance):
    imu = {
        "orientation": orientation,
        "orientation_covariance": covariance,
        "linear_acceleration": [0, -9.81, 0],
        "angular_velocity": [0, -0.5, 0],
    }
    side = watching(tmp_path, "imu", GRAVITY)
    side.publish("sensor_msgs/Imu", "optical", **imu)
    assert side.observe(epoch=0) is None
    assert "orientation" in side.problem
    terms = [
        {"term": term, "frame": "base_link"} for term in ("linear_acceleration", "angular_velocity")
    ]
    side = watching(tmp_path, "imu", *terms)
    side.publish("sensor_msgs/Imu", "optical", **imu)
    close(side.seen(), [0, 0, 9.81, 0, 0, 0.5])
    assert side.problem == ""


def test_f37_an_accelerometer_in_g_is_flagged(tmp_path):
    side = watching(tmp_path, "imu", {"term": "linear_acceleration", "frame": "base_link"})
    side.publish("sensor_msgs/Imu", "base_link", linear_acceleration=[0, 0, 1.0])
    side.observe(epoch=0)
    assert "Likely cause: g for m/s^2" in side.problem


@pytest.mark.parametrize(
    ("rotation", "expected"),
    [
        ("quaternion_xyzw", HEADING_LEFT),
        ("rotation_vector", [0, 0, np.pi / 2]),
        ("roll_pitch_yaw", [0, 0, np.pi / 2]),
        ("matrix", [0, -1, 0, 1, 0, 0, 0, 0, 1]),
        ("first_two_rows", [0, -1, 0, 1, 0, 0]),
        ("first_two_columns", [0, 1, 0, -1, 0, 0]),
    ],
)
def test_a_pose_from_tf_in_each_encoding(tmp_path, rotation, expected):
    term = {
        "term": "pose",
        "link": "tool",
        "frame": "base_link",
        "rotation": rotation,
        "unit": "cm",
    }
    side = joints_only(tmp_path, term)
    side.frame("tool", [0.1, 0.2, 0.3], HEADING_LEFT, stamp_ns=side.now_ns)
    close(side.seen(), [10, 20, 30, *expected])
    assert [side.observe(epoch=0) is None for _ in range(7)][-2:] == [False, True]
    assert "behind" in side.problem


@pytest.mark.parametrize(("positive_w", "w"), [(False, -1), (True, 1)])
def test_a_quaternion_keeps_its_sign_unless_told_otherwise(tmp_path, positive_w, w):
    term = {
        "term": "pose",
        "frame": "base_link",
        "rotation": "quaternion_wxyz",
        "positive_w": positive_w,
    }
    side = watching(tmp_path, "pose", term, parameters={"sources.s.frame": "base_link"})
    side.publish("geometry_msgs/Pose", orientation=[0, 0, 0, -1])
    close(side.seen(), [0, 0, 0, w, 0, 0, 0])


def test_a_wrench_is_moved_to_the_frame_with_its_lever(tmp_path):
    side = watching(tmp_path, "wrench", {"term": "wrench", "frame": "base_link"})
    side.frame("sensor", [1, 0, 0], HEADING_LEFT)
    side.publish(
        "geometry_msgs/WrenchStamped", "sensor", wrench={"force": [2, 0, 0], "torque": [0, 0, 1]}
    )
    close(side.seen(), [0, 2, 0, 0, 0, 3])


def test_a_twist_command_drops_to_zero_when_its_sender_falls_silent(tmp_path):
    term = {"term": "twist", "components": ["angular_z", "linear_x"]}
    side = watching(tmp_path, {"type": "twist", "command": True}, term)
    close(side.seen(), [0, 0])
    side.publish("geometry_msgs/Twist", linear=[0.5, 0, 0], angular=[0, 0, 0.2])
    seen = [side.seen() for _ in range(26)]
    close(seen[-2:], [[0.2, 0.5], [0, 0]])


def test_a_prompt_has_a_default_and_never_goes_stale(tmp_path):
    side = watching(
        tmp_path, {"type": "text", "command": True, "default": "wait"}, {"term": "text"}
    )
    assert side.seen().tolist() == ["wait"]
    side.publish("std_msgs/String", data="nimm die Tasse ☕")
    side.publish("std_msgs/String", data="x" * 4097)
    side.now_ns += 3_600_000 * MS
    assert side.seen().tolist() == ["nimm die Tasse ☕"]


def test_phase_counts_policy_ticks_from_arming(tmp_path):
    term = {"term": "phase", "period_s": 0.08, "functions": ["cos", "sin"], "shifts": [0, 0.5]}
    side = joints_only(tmp_path, term)
    close(
        [side.seen(epoch=epoch) for epoch in (1, 1, 2)],
        [[1, -1, 0, 0], [0, 0, 1, -1], [1, -1, 0, 0]],
    )


def test_age_is_that_of_the_oldest_sensor(tmp_path):
    side = watching(
        tmp_path, "point", {"term": "point", "frame": "base_link"}, {"term": "age", "source": ""}
    )
    side.publish("geometry_msgs/PointStamped", "base_link", age_ms=15)
    close(side.seen()[-1], 0.035)


def test_sensors_are_interpolated_to_the_slowest(tmp_path):
    terms = [
        {"term": "joint_position"},
        GRAVITY | {"source": "imu"},
        {"term": "point", "source": "s", "frame": "base_link"},
    ]
    contract = {
        "sources": {"s": {"type": "point"}, "imu": {"type": "imu"}},
        TERMS: terms,
        "align": "sensors",
    }
    side = PolicySide(deployment(tmp_path, contract))
    for step in range(4):
        # The sign of a driver's quaternion may flip from one message to the next.
        xyzw = Rotation.from_euler("y", 0.1 * step).as_quat() * (-1) ** step
        side.publish("sensor_msgs/Imu", "base_link", "imu", orientation=xyzw)
        side.normalizer.sensors.joints.add(JointReading(side.now_ns, ["a", "b"], [0.1 * step, 0]))
        side.now_ns += 20 * MS
    side.publish("geometry_msgs/PointStamped", "base_link", age_ms=50)
    observation = side.observe([0.5, 0])
    close(observation.inputs["obs"][:5], [0.15, 0, np.sin(0.15), 0, -np.cos(0.15)])
    assert observation.stamp_ns == START_NS + 30 * MS


def test_a_python_term_reads_any_message_and_its_mistakes_are_named(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def gap(moment):\n    return [1 / moment.read('s').payload.range]\n"
    )
    source = {"type": "message", "message_type": "sensor_msgs/msg/Range"}
    term = {"term": "python", "function": "mine.py:gap", "sources": ["s"], "size": 1}
    side = joints_only(tmp_path, term, contract={"sources.s": source})
    side.publish("sensor_msgs/Range", "base_link", range=0.25)
    close(side.seen(), [4.0])
    side.publish("sensor_msgs/Range", "base_link", range=0.0)
    assert side.observe(epoch=0) is None
    assert "mine.py:gap raised ZeroDivisionError" in side.problem
    with pytest.raises(FileError, match=r"mine\.py:gone cannot be loaded"):
        joints_only(tmp_path, term | {"function": "mine.py:gone"}, contract={"sources.s": source})
