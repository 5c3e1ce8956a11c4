"""Ranks the six gaps between simulated and real runs.

Two closed loops drift apart whatever the cause, so paths are not what is compared. Each interface
is a relation that either run gives by itself, such as that of a command to its effort.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sim2real_bridge.contract.errors import BridgeError, suggest
from sim2real_bridge.gap import live_changes, task_evidence
from sim2real_bridge.gap.drive_evidence import drive_evidence, has_efforts
from sim2real_bridge.gap.evidence import GAPS, Evidence, over_runs, with_pooled
from sim2real_bridge.gap.load_evidence import load_evidence
from sim2real_bridge.gap.pairing import NotComparableError, Pair, pair_up
from sim2real_bridge.gap.sensor_evidence import sensor_evidence
from sim2real_bridge.gap.timing_evidence import POLICY, delays, timing_evidence
from sim2real_bridge.trace.schema import SOURCES
from sim2real_bridge.trace.trace import Trace

NONE = "none"
MAX_DISCOUNT = 5.0
SAME_MOMENT_S = 0.1
AGREES_WITHIN, UNEXPLAINED_ABOVE = 0.01, 0.3
SHOWN = 4


@dataclass(frozen=True)
class Finding:
    """One gap. Its evidence has the strongest first."""

    gap: str
    evidence: Sequence[Evidence]

    @property
    def score(self) -> float:
        return self.evidence[0].score if self.evidence else 0.0

    @property
    def found(self) -> bool:
        return self.score > 1

    @property
    def strongest(self) -> list[Evidence]:
        """The best of each quantity that counts."""
        best = {
            (one.quantity.name, one.quantity.pools or one.subject): one
            for one in reversed(self.evidence)
            if one.score > 1
        }
        return sorted(best.values(), key=lambda one: -one.score)[:SHOWN]

    @property
    def since_s(self) -> float | None:
        return self.evidence[0].since_s if self.found else None


@dataclass(frozen=True)
class Diagnosis:
    pairs: Sequence[Pair]
    findings: Sequence[Finding]  # all six, ranked
    cannot_tell: Sequence[str]
    notes: Sequence[str]

    @property
    def found(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.found]

    @property
    def dominant_gap(self) -> str:
        return self.found[0].gap if self.found else NONE

    @property
    def confidence(self) -> float:
        """A rating, not a probability: by the margin over the threshold, or over the next gap."""
        top, second = (max(finding.score, 1e-9) for finding in self.findings[:2])
        margin = top / max(second, 1.0) if self.found else 1 / top
        return margin**2 / (1 + margin**2)

    @property
    def first(self) -> Finding | None:
        """Of those that begin together, the first around the loop."""
        timed = [(f.since_s, f) for f in self.found if f.since_s is not None]
        earliest_s = min((since_s for since_s, _ in timed), default=0.0)
        first = [f for since_s, f in timed if since_s <= earliest_s + SAME_MOMENT_S] or self.found
        return min(first, key=lambda finding: GAPS.index(finding.gap), default=None)

    @property
    def repair(self) -> str:
        return self.found[0].evidence[0].repair if self.found else ""

    def summary(self) -> dict[str, Any]:
        first, parting = self.first, self.pairs[0].parting
        return {
            "success": True,
            "dominant_gap": self.dominant_gap,
            "confidence": self.confidence,
            "repair": self.repair or None,
            "first_divergence": first
            and {"gap": first.gap, "time_s": first.since_s, "evidence": first.evidence[0].text},
            "paths_part": parting and {"time_s": parting[0], "joint": parting[1]},
            "ranking": [
                {
                    "gap": finding.gap,
                    "score": finding.score,
                    "found": finding.found,
                    "evidence": [one.summary() for one in finding.strongest],
                }
                for finding in self.findings
            ],
            "cannot_tell": list(self.cannot_tell),
            "notes": list(self.notes),
            "pairs": [[pair.sim.name, pair.real.name] for pair in self.pairs],
        }


def diagnose(
    sims: Sequence[Trace],
    reals: Sequence[Trace],
    signals: Mapping[str, str] | None = None,
    anyway: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> Diagnosis:
    """`signals` gives task signals their gaps. Raises NotComparableError."""
    pairs, notes = _match(sims, reals, anyway)
    shared = {name for pair in pairs for name in task_evidence.signal_gaps(pair, {})}
    for name in set(signals or ()) - shared:
        raise BridgeError(
            f"--signal {name}: the runs share no such signal. {suggest(name, shared)}"
        )
    each = []
    for pair in pairs:
        each.append(list(with_pooled(_evidence(pair, signals or {}, notes), len(pair.sim.joints))))
        progress(len(each) / len(pairs))
    evidence = discounted(over_runs(each, min(len(sims), len(reals))))
    others = {one.quantity.gap for one in evidence if one.score > 1}
    if verdict := task_evidence.verdicts_differ(sims, reals):
        # Verdicts that differ are what any gap leads to. They are the gap if the motion agrees.
        agrees = all(pair.parting is None and pair.mismatch < AGREES_WITHIN for pair in pairs)
        explained = "contact" in others or (others and not agrees)
        evidence.append(replace(verdict, discount=4.0 if explained else 1.5 if others else 1.0))
    findings = rank(evidence)
    notes += [
        note for trace in (*sims, *reals) for note in (*trace.notes, *live_changes.describe(trace))
    ]
    notes += [note for pair in pairs for note in pair.notes] + list(_facts(pairs[0]))
    limits = _cannot_tell(pairs[0], findings, signals or {})
    return Diagnosis(pairs, findings, list(dict.fromkeys(limits)), list(dict.fromkeys(notes)))


def rank(evidence: Sequence[Evidence]) -> list[Finding]:
    ordered = sorted(evidence, key=lambda one: -one.score)
    findings = [Finding(gap, [one for one in ordered if one.quantity.gap == gap]) for gap in GAPS]
    return sorted(findings, key=lambda finding: -finding.score)


def discounted(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Evidence counts for less, the more there is in lower tiers that could have caused it."""
    done: list[Evidence] = []
    for tier in sorted({one.quantity.tier for one in evidence}):
        scores = {finding.gap: finding.score for finding in rank(done)}
        for one in (one for one in evidence if one.quantity.tier == tier):
            cause = max(score for gap, score in scores.items() if gap != one.quantity.gap)
            done.append(replace(one, discount=float(np.clip(cause**2, 1, MAX_DISCOUNT))))
    return done


