"""An ablation, for people."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from sim2real_bridge.gap.ablation import Ablation, Candidate, Reversal
from sim2real_bridge.gap.curves import Curve
from sim2real_bridge.gap.report import Block, Bullets, Plot, Report, Section, Series, Table, Verdict
from sim2real_bridge.gap.samples import MEASURES, Measure, Summary
from sim2real_bridge.gap.sweep import Plan
from sim2real_bridge.gap.sweep_text import SUMMARY_HEADER, percents, share, summary_cells

TERMINAL_SECTIONS = 5


def ablation_report(plan: Plan, ablation: Ablation) -> Report:
    sections = [
        Section("One factor at a time", list(_sweeps(ablation))),
        Section("Cliffs", list(_cliffs(plan, ablation))),
        Section("Margins", list(_margins(ablation))),
        Section("Interactions and reversals", list(_flags(ablation))),
        Section("Not modelled", [Bullets(ablation.not_modelled)]),
        Section("Failures", list(_failures(plan, ablation))),
        Section("Worlds", [_worlds(ablation)]),
    ]
    return Report(f"Ablation of {plan.file.name}", _verdict(ablation), sections)


def _verdict(ablation: Ablation) -> Verdict:
    name, first = next(iter(ablation.candidates.items()))
    target, who = first.target, f" with '{name}'" if len(ablation.candidates) > 1 else ""
    headline = f"{share(target)} succeed in the target world{who} ({percents(target.interval)})."
    if first.dominant_factor:
        headline += f" The most harmful factor is {first.dominant_factor}."
    lines = [f"In the nominal world it is {share(first.nominal)}."]
    cliffs = [c for c in ablation.curves if c.candidate == name and c.fails_at is not None]
    if nearest := min(cliffs, key=lambda curve: curve.room or 0.0, default=None):
        lines.append(
            f"The nearest cliff is in {nearest.factor}, between {nearest.holds_to:.3g} and "
            f"{nearest.fails_at:.3g}; the target has {nearest.target:.3g}."
        )
    lines += [
        f"'{effect.factor}' changed no episode at all, so it was not really tested."
        for effect in first.effects
        if effect.changes_nothing
    ]
    lines += [f"Most failures: {reason}" for reason in list(target.failures)[:1]]
    for t in ablation.gate:
        found = "none" if t.found is None else f"{t.found:.3g}"
        lines.append(
            f"{'PASSED' if t.passed else 'FAILED'}: {t.name} is {t.limit:g}, found {found}."
        )
    is_whole = target.successes == target.episodes
    tone: Literal["good", "warn", "bad"] = "good" if is_whole or ablation.gate else "warn"
    return Verdict(headline, lines, tone if ablation.passed else "bad")


def _rows(candidate: Candidate) -> Iterator[tuple[str, Summary]]:
    yield "nominal", candidate.nominal
    yield from ((f"  with {effect.factor}", effect.alone) for effect in candidate.effects)
    yield "target", candidate.target
    yield from ((f"  without {effect.factor}", effect.removed) for effect in candidate.effects)


def _sweeps(ablation: Ablation) -> Iterator[Block]:
    yield (
        "Each factor is added to the nominal world, and taken out of the target. Every row has the "
        "same seeds. 'Over seeds' is the lowest and highest rate in five blocks of them; a cost's "
        "spread is its standard deviation."
    )
    for name, candidate in ablation.candidates.items():
        rows = [[label, *summary_cells(summary)] for label, summary in _rows(candidate)]
        yield Table(["world", *SUMMARY_HEADER], rows, name, [0, len(rows) // 2])
        for measure in MEASURES:
            if plot := _bars(name, candidate, measure):
                yield plot


def _bars(name: str, candidate: Candidate, measure: Measure) -> Plot | None:
    scale, label = (100, "success lost [points]") if measure == "success" else (1, "cost added")
    series, names = [], [effect.factor for effect in candidate.effects]
    for title, key in (("added to nominal", "harm_alone"), ("within the target", "harm_in_target")):
        harms = [getattr(effect, key)[measure] for effect in candidate.effects]
        series.append(
            Series(title, names, *scale * np.array([(h.mean, *h.interval) for h in harms]).T)
        )
    is_flat = not any(np.any(own.y) for own in series)
    return None if is_flat else Plot(f"{name}: harm of each factor", "", label, series, "bars")


def _cliffs(plan: Plan, ablation: Ablation) -> Iterator[Block]:
    settings, curves = plan.study.curves, ablation.curves
    if not curves:
        yield "No curves were asked for."
        return
    yield (
        f"One factor moves while the others stay as in the {settings.around} world. The cliff is "
        f"where less than {100 * settings.cliff_share:g} % of the success without it is left. Room "
        "is how far it holds, in multiples of the target's gap."
    )
    rows = [
        [c.factor, c.candidate, c.axis, c.target, c.holds_to, _beyond(c), c.room] for c in curves
    ]
    short = [i for i, c in enumerate(curves) if c.room is None or c.room < 1]
    header = ["factor", "candidate", "in", "target", "holds to", "fails at", "room"]
    yield Table(header, rows, marked=short)
    for factor in dict.fromkeys(curve.factor for curve in curves):
        own = [curve for curve in curves if curve.factor == factor]
        marks = {"target": own[0].target}
        if own[0].fails_at not in (None, own[0].target):
            marks["cliff"] = own[0].fails_at or 0.0
        series = [_series(curve) for curve in own]
        yield Plot(f"Success against {factor}", own[0].axis, "success [%]", series, "points", marks)


def _beyond(curve: Curve) -> Any:
    if curve.holds_to is None:
        return "never succeeds"
    return "no cliff found" if curve.fails_at is None else curve.fails_at


def _series(curve: Curve) -> Series:
    rates = 100 * np.array([(p.summary.success_rate, *p.summary.interval) for p in curve.points])
    return Series(curve.candidate, [point.value for point in curve.points], *rates.T)


def _margins(ablation: Ablation) -> Iterator[Block]:
    rows = [
        [name, world, key, margin.worst, margin.p5, margin.median]
        for name, candidate in ablation.candidates.items()
        for world, summary in (("nominal", candidate.nominal), ("target", candidate.target))
        for key, margin in summary.margins.items()
    ]
    if not rows:
        yield "The task reports no `margin`, so only the cliffs show the room."
        return
    yield "How near each episode came to a failure. Below zero is past it."
    header = ["candidate", "world", "margin", "worst", "5th percentile", "median"]
    yield Table(header, rows, marked=[i for i, row in enumerate(rows) if row[3] < 0])  # type: ignore[operator]


def _flags(ablation: Ablation) -> Iterator[Block]:
    lines = []
    for name, candidate in ablation.candidates.items():
        who = f"{name}: " if len(ablation.candidates) > 1 else ""
        for effect in candidate.effects:
            for measure in effect.interacts[:1]:
                scale, unit = (100, "points of success") if measure == "success" else (1, "in cost")
                alone, within = (
                    scale * h[measure].mean for h in (effect.harm_alone, effect.harm_in_target)
                )
                lines.append(
                    f"{who}{effect.factor} interacts with the others. Its harm is {alone:.3g} "
                    f"{unit} alone, and {within:.3g} within the target."
                )
    lines += map(_reversal, ablation.reversals)
    yield Bullets(lines or ["None is clear from these episodes."])
    if ablation.slopes:
        rows = [[s.setting, s.world, 100 * s.success, s.cost] for s in ablation.slopes]
        yield Table(["setting", "world", "success [points]", "cost"], rows, "For one unit more")


def _reversal(r: Reversal) -> str:
    what = "the ranking" if r.kind == "ranking" else "a gradient's sign"
    cause = f"{r.factor}, in the {r.around} world," if r.factor else "Only the whole target"
    order = f"'{r.better_without}' is better without it, '{r.better_with}' with it"
    return f"{cause} reverses {what}: {order}."


def _failures(plan: Plan, ablation: Ablation) -> Iterator[Block]:
    rows = [
        [name, count, reason]
        for name, candidate in ablation.candidates.items()
        for reason, count in candidate.target.failures.items()
    ]
    yield (
        Table(["candidate", "episodes", "for example"], rows, "In the target world")
        if rows
        else "None in the target world."
    )
    for name, candidate in ablation.candidates.items():
        target = candidate.target
        text = f"{name}: the worst episode has the seed {plan.study.seed + target.worst_seed}."
        if count := target.interventions_mean:
            text += f" Limits overruled the policy {count:.3g} times an episode."
        yield text


def _worlds(ablation: Ablation) -> Table:
    rows = [
        [name, gap, str(ends["nominal"][gap]), str(value)]
        for name, ends in ablation.factors.items()
        for gap, value in ends["target"].items()
    ]
    return Table(["factor", "gap", "nominal", "target"], rows)
