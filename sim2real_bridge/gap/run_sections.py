"""The report's sections on the runs themselves: overlays, latency, interventions and margins."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.gap.report import Block, Bullets, Plot, Section, Series, Table
from sim2real_bridge.gap.servo_law import velocity_of
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.trace import Trace

SHOWN_JOINTS, SHOWN_SIGNALS, SHOWN_WARNINGS = 3, 6, 10
DERIVATIVE_STEP_S = 0.01
TIGHT_SHARE = 0.1
DERIVATIVES = ("velocity", "acceleration", "jerk")
Runs = Mapping[str, Trace]


def overlays(pair: Pair, named: Sequence[str], marks: Mapping[str, float]) -> Section:
    """Of the joints that the evidence names, and then of those that differ most."""
    sim, real, joints = pair.sim, pair.real, list(pair.sim.joints)
    sim_s, (ours, theirs) = sim.time_s + pair.shift_s, pair.positions()
    apart = [joints[index] for index in (-np.abs(theirs - ours).mean(axis=0)).argsort()]
    plots: list[Block] = []

    def add(title: str, label: str, one: tuple[Array, Array], other: tuple[Array, Array]) -> None:
        series = [Series("simulation", *one), Series("robot", *other)]
        plots.append(Plot(title, "time [s]", label, series, marks=marks))

    for name in sorted(sim.signals.keys() & real.signals.keys(), key=lambda n: (n not in named, n))[
        :SHOWN_SIGNALS
    ]:
        one, other = (t.signals[name].during(t.time_s[0], t.time_s[-1]) for t in (sim, real))
        if len(one.time_s) and one.values.shape[1] == other.values.shape[1]:
            column = int(one.values.std(axis=0).argmax())
            title = name + f" [{column}]" * (one.values.shape[1] > 1)
            add(
                title,
                "",
                (one.time_s + pair.shift_s, one.values[:, column]),
                (other.time_s, other.values[:, column]),
            )
    for joint in list(dict.fromkeys([j for j in named if j in joints] + apart))[:SHOWN_JOINTS]:
        index = joints.index(joint)
        errors = [
            t.command.column(index).at(t.time_s)[:, 0] - t.position[:, index] for t in (sim, real)
        ]
        add(
            f"{joint}: position",
            "[rad or m]",
            (sim_s, sim.position[:, index]),
            (real.time_s, real.position[:, index]),
        )
        add(
            f"{joint}: command less position",
            "[rad or m]",
            (sim_s, errors[0]),
            (real.time_s, errors[1]),
        )
        if sim.effort is not None and real.effort is not None:
            add(
                f"{joint}: effort",
                "[Nm or N]",
                (sim_s, sim.effort[:, index]),
                (real.time_s, real.effort[:, index]),
            )
    return Section("Overlaid traces", plots)


def health(runs: Runs) -> Iterator[Section]:
    absent = "Only a trace from the recorder or the simulator holds this."
    yield Section("Latency budget", list(_latency(runs)) or [absent])
    yield Section("Interventions", list(_interventions(runs)) or [absent])
    yield Section("Margin to the limits", list(_margins(runs)) or [absent])


def _latency(runs: Runs) -> Iterator[Block]:
    budgets = {}
    for name, trace in runs.items():
        if (topic := trace.topics.get(schema.LATENCY_TOPIC)) and topic.times_ns:
            last = int(trace.since(np.array(topic.times_ns)).searchsorted(trace.time_s[-1]))
            budgets[name] = topic.decode(max(last - 1, 0))
    if not budgets:
        return
    stages = list(next(iter(budgets.values())).stages)
    series = [
        Series(n, stages, 1e3 * b.p50_s, 1e3 * b.p50_s, 1e3 * b.p99_s) for n, b in budgets.items()
    ]
    yield Plot("Median, with a whisker to the 99th percentile", "", "[ms]", series, "bars")
    rows = [
        [
            stage,
            *(
                f"{1e3 * b.p50_s[i]:.1f} / {1e3 * b.p99_s[i]:.1f}" + " (prior)" * (not b.trusted[i])
                for b in budgets.values()
            ),
        ]
        for i, stage in enumerate(stages)
    ]
    rows.append(["predicted with", *(budget.prediction for budget in budgets.values())])
    yield Table(["p50 / p99 [ms]", *budgets], rows)


def _interventions(runs: Runs) -> Iterator[Block]:
    armed = {n: [(t, s) for t, s in trace.statuses if t >= 0] for n, trace in runs.items()}
    if not (armed := {name: statuses for name, statuses in armed.items() if statuses}):
        return
    counts = ("interventions", "underruns", "missed_steps")
    rows: list[list[object]] = [
        [count.replace("_", " "), *(str(getattr(found[-1][1], count)) for found in armed.values())]
        for count in counts
    ]
    labels = {True: "success", False: "failure", None: "none"}
    rows.append(["ended", *(runs[name].termination or "not recorded" for name in armed)])
    rows.append(["label", *(labels[runs[name].success] for name in armed)])
    yield Table(["", *armed], rows)
    if any(found[-1][1].interventions for found in armed.values()):
        series = [
            Series(n, [t for t, _ in found], [s.interventions for _, s in found])
            for n, found in armed.items()
        ]
        yield Plot("Steps on which a limit overruled the policy", "time [s]", "so far", series)
    first_s: dict[tuple[str, str], float] = {}
    for name, statuses in armed.items():
        for time_s, status in statuses:
            for text in filter(None, [*status.warnings, status.reason]):
                first_s.setdefault((name, text), time_s)
    if events := sorted(first_s, key=first_s.__getitem__)[:SHOWN_WARNINGS]:
        yield Bullets([f"{name}, at {first_s[name, text]:.1f} s: {text}" for name, text in events])


def margins(trace: Trace) -> dict[str, tuple[float, str]]:
    """For each kind of limit: the least share of it that was left, and in which joint."""
    if trace.run is None:
        return {}
    columns = [trace.run.contract["joints"].index(joint) for joint in trace.joints]
    limits = {kind: np.array(values, float)[columns] for kind, values in trace.run.limits.items()}
    grid_s = np.arange(
        trace.time_s[0], min(trace.time_s[-1], trace.command.time_s[-1]), DERIVATIVE_STEP_S
    )
    if len(grid_s) < 5:
        return {}
    low, high = limits["min_position"], limits["max_position"]
    room = np.minimum(trace.position.min(axis=0) - low, high - trace.position.max(axis=0))
    left = {"position": 2 * room / (high - low)}
    peaks = {"velocity": velocity_of(trace), "effort": trace.effort}
    if not trace.command.held:  # setpoints are steps, and have no such limits
        # A spline, since a straight line between samples has corners that the command had not.
        sent = trace.command.around(grid_s[0], grid_s[-1])
        curve = CubicSpline(sent.time_s, sent.values)(grid_s)
        peaks |= {
            k: np.diff(curve, n, axis=0) / DERIVATIVE_STEP_S**n
            for n, k in enumerate(DERIVATIVES, 1)
        }
    left |= {k: 1 - np.abs(v).max(axis=0) / limits[k] for k, v in peaks.items() if v is not None}
    return {
        kind: (float(np.nanmin(shares)), trace.joints[int(np.nanargmin(shares))])
        for kind, shares in left.items()
        if np.isfinite(shares).any()
    }


def _margins(runs: Runs) -> Iterator[Block]:
    found = {name: left for name, trace in runs.items() if (left := margins(trace))}
    if not found:
        return
    kinds = list(dict.fromkeys(kind for left in found.values() for kind in left))
    rows = [
        [
            kind,
            *(
                f"{100 * left[kind][0]:.0f} % ({left[kind][1]})" if kind in left else None
                for left in found.values()
            ),
        ]
        for kind in kinds
    ]
    tight = [
        i
        for i, k in enumerate(kinds)
        if any(left.get(k, (1,))[0] < TIGHT_SHARE for left in found.values())
    ]
    caption = "The least that was left of each limit, and where. For position, of half the range."
    yield Table(["limit", *found], rows, caption, tight)
