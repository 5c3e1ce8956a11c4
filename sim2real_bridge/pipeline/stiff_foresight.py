"""A stiff arm will be where it is told to be. It can also emulate the servo of training."""

from dataclasses import replace

import numpy as np

from sim2real_bridge.contract.action import MAX_CHUNK_ROWS
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns, wrap
from sim2real_bridge.dynamics.delay_fit import LagFit
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.observation.latency import LatencyBudget
from sim2real_bridge.observation.moment import Moment
from sim2real_bridge.pipeline.foresight import Foresight

BATCH_NS = to_ns(0.2)  # well within the past that the commands in flight cover


class StiffForesight(Foresight):
    def __init__(self, deployment: Deployment, latency: LatencyBudget) -> None:
        super().__init__(deployment, latency)
        self._commit_ns = to_ns(deployment.parameters.motion.commit_s)
        self._emulator = None
        if deployment.emulates_servo:
            # MuJoCo is slow to import, and only this needs it.
            from sim2real_bridge.dynamics.servo_emulation import ServoEmulator

            self._emulator, self.emulates = ServoEmulator(deployment), True
        if self._enabled or self.emulates:
            self.description = "the emulated servo" if self.emulates else "the commands in flight"
        self.command: Spline | None = None
        self._lag_fit, self._unfitted = LagFit(), list[Joints]()

    def reset(self) -> None:
        self.command, self._lag_fit, self._unfitted = None, LagFit(), []

    def accepts(self, command: Spline) -> bool:
        return (
            command.points.shape[1:] == (self._count,)
            and min(len(command.points), command.step_ns) > 0
        )

    def on_commands(self, command: Spline) -> None:
        self.command = command

    def sent(self, now_ns: int) -> Array | None:
        return self.command.at(now_ns + self._commit_ns) if self.command else None

    def planned(self, time_ns: int, sent: Array) -> Array:
        assert self.command is not None
        return self.command.at(time_ns)

    def must_wait(self, now_ns: int, tick: int) -> bool:
        if not (self._emulator and self.command and tick):
            return False
        return not self._emulator.is_due(now_ns, self.command.at(now_ns))

    def on_action(self, action: ActionChunk, now_ns: int) -> ActionChunk | None:
        if self._emulator is None or self.command is None:
            return None
        self._emulator.advance(
            action.positions[0], now_ns, self._deployment.limits, self.speed_scale
        )
        path = self._emulator.schedule(now_ns, MAX_CHUNK_ROWS)
        return replace(action, stamp_ns=now_ns, positions=path, raw=np.zeros(0))

    def watch(self, joints: Joints) -> None:
        if not (self.command and self._measures):
            return
        self._unfitted.append(joints)
        if (
            joints.stamp_ns - self._unfitted[0].stamp_ns + self._deployment.contract.period_ns
            < BATCH_NS
        ):
            return
        batch, self._unfitted = self._unfitted, []
        stamps_ns = np.array([reading.stamp_ns for reading in batch])
        earlier = self.command.at_each(stamps_ns[:, None] - LagFit.DELAYS_NS)
        measured = np.array([reading.position[None, : self._count] for reading in batch])
        for reading, errors in zip(
            batch, wrap(measured - earlier, self._deployment.continuous), strict=True
        ):
            if (lag_ns := self._lag_fit.step(reading.stamp_ns, errors)) is not None:
                self._latency.actuator.add(lag_ns)

    def expect(self, measured: Moment, tick: int) -> tuple[Moment, int]:
        command, count, joints, now_ns = self.command, self._count, measured.joints, measured.now_ns
        assert command is not None
        continuous = self._deployment.continuous
        lead_ns = (
            max(self._latency.actuator.estimate.p50_ns - self._uncompensated_ns, 0) * self._enabled
        )
        commanded = command.at(joints.stamp_ns - lead_ns)
        offset = wrap(joints.position[:count] - commanded, continuous)
        due_ns = now_ns + self._commit_ns
        position, velocity = command.sample(due_ns)
        if self._emulator:
            if tick == 0:
                self._emulator.reset(position, offset, now_ns)
            position, velocity = self._emulator.observe(offset)
        elif measured.aligned_ns is None and self._enabled:
            # An offset in position lasts; one in velocity is over by then, and would feed back.
            position = position + offset
        else:  # a picture cannot be predicted, so its rows are sent early instead
            position, velocity = commanded + offset, joints.velocity[:count]
            due_ns = (measured.aligned_ns or now_ns) - lead_ns
        return replace(measured, joints=joints.with_commanded(position, velocity)), due_ns
