"""The third-party UR10 reach policy on a stiff servo at 65 ms, with every guard at its default."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import _third_party
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.sim.drivers import BridgeDriver, RawDriver
from sim2real_bridge.sim.loop import Simulation

EPISODES = 20
METHODS = {
    "bridge": (BridgeDriver, {}),
    "without_emulation": (BridgeDriver, {"robot.emulate_servo": False}),
    "raw": (RawDriver, {}),
}


def episode(params_file, seed, driver, overrides):
    """Three goals, from the default pose with each joint scaled by 0.75 to 1.25."""
    contract = load_deployment(None, params_file).contract
    start = contract.default_pose() * np.random.default_rng(seed).uniform(0.75, 1.25, 6)
    starts = {
        f"sim.joints.{joint}.start_position": float(position)
        for joint, position in zip(contract.joints, start, strict=True)
    }
    deployment = load_deployment(None, params_file, {"sim.seed": seed, **starts, **overrides})
    return Simulation(deployment, driver).run()


def measure(params_file, seeds, driver, overrides):
    rollouts = [episode(params_file, seed, driver, overrides) for seed in seeds]
    summaries = [rollout.summary() for rollout in rollouts]
    errors_m = [score.error_m for rollout in rollouts for score in rollout.scores]
    return {
        **{key: sum(s[key] for s in summaries) for key in ("held", "of", "interventions")},
        "faults": sum(s["fault"] is not None for s in summaries),
        "within_limits": all(s["within_limits"] for s in summaries),
        "mean_error_mm": round(1000 * float(np.mean(errors_m)), 1) if errors_m else None,
        **{
            key: round(max(s[key] for s in summaries), 2)
            for key in ("peak_velocity", "peak_acceleration", "peak_jerk")
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    first_seed = parser.parse_args().first_seed
    if not _third_party.available():
        print(json.dumps({"skipped": _third_party.ABSENT}))
        return
    with tempfile.TemporaryDirectory() as scratch:
        params_file = _third_party.assemble("ur10_reach", Path(scratch)) / "params.yaml"
        results = {}
        for name, method in METHODS.items():
            results[name] = measure(params_file, range(first_seed, first_seed + EPISODES), *method)
            print(f"{name}: {results[name]}", file=sys.stderr)
    print(json.dumps(results.pop("bridge") | results))


if __name__ == "__main__":
    main()
