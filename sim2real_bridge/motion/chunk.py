"""Actions in physical units, with the times they are due."""

from dataclasses import dataclass, field

import numpy as np

from sim2real_bridge.contract.action import MAX_CHUNK_ROWS
from sim2real_bridge.contract.quantities import Array

TRIAL_EPOCH = 0  # while disarmed: the policy is run, and its action is thrown away
MIN_STEP_NS = 1_000_000
MAX_STEP_NS = 2_000_000_000
MAX_DURATION_NS = 120_000_000_000
MAX_MAGNITUDE = 1e6


@dataclass(frozen=True)
class ActionChunk:
    """Row k is due at stamp + k * step. A single row is due on arrival, and holds."""

    epoch: int
    tick: int
    stamp_ns: int
    step_ns: int
    joints: list[str]
    positions: Array  # (rows, joints) [rad or m]
    raw: Array = field(default_factory=lambda: np.zeros(0))
    inference_ns: int = 0
    disagreement_rad: float = 0.0  # within an ensemble

    def problem(self, joints: list[str]) -> str | None:
        """Why no part of this chunk may be executed on `joints`."""
        if self.joints != joints:
            return f"is for the joints {self.joints}, not {joints}"
        if self.positions.ndim != 2 or self.positions.shape[1] != len(joints):
            return f"has {self.positions.size} values, which are not rows of {len(joints)} joints"
        rows = len(self.positions)
        if not 1 <= rows <= MAX_CHUNK_ROWS:
            return f"has {rows} rows, not 1 to {MAX_CHUNK_ROWS}"
        if not MIN_STEP_NS <= self.step_ns <= MAX_STEP_NS or rows * self.step_ns > MAX_DURATION_NS:
            return f"has {rows} steps of {self.step_ns} ns, not 1 ms to 2 s each and 120 s in all"
        if not (sane := np.abs(self.positions) <= MAX_MAGNITUDE).all():
            row, column = np.argwhere(~sane)[0]
            return f"has {self.positions[row, column]:g} for '{joints[column]}' in row {row}"
        return None
