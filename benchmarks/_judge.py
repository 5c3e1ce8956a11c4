"""Judges commands as a controller would execute them. It imports nothing from the product."""

import math

import numpy as np

# From position, velocity and acceleration at both ends of a segment to a quintic's coefficients.
QUINTIC = np.linalg.inv(
    [[math.perm(k, d) * u ** max(k - d, 0) for k in range(6)] for u in (0.0, 1.0) for d in range(3)]
)
DERIVATIVES = [
    np.array([[math.perm(k, d) * (k - d == power) for k in range(6)] for power in range(6)])
    @ QUINTIC
    for d in range(4)
]
KINDS = ("position", "velocity", "acceleration", "jerk")
SHARES = np.vander(np.linspace(0, 1, 5), 6, increasing=True)
ROUNDING = 1e-9
SWITCH_NS = 20_000_000  # the controller may take up a message this long after it was sent
# It stamps its state with one clock and advances with another, read a moment apart.
STAMP_SLACK_S = 0.002


def _beyond(values, order, limits):
    """How many rows are past the limit on that derivative. NaN is."""
    if order == 0:
        inside = (values >= limits.min_position - ROUNDING) & (
            values <= limits.max_position + ROUNDING
        )
    else:
        inside = np.abs(values) <= getattr(limits, KINDS[order])
    return int((~inside).any(axis=-1).sum())


