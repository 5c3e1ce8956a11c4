"""Fits the actuator delay to a short run, from nothing but what the robot measures."""

from itertools import islice

import numpy as np

from benchmarks._episodes import Episode
from sim2real_bridge.contract.quantities import to_ns, to_s
from sim2real_bridge.dynamics.delay_fit import GRID_NS, MAX_DELAY_NS
from sim2real_bridge.sim.drivers import BridgeDriver

RUN_S = 3.0
GANTRY_TICKS = 10


def actuator_delay_s(folder, loop_s, seed):
    episode, transitions = Episode(folder, BridgeDriver, loop_s, seed), {}
    foresight = episode.simulation.driver.normalizer.foresight
    for _ in islice(episode.steps(), to_ns(RUN_S) // episode.simulation.robot.step_ns):
        transitions |= {t.end.time_ns: t for t in foresight.delay_search.recent[-1:]}
    moving = list(transitions.values())[GANTRY_TICKS:]

    def cost(delay_ns):
        return sum(np.linalg.norm(t.residual(foresight.predictor, delay_ns)) for t in moving)

    coarse_ns = min(range(0, MAX_DELAY_NS, 2 * GRID_NS), key=cost)
    nearby_ns = range(max(coarse_ns - GRID_NS, 0), coarse_ns + GRID_NS + 1, GRID_NS // 5)
    return to_s(min(nearby_ns, key=cost))
