"""rl_sar's policy/<robot>/<name>/config.yaml, with the base.yaml above it."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from sim2real_bridge.contract.foreign import Foreign, read_yaml
from sim2real_bridge.contract.schema import Count, validate
from sim2real_bridge.importers import networks, terms
from sim2real_bridge.importers.draft import Draft, Positive

# Each observation's function, and the key of its scale.
OBSERVATIONS = {
    "lin_vel": ("base_lin_vel", "lin_vel_scale"),
    "ang_vel": ("base_ang_vel", "ang_vel_scale"),
    "gravity_vec": ("projected_gravity", ""),
    "commands": ("velocity_commands", "commands_scale"),
    "dof_pos": ("joint_pos_rel", "dof_pos_scale"),
    "dof_vel": ("joint_vel", "dof_vel_scale"),
    "actions": ("last_action", ""),
}


class _Base(Foreign):
    dt: Positive
    decimation: Count = Field(ge=1)
    joint_names: list[str]


class _Config(Foreign):
    model_name: str
    num_observations: Count
    observations: list[str] = Field(min_length=1)
    observations_history: list[Count] = Field([])
    observations_history_priority: Literal["time", "term"] = "time"
    clip_obs: float = Field(gt=0)
    clip_actions_lower: list[float] = Field([])
    clip_actions_upper: list[float] = Field([])
    rl_kp: list[float]
    rl_kd: list[float]
    action_scale: float | list[float]
    default_dof_pos: list[float]
    joint_mapping: list[Count] = Field(min_length=1)
    wheel_indices: list[Count] = Field([])
    lin_vel_scale: float
    ang_vel_scale: float
    dof_pos_scale: float
    dof_vel_scale: float
    commands_scale: list[float]


def read(file: Path, document: dict[str, Any], draft: Draft) -> None:
    config = validate(_Config, _section(document), file)
    # The file's key is its path from policy/, which begins with the robot's folder.
    depth = str(next(iter(document))).count("/") or 1
    base_file = Path(
        os.path.normpath(file.absolute().parent.joinpath(*[".."] * depth, "base.yaml"))
    )
    joints = list(map(str, range(len(config.joint_mapping))))
    if base_file.is_file():
        # A policy's own file goes before the robot's.
        base = validate(_Base, _section(read_yaml(base_file)) | _timing(document), base_file)
        joints = networks.pick(base.joint_names, config.joint_mapping, file, "joint_mapping")
        draft.rate_hz(base.dt * base.decimation)
    else:
        draft.lack("base.yaml", f"It has the joints and the rate. Put it at {base_file}.")
    if config.wheel_indices:
        draft.lack(
            "wheel_indices",
            "Wheels take velocities beside the legs' positions, which one contract cannot hold.",
        )
    if all(ends := (config.clip_actions_lower, config.clip_actions_upper)):
        draft.values["action"] = {"clip": [terms.uniform(terms.bounded(end)) for end in ends]}
    action = networks.JointAction(file)
    action.add("JointPositionAction", joints, config.action_scale, config.default_dof_pos)
    action.write(draft, {})
    gains = {"stiffness": "rl_kp", "damping": "rl_kd"}
    networks.write_servo(
        draft,
        {
            k: networks.sized(getattr(config, key), len(joints), file, key)
            for k, key in gains.items()
        },
    )
    ages, entries = config.observations_history or [0], []
    order = "oldest_first" if ages[0] else "newest_first"
    if ages != list(range(len(ages)))[:: -1 if ages[0] else 1]:
        draft.lack("observations_history", "Only consecutive ticks up to the newest can be kept.")
    for label in config.observations:
        function, key = OBSERVATIONS.get(label, (f"rl_sar's {label}", ""))
        found, clip = terms.look_up(draft, label, function), [-config.clip_obs, config.clip_obs]
        history = terms.past(len(ages), order, "zeros")
        entries += terms.shape(found, getattr(config, key, None), clip, history, "scale_then_clip")
    group = terms.as_input(entries, f"{config.observations_history_priority}_major")
    draft.input_sizes["obs"] = config.num_observations * len(ages)
    networks.attach_model(draft, [file.parent / config.model_name], {"obs": group})


def is_rl_sar(document: dict[str, Any], key: str) -> bool:
    return len(document) == 1 and key in _section(document)


def _section(document: dict[str, Any]) -> dict[str, Any]:
    """Everything stands under one key, the folder's name."""
    section = next(iter(document.values()), None)
    return section if isinstance(section, dict) else {}


def _timing(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in _section(document).items() if key in ("dt", "decimation")}
