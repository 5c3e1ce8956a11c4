"""A policy that is the user's own function, or an object with `infer` and `reset`."""

from typing import Any

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.files import load_python
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.contract.schema import SettingError
from sim2real_bridge.policy.interface import Backend, detail


class PythonPolicy(Backend):
    """A class is made once, without arguments."""

    def __init__(self, model: str, deployment: Deployment) -> None:
        super().__init__(model, deployment.contract)
        target = load_python(model, deployment.contract_file, "model")
        try:
            target = target() if isinstance(target, type) else target
        except Exception as error:  # noqa: BLE001 (the user's code)
            raise SettingError("model", f"{model}() raised {detail(error)}. Correct it.") from None
        self.target = target  # whose attributes a sweep may set
        self._infer, self._reset = getattr(target, "infer", target), getattr(target, "reset", None)
        if not callable(self._infer):
            problem = f"{model} cannot be called. Name a function, or a class that has `infer`."
            raise SettingError("model", problem)
        if deployment.contract.stateful and self._reset is None:
            problem = f"{model} cannot forget its state at arming. Give it a method `reset`."
            raise SettingError("stateful", problem)

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        if fresh and self._reset:
            self._reset()
        return self._infer(inputs)
