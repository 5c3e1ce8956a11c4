"""The relay for compliant joints: timed setpoints with gains, and damping for a stop."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.motion.chunk import TRIAL_EPOCH, ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints, bound_setpoint
from sim2real_bridge.motion.start_move import StartMove
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.pipeline.relay import Relay
from sim2real_bridge.safety.events import Cause, Objection

DAMPING_NS = to_ns(0.3)  # how long a stop is repeated, in case some are lost
LOOK_AHEAD_S = 0.1  # a limp joint cannot be braked, so the workspace is judged this far ahead


class CompliantRelay(Relay):
    def __init__(self, deployment: Deployment, last_epoch: int = 0) -> None:
        super().__init__(deployment, last_epoch)
        self._limits, self._period_ns = deployment.limits, deployment.contract.period_ns
        self._stiffness, self._damping = deployment.servo_gains()
        self._rows: deque[tuple[int, Array]] = deque()  # due time and target, not yet sent
        self._position = np.zeros(len(deployment.joints))  # last sent,
        self._due_ns = self._action_ns = 0  # when that was due, and the last action was
        self._moved = False
        self._move: tuple[StartMove, int] | None = None  # and when it began
        self._damp_until_ns: int | None = 0  # None until a stop has begun

    def step(self, now_ns: int) -> list[Setpoints]:
        """Call at `motion.rate_hz`, and after each chunk. Send what it returns at once."""
        commands = self._plan(now_ns) if self._may_move(now_ns) else []
        self.shadowed = self._position if self.running and not self.supervisor.commands else None
        if self.running:
            return commands if self.supervisor.commands else []
        if self._damp_until_ns is None:
            self._damp_until_ns = now_ns + DAMPING_NS
        return [self._command(now_ns, 0 * self._stiffness)] if now_ns < self._damp_until_ns else []

    def _start(
        self, position: Array, move: StartMove | None, now_ns: int, next_step_ns: int
    ) -> None:
        self._rows.clear()
        self._moved, self._move = False, (move, now_ns) if move else None
        limits = self._deployment.limits
        self._position = np.clip(position, limits.min_position, limits.max_position)
        self._due_ns, self._action_ns = 0, now_ns
        self._damp_until_ns = None if self.supervisor.commands else 0

    def _retune(self) -> None:
        limits = self._deployment.limits
        self._limits = replace(
            limits,
            velocity=self.speed_scale * limits.velocity,
            effort=self._heat_share * limits.effort,
        )

    def _held_pose(self) -> Array | None:
        """Stiffness is kept there, since a legged robot would sink without it."""
        if not (self.running and self._move):
            return None
        move, since_ns = self._move
        return self._position if to_s(self._action_ns - since_ns) >= move.duration_s else None

    def commanded(self, time_ns: int) -> Array:
        return self._position

    def _take(self, chunk: ActionChunk, now_ns: int) -> None:
        # From rest, a chunk starts at its first row.
        at_rest = not self._rows and self._action_ns <= chunk.stamp_ns and len(chunk.positions) > 1
        first_ns = max(chunk.stamp_ns, now_ns) if at_rest or not self._moved else chunk.stamp_ns
        self._moved = True
        rows = [(first_ns + k * chunk.step_ns, row) for k, row in enumerate(chunk.positions)]
        while self._rows and self._rows[-1][0] >= first_ns:
            self._rows.pop()
        settled_ns = max(now_ns, self._due_ns + 1)
        late = sum(due_ns < settled_ns for due_ns, _ in rows)
        if late == len(rows) > 1:
            self._note_underrun(now_ns)
        else:
            self._rows.extend(rows[min(late, len(rows) - 1) :])

    def _motion_objections(self, joints: Joints, now_ns: int) -> Iterator[Objection]:
        yield from self._joint_guards.objections(joints, self._position)
        if self._space.guards:
            if not np.isfinite(joints.velocity).all():
                fix = "Publish them, or set robot.difference_velocity."
                yield (
                    Cause.JOINT_STATES,
                    f"Zones and tool speeds need the joints' velocities. {fix}",
                )
                return
            path = joints.position + np.outer(
                [0.0, LOOK_AHEAD_S / 2, LOOK_AHEAD_S], joints.velocity
            )
            if rule := self._space.violation(path, LOOK_AHEAD_S / 2):
                yield Cause.WORKSPACE, f"The robot was stopped because {rule}. Move it back."

    def _is_at_rest(self, now_ns: int) -> bool:
        return self._damp_until_ns is not None and now_ns >= self._damp_until_ns

    def _forget_time(self) -> None:
        self._damp_until_ns = None if self._damp_until_ns is None else 0

    def _plan(self, now_ns: int) -> list[Setpoints]:
        commands = []
        if self._move:
            move, since_ns = self._move
            self._rows = deque([(now_ns, move.at(np.array([to_s(now_ns - since_ns)]))[0])])
        # The last row goes out however early it is: nothing but a stop could replace it.
        while self._rows and (
            len(self._rows) == 1 or self._rows[0][0] <= now_ns + 2 * self.step_ns
        ):
            due_ns, target = self._rows.popleft()
            self.counts.missed_steps += due_ns < now_ns
            commands.append(self._bounded(target, max(due_ns, now_ns, self._due_ns + 1), now_ns))
        if not commands and now_ns - self._due_ns >= self._period_ns + self.step_ns:
            self._due_ns = now_ns  # holds the last setpoint, and keeps the driver's timeout off
            commands.append(self._command(now_ns, self._stiffness))
        self._require_actions(to_s(now_ns - self._action_ns))
        return commands

    def _bounded(self, target: Array, due_ns: int, now_ns: int) -> Setpoints:
        joints = self._measured
        assert joints is not None
        ahead_s = to_s(due_ns + self._period_ns - joints.stamp_ns)
        travel = joints.position + np.outer(
            [0.0, ahead_s], np.nan_to_num(joints.velocity, posinf=0, neginf=0)
        )
        # A pause must not save up time for one large jump.
        elapsed_s = to_s(
            min(due_ns - self._action_ns, max(self._period_ns, self.step_ns * bool(self._move)))
        )
        self._position, held = bound_setpoint(
            target, self._position, elapsed_s, travel, self._stiffness, self._limits
        )
        self._due_ns = self._action_ns = due_ns
        overruled = (
            f"'{self._deployment.joints[mask.argmax()]}' was sent beyond its {limit} limit"
            for limit, mask in held.items()
            if mask.any()
        )
        self._count(next(overruled, None), now_ns)
        return self._command(due_ns, self._stiffness)

    def _command(self, stamp_ns: int, stiffness: Array) -> Setpoints:
        timeout_ns = to_ns(self._guards.node_timeout_s)
        epoch = TRIAL_EPOCH if self._move else self.supervisor.epoch  # the policy has no part in it
        return Setpoints(epoch, stamp_ns, timeout_ns, self._position, stiffness, self._damping)
