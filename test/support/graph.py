"""The relay and its controller, seen from outside."""

import time

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import deserialize_message
from sim2real_bridge.msg import RelayStatus
from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge.nodes.base import latched
from sim2real_bridge.observation.decoding import nanoseconds

CONTROLLER = "joint_trajectory_controller"


class Watch:
    def __init__(self, graph, namespace=""):
        self._graph = graph
        self.statuses = graph.collect(
            RelayStatus, f"{namespace}/trajectory_relay/status", latched(100)
        )
        self.diagnostics = graph.collect(DiagnosticArray, "/diagnostics")
        self.trajectories = graph.collect(
            JointTrajectory, f"{namespace}/{CONTROLLER}/joint_trajectory", raw=True
        )
        topic = f"{namespace}/{CONTROLLER}/controller_state"
        self._states = graph.collect(JointTrajectoryControllerState, topic, raw=True)

    @property
    def status(self):
        return self.statuses[-1] if self.statuses else RelayStatus(blockers=["no status"])

    def state(self, index=-1):
        return deserialize_message(self._states[index], JointTrajectoryControllerState)

    @property
    def now_s(self):
        return nanoseconds(self.state().header.stamp) * 1e-9

    @property
    def speed(self):
        return np.abs(self.state().reference.velocities).max(initial=0) if self._states else 0.0

    def until_state(self, state):
        self._graph.until(lambda: self.status.state == state, f"the state {state}")

    def until_blocked_by(self, words):
        self._graph.until(lambda: words in " ".join(self.status.blockers), f"'{words}'")

    def until_fast(self):
        """Judged on a current message, so that the arm is still fast when this returns."""
        self._graph.until(lambda: self.speed > 0.8 and time.time() - self.now_s < 0.03, "motion")

    def follow(self, duration_s):
        """Record this much more of the controller's time."""
        self._graph.until(lambda: self._states, "the controller")
        end_s = self.now_s + duration_s
        self._graph.until(lambda: self.now_s >= end_s, "the controller's clock")

    def reference(self):
        """Stamps [ns], then (samples, joints) of position, velocity and acceleration."""
        states = [self.state(index) for index in range(len(self._states))]
        points = [state.reference for state in states]
        rest = [0.0] * len(states[0].joint_names)
        values = [[p.positions, p.velocities or rest, p.accelerations or rest] for p in points]
        stamps_ns = np.array([nanoseconds(state.header.stamp) for state in states])
        return stamps_ns, *np.array(values).swapaxes(0, 1)
