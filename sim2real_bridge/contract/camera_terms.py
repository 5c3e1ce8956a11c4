"""Terms for images, depth images and point clouds."""

import math
from typing import Annotated, Literal

from pydantic import Field

from sim2real_bridge.contract.base_term import FramedTerm, SourceTerm
from sim2real_bridge.contract.schema import (
    Count,
    Vector3,
)
from sim2real_bridge.contract.units import LengthUnit

Pixels = Annotated[Count, Field(ge=0, le=4096)]


class PictureTerm(SourceTerm):
    stands_alone = True
    source_types = ("image",)

    width: Pixels = Field(ge=1, description="Columns that the model takes.")
    height: Pixels = Field(ge=1, description="Rows that the model takes.")
    crop: Annotated[list[Pixels], Field(min_length=4, max_length=4)] | None = Field(
        None, description="Left, top, width and height in the camera's pixels, before resizing."
    )
    resize: Literal["none", "stretch", "pad_center", "pad_top_left", "crop_center"] = Field(
        description="none (the size must match), stretch, pad_center or pad_top_left (with "
        "black), or crop_center."
    )
    interpolation: Literal["bilinear", "area", "nearest"] = Field(
        "bilinear", description="As in training. area is the nearest to antialiased resizing."
    )
    layout: Literal["HWC", "CHW"] = Field(description="HWC, or CHW for channels first.")

    def shape(self, joints: list[str]) -> tuple[int, ...]:
        size, channels = (self.height, self.width), len(self.labels(joints))
        return (channels, *size) if self.layout == "CHW" else (*size, channels)


class Image(PictureTerm):
    """A colour or grey picture, from a raw or compressed image."""

    term: Literal["image"]
    color: Literal["rgb", "bgr", "mono"] = Field("rgb", description="The channels of the model.")
    dtype: Literal["uint8", "float32"] = Field(description="uint8 (0 to 255) or float32 (0 to 1).")

    def labels(self, joints: list[str]) -> list[str]:
        return ["grey"] if self.color == "mono" else list(self.color)


class Depth(PictureTerm):
    """Distances along the optical axis. Too near and too far become the ends of `clip`."""

    term: Literal["depth"]
    unit: LengthUnit = Field("m", description="The unit that the policy wants.")
    invalid: float = Field(description="What the model gets for a pixel without a measurement.")

    def labels(self, joints: list[str]) -> list[str]:
        return ["depth"]


class Points(FramedTerm):
    """A point cloud, as `count` rows of x, y, z, taken at even steps from its valid points."""

    stands_alone = True
    source_types = ("point_cloud",)

    term: Literal["points"]
    count: Count = Field(ge=1, le=1_000_000, description="Points are repeated if there are fewer.")
    box_min: Vector3 = Field([-math.inf] * 3, description="Lowest corner to keep, in `frame` [m].")
    box_max: Vector3 = Field([math.inf] * 3, description="Highest corner to keep [m].")
    unit: LengthUnit = Field("m", description="The unit that the policy wants.")

    def shape(self, joints: list[str]) -> tuple[int, ...]:
        return (self.count, 3)
