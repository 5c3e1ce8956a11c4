"""Slows a plan along its own path, so that no tool is too fast. It guarantees nothing."""

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.dynamics.link_paths import LinkPaths

SPEED_SHARE = 0.9  # the rest is for the tracker's catching up


class ToolPace:
    def __init__(self, deployment: Deployment, step_s: float) -> None:
        links = deployment.parameters.tools
        self._paths = LinkPaths(deployment, [(None, link, f"tools.{link}") for link in links])
        self._step_s = step_s
        self.tune(deployment)

    def tune(self, deployment: Deployment) -> None:
        speeds_m_s = [tool.max_speed_m_s for tool in deployment.parameters.tools.values()]
        self._reach_m = SPEED_SHARE * self._step_s * np.array(speeds_m_s)

    def slowed(self, previous: Array, plan: Array) -> Array:
        """`previous` is the row before the plan's first."""
        rows = np.concatenate([previous[None], plan])
        travel_m = np.linalg.norm(np.diff(self._paths.positions(rows), axis=0), axis=2)
        needed = (travel_m / self._reach_m).max(axis=1)  # steps, for each stretch
        if needed.max() <= 1:
            return plan
        # As early as the speed allows, and no row before it is due.
        progress, steps = np.append(0.0, np.cumsum(needed + 1e-6)), np.arange(len(rows))
        reached = steps + np.minimum.accumulate(progress - steps)
        at = np.interp(reached[1:], progress, steps)
        before = np.minimum(at.astype(int), len(plan) - 1)
        return np.asarray(rows[before] + (at - before)[:, None] * (rows[before + 1] - rows[before]))
