"""A timer on simulated time."""


class Timer:
    """Fires on the first call at or after each period, and never makes up for missed ones."""

    def __init__(self, period_ns: int, first_ns: int) -> None:
        self._period_ns, self.next_ns = period_ns, first_ns

    def fires(self, now_ns: int) -> bool:
        if now_ns < self.next_ns:
            return False
        self.next_ns += ((now_ns - self.next_ns) // self._period_ns + 1) * self._period_ns
        return True
