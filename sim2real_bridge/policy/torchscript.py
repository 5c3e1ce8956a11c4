"""A policy in a TorchScript file, or in a .pt2 file from torch.export."""

import copy
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.contract.runner_parameters import Runner
from sim2real_bridge.contract.schema import SettingError
from sim2real_bridge.policy.interface import Backend, blank_inputs, detail

# TorchScript compiles a model during its first calls, which take many times as long.
COMPILING_CALLS = 3
MEMORY_TOLERANCE = 1e-4


class TorchScriptPolicy(Backend):
    """The inputs are passed in the contract's order, each with a batch of one."""

    def __init__(self, model: str, deployment: Deployment) -> None:
        contract, file = deployment.contract, resolve(model, deployment.contract_file.parent)
        super().__init__(str(file), contract)
        self._device = torch_device(deployment.parameters.runner)
        self._module = load_module(file, self._device)
        self._pristine = copy.deepcopy(self._module) if contract.stateful else None
        self._shapes = {
            name: tuple(spec.shape or (1, *spec.tensor_shape(contract.joints)))
            for name, spec in contract.inputs.items()
        }
        self._warm_up(blank_inputs(contract))

    def _warm_up(self, blanks: Tensors) -> None:
        actions = []
        for _ in range(COMPILING_CALLS):
            torch.manual_seed(0)  # so that a model that only samples is not taken for recurrent
            # Ones, since zeros can leave a state at rest.
            actions.append(self.infer({name: np.ones_like(t) for name, t in blanks.items()}))
        drifts = np.any(np.abs(actions[-1] - actions[0]) > MEMORY_TOLERANCE * (1 + abs(actions[0])))
        if drifts and self._pristine is None:
            problem = f"{self.name} answers the same input in two ways, so it has a memory."
            raise SettingError("stateful", f"{problem} Write `stateful: true`.")

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        if fresh and self._pristine is not None:
            self._module = copy.deepcopy(self._pristine)
            for method in ("reset", "reset_memory"):  # as Isaac Lab and Unitree export them
                getattr(self._module, method, bool)()
        arrays = [inputs[name].reshape(shape) for name, shape in self._shapes.items()]
        result = run_module(self._module, arrays, self._device)
        return result[0] if isinstance(result, list) else result


def torch_device(runner: Runner) -> Any:
    """The one that `runner` names, and no other in its place."""
    try:
        device = torch.empty(0, device=runner.device).device
    except (RuntimeError, AssertionError) as error:
        problem = f"torch cannot use {runner.device} ({detail(error)}). Mend that, or use cpu."
        raise SettingError("runner.device", problem) from None
    torch.set_num_threads(runner.threads)
    return device


def load_module(file: Path, device: Any) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that TorchScript is deprecated
            if file.suffix == ".pt2":
                return torch.export.load(file).module().to(device)
            return torch.jit.load(file, map_location=device).eval()
    except Exception as error:  # noqa: BLE001 (torch's errors share no other base)
        problem = f"{file} is not a usable TorchScript file ({detail(error)})."
        raise SettingError(
            "model", f"{problem} Give the exported policy, not a checkpoint."
        ) from None


def run_module(module: Any, arrays: list[NDArray[Any]], device: Any) -> Any:
    """An array, a list of arrays or arrays by name, as the module returns its tensors."""
    with torch.no_grad():
        result = module(*[to_tensor(array, device) for array in arrays])
    if isinstance(result, torch.Tensor):
        return result.numpy(force=True)
    if isinstance(result, dict):
        return {name: tensor.numpy(force=True) for name, tensor in result.items()}
    return [tensor.numpy(force=True) for tensor in result if isinstance(tensor, torch.Tensor)]


def to_tensor(array: NDArray[Any], device: Any) -> Any:
    tensor = torch.from_numpy(array if array.flags.writeable else array.copy())
    return tensor if device.type == "cpu" else tensor.to(device)
