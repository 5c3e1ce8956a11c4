"""The only step that commands the robot: arming, guards and stops. It trusts nothing upstream."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.deployment import FALLS_IF_SLOWED, Deployment
from sim2real_bridge.contract.errors import BridgeError, SensorError
from sim2real_bridge.contract.quantities import Array, to_ns, to_s, wrap
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.start_move import StartMove
from sim2real_bridge.observation.freshness import Stall
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.safety.events import EVENTS, Cause, Effect, Objection, Stage
from sim2real_bridge.safety.joint_guards import JointGuards
from sim2real_bridge.safety.robot_watch import RobotWatch
from sim2real_bridge.safety.space import Space
from sim2real_bridge.safety.supervisor import State, Supervisor
from sim2real_bridge.safety.switches import Switches
from sim2real_bridge.safety.thermal import Thermal
from sim2real_bridge.safety.verdicts import Verdicts

WARNING_NS = to_ns(2.0)  # how long a warning stays up
START_PATH_POINTS = 200


@dataclass
class Counts:
    """Since arming."""

    interventions: int = 0
    consecutive_interventions: int = 0
    underruns: int = 0
    missed_steps: int = 0


class Relay(ABC):
    """A subclass for each kind of joint turns chunks into commands."""

    def __init__(self, deployment: Deployment, last_epoch: int) -> None:
        parameters = deployment.parameters
        self._deployment, self._guards = deployment, parameters.guards
        self._verdicts = Verdicts(to_ns(self._guards.node_timeout_s))
        self._warnings: dict[str, tuple[int, str]] = {}
        self._now_ns, self._last_tick = 0, -1
        self.step_ns = to_ns(1 / parameters.motion.rate_hz)
        self._stall = Stall(self.step_ns)
        self.robot, self.switches = RobotWatch(deployment), Switches(parameters.operator)
        self._joint_guards = JointGuards(deployment, self.robot.followers)
        self._space = Space(deployment)
        self.thermal = Thermal(deployment) if parameters.thermal else None
        self.supervisor = Supervisor(last_epoch)
        self.counts = Counts()
        self.speed_scale = self._heat_share = 1.0
        self.shadowed: Array | None = None  # in shadow: what would be commanded now
        # Only the node can see these.
        self.other_commanders: list[str] = []
        self.output_problems: list[str] = []
        self.blockers = ["The relay has not run yet."]
        self._measured: Joints | None = None  # at this step

    @property
    def running(self) -> bool:
        return self.supervisor.state is State.RUNNING

    def warnings(self, now_ns: int) -> list[str]:
        raised = self._warnings.values() if self.running else ()
        own = [text for time_ns, text in raised if now_ns - time_ns < WARNING_NS]
        others = [text for texts in self._verdicts.warnings.values() for text in texts]
        return own + others + self._space.warnings

    def arm(self, now_ns: int, next_step_ns: int, stage: Stage = Stage.FULL) -> bool:
        """Start, unless something is in `blockers`. Steps are due at that time and each period."""
        self._advance_clock(now_ns)
        if stage is Stage.REDUCED and self._deployment.balances:
            self.blockers = [f"Reduced speed is refused: {FALLS_IF_SLOWED} Use a gantry instead."]
            return False
        if self.shift(stage):
            return True
        start, move = self._update_blockers(now_ns, stage), None
        if start is not None and stage is Stage.START_POSE:
            try:
                move = self._start_move(start)
            except BridgeError as error:
                self.blockers.append(str(error))
        if start is None or self.blockers:
            return False
        self.counts, self._warnings, self._last_tick = Counts(), {}, -1
        self._joint_guards.clear()
        self.supervisor.arm(stage)
        self._start(start, move, now_ns, next_step_ns)
        self._apply_settings()
        return True

    def shift(self, stage: Stage) -> bool:
        """Between reduced and full speed, without stopping. False if that is not the change."""
        if shifted := self.supervisor.shift(stage):
            self.blockers = []
            self._apply_settings()
        return shifted

    def is_due(self, now_ns: int, for_chunk: bool = False) -> bool:
        """Whether a step is worth its cost: for the timer, or for a chunk that was just taken."""
        return True

    def stop(self) -> None:
        self._report([(Cause.REQUESTED, "Stopped on request.")])

    def require_tunable(self, deployment: Deployment) -> None:
        """Raises BridgeError if taking over these settings would itself move the robot."""
        if (commanded := self.commanded(self._now_ns)) is None or not self.supervisor.commands:
            return
        old, new = self._deployment.limits, deployment.limits
        excluded = (new.min_position > np.maximum(commanded, old.min_position)) | (
            new.max_position < np.minimum(commanded, old.max_position)
        )
        if excluded.any():
            joint = excluded.argmax()
            raise BridgeError(
                f"Refused: '{deployment.joints[joint]}' is at {commanded[joint]:.3f}, outside the "
                "new position limits. Wait until it is inside them, or stop the robot first."
            )

    def tune(self, deployment: Deployment) -> None:
        self._deployment, self._guards = deployment, deployment.parameters.guards
        for part in (self.robot, self._joint_guards, self._space, self.thermal):
            if part:
                part.tune(deployment)
        self._apply_settings()

    def on_verdict(
        self,
        node: str,
        problems: list[str],
        now_ns: int,
        warnings: Sequence[str] = (),
        cause: str = "",
    ) -> None:
        self._advance_clock(now_ns)
        self._verdicts.add(node, cause, problems, list(warnings), now_ns)
        # The next verdict may come before the next step. This one may only echo the root cause.
        if problems and self.running:
            self._report(self._objections(now_ns))

    def on_external_stop(self, pressed: bool, now_ns: int) -> None:
        self.switches.stop_pressed = pressed
        self._report(self.switches.objections(now_ns))

    def on_deadman(self, held: bool, now_ns: int) -> None:
        self.switches.held_ns = now_ns if held else None
        self._report(self.switches.objections(now_ns))

    def on_chunk(self, chunk: ActionChunk, now_ns: int) -> bool:
        """True if it was taken, so that a step now would act on it."""
        self._advance_clock(now_ns)
        supervisor, guards = self.supervisor, self._guards
        if (
            not self.running
            or chunk.epoch != supervisor.epoch
            or supervisor.stage is Stage.START_POSE
        ):
            return False
        problem, age_s = chunk.problem(self._deployment.joints), to_s(now_ns - chunk.stamp_ns)
        # Compliant joints' actions are scheduled ahead, by as long as a reply may take.
        compliant, motion = self._deployment.is_compliant, self._deployment.parameters.motion
        ahead_s = (guards.action_timeout_s if compliant else motion.commit_s) + guards.max_future_s
        if not problem and not -ahead_s <= age_s <= guards.action_timeout_s:
            problem = f"is {age_s:.3f} s old, outside {-ahead_s:g} to guards.action_timeout_s"
        if problem:
            reason = f"An action chunk was refused: it {problem}. Check the policy and its clock."
            self._report([(Cause.INVALID_ACTION, reason)])
            return False
        if not chunk.disagreement_rad <= guards.max_disagreement_rad:
            reason = (
                f"The ensemble's targets spread by {chunk.disagreement_rad:.3f} (limit "
                f"{guards.max_disagreement_rad:g}). The scene is probably unlike training."
            )
            self._report([(Cause.DISAGREEMENT, reason)])
        if taken := self.running and chunk.tick > self._last_tick:
            self._last_tick = chunk.tick
            self._take(chunk, now_ns)
        return taken

    @abstractmethod
    def _start(
        self, position: Array, move: StartMove | None, now_ns: int, next_step_ns: int
    ) -> None: ...

    @abstractmethod
    def _take(self, chunk: ActionChunk, now_ns: int) -> None: ...

    @abstractmethod
    def commanded(self, time_ns: int) -> Array | None: ...

    @abstractmethod
    def _motion_objections(self, joints: Joints, now_ns: int) -> Iterator[Objection]:
        """While the robot is ours."""

    @abstractmethod
    def _is_at_rest(self, now_ns: int) -> bool: ...

    @abstractmethod
    def _forget_time(self) -> None:
        """The clock has jumped back."""

    @abstractmethod
    def _retune(self) -> None:
        """The deployment or the speed scale has changed."""

    def _held_pose(self) -> Array | None:
        """If the robot is being held at the start pose, so that the policy can take over."""
        return None

    def _apply_settings(self) -> None:
        parameters, scale = (
            self._deployment.parameters,
            self._deployment.parameters.motion.speed_scale,
        )
        if self.supervisor.stage is Stage.REDUCED:
            scale = min(scale, parameters.rollout.reduced_speed)
        # A hot compliant joint is given less effort instead.
        self.speed_scale = scale if self._deployment.is_compliant else min(scale, self._heat_share)
        self._retune()

    def _may_move(self, now_ns: int) -> bool:
        """The first part of every step: run the guards."""
        self._advance_clock(now_ns)
        recovering, found = self._stall.just_ended(now_ns), list(self._objections(now_ns))
        if self.running and found:
            if recovering and any(self._stops(cause, self.supervisor.stage) for cause, _ in found):
                return False
            self._report(found)
        if not self.running and self._is_at_rest(now_ns):
            self.supervisor.came_to_rest()
        if not (self.running and self.supervisor.commands) or self._held_pose() is not None:
            self._update_blockers(now_ns, Stage.FULL, found)
        return self.running and self._measured is not None

    def _objections(self, now_ns: int) -> Iterator[Objection]:
        """The likeliest root cause comes first."""
        ours = self.running and self.supervisor.commands
        yield from self.switches.objections(now_ns)
        if self.other_commanders:
            names = ", ".join(self.other_commanders)
            yield Cause.COMMANDER, f"{names} also commands the robot. Stop it."
        try:
            self._measured = self.robot.joints.read(now_ns)
        except SensorError as error:
            self._measured = None
            yield Cause.JOINT_STATES, str(error)
        for problem in self.output_problems:
            yield Cause.CONTROLLER, problem
        if (joints := self._measured) and ours:
            yield from self._motion_objections(joints, now_ns)
        elif joints:
            yield from self.robot.controller_objections(None, now_ns)
            yield from self._joint_guards.unknown_efforts(joints)
        if joints and self.thermal:
            yield from self._heat(self.thermal, joints, ours, now_ns)
        yield from self._verdicts.objections(now_ns)

    def _heat(
        self, thermal: Thermal, joints: Joints, ours: bool, now_ns: int
    ) -> Iterator[Objection]:
        thermal.step(joints.effort, now_ns)
        if (share := thermal.share) != self._heat_share:
            self._heat_share = share
            self._apply_settings()
        if share < 1:
            text = f"{thermal.describe_hottest()}, so the robot is held to {100 * share:.0f} %."
            self._warnings["heat"] = (now_ns, text)
        return thermal.objections(ours)

    @staticmethod
    def _stops(cause: Cause, stage: Stage) -> bool:
        return EVENTS[cause].effect(stage).stops

    def _report(self, objections: Iterable[Objection]) -> None:
        for cause, reason in objections:
            if self.supervisor.report(cause, reason) is Effect.WARN:
                self._warnings[cause] = (self._now_ns, f"This would stop the robot: {reason}")

    def _advance_clock(self, now_ns: int) -> None:
        elapsed_s, self._now_ns = to_s(now_ns - self._now_ns), now_ns
        if elapsed_s < 0:
            reason = f"The clock jumped back by {-elapsed_s:.3f} s. Arm again when it is steady."
            self._report([(Cause.CLOCK, reason)])
            self._forget_time()
            self.robot.clear()
            self._verdicts.clear()
        elif elapsed_s > self._guards.node_timeout_s:
            reason = f"The relay did not run for {elapsed_s:.2f} s. Check the CPU load and clock."
            self._report([(Cause.RELAY_STALLED, reason)])

    def _update_blockers(
        self, now_ns: int, stage: Stage, found: list[Objection] | None = None
    ) -> Array | None:
        """Also returns the position to start from, if there is one."""
        start = self._held_pose()
        if self.supervisor.commands and (start is None or stage is Stage.SHADOW):
            self.blockers = [
                f"The relay is {self.supervisor.state.value}. Arm it once it is at rest."
            ]
            return None
        found = list(self._objections(now_ns)) if found is None else found
        blockers = [reason for cause, reason in found if self._stops(cause, stage)]
        try:
            if stage is Stage.SHADOW:
                start = self.robot.joints.read(now_ns).position
            elif start is None:
                start = self.robot.start_position(now_ns)
                if rule := self._space.violation(start[None], 1.0):
                    blockers.append(f"It starts where it may not be: {rule}. Move it first.")
        except SensorError as error:
            blockers.insert(0, str(error))
        self.blockers = list(dict.fromkeys(blockers))
        return start

    def _start_move(self, start: Array) -> StartMove:
        """Raises BridgeError if there is no safe one."""
        deployment, limits = self._deployment, self._deployment.limits
        if deployment.contract.default_position is None:
            raise BridgeError("The contract gives no start pose. Add its default_position.")
        goal = start + wrap(deployment.contract.default_pose() - start, deployment.continuous)
        if (outside := (goal < limits.min_position) | (goal > limits.max_position)).any():
            joint = deployment.joints[outside.argmax()]
            raise BridgeError(f"The start pose is outside the limits of '{joint}'. Widen them.")
        move = StartMove(deployment, start, goal)
        # No speed is judged here: the move is slowed for the tools as it runs.
        if rule := self._space.violation(np.linspace(start, goal, START_PATH_POINTS), np.inf):
            raise BridgeError(
                f"The way to the start pose is blocked: {rule}. Move the robot by hand."
            )
        return move

    def _note_underrun(self, now_ns: int) -> None:
        self.counts.underruns += 1
        self._warnings["underrun"] = (
            now_ns,
            "The actions ran out before the next arrived, so the robot stops to infer. For "
            "smooth motion the horizon must cover the delay plus the time between requests.",
        )

    def _require_actions(self, waited_s: float) -> None:
        # The first action may have to wait for a trial inference to end.
        if waited_s > self._guards.action_timeout_s * (2 if self._last_tick < 0 else 1):
            reason = (
                f"The timeline has been empty for {waited_s:.2f} s. Check policy_runner; for a "
                "slow model, raise guards.action_timeout_s."
            )
            self._report([(Cause.NO_ACTION, reason)])

    def _count(
        self, intervention: str | None, now_ns: int, cause: Cause = Cause.INTERVENTIONS
    ) -> None:
        counts = self.counts
        if intervention is None:
            counts.consecutive_interventions = 0
            return
        counts.interventions += 1
        counts.consecutive_interventions += 1
        self._warnings["intervention"] = (now_ns, f"A limit overruled the policy: {intervention}.")
        in_a_row = counts.consecutive_interventions
        if in_a_row * self.speed_scale > self._guards.max_consecutive_interventions:
            suspect = "goal" if cause is Cause.WORKSPACE else "units and scale"
            reason = (
                f"{in_a_row} limiter interventions in a row: {intervention}. Check the action's "
                f"{suspect}, and the limits."
            )
            self._report([(cause, reason)])
