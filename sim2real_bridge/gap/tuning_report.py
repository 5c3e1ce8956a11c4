"""A tuning, for people."""

from collections.abc import Iterator

import numpy as np

from sim2real_bridge.gap.report import Block, Plot, Report, Section, Series, Table, Verdict
from sim2real_bridge.gap.samples import MEASURES, Difference, Measure, Summary
from sim2real_bridge.gap.sweep import Plan
from sim2real_bridge.gap.sweep_text import SUMMARY_HEADER, percents, share, signed, summary_cells
from sim2real_bridge.gap.tuning import NOMINAL_TUNED, TUNED, UNTUNED, Entry, Group, Tuning

TERMINAL_SECTIONS = 3


def tuning_report(plan: Plan, tuning: Tuning) -> Report:
    entries = tuning.entries
    rows = [
        [key, *(_exact(e.settings[key]) for e in entries.values())]
        for key in entries[TUNED].settings
    ]
    sections = [
        Section("Settings", [Table(["setting", *entries], rows)]),
        Section("Held out", list(_held_out(tuning))),
        Section("Each world", list(_each_world(tuning))),
        Section("The search", list(_search(plan, tuning))),
    ]
    return Report(f"Tuning of {plan.file.name}", _verdict(tuning), sections)


def _exact(value: object) -> str | None:
    return None if value is None else str(value)


def _judged(entry: Entry) -> Group:
    return entry.held_out or entry.training


def _harms(harms: dict[Measure, Difference]) -> str:
    return f"success by {signed(harms['success'], -100)} points and cost by {signed(harms['cost'])}"


def _verdict(tuning: Tuning) -> Verdict:
    tuned, untuned, naive = (
        _judged(tuning.entries[n]).summary for n in (TUNED, UNTUNED, NOMINAL_TUNED)
    )
    where = "held-out worlds" if tuning.entries[TUNED].held_out else "fresh seeds"
    headline = (
        f"On {where}, the tuned settings succeed in {share(tuned)} ({percents(tuned.interval)}), "
        f"at a mean cost of {tuned.cost_mean:.3g}."
    )
    lines = [
        f"{name.capitalize()}: {share(own)} at {own.cost_mean:.3g}."
        for name, own in ((NOMINAL_TUNED, naive), (UNTUNED, untuned))
    ]
    lines.append(f"In the nominal world, robustness changes {_harms(tuning.price_of_robustness)}.")
    harms = [tuning.harm_against[UNTUNED][m] for m in MEASURES[tuning.measure == "cost" :]]
    helps = next((harm.mean < 0 for harm in harms if harm.is_clear()), False)
    if not helps:
        lines.append("They are not clearly better than the untuned settings. Keep those.")
    lines += [f"{name} is at an end of its range. Try a wider one." for name in tuning.at_bounds]
    group = _judged(tuning.entries[TUNED])
    if fails := group.worst.successes < group.worst.episodes:
        lines.insert(0, f"The worst world is '{group.worst_world}', with {share(group.worst)}.")
    return Verdict(headline, lines, "good" if helps and not fails else "warn")


def _held_out(tuning: Tuning) -> Iterator[Block]:
    yield "No episode here was seen by the search. All settings run on the same seeds."
    for caption, key in (
        ("Held-out worlds", "held_out"),
        ("Training worlds, fresh seeds", "training"),
    ):
        groups = {name: getattr(entry, key) for name, entry in tuning.entries.items()}
        if all(groups.values()):
            rows = [
                [
                    name,
                    *summary_cells(g.summary),
                    f"{g.worst_world}: {share(g.worst)} at {g.worst.cost_mean:.3g}",
                ]
                for name, g in groups.items()
            ]
            yield Table(["settings", *SUMMARY_HEADER, "worst world"], rows, caption, [2])
    for name, harms in tuning.harm_against.items():
        yield f"Against the {name} settings, the tuned ones change {_harms(harms)}."


def _by_world(entry: Entry) -> dict[str, Summary]:
    named = {
        f"{world} ({group.replace('_', ' ')})": summary
        for group, worlds in entry.worlds.items()
        for world, summary in worlds.items()
    }
    return {"nominal": entry.nominal} | named


def _each_world(tuning: Tuning) -> Iterator[Block]:
    columns = {name: _by_world(entry) for name, entry in tuning.entries.items()}
    worlds = list(columns[TUNED])
    rows = [
        [
            w,
            *(
                f"{share(own[w])}, {own[w].cost_mean:.3g} \N{PLUS-MINUS SIGN} {own[w].cost_sd:.2g}"
                for own in columns.values()
            ),
        ]
        for w in worlds
    ]
    yield Table(["world", *columns], rows, "Success, and the cost's mean and standard deviation")
    rates = [
        Series(
            name, worlds, *100 * np.array([(s.success_rate, *s.interval) for s in own.values()]).T
        )
        for name, own in columns.items()
    ]
    costs = [
        Series(name, worlds, [s.cost_mean for s in own.values()]) for name, own in columns.items()
    ]
    yield Plot("Success in each world", "", "success [%]", rates, "bars")
    yield Plot("Cost in each world", "", "mean cost", costs, "bars")


def _search(plan: Plan, tuning: Tuning) -> Iterator[Block]:
    assert plan.study.tune is not None
    yield (
        f"CMA-ES, for the {tuning.objective} of the worlds' {tuning.measure}, with "
        f"{plan.study.tune.episodes} episodes for each trial and world."
    )
    key, label = ("cost", "cost") if tuning.measure == "cost" else ("failure_rate", "failure rate")
    series = [
        Series(name, np.arange(len(own)) + 1, np.minimum.accumulate([getattr(t, key) for t in own]))
        for name, own in tuning.trials.items()
    ]
    yield Plot("The best so far, each in its own worlds", "trial", label, series)
