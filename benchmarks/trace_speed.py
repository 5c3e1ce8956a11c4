"""How long `sim2real diagnose` takes on long traces, against rosbags decoding them.

Each command runs in a process of its own, and its start-up counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks._third_party import ROOT
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.cdr import AFTER_STAMP
from sim2real_bridge.trace.messages import encode, header, message
from sim2real_bridge.trace.writer import TraceWriter

RATE_HZ, START_NS, LAG_S, STIFFNESS = 500, 10**9, 0.02, 400.0
DECODE = """
import sys
from pathlib import Path
from rosbags.highlevel import AnyReader
with AnyReader([Path(sys.argv[1])]) as reader:
    for connection, _, data in reader.messages():
        reader.deserialize(data, connection.msgtype)
"""
DIAGNOSE = "from sim2real_bridge.cli.main import main; main()"


def write(file, duration_s, delay_steps):
    """Six joints' states and commands, each at 500 Hz."""
    deployment = load_deployment(None, ROOT / "config/demo.yaml")
    random, steps = np.random.default_rng(delay_steps), np.arange(round(duration_s * RATE_HZ))
    phases = steps[:, None] / RATE_HZ * np.linspace(1, 2, 6)
    command = 0.5 * np.sin(phases) + 0.05 * np.sin(7.3 * phases)
    late, pole = command[np.maximum(steps - delay_steps, 0)], np.exp(-1 / (RATE_HZ * LAG_S))
    position = lfilter([1 - pole], [1, -pole], late, axis=0)
    states = [position, np.gradient(position, axis=0) * RATE_HZ, STIFFNESS * (late - position)]
    states = random.normal(states, [[[1e-4]], [[2e-3]], [[0.02]]])
    writer = TraceWriter(file, schema.Run.of(deployment, simulated=True))
    topics = {schema.JOINTS_TOPIC: states, schema.COMMAND_TOPIC: command[None]}
    for first in range(0, len(steps), 10_000):
        rows = slice(first, first + 10_000)
        times_ns = START_NS + steps[rows] * 10**9 // RATE_HZ
        batches = [encoded(deployment.joints, times_ns, v[:, rows]) for v in topics.values()]
        for time_ns, *messages in zip(times_ns.tolist(), *batches, strict=True):
            for topic, one in zip(topics, messages, strict=True):
                writer.put_encoded(topic, schema.JOINT_STATE, one.tobytes(), time_ns)
    writer.close()


def encoded(joints, times_ns, arrays):
    """One message is serialized, and the others are copies with their numbers put in."""
    marks = {
        name: np.full(6, n + 0.123) for n, name in enumerate(("position", "velocity", "effort"))
    }
    marks = dict(list(marks.items())[: len(arrays)])
    model = encode(message(schema.JOINT_STATE, header=header(0), name=joints, **marks))
    rows = np.tile(np.frombuffer(model, np.uint8), (len(times_ns), 1))
    rows[:, 4:AFTER_STAMP] = np.stack(divmod(times_ns, 10**9), 1).astype("<i4").view(np.uint8)
    for mark, values in zip(marks.values(), arrays, strict=True):
        start = model.index(mark.tobytes())
        rows[:, start : start + mark.nbytes] = np.ascontiguousarray(values).view(np.uint8)
    return rows


def measure(program, *arguments):
    """Wall and processor time [s], peak memory [MB], and what it printed."""
    started_s = time.perf_counter()
    words = [sys.executable, "-c", program, *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, cwd=ROOT) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, output
    used = (
        time.perf_counter() - started_s,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
    )
    return dict(
        zip(("wall_s", "cpu_s", "memory_mb"), np.round(used, 2).tolist(), strict=True)
    ), output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10.0)
    parser.add_argument("--times", type=int, default=10, help="as long, for growth; 0 for none")
    options, result = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, factor in {"short": 1, "long": options.times}.items():
            if not factor:
                continue
            files = [Path(folder, f"{name}-{side}.mcap") for side in ("sim", "real")]
            for file, delay_steps in zip(files, (2, 12), strict=True):
                write(file, 60 * options.minutes * factor, delay_steps)
            result[name], output = measure(DIAGNOSE, "diagnose", *files, "--json")
            result[name]["dominant_gap"] = json.loads(output)["dominant_gap"]
            if factor == 1:
                result["rosbags_one_trace"], _ = measure(DECODE, files[1])
    ratios = {"ratio": result["short"]["wall_s"] / result["rosbags_one_trace"]["wall_s"]}
    for key in ("cpu_s", "memory_mb") if options.times else ():
        ratios[f"growth_of_{key}"] = result["long"][key] / result["short"][key]
    print(json.dumps(result | {name: round(value, 2) for name, value in ratios.items()}))


if __name__ == "__main__":
    main()
