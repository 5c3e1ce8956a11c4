"""An ONNX file that says nothing of its meaning: a contract to fill in."""

from typing import get_args

from sim2real_bridge.contract.action import ActionMode
from sim2real_bridge.importers import networks, terms
from sim2real_bridge.importers.draft import Draft


def read(network: networks.Network, draft: Draft) -> None:
    draft.is_skeleton = True
    draft.rate_hz(None)
    draft.values["joints"] = draft.joints("joints", "The joints, in the policy's order.", None)
    networks.use_network(draft, network)
    question = "none, in_model, or the formula that training applied outside the model."
    normalization = draft.ask("normalization", question)
    draft.values["inputs"] = {
        name: {"normalization": normalization, "terms": terms.look_up(draft, name, "") or None}
        for name in network.inputs
    }
    question = f"What the action counts from: {', '.join(get_args(ActionMode))}."
    draft.values["action"]["mode"] = draft.ask("action.mode", question)
    scale = draft.ask("action.scale", "The factor from the output to radians or metres.")
    draft.values["action"]["scale"] = scale
    draft.notes.append(
        f"The model takes {_ports(network.inputs)} and returns {_ports(network.outputs)}. Add "
        "default_position, joint_units, action.horizon and servo if training had them."
    )


def _ports(sizes: dict[str, int | None]) -> str:
    return ", ".join(f"{name} ({size or 'any number of'} values)" for name, size in sizes.items())
