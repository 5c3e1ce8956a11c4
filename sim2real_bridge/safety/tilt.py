"""Whether a legged robot is still upright."""

import math
from collections.abc import Iterator

from sim2real_bridge.contract import terms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.observation.moment import Moment
from sim2real_bridge.safety.events import Cause
from sim2real_bridge.safety.excursions import Finding


class Tilt:
    def __init__(self, deployment: Deployment) -> None:
        kinds = (terms.ProjectedGravity, terms.Orientation)
        found = [term for term in deployment.contract.terms if isinstance(term, kinds)]
        self._terms = found[:1] if deployment.is_compliant else []
        self._max_rad = deployment.parameters.guards.max_tilt_rad

    def findings(self, measured: Moment) -> Iterator[Finding]:
        for term in self._terms:
            x, y, _, _ = measured.attitude(term.source, term.frame).as_quat()
            if (tilt_rad := 2 * math.asin(min(math.hypot(x, y), 1.0))) > self._max_rad:
                yield Finding(
                    term.source,
                    Cause.TILT.value,
                    f"'{term.frame}' is tilted by {tilt_rad:.2f} rad, and guards.max_tilt_rad is "
                    f"{self._max_rad:g}. Stand the robot up, or correct its IMU's frame.",
                )
