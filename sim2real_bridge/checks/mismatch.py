"""Says how a replayed signal differs from the recorded one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.safety.causes import ALL_SLIPS

MAX_COLUMNS_TO_MATCH = 2000


@dataclass(frozen=True)
class Mismatch:
    evidence: str
    cause: str | None = None
    fix: str = "Make the contract match training."


def find_mismatch(
    what: str,
    ours: Array,
    recorded: Array,
    labels: list[str],
    tolerance: float,
    restore: Callable[[Array], Array] | None = None,
) -> Mismatch | None:
    """The earliest one. Both arrays are (ticks, columns); `restore` undoes their normalization."""
    error = np.nan_to_num(np.abs(ours - recorded), nan=np.inf)
    if not (wrong := error > tolerance).any():
        return None
    tick = int(wrong.any(axis=1).argmax())
    column = int(error[tick].argmax())
    evidence = (
        f"{what} differs at tick {tick}: {labels[column]} is {ours[tick, column]:.6g}, but was "
        f"recorded as {recorded[tick, column]:.6g}."
    )
    if not np.isfinite(recorded).all():
        return Mismatch(evidence, fix="Record it again, with finite values.")
    if restore:
        ours, recorded = restore(ours), restore(recorded)
    return Mismatch(evidence, _cause(ours[:, column], recorded, column, labels, tolerance))


def _cause(
    mine: Array, recorded: Array, column: int, labels: list[str], tolerance: float
) -> str | None:
    """What would turn the recorded column into `mine`, judged over every tick."""
    theirs = recorded[:, column]
    if len(mine) > 1 and recorded.shape[1] <= MAX_COLUMNS_TO_MATCH:
        twins = np.flatnonzero(np.abs(recorded - mine[:, None]).max(axis=0) <= tolerance)
        if len(twins := twins[twins != column]):
            return f"the order, since the recording has these values at {labels[twins[0]]}"
    if np.ptp(theirs) <= 2 * tolerance:
        return None
    if np.ptp(offsets := mine - theirs) <= 2 * tolerance:
        return f"a default position, offset or mean that is off by {offsets.mean():.4g}"
    factor, shift = np.polyfit(theirs, mine, 1)
    if np.abs(factor * theirs + shift - mine).max() > 10 * tolerance * max(abs(factor), 1):
        return None
    for known, cause in {-1.0: "a flipped sign", **ALL_SLIPS}.items():
        if abs(factor / known - 1) < 0.01:
            return cause
    return f"a scale or normalization that is off by a factor of {factor:.4g}"
