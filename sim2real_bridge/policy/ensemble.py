"""Several policies that are asked the same question."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Array, Tensors
from sim2real_bridge.policy.interface import Backend


class Ensemble(Backend):
    """If one member fails, it fails. Servers are asked at once, so that one deadline holds."""

    def __init__(self, members: list[Backend], contract: Contract) -> None:
        super().__init__(f"each of {', '.join(member.name for member in members)}", contract)
        self._members = members
        self._threads = ThreadPoolExecutor(len(members)) if contract.is_remote else None
        self._may_write_inputs = contract.backend not in ("onnx", "openpi", "groot")

    def infer(self, inputs: Tensors) -> Array:
        if self._threads:
            replies = [self._threads.submit(member.infer, inputs) for member in self._members]
            wait(replies)  # even after a failure, or a member would get two requests at once
            return np.array([reply.result() for reply in replies])
        return np.array([member.infer(self._own(inputs)) for member in self._members])

    def reset(self) -> None:
        for member in self._members:
            member.reset()

    def close(self) -> None:
        for member in self._members:
            member.close()
        if self._threads:
            self._threads.shutdown(wait=False)

    def _own(self, inputs: Tensors) -> Tensors:
        return {name: t.copy() for name, t in inputs.items()} if self._may_write_inputs else inputs
