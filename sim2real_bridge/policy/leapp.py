"""A LEAPP bundle: models that feed each other, within a tick or from one tick to the next."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.files import resolve, sha256
from sim2real_bridge.contract.foreign import read_tensors
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.contract.runner_parameters import Runner
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.policy.interface import Backend
from sim2real_bridge.policy.leapp_files import Node, read_bundle
from sim2real_bridge.policy.onnx import DTYPES, open_session

NUMBER_TYPES = {"bool", "int8", "int16", "int32", "int64", *(t.__name__ for t in DTYPES.values())}


class LeappPolicy(Backend):
    def __init__(self, model: str, deployment: Deployment) -> None:
        contract, file = deployment.contract, resolve(model, deployment.contract_file.parent)
        super().__init__(str(file), contract)
        bundle, where = read_bundle(file), f"in {file.name} called"
        require_known(contract.inputs, bundle.external_inputs, "inputs", f"input {where}")
        require_known(self._outputs, bundle.outputs, "action.output", f"output {where}")
        if absent := [name for name in bundle.external_inputs if name not in contract.inputs]:
            raise SettingError("inputs", f"{file.name} takes '{absent[0]}'. Describe it.")
        if bundle.feedback and not contract.stateful:
            raise SettingError("stateful", f"{file.name} has feedback. Write `stateful: true`.")
        ports = bundle.inputs
        require_known([p.dtype for p in ports.values()], NUMBER_TYPES, "model", "usable dtype")
        self._forms = {name: (ports[name].dtype, ports[name].shape) for name in contract.inputs}
        for name, spec in contract.inputs.items():
            if not spec.fits(
                ours := spec.tensor_shape(contract.joints), shape := ports[name].shape
            ):
                problem = f"they make {list(ours)} values, but {file.name} takes {shape}."
                raise SettingError(f"inputs.{name}.terms", f"{problem} Give those of training.")
        fed_back = [target for targets in bundle.feedback.values() for target in targets]
        self._first = {name: np.zeros(ports[name].shape, ports[name].dtype) for name in fed_back}
        if bundle.pipeline.initial_values:
            initial, _ = read_tensors(file.parent / bundle.pipeline.initial_values)
            require_known(initial, ports, "model", "input for the initial value")
            self._first |= initial
        self._values: Tensors = {}
        self._steps = []
        flows = [*bundle.pipeline.data_flow.items(), *bundle.feedback.items()]
        for name, node in bundle.models.items():
            self._steps.append(
                (
                    _load_node(file.parent, node, deployment.parameters.runner),
                    [f"{name}/{port.name}" for port in node.inputs],
                    [f"{name}/{port.name}" for port in node.outputs],
                    [(s, t) for s, targets in flows if s.startswith(f"{name}/") for t in targets],
                )
            )

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        if fresh:
            self._values = {name: value.copy() for name, value in self._first.items()}
        values = self._values
        outputs: Tensors = {}
        for name, (dtype, shape) in self._forms.items():
            values[name] = inputs[name].astype(dtype, copy=False).reshape(shape)
        for run, takes, gives, wires in self._steps:
            outputs.update(zip(gives, run([values[name] for name in takes]), strict=True))
            for source, target in wires:
                values[target] = outputs[source].copy()  # a torch node may write to its input
        return outputs


def _load_node(folder: Path, node: Node, runner: Runner) -> Callable[[list[Any]], list[Any]]:
    file = folder / node.parameters.model_path
    if node.parameters.sha256sum and file.is_file() and sha256([file]) != node.parameters.sha256sum:
        problem = f"{file} is not the file that the bundle was exported with. Copy both again."
        raise SettingError("model", problem)
    if file.suffix == ".onnx":
        session = open_session(file, runner)
        declared = {port.name for port in session.get_inputs()}  # export drops unused inputs
        kept = [(i, port.name) for i, port in enumerate(node.inputs) if port.name in declared]
        wanted = [port.name for port in node.outputs]
        return lambda arrays: list(session.run(wanted, {name: arrays[i] for i, name in kept}))
    from sim2real_bridge.policy import torchscript  # torch is an extra

    device = torchscript.torch_device(runner)
    module = torchscript.load_module(file, device)

    def run(arrays: list[Any]) -> list[Any]:
        result = torchscript.run_module(module, arrays, device)
        return result if isinstance(result, list) else [result]

    return run
