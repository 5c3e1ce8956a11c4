"""Where each joint's command goes."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, model_validator

from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.schema import Section, SettingError, require_known

OutputType = Literal[
    "joint_trajectory",
    "forward_position",
    "joint_state",
    "position_topic",
    "gripper_action",
    "parallel_gripper_action",
    "pose",
]
GRIPPER_TYPES = ("gripper_action", "parallel_gripper_action")
# For each type: its topic, its rate [Hz], the keys that it needs, and those that it also takes.
_TYPES: dict[OutputType, tuple[str, float, tuple[str, ...], tuple[str, ...]]] = {
    "joint_trajectory": ("{}/joint_trajectory", 0, (), ()),
    "forward_position": ("{}/commands", 250, (), ("rate_hz",)),
    "joint_state": ("joint_command", 100, (), ("rate_hz",)),
    "position_topic": ("{}/command", 100, (), ("rate_hz",)),
    "gripper_action": ("{}/gripper_cmd", 20, ("max_effort",), ("rate_hz",)),
    "parallel_gripper_action": ("{}/gripper_cmd", 20, ("max_effort",), ("rate_hz",)),
    "pose": (
        "{}/target_frame",
        100,
        ("frame", "link", "max_offset_m", "max_offset_rad"),
        ("rate_hz",),
    ),
}
_OPTIONAL_KEYS = {key for _, _, needed, taken in _TYPES.values() for key in needed + taken}


class Output(Section):
    """One controller or topic, and the joints that it moves."""

    type: OutputType = Field(description="What the controller takes.")
    joints: list[str] = Field([], description="Unset, all that no other output names.")
    controller: str = Field("", description="The controller's node. Unset, this output's name.")
    topic: str = Field("", description="Unset, the usual topic or action of that controller.")
    rate_hz: float | None = Field(
        None,
        ge=5,
        le=1000,
        description="Messages a second. Unset, 250 for a forward controller, 20 for a gripper, "
        "and 100 for the others.",
    )
    max_effort: float | None = Field(None, gt=0, le=1e6, description="A gripper's force [N or Nm].")
    frame: str | None = Field(None, description="For a pose: the URDF link that it is given in.")
    link: str | None = Field(None, description="For a pose: the link that the controller moves.")
    max_offset_m: float | None = Field(
        None,
        ge=0.001,
        le=1,
        description="For a pose: how far the target may lead the measured pose [m]. Times the "
        "controller's stiffness, this is the force that the policy can ask for.",
    )
    max_offset_rad: float | None = Field(
        None, ge=0.01, le=1.5, description="The same, turned [rad]."
    )

    @model_validator(mode="after")
    def _fits_its_type(self) -> "Output":
        _, _, needed, taken = _TYPES[self.type]
        for key in sorted(_OPTIONAL_KEYS):
            if key in needed and getattr(self, key) is None:
                raise SettingError(key, f"missing, and a {self.type} output needs it. Set it.")
            if key not in needed + taken and getattr(self, key) is not None:
                raise SettingError(key, f"a {self.type} output has no such key. Remove it.")
        return self


@dataclass(frozen=True)
class Sink:
    """An output with its defaults filled in."""

    name: str
    settings: Output
    joints: list[str]
    columns: list[int]  # of those joints, in the contract's order

    @property
    def type(self) -> OutputType:
        return self.settings.type

    @property
    def controller(self) -> str:
        return self.settings.controller or self.name

    @property
    def topic(self) -> str:
        return self.settings.topic or _TYPES[self.type][0].format(self.controller)

    @property
    def manager_service(self) -> str:
        """Controllers run in their manager's namespace."""
        return "".join(self.controller.rpartition("/")[:2]) + "controller_manager/list_controllers"

    @property
    def is_sampled(self) -> bool:
        """It gets one point at a time, where a trajectory controller gets the whole brake."""
        return self.type != "joint_trajectory"

    @property
    def period_ns(self) -> int:
        return to_ns(1 / (self.settings.rate_hz or _TYPES[self.type][1]))


def settle_outputs(joints: list[str], given: dict[str, Output]) -> list[Sink]:
    """Each joint must go to exactly one output."""
    named = {joint for output in given.values() for joint in output.joints}
    owners: dict[str, str] = {}
    sinks: list[Sink] = []
    for name, output in given.items():
        key = f"outputs.{name}.joints"
        require_known(output.joints, joints, key, "joint")
        own = output.joints or [joint for joint in joints if joint not in named]
        for joint in own:
            if joint in owners:
                problem = f"'{joint}' already goes to '{owners[joint]}'. Name each joint once."
                raise SettingError(key, problem)
            owners[joint] = name
        if not own:
            raise SettingError(key, "no joint is left for this output. Remove it.")
        if output.type in (*GRIPPER_TYPES, "position_topic") and len(own) > 1:
            raise SettingError(key, f"a {output.type} moves one joint, not {own}. Name it.")
        sink = Sink(name, output, own, [joints.index(joint) for joint in own])
        if twin := next((other for other in sinks if other.topic == sink.topic), None):
            problem = (
                f"'{twin.name}' uses '{sink.topic}' too. Merge the two, or give another topic."
            )
            raise SettingError(f"outputs.{name}.topic", problem)
        sinks.append(sink)
    if left := [joint for joint in joints if joint not in owners]:
        raise SettingError("outputs", f"none takes {', '.join(left)}. Add an output for them.")
    return sinks
