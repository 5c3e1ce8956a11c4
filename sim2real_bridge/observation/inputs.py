"""Shapes terms, keeps their history, and joins them into the model's input tensors."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.camera_terms import Depth, PictureTerm
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.inputs import Input
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.contract.terms import Term
from sim2real_bridge.observation.moment import Moment
from sim2real_bridge.observation.terms import reader


@dataclass(frozen=True)
class TermValue:
    """One term at one tick. Pictures have their channels last."""

    physical: NDArray[Any]  # in the term's unit
    shaped: NDArray[Any]  # after offset, clip and scale


def shape_term(term: Term, values: NDArray[Any], clip: bool = True) -> NDArray[Any]:
    if term.offset != 0.0:
        values = values - term.offset
    if clip and term.clip and term.order != "scale_then_clip":
        values = np.clip(values, term.clip[0], term.clip[1])
    if term.scale != 1.0:
        values = values * term.scale
    if clip and term.clip and term.order == "scale_then_clip":
        values = np.clip(values, term.clip[0], term.clip[1])
    return np.where(np.isnan(values), term.invalid, values) if isinstance(term, Depth) else values


class _InputBuilder:
    def __init__(self, spec: Input, deployment: Deployment) -> None:
        self._spec = spec
        self._readers = [reader(term, deployment) for term in spec.terms]
        self._scaler = spec.scaler(deployment.joints).astype(
            np.float32 if spec.stands_alone else float
        )
        self._shape = spec.tensor_shape(deployment.joints)
        self._pasts: list[deque[NDArray[Any]]] = [deque(maxlen=t.length) for t in spec.terms]

    def read(self, moment: Moment) -> list[TermValue]:
        physical = [read(moment) for read in self._readers]
        return [
            TermValue(v, shape_term(t, v)) for t, v in zip(self._spec.terms, physical, strict=True)
        ]

    def advance(self, values: list[TermValue], first: bool) -> NDArray[Any]:
        spec = self._spec
        stacks = [
            _stack(term, past, value.shaped, first)
            for term, past, value in zip(spec.terms, self._pasts, values, strict=True)
        ]
        tensor = stacks[0] if spec.stands_alone else spec.join(stacks)
        if spec.is_normalized:
            tensor = self._scaler.normalize(tensor)
        if isinstance(term := spec.terms[0], PictureTerm) and term.layout == "CHW":
            tensor = np.moveaxis(tensor, -1, -3)
        return np.ascontiguousarray(tensor, dtype=spec.dtype).reshape(self._shape)


def _stack(term: Term, past: deque[NDArray[Any]], value: NDArray[Any], first: bool) -> NDArray[Any]:
    if term.history is None:
        return value[None]
    if first or not past:
        past.extend(
            [value if term.history.fill == "repeat_first" else np.zeros_like(value)] * term.length
        )
    past.append(value)
    return np.array(past)[:: 1 if term.history.order == "oldest_first" else -1]


class InputBuilder:
    def __init__(self, deployment: Deployment) -> None:
        inputs = deployment.contract.inputs
        self._builders = {name: _InputBuilder(spec, deployment) for name, spec in inputs.items()}

    def read(self, moment: Moment) -> dict[str, list[TermValue]]:
        """Each input's terms. Changes nothing; raises SensorError."""
        return {name: builder.read(moment) for name, builder in self._builders.items()}

    def advance(self, values: dict[str, list[TermValue]], first: bool) -> Tensors:
        """Add one policy step to the history, which starts afresh if this is the `first`."""
        return {name: b.advance(values[name], first) for name, b in self._builders.items()}
