"""The rate of a stream, from its stamps."""

from collections import deque

from sim2real_bridge.contract.quantities import to_ns, to_s

WINDOW_NS = to_ns(2.0)
MIN_WINDOW_NS = to_ns(0.5)


class Arrivals:
    def __init__(self) -> None:
        self._totals: deque[tuple[int, int]] = deque(maxlen=2000)  # stamp, messages so far

    def add(self, stamp_ns: int, count: int) -> None:
        """`count` includes the messages that were passed over for this newer one."""
        totals = self._totals
        if totals and stamp_ns < totals[-1][0] - MIN_WINDOW_NS:
            totals.clear()
        if not totals or stamp_ns > totals[-1][0]:
            totals.append((stamp_ns, count + (totals[-1][1] if totals else 0)))
        while len(totals) > 2 and totals[1][0] < stamp_ns - WINDOW_NS:
            totals.popleft()

    @property
    def rate_hz(self) -> float | None:
        """None until enough have arrived."""
        if not self._totals:
            return None
        (first_ns, first), (last_ns, last) = self._totals[0], self._totals[-1]
        return (
            (last - first) / to_s(last_ns - first_ns)
            if last_ns - first_ns >= MIN_WINDOW_NS
            else None
        )
