"""Evidence of an observation gap: what the sensors add, and what they read before any motion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sim2real_bridge.contract.sources import CAMERA_TYPES
from sim2real_bridge.gap import sources, uncertainty
from sim2real_bridge.gap.evidence import Evidence, Quantity, onset_s
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.trace.schema import SOURCES
from sim2real_bridge.trace.trace import Samples

MAX_READINGS, MAX_SAMPLES, MIN_SAMPLES = 2000, 60_000, 20
POSITION_FLOOR_RAD, VELOCITY_FLOOR_RAD_S = 4e-4, 0.02
NOISE_FLOOR_SHARE = 0.5  # rough motion also passes for a little noise
QUIETER = "Look for the cause in the sensor of {subject}, or train with its noise of {real}."
POSITION_NOISE = Quantity(
    "observation", "position noise", "mrad", QUIETER, only_rises=True, pools=True
)
VELOCITY_NOISE = replace(POSITION_NOISE, name="velocity noise", unit="rad/s")
QUANTUM = Quantity(
    "observation",
    "encoder step",
    "mrad",
    "Train with positions rounded to {real} (sim.position_quantum_rad).",
    only_rises=True,
    pools=True,
)
BIAS = Quantity(
    "observation",
    "",
    "",
    "Calibrate {subject}, which reads {difference} off before anything moves.",
    caveat="A sensor that reads wrong looks the same as a scene that was set up differently.",
)
LIGHT = "Match the exposure and light of {subject}, or train with both randomized."


def sensor_evidence(pair: Pair) -> Iterator[Evidence]:
    yield from joint_noise(pair)
    sim, real = pair.sim, pair.real
    noise: dict[tuple[str, str], float] = {}
    for name, spec in sources.specs(sim).items():
        if spec.command or spec.type in CAMERA_TYPES or name not in sources.specs(real):
            continue
        ours, theirs = (
            sources.numbers(
                t, name, range(min(len(t.topics[SOURCES + name].times_ns), MAX_READINGS))
            )
            for t in (sim, real)
        )
        for part in sorted(ours.keys() & theirs.keys()):
            unit, floor, _ = sources.PARTS[part]
            quantity = replace(POSITION_NOISE, name=f"{part} noise", unit=unit, pools=False, tier=2)
            names = [name] * ours[part].values.shape[1]
            if ours[part].values.shape[1:] == theirs[part].values.shape[1:]:
                found = list(_noise(quantity, names, ours[part], theirs[part], floor / 2))
                noise[name, part] = max((one.real for one in found), default=0.0)
                yield from sorted(found, key=lambda one: one.score)[-1:]
    for start in sources.start_differences(sim, real) if pair.same_task else ():
        unit, floor, _ = sources.PARTS[start.part]
        repair = LIGHT if start.part == "colour" else BIAS.repair
        quantity = replace(BIAS, name=f"offset in {start.part}", unit=unit, repair=repair)
        # One reading, or two, say little of their own spread.
        error = start.error or 2 * noise.get((start.source, start.part), 0.0)
        yield Evidence(quantity, start.source, 0.0, start.size, error, floor, 0.0)


def joint_noise(pair: Pair) -> Iterator[Evidence]:
    sim, real, joints = pair.sim, pair.real, list(pair.sim.joints)
    kinds = (
        (POSITION_NOISE, sim.position, real.position, POSITION_FLOOR_RAD),
        (VELOCITY_NOISE, sim.velocity, real.velocity, VELOCITY_FLOOR_RAD_S),
    )
    for quantity, ours, theirs, floor in kinds:
        if ours is not None and theirs is not None:
            both = Samples(sim.time_s, ours), Samples(real.time_s, theirs)
            yield from _noise(quantity, joints, *both, floor * pair.scale)
    for index, joint in enumerate(joints):
        steps = [quantum(trace.position[:, index]) for trace in (sim, real)]
        floor = 3 * POSITION_FLOOR_RAD * pair.scale[index]
        yield Evidence(QUANTUM, joint, steps[0], steps[1], 0.0, floor, 0.0)


def _noise(
    quantity: Quantity, names: list[str], sim: Samples, real: Samples, floor: float | np.ndarray
) -> Iterator[Evidence]:
    if min(len(sim.time_s), len(real.time_s)) < MIN_SAMPLES:
        return
    # At one rate, so that as much of the motion leaks into both.
    periods_s = [np.median(np.diff(samples.time_s)) for samples in (sim, real)]
    sim, real = (
        Samples(samples.time_s[::stride], samples.values[::stride])
        for samples, period_s in zip((sim, real), periods_s, strict=True)
        for stride in [min(round(max(periods_s) / period_s), len(samples.time_s) // MIN_SAMPLES)]
    )
    ours, theirs = (uncertainty.white_noise(s.time_s, s.values) for s in (sim, real))
    errors = 2 * ours * np.sqrt(1 / len(sim.time_s) + 1 / len(real.time_s))
    floors, rough = (
        floor + NOISE_FLOOR_SHARE * ours,
        uncertainty.roughness(real.time_s, real.values),
    )
    for index, name in enumerate(names):
        excess = np.minimum(np.abs(rough[:, index]), 2 * theirs[index]) - ours[index]
        values = (float(array[index]) for array in (ours, theirs, errors, floors))
        yield Evidence(quantity, name, *values, onset_s(real.time_s[3:], excess))  # type: ignore[call-arg]


def quantum(position: np.ndarray) -> float:
    """Zero unless the readings lie on a grid, and visit most of it."""
    steps = np.diff(np.unique(position[:MAX_SAMPLES]))
    if len(steps) < 5:
        return 0.0
    multiples = steps / (step := float(steps.min()))
    on_grid = np.abs(multiples - np.rint(multiples)).max() < 0.05 and np.median(multiples) < 2.5
    return step if on_grid else 0.0
