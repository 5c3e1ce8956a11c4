"""The policy that a contract names."""

import importlib

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, PolicyError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.policy import MAX_MEMBERS
from sim2real_bridge.contract.schema import SettingError
from sim2real_bridge.policy.ensemble import Ensemble
from sim2real_bridge.policy.interface import Backend, blank_inputs

# Each has a module of its own name, which is imported only when it is used.
CLASSES = {
    "onnx": "OnnxPolicy",
    "torchscript": "TorchScriptPolicy",
    "python": "PythonPolicy",
    "lerobot": "LeRobotPolicy",
    "leapp": "LeappPolicy",
    "openpi": "OpenpiPolicy",
    "groot": "GrootPolicy",
}
EXTRAS = {"torchscript": "torch", "leapp": "torch"}
LIGHT_BYTES = 50_000_000


def load_policy(deployment: Deployment) -> Backend:
    """A local model has been tried when this returns; a server is first called by `infer`."""
    contract, runner = deployment.contract, deployment.parameters.runner
    try:
        if runner.endpoint and not contract.is_remote:
            problem = f"the contract's backend is {contract.backend}, not a server. Remove it."
            raise SettingError("runner.endpoint", problem)
        if runner.device != "cpu" and (contract.is_remote or contract.backend == "python"):
            problem = f"the {contract.backend} backend chooses its own device. Remove it."
            raise SettingError("runner.device", problem)
        places = contract.models or runner.endpoint.split(",")
        if len(places) > MAX_MEMBERS:
            raise SettingError("runner.endpoint", f"has too many. Give at most {MAX_MEMBERS}.")
        members = [_load(place.strip(), deployment) for place in places]
    except SettingError as error:
        file = deployment.origin if error.key.startswith("runner.") else deployment.contract_file
        raise FileError(file, error.key, str(error)) from None
    return members[0] if len(members) == 1 else Ensemble(members, contract)


def is_light(deployment: Deployment) -> bool:
    """Whether loading the model only to check it costs next to nothing."""
    contract = deployment.contract
    if contract.backend != "onnx" or deployment.parameters.runner.device != "cpu":
        return False
    models = [resolve(model, deployment.contract_file.parent) for model in contract.models]
    files = [*models, *(model.parent / f"{model.name}.data" for model in models)]
    return sum(file.stat().st_size for file in files if file.is_file()) <= LIGHT_BYTES


def _load(place: str, deployment: Deployment) -> Backend:
    contract, name = deployment.contract, deployment.contract.backend
    try:
        module = importlib.import_module(f"sim2real_bridge.policy.{name}")
        policy: Backend = getattr(module, CLASSES[name])(place, deployment)
        for _ in range(0 if contract.is_remote else 2):  # the first call after a reset may differ
            policy.infer(blank_inputs(contract))
    except ImportError as error:
        fix = f"In a clone of sim2real_bridge, run `pip install '.[{EXTRAS.get(name, name)}]'`."
        raise SettingError("backend", f"{name} lacks a package ({error}). {fix}") from None
    except PolicyError as error:
        raise SettingError("action", str(error)) from None
    policy.reset()
    return policy
