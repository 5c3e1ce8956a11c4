"""Evidence of a timing gap that the stamps give: ages, the policy's turnaround, and rates."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.evidence import Evidence, Quantity, between, onset_s
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.gap.uncertainty import Estimate
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.cdr import AFTER_STAMP
from sim2real_bridge.trace.trace import Samples, Trace

DELAY_FLOOR_S, JITTER_FLOOR_S = 0.004, 0.003
RATE_FLOOR_SHARE = 0.2
MAX_OBSERVATIONS, MIN_SAMPLES = 2000, 5
POLICY, JOINTS = "the policy", "joint_states"
AGE = Quantity(
    "timing",
    "age",
    "ms",
    "Find the {difference} by which {subject} differs in its driver or transport, or simulate an "
    "age of {real} and train with it.",
)
TURNAROUND = Quantity(
    "timing",
    "turnaround",
    "ms",
    "Make inference take the time that was simulated, or try the policy with "
    "sim.inference_delay_s at {real}.",
)
JITTER = Quantity(
    "timing",
    "jitter",
    "ms",
    "Steady {subject}: look for lost messages and for load on its processor. Or train with jitter.",
    only_rises=True,
)
PERIOD = Quantity(
    "timing",
    "period",
    "ms",
    "Run {subject} at the simulated rate, or train at the real period of {real}.",
    only_rises=True,
)


def timing_evidence(pair: Pair) -> Iterator[Evidence]:
    traces = pair.sim, pair.real
    ours, theirs = map(delays, traces)
    if JOINTS not in ours.keys() & theirs.keys() and all(t.age_s is not None for t in traces):
        for found, trace in zip((ours, theirs), traces, strict=True):
            found[JOINTS] = Samples(trace.time_s, np.asarray(trace.age_s)[:, None])
    for subject in sorted(ours.keys() & theirs.keys()):
        sim, real = ours[subject].values[:, 0], theirs[subject].values[:, 0]
        time_s, quantity = theirs[subject].time_s, TURNAROUND if subject == POLICY else AGE
        since_s, means = (
            onset_s(time_s, np.abs(real - sim.mean())),
            map(uncertainty.mean_of, (sim, real)),
        )
        yield between(quantity, subject, next(means), next(means), DELAY_FLOOR_S, since_s)
        spreads = [uncertainty.mean_of(np.abs(v - np.median(v))) for v in (sim, real)]
        yield between(JITTER, subject, spreads[0], spreads[1], JITTER_FLOOR_S, since_s)
    periods = [_command_period(trace) for trace in traces]
    if periods[1].value > 1.5 * pair.real.period_s:  # or it is only how often it was logged
        floor_s = DELAY_FLOOR_S + RATE_FLOOR_SHARE * periods[0].value
        yield between(PERIOD, "the commands", periods[0], periods[1], floor_s, 0.0)
    if all(trace.age_s is not None for trace in traces):
        lost = [uncertainty.mean_of(_gaps_s(trace)) for trace in traces]
        since_s = onset_s(pair.real.time_s[1:], _gaps_s(pair.real))
        quantity = replace(JITTER, name="share of lost readings", unit="%")
        shares = [
            Estimate(one.value / trace.period_s, one.error / trace.period_s / 2)
            for one, trace in zip(lost, traces, strict=True)
        ]
        yield between(quantity, JOINTS, shares[0], shares[1], 0.04, since_s)


def delays(trace: Trace) -> dict[str, Samples]:
    """The age of each sensor when the policy saw it, and the policy's own turnaround."""
    seen, answers = (trace.topics.get(t) for t in (schema.OBSERVATION_TOPIC, schema.ACTION_TOPIC))
    if not (trace.run and seen and answers):
        return {}
    times_s = trace.since(np.array(seen.times_ns))
    first, last = times_s.searchsorted(trace.time_s[[0, -1]])
    rows = np.arange(first, last, (last - first) // MAX_OBSERVATIONS + 1)
    answered_ns = {
        m[4:AFTER_STAMP]: t for t, m in zip(answers.times_ns, answers.encoded, strict=True)
    }
    given = trace.run.contract.get("sources", {})
    names = [JOINTS, *(None if spec.get("command") else name for name, spec in given.items())]
    found: dict[str, list[tuple[float, int]]] = {}
    for row in rows.tolist():
        observation, key = seen.decode(row), seen.encoded[row][4:AFTER_STAMP]
        made_ns = nanoseconds(observation.made)
        spans = {
            n: made_ns - nanoseconds(s) for n, s in zip(names, observation.sensed, strict=False)
        }
        spans |= {POLICY: answered_ns[key] - made_ns} if key in answered_ns else {}
        for name, span_ns in spans.items():
            if name:
                found.setdefault(name, []).append((times_s[row], span_ns))
    arrays = {name: np.array(pairs) for name, pairs in found.items() if len(pairs) >= MIN_SAMPLES}
    return {name: Samples(a[:, 0], a[:, 1:] * 1e-9) for name, a in arrays.items()}


def _command_period(trace: Trace) -> Estimate:
    """Between changes, if they come steadily."""
    command = trace.command.during(trace.time_s[0], trace.time_s[-1])
    steps_s = np.diff(command.time_s[1:][np.diff(command.values, axis=0).any(axis=1)])
    if len(steps_s) < 4 * MIN_SAMPLES or (middle_s := float(np.median(steps_s))) > 0.25:
        return uncertainty.UNKNOWN
    return Estimate(middle_s, float(np.median(np.abs(steps_s - middle_s)) / np.sqrt(len(steps_s))))


def _gaps_s(trace: Trace) -> np.ndarray:
    steps_s = np.diff(trace.time_s)
    return np.where(steps_s > 2.5 * trace.period_s, steps_s - trace.period_s, 0.0)
