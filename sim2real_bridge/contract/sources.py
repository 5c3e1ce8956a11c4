"""The sensors and commands that a policy listens to."""

from typing import Literal

from pydantic import Field, model_validator

from sim2real_bridge.contract.schema import Count, Flag, Section, SettingError, Vector3

JOINT_STATES = "joint_states"
MAX_PIXELS = 4096 * 4096
MAX_POINTS = 4_000_000
MAX_TEXT_CHARACTERS = 4096
MAX_ARRAY_VALUES = 100_000

Axes = Literal["optical", "body", "opengl"]
SourceType = Literal[
    "point",
    "pose",
    "imu",
    "odometry",
    "twist",
    "wrench",
    "array",
    "text",
    "image",
    "point_cloud",
    "message",
]
CAMERA_TYPES = ("image", "point_cloud")


class Mount(Section):
    """Where a sensor sat in training and where it looked, whatever axes its data use."""

    parent: str = Field("base_link", description="The link it is fixed to, which may be moving.")
    rpy: Vector3 = Field(
        [0.0, 0.0, 0.0],
        description="Roll, pitch and yaw [rad] from level and facing the parent's +X. "
        "A positive pitch looks down.",
    )
    xyz: Vector3 | None = Field(None, description="Its position [m]; unset, it is not checked.")
    tolerance_rad: float = Field(
        0.1, gt=0, le=0.7, description="How far the real orientation may differ [rad]."
    )
    tolerance_m: float = Field(0.03, gt=0, le=10, description="How far the position may [m].")


class Intrinsics(Section):
    """The camera in training [pixels]. Another resolution with the same view passes."""

    width: Count = Field(ge=1, le=16384, description="Columns.")
    height: Count = Field(ge=1, le=16384, description="Rows.")
    fx: float = Field(gt=0, description="Focal length along a row.")
    fy: float = Field(gt=0, description="Focal length along a column.")
    cx: float = Field(description="Column of the principal point.")
    cy: float = Field(description="Row of the principal point.")
    tolerance: float = Field(
        0.05, gt=0, le=1, description="As a share of the focal length, or of the image's size."
    )


class Source(Section):
    """One stream of readings. The robot's parameter file says which topic carries it."""

    type: SourceType = Field(description="What the source carries.")
    command: Flag = Field(
        False, description="True for a goal, which stays valid until replaced; false for a sensor."
    )
    default: list[float] | str | None = Field(
        None, description="For an array or text command: its value until one is published."
    )
    rate_hz: float | None = Field(
        None, gt=0, le=10_000, description="Its rate in training. Under half of it is a fault."
    )
    axes: Axes | None = Field(
        None,
        description="The axes that the sensor's frame must have: optical (Z forward, X right, "
        "Y down), body (X forward, Y left, Z up) or opengl (-Z forward, X right, Y up).",
    )
    mount: Mount = Field(Mount(), description="What `axes` is checked against.")
    intrinsics: Intrinsics | None = Field(None, description="Checked against CameraInfo.")
    message_type: str = Field(
        "", description="For the type message, which only a python term reads: package/msg/Name."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> "Source":
        if "mount" in self.model_fields_set and self.axes is None:
            raise SettingError("axes", "missing, so the mount cannot be checked. Add it.")
        if self.intrinsics and self.type != "image":
            raise SettingError("intrinsics", "only an image has them. Remove them.")
        if (self.type == "message") != (self.message_type.count("/") == 2):
            problem = "give it as package/msg/Name for the type message, and for no other."
            raise SettingError("message_type", problem)
        wanted = {"array": list, "text": str}.get(self.type) if self.command else None
        if self.default is not None and type(self.default) is not wanted:
            problem = "give a list for an array command or a string for a text command only."
            raise SettingError("default", problem)
        return self
