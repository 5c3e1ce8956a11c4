"""What `diagnose`, `identify` and `replay` say, on a terminal and in the report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sim2real_bridge.contract.identified import Interval
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import run_sections, sweep_text
from sim2real_bridge.gap.diagnosis import Diagnosis
from sim2real_bridge.gap.drift import Drift
from sim2real_bridge.gap.identify import Identification
from sim2real_bridge.gap.replay import Replay
from sim2real_bridge.gap.report import (
    Block,
    Bullets,
    Plot,
    Report,
    Section,
    Series,
    Table,
    Verdict,
)
from sim2real_bridge.trace.trace import Trace

MEANINGS = {
    "observation": "the sensors read differently",
    "timing": "something comes later, or less steadily",
    "actuator": "the drives answer their commands differently",
    "transition": "the same effort makes another motion",
    "contact": "surfaces grip or give differently",
    "evaluation": "the motion agrees, and the verdicts do not",
}
COLUMNS = {  # by name in the file: the heading, and the factor to its unit
    "delay_s": ("delay [ms]", 1e3),
    "gain": ("gain", 1),
    "time_constant_s": ("time constant [ms]", 1e3),
    "lag_s": ("delay + time constant [ms]", 1e3),
    "natural_frequency_rad_s": ("omega [rad/s]", 1),
    "zeta": ("zeta", 1),
    "offset_rad": ("offset [mrad]", 1e3),
    "dead_band_rad": ("dead band [mrad]", 1e3),
    "friction_rad": ("friction [mrad]", 1e3),
    "sticking_rad": ("dead band + friction [mrad]", 1e3),
    "backlash_rad": ("backlash [mrad]", 1e3),
    "noise_rad": ("noise [mrad]", 1e3),
    "stiffness_ratio": ("stiffness ratio", 1),
    "damping_ratio": ("damping ratio", 1),
    "drag_nm_s_rad": ("drag [Nm s/rad]", 1),
    "friction_nm": ("friction [Nm]", 1),
}
JOINTS_ACROSS = 4


def as_text(verdict: Verdict, sections: Sequence[Section]) -> str:
    return sweep_text.as_text(Report("", verdict, sections), len(sections))


def _lists(**lists: Sequence[str]) -> Iterator[Section]:
    for name, lines in lists.items():
        if lines:
            yield Section(name.replace("_", " ").capitalize(), [Bullets(lines)])


def diagnosis_summary(diagnosis: Diagnosis) -> tuple[Verdict, list[Section]]:
    sure = f"Confidence: {diagnosis.confidence:.2f}."
    if (first := diagnosis.first) is None:
        verdict = Verdict(
            "Dominant gap: none", [f"What differs is within the noise. {sure}"], "good"
        )
    else:
        top, when = (
            diagnosis.found[0],
            "" if first.since_s is None else f", at {first.since_s:.2f} s",
        )
        lines = [top.evidence[0].text, f"First to diverge: {first.gap}{when}. {sure}"]
        headline = f"Dominant gap: {top.gap} ({MEANINGS[top.gap]})"
        verdict = Verdict(headline, [*lines, f"Repair: {diagnosis.repair}"], "bad")
    rows = [
        (
            f.gap,
            round(f.score, 1),
            "yes" if f.found else "no",
            None if f.since_s is None else round(f.since_s, 2),
        )
        for f in diagnosis.findings
    ]
    header = ("gap", "score", "found", "since [s]")
    caption = "The six gaps. A score above 1 is neither noise nor negligible."
    ranking = Table(header, rows, caption, range(len(diagnosis.found)))
    evidence = [f"{f.gap}: {one.text}" for f in diagnosis.found for one in f.strongest]
    lists = _lists(
        evidence=evidence,
        what_these_signals_cannot_tell=diagnosis.cannot_tell,
        notes=diagnosis.notes,
    )
    return verdict, [Section("Ranking", [ranking]), *lists]


def diagnosis_report(diagnosis: Diagnosis) -> Report:
    (verdict, sections), pair = diagnosis_summary(diagnosis), diagnosis.pairs[0]
    named = [one.subject for finding in diagnosis.found for one in finding.strongest]
    first = diagnosis.first
    marks = {first.gap: first.since_s} if first and first.since_s is not None else {}
    runs = {"simulation": pair.sim, "robot": pair.real}
    more = f", the first of {len(diagnosis.pairs)} pairs" * (len(diagnosis.pairs) > 1)
    title = f"{Path(pair.sim.name).name} against {Path(pair.real.name).name}{more}"
    overlays = run_sections.overlays(pair, named, marks)
    return Report(title, verdict, [*sections, overlays, *run_sections.health(runs)])


def identification_summary(
    result: Identification, drifts: Sequence[Drift]
) -> tuple[Verdict, list[Section]]:
    known = sum(joint.is_known for joint in result.joints.values())
    headline = f"Identified {known} of {len(result.joints)} joints"
    lines = ["Intervals are 95 %. Prismatic joints have mm for mrad."]
    verdict = Verdict(
        headline, lines, "good" if known == len(result.joints) else "warn" if known else "bad"
    )
    tables, names = [], list(result.joints)
    for first in range(0, len(names), JOINTS_ACROSS):
        joints = {name: result.joints[name] for name in names[first : first + JOINTS_ACROSS]}
        rows = [
            [heading, *(_interval(joint.values.get(key), scale) for joint in joints.values())]
            for key, (heading, scale) in COLUMNS.items()
            if any(key in joint.values for joint in joints.values())
        ]
        errors = [j.servo and f"{1e3 * j.servo.held_out_error:.3g}" for j in joints.values()]
        tables.append(Table(["", *joints], [*rows, ["held-out error [mrad]", *errors]]))
    sections = [Section("Joints", tables)]
    if masses := [
        (n, _interval(b.mass_kg, 1), _interval(b.mass_ratio, 1)) for n, b in result.bodies.items()
    ]:
        sections.append(
            Section("Masses", [Table(("body", "mass [kg]", "over the model's"), masses)])
        )
    by_note: dict[str, list[str]] = {}
    for name, joint in result.joints.items():
        for note in joint.notes:
            by_note.setdefault(note, []).append(name)
    notes = [f"{', '.join(joints)}: {note}" for note, joints in by_note.items()] + result.notes
    drifted = [f"From {drift.time_s:.0f} s: {drift.text}" for drift in drifts]
    return verdict, [*sections, *_lists(drift=drifted, notes=notes)]


def _interval(found: Interval | None, scale: float) -> str | None:
    if found is None:
        return None
    width = max((found.high - found.low) * scale, abs(found.value) * scale * 1e-3, 1e-3)
    digits = max(1 - int(np.floor(np.log10(width))), 0)
    value, low, high = (f"{v * scale:.{digits}f}" for v in (found.value, found.low, found.high))
    return f"{value} ({low} to {high})"


def identification_report(result: Identification, drifts: Sequence[Drift], trace: Trace) -> Report:
    verdict, sections = identification_summary(result, drifts)
    plots: list[Block] = []
    for index, (name, joint) in enumerate(result.joints.items()):
        if servo := joint.servo:
            shown = servo.time_s < servo.time_s[0] + 10
            time_s, sent = (
                servo.time_s[shown],
                trace.command.column(index).at(servo.time_s[shown])[:, 0],
            )
            curves = {
                "measured": servo.measured[shown],
                "model": servo.predicted[shown],
                "command": sent,
            }
            plots.append(_plot(name, "position [rad or m]", time_s, curves))
    fits = [Section("The fit", plots)] * bool(plots)
    return Report(
        result.source, verdict, [*sections, *fits, *run_sections.health({"robot": trace})]
    )


def _plot(title: str, label: str, time_s: Array, curves: dict[str, Array], **marks: float) -> Plot:
    series = [Series(name, time_s, values) for name, values in curves.items()]
    return Plot(title, "time [s]", label, series, marks=marks)


def replay_summary(result: Replay) -> tuple[Verdict, list[Section]]:
    summary = result.summary()
    lines, headline = [], "The replay agrees with the recording"
    if first := summary["first_difference"]:
        headline = f"The results part at {first['parts_at_s']:.2f} s, in the {first['stage']}"
        lines = [
            f"{first['where']}: {first['recorded']:.4g} recorded, {first['replayed']:.4g} now."
        ]
    if result.stop:
        stop = f"The replay stops the robot at {result.stop[0]:.2f} s"
        lines += [f"{stop}. {result.stop[1]}"] if first else [result.stop[1]]
        headline = headline if first else stop
    rows = [
        (
            name,
            s["compared"],
            s.get("largest_difference"),
            s["parts_at_s"],
            s.get("where", s.get("skipped")),
        )
        for name, s in summary["stages"].items()
    ]
    table = Table(("stage", "compared", "largest difference", "parts at [s]", "where"), rows)
    verdict = Verdict(headline, lines, "good" if summary["success"] else "warn")
    return verdict, [Section("Stages", [table]), *_lists(notes=result.notes)]


def replay_report(result: Replay, trace: Trace) -> Report:
    verdict, sections = replay_summary(result)
    plots: list[Block] = []
    for stage in (stage for stage in result.stages if stage.rows):
        (time_s, recorded, replayed), found = stage.arrays(), stage.summary()
        column = stage.labels.index(found["where"])
        marks = {} if found["parts_at_s"] is None else {"parts": found["parts_at_s"]}
        curves = {"recorded": recorded[:, column], "replayed": replayed[:, column]}
        plots.append(_plot(f"{stage.name}: {found['where']}", stage.unit, time_s, curves, **marks))
    health = run_sections.health({"recorded": trace})
    return Report(
        f"Replay of {Path(trace.name).name}",
        verdict,
        [*sections, Section("Overlaid", plots), *health],
    )
