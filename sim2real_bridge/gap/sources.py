"""The readings of the contract's sources, from a trace."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.parameters import SourceBinding
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.sources import Source
from sim2real_bridge.observation.decoding import read_message
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.trace.schema import SOURCES
from sim2real_bridge.trace.trace import Samples, Trace

START_FROM_S, START_TO_S, START_READINGS = -0.5, 0.01, 25
# By part: its unit, the least difference that matters, and one that means another task.
PARTS = {
    "position": ("mm", 0.004, 0.08),
    "orientation": ("mrad", 0.015, 0.5),
    "tilt": ("mrad", 0.015, np.inf),
    "linear": ("m/s", 0.05, np.inf),
    "angular": ("rad/s", 0.04, np.inf),
    "acceleration": ("m/s^2", 0.3, np.inf),
    "force": ("N", 1.0, np.inf),
    "torque": ("Nm", 0.1, np.inf),
    "values": ("", 0.01, np.inf),
    "colour": ("%", 0.025, np.inf),
    "depth": ("mm", 0.02, np.inf),
}


def specs(trace: Trace) -> dict[str, Source]:
    """Of the sources that were recorded."""
    given = trace.run.contract.get("sources", {}) if trace.run else {}
    return {n: Source(**spec) for n, spec in given.items() if SOURCES + n in trace.topics}


def readings(
    trace: Trace, name: str, rows: range | None = None, binding: SourceBinding | None = None
) -> Iterator[tuple[int, Reading]]:
    """Each with its time of arrival. Malformed ones are passed over, as the normalizer does."""
    topic, spec = trace.topics[SOURCES + name], specs(trace)[name]
    if binding is None:
        prefix, given = f"sources.{name}.", trace.run.parameters if trace.run else {}
        own = {key.removeprefix(prefix): v for key, v in given.items() if key.startswith(prefix)}
        binding = SourceBinding(**own)
    for row in range(len(topic.times_ns)) if rows is None else rows:
        time_ns = topic.times_ns[row]
        try:
            yield time_ns, read_message(topic.decode(row), topic.type_name, spec, binding, time_ns)
        except SensorError:
            continue


def numbers(trace: Trace, name: str, rows: range) -> dict[str, Samples]:
    """By part, at their stamps. A base's place and heading are left out: any will do."""
    kind, found = specs(trace)[name].type, [reading for _, reading in readings(trace, name, rows)]
    stamps_ns, first = np.unique([reading.stamp_ns for reading in found], return_index=True)
    parts = [_parts(found[row], kind) for row in first]
    shapes = [{key: np.shape(value) for key, value in part.items()} for part in parts]
    series = {
        key: np.array([part[key] for part in parts], float)
        for key in (parts[0] if parts else ())
        if all(shape.get(key) == shapes[0][key] for shape in shapes)
    }
    series = {key: values for key, values in series.items() if np.isfinite(values).all()}
    quaternions = series.pop("orientation", np.zeros((1, 4)))
    if np.linalg.norm(quaternions, axis=1).all():
        matrices = Rotation.from_quat(quaternions).as_matrix()
        if kind == "pose":  # the distance between two of these is about their angle
            series["orientation"] = matrices.reshape(-1, 9) / np.sqrt(2)
        else:
            series["tilt"] = matrices[:, 2]
    if kind == "odometry":
        series.pop("position", None)
    return {key: Samples(trace.since(stamps_ns), values) for key, values in series.items()}


def _parts(reading: Reading, kind: str) -> dict[str, Array]:
    if kind != "image":
        return dict(reading.parts)
    try:
        return {"colour": reading.payload.rgb.mean(axis=(0, 1)) / 255}
    except SensorError:
        depth_m = reading.payload.depth_m
        return {
            "depth": np.sum(depth_m, where=np.isfinite(depth_m), keepdims=True)[0] / depth_m.size
        }


@dataclass(frozen=True)
class StartDifference:
    """Before either robot has moved, only the sensor or the scene can make one."""

    source: str
    part: str
    size: float
    error: float
    is_another_task: bool


def start_differences(sim: Trace, real: Trace) -> Iterator[StartDifference]:
    for name, spec in specs(sim).items():
        if name not in specs(real):
            continue
        rows = [_start_rows(trace, name, spec.command) for trace in (sim, real)]
        if spec.type == "text":
            texts = [
                [r.payload for _, r in readings(t, name, n)]
                for t, n in zip((sim, real), rows, strict=True)
            ]
            yield StartDifference(name, "values", 0.0, 0.0, texts[0] != texts[1])
            continue
        ours, theirs = numbers(sim, name, rows[0]), numbers(real, name, rows[1])
        for part in sorted(ours.keys() & theirs.keys()):
            one, other = ours[part].values, theirs[part].values
            if one.shape[1:] != other.shape[1:]:
                continue
            size = float(np.linalg.norm(other.mean(axis=0) - one.mean(axis=0)))
            spread = max(np.linalg.norm(v.std(axis=0)) for v in (one, other))
            error = float(spread * np.sqrt(1 / len(one) + 1 / len(other)))
            _, floor, far = PARTS[part]
            another = size > (2 * floor if spec.command else far)
            yield StartDifference(name, part, 0.0 if spec.command else size, error, another)


def _start_rows(trace: Trace, name: str, is_command: bool) -> range:
    times_s = trace.since(np.array(trace.topics[SOURCES + name].times_ns))
    first, last = times_s.searchsorted([START_FROM_S, START_TO_S]).tolist()
    if is_command:  # the one that stood
        return range(max(last - 1, 0), last)
    return range(first, last, (last - first) // START_READINGS + 1)
