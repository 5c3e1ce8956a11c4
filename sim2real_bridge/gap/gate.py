"""Thresholds that make an ablation pass or fail."""

from dataclasses import dataclass
from itertools import count

from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.study import MAX_EPISODES
from sim2real_bridge.gap.curves import Curve
from sim2real_bridge.gap.samples import Summary, wilson
from sim2real_bridge.gap.sweep import Plan


@dataclass(frozen=True)
class Threshold:
    name: str
    limit: float
    found: float | None
    passed: bool


def require_passable(plan: Plan, curves: int) -> None:
    gate, episodes = plan.study.gate, plan.study.episodes
    if gate.min_success is not None and (best := wilson(episodes, episodes)[0]) < gate.min_success:
        enough = next(
            n for n in count(episodes) if n > MAX_EPISODES or wilson(n, n)[0] >= gate.min_success
        )
        fix = f"Run at least {enough} episodes" if enough <= MAX_EPISODES else "Lower it"
        problem = f"{episodes} of {episodes} would show only {best:.3f}. {fix}."
        raise FileError(plan.file, "gate.min_success", problem)
    if gate.min_room and not curves:
        raise FileError(plan.file, "gate.min_room", "needs curves. Name some in curves.factors.")


def judge(plan: Plan, target: Summary, curves: list[Curve]) -> list[Threshold]:
    def at_least(name: str, limit: float, found: float | None) -> Threshold:
        return Threshold(name, limit, found, found is not None and found >= limit)

    gate, thresholds = plan.study.gate, []
    if gate.min_success is not None:
        thresholds.append(at_least("min_success", gate.min_success, target.interval[0]))
    if (limit := gate.max_cost) is not None:
        thresholds.append(Threshold("max_cost", limit, target.cost_mean, target.cost_mean <= limit))
    for name, limit in gate.min_margin.items():
        if name not in target.margins and target.successes:
            problem = f"no episode has that margin. {suggest(name, target.margins)}"
            raise FileError(plan.file, f"gate.min_margin.{name}", problem)
        worst = target.margins[name].worst if name in target.margins else None
        thresholds.append(at_least(f"min_margin of {name}", limit, worst))
    for curve in curves if gate.min_room else ():
        # A curve that ends early and whole has reached the end of what its gap can be.
        is_whole = curve.room is not None and curve.fails_at is None
        found = at_least(f"min_room of {curve.factor}", gate.min_room or 0.0, curve.room)
        thresholds.append(Threshold(found.name, found.limit, found.found, found.passed or is_whole))
    return thresholds
