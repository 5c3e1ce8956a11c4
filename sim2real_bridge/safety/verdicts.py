"""What the other nodes say about moving. Silence counts as no."""

from collections.abc import Iterator

from sim2real_bridge.contract.quantities import to_s
from sim2real_bridge.safety.supervisor import Cause

CAUSES = {
    "frame_checker": Cause.FRAMES,
    "observation_normalizer": Cause.OBSERVATION,
    "policy_runner": Cause.POLICY,
}


class Verdicts:
    def __init__(self, timeout_ns: int) -> None:
        self._timeout_ns = timeout_ns
        self._newest: dict[str, tuple[int, list[str]]] = {}
        self.warnings: dict[str, list[str]] = {}  # by node

    def clear(self) -> None:
        self._newest.clear()

    def add(self, node: str, problems: list[str], warnings: list[str], now_ns: int) -> None:
        if node in CAUSES:
            self._newest[node] = (now_ns, problems)
            self.warnings[node] = warnings

    def objections(self, now_ns: int) -> Iterator[tuple[Cause, str]]:
        for node, cause in CAUSES.items():
            if node not in self._newest:
                yield cause, f"{node} has not reported. Start it in this namespace."
                continue
            heard_ns, problems = self._newest[node]
            if now_ns - heard_ns > self._timeout_ns:
                silence_s = to_s(now_ns - heard_ns)
                yield cause, f"{node} has been silent for {silence_s:.2f} s. Check that it runs."
            else:
                yield from ((cause, problem) for problem in problems)
