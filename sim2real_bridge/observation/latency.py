"""The loop's latency, stage by stage, as it is measured."""

from bisect import bisect_left, insort
from collections import deque
from dataclasses import dataclass

from sim2real_bridge.contract.parameters import Latency
from sim2real_bridge.contract.quantities import to_ns, to_s

WINDOW = 200


@dataclass(frozen=True)
class Estimate:
    p50_ns: int
    p99_ns: int
    trusted: bool  # otherwise both are the prior


class Stage:
    def __init__(
        self, prior_s: float, warm_up: int = 1, enough: int = 5, window: int = WINDOW
    ) -> None:
        self.prior_s, self._ranked = prior_s, list[int]()
        self._samples_ns: deque[int] = deque(maxlen=window)
        self._warm_up, self._enough = warm_up, enough

    def add(self, duration_ns: int) -> None:
        if self._warm_up:
            self._warm_up -= 1
            return
        samples_ns, ranked = self._samples_ns, self._ranked
        if len(samples_ns) == samples_ns.maxlen:
            del ranked[bisect_left(ranked, samples_ns[0])]
        samples_ns.append(max(duration_ns, 0))
        insort(ranked, samples_ns[-1])

    @property
    def estimate(self) -> Estimate:
        if (count := len(ranked := self._ranked)) < self._enough:
            return Estimate(to_ns(self.prior_s), to_ns(self.prior_s), trusted=False)
        return Estimate(ranked[count // 2], ranked[99 * count // 100], trusted=True)


class LatencyBudget:
    def __init__(self, priors: Latency) -> None:
        self.sensor_age, self.preprocessing, self.transport = Stage(0), Stage(0), Stage(0)
        self.inference = Stage(priors.inference_s)
        # From an observation's moment of making to its reply: the three stages before this.
        self.turnaround = Stage(priors.inference_s)
        # Each sample is already a fit to many readings.
        self.actuator = Stage(priors.actuator_s, warm_up=0, enough=3, window=9)

    def estimates(self) -> dict[str, Estimate]:
        stages = ("sensor_age", "preprocessing", "inference", "transport", "actuator")
        return {name: getattr(self, name).estimate for name in stages}


def as_seconds(estimates: dict[str, Estimate]) -> dict[str, dict[str, float | bool]]:
    return {
        name: {"p50_s": to_s(e.p50_ns), "p99_s": to_s(e.p99_ns), "trusted": e.trusted}
        for name, e in estimates.items()
    }
