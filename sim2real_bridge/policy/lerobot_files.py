"""What a LeRobot checkpoint's folder says, read without LeRobot or torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.foreign import Foreign, read_json, read_tensors
from sim2real_bridge.contract.schema import Count, expecting, validate

ACTION, STATE, TASK = "action", "observation.state", "task"
NEEDED = {
    "IDENTITY": (),
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}
Modes = dict[str, Literal["IDENTITY", "MEAN_STD", "MIN_MAX", "QUANTILES", "QUANTILE10"]]
FeatureStatistics = dict[str, dict[str, NDArray[Any]]]


class Feature(Foreign):
    type: str
    shape: Annotated[list[Count], Field(min_length=1)]


class Config(Foreign):
    type: Annotated[str, Field(pattern=r"^[a-z0-9_-]+$"), expecting("a policy's type, such as act")]
    input_features: dict[str, Feature]
    output_features: dict[str, Feature]
    normalization_mapping: Modes = Field({})
    n_obs_steps: Count = 1
    n_action_steps: Count | None = None
    chunk_size: Count | None = None
    action_feature_names: list[str] | None = None
    adapt_to_pi_aloha: bool = False

    @property
    def features(self) -> dict[str, Feature]:
        return self.input_features | self.output_features


class StepConfig(Foreign):
    norm_map: Modes = Field({})
    features: dict[str, Feature] = Field({})
    normalize_observation_keys: list[str] | None = None
    rename_map: dict[str, str] = Field({})
    enabled: bool = False


class Step(Foreign):
    registry_name: str = ""
    config: StepConfig = StepConfig()
    state_file: str = ""


class Processor(Foreign):
    steps: list[Step]


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    before: list[Step] | None  # None in the layout before LeRobot 0.4, which has no processors
    after: list[Step] | None
    statistics: FeatureStatistics
    lacking: list[str]  # as feature.statistic; LeRobot would pass those features on unnormalized
    weight_names: list[str]

    def step(self, registry_name: str) -> Step | None:
        return next((s for s in self.before or () if s.registry_name == registry_name), None)


def read_checkpoint(folder: Path) -> Checkpoint:
    config = validate(Config, read_json(folder / "config.json"), folder / "config.json")
    if ACTION not in config.output_features:
        raise FileError(folder / "config.json", "output_features", "has no action. Is it a policy?")
    files = [folder / f"policy_{side}processor.json" for side in ("pre", "post")]
    is_old = not any(file.exists() for file in files)
    buffers, names = {}, []
    for file in sorted(folder.glob("model*.safetensors")) or [folder / "model.safetensors"]:
        tensors, own_names = read_tensors(file, lambda name: is_old and "buffer_" in name)
        buffers.update(tensors)
        names += own_names
    if is_old:
        statistics = _from_buffers(config, buffers)
        lacking = _lacking(config.features, config.normalization_mapping, statistics)
        return Checkpoint(config, None, None, statistics, lacking, names)
    before, after = (validate(Processor, read_json(file), file).steps for file in files)
    statistics, lacking = {}, []
    for index, step in enumerate([*before, *after]):
        if step.config.norm_map:
            own = _from_step(folder, step)
            only = [ACTION] if index >= len(before) else step.config.normalize_observation_keys
            features = {n: f for n, f in step.config.features.items() if only is None or n in only}
            lacking += _lacking(features, step.config.norm_map, own)
            statistics = own | statistics
    return Checkpoint(config, before, after, statistics, list(dict.fromkeys(lacking)), names)


def _from_step(folder: Path, step: Step) -> FeatureStatistics:
    statistics: FeatureStatistics = {}
    if step.state_file:
        for key, values in read_tensors(folder / step.state_file)[0].items():
            feature, _, name = key.rpartition(".")
            statistics.setdefault(feature, {})[name] = values
    return statistics


def _from_buffers(config: Config, buffers: dict[str, NDArray[Any]]) -> FeatureStatistics:
    """Dots became underscores there, so the names can only be matched forwards."""
    statistics: FeatureStatistics = {}
    for feature in config.features:
        module = "normalize_inputs" if feature in config.input_features else "unnormalize_outputs"
        prefix = f"{module}.buffer_{feature.replace('.', '_')}."
        if own := {k.removeprefix(prefix): v for k, v in buffers.items() if k.startswith(prefix)}:
            statistics[feature] = own
    return statistics


def _lacking(features: dict[str, Feature], modes: Modes, found: FeatureStatistics) -> list[str]:
    """A statistic that was never set is infinite."""
    return [
        f"{name}.{statistic}"
        for name, feature in features.items()
        for statistic in NEEDED[modes.get(feature.type, "IDENTITY")]
        if not np.isfinite(found.get(name, {}).get(statistic, np.inf)).all()
    ]
