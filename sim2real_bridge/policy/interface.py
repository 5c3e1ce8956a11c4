"""What every backend provides."""

from typing import Protocol

from sim2real_bridge.contract.quantities import Array, Tensors


class Policy(Protocol):
    def infer(self, inputs: Tensors) -> Array:
        """The raw action, (horizon, columns); an ensemble gives one for each member.

        Raises PolicyError.
        """

    def reset(self) -> None:
        """Forget any recurrent state."""