def robot_evidence(pair: Pair) -> Iterator[Evidence]:
    """What the joints' commands and states tell by themselves."""
    yield from drive_evidence(pair)
    if has_efforts(pair):
        yield from load_evidence(pair)


def _evidence(pair: Pair, signals: Mapping[str, str], notes: list[str]) -> Iterator[Evidence]:
    yield from sensor_evidence(pair)
    yield from timing_evidence(pair)
    yield from robot_evidence(pair)
    for name, gap in task_evidence.signal_gaps(pair, signals).items() if pair.same_task else ():
        for one in task_evidence.signal_evidence(pair, name, gap or "contact"):
            if gap:
                yield one
            elif one.score > 1:
                notes.append(f"{one.text} To count it as evidence, pass --signal {name}=GAP.")


def _match(
    sims: Sequence[Trace], reals: Sequence[Trace], anyway: bool
) -> tuple[list[Pair], list[str]]:
    """Each real run with a simulated one of the same task: the next in order that fits."""
    pairs, notes, refusals, last = [], [], [], -1
    for number in range(max(len(reals), 1 if len(reals) > 1 else len(sims))):
        real, turns = reals[number % len(reals)], range(last + 1, last + 1 + len(sims))
        for index in turns if len(reals) > 1 else [number]:
            try:
                pairs.append(pair_up(sims[index % len(sims)], real, anyway))
            except NotComparableError as error:
                refusals.append(error)
            else:
                last = index
                break
        else:
            notes.append(f"Left out: {refusals[-1]}")
    if not pairs:
        raise refusals[0]
    return pairs, notes


def _facts(pair: Pair) -> Iterator[str]:
    for name in task_evidence.signal_gaps(pair, {}):
        sim_s, real_s = (
            task_evidence.settling_s(t.signals[name], t) for t in (pair.sim, pair.real)
        )
        if sim_s is not None and real_s is not None and abs(real_s - pair.shift_s - sim_s) > 0.02:
            yield (
                f"{name} settles at {sim_s:.2f} s in simulation and at "
                f"{real_s - pair.shift_s:.2f} s on the robot, whose joints are "
                f"{1000 * pair.lag_s:.0f} ms later."
            )
    for side, trace in (("simulated", pair.sim), ("real", pair.real)):
        if trace.termination not in task_evidence.ENDED_WELL:
            yield f"The {side} run ended on a fault ({trace.termination}). {trace.reason}".strip()


def _cannot_tell(pair: Pair, findings: list[Finding], signals: Mapping[str, str]) -> Iterator[str]:
    found, traces = [finding for finding in findings if finding.found], (pair.sim, pair.real)
    yield from (f.evidence[0].quantity.caveat for f in found if f.evidence[0].quantity.caveat)
    for finding in findings:
        best = max(finding.evidence, key=lambda one: one.score * one.discount, default=None)
        if best and not finding.found and best.score * best.discount > 1 and found:
            yield (
                f"The sign of a {finding.gap} gap may only follow from the {found[0].gap} gap. "
                "Repair that, and compare again."
            )
    if not found and pair.same_task and pair.mismatch > UNEXPLAINED_ABOVE:
        yield (
            "The paths part, though no interface differs. A motion such as walking does that by "
            "itself, and so does a gap in something that was not recorded."
        )
    if "contact" not in task_evidence.signal_gaps(pair, signals).values():
        yield "No task signal such as slip is in both runs, so contact is missed or misnamed."
    if not has_efforts(pair):
        yield "Efforts are not in both runs, so the drive is told from its load by a fit alone."
    if not all(POLICY in delays(trace) for trace in traces):
        yield "The policy's observations are not in both runs, so its own delay is not compared."
    if any(trace.success is None for trace in traces):
        yield "The runs are not both labelled, so an evaluation gap cannot show."
    given = pair.real.run.contract.get("sources", {}) if pair.real.run else {}
    if unseen := [name for name in given if any(SOURCES + name not in t.topics for t in traces)]:
        yield f"Not in both runs, and so not compared: {', '.join(unseen)}."
