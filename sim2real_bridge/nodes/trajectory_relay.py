"""trajectory_relay: the only node that commands the robot."""

from dataclasses import asdict

from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Trigger

from sim2real_bridge import msg
from sim2real_bridge.nodes import base, messages, own_messages
from sim2real_bridge.nodes.relay_outputs import SetpointOutput, TrajectoryOutput
from sim2real_bridge.nodes.reporting import Diagnostics, ProblemLog
from sim2real_bridge.nodes.sources import JointFeed
from sim2real_bridge.safety.supervisor import Cause, State

STATUS_PERIOD_S = 0.1


class TrajectoryRelayNode(base.BridgeNode):
    def __init__(self) -> None:
        super().__init__("trajectory_relay")
        compliant = self.deployment.is_compliant
        self._output: SetpointOutput | TrajectoryOutput = (
            SetpointOutput if compliant else TrajectoryOutput
        )(self)
        self._relay = self._output.relay
        self._joints = JointFeed(self, self._relay.robot.joints)
        self._chunks = None
        if compliant:  # nothing is committed ahead, so each action goes out as it comes
            self.create_subscription(
                msg.ActionChunk,
                base.CHUNK_TOPIC,
                lambda chunk: self._step(chunk),
                base.best_effort(8),
            )
        else:
            self._chunks = self.inbox(msg.ActionChunk, base.CHUNK_TOPIC, base.best_effort(8))
        self._status = self.create_publisher(msg.RelayStatus, base.STATUS_TOPIC, base.latched(1))
        self._diagnostics, self._log = Diagnostics(self), ProblemLog(self, "Cannot be armed: ")
        self._reported_state = State.IDLE
        # Verdicts are repeated. A reliable stream would hold them all back behind one lost packet.
        self.create_subscription(
            msg.Verdict, base.VERDICT_TOPIC, self._on_verdict, base.best_effort(30)
        )
        self.create_service(Trigger, base.ARM_SERVICE, self._on_arm)
        self.create_service(Trigger, base.STOP_SERVICE, self._on_stop)
        self._timer = self.create_timer(
            1 / self.deployment.parameters.motion.rate_hz, lambda: self._step()
        )
        self.create_steady_timer(STATUS_PERIOD_S, self._report)

    def _read_robot(self) -> None:
        self._joints.update()
        self._output.read()

    def _step(self, *arrived: msg.ActionChunk) -> None:
        relay = self._relay
        self._read_robot()
        chunks, now_ns = self._chunks.messages() if self._chunks else arrived, self.now_ns()
        for chunk in chunks:
            relay.on_chunk(own_messages.read_chunk(chunk), now_ns)
        self._output.step(now_ns)
        if relay.supervisor.state is not self._reported_state:
            self._report()

    def _on_verdict(self, verdict: msg.Verdict) -> None:
        self._relay.on_verdict(
            verdict.node, list(verdict.problems), self.now_ns(), verdict.warnings
        )

    def _on_arm(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._find_other_commanders()
        self._read_robot()
        next_step_ns = self.get_clock().now().nanoseconds + self._timer.time_until_next_call()
        response.success = self._relay.arm(self.now_ns(), next_step_ns)
        response.message = " ".join(self.missing_clock() or self._relay.blockers) or "Armed."
        self._report()
        return response

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = True
        response.message = "Braking." if self._relay.running else "It was not running."
        self._relay.stop()
        return response

    def _find_other_commanders(self) -> None:
        names = self.publisher_names(self._output.publisher.topic_name)
        if (own_name := self.get_fully_qualified_name()) in names:
            names.remove(own_name)
        self._relay.other_commanders = names

    def _report(self) -> None:
        relay, supervisor, now_ns = self._relay, self._relay.supervisor, self.now_ns()
        if not relay.running:
            self._find_other_commanders()
        blockers = [] if relay.running else self.missing_clock() or relay.blockers
        warnings, counts = relay.warnings(now_ns), asdict(relay.counts)
        state, cause = supervisor.state.value, supervisor.cause.value if supervisor.cause else ""
        self._status.publish(
            msg.RelayStatus(
                stamp=messages.time_message(now_ns),
                state=state,
                cause=cause,
                reason=supervisor.reason,
                blockers=blockers,
                warnings=warnings,
                epoch=supervisor.epoch,
                **counts,
            )
        )
        faulted = supervisor.cause not in (None, Cause.REQUESTED)
        level = DiagnosticStatus.WARN if blockers or warnings else DiagnosticStatus.OK
        text = " ".join(filter(None, [f"{state}:", supervisor.reason, *warnings, *blockers]))
        values = {"state": state, "cause": cause, **counts}
        self._diagnostics.update(
            DiagnosticStatus.ERROR if faulted else level, text.strip(":"), values
        )
        self._log.update(blockers)
        if supervisor.state is not self._reported_state:
            self._reported_state = supervisor.state
            if faulted:
                self.get_logger().error(f"{state}: {supervisor.reason}")
            else:
                self.get_logger().info(f"{state}: {supervisor.reason or 'armed.'}")
