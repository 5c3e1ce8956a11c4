"""All Cartesian guards that a deployment asks for. MuJoCo is imported only if there are any."""

from typing import Protocol

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array


class PathGuard(Protocol):
    def violation(self, path: Array, step_s: float, settled: int) -> str | None: ...


class Space:
    def __init__(self, deployment: Deployment) -> None:
        parameters, urdf = deployment.parameters, deployment.urdf
        self.guards: list[PathGuard] = []
        self.warnings: list[str] = []
        self._workspace = None
        if parameters.zones or parameters.tools:
            from sim2real_bridge.safety.workspace import Workspace

            self._workspace = Workspace(deployment)
            self.guards.append(self._workspace)
        # Legs and fingers touch each other in normal use.
        if (
            urdf
            and urdf.has_shapes
            and parameters.self_collision.enabled
            and not deployment.is_compliant
        ):
            from sim2real_bridge.safety.self_collision import SelfCollision

            self.guards.append(shapes := SelfCollision(deployment))
            self.warnings = shapes.warnings

    def tune(self, deployment: Deployment) -> None:
        if self._workspace:
            self._workspace.tune(deployment)

    def violation(self, path: Array, step_s: float, settled: int = 1) -> str | None:
        """The rule that the path breaks. Its first `settled` points can no longer change."""
        for guard in self.guards:
            if rule := guard.violation(path, step_s, settled):
                return rule
        return None
