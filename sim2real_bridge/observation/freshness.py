"""Judging a reading's stamp against our clock."""

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import to_ns, to_s

# Wall clocks count from 1970 and simulated ones from zero.
OTHER_CLOCK_NS = to_ns(365 * 86_400)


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
