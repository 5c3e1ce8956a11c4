"""The only step that commands the robot: arming, guards and stops. It trusts nothing upstream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.freshness import Stall
from sim2real_bridge.safety.robot_watch import RobotWatch
from sim2real_bridge.safety.supervisor import Cause, State, Supervisor
from sim2real_bridge.safety.verdicts import Verdicts

WARNING_NS = to_ns(2.0)  # how long a warning stays up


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
        self._guards, self._motion = deployment.parameters.guards, deployment.parameters.motion
        self._joints = deployment.joints
        # Compliant joints' actions are scheduled ahead, by as long as a reply may take.
        lead_s = self._guards.action_timeout_s if deployment.is_compliant else self._motion.commit_s
        self._max_ahead_s = lead_s + self._guards.max_future_s
        self._verdicts = Verdicts(to_ns(self._guards.node_timeout_s))
        self._warnings: dict[str, tuple[int, str]] = {}
        self._now_ns, self._last_tick = 0, -1
        self.step_ns = to_ns(1 / self._motion.rate_hz)
        self._stall = Stall(self.step_ns)
        self.robot = RobotWatch(deployment)
        self.supervisor = Supervisor(last_epoch)
        self.counts = Counts()
        self.other_commanders: list[str] = []
        self.blockers = ["The relay has not run yet."]

    @property
    def running(self) -> bool:
        return self.supervisor.state is State.RUNNING

    def warnings(self, now_ns: int) -> list[str]:
        raised = self._warnings.values() if self.running else ()
        own = [text for time_ns, text in raised if now_ns - time_ns < WARNING_NS]
        return own + [text for texts in self._verdicts.warnings.values() for text in texts]

    def arm(self, now_ns: int, next_step_ns: int) -> bool:
        """Start, unless something is in `blockers`. Steps are due at that time and each period."""
        self._advance_clock(now_ns)
        start = self._update_blockers(now_ns)
        if start is None or self.blockers:
            return False
        self.counts, self._warnings, self._last_tick = Counts(), {}, -1
        self._start(start, now_ns, next_step_ns)
        self.supervisor.arm()
        return True

    def stop(self) -> None:
        self.supervisor.stop(Cause.REQUESTED, "Stopped on request.")

    def on_verdict(
        self, node: str, problems: list[str], now_ns: int, warnings: Sequence[str] = ()
    ) -> None:
        self._advance_clock(now_ns)
        self._verdicts.add(node, problems, list(warnings), now_ns)
        if problems:  # the next verdict may come before the next step
            self._stop_on_objection(now_ns)

    def on_chunk(self, chunk: ActionChunk, now_ns: int) -> None:
        self._advance_clock(now_ns)
        if not self.running or chunk.epoch != self.supervisor.epoch:
            return
        problem = chunk.problem(self._joints)
        age_s = to_s(now_ns - chunk.stamp_ns)
        ahead_s = self._max_ahead_s
        if not problem and not -ahead_s <= age_s <= self._guards.action_timeout_s:
            problem = f"is {age_s:.3f} s old, outside {-ahead_s:g} to guards.action_timeout_s"
        if problem:
            reason = f"An action chunk was refused: it {problem}. Check the policy and its clock."
            self.supervisor.stop(Cause.INVALID_ACTION, reason)
        elif chunk.tick > self._last_tick:
            self._last_tick = chunk.tick
            self._take(chunk, now_ns)

    @abstractmethod
    def _start(self, position: Array, now_ns: int, next_step_ns: int) -> None: ...

    @abstractmethod
    def _take(self, chunk: ActionChunk, now_ns: int) -> None: ...

    @abstractmethod
    def _faults(self, now_ns: int) -> Iterator[tuple[Cause, str]]: ...

    @abstractmethod
    def _is_at_rest(self, now_ns: int) -> bool: ...

    @abstractmethod
    def _forget_time(self) -> None:
        """The clock has jumped back."""

    def _may_move(self, now_ns: int) -> bool:
        """The first part of every step: run the guards."""
        self._advance_clock(now_ns)
        recovering = self._stall.just_ended(now_ns)
        if self.running:
            for cause, reason in chain(self._verdicts.objections(now_ns), self._faults(now_ns)):
                if recovering:
                    return False
                self.supervisor.stop(cause, reason)
        if not self.running:
            if self._is_at_rest(now_ns):
                self.supervisor.came_to_rest()
            self._update_blockers(now_ns)
        return self.running

    def _advance_clock(self, now_ns: int) -> None:
        elapsed_s, self._now_ns = to_s(now_ns - self._now_ns), now_ns
        if elapsed_s < 0:
            reason = f"The clock jumped back by {-elapsed_s:.3f} s. Arm again when it is steady."
            self.supervisor.stop(Cause.CLOCK, reason)
            self._forget_time()
            self.robot.clear()
            self._verdicts.clear()
        elif elapsed_s > self._guards.node_timeout_s:
            reason = f"The relay did not run for {elapsed_s:.2f} s. Check the CPU load and clock."
            self.supervisor.stop(Cause.RELAY_STALLED, reason)

    def _stop_on_objection(self, now_ns: int) -> None:
        for cause, reason in self._verdicts.objections(now_ns):
            self.supervisor.stop(cause, reason)

    def _update_blockers(self, now_ns: int) -> Array | None:
        """Also returns the position to start from, if there is one."""
        start = None
        blockers = [reason for _, reason in self._verdicts.objections(now_ns)]
        try:
            start = self.robot.start_position(now_ns)
        except SensorError as error:
            blockers.insert(0, str(error))
        if self.other_commanders:
            blockers.append(f"{', '.join(self.other_commanders)} also commands the robot. Stop it.")
        if self.supervisor.state in (State.RUNNING, State.BRAKING):
            blockers = [f"The relay is {self.supervisor.state.value}. Arm it once it is at rest."]
        self.blockers = list(dict.fromkeys(blockers))
        return start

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
            self.supervisor.stop(
                Cause.NO_ACTION,
                f"The timeline has been empty for {waited_s:.2f} s. Check policy_runner; for a "
                "slow model, raise guards.action_timeout_s.",
            )

    def _count(self, intervention: str | None, now_ns: int) -> None:
        counts = self.counts
        if intervention is None:
            counts.consecutive_interventions = 0
            return
        counts.interventions += 1
        counts.consecutive_interventions += 1
        self._warnings["intervention"] = (now_ns, f"A limit overruled the policy: {intervention}.")
        if counts.consecutive_interventions > self._guards.max_consecutive_interventions:
            self.supervisor.stop(
                Cause.INTERVENTIONS,
                f"{counts.consecutive_interventions} limiter interventions in a row: "
                f"{intervention}. Check the action's units and scale, and the limits.",
            )
