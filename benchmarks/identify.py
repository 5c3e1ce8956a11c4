"""How near `identify` comes on noisy plants, how often its intervals hold, and what it buys."""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import mujoco
import numpy as np
from joblib import Parallel, delayed

from benchmarks import _plants, _third_party
from benchmarks._statistics import wilson
from sim2real_bridge.cli import explaining
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.gap.identify import identify
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.trace.loading import Choices

DURATION_S, WALK_S = 20.0, 5.0
WALK = {"cmd_vel": Reading(0, parts={"linear": np.array([0.6, 0, 0]), "angular": np.zeros(3)})}


def one_plant(seed):
    random = np.random.default_rng(seed)
    plant, kind = _plants.draw(random), random.choice(["steps", "sweep", "sines"])
    rate_hz, uneven = random.choice([100, 250, 500]), random.random() < 0.5
    time_s = _plants.times(DURATION_S, rate_hz, random if uneven else None)
    trace = plant.trace(time_s, _plants.commands(kind, time_s, random), random)
    return plant, identify(trace).joints["joint"].values


def plant_figures(results):
    """A value that was left out counts as a miss."""
    delays_ms, gains = np.abs(
        [
            (
                1000 * (found["delay_s"].value - plant.delay_s) if "delay_s" in found else np.inf,
                found["gain"].value / plant.gain - 1 if "gain" in found else np.inf,
            )
            for plant, found in results
        ]
    ).T
    covered, by_family = defaultdict(list), defaultdict(list)
    for plant, found in results:
        linear = not (plant.dead_band_rad or plant.friction_rad or plant.backlash_rad)
        for name, interval in found.items():
            if truth := getattr(plant, name, 0):  # a true zero lies on the interval's end
                covered[name].append(holds := interval.low <= truth <= interval.high)
                by_family["linear" if linear else "nonlinear"].append(holds)

    def shares(groups):
        return {name: round(float(np.mean(values)), 3) for name, values in groups.items()}

    return {
        "plants": len(results),
        "delay_within_2_ms": float(np.mean(delays_ms <= 2)),
        "gain_within_2_percent": float(np.mean(gains <= 0.02)),
        "delay_error_ms": spread(delays_ms),
        "gain_error_percent": spread(100 * gains),
        "left_out": int(np.sum(np.isinf(delays_ms) | np.isinf(gains))),
        "claimed_coverage": 0.95,
        "coverage": round(float(np.mean(np.concatenate(list(covered.values())))), 3),
        "coverage_by_quantity": shares(covered),
        "coverage_by_plant": shares(by_family),
    }


def spread(errors):
    ends = np.quantile(errors[np.isfinite(errors)], [0.5, 0.95, 1.0]).round(3).tolist()
    return dict(zip(("median", "p95", "worst"), ends, strict=True))


def one_robot(seed, episodes):
    """A Go1 with slow, weak drives: excited on a gantry, identified, and then made to walk."""
    random = np.random.default_rng(seed)
    world = {
        "sim.command_delay_s": random.uniform(0.06, 0.11),
        "sim.stiffness_ratio": random.uniform(0.6, 0.8),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = _third_party.assemble("go1_joystick", Path(scratch))
        identified = on_a_gantry(folder, world | {"sim.seed": seed})
        settings = {
            "nominal": {"latency.measure_actuator": False},
            "nominal_measuring_online": {},
            "identified": {"robot.identified": str(identified), "latency.measure_actuator": False},
        }
        stood = dict.fromkeys(settings, 0)
        for name, own in settings.items():
            for episode in range(episodes):
                overrides = world | own | {"sim.seed": 1000 * seed + episode}
                deployment = load_deployment(None, folder / "params.yaml", overrides)
                stood[name] += not Simulation(deployment, constants=WALK).run(WALK_S).fault
    return stood


def on_a_gantry(folder, world):
    """What a user does: `excite`, a run of it with the base held, and `identify`."""
    spec = mujoco.MjSpec.from_file(str(folder / "model.xml"))
    for part in (*spec.keys, spec.joints[0]):
        spec.delete(part)
    spec.worldbody.first_body().pos[2] = 1.0
    (model := folder / "gantry.xml").write_text(spec.to_xml())
    robot = explaining.Robot(None, str(folder / "params.yaml"), [], None)
    explaining.excite(robot, folder / "excite", 0.3, 0.4, 10.0, model)
    params_file = folder / "excite/params.yaml"
    Simulation(load_deployment(None, params_file, world)).record(folder / "excite.mcap", 10.0)
    nominal, output = explaining.Robot(None, str(params_file), [], None), folder / "identified.yaml"
    explaining.identify(folder / "excite.mcap", Choices(), nominal, output, None)
    return output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plants", type=int, default=150)
    parser.add_argument("--robots", type=int, default=4)
    parser.add_argument("--episodes", type=int, default=5, help="for each robot and model")
    parser.add_argument("--seed", type=int, default=20_000, help="of the first plant")
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    if options.robots and not _third_party.available():
        raise SystemExit(f"{_third_party.ABSENT}, or pass --robots 0")
    run, result = Parallel(options.workers), {}
    if options.plants:
        seeds = range(options.seed, options.seed + options.plants)
        result |= plant_figures(run(map(delayed(one_plant), seeds)))
    seeds = range(options.seed, options.seed + options.robots)
    if walks := run(delayed(one_robot)(seed, options.episodes) for seed in seeds):
        trials = options.robots * options.episodes
        result["closed_loop"] = {
            name: {"success": stood / trials, "of": trials, "interval": wilson(stood, trials)}
            for name in walks[0]
            for stood in [sum(walk[name] for walk in walks)]
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
