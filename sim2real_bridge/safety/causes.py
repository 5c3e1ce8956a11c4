"""Names the wiring mistake that best explains values which are far from where they should be."""

import math
from collections.abc import Iterator

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.units import GRAVITY_M_S2

# What the values were multiplied by, by the kind of quantity.
ANGLE_SLIPS = {math.degrees(1): "degrees for radians", math.radians(1): "radians for degrees"}
LENGTH_SLIPS = {
    1000.0: "millimetres for metres",
    100.0: "centimetres for metres",
    0.001: "metres for millimetres",
}
ACCELERATION_SLIPS = {1 / GRAVITY_M_S2: "g for m/s^2", GRAVITY_M_S2: "m/s^2 for g"}
ALL_SLIPS = ANGLE_SLIPS | LENGTH_SLIPS | ACCELERATION_SLIPS
MAX_SWAP_ELEMENTS = 200


def likely_cause(
    values: Array, centre: Array, reach: Array, labels: list[str], slips: dict[float, str]
) -> str | None:
    """The repair that brings every value within `reach` of `centre`, and nearest to it."""
    wrong = np.flatnonzero(np.abs(values - centre) > reach)
    best, best_cost = None, math.inf
    for cause, repaired in _repairs(values, wrong, labels, slips):
        distance = np.abs(repaired - centre) / reach
        if distance.max() <= 1 and (cost := float(distance @ distance)) < best_cost:
            best, best_cost = cause, cost
    return best


def _repairs(
    values: Array, wrong: np.ndarray, labels: list[str], slips: dict[float, str]
) -> Iterator[tuple[str, Array]]:
    def only_wrong(factor: float) -> Array:
        repaired = values.copy()
        repaired[wrong] /= factor
        return repaired

    names = ", ".join(f"'{labels[index]}'" for index in wrong[:4])
    for factor, cause in slips.items():
        yield cause, values / factor
        yield f"{cause} in {names}", only_wrong(factor)
    yield f"a flipped sign in {names}", only_wrong(-1)
    if len(wrong) and len(values) <= MAX_SWAP_ELEMENTS:
        for other in range(len(values)):
            repaired, pair = values.copy(), sorted([int(wrong[0]), other])
            repaired[pair] = values[pair[::-1]]
            yield f"'{labels[pair[0]]}' and '{labels[pair[1]]}' swapped", repaired
        yield "the order reversed", values[::-1]
        for shift in (1, -1):
            yield "the order shifted by one", np.roll(values, shift)
        yield (
            "the names sorted but not the values",
            values[np.argsort(np.argsort(labels)).argsort()],
        )


def hint(cause: str | None) -> str:
    return f" Likely cause: {cause}." if cause else ""
