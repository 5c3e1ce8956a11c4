"""Owns the policy's tick: predicts, builds and watches each observation."""

from dataclasses import dataclass, replace

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, Tensors, to_ns
from sim2real_bridge.contract.terms import Phase
from sim2real_bridge.frames.transform import TransformTree
from sim2real_bridge.motion.chunk import MAX_DURATION_NS, MAX_STEP_NS, TRIAL_EPOCH, ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.freshness import Stall
from sim2real_bridge.observation.inputs import InputBuilder, TermValue
from sim2real_bridge.observation.latency import LatencyBudget
from sim2real_bridge.observation.moment import NO_MEMORY, Memory, Moment
from sim2real_bridge.observation.sensors import Sensors
from sim2real_bridge.pipeline.foresight import Foresight
from sim2real_bridge.pipeline.requests import Requests
from sim2real_bridge.pipeline.stiff_foresight import StiffForesight
from sim2real_bridge.policy.actions import action_map
from sim2real_bridge.safety.events import Cause
from sim2real_bridge.safety.excursions import Excursions, Finding
from sim2real_bridge.safety.input_monitor import InputMonitor
from sim2real_bridge.safety.source_monitor import SourceMonitor, joint_findings
from sim2real_bridge.safety.tilt import Tilt

__all__ = ["TRIAL_EPOCH", "Normalizer", "Observation"]

MAX_LEAD_S = 0.15  # of a target that is summed from rates, over the command, at full speed


@dataclass(frozen=True)
class Observation:
    epoch: int
    tick: int
    stamp_ns: int  # when the first row of its action is due
    inputs: Tensors
    position: Array  # of the commanded joints, and what relative actions count from
    last_target: Array  # what incremental actions count from
    emulated: bool = False
    step_ns: int = 0  # between its action's rows, if that is not the contract's period


def _make_foresight(deployment: Deployment, latency: LatencyBudget) -> Foresight:
    if not deployment.is_compliant:
        return StiffForesight(deployment, latency)
    # MuJoCo is slow to import.
    from sim2real_bridge.pipeline.compliant_foresight import CompliantForesight

    return CompliantForesight(deployment, latency)


