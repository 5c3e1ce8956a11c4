"""The settings that may change while the robot runs, and how far."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from sim2real_bridge.contract.deployment import Deployment, check_motion
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.limits import settle_limits
from sim2real_bridge.contract.parameter_file import flatten, parse_parameters
from sim2real_bridge.contract.parameters import JointLimit
from sim2real_bridge.contract.schema import CAPPED, LIVE, Section, bounds, naming

ORIGIN = "Refused"


@dataclass(frozen=True)
class Tunable:
    value: float  # an int stays one
    lowest: float
    highest: float
    description: str


def settings(section: Section, prefix: str = "") -> Iterator[tuple[str, Any, FieldInfo]]:
    """Each value that is set, by its dotted name."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from settings(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from settings(inner, f"{prefix}{name}.{key}.")
        elif value not in (None, []):
            yield prefix + name, value, field


class Tuning:
    """The limits that the deployment starts with are the hard ones: no change goes past them."""

    def __init__(self, start: Deployment) -> None:
        self._start = start
        self._given = dict(flatten(start.parameters.model_dump(exclude_unset=True)))
        self.tunables = dict(_declared(start)) | dict(_joint_limits(start))

    def apply(self, changes: Mapping[str, Any]) -> Deployment:
        """The deployment with these changes from its start. Raises FileError."""
        start = self._start
        for name, value in changes.items():
            if (tunable := self.tunables.get(name)) is None:
                problem = "cannot change while the bridge runs. Edit the file, and restart."
                raise FileError(ORIGIN, name, problem)
            if isinstance(value, int | float) and not tunable.lowest <= value <= tunable.highest:
                raise FileError(
                    ORIGIN,
                    name,
                    f"{value:g} is outside {tunable.lowest:g} to {tunable.highest:g}. A limit can "
                    "be raised past its starting value only in the file.",
                )
        parameters = parse_parameters(self._given | dict(changes), ORIGIN)
        with naming(ORIGIN):
            limits = settle_limits(
                start.joints, parameters.limits, start.urdf, parameters.robot.drive
            )
            tuned = replace(start, parameters=parameters, limits=limits)
            check_motion(tuned)
        return tuned


def _declared(start: Deployment) -> Iterator[tuple[str, Tunable]]:
    for name, value, field in settings(start.parameters):
        if LIVE in field.metadata and (ends := bounds(field)):
            highest = value if CAPPED in field.metadata else ends[1]
            yield name, Tunable(value, ends[0], highest, field.description or "")


def _joint_limits(start: Deployment) -> Iterator[tuple[str, Tunable]]:
    for index, joint in enumerate(start.joints):
        hard = {kind: float(getattr(start.limits, kind)[index]) for kind in JointLimit.model_fields}
        for kind, field in JointLimit.model_fields.items():
            lowest, highest = bounds(field) or (0.0, 0.0)
            # A URDF may write "no limit" as a huge number.
            if lowest <= hard[kind] <= highest:
                ends = [hard["min_position"], hard["max_position"]]
                ends = ends if kind.endswith("position") else [lowest, hard[kind]]
                low, high = np.clip(ends, lowest, highest).tolist()
                yield (
                    f"limits.{joint}.{kind}",
                    Tunable(hard[kind], low, high, field.description or ""),
                )
