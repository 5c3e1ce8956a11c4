"""Zones and tool speeds, judged along a path of the joints."""

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.dynamics.link_paths import LinkPaths

MARGIN_M = 0.005
SPEED_HEADROOM = 0.98


class Workspace:
    def __init__(self, deployment: Deployment) -> None:
        parameters = deployment.parameters
        bound = [
            (name, zone, link) for name, zone in parameters.zones.items() for link in zone.links
        ]
        self._tools = list(parameters.tools)
        self._paths = LinkPaths(
            deployment,
            [
                *((zone.frame, link, f"zones.{name}") for name, zone, link in bound),
                *((None, link, f"tools.{link}") for link in self._tools),
            ],
        )
        self._rules = [
            f"'{link}' must stay {zone.keep} the zone '{name}'" for name, zone, link in bound
        ]
        boxes = np.array([[zone.x, zone.y, zone.z] for _, zone, _ in bound]).reshape(-1, 3, 2)
        self._centres_m, self._halves_m = boxes.mean(axis=2), (boxes[..., 1] - boxes[..., 0]) / 2
        self._outside = np.array([zone.keep == "outside" for _, zone, _ in bound], dtype=bool)
        self._radii_m = np.array([zone.radius_m for _, zone, _ in bound])
        self.tune(deployment)

    def tune(self, deployment: Deployment) -> None:
        self._max_m_s = np.array([t.max_speed_m_s for t in deployment.parameters.tools.values()])

    def violation(self, path: Array, step_s: float, settled: int) -> str | None:
        """`path` is (points, joints), of which the first `settled` can no longer change."""
        positions_m = self._paths.positions(path)
        moves_m = positions_m[1:] - positions_m[:-1]
        travel_m, zones = np.linalg.norm(moves_m, axis=2), len(self._rules)
        broken = self._broken(
            positions_m[:, :zones], moves_m[:, :zones], travel_m[:, :zones], settled
        )
        if broken.any():
            return self._rules[broken.argmax()]
        speeds_m_s = travel_m[settled - 1 :, zones:].max(axis=0, initial=0) / step_s
        if (too_fast := speeds_m_s > SPEED_HEADROOM * self._max_m_s).any():
            tool = too_fast.argmax()
            return f"'{self._tools[tool]}' must stay under {self._max_m_s[tool]:g} m/s"
        return None

    def _broken(self, positions_m: Array, moves_m: Array, travel_m: Array, settled: int) -> Array:
        beyond_m = np.abs(positions_m - self._centres_m) - self._halves_m
        from_box_m = np.linalg.norm(np.maximum(beyond_m, 0), axis=2) + np.minimum(
            beyond_m.max(axis=2), 0
        )
        room_m = np.where(self._outside, from_box_m, -from_box_m) - self._radii_m
        # One that starts within the margin may leave it, but come no nearer.
        too_near = room_m[settled - 1 :] < np.clip(room_m[:settled].min(axis=0), 0, MARGIN_M)
        # Between its points the curve bulges, and could cut a corner or cross a thin box.
        bulge_m = np.linalg.norm(moves_m[1:] - moves_m[:-1], axis=2) / 4
        cuts = self._outside & (room_m[1:-1] + room_m[2:] < travel_m[1:] + 2 * bulge_m)
        between = (cuts | (room_m[1:-1] < bulge_m))[max(settled - 2, 0) :]
        return np.asarray(too_near.any(axis=0) | between.any(axis=0))
