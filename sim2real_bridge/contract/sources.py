"""The sensors and commands that a policy listens to."""

from typing import Literal

from pydantic import Field, model_validator

from sim2real_bridge.contract.schema import Flag, Section, SettingError, Vector3

JOINT_STATES = "joint_states"

Axes = Literal["optical", "body", "opengl"]
SourceType = Literal["point", "pose"]


class Mount(Section):
    """Where a sensor sits and looks, whatever axes its data use."""

    parent: str = Field("base_link", description="The link that the sensor is fixed to.")
    rpy: Vector3 = Field(
        [0.0, 0.0, 0.0],
        description="Roll, pitch and yaw [rad] from level and facing the parent's +X. "
        "A positive pitch looks down.",
    )
    tolerance_rad: float = Field(
        0.2, gt=0, le=0.7, description="How far the real orientation may differ [rad]."
    )


class Source(Section):
    """One stream of readings. The robot's parameter file says which topic carries it."""

    type: SourceType = Field(description="What the source carries.")
    command: Flag = Field(
        False, description="True for a goal, which stays valid until replaced; false for a sensor."
    )
    axes: Axes | None = Field(
        None,
        description="The axes that the sensor's frame must have: optical (Z forward, X right, "
        "Y down), body (X forward, Y left, Z up) or opengl (-Z forward, X right, Y up).",
    )
    mount: Mount = Field(Mount(), description="What `axes` is checked against.")

    @model_validator(mode="after")
    def _mount_needs_axes(self) -> "Source":
        if "mount" in self.model_fields_set and self.axes is None:
            raise SettingError("axes", "missing, so the mount cannot be checked. Add it.")
        return self
