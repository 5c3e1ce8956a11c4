"""A LeRobot checkpoint, with the dataset that it was trained on if that can be found."""

import math
import os
from pathlib import Path

import numpy as np
from pydantic import PositiveInt

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.foreign import Foreign, read_json
from sim2real_bridge.contract.schema import validate
from sim2real_bridge.importers import lerobot_dataset, terms
from sim2real_bridge.importers.draft import Draft, Name
from sim2real_bridge.importers.lerobot_dataset import Dataset, find_dataset, moments
from sim2real_bridge.policy.lerobot_files import ACTION, STATE, TASK, Checkpoint, read_checkpoint

WITHOUT_LANGUAGE = ("act", "diffusion", "vqbet", "tdmpc")
REAL_TIME_CHUNKING = ("smolvla", "pi0", "pi05")
# After these steps the statistics no longer describe what the robot reports.
CONVERSIONS = ("joint_affine_processor", "joint_reorder_processor")
# By default LeRobot stores this in place of the cameras' own mean.
IMAGENET_MEAN = [0.485, 0.456, 0.406]


class _Origin(Foreign):
    repo_id: str | list[str] = ""
    root: str = ""


class _Training(Foreign):
    dataset: _Origin = _Origin()


def read(folder: Path, draft: Draft, dataset: Dataset | None = None) -> None:
    checkpoint, dataset = read_checkpoint(folder), dataset or _dataset(folder, draft)
    config, count = checkpoint.config, checkpoint.config.output_features[ACTION].shape[-1]
    draft.values |= {"backend": "lerobot", "model": draft.path(folder)}
    draft.rate_hz(1 / dataset.info.fps if dataset else None)
    labels = dataset.labels(ACTION) if dataset else config.action_feature_names or []
    if labels and len(labels) != count:
        problem = f"has {count} actions, but its dataset has {len(labels)}."
        raise FileError(folder, "", f"{problem} Give the right one with --set dataset=FOLDER.")
    joints = lerobot_dataset.read_joints(draft, labels, count)
    horizon = config.n_action_steps if config.type == "diffusion" else config.chunk_size
    horizon = horizon or draft.ask("horizon", "The rows in each chunk of actions.", PositiveInt)
    statistics = {} if any(map(checkpoint.step, CONVERSIONS)) else checkpoint.statistics
    relative = checkpoint.step("relative_actions_processor")
    draft.values["action"] = {
        "output": ACTION,
        "mode": "absolute",  # LeRobot's own processors undo relative actions
        "horizon": horizon,
        "statistics": None
        if relative and relative.config.enabled
        else moments(statistics.get(ACTION, {}), count),
    }
    inputs = draft.values["inputs"] = {}
    for name in _used_features(checkpoint, dataset):
        feature, found = config.input_features[name], statistics.get(name, {})
        if feature.type == "VISUAL" and len(feature.shape) == 3 and feature.shape[0] == 3:
            size, (height, width) = 3, feature.shape[1:]
            entries = [terms.picture(name.rpartition(".")[2], width, height, "CHW")]
            borrowed = np.size(mean := found.get("mean", 0)) != 3 or np.allclose(
                np.ravel(mean), IMAGENET_MEAN
            )
            found = {} if borrowed else {key: 255 * found[key] for key in found}
        else:
            size = math.prod(feature.shape)
            observed = (
                lerobot_dataset.state_joints(dataset, joints, size) if name == STATE else None
            )
            entries = terms.look_up(draft, name, "joint_pos" if observed else "", size)
            if observed:
                terms.on_joints(draft, entries, observed, ())
        for entry in entries:
            entry["history"] = terms.past(config.n_obs_steps)
        inputs[name] = terms.as_input(entries, "time_major") | {"statistics": moments(found, size)}
    for name in checkpoint.lacking:
        if name.rpartition(".")[0] in (ACTION, *inputs):
            fix = "LeRobot would run without normalizing. Save the checkpoint with its dataset's."
            draft.lack(f"statistics of {name.rpartition('.')[0]}", fix)
    if config.type not in WITHOUT_LANGUAGE:
        inputs[TASK] = terms.prompt()
    if config.type in REAL_TIME_CHUNKING and horizon and not config.adapt_to_pi_aloha:
        inputs["prefix"] = terms.as_input([{"term": "prefix", "rows": max(horizon // 2, 1)}])
        inputs["delay"] = terms.as_input([{"term": "delay"}])


def _used_features(checkpoint: Checkpoint, dataset: Dataset | None) -> list[str]:
    """A fine-tuned model keeps the cameras of its base, whether its dataset had them or not."""
    step = checkpoint.step("rename_observations_processor")
    renamed = step.config.rename_map if step else {}
    features = checkpoint.config.input_features
    if dataset is None or checkpoint.config.type in WITHOUT_LANGUAGE:
        return [name for name in features if "empty_camera" not in name]
    recorded = {renamed.get(name, name) for name in dataset.info.features}
    return [name for name, f in features.items() if f.type != "VISUAL" or name in recorded]


def _dataset(folder: Path, draft: Draft) -> Dataset | None:
    if given := draft.given("dataset", Name):
        if dataset := find_dataset(Path(given).expanduser()):
            return dataset
        raise FileError(given, "", "has no meta/info.json. Give the dataset's folder.")
    if (file := folder / "train_config.json").is_file():
        origin = validate(_Training, read_json(file), file).dataset
        hub = Path(os.environ.get("HF_HOME", "~/.cache/huggingface"), "lerobot")
        home = Path(os.environ.get("HF_LEROBOT_HOME", hub)).expanduser()
        if dataset := find_dataset(Path(origin.root or home / str(origin.repo_id))):
            draft.notes.append(f"The rate and the joints are from {dataset.folder}.")
            return dataset
    draft.notes.append("With --set dataset=FOLDER, the rate and the joints come from the dataset.")
    return None
