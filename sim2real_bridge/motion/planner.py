"""One step from the timeline to the next control point, noting where the policy was overruled."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.motion.limiter import Limiter, State, slew
from sim2real_bridge.motion.tracker import Tracker

# Policies often ask for a hair more than a joint's range, for example to close a gripper.
POSITION_GRACE_RAD = 0.02


@dataclass(frozen=True)
class Step:
    points: Array  # the next control point, then the brake
    intervention: str | None


class Planner:
    def __init__(self, deployment: Deployment) -> None:
        motion, scale = deployment.parameters.motion, deployment.tolerance_scale
        self.step_ns = to_ns(1 / motion.rate_hz)
        self._joints, self._limits = deployment.joints, deployment.limits
        self._limiter = Limiter(self._limits, to_s(self.step_ns))
        self._tracker = Tracker(self._limiter, motion.bandwidth_rad_s, scale)
        self.preview_steps = self._tracker.preview_steps
        self._reach = np.outer(np.arange(self.preview_steps), self._limits.velocity)
        self._reach *= to_s(self.step_ns)
        self._grace = POSITION_GRACE_RAD * scale
        self._max_plan_error = deployment.parameters.guards.max_plan_error_rad * scale
        # A gripper is told to jump, so being held back is no intervention.
        self.grippers = np.isin(deployment.joints, deployment.contract.action.grippers)
        self._paced: Array | None = None

    def interrupt(self) -> None:
        """The next step does not follow on from the last."""
        self._paced = None

    def step(self, state: State, plan: Array) -> Step:
        limits = self._limits
        allowed = np.minimum(np.maximum(plan, limits.min_position), limits.max_position)
        # The tracker is shown the plan as the speed limit lets it unfold.
        previous = state.position if self._paced is None else self._paced
        paced, too_fast = slew(previous, allowed[0], limits.velocity, to_s(self.step_ns))
        self._paced = paced
        reachable = np.minimum(np.maximum(allowed, paced - self._reach), paced + self._reach)
        points, clipped = self._limiter.step(state, self._tracker.step(state, reachable))
        for overruled, what in (
            (np.abs(plan[0] - allowed[0]) > self._grace, "beyond its position limit"),
            (too_fast & ~self.grippers, "to move faster than its velocity limit"),
            (
                np.abs(plan[0] - state.position)
                > np.where(self.grippers, np.inf, self._max_plan_error),
                "further than it can follow",
            ),
            (clipped, "to move beyond its limits"),
        ):
            if overruled.any():
                joint = int(overruled.argmax())
                asked = f"asked for {plan[0, joint]:.3f} at {state.position[joint]:.3f}"
                return Step(points, f"'{self._joints[joint]}' was sent {what} ({asked})")
        return Step(points, None)
