"""From columns with holes, repeats and wrapped angles to a trace that can be trusted."""

from dataclasses import replace

import numpy as np

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.trace.trace import MAX_SAMPLES, Samples, Trace

MIN_SAMPLES = 20
MAX_MAGNITUDE = 1e6
MAX_EMPTY_SHARE = 0.9  # of the run's time, in gaps between readings
WRAP_JUMP_RAD = 5.5


def tidy(trace: Trace, end_s: float = np.inf) -> Trace:
    """Keeps the stretch from zero to `end_s`. Raises FileError if too little is left."""
    command, whole = trace.command, np.isfinite(trace.command.values).all(axis=1)
    command = Samples(command.time_s[whole], _unwrap(command.values[whole]), command.held)
    trace = trace.during(0.0, end_s)
    if not (usable := np.isfinite(trace.position).all(axis=1)).all():
        trace = trace.where(usable)
    if len(trace.time_s) < MIN_SAMPLES or not len(command.time_s):
        raise FileError(
            trace.name,
            "",
            f"has {len(trace.time_s)} positions while it has commands, and {len(command.time_s)} "
            f"commands. At least {MIN_SAMPLES} positions are needed. Record for longer.",
        )
    if trace.position.size > MAX_SAMPLES:
        raise FileError(trace.name, "", f"has over {MAX_SAMPLES:,} positions. Cut it into parts.")
    if max(np.abs(trace.position).max(), np.abs(command.values).max()) > MAX_MAGNITUDE:
        raise FileError(trace.name, "", "has positions over a million. Give radians or metres.")
    if len(trace.time_s) * trace.period_s < (1 - MAX_EMPTY_SHARE) * trace.duration_s:
        after = int(np.diff(trace.time_s).argmax())
        jump = f"its time jumps from {trace.time_s[after]:g} to {trace.time_s[after + 1]:g} s"
        raise FileError(trace.name, "", f"is mostly a gap: {jump}. Keep one run in each file.")
    if (position := _unwrap(trace.position)) is not trace.position:
        apart = np.median(position - command.at(trace.time_s), axis=0)
        position = position - 2 * np.pi * np.rint(apart / (2 * np.pi))
    velocity, effort = (_filled(trace.time_s, array) for array in (trace.velocity, trace.effort))
    return replace(trace, command=command, position=position, velocity=velocity, effort=effort)


def _unwrap(angles: Array) -> Array:
    """A driver may report a continuous joint within one turn."""
    if len(angles) < 2:
        return angles
    jumps = np.abs(np.diff(angles, axis=0)).max(axis=0) > WRAP_JUMP_RAD
    if not (wraps := jumps & (np.ptp(angles, axis=0) <= 2 * np.pi + 1e-3)).any():
        return angles
    return np.where(wraps, np.unwrap(angles, axis=0), angles)


def _filled(time_s: Array, values: Array | None) -> Array | None:
    """None unless every joint mostly has it. Drivers report zeros for what they do not measure."""
    if values is None or (known := np.isfinite(values)).mean(axis=0).min() < 0.5:
        return None
    if not known.all():
        values = fill_holes(time_s, values)
    return values if values.any() else None


def fill_holes(time_s: Array, values: Array, held: bool = False) -> Array:
    """Each column must have a value somewhere."""
    known = np.isfinite(values).T
    columns = [
        Samples(time_s[rows], column[rows, None], held).at(time_s)
        for column, rows in zip(values.T, known, strict=True)
    ]
    return np.hstack(columns)
