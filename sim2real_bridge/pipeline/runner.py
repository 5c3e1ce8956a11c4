"""Runs the policy on one observation, and converts its action to physical units."""

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import PolicyError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.pipeline.normalizer import TRIAL_EPOCH, Observation
from sim2real_bridge.policy.actions import ActionMap
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.policy.onnx import OnnxPolicy


class Runner:
    def __init__(self, deployment: Deployment, policy: Policy | None = None) -> None:
        """Without a `policy`, the contract's model is loaded."""
        self.problems = ["The policy has not yet run on a live observation."]
        self._contract = deployment.contract
        threads = deployment.parameters.runner.threads
        self._policy = policy or OnnxPolicy(self._contract, deployment.contract_file, threads)
        self._actions = ActionMap(self._contract)
        self._expected = (TRIAL_EPOCH, 0)

    def step(self, observation: Observation) -> ActionChunk | None:
        """Blocks for the inference. None after a failure; updates `problems`."""
        try:
            _, chunk = self.infer(observation)
        except PolicyError as error:
            self.problems = [str(error)]
            return None
        self.problems = []
        return chunk

    def infer(self, observation: Observation) -> tuple[Array, ActionChunk]:
        """The model's own output, and the chunk. Raises PolicyError."""
        contract, epoch, tick = self._contract, observation.epoch, observation.tick
        if tick == 0:
            self._policy.reset()
        elif contract.state and (epoch, tick) != self._expected:
            raise PolicyError(f"The recurrent policy lost its state before tick {tick}. Arm again.")
        self._expected = (epoch, tick + 1)
        if not len(observation.position) == len(observation.last_target) == len(contract.joints):
            raise PolicyError("The observation is for other joints. Give all nodes one contract.")
        raw = self._policy.infer(observation.inputs)
        targets = self._actions.targets(raw, observation.position, observation.last_target)
        chunk = ActionChunk(
            epoch, tick, observation.stamp_ns, contract.period_ns, contract.joints, targets, raw[0]
        )
        if problem := chunk.problem(contract.joints):
            raise PolicyError(f"The model's action {problem}. Check its inputs and normalization.")
        return raw, chunk
