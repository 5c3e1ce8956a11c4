"""The ways in which the target world differs from the nominal one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.schema import bounds, naming, require_known
from sim2real_bridge.contract.world import EnvWorld
from sim2real_bridge.gap.sweep import Plan
from sim2real_bridge.sim.world_ranges import Gaps, kind_of

# These say how another gap acts, and do nothing alone, so they hold in every world of a sweep.
QUALIFIERS = ("payload_body", "push_period_s", "dropout_s")
MULTIPLES = "times the target's gap"
NEAREST_TO_ZERO = 0.05  # of an environment's own number, whose range is unknown


@dataclass(frozen=True)
class Factor:
    """Gaps that change together."""

    name: str
    nominal: dict[str, Any]
    target: dict[str, Any]

    def at(self, multiple: float) -> dict[str, Any]:
        """0 is nominal and 1 the target. Both ends of a range move."""
        if multiple in (0, 1):
            return self.target if multiple else self.nominal
        moved = {
            gap: np.round(start + multiple * (end - start), 12) for gap, start, end in self._ways()
        }
        return {gap: (np.sort(v) if v.ndim else v).tolist() for gap, v in moved.items()}

    @property
    def furthest(self) -> float:
        """The multiple at which a gap leaves its allowed range."""
        multiples = [np.inf]
        for gap, starts, ends in self._ways():
            for start, end in np.broadcast(starts, ends):
                if gap.startswith("env."):
                    shrinks = start * end > 0 and abs(end) < abs(start)
                    edge = (
                        NEAREST_TO_ZERO * start if shrinks else np.inf * np.sign(end - start or 1)
                    )
                else:
                    allowed = bounds(EnvWorld.model_fields[gap.rpartition(".")[2]])
                    assert allowed is not None
                    edge = allowed[int(end > start)]
                multiples += [(edge - start) / (end - start)] if end != start else []
        return max(float(min(multiples)) * (1 - 1e-9), 1.0)

    @property
    def axis(self) -> str:
        """What `value` is in."""
        gaps = list(self.target)
        if any(isinstance(v, list) for v in (*self.nominal.values(), *self.target.values())):
            return MULTIPLES
        if len(gaps) > 1:
            return "delay in all [s]" if all(g.endswith("_delay_s") for g in gaps) else MULTIPLES
        return gaps[0]

    def value(self, multiple: float) -> float:
        return multiple if self.axis == MULTIPLES else round(sum(self.at(multiple).values()), 12)

    def _ways(self) -> list[tuple[str, Any, Any]]:
        return [(gap, np.array(self.nominal[gap]), np.array(v)) for gap, v in self.target.items()]


def find_factors(plan: Plan) -> tuple[Gaps, Gaps, list[Factor]]:
    """The nominal and the target world with the same keys, and the factors between them."""
    target, given = dict(plan.worlds.target), plan.worlds.nominal
    nominal = {}
    for gap, value in target.items():
        for_all = gap.rpartition(".")[2] if gap.startswith(("joints.", "bodies.")) else gap
        inherited = given.get(gap, given.get(for_all, value if gap in QUALIFIERS else None))
        nominal[gap] = plan.first.own_value(gap) if inherited is None else inherited
    differing = [gap for gap in target if nominal[gap] != target[gap]]
    if "payload_body" in differing:
        raise FileError(plan.file, "target.payload_body", "differs from the nominal one. Use one.")
    if not differing:
        raise FileError(
            plan.file, "target", "is the same as nominal. Add the gaps that you expect."
        )
    groups: dict[str, list[str]] = {}
    for gap in differing:
        kind = kind_of(gap)
        owners = [name for name, gaps in plan.study.factors.items() if {gap, kind} & set(gaps)]
        if len(owners) > 1:
            raise FileError(plan.file, "factors", f"'{gap}' is in two of them. Keep it in one.")
        groups.setdefault(owners[0] if owners else kind, []).append(gap)
    known = {*differing, *map(kind_of, differing)}
    with naming(plan.file):
        for name, gaps in plan.study.factors.items():
            require_known(gaps, known, f"factors.{name}", "gap that the target changes called")
        curves = plan.study.curves
        require_known(curves.factors or [], groups, "curves.factors", "factor")
        if isinstance(curves.reach, dict):
            require_known(curves.reach, groups, "curves.reach", "factor")
    factors = [
        Factor(name, {gap: nominal[gap] for gap in gaps}, {gap: target[gap] for gap in gaps})
        for name, gaps in groups.items()
    ]
    return nominal, target, factors
