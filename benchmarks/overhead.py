"""What the four nodes cost in CPU, latency and memory, beside plain rclpy doing the same job."""

import argparse
import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from rclpy.qos import QoSProfile
from sim2real_bridge.msg import ActionChunk, RelayStatus
from trajectory_msgs.msg import JointTrajectory

from benchmarks import _plain_nodes as plain
from benchmarks._chain_arm import write_files
from benchmarks._graph import POLICY_SIDE, private_graph
from sim2real_bridge.contract.parameters import Motion
from sim2real_bridge.nodes.base import latched
from sim2real_bridge.observation.decoding import nanoseconds

ROOT = Path(__file__).resolve().parents[1]
# A shared machine pauses, and a stop for that would only end the measurement.
PATIENT = {f"sources.{name}.max_age_s": 0.5 for name in ("joint_states", *plain.CAMERAS)}
SPLIT = ("frame_checker", "observation_normalizer", "policy_runner")
SIM_TIME = ("-p", "use_sim_time:=true")
WARM_UP_S = 1.5


class Bench:
    """The real ros2_control_node at 500 Hz, on mock hardware."""

    def __init__(self, graph, params_file):
        self.graph, self.params_file = graph, params_file
        graph.environment["OPENBLAS_NUM_THREADS"] = "1"
        self.statuses = graph.collect(RelayStatus, "trajectory_relay/status", latched(100))
        launch = graph.launch("mock_hardware", params_file=params_file)
        graph.until(lambda: self.statuses, "the launch")
        for name in ("policy_runner", "trajectory_relay"):
            child = launch.child(name)
            child.terminate()
            child.wait()

    def plain(self, roles, executor="spin", *arguments):
        words = [sys.executable, "-m", "benchmarks._plain_nodes", roles, executor, *arguments]
        return self.graph.start(*words, PYTHONPATH=f"{ROOT}:{self.graph.environment['PYTHONPATH']}")

    @contextmanager
    def running(self, *processes):
        try:
            yield [psutil.Process(process.popen.pid) for process in processes]
        finally:
            for process in processes:
                process.close()

    @contextmanager
    def ours(self, policy_side=(POLICY_SIDE,), *arguments, params_file=None):
        names, params_file = (*policy_side, "trajectory_relay"), params_file or self.params_file
        with self.running(
            *(self.graph.run(name, params_file, *arguments) for name in names)
        ) as nodes:
            self.graph.arm()
            self.graph.spin(WARM_UP_S)
            self.statuses.clear()
            yield nodes
            assert self.statuses[-1].state == "running", self.statuses[-1].reason

    @contextmanager
    def typical(self, executor, *arguments):
        model = self.params_file.parent / "policy.onnx"
        with self.running(
            self.plain("Typical", executor, model, "--ros-args", *arguments)
        ) as nodes:
            self.until_published(plain.COMMAND_TOPIC)
            yield nodes

    def until_published(self, topic):
        self.graph.until(lambda: self.graph.node.count_publishers(topic), topic)
        self.graph.spin(WARM_UP_S)

    def cores(self, processes, duration_s):
        def used_s():
            return np.array([sum(process.cpu_times()[:2]) for process in processes])

        before_s, started_s = used_s(), time.monotonic()
        self.graph.spin(duration_s)
        return (used_s() - before_s) / (time.monotonic() - started_s)

    def record(self, topics, duration_s):
        """For each topic, the messages and when they were sent [s]. Nothing wakes meanwhile."""
        node, qos = self.graph.node.context, QoSProfile(depth=10_000, reliability=2)
        listener = type(self.graph.node)("listener", context=node)
        subscriptions = [
            listener.create_subscription(kind, name, print, qos) for name, kind in topics
        ]
        self.graph.spin(duration_s + 0.5)
        records = []
        for subscription in subscriptions:
            taken = list(
                iter(lambda s=subscription: s.handle.take_message(s.msg_type, False), None)
            )
            records.append(
                ([m for m, _ in taken], np.array([i["source_timestamp"] for _, i in taken]) * 1e-9)
            )
        listener.destroy_node()
        return records

    def step_ms(self):
        steps_ms = 1000 * np.concatenate([status.step_s for status in self.statuses])
        return {f"p{p}": round(float(np.percentile(steps_ms, p)), 3) for p in (50, 99)}


def cpu(bench, rounds, duration_s, *arguments):
    """Shares of a core, the two sides taking turns."""
    shares, steps = {"policy_side": [], "relay": [], "spin": [], "events": []}, []
    for _ in range(rounds):
        with bench.ours((POLICY_SIDE,), *arguments) as nodes:
            for name, share in zip(shares, bench.cores(nodes, duration_s), strict=False):
                shares[name].append(share)
            steps += bench.statuses
        for executor in ("spin", "events"):
            with bench.typical(executor, *arguments) as nodes:
                shares[executor] += list(bench.cores(nodes, duration_s))
    bench.statuses[:] = steps
    cores = {name: round(float(np.mean(values)), 3) for name, values in shares.items()}
    ours = cores["policy_side"] + cores["relay"]
    ratios = {
        "ratio": round(ours / cores["spin"], 3),
        "events_ratio": round(ours / cores["events"], 3),
    }
    return ratios | {"cores": cores, "step_ms": bench.step_ms()}


