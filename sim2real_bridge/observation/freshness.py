"""Judging a reading's stamp against our clock."""

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import to_ns, to_s

# Wall clocks count from 1970 and simulated ones from zero.
OTHER_CLOCK_NS = to_ns(365 * 86_400)
MIN_STALL_NS = to_ns(0.04)
RECOVERY_NS = to_ns(0.1)
SETTLED_NS = to_ns(1.0)


def require_fresh(
    topic: str, stamp_ns: int, now_ns: int, max_age_ns: int, max_future_ns: int
) -> None:
    age_ns = now_ns - stamp_ns
    if stamp_ns == 0:
        raise SensorError(f"'{topic}' has no stamp. Make its publisher fill in header.stamp.")
    if abs(age_ns) > OTHER_CLOCK_NS:
        raise SensorError(
            f"'{topic}' is on another clock: stamped {to_s(stamp_ns):.1f} s at "
            f"{to_s(now_ns):.1f} s. Give its publisher and the bridge the same use_sim_time."
        )
    if -age_ns > max_future_ns:
        raise SensorError(
            f"'{topic}' is stamped {to_s(-age_ns):.3f} s in the future. Remove the skew between "
            "the machines' clocks, with chrony or PTP."
        )
    if age_ns > max_age_ns:
        raise SensorError(
            f"'{topic}' is stale: its newest reading is {to_s(age_ns):.3f} s old, and the limit "
            f"is {to_s(max_age_ns):g} s. Check its driver; for a slow sensor, raise its max_age_s."
        )


class Stall:
    """Notices when its owner did not run for a while.

    If the whole machine paused, every reading looks stale at first, though no sensor failed.
    Nothing may move on those readings, but the sensors get a moment before they are blamed.
    """

    def __init__(self, period_ns: int) -> None:
        self._longest_ns = period_ns + MIN_STALL_NS
        self._last_ns: int | None = None
        self._ended_ns: int | None = None

    def just_ended(self, now_ns: int) -> bool:
        """Call it on every step. A stall straight after another is not excused."""
        excused = self._ended_ns is not None and 0 <= now_ns - self._ended_ns < RECOVERY_NS
        settled = self._ended_ns is None or not 0 <= now_ns - self._ended_ns < SETTLED_NS
        if settled and self._last_ns is not None and now_ns - self._last_ns > self._longest_ns:
            self._ended_ns, excused = now_ns, True
        self._last_ns = now_ns
        return excused
