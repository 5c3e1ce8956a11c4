"""Owns the policy's tick: builds and watches each observation, and runs the emulated servo."""

from dataclasses import dataclass, replace

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.policy import MAX_CHUNK_ROWS
from sim2real_bridge.contract.quantities import Array, Tensors, to_ns, wrap
from sim2real_bridge.frames.transform import TransformTree
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.freshness import Stall
from sim2real_bridge.observation.inputs import InputBuilder, TermValue
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.observation.moment import Memory, Moment
from sim2real_bridge.observation.sensors import Sensors
from sim2real_bridge.safety.excursions import Excursions, Finding
from sim2real_bridge.safety.input_monitor import InputMonitor
from sim2real_bridge.safety.source_monitor import SourceMonitor, joint_findings

TRIAL_EPOCH = 0  # while disarmed: the policy is run, and its action is thrown away


@dataclass(frozen=True)
class Observation:
    epoch: int
    tick: int
    stamp_ns: int
    inputs: Tensors
    position: Array  # of the commanded joints, and what relative actions count from
    last_target: Array  # what incremental actions count from
    emulated: bool = False


class Normalizer:
    def __init__(self, deployment: Deployment, tree: TransformTree, watched: bool = True) -> None:
        """Unless it is `watched`, no excursion is looked for."""
        self._watched = watched
        contract, parameters = deployment.contract, deployment.parameters
        self.sensors = Sensors(deployment)
        self.problems = ["The first observation has not been made yet."]
        self.warnings: list[str] = []
        self.findings: list[Finding] = []  # of the last tick
        self.values: dict[str, list[TermValue]] = {}
        self._deployment, self._tree, self._count = deployment, tree, len(contract.joints)
        self._inputs, self._input_monitor = InputBuilder(deployment), InputMonitor(deployment)
        self._source_monitors = {
            name: SourceMonitor(deployment, name, buffer)
            for name, buffer in self.sensors.sources.items()
        }
        self._excursions = Excursions(to_ns(parameters.guards.max_excursion_s), contract.period_ns)
        self._commit_ns = to_ns(parameters.motion.commit_s)
        self._relay_timeout_ns = to_ns(parameters.guards.node_timeout_s)
        self._stall = Stall(contract.period_ns)
        self._emulator = None
        if deployment.emulates_servo:
            # MuJoCo is slow to import, and only this needs it.
            from sim2real_bridge.dynamics.servo_emulation import ServoEmulator

            self._emulator = ServoEmulator(deployment)
        self.lockstep = contract.has_memory or self._emulator is not None
        self._command: Spline | None = None
        self._awaited_tick: int | None = None
        self._reply: ActionChunk | None = None
        self._now_ns = self._heard_ns = 0
        self.begin(TRIAL_EPOCH)

    @property
    def overdue(self) -> bool:
        """A tick was put off for a reply that has now come: step at once."""
        return self._put_off and self._awaited_tick is None

    def begin(self, epoch: int) -> None:
        """Forget the policy's past. Except in the trial epoch, each tick follows on the last."""
        self._epoch, self._tick, self._put_off = epoch, 0, False
        self._awaited_tick = self._reply = self._command = None
        self._excursions.clear()

    def on_commands(self, epoch: int, command: Spline, now_ns: int) -> None:
        """The relay says this on every step while it is armed."""
        if (
            command.points.shape[1:] != (self._count,)
            or min(len(command.points), command.step_ns) < 1
        ):
            return
        if epoch != self._epoch:
            self.begin(epoch)
        self._command, self._heard_ns = command, now_ns

    def on_action(self, action: ActionChunk, now_ns: int) -> ActionChunk | None:
        """Take the policy's reply. Under emulation, returns the motion for the relay."""
        if (action.epoch, action.tick) != (self._epoch, self._awaited_tick):
            return None
        if action.problem(self._deployment.joints) or action.raw.shape != (self._count,):
            return None
        self._awaited_tick, self._reply = None, action
        if self._emulator is None or self._command is None:
            return None
        self._emulator.advance(action.positions[0], now_ns)
        path = self._emulator.schedule(now_ns, MAX_CHUNK_ROWS)
        return replace(action, stamp_ns=now_ns, positions=path, raw=np.zeros(0))

    def step(self, now_ns: int) -> Observation | None:
        """Call at the policy's rate. Updates `problems` and `warnings`."""
        if now_ns < self._now_ns:
            self.sensors.clear()
        if now_ns < self._now_ns or (
            self._command and now_ns - self._heard_ns > self._relay_timeout_ns
        ):
            self.begin(TRIAL_EPOCH)
        self._now_ns, self._put_off = now_ns, self.lockstep and self._awaited_tick is not None
        recovering = self._stall.just_ended(now_ns)
        try:
            return self._observe(now_ns)
        except SensorError as error:
            self.problems, self.findings = self.problems if recovering else [str(error)], []
            return None

    def _observe(self, now_ns: int) -> Observation | None:
        measured, aligned_ns = self.sensors.align(now_ns)
        command, armed = self._command, self._epoch != TRIAL_EPOCH
        waits_for_arm = (
            self._emulator
            and command
            and self._tick
            and not self._emulator.is_due(now_ns, command.sample(now_ns)[0])
        )
        if self._put_off or waits_for_arm:
            return None
        joints, stamp_ns = self._expected(measured, aligned_ns, now_ns)
        position = joints.position[: self._count]
        memory = self._memory(position, now_ns)
        moment = Moment(now_ns, aligned_ns, joints, memory, self.sensors, self._tree)
        self.values = self._inputs.read(moment)
        self._watch(moment, measured.position[: self._count], armed)
        if armed and self.problems:
            return None
        inputs = self._inputs.advance(self.values, first=self._tick == 0)
        emulated = self._emulator is not None and command is not None
        observation = Observation(
            self._epoch, self._tick, stamp_ns, inputs, position, memory.last_target, emulated
        )
        if armed:
            self._awaited_tick, self._tick = self._tick, self._tick + 1
        return observation

    def _watch(self, moment: Moment, measured: Array, armed: bool) -> None:
        if not self._watched:
            self.problems = []
            return
        self.findings = list(joint_findings(self._deployment, measured))
        for name, monitor in self._source_monitors.items():
            self.findings += monitor.findings(moment.read(name), measured)
        self.findings += self._input_monitor.findings(self.values)
        self.problems, self.warnings = self._excursions.judge(self.findings, moment.now_ns, armed)

    def _memory(self, position: Array, now_ns: int) -> Memory:
        reply, limits = self._reply, self._deployment.limits
        sent = self._command.sample(now_ns + self._commit_ns)[0] if self._command else position
        if reply is None:
            return Memory(self._tick, np.zeros(self._count), sent, sent)
        if len(reply.positions) > 1:  # many of its rows may have run since
            return Memory(self._tick, reply.raw, sent, sent)
        # An incremental target must not wind up beyond what the robot can reach.
        target = np.clip(reply.positions[0], limits.min_position, limits.max_position)
        return Memory(self._tick, reply.raw, target, sent if self._command else target)

    def _expected(
        self, measured: Joints, aligned_ns: int | None, now_ns: int
    ) -> tuple[Joints, int]:
        """The joints that the policy is shown, and the time that they stand for.

        That is when its action can first take effect, unless a camera fixes an earlier one.
        """
        command, count = self._command, self._count
        if command is None:
            return measured, aligned_ns or now_ns
        commanded = command.sample(measured.stamp_ns)[0]
        offset = wrap(measured.position[:count] - commanded, self._deployment.continuous)
        stamp_ns = now_ns + self._commit_ns
        position, velocity = command.sample(stamp_ns)
        if self._emulator:
            if self._tick == 0:
                self._emulator.reset(position, offset, now_ns)
            position, velocity = self._emulator.observe(offset)
        elif aligned_ns is None and self._deployment.parameters.robot.prediction != "none":
            # An offset in position lasts; one in velocity is over by then, and would feed back.
            position = position + offset
        else:
            position, velocity = commanded + offset, measured.velocity[:count]
            stamp_ns = aligned_ns or now_ns
        return replace(
            measured,
            position=np.append(position, measured.position[count:]),
            velocity=np.append(velocity, measured.velocity[count:]),
        ), stamp_ns
