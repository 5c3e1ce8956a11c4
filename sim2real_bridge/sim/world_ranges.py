"""Worlds whose gaps may be ranges, by dotted name, and drawing one world from them."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.identified import Identified, load_identified
from sim2real_bridge.contract.study import Study
from sim2real_bridge.contract.world import EnvWorld
from sim2real_bridge.sim.world import Stream, stream

Gaps = Mapping[str, Any]
IDENTIFIED_GAPS = {
    "gain": "command_gain",
    "offset_rad": "command_offset_rad",
    "dead_band_rad": "dead_band_rad",
    "backlash_rad": "backlash_rad",
    "noise_rad": "position_noise_rad",
    "stiffness_ratio": "stiffness_ratio",
    "damping_ratio": "damping_ratio",
    "friction_nm": "joint_friction_nm",
}


def draw(gaps: Gaps, seed: int) -> dict[str, Any]:
    """For one seed, a gap lands at the same share of its range whatever the other gaps are."""
    return {
        name: stream(seed, Stream.RANGES, zlib.crc32(name.encode())).uniform(*value)
        if isinstance(value, list)
        else value
        for name, value in gaps.items()
    }


def kind_of(gap: str) -> str:
    """Its name without the joint or body. A joint's two kinds of dry friction count as one."""
    kind = gap if gap.startswith("env.") else gap.rpartition(".")[2]
    return kind.replace("joint_friction_ratio", "joint_friction_nm") if kind != gap else kind


def make_world(values: Gaps, origin: object = "world") -> EnvWorld:
    nested: dict[str, Any] = {}
    for name, value in values.items():
        group, _, inner = name.partition(".")
        if group in ("joints", "bodies") and "." in inner:  # a joint's name may have dots too
            member, _, gap = inner.rpartition(".")
            nested.setdefault(group, {}).setdefault(member, {})[gap] = value
        elif group == "env" and inner:
            nested.setdefault(group, {})[inner] = value
        elif name in ("joints", "bodies", "env"):
            raise FileError(origin, name, "is a heading. Put indented 'key: value' lines under it.")
        else:
            nested[name] = value
    return schema.validate(EnvWorld, nested, origin)


def extremes(gaps: Gaps, origin: object) -> list[EnvWorld]:
    """With every range at its low end, and at its high end. Raises FileError."""
    ranges = {name: value for name, value in gaps.items() if isinstance(value, list)}
    for name, value in ranges.items():
        if len(value) != 2 or value[0] > value[1]:
            raise FileError(origin, name, "is no range. Write [lowest, highest].")
    ends = ({name: value[end] for name, value in ranges.items()} for end in (0, 1))
    return [make_world({**gaps, **end}, origin) for end in ends]


def identified_ranges(found: Identified) -> dict[str, list[float]]:
    """The 95 % intervals, as gaps."""
    ranges = {
        f"joints.{joint}.{gap}": [interval.low, interval.high]
        for quantity, gap in IDENTIFIED_GAPS.items()
        for joint, interval in found.known(quantity).items()
    }
    for joint, lag in found.known("time_constant_s").items():
        if found.joints[joint].stiffness_ratio is None:  # else the servo's gains explain it
            ranges[f"joints.{joint}.motor_lag_s"] = [lag.low, lag.high]
    for joint in found.known("friction_nm"):  # what was measured includes the model's own
        ranges[f"joints.{joint}.joint_friction_ratio"] = [0.0, 0.0]
    if delays := found.known("delay_s").values():  # the joints share one bus
        ranges["command_delay_s"] = [min(d.low for d in delays), max(d.high for d in delays)]
    for name, body in found.bodies.items():
        ranges[f"bodies.{name}.mass_ratio"] = [body.mass_ratio.low, body.mass_ratio.high]
    return ranges


class Worlds:
    """A study's worlds, each complete and checked."""

    def __init__(self, study: Study, file: Path) -> None:
        def complete(key: str, gaps: Gaps) -> dict[str, Any]:
            extremes(gaps, f"{file}: {key}")
            return {**study.nominal, **gaps}

        measured = {}
        if study.identified:
            source = resolve(study.identified, file.parent)
            ranges = identified_ranges(load_identified(source))
            extremes(ranges, source)
            for_all = [name for name in study.target if "." not in name]
            # What the file says of all joints goes before what was measured of one.
            measured = {n: r for n, r in ranges.items() if kind_of(n) not in map(kind_of, for_all)}
        self.nominal = complete("nominal", study.nominal)
        self.target = complete("target", measured | study.target)
        self.held_out = {n: complete(f"held_out.{n}", g) for n, g in study.held_out.items()}
        self.training = {n: complete(f"training.{n}", g) for n, g in study.training.items()} or {
            "target": self.target
        }
