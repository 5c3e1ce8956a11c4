"""The policy contract, policy.yaml: what a model's inputs and outputs mean."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.action import Action, ActionMode
from sim2real_bridge.contract.base_term import BaseTerm
from sim2real_bridge.contract.inputs import Input
from sim2real_bridge.contract.normalization import (
    Scaler,
)
from sim2real_bridge.contract.parameters import ALL_JOINTS
from sim2real_bridge.contract.quantities import Array, Mask, to_ns
from sim2real_bridge.contract.reference import Reference
from sim2real_bridge.contract.schema import Count, Flag, PerJoint, Section, SettingError, expecting
from sim2real_bridge.contract.sources import CAMERA_TYPES, JOINT_STATES, Source
from sim2real_bridge.contract.terms import (
    ActionTerm,
    JointPosition,
    JointTerm,
    LastAction,
    LastTarget,
    Prefix,
    Python,
    Term,
)
from sim2real_bridge.contract.units import JointUnit, JointUnitSetting
from sim2real_bridge.contract.yaml_file import read_mapping

FORMAT_VERSION = 1
MAX_JOINTS = 200
MAX_MEMBERS = 32
SERVERS = ("openpi", "groot")


class Servo(Section):
    """The servo in training: torque = stiffness * (target - q) - damping * dq."""

    stiffness: PerJoint = Field(description="[Nm/rad or N/m]")
    damping: PerJoint = Field(description="[Nm s/rad or N s/m]")
    armature: PerJoint = Field(0.0, description="Rotor inertia [kg m^2].")


def _for_all_joints(value: Any) -> Any:
    return {ALL_JOINTS: value} if isinstance(value, str) else value


class Contract(Section):
    """The same in simulation and on hardware."""

    format: Count = Field(description=f"The version of this file format: {FORMAT_VERSION}.")
    backend: Literal["onnx", "torchscript", "python", "lerobot", "leapp", "openpi", "groot"] = (
        Field("onnx", description="What runs the model. openpi and groot are servers.")
    )
    model: Annotated[
        str | Annotated[list[str], Field(min_length=2, max_length=MAX_MEMBERS)] | None,
        expecting(f"a file, or a list of 2 to {MAX_MEMBERS} files"),
    ] = Field(
        None,
        description="Its file, its checkpoint's folder or file.py:name, as a path from this file's "
        "folder. Several make an ensemble, whose mean is executed. A server has none.",
    )
    rate_hz: float = Field(
        ge=0.5, le=1000, description="The rate in training [Hz]. Chunk rows are one period apart."
    )
    joints: list[str] = Field(
        min_length=1,
        max_length=MAX_JOINTS,
        description="The robot's names for the joints, in the policy's order.",
    )
    joint_units: Annotated[dict[str, JointUnitSetting], BeforeValidator(_for_all_joints)] = Field(
        {}, description="One unit for all, or by joint name and `all`. Unset, radians or metres."
    )
    joint_types: dict[str, Literal["revolute", "continuous", "prismatic"]] = Field(
        {},
        description="By joint name; checked against the URDF. The policy sees a continuous joint "
        "wrapped to one turn, and its targets take the short way round.",
    )
    default_position: PerJoint | None = Field(None, description="The default pose [rad or m].")
    sources: dict[str, Source] = Field({}, description="Sensors and commands, besides the joints.")
    align: Literal["cameras", "sensors", "newest"] = Field(
        "cameras",
        description="The moment that an observation describes: the latest that all cameras have "
        "reached, or that all sensors have; the other sources are interpolated to it. With newest, "
        "or with no camera, each source gives its newest reading.",
    )
    inputs: dict[str, Input] = Field(min_length=1, description="The model's inputs, by name.")
    state: dict[str, str] = Field(
        {},
        description="For a recurrent ONNX model: each state input, and the output that feeds it.",
    )
    stateful: Flag = Field(
        False, description="True for any other model that remembers its earlier calls."
    )
    action: Action = Field(description="What the model's output means.")
    servo: Servo | None = Field(
        None, description="The servo in training. When given, a stiff arm emulates it."
    )
    trained_delay_s: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The delay from action to motion that training already had [s]. Only what the "
        "robot adds to it is compensated.",
    )
    reference: Reference | None = Field(None, description="A run to replay before any motion.")

    @cached_property
    def period_ns(self) -> int:
        return to_ns(1 / self.rate_hz)

    @cached_property
    def terms(self) -> list[Term]:
        return [term for spec in self.inputs.values() for term in spec.terms]

    @cached_property
    def observed_joints(self) -> list[str]:
        """The commanded joints, then those that only a term names."""
        named = [j for term in self.terms if isinstance(term, JointTerm) for j in term.joints or ()]
        return list(dict.fromkeys([*self.joints, *named]))

    @cached_property
    def action_labels(self) -> list[str]:
        """A name for each column of the model's output. A joint's column has the joint's name."""
        columns = [name for tool in self.action.tools for name in [*tool.labels, tool.gripper]]
        return list(filter(None, columns)) or self.joints

    @cached_property
    def modes(self) -> list[ActionMode]:
        """For each joint. Those that inverse kinematics moves count as absolute."""
        own = self.action_labels
        return [self.action.mode_of(j) if j in own else "absolute" for j in self.joints]

    @cached_property
    def aligned_sources(self) -> list[str]:
        """Those that set the moment of an observation. Empty if each gives its newest reading."""
        sensors = {name: source for name, source in self.sources.items() if not source.command}
        if self.align == "sensors":
            return [JOINT_STATES, *sensors]
        return [n for n, s in sensors.items() if self.align == "cameras" and s.type in CAMERA_TYPES]

    @property
    def models(self) -> list[str]:
        return [self.model] if isinstance(self.model, str) else self.model or []

    @property
    def is_remote(self) -> bool:
        return self.backend in SERVERS

    @property
    def is_recurrent(self) -> bool:
        return bool(self.state) or self.stateful

    @property
    def has_memory(self) -> bool:
        """Whether each call depends on the one before, so that none may be dropped."""
        fed_back = any(isinstance(term, LastAction | LastTarget | Python) for term in self.terms)
        relative = any(getattr(term, "relative_to", "") == "last_target" for term in self.terms)
        action = self.action
        modes = [*self.modes, *(action.mode_of(tool.link) for tool in action.tools)]
        sums = "incremental" in modes or (action.quantity, action.horizon) == ("velocity", 1)
        return self.is_recurrent or fed_back or relative or sums

    def per_joint(self, value: PerJoint, key: str = "") -> Array:
        return schema.per_joint(value, self.joints, key)

    def default_pose(self, observed: bool = False) -> Array:
        """Of the commanded joints, or of all that are observed."""
        pose = self.default_position or 0.0
        if isinstance(pose, dict):
            pose = dict.fromkeys(self.observed_joints[len(self.joints) :], 0.0) | pose
        else:
            extra = len(self.observed_joints) - len(self.joints)
            pose = [*self.per_joint(pose, "default_position"), *[0.0] * extra]
        full = schema.per_joint(pose, self.observed_joints, "default_position")
        return full if observed else full[: len(self.joints)]

    def columns(self, term: BaseTerm) -> list[int]:
        """Where a joint term's joints stand in `observed_joints`."""
        return [self.observed_joints.index(joint) for joint in term.labels(self.joints)]

    def joint_unit(self, joint: str) -> JointUnit | None:
        return self.joint_units.get(joint, self.joint_units.get(ALL_JOINTS))

    def unit_gains_and_zeros(self) -> tuple[Array, Array]:
        """For each observed joint: physical = zero + gain * the policy's value."""
        units = [self.joint_unit(joint) for joint in self.observed_joints]
        gains, zeros = np.array([u.gain_and_zero() if u else (1.0, 0.0) for u in units]).T
        return gains, zeros

    def wrapped_joints(self) -> Mask:
        return np.array([self.joint_types.get(j) == "continuous" for j in self.observed_joints])

    def action_scaler(self) -> Scaler:
        return self.action.normalization.scaler(self.action.statistics, len(self.action_labels))

    @model_validator(mode="after")
    def _is_consistent(self) -> "Contract":
        if repeated := [name for name, n in Counter(self.joints).items() if n > 1]:
            raise SettingError("joints", f"'{repeated[0]}' is there twice. Name each joint once.")
        self._check_backend()
        observed = self.observed_joints
        schema.require_known(self.joint_units, [ALL_JOINTS, *observed], "joint_units", "joint")
        schema.require_known(self.joint_types, observed, "joint_types", "joint")
        with _below("action"):
            self._check_action()
        self._check_default_pose()
        for name, spec in self.inputs.items():
            for index, term in enumerate(spec.terms):
                with _below(f"inputs.{name}.terms[{index}]"):
                    self._check_term(term)
            with _below(f"inputs.{name}"):
                spec.tensor_shape(self.joints)
                spec.scaler(self.joints)
        self._check_sources()
        for key, value in self.servo or ():
            if np.any(self.per_joint(value, f"servo.{key}") < 0):
                raise SettingError(f"servo.{key}", "is negative. Give the value used in training.")
        return self

    def _check_backend(self) -> None:
        if self.is_remote and self.model:
            problem = "the server has the model. Remove it, and set the parameter runner.endpoint."
            raise SettingError("model", problem)
        if not (self.is_remote or self.model):
            raise SettingError("model", "missing. Give its path from this file's folder.")
        if self.state and self.backend != "onnx":
            problem = f"is for ONNX. Keep the state in the {self.backend} model, and set stateful."
            raise SettingError("state", problem)
        if self.stateful and self.backend in ("onnx", "openpi"):
            problem = f"{self.backend} has no way to reset a hidden state. Remove it."
            raise SettingError("stateful", problem)

    def _check_action(self) -> None:
        action = self.action
        grippers = [tool.gripper for tool in action.tools if tool.gripper]
        schema.require_known(grippers, self.joints, "tools", "joint")
        if len(set(self.action_labels)) < len(self.action_labels):
            raise SettingError("tools", "name a link or a gripper twice. Name each once.")
        if isinstance(action.mode, dict):
            moved = [*(tool.link for tool in action.tools), *grippers] or self.joints
            schema.per_joint(dict.fromkeys(action.mode, 0.0), moved, "mode")
        for index, tool in enumerate(action.tools):
            if (mode := action.mode_of(tool.link)) == "offset_from_default":
                raise SettingError("mode", f"a pose cannot be {mode}. Use another mode.")
            if mode != "absolute" and tool.delta_axes is None:
                raise SettingError(f"tools[{index}].delta_axes", "missing. Write frame or tool.")
        gliding = set(self.joints).difference(action.grippers)
        if action.quantity == "velocity" and {action.mode_of(j) for j in gliding} - {"absolute"}:
            raise SettingError("mode", "a velocity has no anchor. Write absolute.")
        schema.per_joint(action.scale, self.action_labels, "scale")
        ends = [schema.spread(end, len(self.action_labels), "clip") for end in action.clip or ()]
        if ends and np.any(ends[0] > ends[1]):
            raise SettingError("clip", "is reversed. Put the lower bound first.")
        for key in ("min_target", "max_target"):
            self.per_joint(getattr(action, key) or 0.0, key)
        schema.require_known(action.grippers, self.joints, "grippers", "joint")
        self.action_scaler()
        low, high = action.min_target, action.max_target
        if (
            low is not None
            and high is not None
            and np.any(self.per_joint(low) > self.per_joint(high))
        ):
            raise SettingError("min_target", "is above max_target. Correct them.")

    def _check_default_pose(self) -> None:
        self.default_pose()
        needed = set(self.joints) if "offset_from_default" in self.modes else set()
        for term in self.terms:
            if isinstance(term, JointPosition) and term.relative_to == "default":
                needed.update(term.labels(self.joints))
        pose = self.default_position
        given = pose if isinstance(pose, dict) else () if pose is None else self.joints
        if missing := sorted(needed.difference(given)):
            problem = f"missing for {', '.join(missing)}. Add the default pose of training."
            raise SettingError("default_position", problem)

    def _check_sources(self) -> None:
        used = {name for term in self.terms for name in term.source_names}
        for name, source in self.sources.items():
            if name == JOINT_STATES or not (name.isidentifier() and name.isascii()):
                problem = f"rename it, with letters, digits and _ only, and not to {JOINT_STATES}."
                raise SettingError(f"sources.{name}", problem)
            if name not in used and not source.axes:
                raise SettingError(f"sources.{name}", "no term reads it. Use it or remove it.")
        if self.reference:
            schema.require_known(
                self.reference.sources, self.sources, "reference.sources", "source"
            )
            schema.require_known(self.reference.inputs, self.inputs, "reference.inputs", "input")

    def _check_term(self, term: Term) -> None:
        if isinstance(term, ActionTerm):
            term.bind(self.action_labels)
        labels = term.labels(self.joints)
        schema.spread(term.scale, len(labels), "scale")
        schema.spread(term.offset, len(labels), "offset")
        schema.require_known(term.source_names, self.sources, "source", "source")
        for name in term.source_names:
            if term.source_types and (found := self.sources[name].type) not in term.source_types:
                wanted = " or ".join(term.source_types)
                raise SettingError("source", f"is of type {found}. Use one of type {wanted}.")
        if isinstance(term, Prefix) and term.rows > self.action.horizon:
            raise SettingError("rows", "is more than a chunk has. Give at most action.horizon.")
        if isinstance(term, JointPosition) and term.relative_to == "last_target":
            schema.require_known(labels, self.joints, "joints", "commanded joint")


@contextmanager
def _below(key: str) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise SettingError(f"{key}.{error.key}", str(error)) from None


def load_contract(file: Path) -> Contract:
    values = read_mapping(file)
    schema.require_format(values, FORMAT_VERSION, file)
    return schema.validate(Contract, values, file)
