"""What a sweep's episode costs over a bare MuJoCo and ONNX loop, and what a second core buys."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import _go1_env, _third_party
from sim2real_bridge.contract.runner_parameters import Runner
from sim2real_bridge.contract.study import Run
from sim2real_bridge.gap.subject import Subject
from sim2real_bridge.gap.sweep import Plan
from sim2real_bridge.policy.onnx import open_session

NOISE = {"position_noise_rad": 0.002, "velocity_noise_rad_s": 0.05, "gyro_noise_rad_s": 0.02}
NO_DELAY = {"sensor_delay_s": 0.0, "inference_delay_s": 0.0, "command_delay_s": 0.0}
WAYS = {
    "bridge": ({"robot.prediction": "none"}, NO_DELAY),
    "raw": ({"robot.prediction": "none", "bridge": False}, NO_DELAY),
    "predicting": ({}, {}),  # the parameter file's 65 ms
}


def _bare_loop(env, session, seed):
    (observation, _), fell, over = env.reset(seed=seed), False, False
    while not (fell or over):
        action = session.run(None, {"obs": observation[None]})[0][0]
        observation, _, fell, over, _ = env.step(action)
    return not fell


def _walks(subject, gaps, seed):
    return subject.run(gaps, seed).success


def overhead(folder, episodes):
    """The ways take turns, so that a slow spell of the machine hits all of them."""
    plan = Plan(folder / "worlds.yaml")
    model, policy = folder / "model.xml", folder / "policy.onnx"
    runs = {"bare": partial(_bare_loop, _go1_env.Go1(model), open_session(policy, Runner()))}
    as_env = Run(
        env=f"{_go1_env.__file__}:Go1",
        env_arguments={"model": model},
        layout=_go1_env.LAYOUT,
        policy=str(policy),
        success="survived",
    )
    runs["env"] = partial(_walks, Subject(as_env, plan.file, {}), NOISE)
    for name, (settings, gaps) in WAYS.items():
        runs[name] = partial(_walks, plan.subject(plan.study.settings | settings), gaps)
    times_s = {name: [] for name in runs}
    for seed in range(episodes + 1):
        for name, run in runs.items():
            start_s = time.perf_counter()
            if not run(seed):
                raise SystemExit(f"The robot fell ({name}, seed {seed}), so the times are of less.")
            times_s[name].append(time.perf_counter() - start_s)
    return {name: statistics.median(own[1:]) for name, own in times_s.items()}


def ablation(folder, episodes, workers):
    """The whole command, with its start and that of its workers."""
    command = [sys.executable, "-c", "from sim2real_bridge.cli.main import main; main()"]
    command += ["ablate", str(folder / "worlds.yaml"), "--json", "--fresh"]
    command += [f"--episodes={episodes}", f"--workers={workers}", "--set=curves.factors=[]"]
    start_s = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return time.perf_counter() - start_s, json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timed", type=int, default=10, help="episodes for the overhead")
    parser.add_argument("--episodes", type=int, default=8, help="for each world of the ablation")
    arguments = parser.parse_args()
    if not _third_party.available():
        raise SystemExit(_third_party.ABSENT)
    with tempfile.TemporaryDirectory() as scratch:
        folder = _third_party.assemble("go1_joystick", Path(scratch))
        episode_s = overhead(folder, arguments.timed)
        for name, seconds in episode_s.items():
            print(f"{name:<12}{1000 * seconds:7.0f} ms an episode", flush=True)
        (one_s, alone), (two_s, shared) = (ablation(folder, arguments.episodes, n) for n in (1, 2))
    ratios = {name: round(seconds / episode_s["bare"], 2) for name, seconds in episode_s.items()}
    result = {
        "overhead_ratio": ratios["bridge"],
        "overhead_ratio_env": ratios["env"],
        "overhead_ratio_raw": ratios["raw"],
        "overhead_ratio_predicting": ratios["predicting"],
        "speedup": round(one_s / two_s, 2),
        "same_numbers": alone == shared,
        "episodes": alone["episodes_in_all"],
        "one_worker_s": round(one_s, 1),
        "two_workers_s": round(two_s, 1),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