def latency(bench, params_file, policy_side, bare_processes, rounds, duration_s):
    """From the start of an observation until its command is sent, less the inference."""
    ours_s, bare_s = [], []
    for _ in range(rounds):
        with bench.ours(policy_side, params_file=params_file):
            topics = [("action_chunk", ActionChunk), (plain.COMMAND_TOPIC, JointTrajectory)]
            (chunks, chunks_s), (_, commands_s) = bench.record(topics, duration_s)
        for chunk, index in zip(chunks, commands_s.searchsorted(chunks_s), strict=True):
            if 0 < index < len(commands_s):
                made_s = nanoseconds(chunk.stamp) * 1e-9 - Motion().commit_s
                ours_s.append(commands_s[index] - made_s - nanoseconds(chunk.inference) * 1e-9)
        with bench.running(*map(bench.plain, bare_processes)):
            bench.until_published("bare/command")
            ((commands, sent_s),) = bench.record([("bare/command", JointTrajectory)], duration_s)
        bare_s += list(sent_s - [command.points[0].positions[0] for command in commands])
    ours_ms, bare_ms = (round(1000 * float(np.median(values)), 3) for values in (ours_s, bare_s))
    return {"ratio": round(ours_ms / bare_ms, 2), "ours_ms": ours_ms, "bare_ms": bare_ms}


def command_gaps_ms(bench, params_file, blocked_s, duration_s):
    with bench.ours(
        (POLICY_SIDE,), "-p", f"runner.added_delay_s:={blocked_s}", params_file=params_file
    ):
        ((_, sent_s),) = bench.record([(plain.COMMAND_TOPIC, JointTrajectory)], duration_s)
        missed = bench.statuses[-1].missed_steps - bench.statuses[0].missed_steps
    gaps_ms = 1000 * np.diff(sent_s)
    return {"missed_steps": missed} | {
        f"p{p}": round(np.percentile(gaps_ms, p), 1) for p in (50, 99)
    }


def memory_mb(bench, minutes):
    """Resident memory of both processes, after the first tenth of the time and at its end."""
    with bench.ours() as nodes:
        sizes, stops = [], 0
        for _ in range(10):
            for _ in range(round(6 * minutes)):
                bench.graph.spin(1.0)
                del bench.statuses[:-1]
                if bench.statuses[-1].state != "running":
                    stops += 1
                    bench.graph.arm()
                    bench.graph.spin(0.5)
            sizes.append(round(sum(node.memory_info().rss for node in nodes) / 1e6, 1))
    return {
        "minutes": minutes,
        "start": sizes[0],
        "end": sizes[-1],
        "stops": stops,
        "tenths": sizes,
    }


def measure(parts, rounds, duration_s, minutes):
    with private_graph() as graph:
        folder = graph.folder
        seeing = write_files(
            folder / "seeing", 7, 1, plain.CAMERAS, plain.lens(), plain.SIDE, PATIENT
        )
        bench = Bench(graph, seeing)
        with bench.running(bench.plain("Cameras", "events")):
            if "cpu" in parts:
                yield "cpu", cpu(bench, rounds, duration_s)
            if "clock" in parts:
                with bench.running(bench.plain("FastClock", "events")):
                    yield "cpu_with_1khz_clock", cpu(bench, 1, duration_s, *SIM_TIME)
            if "memory" in parts:
                yield "memory_mb", memory_mb(bench, minutes)
        if "latency" in parts:
            blind = write_files(folder / "blind", 7)
            together, apart = ["Observer,Actor", "Commander"], ["Observer", "Actor", "Commander"]
            yield "latency", latency(bench, blind, (POLICY_SIDE,), together, rounds, duration_s / 2)
            yield "latency_split", latency(bench, blind, SPLIT, apart, 1, duration_s / 2)
        if "blocking" in parts:
            chunked = write_files(folder / "chunked", 7, horizon=100)
            for blocked_s in (0.0, 0.5):
                gaps_ms = command_gaps_ms(bench, chunked, blocked_s, duration_s)
                yield f"command_gap_ms_blocked_{1000 * blocked_s:.0f}_ms", gaps_ms
    for count in (7, 29) if "step" in parts else ():
        with private_graph() as graph:
            bench = Bench(graph, write_files(graph.folder, count))
            for name, priority in (("", ()), ("_priority_0", ("-p", "realtime.priority:=0"))):
                with bench.ours((POLICY_SIDE,), *priority) as nodes:
                    graph.spin(2 * duration_s)
                    realtime = os.sched_getscheduler(nodes[-1].pid) == os.SCHED_FIFO
                yield f"step_ms_{count}_joints{name}", bench.step_ms() | {"realtime": realtime}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["cpu", "clock", "memory", "latency", "blocking", "step"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10.0, help="of each measurement")
    parser.add_argument("--minutes", type=float, default=30.0, help="of watching the memory")
    arguments, results = parser.parse_args(), {}
    for name, result in measure(
        arguments.parts, arguments.rounds, arguments.seconds, arguments.minutes
    ):
        print(name, result, file=sys.stderr, flush=True)
        results[name] = result
    ratios = {
        f"{name}_ratio": results[name]["ratio"] for name in ("cpu", "latency") if name in results
    }
    print(json.dumps(ratios | results))


if __name__ == "__main__":
    main()
