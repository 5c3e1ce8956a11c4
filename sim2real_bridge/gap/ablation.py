"""One factor at a time, in both directions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from sim2real_bridge.gap.curves import Curve, drawn_factors, trace_curves
from sim2real_bridge.gap.factors import Factor, find_factors
from sim2real_bridge.gap.gate import Threshold, judge, require_passable
from sim2real_bridge.gap.samples import (
    MEASURES,
    Difference,
    Measure,
    Summary,
    better,
    change,
    difference,
    harm,
    summarize,
)
from sim2real_bridge.gap.sweep import Plan, Sample, Sweep
from sim2real_bridge.gap.unmodelled import not_modelled
from sim2real_bridge.sim.world_ranges import Gaps

# An interaction is worth a flag from this many points of success, or this share of the cost.
MIN_INTERACTION = {"success": 0.05, "cost": 0.1}

Key = tuple[str, str]  # ("nominal", "") is that world; ("nominal", "delay") has delay added
Samples = dict[Key, Sample]
NOMINAL, TARGET = ("nominal", ""), ("target", "")


@dataclass(frozen=True)
class Effect:
    """A harm is failures or cost that the factor adds."""

    factor: str
    alone: Summary  # nominal, with the factor at its target value
    removed: Summary  # target, with the factor back at nominal
    harm_alone: dict[Measure, Difference]
    harm_in_target: dict[Measure, Difference]
    interacts: list[Measure]  # in which the two sweeps disagree
    changes_nothing: bool


@dataclass(frozen=True)
class Candidate:
    nominal: Summary
    target: Summary
    effects: list[Effect]  # the most harmful first
    dominant_factor: str | None


@dataclass(frozen=True)
class Reversal:
    kind: str  # ranking or gradient
    factor: str | None  # None if only the whole target does it
    around: str  # the world in which the factor was changed
    better_without: str
    better_with: str


@dataclass(frozen=True)
class Slope:
    """For one unit more of the setting."""

    setting: str
    world: str
    success: float
    cost: float


@dataclass(frozen=True)
class Ablation:
    factors: dict[str, dict[str, Any]]
    candidates: dict[str, Candidate]
    reversals: list[Reversal]
    slopes: list[Slope]
    curves: list[Curve]
    not_modelled: list[str]
    gate: list[Threshold]

    @property
    def passed(self) -> bool:
        return all(threshold.passed for threshold in self.gate)


class Design:
    """The worlds of an ablation. Raises FileError before anything is run."""

    def __init__(self, plan: Plan) -> None:
        study = plan.study
        self.nominal, self.target, self.factors = find_factors(plan)
        self.worlds: dict[Key, Gaps] = {NOMINAL: self.nominal, TARGET: self.target}
        for factor in self.factors:
            self.worlds["nominal", factor.name] = {**self.nominal, **factor.target}
            self.worlds["target", factor.name] = {**self.target, **factor.nominal}
        first = next(iter(plan.candidates.values()))
        self.probes = {
            f"{name} {value:g}": first | {name: value}
            for name, values in study.gradients.items()
            for value in values
        }
        for settings in self.probes.values():
            plan.subject(settings)
        drawn = len(drawn_factors(study.curves, self.factors))
        points = drawn * (study.curves.points + study.curves.bisections + 2)
        count = len(plan.candidates)
        conditions = len(self.worlds) * (count + len(self.probes)) + points * count
        plan.require_affordable(conditions * study.episodes)
        require_passable(plan, drawn)


def ablate(sweep: Sweep, design: Design) -> Ablation:
    plan, study, factors = sweep.plan, sweep.plan.study, design.factors
    seeds = range(study.seed, study.seed + study.episodes)
    tried = [*plan.candidates.values(), *design.probes.values()]
    conditions = [(settings, gaps) for settings in tried for gaps in design.worlds.values()]
    results = iter(sweep.run("one factor at a time", conditions, seeds))
    samples, probed = (
        {name: {key: next(results) for key in design.worlds} for name in names}
        for names in (plan.candidates, design.probes)
    )
    candidates = {name: _candidate(own, factors) for name, own in samples.items()}
    reversals = [
        reversal
        for pair in combinations(samples, 2)
        for reversal in _reversals("ranking", {name: samples[name] for name in pair}, factors)
    ]
    slopes = []
    for setting, values in study.gradients.items():
        pair = {name: probed[name] for name in (f"{setting} {value:g}" for value in values)}
        reversals += _reversals("gradient", pair, factors)
        for key in (NOMINAL, TARGET):
            low, high = (own[key] for own in pair.values())
            failures, cost = (change(low, high, m).mean / (values[1] - values[0]) for m in MEASURES)
            slopes.append(Slope(setting, key[0], 0.0 - failures, cost))
    around = design.target if study.curves.around == "target" else design.nominal
    curves = trace_curves(sweep, around, factors, seeds)
    name, first = next(iter(candidates.items()))
    inert = [effect.factor for effect in first.effects if effect.changes_nothing]
    return Ablation(
        {f.name: {"nominal": f.nominal, "target": f.target} for f in factors},
        candidates,
        reversals,
        slopes,
        curves,
        not_modelled(plan, inert),
        judge(plan, first.target, [curve for curve in curves if curve.candidate == name]),
    )


def _candidate(samples: Samples, factors: list[Factor]) -> Candidate:
    effects = [_effect(samples, factor.name, len(factors)) for factor in factors]

    def total(effect: Effect, measure: Measure) -> float:
        return effect.harm_alone[measure].mean + effect.harm_in_target[measure].mean

    effects.sort(key=lambda effect: [-total(effect, measure) for measure in MEASURES])
    worst = [effects[0].harm_alone, effects[0].harm_in_target]
    is_clear = any(d.mean > 0 and d.is_clear(len(factors)) for h in worst for d in h.values())
    dominant = effects[0].factor if is_clear else None
    return Candidate(summarize(samples[NOMINAL]), summarize(samples[TARGET]), effects, dominant)


def _effect(samples: Samples, factor: str, comparisons: int) -> Effect:
    nominal, target = samples[NOMINAL], samples[TARGET]
    alone, removed = samples["nominal", factor], samples["target", factor]
    interacts = []
    for measure in MEASURES:
        corners = [harm(sample, measure) for sample in (nominal, alone, removed, target)]
        contrast = difference(corners[3] - corners[2] - (corners[1] - corners[0]))
        scale = 1.0 if measure == "success" else max(abs(corner.mean()) for corner in corners)
        if (
            contrast.is_clear(comparisons)
            and abs(contrast.mean) >= MIN_INTERACTION[measure] * scale
        ):
            interacts.append(measure)
    return Effect(
        factor,
        summarize(alone),
        summarize(removed),
        {measure: change(nominal, alone, measure) for measure in MEASURES},
        {measure: change(removed, target, measure) for measure in MEASURES},
        interacts,
        alone == nominal and removed == target,
    )


def _reversals(kind: str, pair: dict[str, Samples], factors: list[Factor]) -> Iterator[Reversal]:
    """Both rankings must be clear, so noise between two equal candidates is no reversal."""
    names, (first, second) = list(pair), pair.values()
    rank = {key: better(first[key], second[key]) for key in first}
    steps: list[tuple[str | None, str, Key, Key]] = []
    for factor in factors:
        steps.append((factor.name, "nominal", NOMINAL, ("nominal", factor.name)))
        if len(factors) > 1:  # else it is the same step
            steps.append((factor.name, "target", ("target", factor.name), TARGET))
    found = [step for step in steps if rank[step[2]] * rank[step[3]] < 0]
    if not found and rank[NOMINAL] * rank[TARGET] < 0:
        found = [(None, "nominal", NOMINAL, TARGET)]
    for name, around, without, _ in found:
        yield Reversal(kind, name, around, *names[:: rank[without]])
