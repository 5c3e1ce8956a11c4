"""Whether the robot's own links stay apart along a path of the joints."""

from itertools import combinations

import mujoco
import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.dynamics.collision_model import compile_with_shapes
from sim2real_bridge.dynamics.kinematics import Kinematics

SIGHT_M = 1.0  # no distance is measured further


class SelfCollision:
    """A pair is measured again only when the joints between may have used up its distance."""

    def __init__(self, deployment: Deployment) -> None:
        urdf, settings = deployment.require_urdf("collisions"), deployment.parameters.self_collision
        model, shapeless = compile_with_shapes(urdf)
        tree = self._tree = Kinematics(urdf, deployment.joints, model)
        self._margin_m = settings.margin_m
        self.warnings = [
            f"Self-collision is not checked for {', '.join(shapeless)}, whose meshes are missing, "
            "or neither STL nor OBJ."
        ] * bool(shapeless)
        ignored = _ignored_pairs(deployment, urdf.links)
        names = self._names = [model.body(body).name for body in model.geom_bodyid]
        self._pairs = [
            (first, second)
            for first, second in combinations(range(model.ngeom), 2)
            if {names[first], names[second]} not in ignored
            and self._can_meet(first, second, deployment)
        ]
        if deployment.contract.default_position is not None:
            tree.move(deployment.contract.default_pose())
            self._pairs = [pair for pair in self._pairs if self._distance_m(pair) >= self._margin_m]
        # (joints, pairs): the most that a radian or metre of each joint changes each distance.
        self._levers = np.zeros((len(deployment.joints), len(self._pairs)))
        for index, (first, second) in enumerate(self._pairs):
            between = tree.joints_between(names[first], names[second])
            self._levers[:, index] = between * (self._reach_m(first) + self._reach_m(second))
        self._known_at, self._known_m = (
            np.zeros(self._levers.T.shape),
            np.full(len(self._pairs), -np.inf),
        )

    def violation(self, path: Array, step_s: float, settled: int) -> str | None:
        """`path` is (points, joints), of which the first `settled` can no longer change."""
        # The curve between two points is nowhere further from both than this.
        sway_m = np.abs(np.diff(path, axis=0, prepend=path[:1], append=path[-1:])) @ self._levers
        needed_m = np.maximum(np.maximum(sway_m[1:], sway_m[:-1]) / 2, self._margin_m)
        moved = np.abs(path[:, None] - self._known_at)
        doubtful = self._known_m - np.einsum("kpj,jp->kp", moved, self._levers) < needed_m
        for point in range(settled - 1, len(path)):
            if not doubtful[point].any():
                continue
            self._tree.move(path[point])
            for pair in doubtful[point].nonzero()[0].tolist():
                distance_m = self._distance_m(self._pairs[pair])
                self._known_at[pair], self._known_m[pair] = path[point], distance_m
                # A pair that is within the margin already may part, but come no nearer.
                if distance_m < self._margin_m and point < settled:
                    needed_m[needed_m[:, pair] == self._margin_m, pair] = max(distance_m - 1e-9, 0)
                if distance_m < needed_m[point, pair] and (point >= settled or distance_m <= 0):
                    first, second = (self._names[geom] for geom in self._pairs[pair])
                    return f"'{first}' must stay clear of '{second}'"
                left_m = distance_m - np.abs(path - path[point]) @ self._levers[:, pair]
                doubtful[:, pair] &= left_m < needed_m[:, pair]
        return None

    def _distance_m(self, pair: tuple[int, int]) -> float:
        return float(
            mujoco.mj_geomDistance(self._tree.model, self._tree.data, *pair, SIGHT_M, None)
        )

    def _can_meet(self, first: int, second: int, deployment: Deployment) -> bool:
        """Neighbours overlap by design, and so do fingers. Another arm's pose is not known."""
        tree, model = self._tree, self._tree.model
        own = set(tree.joint_ids.tolist())
        above = [tree.joints_above(model.geom_bodyid[geom]) for geom in (first, second)]
        known = all(own & tree.joints_above(model.jnt_bodyid[j]) for j in above[0] ^ above[1])
        between = tree.joints_between(self._names[first], self._names[second])
        return known and int((between & ~deployment.grippers).sum()) > 1

    def _reach_m(self, geom: int) -> Array:
        """For each joint above a shape: the furthest that any point of it is from its axis."""
        model = self._tree.model
        reach_m, body = np.zeros(model.njnt), model.geom_bodyid[geom]
        length_m = np.linalg.norm(model.geom_pos[geom]) + model.geom_rbound[geom]
        while body:
            if (joint := model.body_jntadr[body]) >= 0:
                slides = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE
                reach_m[joint] = 1.0 if slides else length_m
                length_m += slides * np.abs(model.jnt_range[joint]).max()
            length_m += np.linalg.norm(model.body_pos[body])
            body = model.body_parentid[body]
        return np.asarray(reach_m[self._tree.joint_ids])


def _ignored_pairs(deployment: Deployment, links: list[str]) -> list[set[str]]:
    pairs = [set(text.split()) for text in deployment.parameters.self_collision.ignore]
    for pair in pairs:
        if len(pair) != 2 or not pair.issubset(links):
            hints = "".join(f" {suggest(name, links)}" for name in sorted(pair.difference(links)))
            problem = f"found {sorted(pair)}. Write two of the URDF's links, a space apart.{hints}"
            raise FileError(deployment.origin, "self_collision.ignore", problem)
    return pairs
