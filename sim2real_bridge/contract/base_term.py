"""What every term of an observation has."""

from typing import ClassVar, Literal

from pydantic import Field, model_validator

from sim2real_bridge.contract.schema import (
    Count,
    Numbers,
    Range,
    Section,
    SettingError,
)
from sim2real_bridge.contract.sources import SourceType

XYZ = ["x", "y", "z"]
FRAME = "The tf frame that the policy wants it in."


class History(Section):
    """Past values of a term, one policy period apart."""

    length: Count = Field(ge=2, le=1000, description="Values in all, the newest included.")
    order: Literal["oldest_first", "newest_first"] = Field(
        description="oldest_first, as in Isaac Lab, or newest_first."
    )
    fill: Literal["repeat_first", "zeros"] = Field(
        description="What stands for the time before arming: repeat_first or zeros."
    )


class BaseTerm(Section):
    """Every term is read and converted to its unit. Then come offset, clip, scale and history."""

    stands_alone: ClassVar[bool] = False  # it keeps its shape, so it needs an input to itself
    source_types: ClassVar[tuple[SourceType, ...]] = ()

    offset: Numbers = Field(0.0, description="Subtracted first: one for all elements, or one each.")
    scale: Numbers = Field(1.0, description="A factor: one for all elements, or one each.")
    clip: Range | None = Field(None, description="Lowest and highest value.")
    order: Literal["clip_then_scale", "scale_then_clip"] | None = Field(
        None, description="Needed when both are given. Isaac Lab clips first."
    )
    history: History | None = Field(None, description="Keep past values too.")

    @model_validator(mode="after")
    def _order_is_declared(self) -> "BaseTerm":
        if self.clip and self.clip[0] > self.clip[1]:
            raise SettingError("clip", "is reversed. Put the lower bound first.")
        if self.clip and self.scale != 1.0 and self.order is None:
            raise SettingError("order", "missing. Write clip_then_scale or scale_then_clip.")
        return self

    @property
    def length(self) -> int:
        return self.history.length if self.history else 1

    @property
    def source_names(self) -> list[str]:
        return [source] if (source := getattr(self, "source", "")) else []

    def labels(self, joints: list[str]) -> list[str]:
        """A name for each element, or for each channel of a term that stands alone."""
        return XYZ

    def shape(self, joints: list[str]) -> tuple[int, ...]:
        return (len(self.labels(joints)),)


class SourceTerm(BaseTerm):
    source: str = Field(description="The name of an entry under `sources`.")


class FramedTerm(SourceTerm):
    frame: str = Field(description=FRAME)
