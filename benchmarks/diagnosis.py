"""How often `diagnose` names a hidden gap, beside a rule of fixed thresholds.

Each pair is two MuJoCo runs of one task under different noise. The diagnosis gets their traces
with the simulator's settings taken out.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks import _third_party
from benchmarks._pairs import ROBOTS, make_pair
from benchmarks._statistics import wilson
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.gap.diagnosis import diagnose
from sim2real_bridge.gap.evidence import GAPS
from sim2real_bridge.trace.loading import load_trace

UNSEEN = ("ur10", "g1")  # no threshold was set with these
ANSWERS = (*GAPS, "none", "refused")
# For the baseline: the lag [s], the ratio of noise, and shares of error, effort and task signal.
THRESHOLDS = {
    "timing": 0.01,
    "observation": 1.0,
    "actuator": 0.2,
    "transition": 0.2,
    "contact": 0.2,
}


def cases(each):
    """The robot and the hidden gaps of every pair, with the kinds mixed."""
    able = {gap: [name for name, robot in ROBOTS.items() if gap in robot.gaps] for gap in GAPS}
    able["evaluation"], names = ["arm", "ur10"], list(ROBOTS)
    random = np.random.default_rng(0)
    for turn in range(each):
        for gap in GAPS:
            yield able[gap][turn % len(able[gap])], [gap]
        name = names[turn % len(names)]
        yield name, random.choice(sorted(ROBOTS[name].gaps), 2, replace=False).tolist()
        for extra in range(3):
            yield names[(3 * turn + extra) % len(names)], []


def blind(file):
    trace = load_trace(file)
    kept = {k: v for k, v in trace.run.parameters.items() if not k.startswith(("sim.", "task."))}
    return replace(trace, run=replace(trace.run, parameters=kept, seed=None))


def baseline(sim, real):
    """Whichever plain statistic is furthest over its threshold."""

    def statistics(trace):
        sent = [trace.command.at(trace.time_s - lag_s) for lag_s in np.arange(0, 0.15, 0.005)]
        errors = [np.sqrt(np.mean((command - trace.position) ** 2)) for command in sent]
        return {
            "timing": 0.005 * np.argmin(errors) + trace.age_s.mean(),
            "observation": np.diff(trace.position, n=2, axis=0).std(),
            "actuator": min(errors),
            "transition": np.sqrt(np.mean(trace.effort**2)),
            "contact": np.abs(trace.signals["slip"].values).mean() if trace.signals else 1.0,
        }

    one, other = statistics(sim), statistics(real)
    over = {
        gap: abs(other[gap] - one[gap]) / (1 if gap == "timing" else one[gap]) / threshold
        for gap, threshold in THRESHOLDS.items()
    }
    if max(over.values()) > 1:
        return max(over, key=over.get)
    return "evaluation" if sim.success != real.success else "none"


def judge(name, kinds, seed):
    with tempfile.TemporaryDirectory() as folder:
        files, injected = make_pair(name, kinds, seed, Path(folder))
        row = {"robot": name, "hidden": kinds, "seed": seed, "injected": injected}
        try:
            sim, real = map(blind, files)
            row["baseline"] = baseline(sim, real)
            result = diagnose([sim], [real])
        except BridgeError as error:
            return {"baseline": "refused"} | row | {"answer": "refused", "error": str(error)}
    found = [finding.gap for finding in result.found]
    return row | {"answer": result.dominant_gap, "found": found, "confidence": result.confidence}


def share(rows, test):
    return round(float(np.mean([test(row) for row in rows])), 3) if rows else None


def figures(rows, key):
    def is_right(row):
        return row[key] in (row["hidden"] or ["none"])

    clean = [row for row in rows if not row["hidden"]]
    matrix = Counter(
        (row["hidden"][0] if row["hidden"] else "none", row[key])
        for row in rows
        if len(row["hidden"]) < 2
    )
    confusion = {truth: {a: matrix[truth, a] for a in ANSWERS} for truth in ANSWERS[:-1]}
    print(f"\n{key:<12}" + "".join(f"{answer:>12}" for answer in ANSWERS))
    for truth, counts in confusion.items():
        print(f"{truth:<12}" + "".join(f"{count:>12}" for count in counts.values()))
    return {
        "accuracy": share(rows, is_right),
        "accuracy_interval": wilson(sum(map(is_right, rows)), len(rows)),
        "false_alarm_rate": share(clean, lambda row: not is_right(row)),
        "two_gap_accuracy": share([row for row in rows if len(row["hidden"]) == 2], is_right),
        "unseen_robot_accuracy": share([row for row in rows if row["robot"] in UNSEEN], is_right),
        "by_robot": {
            n: share([row for row in rows if row["robot"] == n], is_right) for n in ROBOTS
        },
        "confusion": confusion,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=30, help="pairs of each kind; 3 times for none")
    parser.add_argument("--seed", type=int, default=10_000, help="of the first pair")
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    if not _third_party.available():
        raise SystemExit(_third_party.ABSENT)
    jobs = (delayed(judge)(*case, options.seed + n) for n, case in enumerate(cases(options.each)))
    rows = []
    for row in Parallel(options.workers, return_as="generator")(jobs):
        rows.append(row)
        if row["answer"] not in (row["hidden"] or ["none"]):
            print(f"pair {len(rows)} is wrong: {row}", flush=True)

    def is_exact(row):
        return sorted(row.get("found", ["refused"])) == sorted(row["hidden"])

    def is_right(row):
        return row["answer"] in (row["hidden"] or ["none"])

    sure = [row for row in rows if row.get("confidence", 0) >= 0.8]
    result = {
        "pairs": len(rows),
        **figures(rows, "answer"),
        "exactly_the_hidden_gaps": share(rows, is_exact),
        "both_of_two_gaps": share([row for row in rows if len(row["hidden"]) == 2], is_exact),
        "confident_pairs": len(sure),
        "accuracy_when_confident": share(sure, is_right),
        "baseline": figures(rows, "baseline"),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
