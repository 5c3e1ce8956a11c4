"""trajectory_relay: the only node that commands the robot."""

import time
from dataclasses import asdict
from functools import lru_cache, partial

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger

from sim2real_bridge import msg
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.nodes import base, messages, own_messages, realtime
from sim2real_bridge.nodes.parameters import LiveParameters
from sim2real_bridge.nodes.relay_inputs import TemperatureFeed, listen_to_switches
from sim2real_bridge.nodes.relay_outputs import SetpointOutput, StiffOutputs
from sim2real_bridge.nodes.reporting import Diagnostics, ProblemLog
from sim2real_bridge.nodes.sources import JointFeed
from sim2real_bridge.safety.events import Stage
from sim2real_bridge.safety.supervisor import State

STATUS_PERIOD_S = 0.1
FROZEN_S, BACKLOG_S = 2.5 * STATUS_PERIOD_S, 0.1
# For each stage: the service that starts it, and its answer.
STAGES = {
    Stage.SHADOW: ("trajectory_relay/shadow", "In shadow: nothing is sent."),
    Stage.START_POSE: ("trajectory_relay/move_to_start", "Moving to the start pose."),
    Stage.REDUCED: ("trajectory_relay/arm_reduced", "Armed at reduced speed."),
    Stage.FULL: (base.ARM_SERVICE, "Armed."),
}


