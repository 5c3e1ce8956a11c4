"""What a URDF says about a robot's joints."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import read_bytes

MAX_BYTES = 10_000_000
MOVING_TYPES = ("revolute", "continuous", "prismatic")


@dataclass(frozen=True)
class UrdfJoint:
    type: str
    limits: dict[str, float]  # by the names of our parameters, where the URDF gives them


@dataclass(frozen=True)
class Urdf:
    file: Path
    xml: str
    joints: dict[str, UrdfJoint]  # only those that move
    links: list[str]
    has_shapes: bool  # for collisions


def load_urdf(file: Path) -> Urdf:
    try:
        robot = ElementTree.fromstring(read_bytes(file, MAX_BYTES))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise FileError(file, "", f"is not valid XML ({error}). Correct it there.") from None
    if robot.tag != "robot" or any("xacro" in element.tag for element in robot.iter()):
        raise FileError(file, "", "is not a plain URDF. If it is xacro, expand it with `xacro`.")
    joints = {
        joint.get("name", ""): _read_joint(joint, file)
        for joint in robot.findall("joint")
        if joint.get("type") in MOVING_TYPES
    }
    links = [link.get("name", "") for link in robot.findall("link")]
    return Urdf(
        file,
        ElementTree.tostring(robot, encoding="unicode"),
        joints,
        links,
        robot.find("link/collision") is not None,
    )


def _read_joint(joint: ElementTree.Element, file: Path) -> UrdfJoint:
    limit = joint.find("limit")
    given = {}
    for attribute, text in ({} if limit is None else limit.attrib).items():
        if attribute in ("lower", "upper", "velocity", "effort"):
            try:
                given[attribute] = float(text)
            except ValueError:
                given[attribute] = math.nan
            if math.isnan(given[attribute]):
                key = f"joint {joint.get('name')}, limit {attribute}"
                raise FileError(file, key, f"found '{text}'. Write a number, such as 1.5.")
    limits = {}
    if joint.get("type") == "continuous":
        limits = {"min_position": -math.inf, "max_position": math.inf}
    elif "lower" in given or "upper" in given:
        limits = {"min_position": given.get("lower", 0.0), "max_position": given.get("upper", 0.0)}
    # CAD exporters write 0 for "not filled in".
    if 0 < given.get("velocity", 0) < math.inf:
        limits["velocity"] = given["velocity"]
    return UrdfJoint(joint.get("type", ""), limits)
