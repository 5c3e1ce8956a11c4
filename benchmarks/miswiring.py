"""Wiring faults in working deployments: how many does the preflight name, and does it cry wolf?"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import _rigs, _third_party
from benchmarks._faults import FAULTS
from sim2real_bridge.cli import preflight

HELD_OUT = "g1_joystick"  # no threshold or rule was tuned on it
BAG_DURATION_S = 1.5


def failures(rig, seed):
    """What `sim2real check --bag` fails on, from a recording of the robot at rest."""
    bag = rig.folder / "bag"
    shutil.rmtree(bag, ignore_errors=True)
    rig.scene.record(bag, BAG_DURATION_S, np.random.default_rng(seed))
    checks = preflight.run(None, str(rig.save()), [], preflight.Stream(bag=bag))
    return [check.detail for check in checks if check.status == "fail"]


def false_alarm(rig, seed):
    """A failed preflight, or a stop of a run that would have gone well."""
    if failed := failures(rig.at_rest(seed), seed):
        return failed[0]
    for normalizer in rig.run(seed):
        if normalizer and normalizer.problems:
            falls_anyway = rig.walks and None in rig.run(seed, watched=False)
            return None if falls_anyway else normalizer.problems[0]
    return None


def inject_all(rigs, seed):
    outcomes = []
    for fault in FAULTS:
        for rig in (rig for rig in rigs if rig.name in fault.rigs):
            broken = rig.at_rest(seed + len(outcomes))
            fault.inject(broken)
            failed = failures(broken, seed)
            named = any(re.search(fault.cause, detail) for detail in failed)
            outcomes.append((fault, rig.name, bool(failed), named))
            if not named:
                print(f"{fault.name} on {rig.name}: {failed or 'not seen'}", file=sys.stderr)
    return outcomes


def tally(outcomes):
    return {
        "faults": len(outcomes),
        "caught": sum(caught for _, _, caught, _ in outcomes),
        "named": sum(named for *_, named in outcomes),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clean-runs", type=int, default=200)
    parser.add_argument("--tuning", action="store_true", help=f"leave out {HELD_OUT}")
    options = parser.parse_args()
    if not _third_party.available():
        print(json.dumps({"skipped": _third_party.ABSENT}))
        return
    with tempfile.TemporaryDirectory() as scratch:
        own = {"reach": "demo.yaml", "camera_reach": "camera_demo.yaml"}
        others = ["ur10_reach", "go1_joystick"] + [HELD_OUT] * (not options.tuning)
        rigs = [_rigs.own_rig(name, file, Path(scratch)) for name, file in own.items()]
        rigs += [_rigs.third_party_rig(name, Path(scratch)) for name in others]
        outcomes, alarms = inject_all(rigs, options.seed), Counter()
        for run in range(options.clean_runs):
            rig = rigs[run % len(rigs)]
            if alarm := false_alarm(rig, options.seed + run):
                alarms[rig.name] += 1
                print(f"false alarm on {rig.name}: {alarm}", file=sys.stderr)
    groups = dict.fromkeys(fault.group for fault in FAULTS)
    result = {
        **tally(outcomes),
        "kinds": len(FAULTS),
        "clean_runs": options.clean_runs,
        "false_alarms": alarms.total(),
        "held_out": tally([o for o in outcomes if o[1] == HELD_OUT])
        | {"false_alarms": alarms[HELD_OUT]},
        "groups": {group: tally([o for o in outcomes if o[0].group == group]) for group in groups},
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
