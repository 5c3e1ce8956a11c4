"""The terms that an observation is made of."""

from typing import Annotated, Literal

from pydantic import Field, PrivateAttr, model_validator

from sim2real_bridge.contract.base_term import FRAME, XYZ, BaseTerm, FramedTerm, SourceTerm
from sim2real_bridge.contract.camera_terms import Depth, Image, Points
from sim2real_bridge.contract.schema import (
    Count,
    Flag,
    SettingError,
    expecting,
)
from sim2real_bridge.contract.sources import MAX_ARRAY_VALUES
from sim2real_bridge.contract.units import LengthUnit

RotationEncoding = Literal[
    "quaternion_wxyz",
    "quaternion_xyzw",
    "rotation_vector",
    "roll_pitch_yaw",
    "matrix",
    "first_two_rows",
    "first_two_columns",
]
ROTATION_LABELS: dict[RotationEncoding, list[str]] = {
    "quaternion_wxyz": ["qw", "qx", "qy", "qz"],
    "quaternion_xyzw": ["qx", "qy", "qz", "qw"],
    "rotation_vector": ["rx", "ry", "rz"],
    "roll_pitch_yaw": ["roll", "pitch", "yaw"],
    "matrix": [f"r{row}{column}" for row in "123" for column in "123"],
    "first_two_rows": [f"r{row}{column}" for row in "12" for column in "123"],
    "first_two_columns": [f"r{row}{column}" for column in "12" for row in "123"],
}
TwistComponent = Literal["linear_x", "linear_y", "linear_z", "angular_x", "angular_y", "angular_z"]


class JointTerm(BaseTerm):
    joints: list[str] | None = Field(
        None,
        min_length=1,
        description="Unset, the contract's joints. It may name joints that are only observed.",
    )

    def labels(self, joints: list[str]) -> list[str]:
        return self.joints or joints


class JointPosition(JointTerm):
    """Each joint's position, in `joint_units`."""

    term: Literal["joint_position"]
    relative_to: Literal["zero", "default", "last_target"] = Field(
        "zero", description="What is subtracted."
    )


class JointVelocity(JointTerm):
    """Each joint's velocity, in `joint_units` a second."""

    term: Literal["joint_velocity"]


class JointEffort(JointTerm):
    """Each joint's torque [Nm] or force [N]."""

    term: Literal["joint_effort"]


class ActionTerm(BaseTerm):
    """It has the columns of the model's output, which only the whole contract knows."""

    _columns: list[str] = PrivateAttr([])

    def bind(self, columns: list[str]) -> None:
        self._columns = columns


class LastAction(ActionTerm):
    """The first row of the model's previous output. Zeros after arming."""

    term: Literal["last_action"]
    stage: Literal["raw", "clipped"] = Field(
        "raw", description="raw, as in Isaac Lab, or clipped by `action.clip`."
    )

    def labels(self, joints: list[str]) -> list[str]:
        return self._columns


class LastTarget(BaseTerm):
    """The previous joint target, in `joint_units`. The starting position after arming."""

    term: Literal["last_target"]
    stage: Literal["requested", "sent"] = Field(
        "requested", description="requested by the policy, or sent to the robot after the limits."
    )

    def labels(self, joints: list[str]) -> list[str]:
        return joints


class Prefix(ActionTerm):
    """What is left of the previous chunk, as the model itself would write it now.

    It is padded with its last row. The first `delay` rows will run before the reply can.
    """

    term: Literal["prefix"]
    rows: Count = Field(ge=1, le=1000, description="Rows that the model takes.")

    def labels(self, joints: list[str]) -> list[str]:
        return [f"{column}[{row}]" for row in range(self.rows) for column in self._columns]


class Delay(BaseTerm):
    """How many rows of the reply are expected to be late, by the measured latency."""

    term: Literal["delay"]

    def labels(self, joints: list[str]) -> list[str]:
        return ["rows"]


class AngularVelocity(FramedTerm):
    """A rate of turn."""

    source_types = ("imu", "odometry", "twist")

    term: Literal["angular_velocity"]
    unit: Literal["rad/s", "deg/s"] = Field("rad/s", description="The unit that the policy wants.")


class LinearVelocity(FramedTerm):
    """A velocity. Odometry gives it in its child frame, and a twist in its header's."""

    source_types = ("odometry", "twist")

    term: Literal["linear_velocity"]
    at: str = Field(
        "", description="For odometry: a frame on the same rigid body, whose velocity is wanted."
    )
    unit: LengthUnit = Field("m", description="This unit a second.")


class LinearAcceleration(FramedTerm):
    """What the accelerometer reads where it sits, gravity included."""

    source_types = ("imu",)

    term: Literal["linear_acceleration"]
    unit: Literal["m/s^2", "g"] = Field("m/s^2", description="The unit that the policy wants.")


