"""Isaac Lab's params/env.yaml, which names joints by pattern and does not have their order."""

import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.foreign import Foreign
from sim2real_bridge.contract.schema import Count, Range, validate
from sim2real_bridge.importers import isaac_lab, networks, terms
from sim2real_bridge.importers.draft import Draft, Positive

T = TypeVar("T")
ByPattern = float | dict[str, float]
# Matching can take exponential time with more, or with a repeated group.
MAX_REPEATS = 4
COMMANDS = {
    "UniformVelocityCommand": "velocity_commands",
    "NormalVelocityCommand": "velocity_commands",
    "UniformPoseCommand": "pose_command",
}


class _Selection(Foreign):
    name: str = "robot"
    joint_names: str | list[str] = ".*"
    preserve_order: bool = False


class _Action(_Selection):
    class_type: str
    asset_name: str = "robot"
    scale: ByPattern = 1.0
    offset: ByPattern = 0.0
    clip: dict[str, Range] = Field({})
    use_default_offset: bool = False
    use_zero_offset: bool = False
    chunk_length: Count = 1


class _Params(Foreign):
    asset_cfg: _Selection = _Selection()
    command_name: str = ""
    action_name: str = ""


class _Observation(isaac_lab.Shaping):
    func: str
    params: _Params = _Params()
    modifiers: Any = None


class _Command(Foreign):
    class_type: str
    make_quat_unique: bool = False


class _Actuator(Foreign):
    joint_names_expr: list[str]
    stiffness: ByPattern | None = None
    damping: ByPattern | None = None
    armature: ByPattern | None = None


class _Rest(Foreign):
    joint_pos: dict[str, float] = Field({})
    joint_vel: dict[str, float] = Field({})


class _Robot(Foreign):
    init_state: _Rest
    actuators: dict[str, _Actuator] = Field({})


class _Sim(Foreign):
    dt: Positive


class _Env(Foreign):
    sim: _Sim
    decimation: Count = Field(ge=1)
    scene: dict[str, Any]
    observations: dict[str, dict[str, Any] | None]
    actions: dict[str, _Action | None]
    commands: dict[str, _Command | None] = Field({})


class _Joints:
    """Isaac Lab's matching of patterns. Until the names are given, nothing matches."""

    def __init__(self, names: list[str] | None, file: Path) -> None:
        self.names, self._file = names or [], file

    def matching(self, pattern: str, among: list[str]) -> list[str]:
        try:
            if len(re.findall(r"[*+{]|(?<!\()\?", pattern)) > MAX_REPEATS or re.search(
                r"\)[*+{]", pattern
            ):
                raise re.error(f"it repeats a group, or over {MAX_REPEATS} things")
            found = list(filter(re.compile(pattern).fullmatch, among))
        except re.error as error:
            raise FileError(
                self._file, pattern, f"is unusable ({error}). List the names."
            ) from None
        if among and not found:
            fix = "Give every joint of the simulated robot in --set joints, by its name there."
            raise FileError(self._file, pattern, f"matches no joint. {fix}")
        return found

    def select(self, patterns: str | list[str], preserve_order: bool = False) -> list[str]:
        patterns = [patterns] if isinstance(patterns, str) else patterns
        found = dict.fromkeys(j for pattern in patterns for j in self.matching(pattern, self.names))
        return list(found) if preserve_order else [joint for joint in self.names if joint in found]

    def values(self, given: T | dict[str, T], joints: list[str], unmatched: T) -> list[T]:
        if not isinstance(given, dict):
            return [given] * len(joints)
        found = {
            j: value for pattern, value in given.items() for j in self.matching(pattern, joints)
        }
        return [found.get(joint, unmatched) for joint in joints]