class Normalizer:
    def __init__(self, deployment: Deployment, tree: TransformTree, watched: bool = True) -> None:
        """Unless it is `watched`, no excursion is looked for."""
        contract, parameters = deployment.contract, deployment.parameters
        self.sensors, self.latency = Sensors(deployment), LatencyBudget(parameters.latency)
        self.foresight = _make_foresight(deployment, self.latency)
        self.requests = Requests(deployment, self.latency)
        self.problems = ["The first observation has not been made yet."]
        self.cause = Cause.OBSERVATION  # of those problems
        self.warnings: list[str] = []
        self.findings: list[Finding] = []  # of the last tick
        self.values: dict[str, list[TermValue]] = {}
        self._deployment, self._tree, self._watched = deployment, tree, watched
        self._count, self._period_ns = len(contract.joints), contract.period_ns
        self._width = len(contract.action_labels)
        self._inputs, self._actions = InputBuilder(deployment), action_map(deployment)
        self._input_monitor, self._tilt = InputMonitor(deployment), Tilt(deployment)
        self._source_monitors = {
            name: SourceMonitor(deployment, name, buffer)
            for name, buffer in self.sensors.sources.items()
        }
        self._excursions = Excursions(to_ns(parameters.guards.max_excursion_s), self._period_ns)
        self._relay_timeout_ns = to_ns(parameters.guards.node_timeout_s)
        self._stall = Stall(contract.period_ns)
        self._lockstep = contract.has_memory or self.foresight.emulates
        self._sums_rates = contract.action.quantity != "position" and not self.foresight.emulates
        self._keeps_time = any(t.history or isinstance(t, Phase) for t in contract.terms)
        self._reply: ActionChunk | None = None
        self._now_ns = 0
        self.begin(TRIAL_EPOCH)

    def tune(self, deployment: Deployment) -> None:
        parameters, guards = deployment.parameters, deployment.parameters.guards
        if guards.max_sigmas != self._deployment.parameters.guards.max_sigmas:
            self._input_monitor = InputMonitor(deployment)
        self._deployment, self._tilt = deployment, Tilt(deployment)
        self._excursions.max_ns = to_ns(guards.max_excursion_s)
        self.requests.wanted_gap_ns = to_ns(parameters.runner.request_period_s)
        self.latency.actuator.prior_s = parameters.latency.actuator_s
        self.foresight.tune(deployment)

    @property
    def waits_for_reply(self) -> bool:
        """Whether one must be handed over as it comes. Otherwise, before the next tick will do."""
        return self._put_off or self.foresight.emulates

    @property
    def overdue(self) -> bool:
        """A tick was put off for a reply that has now come: step at once."""
        return self._put_off and not self.requests.in_flight

    def ticks_until(self, epoch: int, tick: int) -> int | None:
        """None unless that is the current arming, and the policy counts every period."""
        counts = self._keeps_time and self._epoch == epoch != TRIAL_EPOCH
        return tick - self._tick if counts else None

    def begin(self, epoch: int) -> None:
        """Forget the policy's past. Except in the trial epoch, each tick follows on the last."""
        self._epoch, self._tick, self._put_off, self._reply = epoch, 0, False, None
        self._heard_ns: int | None = None  # from the relay
        self._next_tick_ns = 0
        self.foresight.reset()
        self.requests.ask_soon()  # a request that is still open keeps the runner busy all the same
        self._excursions.clear()

    def on_commands(
        self, epoch: int, command: Spline | Setpoints | None, now_ns: int, speed_scale: float = 1.0
    ) -> None:
        """The relay says what it sends, all the while that it is armed. In shadow that is None."""
        if epoch == TRIAL_EPOCH or not (command is None or self.foresight.accepts(command)):
            return
        if epoch != self._epoch:
            self.begin(epoch)
        if command is not None:
            self.foresight.on_commands(command)
            self.foresight.speed_scale = speed_scale if 0 < speed_scale < 1 else 1.0
        self._heard_ns = now_ns

    def on_action(self, action: ActionChunk, now_ns: int) -> ActionChunk | None:
        """Take the policy's reply. Under emulation, returns the motion for the relay."""
        if action.problem(self._deployment.joints) or action.raw.shape != (self._width,):
            return None
        current = action.epoch == self._epoch != TRIAL_EPOCH
        if not (self.requests.note_reply(action, now_ns, current) and current):
            return None
        self._reply = action
        return self.foresight.on_action(action, now_ns)

    def step(self, now_ns: int) -> Observation | None:
        """Call at the policy's rate. Updates `problems` and `warnings`."""
        if now_ns < self._now_ns:
            self.sensors.clear()
            self.requests.reset()
        relay_is_silent = now_ns - (self._heard_ns or now_ns) > self._relay_timeout_ns
        if now_ns < self._now_ns or relay_is_silent:
            self.begin(TRIAL_EPOCH)
        self._now_ns, self._put_off = now_ns, False
        recovering = self._stall.just_ended(now_ns)
        try:
            return self._observe(now_ns)
        except SensorError as error:
            self.problems, self.findings = self.problems if recovering else [str(error)], []
            self.cause = Cause.OBSERVATION
            return None

    def _observe(self, now_ns: int) -> Observation | None:
        joints, aligned_ns = self.sensors.align(now_ns)
        self.foresight.watch(joints)
        if now_ns < self._next_tick_ns:
            return None
        armed, requests = self._epoch != TRIAL_EPOCH, self.requests
        lockstep = armed and self._lockstep
        asks = not requests.in_flight if lockstep and self._tick else requests.is_due(now_ns)
        # History and phase need every tick, asked or not; so do the checks before arming.
        only_on_request = lockstep or (armed and not self._keeps_time)
        self._put_off = only_on_request and requests.in_flight
        if (only_on_request and not asks) or self.foresight.must_wait(now_ns, self._tick):
            return None
        position, stamp_ns = joints.position[: self._count], aligned_ns or now_ns
        sent = self.foresight.sent(now_ns)
        shown = moment = Moment(now_ns, aligned_ns, joints, NO_MEMORY, self.sensors, self._tree)
        step_ns = self._period_ns
        if sent is not None:
            shown, stamp_ns = self.foresight.expect(moment, self._tick)
            position = shown.joints.position[: self._count]
            shown, step_ns = self._in_slow_motion(shown, now_ns)
        shown = replace(shown, memory=self._memory(position, sent, stamp_ns))
        self.values = self._inputs.read(shown)
        self._watch(moment, armed)
        if armed and self.problems:
            return None
        inputs, tick = self._inputs.advance(self.values, first=self._tick == 0), self._tick
        self._tick += armed
        if not asks:
            return None
        self.latency.sensor_age.add(now_ns - moment.oldest_ns())
        requests.note_request(self._epoch, tick, stamp_ns, now_ns)
        emulated = self.foresight.emulates and sent is not None
        return Observation(
            self._epoch,
            tick,
            stamp_ns,
            inputs,
            position,
            shown.memory.last_target,
            emulated,
            step_ns,
        )

    def _in_slow_motion(self, moment: Moment, now_ns: int) -> tuple[Moment, int]:
        """The policy ticks less often and sees faster joints, so to it nothing has changed."""
        period_ns, joints = self._period_ns, moment.joints
        if self.foresight.speed_scale == 1 or self.foresight.emulates:
            return moment, period_ns
        longest_ns = min(
            MAX_STEP_NS, MAX_DURATION_NS // (self._deployment.contract.action.horizon + 1)
        )
        step_ns = max(min(round(period_ns / self.foresight.speed_scale), longest_ns), period_ns)
        # On average exact, though it is only asked once a period.
        self._next_tick_ns = max(self._next_tick_ns, now_ns - 3 * period_ns // 2) + step_ns
        velocity = joints.velocity[: self._count] * step_ns / period_ns
        return replace(
            moment, joints=joints.with_commanded(joints.position[: self._count], velocity)
        ), step_ns

    def _watch(self, moment: Moment, armed: bool) -> None:
        if not self._watched:
            self.problems = []
            return
        measured = moment.joints.position[: self._count]
        self.findings = list(joint_findings(self._deployment, measured))
        for name, monitor in self._source_monitors.items():
            self.findings += monitor.findings(moment.read(name), measured)
        self.findings += self._input_monitor.findings(self.values)
        self.problems, self.warnings = self._excursions.judge(self.findings, moment.now_ns, armed)
        self.cause = Cause.OBSERVATION
        for finding in self._tilt.findings(moment):  # no time can be allowed for this
            self.findings.append(finding)
            self.problems, self.cause = [finding.text, *self.problems], Cause.TILT

    def _memory(self, position: Array, sent: Array | None, stamp_ns: int) -> Memory:
        reply, limits = self._reply, self._deployment.limits
        target = position if sent is None else self.foresight.planned(stamp_ns, sent)
        if reply and len(reply.positions) == 1:  # of a chunk, many rows may have run since
            # An incremental target must not wind up beyond what the robot can reach.
            target = np.clip(reply.positions[0], limits.min_position, limits.max_position)
            if sent is not None and self._sums_rates:
                lead = MAX_LEAD_S * self.foresight.speed_scale * limits.velocity
                target = np.clip(target, sent - lead, sent + lead)

        def prefix(rows: int) -> Array:
            plan, first = (
                (reply.positions, round((stamp_ns - reply.stamp_ns) / reply.step_ns))
                if reply
                else (target[None], 0)
            )
            chosen = range(first, first + rows + self._actions.extra_rows)
            return self._actions.raw(plan.take(chosen, axis=0, mode="clip"), position, target)

        raw = reply.raw if reply else np.zeros(self._width)
        late_rows = self.requests.late_rows(stamp_ns, self._now_ns) if reply else 0
        return Memory(self._tick, raw, target, target if sent is None else sent, prefix, late_rows)
