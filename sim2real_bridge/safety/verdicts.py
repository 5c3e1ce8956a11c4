"""What the other nodes say about moving. Silence counts as no."""

from collections.abc import Iterator

from sim2real_bridge.contract.quantities import to_s
from sim2real_bridge.safety.events import Cause, Objection

# What each node may give as its cause. The first is meant if it names none of them.
CAUSES = {
    "frame_checker": [Cause.FRAMES],
    "observation_normalizer": [Cause.OBSERVATION, Cause.TILT],
    "policy_runner": [Cause.POLICY],
}


class Verdicts:
    def __init__(self, timeout_ns: int) -> None:
        self._timeout_ns = timeout_ns
        self._newest: dict[str, tuple[int, Cause, list[str]]] = {}
        self.warnings: dict[str, list[str]] = {}  # by node

    def clear(self) -> None:
        self._newest.clear()

    def add(
        self, node: str, cause: str, problems: list[str], warnings: list[str], now_ns: int
    ) -> None:
        if own := CAUSES.get(node):
            self._newest[node] = (now_ns, Cause(cause) if cause in own else own[0], problems)
            self.warnings[node] = warnings

    def objections(self, now_ns: int) -> Iterator[Objection]:
        for node in CAUSES:
            if node not in self._newest:
                yield Cause.NODE_SILENT, f"{node} has not reported. Start it in this namespace."
                continue
            heard_ns, cause, problems = self._newest[node]
            if now_ns - heard_ns > self._timeout_ns:
                silence = f"{node} has been silent for {to_s(now_ns - heard_ns):.2f} s."
                yield Cause.NODE_SILENT, f"{silence} Check that its process runs."
            else:
                for problem in problems:
                    yield cause, problem
