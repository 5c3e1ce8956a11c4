"""A policy in an ONNX file."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.inputs import Input
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.contract.runner_parameters import Runner
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.policy.interface import Backend

DTYPES: dict[str, type[np.generic]] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
    "tensor(string)": np.object_,
}
FATAL_ONLY = 4
CPU, CUDA, TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt"))


class OnnxPolicy(Backend):
    def __init__(self, model: str, deployment: Deployment) -> None:
        contract = deployment.contract
        self._file = resolve(model, deployment.contract_file.parent)
        super().__init__(str(self._file), contract)
        self._session = open_session(self._file, deployment.parameters.runner)
        self._feedback = contract.state
        self._wanted = list(dict.fromkeys([*self._outputs, *contract.state.values()]))
        blanks = self._blank_inputs(contract)
        self._forms = [(name, blanks[name].dtype, blanks[name].shape) for name in contract.inputs]
        self._first_state = self._state = {name: blanks[name] for name in contract.state}

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        feed = {n: inputs[n].astype(t, copy=False).reshape(shape) for n, t, shape in self._forms}
        feed |= self._first_state if fresh else self._state
        outputs = dict(zip(self._wanted, self._session.run(self._wanted, feed), strict=True))
        self._state = {name: outputs[output] for name, output in self._feedback.items()}
        return outputs

    def _blank_inputs(self, contract: Contract) -> Tensors:
        """Zeros of the type and shape that each input of the model takes."""
        declared = {node.name: node for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        where = f"in {self._file.name} called"
        require_known(contract.inputs, declared, "inputs", f"input {where}")
        require_known(contract.state, declared, "state", f"input {where}")
        require_known(contract.state.values(), outputs, "state", f"output {where}")
        require_known(contract.action.outputs, outputs, "action.output", f"output {where}")
        blanks: Tensors = {}
        for name, node in declared.items():
            if (name in contract.inputs) == (name in contract.state):
                problem = (
                    f"{self._file.name} takes '{name}'. Describe it once: here, or under state."
                )
                raise SettingError("inputs", problem)
            blanks[name] = self._blank(node, contract.inputs.get(name), contract.joints)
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


def open_session(file: Path, runner: Runner, optimized: bool = True) -> Any:
    """On the device that `runner` names, or not at all."""
    if not file.is_file():
        raise SettingError("model", f"there is no file {file}. Give its path from this folder.")
    kind, _, index = runner.device.partition(":")
    # TF32 would change the fourth digit of an action against training's own evaluation.
    cuda, tensorrt = {"device_id": index or "0", "use_tf32": "0"}, {"device_id": index or "0"}
    providers: Any = {
        "cpu": [(CPU, {})],
        "cuda": [(CUDA, cuda)],
        "tensorrt": [(TENSORRT, tensorrt), (CUDA, cuda)],
    }[kind]
    wanted = providers[0][0]
    fix = "Install onnxruntime-gpu with the CUDA libraries that it needs, or use cpu."
    if wanted not in onnxruntime.get_available_providers():
        raise SettingError("runner.device", f"this ONNX Runtime has no {wanted}. {fix}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = runner.threads
    options.log_severity_level = FATAL_ONLY
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Idle threads that spin would take a core from the relay.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(file, options, providers, enable_fallback=0)
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no other base)
        cause = str(error).splitlines()[0].rpartition("failed:")[2].strip(" .")
        if wanted != CPU:
            raise SettingError("runner.device", f"cannot load {file} ({cause}). {fix}") from None
        problem = f"{file} is not a usable ONNX model ({cause}). Export it to ONNX again."
        raise SettingError("model", problem) from None
    # A provider whose libraries are missing is dropped with no more than a line in the log.
    if session.get_providers()[0] != wanted:
        raise SettingError("runner.device", f"{wanted} did not start. {fix}")
    session.disable_fallback()
    return session
