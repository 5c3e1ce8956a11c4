"""A LeRobot dataset with GR00T's modality.json, for a GR00T server that was trained on it."""

from typing import Any

from pydantic import Field, PositiveInt

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.foreign import Foreign, read_json
from sim2real_bridge.contract.schema import Count, require_known, validate
from sim2real_bridge.importers import lerobot_dataset, terms
from sim2real_bridge.importers.draft import Draft
from sim2real_bridge.policy.lerobot_files import ACTION, STATE


class _Span(Foreign):
    start: Count = Field(ge=0)
    end: Count


class _Video(Foreign):
    original_key: str = ""


class _Modality(Foreign):
    state: dict[str, _Span]
    action: dict[str, _Span] = Field(min_length=1)
    video: dict[str, _Video] = Field({})
    annotation: dict[str, Any] = Field({})


def read(dataset: lerobot_dataset.Dataset, draft: Draft) -> None:
    file, features = dataset.folder / "modality.json", dataset.info.features
    modality, statistics = validate(_Modality, read_json(file), file), dataset.statistics()
    cameras = {k: v.original_key or f"observation.images.{k}" for k, v in modality.video.items()}
    require_known([ACTION, STATE, *cameras.values()], features, "features", "feature in info.json")
    draft.values["backend"] = "groot"
    draft.rate_hz(1 / dataset.info.fps)
    count, size = features[ACTION].shape[-1], features[STATE].shape[-1]
    joints = lerobot_dataset.read_joints(draft, dataset.labels(ACTION), count)
    for name in (STATE, ACTION):
        if (
            not {"mean", "std"}
            <= (
                lerobot_dataset.moments(statistics.get(name, {}), features[name].shape[-1]) or {}
            ).keys()
        ):
            draft.lack(
                f"statistics of {name}", f"Compute them into {file.with_name('stats.json')}."
            )
    spans = sorted(modality.action.items(), key=lambda item: item[1].start)
    if [s.start for _, s in spans] + [count] != [0] + [s.end for _, s in spans]:
        raise FileError(file, "action", f"does not cover the {count} columns once. Correct it.")
    question = "The rows in each reply: the length of the action's delta_indices in training."
    draft.values["action"] = {
        "output": [f"action.{name}" for name, _ in spans],
        "mode": "absolute",
        "horizon": draft.ask("horizon", question, PositiveInt),
        "statistics": lerobot_dataset.moments(statistics.get(ACTION, {}), count),
    }
    inputs = draft.values["inputs"] = {}
    observed = lerobot_dataset.state_joints(dataset, joints, size)
    for name, span in modality.state.items():
        if not span.start < span.end <= size:
            raise FileError(file, f"state.{name}", f"is outside the {size} columns. Correct it.")
        key, columns = f"state.{name}", slice(span.start, span.end)
        entries = terms.look_up(draft, key, "joint_pos" if observed else "", span.end - span.start)
        if observed:
            terms.on_joints(draft, entries, observed[columns], ())
        moments = lerobot_dataset.moments(statistics.get(STATE, {}), size, columns)
        inputs[key] = terms.as_input(entries) | {"statistics": moments}
    for name, feature in cameras.items():
        if len(shape := features[feature].shape) != 3:
            raise FileError(file, f"video.{name}", f"{feature} is no image. Correct it.")
        height, width = shape[1:] if shape[0] == 3 else shape[:2]
        inputs[f"video.{name}"] = terms.as_input([terms.picture(name, width, height, "HWC")])
    for name in modality.annotation:
        inputs[f"annotation.{name}"] = terms.prompt()
    draft.notes.append("Set the parameter runner.endpoint to the GR00T server.")