class TrajectoryRelayNode(base.BridgeNode):
    OWNS_TUNING = True

    def __init__(self) -> None:
        super().__init__("trajectory_relay")
        deployment, self._looked_s = self.deployment, time.monotonic()
        self._in_flight = self.create_publisher(
            msg.CommandsInFlight, base.COMMANDS_TOPIC, base.best_effort(1)
        )
        self._output: SetpointOutput | StiffOutputs = (
            SetpointOutput(self) if deployment.is_compliant else StiffOutputs(self, self._in_flight)
        )
        self._relay = self._output.relay
        self._joints = JointFeed(self, self._relay.robot.joints)
        self._temperatures = TemperatureFeed(self, self._relay)
        listen_to_switches(self, self._relay)
        self._shadow = self.create_publisher(JointState, base.SHADOW_TOPIC, 1)
        self._status = self.create_publisher(msg.RelayStatus, base.STATUS_TOPIC, base.latched(1))
        self._tuning = self.create_publisher(msg.Tuning, base.TUNING_TOPIC, base.latched(1))
        self._tuning.publish(msg.Tuning())  # undoes what an earlier relay had set
        LiveParameters(self, deployment, self._tune)
        self._diagnostics, self._log = Diagnostics(self), ProblemLog(self, "Cannot be armed: ")
        self._steps_s: list[float] = []
        self._reported, self._leaving = (State.IDLE, Stage.FULL), False
        self.create_subscription(
            msg.ActionChunk, base.CHUNK_TOPIC, self._on_chunk, base.best_effort(8)
        )
        # Verdicts are repeated. A reliable stream would hold them all back behind one lost packet.
        self._verdicts = self.inbox(msg.Verdict, base.VERDICT_TOPIC, base.best_effort(30))
        self._read_verdict = lru_cache(maxsize=16)(self._verdicts.decode)  # most are repeats
        for stage, (service, _) in STAGES.items():
            self.create_service(Trigger, service, partial(self._on_arm, stage))
        self.create_service(Trigger, base.STOP_SERVICE, self._on_stop)
        self._recorder = None  # it offers this service once it hears all of us
        if deployment.parameters.record.folder:
            self._recorder = self.create_client(SetBool, base.LABEL_SERVICE)
        self._timer = self.create_timer(
            1 / deployment.parameters.motion.rate_hz, lambda: self._step(False)
        )
        self.create_steady_timer(STATUS_PERIOD_S, self._housekeep)
        if advice := realtime.claim_processor(deployment, self.on_sim_time):
            self.get_logger().warning(advice)

    def now_ns(self) -> int:
        """After a freeze, /clock's backlog would pass for time in which the relay had run."""
        if self.on_sim_time:
            if time.monotonic() - self._looked_s > FROZEN_S:
                time.sleep(BACKLOG_S)
            self._looked_s = time.monotonic()
        return super().now_ns()

    def wind_down(self) -> bool:
        self._leaving = True
        self._relay.stop()
        # A trajectory controller has its brake already.
        fed = self.deployment.is_compliant or any(sink.is_sampled for sink in self.deployment.sinks)
        return not (fed and self._relay.supervisor.commands)

    def _read_robot(self) -> None:
        self._joints.update()
        self._output.read()
        for said in map(self._read_verdict, self._verdicts.take()):
            self._relay.on_verdict(
                said.node, said.problems, self.now_ns(), said.warnings, said.cause
            )

    def _on_chunk(self, message: msg.ActionChunk) -> None:
        if self._relay.on_chunk(own_messages.read_chunk(message), self.now_ns()):
            self._step(True)

    def _step(self, for_chunk: bool) -> None:
        relay, supervisor = self._relay, self._relay.supervisor
        if not relay.is_due(self.now_ns(), for_chunk):
            return
        started_s = time.perf_counter()
        self._read_robot()
        self._output.step(now_ns := self.now_ns(), for_chunk)
        self._steps_s.append(time.perf_counter() - started_s)
        if relay.shadowed is not None:
            self._in_flight.publish(msg.CommandsInFlight(epoch=supervisor.epoch))
            state = JointState(
                name=self.deployment.joints, position=messages.doubles(relay.shadowed)
            )
            state.header.stamp = messages.time_message(now_ns)
            self._shadow.publish(state)
        if (supervisor.state, supervisor.stage) != self._reported:
            self._report()

    def _on_arm(
        self, stage: Stage, _: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        if self._leaving:
            response.message = "The relay is shutting down."
            return response
        if unheard := self._missing_recorder():
            response.message = " ".join(self.missing_clock() or self._relay.blockers or unheard)
            return response
        self._look_around()
        self._read_robot()
        next_step_ns = self.get_clock().now().nanoseconds + self._timer.time_until_next_call()
        response.success = self._relay.arm(self.now_ns(), next_step_ns, stage)
        response.message = (
            " ".join(self.missing_clock() or self._relay.blockers) or STAGES[stage][1]
        )
        self._report()
        return response

    def _missing_recorder(self) -> list[str]:
        """A run that is to be recorded must not begin unheard."""
        if self._relay.running or not self._recorder or self._recorder.service_is_ready():
            return []
        return ["The recorder is not listening yet. Wait, start it, or leave record.folder empty."]

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = True
        response.message = "Braking." if self._relay.running else "It was not running."
        self._relay.stop()
        return response

    def _tune(self, deployment: Deployment, changes: dict[str, float]) -> None:
        self._relay.require_tunable(deployment)
        self._relay.tune(deployment)
        self._tuning.publish(
            msg.Tuning(names=list(changes), values=list(map(float, changes.values())))
        )

    def _look_around(self) -> None:
        """What the relay cannot see by itself."""
        own_name, others = self.get_fully_qualified_name(), []
        for topic in self.deployment.command_topics:
            if self.count_publishers(self.resolve_topic_name(topic)) > 1:
                names = self.publisher_names(topic)
                if own_name in names:
                    names.remove(own_name)
                others += names
        self._relay.other_commanders, self._relay.output_problems = others, self._output.problems()
        self._temperatures.update()

    def _housekeep(self) -> None:
        self._look_around()
        self._report()
        realtime.collect_garbage(self._relay.supervisor.commands)

    def _report(self) -> None:
        relay, supervisor, now_ns = self._relay, self._relay.supervisor, self.now_ns()
        acting = relay.running and supervisor.stage in (Stage.REDUCED, Stage.FULL)
        blockers = [] if acting else self.missing_clock() or relay.blockers
        blockers = blockers or self._missing_recorder()
        warnings, counts = relay.warnings(now_ns), asdict(relay.counts)
        state, cause = supervisor.state.value, supervisor.cause.value if supervisor.cause else ""
        values = {"state": state, "stage": supervisor.stage.value, "cause": cause, **counts}
        self._status.publish(
            msg.RelayStatus(
                stamp=messages.time_message(now_ns),
                message=supervisor.message,
                reason=supervisor.reason,
                blockers=blockers,
                warnings=warnings,
                speed_scale=relay.speed_scale,
                epoch=supervisor.epoch,
                step_s=self._steps_s,
                **values,
            )
        )
        blockers, self._steps_s = [] if relay.running else blockers, []
        level = DiagnosticStatus.WARN if blockers or warnings else DiagnosticStatus.OK
        text = " ".join(filter(None, [f"{state}:", supervisor.reason, *warnings, *blockers]))
        self._diagnostics.update(
            DiagnosticStatus.ERROR if supervisor.faulted else level, text.strip(":"), values
        )
        self._log.update(blockers)
        if (supervisor.state, supervisor.stage) != self._reported:
            self._reported = (supervisor.state, supervisor.stage)
            if supervisor.faulted:
                self.get_logger().error(f"{state}: {supervisor.message} {supervisor.reason}")
            else:
                started = STAGES[supervisor.stage][1].lower()
                self.get_logger().info(f"{state}: {supervisor.reason or started}")
