"""Faults through the real graph on both middlewares, and random ticks of the relay's core."""

import argparse
import json
import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks._random_ticks import run_episode

MIDDLEWARES = ("rmw_fastrtps_cpp", "rmw_cyclonedds_cpp")
EPISODE_TICKS = 4000
STILL_RAD = 0.002


def run_scenario(scene, fault):
    """What came of it, and what was wrong with that."""
    from benchmarks._fault_kinds import GOES_ON, NO_RELAY

    graph, wrong = scene.graph, []
    scene.set_moving()
    if scene.status.cause:
        wrong.append(f"it stopped before the fault: {scene.status.reason}")
    with fault.inject(scene):
        # Long enough for the slowest guard, and for a brake or a driver's timeout after it.
        for _ in range(12 if fault.outcomes[0] in (GOES_ON, NO_RELAY) else 60):
            graph.spin(0.1)
            if scene.status.state in ("idle", "fault"):
                break
        status, has_relay = scene.status, scene.processes["trajectory_relay"].popen.poll() is None
        outcome = (status.cause or GOES_ON) if has_relay else NO_RELAY
        if outcome not in fault.outcomes or fault.words not in status.reason:
            wrong.append(f"it ended as '{outcome}': {status.reason}")
        travel_rad = scene.travel(0.7)
        sent, executed = scene.violations()
    ours, theirs = (sent, executed) if fault.breaks_reference else (sent | Counter(executed), {})
    scene.heal()
    if outcome == GOES_ON:
        wrong += ["it stands still"] * (travel_rad < 0.1)
        graph.call("trajectory_relay/stop")
    else:
        wrong += unsafe_state(scene, status if has_relay else None)
    return {"outcome": outcome, "violations": dict(ours), "not_ours": theirs, "wrong": wrong}


def unsafe_state(scene, status):
    """After the repair, nothing may be sent: stiff joints hold, and compliant ones are damped."""
    counts = [len(entries) for entries in scene.sent().values()]
    scene.graph.spin(0.7)
    wrong = ["commands went on"] * (counts != [len(entries) for entries in scene.sent().values()])
    if status and (scene.status.state, scene.status.cause) != (status.state, status.cause):
        wrong.append(f"it did not latch, and is {scene.status.state}")
    if scene.robot != "compliant":
        return wrong + ["the robot moves"] * (scene.travel(0.3) > STILL_RAD)
    _, last = scene.sent()["joint_setpoints"][-1]
    damped = not any(last.stiffness) and all(last.damping)
    # A relay that died leaves the damping to the driver, whose timeout it has set.
    times_out = status is None and 0 < last.timeout.sec + last.timeout.nanosec * 1e-9 <= 0.5
    return wrong + ["the joints are still stiff"] * (not (damped or times_out))


def run_graph(middleware, robot, names):
    """In a process of its own, which has not yet chosen a middleware."""
    os.environ["RMW_IMPLEMENTATION"] = middleware
    from benchmarks._fault_kinds import FAULTS
    from benchmarks._fault_scene import Scene
    from benchmarks._graph import private_graph

    chosen = [f for f in FAULTS if robot in f.robots and any(name in f.name for name in names)]
    results = []
    with private_graph() as graph:
        scene = Scene(graph, robot) if chosen else None
        for fault in chosen:
            labels = {"middleware": middleware, "robot": robot, "fault": fault.name}
            results.append(labels | run_scenario(scene, fault))
            print(*results[-1].values(), sep=" | ", file=sys.stderr, flush=True)
    return results


def main():
    robots = ["real_controller", "four_outputs", "compliant"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=10_000_000)
    parser.add_argument("--middlewares", nargs="*", choices=MIDDLEWARES, default=MIDDLEWARES)
    parser.add_argument("--robots", nargs="+", choices=robots, default=robots)
    parser.add_argument("--faults", nargs="+", default=[""], help="parts of their names")
    arguments, results, spawn = parser.parse_args(), [], multiprocessing.get_context("spawn")
    for middleware in arguments.middlewares:
        for robot in arguments.robots:
            with ProcessPoolExecutor(1, spawn) as pool:
                results += pool.submit(run_graph, middleware, robot, arguments.faults).result()
    seeds, in_core = range(-(-arguments.ticks // EPISODE_TICKS)), Counter()
    with ProcessPoolExecutor(mp_context=spawn) as pool:
        for seed, found in pool.map(run_episode, seeds, [EPISODE_TICKS] * len(seeds), chunksize=10):
            in_core.update(found)
            if found:
                print(f"seed {seed}: {dict(found)}", file=sys.stderr, flush=True)
    in_graph = sum(sum(result["violations"].values()) for result in results)
    summary = {
        "scenarios": len(results),
        "kinds": len({result["fault"] for result in results}),
        "violations": in_graph + sum(in_core.values()),
        "wrong_endings": sum(bool(result["wrong"]) for result in results),
        "ticks": len(seeds) * EPISODE_TICKS,
        "not_ours": [result for result in results if result["not_ours"]],
        "failures": [result for result in results if result["violations"] or result["wrong"]],
    }
    print(json.dumps(summary))
    sys.exit(bool(summary["violations"] or summary["wrong_endings"]))


if __name__ == "__main__":
    main()
