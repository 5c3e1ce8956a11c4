"""One step from the timeline to the next control point, noting where the policy was overruled."""

from dataclasses import dataclass, replace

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
    paced: Array  # how far the speed limits have let the plan unfold
    intervention: str | None


class Planner:
    def __init__(self, deployment: Deployment) -> None:
        self._step_s = to_s(to_ns(1 / deployment.parameters.motion.rate_hz))
        self._joints, self._scale = deployment.joints, deployment.tolerance_scale
        self._hard = Limiter(deployment.limits, self._step_s)
        self._grace = POSITION_GRACE_RAD * self._scale
        # A gripper is told to jump, so being held back is no intervention.
        self._gliding = ~deployment.grippers
        self._tools = None
        if deployment.parameters.tools:
            from sim2real_bridge.motion.tool_pace import ToolPace  # MuJoCo is slow to import

            self._tools = ToolPace(deployment, self._step_s)
        self.tune(deployment, 1.0)

    def tune(self, deployment: Deployment, speed_scale: float) -> None:
        """Limits that are tighter than the first take over as soon as the motion is within them."""
        parameters, hard = deployment.parameters, self._hard.limits
        limits = replace(deployment.limits, velocity=speed_scale * deployment.limits.velocity)
        unchanged = all(np.array_equal(v, vars(hard)[kind]) for kind, v in vars(limits).items())
        self._limiter = self._hard if unchanged else Limiter(limits, self._step_s)
        self._tracker = Tracker(self._limiter, parameters.motion.bandwidth_rad_s, self._scale)
        self.preview_steps = self._tracker.preview_steps
        self._reach = np.outer(np.arange(self.preview_steps) * self._step_s, limits.velocity)
        max_error = parameters.guards.max_plan_error_rad * self._scale
        self._max_plan_error = np.where(self._gliding, max_error, np.inf)
        if self._tools:
            self._tools.tune(deployment)

    def step(self, state: State, plan: Array, last_paced: Array | None) -> Step:
        """`last_paced` is that of the step before, if this one follows on from it."""
        limiter, limits = self._limiter, self._limiter.limits
        allowed = np.minimum(np.maximum(plan, limits.min_position), limits.max_position)
        # The tracker is shown the plan as the speed limits let it unfold.
        previous = state.position if last_paced is None else last_paced
        paced, too_fast = slew(previous, allowed[0], limits.velocity, self._step_s)
        reachable = np.minimum(np.maximum(allowed, paced - self._reach), paced + self._reach)
        if self._tools:
            reachable = self._tools.slowed(previous, reachable)
        points = limiter.step(state, *self._tracker.step(state, reachable))
        if limiter is not self._hard and not limiter.admits(state):
            points = self._hard.step(state, points[0])
        for overruled, what in (
            (np.abs(plan[0] - allowed[0]) > self._grace, "beyond its position limit"),
            (too_fast & self._gliding, "to move faster than its velocity limit"),
            (np.abs(plan[0] - state.position) > self._max_plan_error, "further than it can follow"),
        ):
            if overruled.any():
                joint = int(overruled.argmax())
                asked = f"asked for {plan[0, joint]:.3f} at {state.position[joint]:.3f}"
                return Step(
                    points, reachable[0], f"'{self._joints[joint]}' was sent {what} ({asked})"
                )
        return Step(points, reachable[0], None)
