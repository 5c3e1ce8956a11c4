"""What the exports of reinforcement learning share: a network, a joint action and a servo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sim2real_bridge.contract.errors import BridgeError, FileError
from sim2real_bridge.contract.runner_parameters import Runner
from sim2real_bridge.contract.schema import SettingError, spread
from sim2real_bridge.importers.draft import Draft, Name
from sim2real_bridge.importers.terms import Entry, as_input, bounded, look_up, uniform

NO_LIMIT = [-math.inf, math.inf]


@dataclass(frozen=True)
class Network:
    """An ONNX file's ports, with their sizes where those are fixed."""

    file: Path
    inputs: dict[str, int | None]
    outputs: dict[str, int | None]
    state: dict[str, str]
    metadata: dict[str, str]


def read_network(file: Path) -> Network:
    from sim2real_bridge.policy.onnx import open_session  # ONNX Runtime is slow to import

    try:
        session = open_session(file, Runner(), optimized=False)
    except SettingError as error:
        raise BridgeError(str(error)) from None
    inputs, outputs = (
        {port.name: _size(port.shape) for port in ports}
        for ports in (session.get_inputs(), session.get_outputs())
    )
    pairs = {name: f"{name.removesuffix('_in')}_out" for name in inputs if name.endswith("_in")}
    state = {name: output for name, output in pairs.items() if output in outputs}
    return Network(
        file,
        {name: size for name, size in inputs.items() if name not in state},
        {name: size for name, size in outputs.items() if name not in state.values()},
        state,
        session.get_modelmeta().custom_metadata_map,
    )


def _size(shape: list[Any]) -> int | None:
    """An open first dimension is the batch."""
    fixed = shape[1:] if len(shape) > 1 and not isinstance(shape[0], int) else shape
    return math.prod(fixed) if all(isinstance(d, int) for d in fixed) else None


def use_network(draft: Draft, network: Network) -> None:
    draft.values |= {"model": draft.path(network.file), "state": network.state or None}
    draft.input_sizes = {name: size for name, size in network.inputs.items() if size}
    names = ["actions"] if "actions" in network.outputs else list(network.outputs)
    if len(names) != 1:
        names = [draft.ask("output", f"The output that is the action: {', '.join(names)}.", Name)]
    draft.values["action"] = {"output": names[0]} | draft.values.get("action", {})
    draft.action_size = network.outputs.get(names[0])


def attach_model(draft: Draft, places: Sequence[Path], groups: dict[str, Entry]) -> None:
    """The model is the answer `model`, or the first of `places` that is there. A lone group of
    terms feeds its first input."""
    found = draft.given("model", Name) or next((file for file in places if file.is_file()), None)
    draft.values["inputs"] = groups
    if found is None:
        question = f"The exported policy, .onnx or TorchScript. There is no {places[0]}."
        return draft.lack("model", question)
    if not (file := Path(found).expanduser()).is_file():
        raise FileError(file, "", "is no file. Correct the path in --set model.")
    if file.suffix != ".onnx":
        # It is not opened, since loading TorchScript runs its code.
        draft.values |= {"backend": "torchscript", "model": draft.path(file)}
        draft.values["action"] = {"output": "actions"} | draft.values.get("action", {})
        return None
    return attach_network(draft, read_network(file), groups)


def attach_network(draft: Draft, network: Network, groups: dict[str, Entry]) -> None:
    use_network(draft, network)
    if len(groups) == 1:
        groups = dict(zip(network.inputs, groups.values(), strict=False))
    draft.values["inputs"] = {
        name: groups.get(name) or as_input(look_up(draft, name, "", size))
        for name, size in network.inputs.items()
    }


