"""Evidence of a transition gap: the same motion takes another effort.

One linear model of each joint's effort is fitted to both runs together, so that its own errors
cancel. A few terms that only the robot's run has then say what changed.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.evidence import ALL, Evidence, Quantity, between, onset_s
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.gap.smoothed import Smoothed
from sim2real_bridge.gap.uncertainty import Estimate

MAX_ROWS, MIN_ROWS, MAX_NEIGHBOURS = 12_000, 30, 6
FLOOR_SHARE, LIGHT_JOINT_SHARE = 0.07, 0.01
MIN_STRENGTH = 0.02
STRIDE_ROWS, MIN_BEARING_SHARE = 25, 0.05
WEIGH = (
    "Weigh the links and the payload, or run `sim2real identify --model`, and correct the model."
)
RUB = "Look for wear or a dragging cable at {subject}, or add the friction to the simulator."
MASS = Quantity("transition", "effort for the same motion", "%", WEIGH, tier=1, pools=True)
FRICTION = replace(MASS, name="effort against the motion", repair=RUB)
WEIGHT = replace(MASS, name="steady effort", pools=False)
LOSS = replace(FRICTION, name="work lost per distance, over the mean effort,", pools=False)


def load_evidence(pair: Pair) -> Iterator[Evidence]:
    sim, real = (
        Smoothed(trace, np.asarray(trace.effort), pair.scale, MAX_ROWS)
        for trace in (pair.sim, pair.real)
    )
    if min(len(sim.time_s), len(real.time_s)) < MIN_ROWS:
        return
    if pair.same_task:
        yield from _over_strides(sim, real)
    is_real = np.repeat([0.0, 1.0], [len(sim.time_s), len(real.time_s)])[:, None]
    effort, position, velocity, acceleration, direction = (
        np.vstack([getattr(sim, name), getattr(real, name)])
        for name in ("effort", "position", "velocity", "acceleration", "direction")
    )
    position = position - position.mean(axis=0)
    sizes = np.sqrt(np.mean(sim.effort**2, axis=0))
    for index, joint in enumerate(pair.sim.joints):
        near = np.abs(np.arange(len(sizes)) - index).argsort(kind="stable")[:MAX_NEIGHBOURS]
        rubbing = np.stack([velocity[:, index], direction[:, index]], axis=1)
        inertial = np.hstack([acceleration[:, near], acceleration[:, [index]] * position[:, near]])
        steady = np.hstack([np.ones_like(is_real), position[:, near]])
        shared = np.hstack([inertial, steady, rubbing])
        shared /= np.maximum(np.linalg.norm(shared, axis=0), 1e-12)
        # Joints that move in step leave directions in which only the runs' noise differs.
        bases, strengths, mixes = np.linalg.svd(shared, full_matrices=False)
        kept = strengths > MIN_STRENGTH * strengths[0]
        first = mixes[kept].T @ (bases[:, kept].T @ effort[:, index] / strengths[kept])
        inertia, shared = (
            shared[:, : inertial.shape[1]] @ first[: inertial.shape[1]],
            bases[:, kept],
        )
        size = max(sizes[index], 1e-12)
        floor = FLOOR_SHARE + LIGHT_JOINT_SHARE * sizes.max() / size
        weighing = np.column_stack([inertia, np.ones(len(effort))])
        tests = (
            (MASS, weighing, effort, floor),
            (FRICTION, rubbing, velocity, floor + sim.ripple[index] / size),
        )
        for quantity, terms, along, least in tests:
            own = is_real * terms
            found, covariance, _ = uncertainty.regress(np.hstack([own, shared]), effort[:, index])
            change = own[len(sim.time_s) :] @ found[:2]
            chi2 = found[:2] @ uncertainty.inverse(covariance[:2, :2]) @ found[:2]
            share, sigmas = np.sqrt(np.mean(change**2)) / size, np.sqrt(max(chi2, 1e-12))
            signed = float(np.copysign(share, change @ along[len(sim.time_s) :, index]))
            since_s = onset_s(real.time_s, np.abs(change))
            yield Evidence(quantity, joint, 1.0, 1 + signed, float(share / sigmas), least, since_s)


def _over_strides(sim: Smoothed, real: Smoothed) -> Iterator[Evidence]:
    """A floor's forces spoil that model. Over whole strides they are only the robot's weight."""
    bearing = sim.effort.mean(axis=0)
    if bearing @ bearing > MIN_BEARING_SHARE * np.mean(np.sum(sim.effort**2, axis=1)):
        weights = [_mean(m.effort @ bearing / (bearing @ bearing)) for m in (sim, real)]
        yield between(WEIGHT, ALL, weights[0], weights[1], FLOOR_SHARE, 0.0)
    usual = np.abs(sim.effort).mean() + 1e-12
    losses = [
        _mean(
            np.sum(m.effort * m.velocity, axis=1)
            / (np.abs(m.velocity).sum(axis=1).mean() + 1e-12)
            / usual
        )
        for m in (sim, real)
    ]
    yield between(LOSS, ALL, losses[0], losses[1], FLOOR_SHARE, 0.0)


def _mean(values: Array) -> Estimate:
    return uncertainty.mean_of(uniform_filter1d(values, min(STRIDE_ROWS, len(values) // 4)))
