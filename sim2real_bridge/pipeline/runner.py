"""Runs the policy on one observation, and converts its action to physical units."""

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import PolicyError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.pipeline.normalizer import TRIAL_EPOCH, Observation
from sim2real_bridge.policy.actions import action_map
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.policy.loading import load_policy


class Runner:
    def __init__(self, deployment: Deployment, policy: Policy | None = None) -> None:
        """Without a `policy`, the contract's model is loaded."""
        self.problems = ["The policy has not yet run on a live observation."]
        self._contract = deployment.contract
        self._policy = policy or load_policy(deployment)
        self._actions, self._tolerance_scale = action_map(deployment), deployment.tolerance_scale
        # Members that close a gripper a step apart do not disagree.
        self._gliding = ~np.isin(deployment.joints, self._contract.action.grippers)
        self._expected = (TRIAL_EPOCH, 0)
        self._failed_epoch: int | None = None

    @property
    def warnings(self) -> list[str]:
        return self._actions.warnings

    def step(self, observation: Observation) -> ActionChunk | None:
        """Blocks for the inference. None after a failure; updates `problems`."""
        # A server that comes back must not resume the motion, even if the relay missed the verdict.
        if observation.epoch == self._failed_epoch != TRIAL_EPOCH:
            return None
        try:
            _, chunk = self.infer(observation)
        except PolicyError as error:
            self.problems, self._failed_epoch = [str(error)], observation.epoch
            return None
        self.problems, self._failed_epoch = [], None
        return chunk

    def infer(self, observation: Observation) -> tuple[Array, ActionChunk]:
        """The model's own output, and the chunk. Raises PolicyError."""
        contract, epoch, tick = self._contract, observation.epoch, observation.tick
        if tick == 0:
            self._policy.reset()
        elif contract.is_recurrent and (epoch, tick) != self._expected:
            raise PolicyError(f"The recurrent policy lost its state before tick {tick}. Arm again.")
        self._expected = (epoch, tick + 1)
        if not len(observation.position) == len(observation.last_target) == len(contract.joints):
            raise PolicyError("The observation is for other joints. Give all nodes one contract.")
        raw, disagreement_rad = self._policy.infer(observation.inputs), 0.0
        if raw.ndim == 3:
            spread = self._actions.spread(raw) * self._gliding / self._tolerance_scale
            raw, disagreement_rad = raw.mean(axis=0), float(spread.max())
        targets = self._actions.targets(raw, observation.position, observation.last_target)
        chunk = ActionChunk(
            epoch,
            tick,
            observation.stamp_ns,
            observation.step_ns or contract.period_ns,
            contract.joints,
            targets,
            raw[0],
            disagreement_rad=disagreement_rad,
        )
        if problem := chunk.problem(contract.joints):
            raise PolicyError(f"The model's action {problem}. Check its inputs and normalization.")
        return raw, chunk
