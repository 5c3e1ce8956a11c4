"""The relay for stiff joints.

Every window that it sends ends in a brake, so to stop, it only has to fall silent.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.planner import Planner
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.motion.stream import Stream, Window, window
from sim2real_bridge.motion.timeline import Timeline
from sim2real_bridge.pipeline.relay import Relay
from sim2real_bridge.safety.supervisor import Cause


@dataclass(frozen=True)
class Proposal:
    """A window that is safe to send until `deadline_ns`, and must be dropped after it."""

    window: Window
    command: Spline
    deadline_ns: int


@dataclass
class _Run:
    """All that one arming owns, so that nothing of it reaches the next."""

    stream: Stream
    timeline: Timeline
    frontier_ns: int  # of the last step
    chunk: ActionChunk | None = None  # waiting for the next step
    dry: bool = True


class StiffRelay(Relay):
    def __init__(self, deployment: Deployment, last_epoch: int = 0) -> None:
        super().__init__(deployment, last_epoch)
        max_age_ns = deployment.max_age_ns(JOINT_STATES) or 0
        self._history_ns = max_age_ns + to_ns(self._guards.servo_lag_s)
        self._planner = Planner(deployment)
        self._tolerance_scale = deployment.tolerance_scale
        self._run: _Run | None = None

    def step(self, now_ns: int) -> Proposal | None:
        """Call at `motion.rate_hz`. If the proposal goes out in time, tell `sent`."""
        return self._plan(self._run, now_ns) if self._may_move(now_ns) and self._run else None

    def sent(self, proposal: Proposal) -> None:
        assert self._run is not None
        self._run.stream.command = proposal.command

    def _start(self, position: Array, now_ns: int, next_step_ns: int) -> None:
        commit_ns, planner = to_ns(self._motion.commit_s), self._planner
        stream = Stream(position, next_step_ns, self.step_ns, commit_ns, self._history_ns)
        frontier_ns = stream.frontier_ns(next_step_ns) - self.step_ns
        blend_ns = to_ns(self._motion.blend_s)
        timeline = Timeline(
            self.step_ns,
            blend_ns,
            planner.preview_steps,
            frontier_ns,
            planner.grippers,
            self._tolerance_scale,
        )
        self._run = _Run(stream, timeline, frontier_ns)
        planner.interrupt()

    def _take(self, chunk: ActionChunk, now_ns: int) -> None:
        assert self._run is not None
        self._run.chunk = chunk

    def _faults(self, now_ns: int) -> Iterator[tuple[Cause, str]]:
        assert self._run is not None
        return self.robot.faults(self._run.stream.command, now_ns)

    def _is_at_rest(self, now_ns: int) -> bool:
        return self._run is None or now_ns >= self._run.stream.command.rest_ns

    def _forget_time(self) -> None:
        self._run = None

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
            self._count(step.intervention, now_ns)
            command = stream.continued(frontier_ns, step.points)
        if not self.running:
            return None
        return Proposal(window(command, now_ns), command, stream.deadline_ns(frontier_ns))

    def _wait_for_actions(self, run: _Run, now_ns: int) -> None:
        self._planner.interrupt()
        if not run.dry:
            run.dry = True
            self._note_underrun(now_ns)
        self._require_actions(to_s(run.frontier_ns - run.timeline.end_ns))
