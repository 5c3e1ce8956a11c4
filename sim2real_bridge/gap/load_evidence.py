"""Evidence of a transition gap: the same motion takes another effort.

One linear model of each joint's effort is fitted to both runs together, so that its own errors
cancel. A few terms that only the robot's run has then say what changed.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import uncertainty
from sim2real_bridge.gap.evidence import Evidence, Quantity, onset_s
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.gap.servo_law import STILL_RAD_S, velocity_of
from sim2real_bridge.trace.trace import Samples, Trace

STEP_S, SMOOTHING_S, STRIDE = 0.005, 0.02, 4
MAX_ROWS, MIN_ROWS, MAX_NEIGHBOURS = 12_000, 30, 6
FLOOR_SHARE, LIGHT_JOINT_SHARE = 0.07, 0.01
WEIGH = "Weigh the links and the payload, or run `sim2real identify --model`, and correct the model."
RUB = "Look for wear or a dragging cable at {subject}, or add the friction to the simulator."
MASS = Quantity("transition", "effort for the same motion", "%", WEIGH, direct=False, pools=True)
FRICTION = replace(MASS, name="effort against the motion", repair=RUB)


class _Motion:
    """Smoothed alike, which keeps a linear relation between them."""

    def __init__(self, trace: Trace, scale: Array) -> None:
        grid_s = np.arange(trace.time_s[0], trace.time_s[-1], STEP_S)
        edge = round(3 * SMOOTHING_S / STEP_S)
        rows = slice(edge, -edge, max(STRIDE, len(grid_s) // MAX_ROWS))

        def smooth(values: Array, order: int = 0) -> Array:
            even = Samples(trace.time_s, values).at(grid_s)
            return np.asarray(gaussian_filter1d(even, SMOOTHING_S / STEP_S, 0, order)[rows])

        velocity = velocity_of(trace)
        self.time_s, self.effort = grid_s[rows], smooth(np.asarray(trace.effort))
        self.position, self.velocity = smooth(trace.position), smooth(velocity)
        self.acceleration = smooth(velocity, 1) / STEP_S
        self.direction = smooth(np.tanh(velocity / (STILL_RAD_S * scale)))


def load_evidence(pair: Pair) -> Iterator[Evidence]:
    sim, real = (_Motion(trace, pair.scale) for trace in (pair.sim, pair.real))
    if min(len(sim.time_s), len(real.time_s)) < MIN_ROWS:
        return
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
        first, _, _ = uncertainty.regress(shared, effort[:, index])
        inertia = inertial @ first[: inertial.shape[1]]
        own = is_real * np.column_stack([inertia, np.ones(len(effort)), rubbing])
        found, covariance, _ = uncertainty.regress(np.hstack([own, shared]), effort[:, index])
        size = max(sizes[index], 1e-12)
        floor = FLOOR_SHARE + LIGHT_JOINT_SHARE * sizes.max() / size
        for quantity, terms in ((MASS, slice(0, 2)), (FRICTION, slice(2, 4))):
            change = own[len(sim.time_s) :, terms] @ found[terms]
            chi2 = found[terms] @ uncertainty.inverse(covariance[terms, terms]) @ found[terms]
            share, sigmas = np.sqrt(np.mean(change**2)) / size, np.sqrt(max(chi2, 1e-12))
            along = real.effort[:, index] if quantity is MASS else real.velocity[:, index]
            signed = float(np.copysign(share, change @ along))
            since_s = onset_s(real.time_s, np.abs(change))
            yield Evidence(quantity, joint, 1.0, 1 + signed, float(share / sigmas), floor, since_s)
