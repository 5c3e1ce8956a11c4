"""Worlds whose gaps may be ranges, by dotted name, and drawing one world from them."""

import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.identified import load_identified
from sim2real_bridge.contract.study import Study
from sim2real_bridge.contract.world import EnvWorld
from sim2real_bridge.sim.identified_gaps import identified_gaps
from sim2real_bridge.sim.world import Stream, stream

Gaps = Mapping[str, Any]


def draw(gaps: Gaps, seed: int) -> dict[str, Any]:
    """For one seed, a gap lands at the same share of its range whatever the other gaps are."""
    return {
        name: stream(seed, Stream.RANGES, zlib.crc32(name.encode())).uniform(*value)
        if isinstance(value, list)
        else value
        for name, value in gaps.items()
    }


def kind_of(gap: str) -> str:
    """Its name without the joint or body."""
    return gap if gap.startswith("env.") else gap.rpartition(".")[2]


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


class Worlds:
    """A study's worlds, each complete and checked."""

    def __init__(self, study: Study, file: Path, model: Callable[[], Any]) -> None:
        """`model` gives the MuJoCo model that they are for, or None."""

        def complete(key: str, gaps: Gaps) -> dict[str, Any]:
            extremes(gaps, f"{file}: {key}")
            return {**study.nominal, **gaps}

        measured = {}
        if study.identified:
            source = resolve(study.identified, file.parent)
            found = identified_gaps(load_identified(source), model())
            ranges = {name: ends[::2].tolist() for name, ends in found.items()}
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
