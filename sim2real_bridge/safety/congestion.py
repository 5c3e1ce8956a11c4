"""Whether the machine is too busy to stream. A window that arrives late is a jump."""

from sim2real_bridge.contract.quantities import to_ns

CALM_NS = to_ns(0.2)


class Congestion:
    """One delay is a hiccup. After a second, nothing is sent until there has been a calm spell."""

    def __init__(self) -> None:
        self._delays = 0  # since the last calm spell
        self._late_ns = self._since_ns = 0

    def lasted_ns(self, late: bool, undelivered: bool, now_ns: int) -> int | None:
        """Call it on every step. None if that step may send."""
        if now_ns - self._late_ns >= CALM_NS:
            self._delays = 0
        if self._delays < 2:
            self._since_ns = now_ns
        if late or undelivered:
            self._delays, self._late_ns = self._delays + 1, now_ns
        return now_ns - self._since_ns if self._delays >= 2 or undelivered else None
