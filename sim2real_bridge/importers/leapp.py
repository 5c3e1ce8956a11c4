"""A LEAPP bundle. Its scales and offsets are inside its models, so every value is physical."""

import math
from pathlib import Path
from typing import Any, Literal

from sim2real_bridge.contract.schema import validate
from sim2real_bridge.importers import networks, terms
from sim2real_bridge.importers.draft import Draft, Name
from sim2real_bridge.policy.leapp_files import Bundle, Port

KINDS = {
    "state/joint/position": "joint_pos",
    "state/joint/velocity": "joint_vel",
    "state/joint/effort": "joint_effort",
    "state/body/angular_velocity": "base_ang_vel",
    "state/body/linear_velocity": "base_lin_vel",
    "state/body/rotation": "base_quat",
}
POSITION_TARGETS = ("target/joint/position", "joint_pos_targets")


def read(file: Path, document: dict[str, Any], draft: Draft) -> None:
    bundle = validate(Bundle, document, file)
    draft.values |= {"backend": "leapp", "model": draft.path(file)}
    draft.values["stateful"] = bool(bundle.feedback) or None
    files = [node.parameters.model_path for node in bundle.models.values()]
    for name in filter(None, [*files, bundle.pipeline.initial_values]):
        if not (file.parent / name).is_file():
            draft.lack(name, f"The bundle names this file. Put it at {file.parent / name}.")
    output = _read_action(bundle, draft)
    draft.rate_hz(_period_s(bundle, output))
    networks.write_servo(draft, None)
    if not bundle.external_inputs:
        draft.lack("pipeline.inputs", "The bundle takes no input. Export the policy with its own.")
    ports = bundle.inputs
    draft.values["inputs"] = {n: _read_input(n, ports[n], draft) for n in bundle.external_inputs}


def _read_action(bundle: Bundle, draft: Draft) -> Port | None:
    every = bundle.outputs
    ports = {name: every[name] for name in bundle.external_outputs}
    names = [name for name, port in ports.items() if port.kind in POSITION_TARGETS]
    if not names:
        question = f"The output that has absolute joint targets [rad or m]: {', '.join(ports)}."
        names = [name] if (name := draft.ask("output", question, Name)) else []
    others = [n for n, port in ports.items() if n not in names and port.kind not in ("kp", "kd")]
    if names and others:
        question = f"Write true to go without {', '.join(others)}. Only positions are executed."
        draft.ask("ignore_outputs", question, Literal[True])
    chosen = [ports[name] for name in names if name in ports]
    joints = [joint for port in chosen for joint in port.labels]
    if not (chosen and all(port.labels for port in chosen)):
        joints = draft.joints("joints", "The joints of the targets, in their order.", None) or []
    horizon = math.prod(chosen[0].shape[:-1]) if chosen else 1
    draft.values["joints"] = joints
    draft.values["action"] = {
        "output": names[0] if len(names) == 1 else names,
        "mode": "absolute",
        "horizon": horizon if horizon > 1 else None,
    }
    draft.action_size = sum(math.prod(port.shape) for port in chosen)
    return chosen[0] if chosen else None


def _period_s(bundle: Bundle, output: Port | None) -> float | None:
    """A chunk's rows set the contract's rate, however seldom the bundle is called."""
    scene, frequency_hz = bundle.semantic.get("scene"), bundle.pipeline.configs.get("frequency")
    if output and output.temporal_period_ms:
        return output.temporal_period_ms / 1000
    if isinstance(scene, dict) and isinstance(period_s := scene.get("dt"), float):
        return period_s
    is_chunk = output is not None and math.prod(output.shape[:-1]) > 1
    if isinstance(frequency_hz, int | float) and frequency_hz and not is_chunk:
        return 1 / frequency_hz
    return None


def _read_input(name: str, port: Port, draft: Draft) -> terms.Entry:
    function, size = KINDS.get(port.kind, port.kind), math.prod(port.shape)
    # A kind does not say whose axes, and Isaac Lab ends the world's with _w.
    if function.startswith("base_") and function != "base_quat" and port.name.endswith("_w"):
        function += " in the world's axes"
    if port.history_length or size not in port.shape:
        function += " with a history"
    if function.startswith("joint_") and not port.labels:
        function += ", with no joint names"
    order = "".join(label[-1:] for label in port.labels)
    known = {"rotation": f"quaternion_{order}"} if order in ("wxyz", "xyzw") else {}
    entries, draft.input_sizes[name] = terms.look_up(draft, name, function, known=known), size
    if port.kind.startswith("state/joint/") and port.labels:
        terms.on_joints(draft, entries, port.labels, ())
    return terms.as_input(entries)
