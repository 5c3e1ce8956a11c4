"""The longest loop delay that each third-party policy survives, with us and with the peers."""

import argparse
import json
import sys
import tempfile
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks import _third_party
from benchmarks._calibrate import actuator_delay_s
from benchmarks._episodes import ROBOTS, Episode
from benchmarks._statistics import wilson
from sim2real_bridge.sim.drivers import BridgeDriver, RawDriver

GRID_MS, LEAST_PEER_MS, SUCCESS_SHARE = 5, 20, 0.9
PEER_LADDER_MS = [10, 20, 30, 45, 65, 85]
OUR_LADDER_MS = [25, 45, 65, 90, 120, 150, 175, 200]
SEEDS = {"g1_joystick": 40}  # it sometimes falls with no delay at all, so it needs more
DEFAULT_SEEDS = 20
CALIBRATION_SEED = 1000


class Clamped(RawDriver):
    """The target is kept within one period's travel of the measured position."""

    def _send(self, target, duration_ns):
        measured, reach = (
            self._robot.joint_reading.position,
            self._deployment.limits.velocity * duration_ns / 1e9,
        )
        super()._send(np.clip(target, measured - reach, measured + reach), duration_ns)


class Slewed(RawDriver):
    """Isaac ROS Deploy's safety stage: a velocity clamp from the previous output."""

    _previous = None

    def _send(self, target, duration_ns):
        previous = self._robot.position if self._previous is None else self._previous
        reach = self._deployment.limits.velocity * duration_ns / 1e9
        self._previous = np.clip(target, previous - reach, previous + reach)
        super()._send(self._previous, duration_ns)


# For a single-step policy, every chunk schedule comes down to sending each action on arrival.
PEERS = {
    "sent on arrival": RawDriver,
    "measured-position clamp": Clamped,
    "Isaac ROS Deploy": Slewed,
}


def score(folder, driver, delay_ms, seed, settings):
    return Episode(folder, driver, delay_ms / 1000, seed, settings).score()


class Curve:
    """One method's success against delay, measured where it is asked for."""

    def __init__(self, pool, folder, driver):
        self._pool, self._folder, self._driver, self.points = pool, folder, driver, {}

    def at(self, delay_ms):
        if delay_ms not in self.points:
            settings = {}
            if self._driver is BridgeDriver:
                settings["latency.actuator_s"] = actuator_delay_s(
                    self._folder, delay_ms / 1000, CALIBRATION_SEED
                )
            seeds = range(SEEDS.get(self._folder.name, DEFAULT_SEEDS))
            runs = [(self._folder, self._driver, delay_ms, seed, settings) for seed in seeds]
            self.points[delay_ms] = np.sum(
                self._pool.starmap(score, runs, chunksize=1), axis=0
            ).tolist()
        return self.points[delay_ms][0]

    def tolerated_ms(self, ladder_ms, needed):
        """Climbs to the first failure, then halves the last step down to the grid."""
        good_ms = 0
        for bad_ms in ladder_ms:
            if self.at(bad_ms) < needed:
                break
            good_ms = bad_ms
        while bad_ms - good_ms > GRID_MS:
            middle_ms = (good_ms + bad_ms) // (2 * GRID_MS) * GRID_MS
            good_ms, bad_ms = (
                (middle_ms, bad_ms) if self.at(middle_ms) >= needed else (good_ms, middle_ms)
            )
        return good_ms


def measure(pool, folder):
    curves = {
        name: Curve(pool, folder, driver)
        for name, driver in {"bridge": BridgeDriver, **PEERS}.items()
    }
    baseline = curves["sent on arrival"].at(0)
    tolerated = {
        name: curve.tolerated_ms(
            OUR_LADDER_MS if name == "bridge" else PEER_LADDER_MS, SUCCESS_SHARE * baseline
        )
        for name, curve in curves.items()
    }
    ours_ms, best_ms = tolerated["bridge"], max(tolerated[name] for name in PEERS)
    held = curves["bridge"].points.get(ours_ms, [0, 1])
    result = {
        "tolerated_ms": tolerated,
        "ratio": round(ours_ms / max(best_ms, LEAST_PEER_MS), 2),
        "no_delay": curves["sent on arrival"].points[0],
        "at_our_limit": held,
        "interval": wilson(*held),
    }
    print(
        folder.name,
        result,
        {n: sorted(c.points.items()) for n, c in curves.items()},
        file=sys.stderr,
        flush=True,
    )
    return result, curves


def plot(curves_by_robot, file):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.5), layout="constrained")
    for axis, (robot, curves) in zip(
        figure.subplots(2, 2, sharex=True, sharey=True).flat, curves_by_robot.items(), strict=True
    ):
        for name, curve in curves.items():
            delays_ms, counts = zip(*sorted(curve.points.items()), strict=True)
            (line,) = axis.plot(
                delays_ms, [100 * won / of for won, of in counts], "o-", markersize=3, label=name
            )
            axis.fill_between(
                delays_ms,
                *100 * np.array([wilson(*c) for c in counts]).T,
                color=line.get_color(),
                alpha=0.12,
                linewidth=0,
            )
        axis.set_title(robot, loc="left")
        axis.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axis.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.supxlabel("loop delay [ms], with 30 % jitter")
    figure.supylabel("success [%], with 95 % intervals")
    figure.savefig(file, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="an image file for success against delay")
    options = parser.parse_args()
    if not _third_party.available():
        print(json.dumps({"skipped": _third_party.ABSENT}))
        return
    with tempfile.TemporaryDirectory() as scratch, Pool() as pool:
        results = {
            name: measure(pool, _third_party.assemble(name, Path(scratch))) for name in ROBOTS
        }
    if options.plot:
        plot({name: curves for name, (_, curves) in results.items()}, options.plot)
    robots = {name: result for name, (result, _) in results.items()}
    worst_ratio = min(result["ratio"] for result in robots.values())
    least_ms = min(result["tolerated_ms"]["bridge"] for result in robots.values())
    print(json.dumps({"worst_ratio": worst_ratio, "least_ms": least_ms, **robots}))


if __name__ == "__main__":
    main()
