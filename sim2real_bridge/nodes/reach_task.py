"""reach_task: plays the operator and the camera for a simulated or mock robot.

It publishes goals, arms the relay once, and scores the result. Never run it on hardware.
"""

import time
from array import array
from pathlib import Path
from typing import Any

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from geometry_msgs.msg import PointStamped, PoseStamped
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_srvs.srv import SetBool, Trigger

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import to_s
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.msg import LatencyBudget, RelayStatus
from sim2real_bridge.nodes import base, messages, own_messages
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.sim.loop import CAMERA_PERIOD_NS
from sim2real_bridge.sim.report import compare_with_raw
from sim2real_bridge.sim.rollout import Rollout, summary_table
from sim2real_bridge.sim.task import ReachTask

ARMING_PATIENCE_S = 60.0
GOAL_TYPES = {"point": PointStamped, "pose": PoseStamped, "image": Image}


class ReachTaskNode(base.BridgeNode):
    def __init__(self) -> None:
        super().__init__("reach_task")
        deployment = self.deployment
        if deployment.parameters.task is None:
            raise FileError(deployment.origin, "task", "missing. Describe the goals to reach.")
        if deployment.is_compliant:
            problem = "reach_task scores stiff joints only. Use `sim2real run`."
            raise FileError(deployment.origin, "robot.drive", problem)
        self._task = ReachTask(deployment)
        source, goals = self._task.settings.source, self._task.settings.goals
        self._rollout = Rollout(deployment.limits, goals, self._task.scores)
        self._source = deployment.contract.sources[source]
        goal_type = GOAL_TYPES[self._source.type]
        self._goals = self.create_publisher(goal_type, deployment.topic(source), 1)
        if self._source.intrinsics:
            self._infos = self.create_publisher(CameraInfo, deployment.camera_info_topic(source), 1)
        # Only a lone trajectory controller shows the whole command; otherwise the joints must do.
        sink, *others = deployment.sinks
        self._sees_command, qos = (
            not (others or sink.is_sampled),
            base.best_effort(100 if goals else 1),
        )
        self._states = (
            self.inbox(JointTrajectoryControllerState, f"{sink.controller}/controller_state", qos)
            if self._sees_command
            else self.inbox(JointState, deployment.topic(JOINT_STATES), qos)
        )
        # A real clock's stamps are too uneven to take derivatives by.
        self._compares = self._sees_command and self.on_sim_time
        self._arm = self.create_client(Trigger, base.ARM_SERVICE)
        self._stop = self.create_client(Trigger, base.STOP_SERVICE)
        self._label = self.create_client(SetBool, base.LABEL_SERVICE)
        self._labelling: Any = None
        self._awaits_recorder = bool(deployment.parameters.record.folder)
        self._arming: Any = None
        self._blockers = ["trajectory_relay has not reported."]
        self._give_up_s = time.monotonic() + ARMING_PATIENCE_S
        self.create_subscription(RelayStatus, base.STATUS_TOPIC, self._on_status, base.latched(1))
        self._latency = self.inbox(LatencyBudget, base.LATENCY_TOPIC, base.latched(1))
        self.create_timer(to_s(CAMERA_PERIOD_NS), self._step)
        self.create_steady_timer(1.0, self._check_patience)

    def wind_down(self) -> bool:
        return self._labelling is None or bool(self._labelling.done())

    def _step(self) -> None:
        scored = len(self._task.scores)
        for state in self._states.messages():
            self._observe(state)
        self._publish_goal()
        for number, score in enumerate(self._task.scores[scored:], start=scored + 1):
            verdict = "held" if score.held else "missed"
            self.get_logger().info(
                f"Goal {number} {verdict}, within {1000 * score.error_m:.1f} mm."
            )
        if self._task.finished:
            self._finish()

    def _publish_goal(self) -> None:
        reading, goal = self._task.reading(self.now_ns()), GOAL_TYPES[self._source.type]()
        goal.header.frame_id = reading.frame
        goal.header.stamp = messages.time_message(reading.stamp_ns)
        if lens := self._source.intrinsics:
            goal.width, goal.height, goal.step = lens.width, lens.height, 3 * lens.width
            goal.encoding, goal.data = "rgb8", array("B", reading.payload.rgb.tobytes())
            k = [lens.fx, 0.0, lens.cx, 0.0, lens.fy, lens.cy, 0.0, 0.0, 1.0]
            self._infos.publish(
                CameraInfo(header=goal.header, width=lens.width, height=lens.height, k=k)
            )
        elif self._source.type == "point":
            messages.fill(goal.point, reading.parts["position"])
        else:
            messages.fill(goal.pose.position, reading.parts["position"])
            messages.fill(goal.pose.orientation, reading.parts["orientation"])
        self._goals.publish(goal)

    def _observe(self, state: Any) -> None:
        if self._sees_command:
            names, feedback = state.joint_names, state.feedback
            arrays = (state.reference.positions, feedback.positions, feedback.velocities)
        else:
            names, arrays = state.name, (state.position, state.position, state.velocity)
        order = [names.index(joint) for joint in self.deployment.joints]
        if not all(arrays):
            return
        reference, position, velocity = np.array(arrays)[:, order]
        stamp_ns = nanoseconds(state.header.stamp)
        error_m = self._task.observe(stamp_ns, position, velocity)
        if self._compares and self._rollout.goals and self._task.start_ns is not None:
            self._rollout.record(stamp_ns, reference, error_m)

    def _on_status(self, status: RelayStatus) -> None:
        self._blockers = list(status.blockers)
        self._rollout.interventions, self._rollout.underruns = (
            status.interventions,
            status.underruns,
        )
        if self._task.start_ns is None:
            if status.state == RelayStatus.RUNNING or status.cause:
                self._task.start_ns = nanoseconds(status.stamp)
            elif not status.blockers and self._may_ask_to_arm():
                self._arming = self._arm.call_async(Trigger.Request())
        elif status.cause and status.state != RelayStatus.BRAKING and self._rollout.goals:
            self._rollout.fault = status.reason
            self._finish()

    def _may_ask_to_arm(self) -> bool:
        """Only until it has worked once: after a stop, nothing resumes by itself."""
        if self._awaits_recorder and not self.count_subscribers(
            self.resolve_topic_name(base.OBSERVATION_TOPIC)
        ):
            return False
        if self._arming is None:
            return bool(self._arm.service_is_ready())
        return bool(self._arming.done() and not self._arming.result().success)

    def _check_patience(self) -> None:
        if (
            self._task.start_ns is None
            and self._rollout.goals
            and time.monotonic() > self._give_up_s
        ):
            self._rollout.fault = f"Arming was refused. {' '.join(self._blockers)}"
            self._finish()

    def _finish(self) -> None:
        if self.exit_status is not None:
            return
        self._stop.call_async(Trigger.Request())
        if budget := self._latency.newest():
            self._rollout.latency, self._rollout.prediction = (
                own_messages.read_latency(budget),
                budget.prediction,
            )
        plot = Path(self._task.settings.plot).absolute() if self._task.settings.plot else None
        self.exit_status = 0 if self._rollout.summary()["success"] else 1
        if self._label.service_is_ready():
            self._labelling = self._label.call_async(SetBool.Request(data=not self.exit_status))
        if not self._compares:
            summary = self._rollout.summary()
            print(
                f"{summary['held']} of {summary['of']} goals held. {self._rollout.fault}",
                flush=True,
            )
            return
        try:
            report = summary_table(compare_with_raw(self.deployment, self._rollout, plot))
        except FileError as error:
            report, plot, self.exit_status = str(error), None, 1
        print(report + (f"\nPlot: {plot}" if plot else ""), flush=True)
