"""One step from the timeline to the next control point, noting where the policy was overruled."""

from dataclasses import dataclass, replace

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns, to_s, within
from sim2real_bridge.motion.limiter import TOLERANCE, Limiter, state_after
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
        self._joints, self._scales = deployment.joints, deployment.tolerance_scale.tolist()
        self._hard = [Limiter(deployment.limits, j, self._step_s) for j in range(len(self._joints))]
        self._grippers = deployment.grippers.tolist()
        self._tools = None
        if deployment.parameters.tools:
            from sim2real_bridge.motion.tool_pace import ToolPace  # MuJoCo is slow to import

            self._tools = ToolPace(deployment, self._step_s)
        self.tune(deployment, 1.0)

    def tune(self, deployment: Deployment, speed_scale: float) -> None:
        """Limits that are tighter than the first take over as soon as the motion is within them."""
        parameters = deployment.parameters
        limits = self._limits = replace(
            deployment.limits, velocity=speed_scale * deployment.limits.velocity
        )
        tuned = [Limiter(limits, joint, self._step_s) for joint in range(len(self._joints))]
        self._limiters = [
            h if vars(h) == vars(t) else t for h, t in zip(self._hard, tuned, strict=True)
        ]
        self._tracker = Tracker(parameters.motion.bandwidth_rad_s, self._step_s)
        self.preview_steps = self._tracker.preview_steps
        self._reach = np.outer(np.arange(1, self.preview_steps + 1) * self._step_s, limits.velocity)
        self._max_plan_error_rad = parameters.guards.max_plan_error_rad
        if self._tools:
            self._tools.tune(deployment)

    def step(self, settled: Array, plan: Array, last_paced: Array | None) -> Step:
        """From the last three control points. `last_paced` is of the step before, if it ran."""
        limits, reach = self._limits, self._reach
        allowed = within(plan, limits.min_position, limits.max_position)
        # The tracker is shown the plan as the speed limits let it unfold.
        previous = settled[-1] if last_paced is None else last_paced
        reachable = within(allowed, previous - reach, previous + reach)
        paced = reachable[0]
        reachable[1:] = within(allowed[1:], paced - reach[:-1], paced + reach[:-1])
        intervention = self._intervention(
            plan[0].tolist(), allowed[0].tolist(), paced.tolist(), settled[-1].tolist()
        )
        if self._tools:
            reachable = self._tools.slowed(previous, reachable)
        columns, outlooks = [], self._tracker.outlooks(reachable)
        for last, outlook, limiter, hard, scale in zip(
            settled.T.tolist(), outlooks, self._limiters, self._hard, self._scales, strict=True
        ):
            state = state_after(last[0], last[1], last[2], self._step_s)
            points = limiter.step(state, *self._tracker.step(limiter, state, outlook, scale))
            columns.append(
                points if limiter is hard or limiter.admits(state) else hard.step(state, points[0])
            )
        length = max(map(len, columns))
        padded = [column + column[-1:] * (length - len(column)) for column in columns]
        return Step(np.array(padded).T, reachable[0], intervention)

    def _intervention(
        self, asked: list[float], allowed: list[float], paced: list[float], position: list[float]
    ) -> str | None:
        for joint, scale in enumerate(self._scales):
            if abs(asked[joint] - allowed[joint]) > POSITION_GRACE_RAD * scale:
                what = "beyond its position limit"
            elif self._grippers[joint]:  # it is told to jump, so it is always held back
                continue
            elif abs(allowed[joint] - paced[joint]) > TOLERANCE:
                what = "to move faster than its velocity limit"
            elif abs(asked[joint] - position[joint]) > self._max_plan_error_rad * scale:
                what = "further than it can follow"
            else:
                continue
            evidence = f"asked for {asked[joint]:.3f} at {position[joint]:.3f}"
            return f"'{self._joints[joint]}' was sent {what} ({evidence})"
        return None
