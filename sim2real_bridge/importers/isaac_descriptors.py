"""Isaac Lab's IO descriptors, which have the joints resolved."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import Field

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.foreign import Foreign
from sim2real_bridge.contract.schema import Count, Range, validate
from sim2real_bridge.importers import isaac_lab, networks, terms
from sim2real_bridge.importers.draft import Draft, Positive


class _Action(Foreign):
    name: str
    full_path: str
    shape: list[Count] = Field([])
    joint_names: list[str] = Field([])
    scale: float | list[float] = 1.0
    offset: float | list[float] = 0.0
    clip: list[Range] | None = None


class _Extras(Foreign):
    modifiers: Any = None


class _Observation(Foreign):
    name: str
    full_path: str = ""
    shape: list[Count] = Field(min_length=1)
    overloads: isaac_lab.Shaping = isaac_lab.Shaping()
    extras: _Extras = _Extras()
    joint_names: list[str] = Field([])
    joint_pos_offsets: float | list[float] = 0.0
    joint_vel_offsets: float | list[float] = 0.0


class _Articulation(Foreign):
    joint_names: list[str]
    default_joint_pos: list[float]
    default_joint_stiffness: list[float] = Field([])
    default_joint_damping: list[float] = Field([])
    default_joint_armature: list[float] = Field([])


class _Scene(Foreign):
    dt: Positive


class _Descriptors(Foreign):
    actions: list[_Action] = Field(min_length=1)
    observations: dict[str, list[_Observation]]
    articulations: dict[str, _Articulation]
    scene: _Scene


def read(file: Path, document: dict[str, Any], draft: Draft) -> None:
    export, action = validate(_Descriptors, document, file), networks.JointAction(file)
    draft.rate_hz(export.scene.dt)
    for term in export.actions:
        chunked = term.joint_names and term.shape not in ([], [len(term.joint_names)])
        kind = term.full_path.rpartition(".")[2] + " with chunks" * bool(chunked)
        if networks.is_usable(draft, term.name, kind):
            action.add(kind, term.joint_names, term.scale, term.offset, term.clip)
    robots = [a for a in export.articulations.values() if set(action.joints) <= set(a.joint_names)]
    if not robots:
        raise FileError(file, "articulations", "none has the action's joints. Export it again.")

    def by_joint(key: str) -> dict[str, float]:
        if not (values := getattr(robots[0], key)):
            return {}
        joints = robots[0].joint_names
        return dict(zip(joints, networks.sized(values, len(joints), file, key), strict=True))

    isaac_lab.read_agent(file, draft)
    action.write(draft, by_joint("default_joint_pos"))
    gains = {key: by_joint(f"default_joint_{key}") for key in ("stiffness", "damping", "armature")}
    if action.joints:
        networks.write_servo(
            draft, {k: [g.get(j) for j in action.joints] for k, g in gains.items()}
        )
    group = isaac_lab.policy_group(export.observations, draft)
    entries, seen = [], Counter[str]()
    for observed in group or ():
        # A function, such as generated_commands, may be there more than once.
        seen[observed.name] += 1
        label = observed.name + f"_{seen[observed.name]}" * (seen[observed.name] > 1)
        function = isaac_lab.function_name(
            observed.full_path or observed.name, observed.extras.modifiers
        )
        found = terms.look_up(draft, label, function, observed.shape[-1])
        if joints := observed.joint_names:
            rest = networks.sized(observed.joint_pos_offsets, len(joints), file, label)
            terms.on_joints(draft, found, joints, rest)
            isaac_lab.subtract_velocity(found, observed.joint_vel_offsets)
        entries += observed.overloads.apply(found)
    shapings = [observed.overloads for observed in group or ()]
    networks.attach_model(
        draft, isaac_lab.model_places(file), {"obs": isaac_lab.as_group(entries, shapings)}
    )
