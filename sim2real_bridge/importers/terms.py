"""Observation terms, by the names that Isaac Lab and its relatives give them."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from sim2real_bridge.contract.errors import BridgeError, suggest
from sim2real_bridge.importers.draft import Draft, Name

Entry = dict[str, Any]  # one term, as a contract writes it

FUNCTIONS: dict[str, Entry] = {
    "base_ang_vel": {"term": "angular_velocity", "source": "imu", "frame": None},
    "base_lin_vel": {"term": "linear_velocity", "source": "odom", "frame": None},
    "base_lin_acc": {"term": "linear_acceleration", "source": "imu", "frame": None},
    "base_quat": {"term": "orientation", "source": "imu", "frame": None, "rotation": None},
    "projected_gravity": {"term": "projected_gravity", "source": "imu", "frame": None},
    "velocity_commands": {
        "term": "twist",
        "source": "cmd_vel",
        "components": ["linear_x", "linear_y", "angular_z"],
    },
    "pose_command": {"term": "pose", "source": "goal", "frame": None, "rotation": None},
    "joint_pos": {"term": "joint_position"},
    "joint_pos_rel": {"term": "joint_position", "relative_to": "default"},
    "joint_vel": {"term": "joint_velocity"},
    "joint_vel_rel": {"term": "joint_velocity"},
    "joint_effort": {"term": "joint_effort"},
    "last_action": {"term": "last_action"},
}
SOURCE_TYPES = {
    **dict.fromkeys(("angular_velocity", "linear_acceleration"), "imu"),
    **dict.fromkeys(("orientation", "projected_gravity"), "imu"),
    **dict.fromkeys(("image", "depth"), "image"),
    **{name: name for name in ("twist", "pose", "point", "wrench", "array", "text")},
    "linear_velocity": "odometry",
    "points": "point_cloud",
}


def look_up(
    draft: Draft, label: str, function: str, size: int | None = None, known: Entry | None = None
) -> list[Entry]:
    """The terms for what the export calls `label`. The answer terms.LABEL goes before `function`.

    `known` has the keys that the export settles, in place of a question.
    """
    name = f"terms.{label}"
    answer = draft.given(name, str | Entry | list[str | Entry])
    if answer is None and function not in FUNCTIONS:
        values = f"its {size} value{'s' * (size != 1)} mean{'s' * (size == 1)}" if size else "it is"
        draft.lack(
            name,
            f"What {values}{f' ({function})' * (function not in ('', label))}: a term such as "
            "{term: array, source: scan, size: 5}, a name such as velocity_commands, or a list.",
        )
        return []
    parts = answer if isinstance(answer, list) else [answer or function]
    entries = [_entry(draft, name, part, known or {}) for part in parts]
    if size and entries:
        draft.term_sizes.append((name, entries, size))
    return entries


def _entry(draft: Draft, name: str, part: str | Entry, known: Entry) -> Entry:
    if isinstance(part, dict):
        return dict(part)
    if part not in FUNCTIONS:
        raise BridgeError(f"--set {name}: unknown '{part}'. {suggest(part, FUNCTIONS)}")
    entry = dict(FUNCTIONS[part])
    if "rotation" in entry:
        entry |= known
    if "frame" in entry:
        question = "The tf frame of the robot's base in training, such as base_link or pelvis."
        entry["frame"] = draft.ask("base_frame", question, Name)
    if part == "base_lin_vel":
        entry["at"] = entry["frame"]
    if entry.get("rotation", "") is None:
        question = "wxyz (as in Isaac Lab up to 2 and MuJoCo) or xyzw (Isaac Lab 3 and ROS)."
        order = draft.ask("quaternion_order", question, Literal["wxyz", "xyzw"])
        entry["rotation"] = f"quaternion_{order}"
    if part == "pose_command":
        draft.values.setdefault("sources", {})[entry["source"]] = {"type": "pose", "command": True}
    if part == "last_action" and draft.values.get("action", {}).get("clip"):
        entry["stage"] = "clipped"
    return entry


def on_joints(draft: Draft, entries: list[Entry], joints: list[str], rest: Sequence[float]) -> None:
    """Say which joints a joint term reads. `rest` is what training subtracted, if it did."""
    commanded = draft.values.get("joints") or []
    default = dict(zip(commanded, draft.values.get("default_position") or (), strict=False))
    for entry in entries:
        if not str(entry.get("term")).startswith("joint_") or "joints" in entry:
            continue
        if joints != commanded:
            entry["joints"] = joints
        if entry.get("relative_to") == "default" and [default.get(j) for j in joints] != list(rest):
            del entry["relative_to"]
            entry["offset"] = list(rest)


def shape(
    entries: list[Entry],
    scale: float | list[float] | None = None,
    clip: Sequence[float] | None = None,
    history: Entry | None = None,
    order: str = "clip_then_scale",
) -> list[Entry]:
    """Add what the export does to a term's values."""
    scale = 1.0 if scale is None else uniform(scale)
    if len(entries) > 1 and (isinstance(scale, list) or history):
        problem = "a term with a history, or a scale for each value, cannot be split."
        raise BridgeError(f"--set terms: {problem} Give one term, such as a python term.")
    for entry in entries:
        if scale != 1.0:
            entry["scale"] = scale
        if clip and any(map(math.isfinite, clip)):
            entry["clip"] = bounded(clip)
            entry |= {"order": order} if scale != 1.0 else {}
        if history:
            entry["history"] = history
    return entries


def past(length: int, order: str = "oldest_first", fill: str = "repeat_first") -> Entry | None:
    return {"length": length, "order": order, "fill": fill} if length > 1 else None


def as_input(entries: list[Entry], layout: str = "term_major") -> Entry:
    """For a model that has any normalization inside it."""
    several = len(entries) > 1 and any("history" in entry for entry in entries)
    return {
        "normalization": "in_model",
        "history_layout": layout if several else None,
        "terms": entries,
    }


def picture(source: str, width: int, height: int, layout: str, resize: str = "none") -> Entry:
    source = "".join(c if c.isascii() and c.isalnum() else "_" for c in source)
    source = source if source.isidentifier() else f"camera_{source}"
    size = {"width": width, "height": height, "resize": resize}
    return {"term": "image", "source": source, **size, "layout": layout, "dtype": "uint8"}


def prompt() -> Entry:
    return as_input([{"term": "text", "source": "prompt"}])


def uniform(values: float | Sequence[float]) -> float | list[float]:
    """One number, if they are all the same."""
    if not isinstance(values, Sequence):
        return values
    return values[0] if len(set(values)) == 1 else list(values)


def bounded(values: Sequence[float]) -> list[float]:
    """A contract has no infinities, and no joint or reading comes near a million."""
    return [math.copysign(1e6, value) if math.isinf(value) else value for value in values]


def declare_sources(values: dict[str, Any]) -> None:
    """Those that the terms read. All but twists and prompts go stale, unless they say otherwise."""
    for spec in values.get("inputs", {}).values():
        for entry in spec.get("terms") or ():
            if "source" in entry and (kind := SOURCE_TYPES.get(str(entry.get("term")))):
                sources = values.setdefault("sources", {})
                fresh = {"type": kind, "command": kind in ("twist", "text") or None}
                sources[entry["source"]] = fresh | sources.get(entry["source"], {})