class ProjectedGravity(FramedTerm):
    """The unit vector that points down: 0, 0, -1 when the frame is level."""

    source_types = ("imu", "odometry")

    term: Literal["projected_gravity"]


class RotationTerm(BaseTerm):
    rotation: RotationEncoding = Field(description="How the orientation is written.")
    positive_w: Flag = Field(
        False, description="Flip a quaternion whose w is negative. Otherwise its sign is kept."
    )


class Orientation(FramedTerm, RotationTerm):
    """The orientation of `frame` in the world."""

    source_types = ("imu", "odometry")

    term: Literal["orientation"]

    def labels(self, joints: list[str]) -> list[str]:
        return ROTATION_LABELS[self.rotation]


class LocatedTerm(BaseTerm):
    source: str = Field("", description="The name of an entry under `sources`.")
    link: str = Field("", description="In place of a source: a frame to look up in tf.")
    frame: str = Field(description=FRAME)
    unit: LengthUnit = Field("m", description="The unit of the position.")

    @model_validator(mode="after")
    def _has_one_origin(self) -> "LocatedTerm":
        if bool(self.source) == bool(self.link):
            raise SettingError("source", "give either a source or a link.")
        return self


class Point(LocatedTerm):
    """A position."""

    source_types = ("point", "pose", "odometry")

    term: Literal["point"]


class Pose(LocatedTerm, RotationTerm):
    """A position, then an orientation."""

    source_types = ("pose", "odometry")

    term: Literal["pose"]

    def labels(self, joints: list[str]) -> list[str]:
        return XYZ + ROTATION_LABELS[self.rotation]


class Wrench(FramedTerm):
    """A force [N], then the torque about the frame's origin [Nm]."""

    source_types = ("wrench",)

    term: Literal["wrench"]

    def labels(self, joints: list[str]) -> list[str]:
        return [f"{part}_{axis}" for part in ("force", "torque") for axis in XYZ]


class Twist(SourceTerm):
    """Chosen parts of a velocity command [m/s, rad/s]."""

    source_types = ("twist",)

    term: Literal["twist"]
    components: list[TwistComponent] = Field(min_length=1, description="Which parts, in order.")
    frame: str = Field("", description=f"{FRAME} Unset, it is taken as published.")

    def labels(self, joints: list[str]) -> list[str]:
        return list(self.components)


class SizedTerm(BaseTerm):
    size: Count = Field(ge=1, le=MAX_ARRAY_VALUES, description="How many values it has.")

    def labels(self, joints: list[str]) -> list[str]:
        return [str(index) for index in range(self.size)]


class Values(SourceTerm, SizedTerm):
    """An array of numbers, as published."""

    source_types = ("array",)

    term: Literal["array"]


class Python(SizedTerm):
    """Whatever your own function returns. Loading the contract's model runs that file."""

    term: Literal["python"]
    function: Annotated[str, Field(pattern=r"^.+\.py:\w+$"), expecting("file.py:name")] = Field(
        description="file.py:name, with a path from this file's folder."
    )
    sources: list[str] = Field([], description="The sources that it reads.")

    @property
    def source_names(self) -> list[str]:
        return self.sources


class Phase(BaseTerm):
    """A clock: each function of each shifted phase. It is zero at the first tick after arming."""

    term: Literal["phase"]
    period_s: float = Field(gt=0, le=3600, description="Time for one turn [s].")
    functions: list[Literal["sin", "cos"]] = Field(min_length=1, description="In this order.")
    shifts: list[float] = Field([0.0], min_length=1, description="Shares of a turn, added to it.")

    def labels(self, joints: list[str]) -> list[str]:
        return [f"{function}+{shift:g}" for function in self.functions for shift in self.shifts]


class Age(BaseTerm):
    """How old the observation is when it is made [s]."""

    term: Literal["age"]
    source: str = Field("", description="Whose age. Unset, that of the oldest sensor reading.")

    def labels(self, joints: list[str]) -> list[str]:
        return ["s"]


class Text(SourceTerm):
    """A prompt, for a string input."""

    stands_alone = True
    source_types = ("text",)

    term: Literal["text"]

    def labels(self, joints: list[str]) -> list[str]:
        return ["text"]


Term = Annotated[
    JointPosition
    | JointVelocity
    | JointEffort
    | LastAction
    | LastTarget
    | Prefix
    | Delay
    | AngularVelocity
    | LinearVelocity
    | LinearAcceleration
    | ProjectedGravity
    | Orientation
    | Point
    | Pose
    | Wrench
    | Twist
    | Values
    | Text
    | Phase
    | Age
    | Image
    | Depth
    | Points
    | Python,
    Field(discriminator="term"),
]
