"""The relay for stiff joints.

Its command always ends in a brake, so to stop, it only has to plan no further. A trajectory
controller already has that brake; any other output is fed it, one sample at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.outputs import GRIPPER_TYPES, Sink
from sim2real_bridge.contract.quantities import Array, to_ns, to_s, wrap
from sim2real_bridge.contract.safety_parameters import MAX_SERVO_LAG_S
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.gripper_goals import GripperGoals
from sim2real_bridge.motion.planner import Planner
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.motion.start_move import StartMove
from sim2real_bridge.motion.stream import Stream, Window, window
from sim2real_bridge.motion.timeline import Timeline
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.pipeline.relay import Relay
from sim2real_bridge.safety.congestion import Congestion
from sim2real_bridge.safety.events import Cause, Objection

SAMPLE_SLACK_NS = to_ns(0.01)  # a sample may be this much more than one period late
SENDING_NS = to_ns(0.001)  # from the last look at the clock until the message has left
MAX_STRAIN = 2.0  # of a pose target's leash
ARRIVED_RAD = 1e-4


@dataclass(frozen=True)
class Proposal:
    """A window that is safe to send until `deadline_ns`, and must be dropped after it."""

    window: Window
    command: Spline
    deadline_ns: int
    arrival_ns: int  # when the controller should have it, with some time to spare
    frontier_ns: int  # of the last step that it plans


@dataclass
class _Run:
    """All that one arming owns, so that nothing of it reaches the next."""

    stream: Stream
    timeline: Timeline
    move: StartMove | None  # in place of the timeline
    start_ns: int
    sent_ns: int  # the frontier of the last step that went out,
    counted_ns: int  # and of the last that was planned
    chunk: ActionChunk | None = None  # waiting for the next step
    hurried_ns: int = 0  # when a chunk last set off a step
    dry: bool = True
    congestion: Congestion = field(default_factory=Congestion)
    paced: dict[int, Array] = field(default_factory=dict)  # by frontier
    sampled_ns: dict[str, int] = field(default_factory=dict)  # by output


class StiffRelay(Relay):
    def __init__(self, deployment: Deployment, last_epoch: int = 0) -> None:
        super().__init__(deployment, last_epoch)
        self._history_ns = (deployment.max_age_ns(JOINT_STATES) or 0) + to_ns(MAX_SERVO_LAG_S)
        self._planner = Planner(deployment)
        self._run: _Run | None = None
        self._streams = not all(sink.is_sampled for sink in deployment.sinks)
        self._gripper_goals = {
            sink.name: (sink.columns[0], GripperGoals(deployment.tolerance_scale[sink.columns[0]]))
            for sink in deployment.sinks
            if sink.type in GRIPPER_TYPES
        }
        self._leashes = {}  # by output
        for sink in deployment.sinks:
            if sink.type == "pose":
                from sim2real_bridge.motion.leash import Leash  # MuJoCo is slow to import

                self._leashes[sink.name] = Leash(deployment, sink)

    def is_due(self, now_ns: int, for_chunk: bool = False) -> bool:
        if not (self.running and (run := self._run)) or now_ns < self._now_ns:
            return True
        if for_chunk:
            return now_ns - run.hurried_ns >= self.step_ns // 2
        return run.chunk is not None or run.stream.frontier_ns(now_ns) > run.sent_ns

    def step(self, now_ns: int, for_chunk: bool = False) -> Proposal | None:
        """Call at `motion.rate_hz` and for each chunk. Tell `sent` if the proposal goes out."""
        self.shadowed = None
        if not (self._may_move(now_ns) and (run := self._run)):
            return None
        proposal = self._plan(run, now_ns, for_chunk)
        if proposal and not self.supervisor.commands:
            self.sent(proposal)
            self.shadowed = proposal.command.at(now_ns)
            return None
        return proposal

    def sent(self, proposal: Proposal) -> None:
        assert self._run is not None
        self._run.stream.command, self._run.sent_ns = proposal.command, proposal.frontier_ns
        for controller in self.robot.controllers if self.supervisor.commands else ():
            controller.expect(proposal.window.stamp_ns, proposal.arrival_ns)

    def sample(self, sink: Sink, now_ns: int) -> Array | None:
        """Call at a sampled output's rate, and send the result at once: joints, or a pose."""
        self._advance_clock(now_ns)
        if not (self.supervisor.commands and (run := self._run)):
            return None
        last_ns = run.sampled_ns[sink.name]
        if now_ns - last_ns > 2 * sink.period_ns + SAMPLE_SLACK_NS:
            # The joints have stood still meanwhile, and catching up would be a jump.
            run.stream.freeze(sink.columns, last_ns)
            run.paced.clear()
            self.counts.missed_steps += 1
        run.sampled_ns[sink.name] = now_ns
        position = run.stream.command.at(now_ns)
        if leash := self._leashes.get(sink.name):
            return leash.pose(position)
        if gripper := self._gripper_goals.get(sink.name):
            column, goals = gripper
            return position[[column]] if goals.is_goal(position[column]) else None
        return position[sink.columns]

    def _start(
        self, position: Array, move: StartMove | None, now_ns: int, next_step_ns: int
    ) -> None:
        deployment, commit_ns = self._deployment, to_ns(self._deployment.parameters.motion.commit_s)
        stream = Stream(position, next_step_ns, self.step_ns, commit_ns, self._history_ns)
        before_ns = min(stream.frontier_ns(now_ns), stream.frontier_ns(next_step_ns)) - self.step_ns
        timeline = Timeline(
            self.step_ns, 0, 0, before_ns, deployment.grippers, deployment.tolerance_scale
        )
        sent_ns = stream.frontier_ns(next_step_ns) - self.step_ns
        self._run = _Run(stream, timeline, move, sent_ns, sent_ns, sent_ns)
        self._run.sampled_ns = {sink.name: now_ns for sink in deployment.sinks if sink.is_sampled}
        for controller in self.robot.controllers:
            controller.expect_nothing()
        for column, goals in self._gripper_goals.values():
            goals.start(position[column])

    def _retune(self) -> None:
        self._planner.tune(self._deployment, self.speed_scale)
        if run := self._run:
            run.timeline.blend_ns = to_ns(self._deployment.parameters.motion.blend_s)
            run.timeline.preview_steps = self._planner.preview_steps

    def _take(self, chunk: ActionChunk, now_ns: int) -> None:
        assert self._run is not None
        self._run.chunk = chunk

    def commanded(self, time_ns: int) -> Array | None:
        return self._run.stream.command.at(time_ns) if self._run else None

    def _motion_objections(self, joints: Joints, now_ns: int) -> Iterator[Objection]:
        assert self._run is not None
        command = self._run.stream.command
        commanded = command.at(joints.stamp_ns)
        yield from self.robot.controller_objections(command, now_ns)
        yield from self.robot.following(command, joints, commanded)
        for leash in self._leashes.values():
            if leash.strain(commanded[None], joints.position)[0] > MAX_STRAIN:
                yield (
                    Cause.FOLLOWING_ERROR,
                    f"'{leash.sink.settings.link}' is over twice its max_offset from its target. "
                    "Check for a push, or a controller that is inactive or too soft.",
                )
        yield from self._joint_guards.objections(joints, commanded)

    def _is_at_rest(self, now_ns: int) -> bool:
        if not (self.supervisor.commands and (run := self._run)):
            return True
        return min([now_ns, *run.sampled_ns.values()]) >= run.stream.command.rest_ns

    def _forget_time(self) -> None:
        self._run = None

    def _plan(self, run: _Run, now_ns: int, for_chunk: bool) -> Proposal | None:
        stream = run.stream
        first_ns = last_ns = stream.frontier_ns(now_ns)
        if first_ns <= run.sent_ns and not run.chunk:  # the clock is paused, or this came early
            return None
        missed = max((first_ns - run.sent_ns) // self.step_ns - 1, 0)
        self.counts.missed_steps += missed
        if self._streams and self._is_congested(run, bool(missed), now_ns):
            run.sent_ns = max(run.sent_ns, first_ns)
            return None
        run.sent_ns = max(run.sent_ns, first_ns - self.step_ns)
        if run.chunk:
            run.timeline.add(run.chunk, first_ns, stream.command)
            run.chunk = None
        if for_chunk:
            # It redoes the last step while that can still change, and spares the timer its next.
            run.hurried_ns = now_ns
            last_ns += self.step_ns * stream.has_come(first_ns, now_ns)
        command = stream.command
        for frontier_ns in range(first_ns, last_ns + 1, self.step_ns):
            command = self._advance(run, command, frontier_ns, now_ns)
        if not self.running:
            return None
        deadline_ns = stream.deadline_ns(first_ns) - SENDING_NS
        arrival_ns = (deadline_ns + stream.change_ns(first_ns)) // 2
        return Proposal(window(command, now_ns), command, deadline_ns, arrival_ns, last_ns)

    def _is_congested(self, run: _Run, missed: bool, now_ns: int) -> bool:
        controllers = self.robot.controllers
        oldest_ns = now_ns - to_ns(self._deployment.parameters.motion.commit_s)
        quiet = any(c.reference and c.reference.stamp_ns < oldest_ns for c in controllers)
        behind = next((c.sink.controller for c in controllers if c.is_behind()), None)
        if (lasted_ns := run.congestion.lasted_ns(missed or quiet, bool(behind), now_ns)) is None:
            return False
        cause, reason = Cause.RELAY_STALLED, "The relay or its controller keeps running late."
        if behind:
            cause = Cause.CONTROLLER
            reason = f"{behind} has not taken up our last trajectory. See its log for a rejection."
        reason += " Nothing is sent meanwhile. Lower the CPU load, or raise motion.commit_s."
        self._warnings["congestion"] = (now_ns, reason)
        if lasted_ns > to_ns(self._guards.node_timeout_s):
            self._report([(cause, reason)])
        return True

    def _advance(self, run: _Run, command: Spline, frontier_ns: int, now_ns: int) -> Spline:
        """`command` with one more step before its brake, or as it is if that would not be safe."""
        is_new, run.counted_ns = frontier_ns > run.counted_ns, max(frontier_ns, run.counted_ns)
        run.paced = {
            ns: row for ns, row in run.paced.items() if 0 < frontier_ns - ns <= 2 * self.step_ns
        }
        settled, step_s = command.rows(command.index(frontier_ns) - 2, 3), to_s(self.step_ns)
        if (plan := self._preview(run, settled, frontier_ns, now_ns)) is None:
            return command
        for leash in self._leashes.values():
            assert self._measured is not None
            offset = wrap(self._measured.position - settled[-1], self._deployment.continuous)
            plan = leash.pulled(plan, settled[-1] + offset)
        last_paced = run.paced.get(frontier_ns - self.step_ns)
        step = self._planner.step(settled, plan, last_paced)
        longer = run.stream.continued(command, frontier_ns, step.points)
        rule = None
        if self._space.guards:
            first = longer.index(frontier_ns) - 2
            path = longer.rows(first, max(len(longer.points) - first, 4) + 1)
            rule = self._space.violation(path, step_s, len(settled))
        if is_new:
            cause = Cause.WORKSPACE if rule else Cause.INTERVENTIONS
            # The way to the start pose is ours, so falling behind it is no fault of the policy's.
            self._count(rule or (None if run.move else step.intervention), now_ns, cause)
        if rule:
            return command
        run.paced[frontier_ns] = step.paced
        return longer

    def _preview(self, run: _Run, settled: Array, frontier_ns: int, now_ns: int) -> Array | None:
        if move := run.move:
            elapsed_s = to_s(frontier_ns - run.start_ns)
            if elapsed_s > move.duration_s and np.abs(settled - move.goal).max() < ARRIVED_RAD:
                self._report([(Cause.ARRIVED, "The robot is at the start pose. Arm it to go on.")])
            return move.at(elapsed_s + np.arange(self._planner.preview_steps) * to_s(self.step_ns))
        was_dry, run.dry = run.dry, run.timeline.is_dry(frontier_ns)
        if not run.dry:
            return run.timeline.preview(frontier_ns)
        if not was_dry:
            self._note_underrun(now_ns)
        self._require_actions(to_s(frontier_ns - run.timeline.end_ns))
        return None
