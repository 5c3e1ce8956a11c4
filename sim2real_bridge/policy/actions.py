"""From a model's output to joint targets in physical units."""

import numpy as np

from sim2real_bridge.contract.errors import PolicyError
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Array, wrap


class ActionMap:
    def __init__(self, contract: Contract) -> None:
        action, count = contract.action, len(contract.joints)
        self._joints, self._clip = contract.joints, action.clip
        self._scaler = contract.action_scaler()
        gains, zeros = (values[:count] for values in contract.unit_gains_and_zeros())
        self._scale = gains * contract.per_joint(action.scale)
        modes = np.array(contract.modes)
        self._relative, self._incremental = modes == "relative_to_observed", modes == "incremental"
        self._fixed_anchor = np.where(modes == "absolute", zeros, contract.default_pose())
        self._wrapped = contract.wrapped_joints()[:count] & ~self._relative & ~self._incremental
        self._lowest, self._highest = (
            np.full(count, open_end) if bound is None else contract.per_joint(bound)
            for bound, open_end in ((action.min_target, -np.inf), (action.max_target, np.inf))
        )

    def targets(self, raw: Array, observed: Array, last_target: Array) -> Array:
        """(rows, joints). The last two arguments are physical, and from its observation."""
        # Before clipping, which would turn an infinity into a plausible number.
        if not (finite := np.isfinite(raw)).all():
            row, column = np.argwhere(~finite)[0]
            raise PolicyError(
                f"The model returned a non-finite action: {raw[row, column]} for "
                f"'{self._joints[column]}' in row {row}. Check its inputs and normalization."
            )
        if self._clip:
            raw = np.clip(raw, self._clip[0], self._clip[1])
        steps = self._scale * self._scaler.restore(raw)
        targets = np.where(self._relative, observed, self._fixed_anchor) + steps
        if self._incremental.any():
            targets = np.where(self._incremental, last_target + steps.cumsum(axis=0), targets)
        targets = np.minimum(np.maximum(targets, self._lowest), self._highest)
        if self._wrapped.any():
            turns = wrap(np.diff(targets, axis=0, prepend=observed[None]), self._wrapped)
            targets = np.where(self._wrapped, observed + turns.cumsum(axis=0), targets)
        return np.asarray(targets)

    def raw(self, targets: Array, observed: Array, last_target: Array) -> Array:
        """The output that would give these targets: the inverse of `targets`."""
        steps = targets - np.where(self._relative, observed, self._fixed_anchor)
        steps = np.where(
            self._incremental, np.diff(targets, axis=0, prepend=last_target[None]), steps
        )
        steps = wrap(steps, self._wrapped)
        return self._scaler.normalize(
            np.divide(steps, self._scale, out=0 * steps, where=self._scale != 0)
        )
