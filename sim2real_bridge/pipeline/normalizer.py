"""Owns the policy's tick: builds each observation, and runs the emulated servo."""

from dataclasses import dataclass, replace

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.policy import MAX_CHUNK_ROWS
from sim2real_bridge.contract.quantities import Array, Tensors, to_ns
from sim2real_bridge.frames.transform import TransformTree
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.freshness import Stall
from sim2real_bridge.observation.inputs import InputBuilder
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.observation.sensors import Sensors
from sim2real_bridge.observation.terms import Moment
from sim2real_bridge.policy.actions import ActionMap

TRIAL_EPOCH = 0  # while disarmed: the policy is run, and its action is thrown away


@dataclass(frozen=True)
class Observation:
    epoch: int
    tick: int
    stamp_ns: int
    inputs: Tensors
    anchor: Array
    emulated: bool = False


class Normalizer:
    def __init__(self, deployment: Deployment, tree: TransformTree) -> None:
        self.sensors = Sensors(deployment)
        self.problems = ["The first observation has not been made yet."]
        self._contract, self._tree = deployment.contract, tree
        self._inputs, self._actions = InputBuilder(self._contract), ActionMap(self._contract)
        self._default = self._contract.default_pose()
        self._commit_ns = to_ns(deployment.parameters.motion.commit_s)
        self._relay_timeout_ns = to_ns(deployment.parameters.guards.node_timeout_s)
        self._stall = Stall(self._contract.period_ns)
        self._emulator = None
        if deployment.emulates_servo:
            # MuJoCo is slow to import, and only this needs it.
            from sim2real_bridge.dynamics.servo_emulation import ServoEmulator

            self._emulator = ServoEmulator(deployment)
        self.lockstep = self._contract.has_memory or self._emulator is not None
        self._command: Spline | None = None
        self._awaited_tick: int | None = None
        self._now_ns = self._heard_ns = 0
        self._begin(TRIAL_EPOCH)

    @property
    def overdue(self) -> bool:
        """A tick was put off for a reply that has now come: step at once."""
        return self._put_off and self._awaited_tick is None

    def on_commands(self, epoch: int, command: Spline, now_ns: int) -> None:
        """The relay says this on every step while it is armed."""
        if command.points.shape[1:] != self._default.shape or not len(command.points):
            return
        if epoch != self._epoch:
            self._begin(epoch)
        self._command, self._heard_ns = command, now_ns

    def on_action(self, action: ActionChunk, now_ns: int) -> ActionChunk | None:
        """Take the policy's reply. Under emulation, returns the motion for the relay."""
        if (action.epoch, action.tick) != (self._epoch, self._awaited_tick):
            return None
        if action.problem(self._contract.joints) or action.raw.shape != self._default.shape:
            return None
        self._awaited_tick, self._last_action = None, action.raw
        if self._emulator is None:
            return None
        self._emulator.advance(action.positions[0], now_ns)
        path = self._emulator.schedule(now_ns, MAX_CHUNK_ROWS)
        return replace(action, stamp_ns=now_ns, positions=path, raw=np.zeros(0))

    def step(self, now_ns: int) -> Observation | None:
        """Call at the policy's rate. Updates `problems`."""
        if now_ns < self._now_ns:
            self.sensors.clear()
            self._command = None
        self._now_ns, self._put_off = now_ns, self.lockstep and self._awaited_tick is not None
        if now_ns - self._heard_ns > self._relay_timeout_ns:
            self._command = None
        recovering = self._stall.just_ended(now_ns)
        try:
            observation = self._observe(now_ns)
        except SensorError as error:
            self.problems = self.problems if recovering else [str(error)]
            return None
        self.problems = []
        return observation

    def observe_as_is(self, joints: Joints, now_ns: int, last_action: Array) -> Observation:
        """The observation of `joints`, with nothing predicted. Raises SensorError."""
        moment = Moment(now_ns, joints, self._default, last_action, self.sensors, self._tree)
        anchor = self._actions.anchor(joints.position)
        return Observation(TRIAL_EPOCH, 0, now_ns, self._inputs.build(moment), anchor)

    def _begin(self, epoch: int) -> None:
        self._epoch, self._tick, self._put_off = epoch, 0, False
        self._awaited_tick = None
        self._last_action = np.zeros_like(self._default)

    def _observe(self, now_ns: int) -> Observation | None:
        measured = self.sensors.joints.read(now_ns)
        if self._command is None:
            return self.observe_as_is(self._at_rest(measured), now_ns, 0 * self._default)
        if self._put_off or (
            self._emulator
            and self._tick
            and not self._emulator.is_due(now_ns, self._command.sample(now_ns)[0])
        ):
            for source in self._contract.sources:
                self.sensors.read(source, now_ns)
            return None
        joints = self._expected(measured, self._command, now_ns)
        observation = replace(
            self.observe_as_is(joints, now_ns, self._last_action),
            epoch=self._epoch,
            tick=self._tick,
            stamp_ns=now_ns + self._commit_ns,
            emulated=self._emulator is not None,
        )
        self._awaited_tick, self._tick = self._tick, self._tick + 1
        return observation

    def _at_rest(self, measured: Joints) -> Joints:
        """The emulated servo supplies its own velocity, so the robot need not report one."""
        return replace(measured, velocity=0 * self._default) if self._emulator else measured

    def _expected(self, measured: Joints, command: Spline, now_ns: int) -> Joints:
        """The joints as they will be when the next action can first take effect."""
        offset = measured.position - command.sample(measured.stamp_ns)[0]
        position, velocity = command.sample(now_ns + self._commit_ns)
        if self._emulator is None:
            # An offset in position lasts; one in velocity is over by then, and would feed back.
            return replace(measured, position=position + offset, velocity=velocity)
        if self._tick == 0:
            self._emulator.reset(position, offset, now_ns)
        position, velocity = self._emulator.observe(offset)
        return replace(measured, position=position, velocity=velocity)
