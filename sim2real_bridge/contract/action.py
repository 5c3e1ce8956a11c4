"""What a model's output means."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from sim2real_bridge.contract.base_term import XYZ
from sim2real_bridge.contract.normalization import Normalization, NormalizationSetting, Statistics
from sim2real_bridge.contract.schema import (
    Count,
    Numbers,
    PerJoint,
    Section,
    SettingError,
    Vector3,
    expecting,
)
from sim2real_bridge.contract.terms import ROTATION_LABELS, RotationEncoding
from sim2real_bridge.contract.units import LengthUnit, refuse_raw_drive

MAX_CHUNK_ROWS = 1000

ActionMode = Literal["absolute", "offset_from_default", "relative_to_observed", "incremental"]


class Tool(Section):
    """One pose in each row: x, y, z, then the rotation, then the gripper."""

    link: str = Field(description="The URDF link that the policy moves.")
    frame: str = Field(description="The URDF link that its pose is given in.")
    rotation: RotationEncoding | None = Field(
        None, description="How the orientation is written. Unset, the row has none."
    )
    rpy: Vector3 | None = Field(
        None, description="Without `rotation`: the orientation to keep [rad]. Unset, it is free."
    )
    unit: LengthUnit = Field("m", description="The unit of the position.")
    delta_axes: Literal["frame", "tool"] | None = Field(
        None,
        description="Needed for a change of pose: whose axes it is in.",
    )
    gripper: str = Field("", description="The joint whose column follows this pose.")

    @property
    def labels(self) -> list[str]:
        """Of the pose's columns."""
        parts = XYZ + (ROTATION_LABELS[self.rotation] if self.rotation else [])
        return [f"{self.link}.{part}" for part in parts]


class Action(Section):
    """target = anchor + scale * restore(clip(output)), in `joint_units`, for each row and joint."""

    output: Annotated[
        str | Annotated[list[str], Field(min_length=1)], expecting("a name, or a list of names")
    ] = Field(
        description="The name of the model's output. Several are joined side by side, in this "
        "order. A model that returns one bare array ignores it."
    )
    quantity: Annotated[
        Literal["position", "velocity", "pose"], BeforeValidator(refuse_raw_drive)
    ] = Field(
        "position",
        description="Joint positions, joint velocities, or the poses of `tools`. Grippers always "
        "take a position. Torque, voltage and PWM are refused.",
    )
    tools: list[Tool] = Field([], max_length=8, description="For poses: each tool, in row order.")
    mode: Annotated[
        ActionMode | dict[str, ActionMode],
        expecting(f"one of {', '.join(get_args(ActionMode))}, or 'joint: mode' pairs"),
        BeforeValidator(refuse_raw_drive),
    ] = Field(
        description="The anchor, for all or by the name of a joint or a tool's link: absolute "
        "(zero), offset_from_default, relative_to_observed (the same for every row) or "
        "incremental (the previous target, row after row)."
    )
    horizon: Count = Field(
        1, ge=1, le=MAX_CHUNK_ROWS, description="Rows in each output; 1 for a single-step policy."
    )
    scale: PerJoint = Field(1.0, description="A factor on the output, or one for each column.")
    clip: Annotated[list[Numbers], Field(min_length=2, max_length=2)] | None = Field(
        None,
        description="Lowest and highest output, before scaling. Each is one number, or a list with "
        "one for each column.",
    )
    grippers: list[str] = Field(
        [],
        description="Joints that switch rather than glide. They are never blended or anticipated.",
    )
    min_target: PerJoint | None = Field(None, description="If training clipped targets [rad or m].")
    max_target: PerJoint | None = Field(None, description="If training clipped targets [rad or m].")
    normalization: NormalizationSetting = Field(
        Normalization(method="none"), description="The formula to undo on the output."
    )
    statistics: Statistics = Field(Statistics(), description="Of one row.")

    @model_validator(mode="after")
    def _is_consistent(self) -> "Action":
        if (self.quantity == "pose") != bool(self.tools):
            raise SettingError("tools", "give them for the quantity pose, and for no other.")
        if self.quantity == "velocity" and self.horizon == MAX_CHUNK_ROWS:
            raise SettingError("horizon", f"velocities allow {MAX_CHUNK_ROWS - 1} rows. Use fewer.")
        for index, tool in enumerate(self.tools):
            if tool.rotation and tool.rpy:
                raise SettingError(f"tools[{index}].rpy", "the row has a rotation. Remove one.")
        return self

    @property
    def outputs(self) -> list[str]:
        return [self.output] if isinstance(self.output, str) else self.output

    def mode_of(self, name: str) -> ActionMode:
        return self.mode if isinstance(self.mode, str) else self.mode[name]
