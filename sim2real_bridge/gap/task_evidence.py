"""Evidence from the signals that users name, such as slip, and from the labels of the runs."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.stats import fisher_exact

from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.evidence import Evidence, Quantity, onset_s
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.trace.trace import Samples, Trace

FLOOR_SHARE = 0.1
SMOOTHING = 9  # samples
REPEATS_WITHIN = 0.2  # runs whose joints agree better than this would repeat a signal as well
SETTLED_SHARE = 0.02
WORDS = {
    "contact": "slip|slid|skid|contact|touch|grip|grasp|friction|force|object|puck|cube|box|foot",
    "actuator": "temperature|current|voltage|pwm|duty",
    "timing": "latency|delay|jitter",
}
REPAIRS = {
    "contact": "Measure the friction and softness of the real surfaces, and simulate those. Train "
    "across that range.",
    "actuator": "Check the drives and their supply, beginning with {subject}.",
    "timing": "Find where {subject} grows, and simulate that delay.",
    "observation": "Calibrate the sensor behind {subject}.",
    "transition": "Correct the masses and the drag that move {subject}.",
}
SUCCESS = Quantity(
    "evaluation",
    "success",
    "%",
    "The motion agrees and the verdicts do not. Make the simulator's success test check what the "
    "real task needs.",
    tier=3,
    caveat="A fault in something that no recorded signal shows would look the same.",
)


def signal_gaps(pair: Pair, given: Mapping[str, str]) -> dict[str, str | None]:
    """For each signal of both runs, the gap that it speaks of."""
    gaps = {}
    for name in sorted(pair.sim.signals.keys() & pair.real.signals.keys()):
        key = f"record.signals.{name}.gap"
        declared = (t.run.parameters.get(key) for t in (pair.real, pair.sim) if t.run)
        hinted = (gap for gap, words in WORDS.items() if re.search(words, name, re.IGNORECASE))
        gaps[name] = given.get(name) or next(filter(None, declared), next(hinted, None))
    return gaps


def signal_evidence(pair: Pair, name: str, gap: str) -> Iterator[Evidence]:
    """Compares how far it went from its start, with the joints' own lag taken out."""
    ours, theirs = pair.sim.signals[name], pair.real.signals[name]
    if ours.values.shape[1] != theirs.values.shape[1]:
        return
    time_s, later_s = pair.time_s, pair.shift_s + pair.lag_s
    time_s = time_s[(time_s + later_s <= pair.real.time_s[-1])]
    if len(time_s) < 10:
        return
    sim, real = ours.at(time_s), theirs.at(time_s + later_s)
    noise = np.linalg.norm(uncertainty.white_noise(time_s, real)) / np.sqrt(SMOOTHING)
    sim, real = (uniform_filter1d(values, SMOOTHING, axis=0) for values in (sim, real))
    start = np.median(sim[:5], axis=0) if sim.shape[1] > 1 or np.ptp(sim) == 0 else _base(sim)
    sim, real = (np.linalg.norm(values - start, axis=1) for values in (sim, real))
    change = uncertainty.mean_of(real - sim)
    # If nothing differed, the robot's signal would scatter as the simulator's does.
    scatter = min(change.error, 2 * uncertainty.mean_of(sim).error)
    chance = max(
        scatter * min(pair.mismatch / REPEATS_WITHIN, 1), noise * np.sqrt(SMOOTHING / len(sim))
    )
    floor = FLOOR_SHARE * sim.mean() + noise + 1e-3 * np.abs(start).max()
    quantity = Quantity(gap, "mean excursion", "", REPAIRS[gap], tier=1)
    since_s = onset_s(time_s + later_s, np.abs(real - sim))
    values = (float(value) for value in (sim.mean(), real.mean(), chance, floor))
    yield Evidence(quantity, name, *values, since_s)  # type: ignore[call-arg]


def _base(values: np.ndarray) -> np.ndarray:
    """Zero for a number that comes near it, such as a speed. Otherwise where it began."""
    return np.zeros(1) if np.abs(values).min() < 0.2 * np.ptp(values) else np.median(values[:5], 0)


def settling_s(samples: Samples, trace: Trace) -> float | None:
    """From when it stays at its last value. None if it never comes to rest."""
    samples = samples.during(trace.time_s[0], trace.time_s[-1])
    if len(samples.time_s) < 20:
        return None
    away = np.linalg.norm(samples.values - samples.values[-1], axis=1)
    if not len(moving := np.flatnonzero(away > SETTLED_SHARE * away.max())):
        return None
    return float(samples.time_s[moving[-1]]) if moving[-1] < 0.9 * len(away) else None


def verdicts_differ(sims: Sequence[Trace], reals: Sequence[Trace]) -> Evidence | None:
    """A run that the relay stopped did not move as the other did, so it does not count."""
    labels = [
        [t.success for t in traces if t.success is not None and t.termination in ENDED_WELL]
        for traces in (sims, reals)
    ]
    if not all(labels):
        return None
    sim, real = (sum(group) / len(group) for group in labels)
    table = [[group.count(True), group.count(False)] for group in labels]
    if abs(sim - real) < 1 and fisher_exact(table).pvalue > 0.05:
        return None
    return Evidence(SUCCESS, "the task", sim, real, 0.0, abs(sim - real) / 2)


ENDED_WELL = ("", "finished", "requested", "deadman", "shutdown")