@dataclass
class JointAction:
    """target = clip(offset + scale * output), gathered from one action term or several."""

    file: Path
    joints: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    scales: list[float] = field(default_factory=list)
    offsets: list[float] = field(default_factory=list)
    clips: list[list[float]] = field(default_factory=list)

    def add(
        self,
        kind: str,
        joints: list[str],
        scale: float | list[float],
        offset: float | list[float],
        clip: list[list[float]] | None = None,
    ) -> None:
        """`kind` is the name of Isaac Lab's class."""
        self.joints += joints
        self.kinds += [kind] * len(joints)
        self.scales += sized(scale, len(joints), self.file, "action scale")
        self.offsets += sized(offset, len(joints), self.file, "action offset")
        sized([0.0] * len(clip or joints), len(joints), self.file, "action clip")
        self.clips += clip or [NO_LIMIT] * len(joints)

    def write(self, draft: Draft, rest: dict[str, float]) -> None:
        """`rest` is the robot's default pose."""
        draft.values["joints"], action = self.joints, draft.values.setdefault("action", {})
        modes, default = {}, []
        for joint, kind, offset, clip in zip(
            self.joints, self.kinds, self.offsets, self.clips, strict=True
        ):
            is_position = kind == "JointPositionAction"
            if not is_position and (offset or clip != NO_LIMIT):
                problem = f"A {kind} with an offset or a clip has no counterpart in a contract."
                draft.lack("action", f"{problem} Put those inside the model.")
            modes[joint] = "offset_from_default" if is_position else ACTION_MODES[kind]
            default.append(offset if is_position else rest.get(joint, 0.0))
        if "RelativeJointPositionAction" in self.kinds:
            draft.notes.append(
                "Isaac Lab adds a relative action to the position at every physics step, and the "
                "bridge once a tick, so the robot may move more slowly than in training."
            )
        if "JointVelocityAction" in self.kinds:
            action["quantity"] = "velocity"
            if len(set(self.kinds)) > 1:
                draft.lack("action", "It mixes positions and velocities. Train with one kind.")
        action["mode"] = next(iter(modes.values())) if len(set(modes.values())) == 1 else modes
        action["scale"], draft.values["default_position"] = uniform(self.scales), default
        for key, ends in zip(
            ("min_target", "max_target"), zip(*self.clips, strict=True), strict=False
        ):
            action[key] = uniform(bounded(ends)) if any(map(math.isfinite, ends)) else None


ACTION_MODES = {
    "JointPositionAction": "offset_from_default",
    "RelativeJointPositionAction": "relative_to_observed",
    "JointVelocityAction": "absolute",
}


def is_usable(draft: Draft, label: str, kind: str) -> bool:
    """Whether a contract can express an action term of this class."""
    if kind not in ACTION_MODES:
        draft.lack(
            f"actions.{label}",
            f"{kind} cannot be imported; {', '.join(ACTION_MODES)} can. Torques are refused. For "
            "any other, export the model with that step inside it, as LEAPP does.",
        )
    return kind in ACTION_MODES


def write_servo(draft: Draft, gains: dict[str, Sequence[float | None]] | None) -> None:
    """`gains` has the stiffness and damping of each commanded joint, and perhaps the armature."""
    usable = {
        k: [v for v in values if v is not None]
        for k, values in (gains or {}).items()
        if None not in values
    }
    if any(usable.get("stiffness", ())) and "damping" in usable:
        draft.values["servo"] = {key: uniform(values) for key, values in usable.items()}
        return
    answer = draft.ask(
        "servo",
        "The PD gains of training, as {stiffness: 80, damping: 4}, or none if it had no servo.",
        Literal["none"] | Entry,
    )
    draft.values["servo"] = None if answer == "none" else answer


def sized(values: float | list[float], count: int, file: Path, key: str) -> list[float]:
    try:
        return [float(value) for value in spread(values, count, key)]
    except SettingError:
        raise FileError(file, key, f"needs {count} values. Use the file as exported.") from None


def pick(values: Sequence[Any], indices: Sequence[int], file: Path, key: str) -> list[Any]:
    if len(set(indices)) < len(indices) or not all(0 <= i < len(values) for i in indices):
        problem = f"needs different indices from 0 to {len(values) - 1}. Use the file as exported."
        raise FileError(file, key, problem)
    return [values[index] for index in indices]
