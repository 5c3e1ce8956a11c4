"""openpi's norm_stats.json, for a server that runs its checkpoint.

The server normalizes by itself. The file gives only sizes, and statistics for the monitors.
"""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.foreign import Foreign
from sim2real_bridge.contract.schema import validate
from sim2real_bridge.importers import terms
from sim2real_bridge.importers.draft import Draft, Name, Names

IMAGE_PIXELS = 224  # the server pads any other size to this
DROID_JOINTS, DROID_CAMERAS = (
    7,
    ["observation/exterior_image_1_left", "observation/wrist_image_left"],
)


class _Statistics(Foreign):
    mean: list[float] = Field(min_length=1)
    std: list[float] = Field(min_length=1)


class _File(Foreign):
    norm_stats: dict[str, _Statistics]


def read(file: Path, document: dict[str, Any], draft: Draft) -> None:
    statistics = validate(_File, document, file).norm_stats
    for name in ("state", "actions"):
        if name not in statistics:
            draft.lack(f"statistics of {name}", "Run openpi's compute_norm_stats.py again.")
    draft.values["backend"] = "openpi"
    draft.rate_hz(None)
    question = "The joints of the state and of the action, grippers included, in their order."
    joints = draft.values["joints"] = draft.joints("joints", question, None) or []
    for name in ("state", "actions"):
        # Statistics may be padded with zeros to the model's width.
        found = statistics.get(name)
        used = max((i + 1 for i, std in enumerate(found.std) if std), default=0) if found else 0
        if joints and found and not used <= len(joints) <= len(found.std):
            problem = f"has {len(joints)} names, but {file.name} has {used} columns of {name}."
            raise BridgeError(f"--set joints: {problem} Give one joint for each.")
    draft.joint_units()
    question = (
        "What the server returns: {mode: absolute} for joint positions, or the like of {quantity: "
        "velocity, mode: absolute, scale: 3, grippers: [finger]}."
    )
    action = draft.ask("action", question, terms.Entry) or {}
    horizon = draft.ask("horizon", "action_horizon in the training configuration.", PositiveInt)
    draft.values["action"] = {"output": "actions", "horizon": horizon} | action
    question = "The inputs class of the training configuration: aloha, droid, or custom."
    family = draft.ask("family", question, Literal["aloha", "droid", "custom"])
    states, cameras = _request(draft, family, len(joints))
    inputs = draft.values["inputs"] = {}
    for key, columns in states.items():
        entries = terms.look_up(draft, key, "joint_pos")
        terms.on_joints(draft, entries, joints[columns], ())
        inputs[key] = terms.as_input(entries)
        # ALOHA's transform flips joints and converts the grippers before the statistics apply.
        if family != "aloha" and "state" in statistics:
            inputs[key]["statistics"] = {
                k: v[: len(joints)][columns] for k, v in statistics["state"]
            }
    for key in cameras:
        source = key.removeprefix("images[").rstrip("]").rpartition("/")[2]
        layout = "CHW" if family == "aloha" else "HWC"
        entry = terms.picture(source, IMAGE_PIXELS, IMAGE_PIXELS, layout, "pad_center")
        inputs[key] = terms.as_input([entry | {"interpolation": "area"}])
    inputs["prompt"] = terms.prompt()
    draft.notes.append("Set the parameter runner.endpoint to the openpi server.")


def _request(draft: Draft, family: str | None, count: int) -> tuple[dict[str, slice], list[str]]:
    """The keys that the server takes: those of the state, with their joints, and the cameras."""
    if family == "droid":
        if count not in (0, DROID_JOINTS + 1):
            raise BridgeError(f"--set joints: DROID has {DROID_JOINTS} and a gripper. Give those.")
        arm, gripper = slice(DROID_JOINTS), slice(DROID_JOINTS, None)
        states = {"observation/joint_position": arm, "observation/gripper_position": gripper}
        return states, DROID_CAMERAS
    if family == "aloha":
        question = "The cameras of training, as in [cam_high, cam_left_wrist, cam_right_wrist]."
        return {"state": slice(None)}, [
            f"images[{n}]" for n in draft.ask("cameras", question, Names) or ()
        ]
    if family is None:
        return {}, []
    key = draft.ask(
        "state_key", "The request's key for the state, such as observation/state.", Name
    )
    question = "The request's keys for the images, as in [observation/image]."
    return {key or "state": slice(None)}, draft.ask("cameras", question, Names) or []
