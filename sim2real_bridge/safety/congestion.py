"""Whether the machine is too busy to stream. A window that arrives late is a jump."""

from sim2real_bridge.contract.quantities import to_ns

CALM_NS = to_ns(0.2)


class Congestion:
    """One delay is a hiccup. After a second, nothing is sent until there has been a calm spell."""

    def __init__(self) -> None:
        self._late_ns = self._since_ns = -CALM_NS
        self._holds = False

    def lasted_ns(self, late: bool, undelivered: bool, now_ns: int) -> int | None:
        """Call it on every step. None if that step may send."""
        again = now_ns - self._late_ns < CALM_NS
        if not (again and self._holds):
            self._holds, self._since_ns = late and again, now_ns
        if late or undelivered:
            self._late_ns = now_ns
        self._holds |= undelivered and again
        return now_ns - self._since_ns if self._holds or undelivered else None