def window_at(window, time_ns, order=0):
    """`window` is a stamp [ns], offsets [ns], and (3, points, joints) of values."""
    stamp_ns, offsets_ns, values = window
    if (elapsed_ns := time_ns - stamp_ns) >= offsets_ns[-1]:
        return values[0, -1] * (order == 0)
    index = max(min(elapsed_ns // offsets_ns[1], len(offsets_ns) - 2), 0)
    length_ns = offsets_ns[index + 1] - offsets_ns[index]
    u, h = (elapsed_ns - offsets_ns[index]) / length_ns, length_ns * 1e-9
    weights = np.dot([1, u, u * u, u**3, u**4, u**5], DERIVATIVES[order]) * (
        1,
        h,
        h * h,
        1,
        h,
        h * h,
    )
    return (weights[:3] @ values[:, index] + weights[3:] @ values[:, index + 1]) / h**order


def judge_windows(sent, limits, switch_ns=SWITCH_NS):
    """`sent` is each window with the time it went out, in order. Returns violations by kind."""
    sent_ns, windows = np.array([time_ns for time_ns, _ in sent]), [window for _, window in sent]
    counts = np.array([len(offsets_ns) for _, offsets_ns, _ in windows])
    lasts = np.cumsum(counts) - 1
    firsts = lasts - counts + 1
    times_ns = np.concatenate([w[1] for w in windows]) + np.repeat([w[0] for w in windows], counts)
    values = np.concatenate([w[2] for w in windows], axis=1)
    owner = np.repeat(np.arange(len(sent)), counts)
    inside = np.flatnonzero(owner[1:] == owner[:-1])

    def ends(starts):
        h = (times_ns[starts + 1] - times_ns[starts])[:, None] * 1e-9
        both = np.concatenate([values[:, starts], values[:, starts + 1]])
        both[[0, 3]] -= values[0, starts]
        both[[1, 4]] *= h
        both[[2, 5]] *= h * h
        return both, h

    found = {
        "unfinished": int((values[1:, lasts] != 0).any(axis=(0, 2)).sum()),
        "mistimed": int(((times_ns[firsts] > sent_ns) | (times_ns[lasts] <= sent_ns)).sum())
        + int((times_ns[inside + 1] <= times_ns[inside]).sum()),
    }
    ahead = inside[times_ns[inside + 1] > sent_ns[owner[inside]]]
    both, h = ends(ahead)
    for order, kind in enumerate(KINDS):
        curve = np.tensordot(SHARES @ DERIVATIVES[order], both, 1) / h**order
        found[kind] = _beyond(curve + values[0, ahead] * (order == 0), order, limits)

    def states(which, at_ns):
        """Position, velocity and acceleration of those windows, each at its time."""
        first, last = firsts[which], lasts[which]
        step_ns = times_ns[first + 1] - times_ns[first]
        start = first + np.clip((at_ns - times_ns[first]) // step_ns, 0, last - first - 1)
        both, h = ends(start)
        powers = np.vander(
            np.minimum((at_ns - times_ns[start]) * 1e-9 / h[:, 0], 1), 6, increasing=True
        )
        curves = [np.einsum("wk,kwj->wj", powers @ DERIVATIVES[d], both) / h**d for d in range(3)]
        return np.array([curves[0] + values[0, start], *curves[1:]])

    new, found["jump"] = np.arange(1, len(sent)), 0
    for at_ns in (sent_ns[1:], sent_ns[1:] + switch_ns):
        gaps = np.abs(states(new, at_ns) - states(new - 1, at_ns)).max(axis=2, initial=0)
        found["jump"] += int((~(gaps <= [[1e-8], [1e-6], [1e-4]])).any(axis=0).sum())
    return {kind: count for kind, count in found.items() if count}


def judge_reference(stamps_ns, derivatives, limits):
    """A controller's own position, velocity and acceleration. Each must explain the one before."""
    found = {
        kind: _beyond(derivatives[order], order, limits) for order, kind in enumerate(KINDS[:3])
    }
    found["jump"] = 0
    for gap in (1, 25):
        elapsed_s = (stamps_ns[gap:] - stamps_ns[:-gap])[:, None] * 1e-9 + STAMP_SLACK_S
        for order, values in enumerate(derivatives, 1):
            found["jump"] += _beyond((values[gap:] - values[:-gap]) / elapsed_s, order, limits)
    return {kind: count for kind, count in found.items() if count}


def judge_unstamped(positions, limits, longest_gap_s):
    found = {
        "position": _beyond(positions, 0, limits),
        "jump": _beyond(np.diff(positions, axis=0) / longest_gap_s, 1, limits),
    }
    return {kind: count for kind, count in found.items() if count}


def judge_samples(times_ns, positions, limits, longest_gap_ns, orders=3):
    """Across a longer gap the joints stood still, and they must go on from there."""
    times_s, gaps = (times_ns - times_ns[0]) * 1e-9, np.diff(times_ns) > longest_gap_ns
    found = {"position": _beyond(positions, 0, limits)}
    found["jump"] = int((np.abs(np.diff(positions, axis=0))[gaps] > ROUNDING).any(axis=1).sum())
    stretch, divided = np.append(0, np.cumsum(gaps)), positions
    for order in range(1, orders + 1):
        # By the mean value theorem, the derivative had this value somewhere among those samples.
        divided = order * np.diff(divided, axis=0) / (times_s[order:] - times_s[:-order])[:, None]
        found[KINDS[order]] = _beyond(divided[stretch[order:] == stretch[:-order]], order, limits)
    return {kind: count for kind, count in found.items() if count}


def judge_setpoints(times_ns, positions, stiffness, measured, limits, period_s):
    """One arming's setpoints, each with where the joints stood still when it was made.

    A step may be as long as the time since the last one allows, up to one period.
    """
    steps = np.abs(np.diff(positions, axis=0))
    stepped_ns = np.maximum.accumulate(np.where(steps.any(axis=1), times_ns[1:], 0))
    elapsed_s = np.minimum((times_ns[1:] - np.append(0, stepped_ns)[:-1]) * 1e-9, period_s)[:, None]
    effort = stiffness[1:] * np.abs(positions[1:] - measured[1:])
    # A joint that is pushed away is followed at the slew limit, so only growth is to blame.
    before = stiffness[1:] * np.abs(positions[:-1] - measured[1:])
    found = {
        "position": _beyond(positions, 0, limits),
        "velocity": int((~(steps <= limits.velocity * np.maximum(elapsed_s, 0) + ROUNDING)).sum()),
        "effort": int((~(effort <= np.maximum(limits.effort, before) + ROUNDING)).sum()),
    }
    return {kind: count for kind, count in found.items() if count}
