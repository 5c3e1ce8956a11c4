"""The policy contract, policy.yaml: what a model's inputs and outputs mean."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.normalization import (
    Normalization,
    NormalizationSetting,
    Scaler,
    Statistics,
)
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.contract.schema import Count, PerJoint, Range, Section, SettingError
from sim2real_bridge.contract.sources import JOINT_STATES, Source
from sim2real_bridge.contract.terms import JointPosition, LastAction, SourceTerm, Term
from sim2real_bridge.contract.yaml_file import read_mapping

FORMAT_VERSION = 1
MAX_JOINTS = 200
MAX_CHUNK_ROWS = 1000


class Input(Section):
    """One input tensor of the model."""

    terms: list[Term] = Field(min_length=1, description="What it is made of, in order.")
    normalization: NormalizationSetting = Field(
        description="none, in_model, or the formula that training applied outside the model."
    )
    statistics: Statistics = Field(Statistics(), description="Of the joined terms.")

    def size(self, joint_count: int) -> int:
        return sum(term.size(joint_count) for term in self.terms)

    def scaler(self, joint_count: int) -> Scaler:
        return self.normalization.scaler(self.statistics, self.size(joint_count))


class Action(Section):
    """target = anchor + scale * restore(clip(output)), for each row and joint."""

    output: str = Field(description="The name of the model's output.")
    mode: Literal["absolute", "offset_from_default", "relative_to_observed"] = Field(
        description="What the anchor is: absolute (zero), offset_from_default or "
        "relative_to_observed."
    )
    horizon: Count = Field(
        1, ge=1, le=MAX_CHUNK_ROWS, description="Rows in each output; 1 for a single-step policy."
    )
    scale: PerJoint = Field(1.0, description="A factor on the output.")
    clip: Range | None = Field(None, description="Lowest and highest output, before scaling.")
    normalization: NormalizationSetting = Field(
        Normalization(method="none"), description="The formula to undo on the output."
    )
    statistics: Statistics = Field(Statistics(), description="Of one row.")


class Servo(Section):
    """The servo in training: torque = stiffness * (target - q) - damping * dq."""

    stiffness: PerJoint = Field(description="[Nm/rad or N/m]")
    damping: PerJoint = Field(description="[Nm s/rad or N s/m]")
    armature: PerJoint = Field(0.0, description="Rotor inertia [kg m^2].")


class Contract(Section):
    """The same in simulation and on hardware."""

    format: Count = Field(description=f"The version of this file format: {FORMAT_VERSION}.")
    model: str = Field(description="The ONNX file, as a path from this file's folder.")
    rate_hz: float = Field(
        ge=0.5, le=1000, description="The rate in training [Hz]. Chunk rows are one period apart."
    )
    joints: list[str] = Field(
        min_length=1,
        max_length=MAX_JOINTS,
        description="The robot's names for the joints, in the policy's order.",
    )
    default_position: PerJoint | None = Field(None, description="The default pose [rad or m].")
    sources: dict[str, Source] = Field({}, description="Sensors and commands, besides the joints.")
    inputs: dict[str, Input] = Field(min_length=1, description="The model's inputs, by name.")
    state: dict[str, str] = Field(
        {}, description="For a recurrent model: each state input, and the output that feeds it."
    )
    action: Action = Field(description="What the model's output means.")
    servo: Servo | None = Field(
        None, description="The servo in training. When given, a stiff arm emulates it."
    )

    @cached_property
    def period_ns(self) -> int:
        return to_ns(1 / self.rate_hz)

    @cached_property
    def terms(self) -> list[Term]:
        return [term for spec in self.inputs.values() for term in spec.terms]

    @property
    def has_memory(self) -> bool:
        """Whether each call depends on the one before, so that none may be dropped."""
        return bool(self.state) or any(isinstance(term, LastAction) for term in self.terms)

    def per_joint(self, value: PerJoint, key: str = "") -> Array:
        return schema.per_joint(value, self.joints, key)

    def default_pose(self) -> Array:
        return self.per_joint(self.default_position or 0.0, "default_position")

    def action_scaler(self) -> Scaler:
        return self.action.normalization.scaler(self.action.statistics, len(self.joints))

    @model_validator(mode="after")
    def _is_consistent(self) -> "Contract":
        if repeated := [name for name, n in Counter(self.joints).items() if n > 1]:
            raise SettingError("joints", f"'{repeated[0]}' is there twice. Name each joint once.")
        self._check_default_pose()
        self._check_sources()
        for name, spec in self.inputs.items():
            for index, term in enumerate(spec.terms):
                with _below(f"inputs.{name}.terms[{index}]"):
                    self._check_term(term)
            with _below(f"inputs.{name}"):
                spec.scaler(len(self.joints))
        with _below("action"):
            self.per_joint(self.action.scale, "scale")
            self.action_scaler()
            if self.action.clip and self.action.clip[0] > self.action.clip[1]:
                raise SettingError("clip", "is reversed. Put the lower bound first.")
        for key, value in self.servo or ():
            if np.any(self.per_joint(value, f"servo.{key}") < 0):
                raise SettingError(f"servo.{key}", "is negative. Give the value used in training.")
        return self

    def _check_default_pose(self) -> None:
        self.default_pose()
        needed = self.action.mode == "offset_from_default" or any(
            isinstance(term, JointPosition) and term.relative_to == "default" for term in self.terms
        )
        if needed and self.default_position is None:
            raise SettingError("default_position", "missing. Add the default pose of training.")

    def _check_sources(self) -> None:
        for name in self.sources:
            if name == JOINT_STATES or not (name.isidentifier() and name.isascii()):
                problem = f"rename it, with letters, digits and _ only, and not to {JOINT_STATES}."
                raise SettingError(f"sources.{name}", problem)

    def _check_term(self, term: Term) -> None:
        schema.spread(term.scale, term.size(len(self.joints)), "scale")
        if isinstance(term, SourceTerm):
            schema.require_known([term.source], self.sources, "source", "source")
            if (found := self.sources[term.source].type) not in term.source_types:
                wanted = " or ".join(term.source_types)
                raise SettingError("source", f"is of type {found}. Use one of type {wanted}.")


@contextmanager
def _below(key: str) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise SettingError(f"{key}.{error.key}", str(error)) from None


def load_contract(file: Path) -> Contract:
    values = read_mapping(file)
    version = values.get("format")
    if isinstance(version, int | float) and version != FORMAT_VERSION:
        problem = f"found {version}, but this release reads {FORMAT_VERSION}."
        raise FileError(file, "format", f"{problem} Correct it, or upgrade sim2real_bridge.")
    return schema.validate(Contract, values, file)
