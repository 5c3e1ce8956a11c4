"""The stream of trajectory windows: each starts in the past and ends at rest."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.motion.spline import Spline

# A controller that finds the first point in the future starts from the measured position.
LOOK_BACK_NS = to_ns(0.1)
# It rejects a window whose last point has passed.
REST_NS = to_ns(0.2)


@dataclass(frozen=True)
class Window:
    """A JointTrajectory: point k is due at stamp + offsets[k]."""

    stamp_ns: int
    offsets_ns: list[int]
    values: Array  # positions, velocities and accelerations: (3, points, joints)

    def of(self, columns: list[int]) -> "Window":
        return Window(self.stamp_ns, self.offsets_ns, self.values[..., columns])


class Stream:
    """What the controller was told. It holds the brake too, so a late step continues from that."""

    def __init__(
        self, position: Array, now_ns: int, step_ns: int, commit_ns: int, history_ns: int
    ) -> None:
        self._step_ns = step_ns
        # Half of the committed stretch is kept for transport; a step may be late by the rest.
        self._margin_ns = commit_ns // 2
        self._lateness_ns = min(commit_ns - self._margin_ns, step_ns) * 3 // 4
        self._commit_ns = commit_ns
        self._history_steps = (history_ns + LOOK_BACK_NS + commit_ns) // step_ns + 4
        self.command = Spline(now_ns + commit_ns, step_ns, position[None])

    def frontier_ns(self, now_ns: int) -> int:
        """The time of the newest control point that can no longer change."""
        earliest_ns = now_ns + self._commit_ns - self._lateness_ns
        steps = -((self.command.start_ns - earliest_ns) // self._step_ns)
        # A control point shapes the curve from two steps before its own time.
        return self.command.start_ns + (steps + 1) * self._step_ns

    def change_ns(self, frontier_ns: int) -> int:
        """When the curve starts to show a change in what follows `frontier_ns`."""
        return frontier_ns - self._step_ns

    def deadline_ns(self, frontier_ns: int) -> int:
        """The last moment to send such a change."""
        return self.change_ns(frontier_ns) - self._margin_ns

    def has_come(self, frontier_ns: int, now_ns: int) -> bool:
        """Whether the step that plans from `frontier_ns` is due by now."""
        return frontier_ns - self._step_ns - self._commit_ns <= now_ns

    def continued(self, command: Spline, frontier_ns: int, points: Array) -> Spline:
        """`command` with `points` in place of all that follows `frontier_ns`."""
        kept = self._history_steps
        joined = np.concatenate([command.rows(command.index(frontier_ns) - kept, kept + 1), points])
        moving = (joined != joined[-1]).any(axis=1).nonzero()[0]
        length = moving[-1] + 2 if len(moving) else 1
        return Spline(frontier_ns - kept * self._step_ns, self._step_ns, joined[:length])

    def freeze(self, columns: list[int], time_ns: int) -> None:
        """Those joints were told nothing after `time_ns`, so they stand where they were then."""
        command = self.command
        first = max(min(command.index(time_ns), len(command.points)) - 1, 0)
        points = command.points.copy()
        points[first:, columns] = command.at(time_ns)[columns]
        self.command = Spline(command.start_ns, self._step_ns, points)


def window(command: Spline, now_ns: int) -> Window:
    step_ns = command.step_ns
    # A stamp of zero would mean "start on arrival", and simulated time starts there.
    first = max(now_ns - LOOK_BACK_NS - command.start_ns, step_ns - command.start_ns) // step_ns
    count = max(len(command.points) - first + 1, 1)
    stamp_ns = command.start_ns + first * step_ns
    offsets_ns = list(range(0, count * step_ns, step_ns))
    offsets_ns.append(max(offsets_ns[-1] + step_ns, now_ns - stamp_ns + REST_NS))
    return Window(stamp_ns, offsets_ns, np.array(command.knots(first, count + 1)))
