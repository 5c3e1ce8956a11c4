"""The terms that an observation is made of."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, model_validator

from sim2real_bridge.contract.schema import Numbers, Range, Section, SettingError
from sim2real_bridge.contract.sources import SourceType

RotationEncoding = Literal["quaternion_wxyz", "quaternion_xyzw"]
ROTATION_SIZES: dict[RotationEncoding, int] = {"quaternion_wxyz": 4, "quaternion_xyzw": 4}
LengthUnit = Literal["m", "cm", "mm"]


class BaseTerm(Section):
    """Every term is read, converted to its unit, then clipped and scaled."""

    scale: Numbers = Field(1.0, description="A factor: one for all elements, or one each.")
    clip: Range | None = Field(None, description="Lowest and highest value.")
    order: Literal["clip_then_scale", "scale_then_clip"] | None = Field(
        None, description="Needed when both are given. Isaac Lab clips first."
    )

    @model_validator(mode="after")
    def _order_is_declared(self) -> "BaseTerm":
        if self.clip and self.clip[0] > self.clip[1]:
            raise SettingError("clip", "is reversed. Put the lower bound first.")
        if self.clip and self.scale != 1.0 and self.order is None:
            raise SettingError("order", "missing. Write clip_then_scale or scale_then_clip.")
        return self

    def size(self, joint_count: int) -> int:
        return joint_count


class SourceTerm(BaseTerm):
    source_types: ClassVar[tuple[SourceType, ...]]

    source: str = Field(description="The name of an entry under `sources`.")


class JointPosition(BaseTerm):
    """Each joint's position."""

    term: Literal["joint_position"]
    relative_to: Literal["zero", "default"] = Field("zero", description="What is subtracted.")


class JointVelocity(BaseTerm):
    """Each joint's velocity."""

    term: Literal["joint_velocity"]


class LastAction(BaseTerm):
    """The model's previous output, before any scaling or limit. Zeros after arming."""

    term: Literal["last_action"]


class Point(SourceTerm):
    """A position: x, y, z."""

    source_types = ("point", "pose")

    term: Literal["point"]
    frame: str = Field(description="The tf frame that the policy wants it in.")
    unit: LengthUnit = Field("m", description="The unit that the policy wants.")

    def size(self, joint_count: int) -> int:
        return 3


class Pose(SourceTerm):
    """A position, then an orientation."""

    source_types = ("pose",)

    term: Literal["pose"]
    frame: str = Field(description="The tf frame that the policy wants it in.")
    rotation: RotationEncoding = Field(description="How the orientation is written.")
    unit: LengthUnit = Field("m", description="The unit of the position.")

    def size(self, joint_count: int) -> int:
        return 3 + ROTATION_SIZES[self.rotation]


Term = Annotated[
    JointPosition | JointVelocity | LastAction | Point | Pose, Field(discriminator="term")
]
