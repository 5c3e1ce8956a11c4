"""The only step that commands the robot. It trusts nothing upstream.

Every window that it sends ends in a brake, so to stop, it only has to fall silent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.planner import Planner
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.motion.stream import Stream, Window, window
from sim2real_bridge.motion.timeline import Timeline
from sim2real_bridge.observation.freshness import Stall
from sim2real_bridge.safety.robot_watch import RobotWatch
from sim2real_bridge.safety.supervisor import Cause, State, Supervisor
from sim2real_bridge.safety.verdicts import Verdicts

WARNING_NS = to_ns(2.0)  # how long a warning stays up


@dataclass(frozen=True)
class Proposal:
    """A window that is safe to send until `deadline_ns`, and must be dropped after it."""

    window: Window
    command: Spline
    deadline_ns: int


@dataclass
class Counts:
    """Since arming."""

    interventions: int = 0
    consecutive_interventions: int = 0
    underruns: int = 0
    missed_steps: int = 0


@dataclass
class _Run:
    """All that one arming owns, so that nothing of it reaches the next."""

    stream: Stream
    timeline: Timeline
    frontier_ns: int  # of the last step
    chunk: ActionChunk | None = None  # waiting for the next step
    last_tick: int = -1
    dry: bool = True
    warnings: dict[str, tuple[int, str]] = field(default_factory=dict)


class Relay:
    def __init__(self, deployment: Deployment, last_epoch: int = 0) -> None:
        self._guards, self._motion = deployment.parameters.guards, deployment.parameters.motion
        self._joints = deployment.joints
        self._history_ns = (deployment.max_age_ns(JOINT_STATES) or 0) + to_ns(
            self._guards.servo_lag_s
        )
        self._planner = Planner(deployment)
        self._verdicts = Verdicts(to_ns(self._guards.node_timeout_s))
        self._run: _Run | None = None
        self._now_ns = 0
        self.step_ns = self._planner.step_ns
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
        raised = self._run.warnings.values() if self._run and self.running else ()
        own = [text for time_ns, text in raised if now_ns - time_ns < WARNING_NS]
        return own + [text for texts in self._verdicts.warnings.values() for text in texts]

    def arm(self, now_ns: int, next_step_ns: int) -> bool:
        """Start, unless something is in `blockers`. Steps are due at that time and each period."""
        self._advance_clock(now_ns)
        start = self._update_blockers(now_ns)
        if start is None or self.blockers:
            return False
        commit_ns, planner = to_ns(self._motion.commit_s), self._planner
        stream = Stream(start, next_step_ns, self.step_ns, commit_ns, self._history_ns)
        frontier_ns = stream.frontier_ns(next_step_ns) - self.step_ns
        blend_ns = to_ns(self._motion.blend_s)
        timeline = Timeline(self.step_ns, blend_ns, planner.preview_steps, frontier_ns)
        self._run, self.counts = _Run(stream, timeline, frontier_ns), Counts()
        planner.interrupt()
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
        run = self._run
        if not (run and self.running) or chunk.epoch != self.supervisor.epoch:
            return
        problem = chunk.problem(self._joints)
        age_s = to_s(now_ns - chunk.stamp_ns)
        ahead_s = self._motion.commit_s + self._guards.max_future_s
        if not problem and not -ahead_s <= age_s <= self._guards.action_timeout_s:
            problem = f"is {age_s:.3f} s old, outside {-ahead_s:g} to guards.action_timeout_s"
        if problem:
            reason = f"An action chunk was refused: it {problem}. Check the policy and its clock."
            self.supervisor.stop(Cause.INVALID_ACTION, reason)
        elif chunk.tick > run.last_tick:
            run.chunk, run.last_tick = chunk, chunk.tick

    def step(self, now_ns: int) -> Proposal | None:
        """Call at `motion.rate_hz`. If the proposal goes out in time, tell `sent`."""
        self._advance_clock(now_ns)
        run, recovering = self._run, self._stall.just_ended(now_ns)
        if run and self.running:
            faults = self.robot.faults(run.stream.command, now_ns)
            for cause, reason in chain(self._verdicts.objections(now_ns), faults):
                if recovering:
                    return None
                self.supervisor.stop(cause, reason)
            if self.running:
                return self._plan(run, now_ns)
        if run is None or now_ns >= run.stream.command.rest_ns:
            self.supervisor.came_to_rest()
        self._update_blockers(now_ns)
        return None

    def sent(self, proposal: Proposal) -> None:
        assert self._run is not None
        self._run.stream.command = proposal.command

    def _advance_clock(self, now_ns: int) -> None:
        elapsed_s, self._now_ns = to_s(now_ns - self._now_ns), now_ns
        if elapsed_s < 0:
            reason = f"The clock jumped back by {-elapsed_s:.3f} s. Arm again when it is steady."
            self.supervisor.stop(Cause.CLOCK, reason)
            self._run = None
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

    def _plan(self, run: _Run, now_ns: int) -> Proposal | None:
        stream = run.stream
        frontier_ns = stream.frontier_ns(now_ns)
        if frontier_ns <= run.frontier_ns:  # the clock is paused, or this call came early
            return None
        self.counts.missed_steps += (frontier_ns - run.frontier_ns) // self.step_ns - 1
        run.frontier_ns = frontier_ns
        if run.chunk:
            run.timeline.add(run.chunk, frontier_ns, stream.command)
            run.chunk = None
        if run.timeline.is_dry(frontier_ns):
            self._wait_for_actions(run, now_ns)
            command = stream.command
        else:
            run.dry = False
            step = self._planner.step(stream.state(frontier_ns), run.timeline.preview(frontier_ns))
            self._count(run, step.intervention, now_ns)
            command = stream.continued(frontier_ns, step.points)
        if not self.running:
            return None
        return Proposal(window(command, now_ns), command, stream.deadline_ns(frontier_ns))

    def _wait_for_actions(self, run: _Run, now_ns: int) -> None:
        self._planner.interrupt()
        if not run.dry:
            run.dry = True
            self.counts.underruns += 1
            run.warnings["underrun"] = (
                now_ns,
                "The actions ran out before the next arrived, so the robot stops to infer. For "
                "smooth motion the horizon must cover the delay plus the time between requests.",
            )
        if (
            waited_s := to_s(run.frontier_ns - run.timeline.end_ns)
        ) > self._guards.action_timeout_s:
            self.supervisor.stop(
                Cause.NO_ACTION,
                f"The timeline has been empty for {waited_s:.2f} s. Check policy_runner; for a "
                "slow model, raise guards.action_timeout_s.",
            )

    def _count(self, run: _Run, intervention: str | None, now_ns: int) -> None:
        counts = self.counts
        if intervention is None:
            counts.consecutive_interventions = 0
            return
        counts.interventions += 1
        counts.consecutive_interventions += 1
        run.warnings["intervention"] = (now_ns, f"A limit overruled the policy: {intervention}.")
        if counts.consecutive_interventions > self._guards.max_consecutive_interventions:
            self.supervisor.stop(
                Cause.INTERVENTIONS,
                f"{counts.consecutive_interventions} limiter interventions in a row: "
                f"{intervention}. Check the action's units and scale, and the limits.",
            )
