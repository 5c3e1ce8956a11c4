"""Several policies that are asked the same question."""

import numpy as np

from sim2real_bridge.contract.quantities import Array, Tensors
from sim2real_bridge.policy.interface import Policy


class Ensemble:
    def __init__(self, members: list[Policy]) -> None:
        self._members = members

    def infer(self, inputs: Tensors) -> Array:
        return np.array([member.infer(inputs) for member in self._members])

    def reset(self) -> None:
        for member in self._members:
            member.reset()
