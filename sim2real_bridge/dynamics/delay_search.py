"""A compliant robot's actuator delay, found by trying delays in its model."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.dynamics.delay_fit import GRID_NS, MAX_DELAY_NS, best_delay_ns
from sim2real_bridge.dynamics.prediction import MAX_TRANSITION_NS, Predictor, Snapshot, Targets

BATCH, ROLLS_PER_TICK = 16, 4
POSITION_WEIGHT_PER_S = 50.0


@dataclass(frozen=True)
class Transition:
    start: Snapshot
    end: Snapshot
    targets: Targets

    def residual(self, predictor: Predictor, delay_ns: int) -> Array:
        """How far the model lands from the measured joints, as velocities."""
        position, velocity = predictor.roll(self.start, self.end.time_ns, self.targets, delay_ns)
        robot = predictor.robot
        position_error = POSITION_WEIGHT_PER_S * (position - self.end.qpos[robot.positions])
        return np.append(position_error, velocity - self.end.qvel[robot.velocities])


class DelaySearch:
    """Tries each delay in the model on a batch of measured steps, a few rolls on each tick."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.recent: list[Transition] = []
        self._search: Generator[None, None, int | None] | None = None

    def step(
        self, start: Snapshot | None, end: Snapshot, targets: Targets, guess_ns: int | None
    ) -> int | None:
        """A new estimate, when one is complete. Without a `guess_ns`, every delay is tried."""
        if start and 0 < end.time_ns - start.time_ns <= MAX_TRANSITION_NS:
            active = targets.between(start.time_ns - MAX_DELAY_NS, end.time_ns)
            self.recent = [*self.recent[1 - BATCH :], Transition(start, end, active)]
        if self._search is None and len(self.recent) == BATCH:
            self._search, self.recent = self._run(self.recent, guess_ns), []
        try:
            for _ in range(ROLLS_PER_TICK if self._search else 0):
                next(self._search)  # type: ignore[arg-type]
        except StopIteration as result:
            self._search = None
            return result.value  # type: ignore[no-any-return]
        return None

    def _run(
        self, batch: list[Transition], guess_ns: int | None
    ) -> Generator[None, None, int | None]:
        costs: dict[int, float] = {}

        def attempt(delays_ns: range) -> Generator[None, None, int]:
            for delay_ns in delays_ns:
                if 0 <= delay_ns <= MAX_DELAY_NS and delay_ns not in costs:
                    costs[delay_ns] = 0.0
                    for transition in batch:
                        # Not squared, so that one unforeseen impact cannot decide.
                        costs[delay_ns] += float(
                            np.linalg.norm(transition.residual(self._predictor, delay_ns))
                        )
                        yield
            return min(costs, key=costs.__getitem__)

        coarse_ns = 4 * GRID_NS
        centre_ns = round((guess_ns or 0) / GRID_NS) * GRID_NS
        wide = range(centre_ns - coarse_ns, centre_ns + coarse_ns + 1, coarse_ns)
        best_ns = yield from attempt(
            range(0, MAX_DELAY_NS + 1, coarse_ns) if guess_ns is None else wide
        )
        for step_ns in (2 * GRID_NS, GRID_NS):
            best_ns = yield from attempt(range(best_ns - step_ns, best_ns + step_ns + 1, step_ns))
        delays_ns, ranked = np.array(sorted(costs.items())).T
        return best_delay_ns(delays_ns, ranked**2)
