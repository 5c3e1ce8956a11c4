"""Tells a brief excursion, which is reported, from a sustained one, which stops the robot."""

from dataclasses import dataclass

from sim2real_bridge.contract.quantities import to_ns

REPORT_NS = to_ns(2.0)  # how long a brief one stays in the warnings


@dataclass(frozen=True)
class Finding:
    subject: str  # a source or an input
    kind: str
    text: str  # evidence and fix
    serious: bool = True  # otherwise it is only ever a warning


class Excursions:
    """Time out of bounds adds up and time within them wears it off, so flicker counts too."""

    def __init__(self, max_ns: int, period_ns: int) -> None:
        self.max_ns, self._period_ns = max_ns, period_ns
        self._last_ns: int | None = None
        self._seen: dict[tuple[str, str], tuple[int, int, Finding]] = {}  # total, last time

    def clear(self) -> None:
        self._seen.clear()
        self._last_ns = None

    def judge(
        self, findings: list[Finding], now_ns: int, armed: bool
    ) -> tuple[list[str], list[str]]:
        """Problems and warnings. Unless `armed`, no excursion is brief."""
        elapsed_ns = self._period_ns if self._last_ns is None else now_ns - self._last_ns
        self._last_ns = now_ns
        present = {(finding.subject, finding.kind): finding for finding in findings}
        for key, finding in present.items():
            total_ns = self._seen.get(key, (0,))[0] + (
                elapsed_ns if key in self._seen else self._period_ns
            )
            self._seen[key] = (min(total_ns, self.max_ns + self._period_ns), now_ns, finding)
        problems, warnings = [], []
        for key, (total_ns, last_ns, finding) in list(self._seen.items()):
            if key not in present:
                total_ns = max(total_ns - elapsed_ns, 0)
                self._seen[key] = (total_ns, last_ns, finding)
            if key in present and finding.serious and (total_ns > self.max_ns or not armed):
                problems.append(finding.text)
            elif now_ns - last_ns < REPORT_NS:
                warnings.append(finding.text)
            elif not total_ns:
                del self._seen[key]
        return problems, warnings