def read(file: Path, document: dict[str, Any], draft: Draft) -> None:
    if "observations" not in document:
        problem = "is of a direct task, whose observations are only in its code."
        raise FileError(file, "", f"{problem} Import its ONNX file, for a contract to fill in.")
    env = validate(_Env, document, file)
    draft.rate_hz(env.sim.dt * env.decimation)
    question = "The simulated robot's joints in Isaac Lab's order: its `robot.joint_names`."
    joints = _Joints(draft.joints("joints", question, None), file)
    actions = {label: term for label, term in env.actions.items() if term}
    asset = next((term.asset_name for term in actions.values()), "robot")
    robot = validate(_Robot, env.scene.get(asset) or {}, f"{file}: scene.{asset}")
    rest, rest_velocity = (
        dict(zip(joints.names, joints.values(given, joints.names, 0.0), strict=True))
        for given in (robot.init_state.joint_pos, robot.init_state.joint_vel)
    )
    isaac_lab.read_agent(file, draft)
    action = networks.JointAction(file)
    for label, term in actions.items():
        kind = term.class_type.rpartition(":")[2] + " with chunks" * (term.chunk_length != 1)
        if networks.is_usable(draft, label, kind):
            own = joints.select(term.joint_names, term.preserve_order)
            offset = joints.values(0.0 if term.use_zero_offset else term.offset, own, 0.0)
            if term.use_default_offset:
                offset = [(rest if "Position" in kind else rest_velocity)[joint] for joint in own]
            clip = joints.values(term.clip, own, networks.NO_LIMIT)
            action.add(kind, own, joints.values(term.scale, own, 1.0), offset, clip)
    action.write(draft, rest)
    _write_servo(draft, robot, joints, action.joints)
    groups = {name: group for name, group in env.observations.items() if group}
    group, entries, shapings = isaac_lab.policy_group(groups, draft) or {}, [], []
    for label, values in group.items():
        if not isinstance(values, dict):
            continue
        if group.get("history_length") is not None:
            values = values | {k: group.get(k) for k in ("history_length", "flatten_history_dim")}
        observed = validate(_Observation, values, f"{file}: {label}")
        found, chosen = _look_up(draft, label, observed, env, asset), observed.params.asset_cfg
        if chosen.name == asset:
            own = joints.select(chosen.joint_names, chosen.preserve_order)
            terms.on_joints(draft, found, own, [rest[joint] for joint in own])
            if observed.func.endswith("joint_vel_rel"):
                isaac_lab.subtract_velocity(found, [rest_velocity[joint] for joint in own])
        entries += observed.apply(found)
        shapings.append(observed)
    networks.attach_model(
        draft, isaac_lab.model_places(file), {"obs": isaac_lab.as_group(entries, shapings)}
    )


def _look_up(
    draft: Draft, label: str, observed: _Observation, env: _Env, asset: str
) -> list[terms.Entry]:
    function, params = isaac_lab.function_name(observed.func, observed.modifiers), observed.params
    known: terms.Entry = {}
    if function == "generated_commands" and (command := env.commands.get(params.command_name)):
        function = COMMANDS.get(command.class_type.rpartition(":")[2], command.class_type)
        known["positive_w"] = command.make_quat_unique or None
    if params.action_name and sum(map(bool, env.actions.values())) > 1:
        function += f" of {params.action_name}"
    if params.asset_cfg.name not in (asset, "robot"):
        function += f" of {params.asset_cfg.name}"
    # Isaac Lab 3 turned to x, y, z, w, and only the oldest releases can be told from it.
    if observed.func.startswith("omni.isaac.lab"):
        known["rotation"] = "quaternion_wxyz"
    return terms.look_up(draft, label, function, known=known)


def _write_servo(draft: Draft, robot: _Robot, joints: _Joints, commanded: list[str]) -> None:
    """A gain that is null is in the robot's USD file."""
    gains: dict[str, dict[str, float | None]] = {"stiffness": {}, "damping": {}, "armature": {}}
    for actuator in robot.actuators.values():
        own = joints.select(actuator.joint_names_expr)
        for key, by_joint in gains.items():
            by_joint.update(zip(own, joints.values(getattr(actuator, key), own, 0.0), strict=True))
    if commanded:
        networks.write_servo(draft, {k: [g.get(j) for j in commanded] for k, g in gains.items()})
    elif not any(actuator.stiffness for actuator in robot.actuators.values()):
        networks.write_servo(draft, None)
