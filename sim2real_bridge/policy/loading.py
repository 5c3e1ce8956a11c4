"""The policy that a contract names."""

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.policy.ensemble import Ensemble
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.policy.onnx import OnnxPolicy


def load_policy(deployment: Deployment) -> Policy:
    contract, threads = deployment.contract, deployment.parameters.runner.threads

    def load(model: str) -> Policy:
        return OnnxPolicy(model, contract, deployment.contract_file, threads)

    models = contract.model
    return load(models) if isinstance(models, str) else Ensemble([load(m) for m in models])
