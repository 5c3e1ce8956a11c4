"""How one episode went."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sim2real_bridge.contract.errors import BridgeError


@dataclass(frozen=True)
class Outcome:
    """A lower cost is better. A margin is how near a failure came, and negative past it."""

    success: bool
    cost: float
    margins: dict[str, float] = field(default_factory=dict)
    reason: str = ""  # of a failure
    interventions: int = 0
    end: int = 0  # a checksum of the last state, which tells two runs with one score apart

    def __post_init__(self) -> None:
        for name, value in {"cost": self.cost, **self.margins}.items():
            if not math.isfinite(value):
                raise BridgeError(f"An episode's {name} is {value}. Make the task keep it finite.")


class Margins(dict[str, float]):
    """The least of each."""

    def note(self, name: str, value: float) -> None:
        if not value >= self.get(name, math.inf):  # NaN gets in, and is refused in the end
            self[name] = float(value)

    def note_own(self, info: Mapping[str, Any]) -> None:
        """Those of the user's task: `margin`, and any name that starts with `margin_`."""
        for name, value in info.items():
            if name == "margin" or str(name).startswith("margin_"):
                self.note(name, value)
