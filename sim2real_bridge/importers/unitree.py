"""Unitree's params/deploy.yaml, from unitree_rl_lab or unitree_rl_mjlab."""

from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from sim2real_bridge.contract.foreign import Foreign
from sim2real_bridge.contract.schema import Count, Range, validate
from sim2real_bridge.importers import isaac_lab, networks, terms
from sim2real_bridge.importers.draft import Draft, Positive

SWITCHES = ("scale_first", "use_gym_history")


class _Selection(Foreign):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    joint_ids: list[Count] | slice | None = None

    def among(self, values: list[Any], file: Path) -> list[Any]:
        if isinstance(self.joint_ids, list):
            return networks.pick(values, self.joint_ids, file, "joint_ids")
        return values[self.joint_ids or slice(None)]


class _Action(_Selection):
    scale: list[float]
    offset: float | list[float] = 0.0
    clip: list[Range] | None = None


class _Params(Foreign):
    asset_cfg: _Selection = _Selection()


class _Observation(Foreign):
    params: _Params = _Params()
    scale: list[float] | None = None
    clip: Range | None = None
    history_length: Count = 1


class _Deploy(Foreign):
    joint_ids_map: list[Count] = Field(min_length=1)
    step_dt: Positive
    stiffness: list[float]
    damping: list[float]
    default_joint_pos: list[float]
    actions: dict[str, _Action] = Field(min_length=1)
    observations: dict[str, Any] = Field(min_length=1)


def read(file: Path, document: dict[str, Any], draft: Draft) -> None:
    export = validate(_Deploy, document, file)
    draft.rate_hz(export.step_dt)
    draft.notes.append("Unitree's exporter rounds every number, the period too, to three digits.")
    count = len(export.stiffness)
    question = f"The robot's {count} joints in the order of Unitree's motor numbers."
    motors = draft.joints("motor_joints", question, count) or list(map(str, range(count)))
    joints = networks.pick(motors, export.joint_ids_map, file, "joint_ids_map")
    pose = networks.sized(export.default_joint_pos, len(joints), file, "default_joint_pos")
    rest, action = dict(zip(joints, pose, strict=True)), networks.JointAction(file)
    for kind, term in export.actions.items():
        if networks.is_usable(draft, kind, kind):
            action.add(kind, term.among(joints, file), term.scale, term.offset, term.clip)
    action.write(draft, rest)
    gains = {
        k: networks.sized(getattr(export, k), count, file, k) for k in ("stiffness", "damping")
    }
    places = {motor: place for place, motor in enumerate(motors)}
    networks.write_servo(
        draft, {k: [g[places[j]] for j in action.joints] for k, g in gains.items()}
    )
    first = next((v for k, v in export.observations.items() if k not in SWITCHES), None)
    grouped = isinstance(first, dict) and "params" not in first
    groups = {}
    for name, group in export.observations.items() if grouped else [("obs", export.observations)]:
        group, entries = group if isinstance(group, dict) else {}, []
        order = "scale_then_clip" if group.get("scale_first") else "clip_then_scale"
        for label in (label for label in group if label not in SWITCHES):
            observed = validate(_Observation, group[label], f"{file}: {label}")
            found = terms.look_up(
                draft, label, label, (observed.scale and len(observed.scale)) or None
            )
            own = observed.params.asset_cfg.among(joints, file)
            terms.on_joints(draft, found, own, [rest[joint] for joint in own])
            history = terms.past(observed.history_length)
            entries += terms.shape(found, observed.scale, observed.clip, history, order)
        layout = "time_major" if group.get("use_gym_history") else "term_major"
        groups[name] = terms.as_input(entries, layout)
    networks.attach_model(draft, isaac_lab.model_places(file), groups)
