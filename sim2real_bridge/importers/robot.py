"""A robot's parameter file, from its URDF and its ros2_control or MoveIt files."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from pydantic import Field

from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.foreign import Foreign, read_yaml
from sim2real_bridge.contract.limits import UNUSED, settle_limits
from sim2real_bridge.contract.parameters import JointLimit, Parameters
from sim2real_bridge.contract.schema import require_known, validate
from sim2real_bridge.contract.urdf import Urdf, load_urdf
from sim2real_bridge.importers.draft import Draft, Name, Positive

CONTROLLER_TYPE = "JointTrajectoryController"
# By our name: the switch in those files, and their keys. Braking is held to the same limit.
KEYS = {
    "min_position": ("has_position_limits", "min_position"),
    "max_position": ("has_position_limits", "max_position"),
    "velocity": ("has_velocity_limits", "max_velocity"),
    "acceleration": ("has_acceleration_limits", "max_acceleration"),
    "deceleration": ("has_deceleration_limits", "max_deceleration"),
    "jerk": ("has_jerk_limits", "max_jerk"),
    "effort": ("has_effort_limits", "max_effort"),
}
SOFT_ENDS = {"min_position": "lower", "max_position": "upper"}
OTHER_KEYS = (
    *("has_soft_limits", "soft_lower_limit", "soft_upper_limit", "k_position", "k_velocity"),
    *("angle_wraparound", "min_velocity", "min_acceleration", "min_jerk"),
)
Limit = tuple[str, str, float]  # joint, kind, value


class _Limits(Foreign):
    joint_limits: dict[str, dict[str, bool | float | None]]


class _Controller(Foreign):
    joints: list[str] = Field([])


def read(file: Path, limit_files: Sequence[Path], draft: Draft) -> None:
    urdf = load_urdf(file)
    drive = draft.given("robot.drive", Literal["stiff", "compliant"]) or "stiff"
    documents = {path: read_yaml(path) for path in limit_files}
    robot = ElementTree.fromstring(urdf.xml)
    found = list(_in_urdf(robot, urdf))
    for path, document in documents.items():
        if not (own := list(_in_yaml(path, document, urdf))) and not _controllers(document):
            problem = "has no joint_limits that are switched on, and no trajectory controller."
            raise FileError(path, "", f"{problem} Is it the right file?")
        found += own
    controller, joints = _controller(documents, draft)
    require_known(joints, urdf.joints, "joints", f"moving joint in {file}:")
    followers = {j.get("name") for j in robot.findall("joint") if j.find("mimic") is not None}
    limits = {
        j: dict(urdf.joints[j].limits)
        for j in joints or urdf.joints
        if joints or j not in followers
    }
    if not limits:
        raise FileError(file, "", "has no moving joint. Is it the right file?")
    # A stiff arm with an effort limit is not armed unless its driver reports torques.
    unused = UNUSED[drive] or ("effort",) * (draft.given("effort", Positive) is None)
    for joint, kind, value in found:
        if joint in limits and kind not in unused:
            _tighten(limits[joint], kind, value)
    for kind in (kind for kind in JointLimit.model_fields if kind not in unused):
        lacking = [joint for joint, own in limits.items() if kind not in own]
        question = f"From the data sheet, in SI units, for {', '.join(lacking)}."
        wanted = float if kind.endswith("position") else Positive
        answer = draft.ask(kind, question, wanted) if lacking else draft.given(kind, wanted)
        for joint in limits if answer is not None else ():
            _tighten(limits[joint], kind, answer)
    draft.values["policy"] = "policy.yaml"
    draft.values["robot"] = {"urdf": draft.path(file), "drive": drive, "controller": controller}
    # What the URDF says itself is read from there each time.
    draft.values["limits"] = {
        joint: {k: float(v) for k, v in own.items() if v != urdf.joints[joint].limits.get(k)}
        for joint, own in limits.items()
    }
    if not draft.missing:
        settle_limits(
            list(limits),
            validate(Parameters, {"limits": draft.values["limits"]}, file).limits,
            urdf,
            drive,
        )
    draft.notes.append(
        "These are the robot's full limits. Start lower, and add each source's topic."
    )


def _tighten(limits: dict[str, float], kind: str, value: float) -> None:
    limits[kind] = (max if kind == "min_position" else min)(value, limits.get(kind, value))


def _in_urdf(robot: ElementTree.Element, urdf: Urdf) -> Iterator[Limit]:
    """What `load_urdf` leaves out: efforts, soft limits and the bounds of ros2_control."""
    places = [
        ("joint", "limit", "effort", "effort"),
        ("joint", "safety_controller", "soft_lower_limit", "min_position"),
        ("joint", "safety_controller", "soft_upper_limit", "max_position"),
        (
            "ros2_control/joint",
            "command_interface[@name='position']/param[@name='min']",
            "",
            "min_position",
        ),
        (
            "ros2_control/joint",
            "command_interface[@name='position']/param[@name='max']",
            "",
            "max_position",
        ),
        (
            "ros2_control/joint",
            "command_interface[@name='velocity']/param[@name='max']",
            "",
            "velocity",
        ),
    ]
    for parent, child, attribute, kind in places:
        for joint in robot.findall(parent):
            name, element = joint.get("name", ""), joint.find(child)
            text = (
                None if element is None else element.get(attribute) if attribute else element.text
            )
            try:
                value = float(text or "inf")
            except ValueError:
                problem = f"found '{text}'. Write a number, such as 1.5."
                raise FileError(urdf.file, f"joint {name}, {kind}", problem) from None
            if math.isfinite(value) and (value > 0 or kind.endswith("position")):
                yield name, kind, value


def _in_yaml(file: Path, document: dict[str, Any], urdf: Urdf) -> Iterator[Limit]:
    for section in _mappings(document):
        if "joint_limits" not in section:
            continue
        joints = validate(_Limits, section, file).joint_limits
        for joint, given in joints.items():
            if joint not in urdf.joints:
                problem = f"is no moving joint in {urdf.file}. Use the same names, with any prefix."
                raise FileError(file, f"joint_limits.{joint}", problem)
            # A limit under a misspelt key must not be lost without a word.
            known = [*(key for pair in KEYS.values() for key in pair), *OTHER_KEYS]
            for key in given.keys() - known:
                raise FileError(file, f"{joint}.{key}", f"unknown key. {suggest(key, known)}")
            soft = [(k, ("has_soft_limits", f"soft_{end}_limit")) for k, end in SOFT_ENDS.items()]
            for kind, (switch, key) in [*KEYS.items(), *soft]:
                if given.get(switch) is False or (value := given.get(key)) is None:
                    continue
                if isinstance(value, bool) or math.isnan(value):
                    raise FileError(file, f"{joint}.{key}", f"found {value}. Write a number.")
                is_position = kind.endswith("position")
                if kind == "deceleration":
                    # By itself it says nothing of speeding up.
                    if given.get("has_acceleration_limits") is False or not given.get(
                        "max_acceleration"
                    ):
                        continue
                    kind = "acceleration"
                if value or is_position:
                    yield joint, kind, value if is_position else abs(value)


def _mappings(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """At any depth, since a node's parameters may stand under its namespace."""
    yield document
    for key, value in document.items():
        if isinstance(value, dict) and key != "joint_limits":
            yield from _mappings(value)


def _controllers(document: dict[str, Any]) -> list[str]:
    return [
        str(name).strip("/")
        for section in _mappings(document)
        for name, value in section.items()
        if isinstance(value, dict) and str(value.get("type")).endswith(CONTROLLER_TYPE)
    ]


def _controller(
    documents: dict[Path, dict[str, Any]], draft: Draft
) -> tuple[str | None, list[str]]:
    """Its name and its joints, where the files have them."""
    names = list(
        dict.fromkeys(n for document in documents.values() for n in _controllers(document))
    )
    name = draft.given("robot.controller", Name) or (names[0] if len(names) == 1 else None)
    if names and not name:
        draft.lack("robot.controller", f"The controller to command: {', '.join(names)}.")
    for file, document in documents.items():
        for section in _mappings(document):
            own = section.get(name or "") or section.get(f"/{name}")
            if isinstance(own, dict) and isinstance(own.get("ros__parameters"), dict):
                return name, validate(_Controller, own["ros__parameters"], file).joints
    return name, []
