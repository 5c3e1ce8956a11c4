"""A legged robot through the real graph."""

import numpy as np
import pytest

FALLEN_UP_COSINE = 0.5
# Simulated time runs slower than real time, so that a busy machine adds no delay of its own.
SPEED = 0.7


class Walk:
    def __init__(self, graph, watch, folder, prediction):
        from geometry_msgs.msg import Twist
        from nav_msgs.msg import Odometry

        from sim2real_bridge import msg
        from sim2real_bridge.nodes import base

        self._graph, params_file = graph, folder / "params.yaml"
        text = params_file.read_text().replace("    sim:\n", f"    sim:\n      speed: {SPEED}\n")
        params_file.write_text(
            text.replace("    robot:\n", f"    robot:\n      prediction: {prediction}\n")
        )
        self._odometry = graph.collect(Odometry, "odom", base.best_effort(1), raw=True)
        self.setpoints = graph.collect(msg.JointSetpoints, "joint_setpoints")
        self.budgets = graph.collect(msg.LatencyBudget, "latency", base.latched(1))
        joystick, command = graph.node.create_publisher(Twist, "cmd_vel", 1), Twist()
        command.linear.x, command.angular.z = 0.6, 0.1
        graph.node.create_timer(0.05, lambda: joystick.publish(command))
        graph.launch("demo", params_file=params_file)
        graph.until(lambda: not watch.status.blockers and self._odometry, "readiness")
        assert not self.setpoints
        graph.until(lambda: graph.call("trajectory_relay/arm").success, "arming")
        self._start_s = self.state()[0]

    def state(self):
        """The time, how upright the trunk is, and where it is."""
        from nav_msgs.msg import Odometry
        from rclpy.serialization import deserialize_message

        odometry = deserialize_message(self._odometry[-1], Odometry)
        stamp, pose = odometry.header.stamp, odometry.pose.pose
        up = 1 - 2 * (pose.orientation.x**2 + pose.orientation.y**2)
        return stamp.sec + stamp.nanosec * 1e-9, up, np.array([pose.position.x, pose.position.y])

    def distance_m(self, duration_s):
        """Walked in that time, or None after a fall."""
        places = [self.state()[2]]
        for elapsed_s in np.arange(0.25, duration_s + 0.1, 0.25):
            count = len(self._odometry) + 40
            self._graph.until(
                lambda c=count, t=elapsed_s: (
                    len(self._odometry) >= c and self.state()[0] >= self._start_s + t
                ),
                "the walk",
            )
            _, up, place = self.state()
            if up < FALLEN_UP_COSINE:
                return None
            places.append(place)
        return np.linalg.norm(np.diff(places, axis=0), axis=1).sum()


@pytest.mark.parametrize("duration_s", [15, pytest.param(60, marks=pytest.mark.long)])
def test_go1_walks_at_65_ms_and_is_damped_when_stopped(graph, watch, third_party, duration_s):
    walk = Walk(graph, watch, third_party("go1_joystick"), "auto")
    distance_m = walk.distance_m(duration_s)
    assert distance_m == pytest.approx(0.6 * duration_s, rel=0.25), watch.status.reason
    budget = walk.budgets[-1]
    assert all(budget.trusted)
    measured_s = dict(zip(budget.stages, budget.p50_s, strict=True))
    assert measured_s["actuator"] == pytest.approx(0.015, abs=0.005)
    assert budget.prediction == "the full model"
    graph.call("trajectory_relay/stop")
    watch.until_state("idle")
    assert (set(walk.setpoints[-1].stiffness), set(walk.setpoints[-1].damping)) == ({0.0}, {0.5})


def test_go1_falls_at_65_ms_without_prediction(graph, watch, third_party):
    walk = Walk(graph, watch, third_party("go1_joystick"), "none")
    assert walk.distance_m(30.0) is None
