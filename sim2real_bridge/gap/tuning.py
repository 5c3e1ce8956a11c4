"""Searching a few settings across worlds with CMA-ES, and judging them on other episodes."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.study import Tune
from sim2real_bridge.gap.samples import (
    MEASURES,
    Difference,
    Measure,
    Summary,
    change,
    harm,
    summarize,
)
from sim2real_bridge.gap.sweep import Plan, Sample, Sweep
from sim2real_bridge.sim.world_ranges import Gaps

# A search would loosen a limit or a guard, since a run that is never stopped scores better.
TUNABLE = ("motion", "latency", "runner", "model", "policy", "contract")
LOG_SCALE_RATIO = 10
FIRST_STEP = 0.3  # of each range
MIN_POPULATION = 8
DIGITS = 4
AT_BOUND = 0.02
SEARCH_SEEDS = 2**30  # added to the study's seed, so that no judged episode was searched on
UNTUNED, NOMINAL_TUNED, TUNED = "untuned", "nominal-tuned", "tuned"


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    is_count: bool
    start: float | None

    @property
    def _is_log(self) -> bool:
        return self.low > 0 and self.high >= LOG_SCALE_RATIO * self.low

    def value(self, share: float) -> float:
        """Rounded, so that what is printed is exactly what was judged."""
        low, high = self.low, self.high
        value = low * (high / low) ** share if self._is_log else low + share * (high - low)
        scale = value if self._is_log else high - low
        value = min(max(round(value, DIGITS - 1 - math.floor(math.log10(scale))), low), high)
        return round(value) if self.is_count else value

    def share(self, value: float) -> float:
        value, scale = min(max(value, self.low), self.high), math.log if self._is_log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


@dataclass(frozen=True)
class Trial:
    settings: dict[str, float]
    failure_rate: float
    cost: float


@dataclass(frozen=True)
class Group:
    """Several worlds taken together."""

    summary: Summary
    worst_world: str
    worst: Summary


@dataclass(frozen=True)
class Entry:
    settings: dict[str, Any]
    nominal: Summary
    training: Group  # on seeds that the search never saw
    held_out: Group | None
    worlds: dict[str, dict[str, Summary]]


@dataclass(frozen=True)
class Tuning:
    objective: str
    measure: str
    entries: dict[str, Entry]
    price_of_robustness: dict[Measure, Difference]  # tuned less nominal-tuned, in the nominal world
    harm_against: dict[str, dict[Measure, Difference]]  # tuned less each baseline, where judged
    at_bounds: list[str]
    trials: dict[str, list[Trial]]


class Search:
    """The settings of a tuning. Raises FileError before anything is run."""

    def __init__(self, plan: Plan) -> None:
        if plan.study.tune is None:
            raise FileError(plan.file, "tune", "missing. Add its `parameters`, each with a range.")
        self.settings: Tune = plan.study.tune
        self.base, self.axes = next(iter(plan.candidates.values())), []
        for name, (low, high) in self.settings.parameters.items():
            if name.partition(".")[0] not in TUNABLE:
                problem = f"limits and guards are never tuned. Choose from {', '.join(TUNABLE)}."
                raise FileError(plan.file, f"tune.parameters.{name}", problem)
            made = [plan.subject(self.base | {name: end}) for end in (low, high)]
            start = plan.first.setting(name)
            start = start if type(start) in (int, float) else None
            self.axes.append(Axis(name, low, high, type(made[0].setting(name)) is int, start))
        worlds = plan.worlds
        searched = self.settings.trials * self.settings.episodes * (1 + len(worlds.training))
        judged = 3 * plan.study.episodes * (1 + len(worlds.training) + len(worlds.held_out))
        plan.require_affordable(searched + judged)


def tune(sweep: Sweep, search: Search) -> Tuning:
    study, worlds, settings = sweep.plan.study, sweep.plan.worlds, search.settings
    trials = {
        NOMINAL_TUNED: _optimize(sweep, search, "in the nominal world", [worlds.nominal]),
        TUNED: _optimize(sweep, search, "across worlds", list(worlds.training.values())),
    }
    chosen: dict[str, dict[str, float]] = {UNTUNED: {}}
    chosen |= {n: min(own, key=lambda t: _loss(t, settings)).settings for n, own in trials.items()}
    groups = {
        "nominal": {"": worlds.nominal},
        "training": worlds.training,
        "held_out": worlds.held_out,
    }
    conditions = [
        (search.base | own, gaps)
        for own in chosen.values()
        for group in groups.values()
        for gaps in group.values()
    ]
    results = iter(sweep.run("judging", conditions, range(study.seed, study.seed + study.episodes)))
    samples = {
        name: {key: {world: next(results) for world in group} for key, group in groups.items()}
        for name in chosen
    }
    starts = {axis.name: sweep.plan.first.setting(axis.name) for axis in search.axes}
    entries = {
        name: Entry(
            starts | chosen[name],
            summarize(own["nominal"][""]),
            _group(own["training"], settings),
            _group(own["held_out"], settings) if own["held_out"] else None,
            {k: {w: summarize(s) for w, s in own[k].items()} for k in ("training", "held_out")},
        )
        for name, own in samples.items()
    }

    def against(baseline: str, key: str) -> dict[Measure, Difference]:
        pair = [_pooled(samples[name][key]) for name in (baseline, TUNED)]
        return {measure: change(pair[0], pair[1], measure) for measure in MEASURES}

    judged = "held_out" if worlds.held_out else "training"
    found = [(axis, chosen[TUNED].get(axis.name)) for axis in search.axes]
    return Tuning(
        settings.objective,
        settings.measure,
        entries,
        against(NOMINAL_TUNED, "nominal"),
        {name: against(name, judged) for name in (UNTUNED, NOMINAL_TUNED)},
        [a.name for a, v in found if v is not None and not AT_BOUND < a.share(v) < 1 - AT_BOUND],
        trials,
    )


def _loss(trial: Trial, settings: Tune) -> tuple[float, float]:
    return trial.failure_rate if settings.measure == "success" else 0.0, trial.cost


def _score(chosen: dict[str, float], samples: list[Sample], settings: Tune) -> Trial:
    each = [Trial(chosen, *(float(harm(s, m).mean()) for m in MEASURES)) for s in samples]
    if settings.objective == "worst":
        return max(each, key=lambda trial: _loss(trial, settings))
    return Trial(chosen, *np.mean([(t.failure_rate, t.cost) for t in each], axis=0).tolist())


def _optimize(sweep: Sweep, search: Search, where: str, worlds: list[Gaps]) -> list[Trial]:
    """Every trial has the same seeds. The first is the untuned one, so none worse is chosen."""
    settings, axes, first = search.settings, search.axes, sweep.plan.study.seed + SEARCH_SEEDS
    strategy = _strategy(axes, sweep.plan.study.seed)
    trials: list[Trial] = []
    while (left := settings.trials - len(trials)) > 0:
        asked: list[Array] = strategy.ask()
        batch = [
            {a.name: a.value(float(x)) for a, x in zip(axes, xs, strict=False)} for xs in asked
        ]
        batch = ([] if trials else [{}]) + batch
        batch = batch[:left]
        stage = f"tuning {where}, trial {len(trials) + len(batch)} of {settings.trials}"
        conditions = [(search.base | chosen, gaps) for chosen in batch for gaps in worlds]
        samples = iter(sweep.run(stage, conditions, range(first, first + settings.episodes)))
        trials += [_score(chosen, [next(samples) for _ in worlds], settings) for chosen in batch]
        if len(trials) < settings.trials:  # CMA-ES needs only the order
            losses = [_loss(trial, settings) for trial in trials[-len(asked) :]]
            strategy.tell(asked, [float(sorted(losses).index(loss)) for loss in losses])
    return trials


def _strategy(axes: list[Axis], seed: int) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its own plots
        import cma

    random = np.random.default_rng(seed)
    start = [0.5 if axis.start is None else axis.share(axis.start) for axis in axes]
    start = np.clip(start, AT_BOUND, 1 - AT_BOUND).tolist() + [0.5] * (len(axes) == 1)  # needs two
    options = {
        "bounds": [0, 1],
        "popsize": max(MIN_POPULATION, 4 + int(3 * math.log(len(start)))),
        "randn": lambda *shape: random.standard_normal(shape),
        "seed": math.nan,  # leaves NumPy's global generator alone
        "verbose": -9,
    }
    return cma.CMAEvolutionStrategy(start, FIRST_STEP, options)


def _pooled(samples: dict[str, Sample]) -> Sample:
    """Seed by seed, so that a block of seeds covers every world."""
    return [outcome for row in zip(*samples.values(), strict=True) for outcome in row]


def _group(samples: dict[str, Sample], settings: Tune) -> Group:
    worst = max(samples, key=lambda name: _loss(_score({}, [samples[name]], settings), settings))
    return Group(summarize(_pooled(samples)), worst, summarize(samples[worst]))
