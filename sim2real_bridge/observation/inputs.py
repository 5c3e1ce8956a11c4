"""Joins terms into the model's input tensors."""

import numpy as np

from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Array, Tensors
from sim2real_bridge.contract.terms import Term
from sim2real_bridge.observation.terms import Moment, evaluate


class InputBuilder:
    def __init__(self, contract: Contract) -> None:
        self._inputs = contract.inputs
        self._scalers = {n: spec.scaler(len(contract.joints)) for n, spec in self._inputs.items()}

    def build(self, moment: Moment) -> Tensors:
        tensors: Tensors = {}
        for name, spec in self._inputs.items():
            joined = np.concatenate([_shape(term, evaluate(term, moment)) for term in spec.terms])
            tensors[name] = self._scalers[name].normalize(joined).astype(np.float32)
        return tensors


def _shape(term: Term, values: Array) -> Array:
    if term.clip is None:
        return values * term.scale
    low, high = term.clip
    if term.order == "scale_then_clip":
        return np.clip(values * term.scale, low, high)
    return np.clip(values, low, high) * term.scale
