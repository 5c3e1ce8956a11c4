"""From a model's output to joint targets in physical units."""

import numpy as np

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import PolicyError
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Array, within, wrap


class ActionMap:
    """For joint positions and velocities."""

    def __init__(self, contract: Contract) -> None:
        action, count = contract.action, len(contract.joints)
        self.warnings: list[str] = []  # about the last output
        self._labels, self._clip = contract.action_labels, action.clip
        self._scaler = contract.action_scaler()
        self._scale = schema.per_joint(action.scale, self._labels, "scale")
        self._gains, zeros = (values[:count] for values in contract.unit_gains_and_zeros())
        modes = np.array(contract.modes)
        rates = ~np.isin(contract.joints, action.grippers) & (action.quantity == "velocity")
        self._gains = np.where(rates, self._gains / contract.rate_hz, self._gains)
        # A velocity acts during its period, so the position that it leads to is due a row later.
        self._rates, self.extra_rows = rates, int(rates.any() and action.horizon > 1)
        self._relative = modes == "relative_to_observed"
        self._incremental = (modes == "incremental") | rates
        self._fixed_anchor = np.where(modes == "absolute", zeros, contract.default_pose())
        self._wrapped = contract.wrapped_joints()[:count] & ~self._relative & ~self._incremental
        self._lowest, self._highest = (
            np.full(count, open_end) if bound is None else contract.per_joint(bound)
            for bound, open_end in ((action.min_target, -np.inf), (action.max_target, np.inf))
        )

    def targets(self, raw: Array, observed: Array, last_target: Array) -> Array:
        """(rows, joints). The last two arguments are physical, and from its observation."""
        return self._joint_targets(self._values(raw), observed, last_target)

    def raw(self, targets: Array, observed: Array, last_target: Array) -> Array:
        """The output that would give these targets: the inverse of `targets`."""
        return self._output(self._joint_values(targets, observed, last_target))

    def spread(self, raws: Array) -> Array:
        """For each joint, the largest standard deviation between an ensemble's outputs."""
        values = np.array([self._values(raw) for raw in raws])
        steps = np.where(self._incremental, values.cumsum(axis=1), values) * self._gains
        return np.asarray(steps.std(axis=0).max(axis=0))

    def _values(self, raw: Array) -> Array:
        """In the policy's units."""
        # Before clipping, which would turn an infinity into a plausible number.
        if not (finite := np.isfinite(raw)).all():
            row, column = np.argwhere(~finite)[0]
            raise PolicyError(
                f"The model returned a non-finite action: {raw[row, column]} for "
                f"'{self._labels[column]}' in row {row}. Check its inputs and normalization."
            )
        if self._clip:
            raw = np.clip(raw, self._clip[0], self._clip[1])
        return np.asarray(self._scale * self._scaler.restore(raw))

    def _output(self, values: Array) -> Array:
        return self._scaler.normalize(
            np.divide(values, self._scale, out=0 * values, where=self._scale != 0)
        )

    def _joint_targets(self, values: Array, observed: Array, last_target: Array) -> Array:
        steps = self._gains * values
        targets = np.where(self._relative, observed, self._fixed_anchor) + steps
        if self._incremental.any():
            targets = np.where(self._incremental, last_target + steps.cumsum(axis=0), targets)
        if self.extra_rows:
            later, held = np.vstack([last_target, targets]), np.vstack([targets, targets[-1]])
            targets = np.where(self._rates, later, held)
        targets = within(targets, self._lowest, self._highest)
        if self._wrapped.any():
            turns = wrap(np.diff(targets, axis=0, prepend=observed[None]), self._wrapped)
            targets = np.where(self._wrapped, observed + turns.cumsum(axis=0), targets)
        return np.asarray(targets)

    def _joint_values(self, targets: Array, observed: Array, last_target: Array) -> Array:
        if self.extra_rows:
            last_target = np.where(self._rates, targets[0], last_target)
            targets = np.where(self._rates, targets[1:], targets[:-1])
        steps = targets - np.where(self._relative, observed, self._fixed_anchor)
        steps = np.where(
            self._incremental, np.diff(targets, axis=0, prepend=last_target[None]), steps
        )
        return np.asarray(wrap(steps, self._wrapped) / self._gains)


def action_map(deployment: Deployment) -> ActionMap:
    if not deployment.contract.action.tools:
        return ActionMap(deployment.contract)
    from sim2real_bridge.policy.pose_actions import PoseActionMap  # MuJoCo is slow to import

    return PoseActionMap(deployment)
