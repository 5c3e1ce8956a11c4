"""Where a contract's reference vectors are: a recorded run that the bridge must reproduce."""

from typing import Annotated

from pydantic import Field

from sim2real_bridge.contract.schema import Flag, Section, expecting

Columns = Annotated[
    str,
    Field(pattern=r"^(\w+(\[\d+:\d+\])?)?$"),
    expecting("the name of an array, or some of its columns, as in command[0:3]"),
]


class RecordedSource(Section):
    """One source in the recording, in SI units. Give the parts that its terms use."""

    frame: str = Field("", description="The frame of the values.")
    position: Columns = Field("", description="x, y, z.")
    quaternion_wxyz: Columns = Field("", description="The orientation, w first.")
    quaternion_xyzw: Columns = Field("", description="The orientation, w last.")
    linear: Columns = Field("", description="Linear velocity.")
    angular: Columns = Field("", description="Angular velocity.")
    planar: Columns = Field("", description="A twist as vx, vy and yaw rate.")
    acceleration: Columns = Field("", description="What the accelerometer reads.")
    force: Columns = Field("", description="Force.")
    torque: Columns = Field("", description="Torque.")
    values: Columns = Field("", description="An array, a text, RGB images, depths [m] or points.")


class Reference(Section):
    """Arrays in an .npz file, one row for each tick from a reset: `name` or `name[from:to]`."""

    file: str = Field(description="The .npz file, as a path from this file's folder.")
    time: Columns = Field("", description="The time of each tick [s], to check `rate_hz` by.")
    joint_names: Columns = Field("joint_names", description="The order of its joint columns.")
    joint_position: Columns = Field("joint_pos", description="[rad or m]")
    joint_velocity: Columns = Field("", description="[rad/s or m/s]")
    joint_effort: Columns = Field("", description="[Nm or N]")
    sources: dict[str, RecordedSource] = Field({}, description="By source name.")
    inputs: dict[str, Columns] = Field({}, description="Expected tensors, by input name.")
    action: Columns = Field("action", description="The model's expected output.")
    sampled: Flag = Field(
        False,
        description="True for a model that draws its actions at random, as diffusion does. The "
        "recorded actions then stand in for it, and only the inputs and targets are compared.",
    )
    target: Columns = Field("", description="Expected joint targets [rad or m].")
    tolerance: float = Field(1e-4, gt=0, le=1, description="Largest difference that passes.")
