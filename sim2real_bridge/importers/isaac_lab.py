"""What Isaac Lab's two descriptions of a run, env.yaml and the IO descriptors, have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeVar

from sim2real_bridge.contract.foreign import Foreign, read_yaml
from sim2real_bridge.contract.schema import Count, Range, require_known, validate
from sim2real_bridge.importers import terms
from sim2real_bridge.importers.draft import Draft, Name, Positive

T = TypeVar("T")
OWN_PACKAGES = ("isaaclab.", "omni.isaac.lab.")


class Shaping(Foreign):
    clip: Range | None = None
    scale: float | list[float] | None = None
    history_length: Count = 0
    flatten_history_dim: bool = True

    def apply(self, entries: list[terms.Entry]) -> list[terms.Entry]:
        return terms.shape(entries, self.scale, self.clip, terms.past(self.history_length))


class _Agent(Foreign):
    num_steps_per_env: Count | None = None  # only rsl_rl has it
    clip_actions: Positive | None = None


def function_name(path: str, modifiers: object) -> str:
    """A project's own function may reuse one of Isaac Lab's names, so it keeps its whole path."""
    if modifiers:
        return f"{path}, with modifiers"
    return path.replace(":", ".").rpartition(".")[2] if path.startswith(OWN_PACKAGES) else path


def policy_group(groups: dict[str, T], draft: Draft) -> T | None:
    name = draft.given("group", Name) or ("policy" if "policy" in groups else None)
    if name is None:
        draft.lack("group", f"The observation group of the policy: {', '.join(groups)}.")
        return None
    require_known([name], groups, "observations", "group")
    return groups[name]


def subtract_velocity(entries: list[terms.Entry], rest: float | list[float]) -> None:
    for entry in entries:
        if entry.get("term") == "joint_velocity" and rest and terms.uniform(rest):
            entry["offset"] = rest


def read_agent(file: Path, draft: Draft) -> None:
    """The learning library, not the environment, clips the network's output."""
    places = [file.parent / "agent.yaml", run_folder(file) / "params/agent.yaml"]
    if (found := next((place for place in places if place.is_file()), None)) is None:
        draft.notes.append("There is no agent.yaml. If training had clip_actions, add action.clip.")
        limit = draft.given("clip_actions", Positive | Literal["none"])
    elif (agent := validate(_Agent, read_yaml(found), found)).num_steps_per_env:
        limit = agent.clip_actions
    else:
        draft.notes.append("The model must hold the learning library's own input scaling.")
        question = f"The bound that {found.name} puts on the network's output, or none."
        limit = draft.ask("clip_actions", question, Positive | Literal["none"])
    if isinstance(limit, float):
        draft.values.setdefault("action", {})["clip"] = [-limit, limit]


def as_group(entries: list[terms.Entry], shapings: Sequence[Shaping]) -> terms.Entry:
    """Histories that are not flattened are joined step by step."""
    stacked = any(s.history_length > 1 and not s.flatten_history_dim for s in shapings)
    return terms.as_input(entries, "time_major" if stacked else "term_major")


def run_folder(file: Path) -> Path:
    folder = file.absolute().parent
    return folder.parent if folder.name in ("params", "io_descriptors") else folder


def model_places(file: Path) -> list[Path]:
    folders = [run_folder(file) / "exported", file.parent]
    return [folder / name for name in ("policy.onnx", "policy.pt") for folder in folders]
