"""From a model's output to joint targets in physical units."""

import numpy as np

from sim2real_bridge.contract.errors import PolicyError
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Array


class ActionMap:
    def __init__(self, contract: Contract) -> None:
        self._joints = contract.joints
        self._action = contract.action
        self._scaler = contract.action_scaler()
        self._scale = contract.per_joint(contract.action.scale)
        self._default = contract.default_pose()

    def anchor(self, observed: Array) -> Array:
        """What the action of an observation with these joint positions is counted from."""
        if self._action.mode == "relative_to_observed":
            return observed
        return self._default * (self._action.mode == "offset_from_default")

    def targets(self, raw: Array, anchor: Array) -> Array:
        # Before clipping, which would turn an infinity into a plausible number.
        if not (finite := np.isfinite(raw)).all():
            row, column = np.argwhere(~finite)[0]
            raise PolicyError(
                f"The model returned a non-finite action: {raw[row, column]} for "
                f"'{self._joints[column]}' in row {row}. Check its inputs and normalization."
            )
        if self._action.clip:
            raw = np.clip(raw, self._action.clip[0], self._action.clip[1])
        return anchor + self._scale * self._scaler.restore(raw)
