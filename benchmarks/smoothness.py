"""Tracking error and jerk on a stiff arm, against the best peer that keeps the same limits."""

import argparse
import json
import sys
import time
from multiprocessing import Pool
from unittest.mock import patch

import numpy as np

from benchmarks._schedules import PEERS, RUCKIG, ThenRuckig
from benchmarks._statistics import geometric_mean
from benchmarks._tracking import Scenario, World
from sim2real_bridge.motion.planner import Planner
from sim2real_bridge.motion.timeline import Timeline

SHAPES = [(8, 50, 45), (8, 10, 150), (16, 30, 100), (30, 30, 200), (50, 50, 300), (100, 30, 65)]
SCENARIOS = [Scenario(*shape, disagrees) for shape in SHAPES for disagrees in (False, True)]
TUNING_SEED = 100


def run_peer(scenario, seed, name, options, limiter):
    world = World(scenario, seed)
    schedule = PEERS[name][0](world, **options)
    result = world.run_peer(ThenRuckig(schedule, world, **limiter) if limiter else schedule)
    return result | {"solve_s": float(np.median(getattr(schedule, "solve_s", None) or [0.0]))}


def tune(scenario, name):
    """The settings with the least error among those that keep the limits."""
    variants = [
        (options, limiter)
        for options in PEERS[name][1]
        for limiter in RUCKIG + [None] * (name == "LiPo")
    ]
    results = [run_peer(scenario, TUNING_SEED, name, *variant) for variant in variants]
    return min(
        zip(variants, results, strict=True),
        key=lambda pair: (pair[1]["violations"], pair[1]["error"]),
    )[0]


def run_bridge(scenario, seed):
    durations_s = {Timeline: [], Planner: []}

    def timed(owner, name):
        method = getattr(owner, name)

        def wrapper(*arguments):
            started_s, result = time.perf_counter(), method(*arguments)
            durations_s[owner].append(time.perf_counter() - started_s)
            return result

        return patch.object(owner, name, wrapper)

    with timed(Timeline, "add"), timed(Planner, "step"):
        result = World(scenario, seed).run_bridge()
    merge_s, step_s = (float(np.median(values)) for values in durations_s.values())
    steps_per_chunk = len(durations_s[Planner]) / len(durations_s[Timeline])
    return result | {"chunk_s": merge_s + step_s, "all_s": merge_s + step_s * steps_per_chunk}


def measure(scenario, seeds):
    def table(results):
        return {key: np.array([result[key] for result in results]) for key in results[0]}

    peers = {}
    for name in PEERS:
        settings = tune(scenario, name)
        peers[name] = table([run_peer(scenario, seed, name, *settings) for seed in seeds])
    ours = table([run_bridge(scenario, seed) for seed in seeds])
    best = min(
        peers, key=lambda name: (peers[name]["violations"].any(), peers[name]["error"].mean())
    )
    for name, result in {"bridge": ours, **peers}.items():
        figures = f"{1000 * result['error'].mean():6.1f} mrad {result['jerk'].mean():6.1f} rad/s^3"
        print(
            f"{scenario!s:<42} {name:<20} {figures}{' (best peer)' * (name == best)}",
            file=sys.stderr,
        )
    return ours, peers, best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    with Pool() as pool:
        results = pool.starmap(measure, [(scenario, seeds) for scenario in SCENARIOS], chunksize=1)
    summary = {}
    for key in ("error", "jerk"):
        ratios = np.array([ours[key] / peers[best][key] for ours, peers, best in results])
        summary[f"{key}_ratio"], summary[f"{key}_interval"] = geometric_mean(ratios)
        summary[f"worst_{key}_ratio"] = round(float(ratios.mean(axis=1).max()), 3)
    summary["violations"] = int(sum(ours["violations"].sum() for ours, _, _ in results))
    for name, key in (("compute_ratio", "chunk_s"), ("all_compute_ratio", "all_s")):
        summary[name], _ = geometric_mean(
            [o[key] / peers["LiPo"]["solve_s"] for o, peers, _ in results]
        )
    summary["methods"] = {
        name: {
            "error_mrad": geometric_mean(
                [1000 * (peers | {"bridge": o})[name]["error"] for o, peers, _ in results]
            )[0],
            "jerk": geometric_mean(
                [(peers | {"bridge": o})[name]["jerk"] for o, peers, _ in results]
            )[0],
        }
        for name in ("bridge", *PEERS)
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
