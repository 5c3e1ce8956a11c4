"""What every backend provides."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from sim2real_bridge.contract.errors import PolicyError, printable
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Array, Tensors
from sim2real_bridge.contract.terms import Text

MAX_DETAIL_CHARACTERS = 400


class Policy(Protocol):
    def infer(self, inputs: Tensors) -> Array:
        """The raw action, (horizon, columns); an ensemble gives one for each member.

        Raises PolicyError.
        """

    def reset(self) -> None:
        """Forget any recurrent state."""


class Backend:
    """A policy that is held to its contract, whatever the model raises or returns."""

    def __init__(self, name: str, contract: Contract) -> None:
        self.name = name  # for messages
        self._outputs = contract.action.outputs
        self._shape = (contract.action.horizon, len(contract.action_labels))
        self._squeezed_shape = _squeezed(self._shape)
        self._fresh = True

    def infer(self, inputs: Tensors) -> Array:
        try:
            fresh, self._fresh = self._fresh, False
            return self._action(self._call(inputs, fresh))
        except PolicyError:
            raise
        except Exception as error:  # noqa: BLE001 (the runtimes' errors share no other base)
            problem = f"{self.name} failed: {detail(error)}. Check it against the contract."
            raise PolicyError(problem) from None

    def reset(self) -> None:
        self._fresh = True

    def close(self) -> None:
        """Hang up, if there is a connection."""

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        """One array, or arrays by name. If `fresh`, any state is forgotten first."""
        raise NotImplementedError

    def _action(self, result: Any) -> Array:
        rows, columns = self._shape
        if isinstance(result, Mapping):
            if absent := [name for name in self._outputs if name not in result]:
                raise PolicyError(
                    f"{self.name} returns {detail(list(result))}, and no '{absent[0]}'. Correct "
                    "action.output."
                )
            parts = [result[name] for name in self._outputs]
            result = parts[0] if len(parts) == 1 else np.hstack([self._rows(p) for p in parts])
        if result is None:
            raise PolicyError(f"{self.name} returns nothing. Make it return the action.")
        action = np.array(result, dtype=float)  # a copy, since a model may reuse its buffer
        if _squeezed(action.shape) != self._squeezed_shape:
            raise PolicyError(
                f"{self.name} returns the shape {list(action.shape)}, not {rows} row(s) of "
                f"{columns} joints. Correct action.horizon, action.output or joints."
            )
        return action.reshape(rows, columns)

    def _rows(self, part: Any) -> Any:
        rows, shape = self._shape[0], _squeezed(np.shape(part))
        if rows > 1 and (shape[:1] != [rows] or len(shape) > 2):
            raise PolicyError(
                f"{self.name} returns a part of the shape {list(np.shape(part))}, not {rows} rows. "
                "Correct action.horizon or action.output."
            )
        return np.reshape(part, (rows, -1))


def blank_inputs(contract: Contract) -> Tensors:
    """Zeros and default texts, to try a model with."""
    inputs: Tensors = {}
    for name, spec in contract.inputs.items():
        term, shape = spec.terms[0], spec.tensor_shape(contract.joints)
        if isinstance(term, Text):
            inputs[name] = np.full(shape, contract.sources[term.source].default or "")
        else:
            inputs[name] = np.zeros(shape, spec.dtype)
    return inputs


def detail(cause: object) -> str:
    """Another program's words on one line. A traceback has the gist at its end."""
    text = str(cause).strip(". \n") or type(cause).__name__
    if len(text) > MAX_DETAIL_CHARACTERS:
        text = f"...{text[-MAX_DETAIL_CHARACTERS:]}"
    return " ".join(printable(text).split())


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [dimension for dimension in shape if dimension != 1]
