"""Success against one factor, and the cliff where it gives way."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.study import Curves
from sim2real_bridge.gap.factors import Factor
from sim2real_bridge.gap.samples import Summary, summarize
from sim2real_bridge.gap.sweep import Sweep
from sim2real_bridge.sim.world_ranges import Gaps


@dataclass(frozen=True)
class Point:
    multiple: float
    value: float
    summary: Summary


@dataclass(frozen=True)
class Curve:
    candidate: str
    factor: str
    axis: str
    target: float
    points: list[Point]
    holds_to: float | None  # the last value before the cliff; None if nothing succeeds at all
    fails_at: float | None  # the first past it; None if the curve ends before one
    room: float | None  # holds_to, in multiples of the target's gap


def drawn_factors(settings: Curves, factors: list[Factor]) -> list[Factor]:
    return [f for f in factors if settings.factors is None or f.name in settings.factors]


def reach_of(settings: Curves, factor: Factor, at_least: float) -> float:
    reach = settings.reach
    wanted = (
        reach.get(factor.name, Curves.model_fields["reach"].default)
        if isinstance(reach, dict)
        else reach
    )
    return min(max(float(wanted), at_least), factor.furthest)


def trace_curves(sweep: Sweep, around: Gaps, factors: list[Factor], seeds: range) -> list[Curve]:
    """An even grid, then bisection of the first step on it that loses too much."""
    study, candidates = sweep.plan.study, sweep.plan.candidates
    settings, room = study.curves, study.gate.min_room
    lines = [(name, factor) for factor in drawn_factors(settings, factors) for name in candidates]
    found: list[dict[float, Summary]] = [{} for _ in lines]

    def measure(stage: str, wanted: list[tuple[int, float]]) -> None:
        conditions = [(candidates[lines[i][0]], {**around, **lines[i][1].at(m)}) for i, m in wanted]
        for (index, multiple), sample in zip(
            wanted, sweep.run(stage, conditions, seeds), strict=True
        ):
            found[index][multiple] = summarize(sample)

    def grid(factor: Factor) -> list[float]:
        reach = reach_of(settings, factor, room or 0.0)
        marks = [m for m in (1.0, room) if m and m <= reach]
        return sorted(
            {*np.linspace(0, reach, settings.points + 1).round(9).clip(0, reach).tolist(), *marks}
        )

    if lines:
        measure("curves", [(i, m) for i, (_, factor) in enumerate(lines) for m in grid(factor)])
    for step in range(settings.bisections):
        edges = [_edge(points, settings.cliff_share) for points in found]
        middles = [
            (i, (a + b) / 2) for i, (a, b) in enumerate(edges) if a is not None and b is not None
        ]
        if middles:
            measure(f"cliffs, step {step + 1} of {settings.bisections}", middles)
    curves = []
    for (name, factor), points in zip(lines, found, strict=True):
        edge = _edge(points, settings.cliff_share)
        holds_to, fails_at = (None if m is None else factor.value(m) for m in edge)
        drawn = [Point(m, factor.value(m), points[m]) for m in sorted(points)]
        curves.append(
            Curve(
                name, factor.name, factor.axis, factor.value(1), drawn, holds_to, fails_at, edge[0]
            )
        )
    return curves


def _edge(points: dict[float, Summary], share: float) -> tuple[float | None, float | None]:
    """The multiples on either side of the cliff."""
    if not (needed := share * points[0].successes):
        return None, None
    good = 0.0
    for multiple in sorted(points):
        if points[multiple].successes < needed - 1e-9:
            return good, multiple
        good = multiple
    return good, None
