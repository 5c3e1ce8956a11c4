"""Every command and node on small and large robots, and what recording costs the relay."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from trajectory_msgs.msg import JointTrajectory

from benchmarks import _plain_nodes as plain
from benchmarks._chain_arm import write_files
from benchmarks._graph import private_graph
from benchmarks.overhead import Bench

ARMS = [(1, 1), (12, 30), (50, 200)]  # joints, and rows in a chunk
EYES = [(1, 1280, 720, 30), (4, 1920, 1080, 10)]  # cameras, their size, and their rate [Hz]
RUN = "run --params-file params.yaml --duration 10 --record"
COMMANDS = {
    "import": "import arm.urdf --set acceleration=15 --set jerk=500",
    "check": "check --params-file params.yaml",
    "run": f"{RUN} sim.mcap",
    "run_with_delay": f"{RUN} real.mcap --set sim.command_delay_s=0.02",
    "replay": "replay real.mcap",
    "diagnose": "diagnose sim.mcap real.mcap --report gap.html",
    "identify": "identify real.mcap",
    "ablate": "ablate worlds.yaml --workers 1",
}
WORLDS = {
    "format": 1,
    "run": {"params_file": "params.yaml", "duration_s": 2.0},
    "target": {"command_delay_s": 0.02},
    "episodes": 2,
    "curves": {"factors": []},
}


def wall_s(words, folder=None):
    started_s = time.perf_counter()
    done = subprocess.run(["sim2real", *words.split()], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"sim2real {words} failed:\n{done.stdout}{done.stderr}")
    return round(time.perf_counter() - started_s, 2)


def commands():
    yield "help_s", float(np.median([wall_s("--help") for _ in range(9)]))
    for joints, rows in ARMS:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), joints, rows)
            Path(folder, "worlds.yaml").write_text(json.dumps(WORLDS))
            times_s = {name: wall_s(words, folder) for name, words in COMMANDS.items()}
        yield f"commands_s_{joints}_joints_{rows}_rows", times_s


def watch(bench, duration_s, recorded):
    """Shares of a core, and how evenly the commands left."""
    with ExitStack() as stack:
        listeners = []
        if recorded:
            settings = ("-p", f"record.folder:={bench.graph.folder}", "-p", "record.images:=true")
            recorder = bench.graph.run("recorder", bench.params_file, *settings)
            listeners = stack.enter_context(bench.running(recorder))
        nodes = stack.enter_context(bench.ours())
        cores = bench.cores(nodes + listeners, duration_s).round(2).tolist()
        ((_, sent_s),) = bench.record([(plain.COMMAND_TOPIC, JointTrajectory)], duration_s)
        return {
            "cores": dict(zip(("policy_side", "relay", "recorder"), cores, strict=False)),
            "step_ms": bench.step_ms(),
            "command_gap_p99_ms": round(1000 * np.percentile(np.diff(sent_s), 99), 1),
            "missed_steps": bench.statuses[-1].missed_steps - bench.statuses[0].missed_steps,
        }


def nodes(duration_s):
    cases = [(*arm, 0, 0, 0, 0) for arm in ARMS] + [(7, 16, *eyes) for eyes in EYES]
    for joints, rows, count, width, height, rate_hz in cases:
        cameras = plain.camera_names(count)
        patient = {f"sources.{name}.max_age_s": 0.5 for name in ("joint_states", *cameras)}
        with private_graph() as graph:
            lens = plain.lens(width, height)
            file = write_files(graph.folder, joints, rows, cameras, lens, 224, patient, rate_hz)
            bench = Bench(graph, file)
            if count:
                bench.plain("Cameras", "events", count, width, height, rate_hz)
            name = f"nodes_{joints}_joints_{rows}_rows" + f"_{count}_x_{height}p" * bool(count)
            for recorded in (False, True):
                try:
                    result = watch(bench, duration_s, recorded)
                except AssertionError as stop:
                    result = {"stopped": str(stop)}
                yield name + "_recorded" * recorded, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["commands", "nodes"])
    parser.add_argument("--seconds", type=float, default=5.0, help="of each measurement")
    arguments, results = parser.parse_args(), {}
    parts = {"commands": commands(), "nodes": nodes(arguments.seconds)}
    for part in arguments.parts or parts:
        for name, result in parts[part]:
            print(name, result, file=sys.stderr, flush=True)
            results[name] = result
    print(json.dumps(results))


if __name__ == "__main__":
    main()
