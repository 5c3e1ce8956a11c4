"""A policy in an ONNX file, on the CPU."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from sim2real_bridge.contract.errors import FileError, PolicyError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.inputs import Input
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Array, Tensors
from sim2real_bridge.contract.schema import SettingError, require_known

DTYPES: dict[str, type[np.generic]] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
    "tensor(string)": np.object_,
}
FATAL_ONLY = 4


class OnnxPolicy:
    """Checks the model against the contract, and runs it once, when it is made."""

    def __init__(
        self, model: str, contract: Contract, contract_file: Path, threads: int = 1
    ) -> None:
        self._file = resolve(model, contract_file.parent)
        self._feedback = contract.state
        self._outputs = [contract.action.output, *contract.state.values()]
        self._action_shape = (contract.action.horizon, len(contract.action_labels))
        try:
            self._session = _open(self._file, threads)
            self._blanks = self._blank_inputs(contract)
            self.reset()
            self.infer({name: self._blanks[name] for name in contract.inputs})
        except SettingError as error:
            raise FileError(contract_file, error.key, str(error)) from None
        except PolicyError as error:
            raise FileError(contract_file, "action", str(error)) from None
        self.reset()

    def reset(self) -> None:
        self._state = {name: self._blanks[name] for name in self._feedback}

    def infer(self, inputs: Tensors) -> Array:
        try:
            feed = {
                name: inputs[name].astype(blank.dtype, copy=False).reshape(blank.shape)
                for name, blank in self._blanks.items()
                if name not in self._state
            }
            action, *state = self._session.run(self._outputs, feed | self._state)
        except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
            raise PolicyError(
                f"{self._file} failed: {error}. Check it against the contract."
            ) from None
        if _squeezed(np.shape(action)) != _squeezed(self._action_shape):
            rows, joints = self._action_shape
            raise PolicyError(
                f"{self._file} returns the shape {list(np.shape(action))}, not {rows} row(s) of "
                f"{joints} joints. Correct action.horizon, action.output or joints."
            )
        self._state = dict(zip(self._feedback, state, strict=True))
        return np.asarray(action, dtype=float).reshape(self._action_shape)

    def _blank_inputs(self, contract: Contract) -> Tensors:
        """Zeros of the type and shape that each input of the model takes."""
        declared = {node.name: node for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        where = f"in {self._file.name} called"
        require_known(contract.inputs, declared, "inputs", f"input {where}")
        require_known(contract.state, declared, "state", f"input {where}")
        require_known(contract.state.values(), outputs, "state", f"output {where}")
        require_known([contract.action.output], outputs, "action.output", f"output {where}")
        blanks: Tensors = {}
        for name, node in declared.items():
            if (name in contract.inputs) == (name in contract.state):
                problem = (
                    f"{self._file.name} takes '{name}'. Describe it once: here, or under state."
                )
                raise SettingError("inputs", problem)
            blanks[name] = self._blank(node, contract.inputs.get(name), contract.joints)
            if blanks[name].dtype == object:
                (source,) = contract.inputs[name].terms[0].source_names
                blanks[name].fill(contract.sources[source].default or "")
        return blanks

    def _blank(self, node: Any, spec: Input | None, joints: list[str]) -> NDArray[Any]:
        dtype, ours = DTYPES.get(node.type), spec.dtype if spec else np.float32
        if dtype is None or np.dtype(dtype).kind.replace("O", "U") != np.dtype(ours).kind:
            problem = f"it is {ours.__name__.strip('_')}, but {self._file.name} takes {node.type}."
            raise SettingError(
                f"inputs.{node.name}", f"{problem} Correct the dtype, or the export."
            )
        shape = [d if isinstance(d, int) else 1 for d in node.shape]
        if spec:
            ours_shape = spec.tensor_shape(joints)
            shape = _fill_open_dimensions(node.shape, ours_shape, spec.stands_alone)
            if not spec.fits(ours_shape, shape):
                raise SettingError(
                    f"inputs.{node.name}.terms",
                    f"they make {list(ours_shape)} values, but {self._file.name} takes "
                    f"{node.shape}. Give exactly the terms, sizes and layout of training.",
                )
        return np.zeros(shape, dtype)


def _fill_open_dimensions(declared: list[Any], ours: tuple[int, ...], exact: bool) -> list[int]:
    """Ours are matched from the right. A plain vector fills only the last open dimension."""
    matched = [1] * len(declared) + list(ours)
    matched = matched[len(matched) - len(declared) :]
    if not exact and len(ours) == 1 and declared:
        matched[-1] = ours[0] // math.prod(d for d in declared if isinstance(d, int))
    return [d if isinstance(d, int) else size for d, size in zip(declared, matched, strict=True)]


def _open(file: Path, threads: int) -> Any:
    if not file.is_file():
        raise SettingError("model", f"there is no file {file}. Give its path from this folder.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    # Idle threads that spin would take a core from the relay.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        detail = str(error).splitlines()[0].rpartition("failed:")[2].strip(" .")
        problem = f"{file} is not a usable ONNX model ({detail}). Export it to ONNX again."
        raise SettingError("model", problem) from None


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [dimension for dimension in shape if dimension != 1]
