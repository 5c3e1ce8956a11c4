"""A LeRobot dataset's meta folder: the rate, the names of the columns and their statistics."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import read_bytes
from sim2real_bridge.contract.foreign import Foreign, parse_json, read_json
from sim2real_bridge.contract.schema import Count, validate
from sim2real_bridge.importers import terms
from sim2real_bridge.importers.draft import Draft, Positive
from sim2real_bridge.policy.lerobot_files import ACTION, STATE, FeatureStatistics

MAX_EPISODE_STATISTICS_BYTES = 200_000_000
MOMENTS = ("mean", "std", "min", "max")
POSITION = ".pos"


class Column(Foreign):
    shape: list[Count] = Field(min_length=1)
    dtype: str = ""
    names: list[str] | dict[str, list[str]] = Field([])

    @property
    def labels(self) -> list[str]:
        names = self.names
        return [n for group in names.values() for n in group] if isinstance(names, dict) else names


class Info(Foreign):
    fps: Positive
    features: dict[str, Column]


@dataclass(frozen=True)
class Dataset:
    folder: Path  # meta/
    info: Info

    def labels(self, feature: str) -> list[str]:
        return self.info.features[feature].labels if feature in self.info.features else []

    def statistics(self) -> FeatureStatistics:
        """Version 2.1 keeps them by episode."""
        whole, episodes = self.folder / "stats.json", self.folder / "episodes_stats.jsonl"
        if not (file := whole if whole.exists() else episodes).exists():
            return {}
        try:
            if file == whole:
                return _arrays(read_json(file))
            lines = read_bytes(file, MAX_EPISODE_STATISTICS_BYTES).splitlines()
            parts = [_arrays(parse_json(line, file)["stats"]) for line in lines if line.strip()]
            return {name: _pooled([part[name] for part in parts]) for name in parts[0]}
        except (LookupError, ValueError, TypeError, AttributeError) as error:
            problem = f"is not as LeRobot writes it ({error!r}). Compute the statistics again."
            raise FileError(file, "", problem) from None


def find_dataset(path: Path) -> Dataset | None:
    """`path` is the dataset's folder, its meta folder or its info.json."""
    for file in (path / "meta/info.json", path / "info.json", path):
        if file.is_file():
            return Dataset(file.parent, validate(Info, read_json(file), file))
    return None


def read_joints(draft: Draft, labels: list[str], count: int) -> list[str]:
    """LeRobot's robots end a joint's position with .pos. Any other column may be anything."""
    own = [label.removesuffix(POSITION) for label in labels]
    question = (
        f"The robot's names for the {count} joints whose absolute positions the action holds."
    )
    if labels:
        question += f" The dataset calls them {', '.join(labels)}."
    else:
        question += " A state of that size is taken to be their positions too."
    stated = len(labels) == count and all(label.endswith(POSITION) for label in labels)
    if stated and draft.given("joints") is None:
        draft.notes.append("If the robot's joints have other names, add --set joints=[a, b, ...].")
    else:
        own = draft.joints("joints", question, count) or list(map(str, range(count)))
    draft.values["joints"] = own
    draft.joint_units()
    return own


def state_joints(dataset: Dataset | None, joints: list[str], size: int) -> list[str] | None:
    """The joints whose positions the state holds, if that is what it holds."""
    state, action = (dataset.labels(name) if dataset else [] for name in (STATE, ACTION))
    if state == action and size == len(joints):
        return joints
    if len(state) != size or not all(label.endswith(POSITION) for label in state):
        return None
    renamed = dict(zip(action, joints, strict=False))
    return [renamed.get(label, label.removesuffix(POSITION)) for label in state]


def moments(found: dict[str, NDArray[Any]], size: int, columns: Any = ...) -> terms.Entry | None:
    """For the monitors."""
    usable = {k: found[k].ravel() for k in MOMENTS if k in found and found[k].size == size}
    return {k: v[columns].tolist() for k, v in usable.items() if np.isfinite(v).all()} or None


def _arrays(document: dict[str, Any]) -> FeatureStatistics:
    return {
        feature: {k: np.array(v, float) for k, v in values.items() if k in (*MOMENTS, "count")}
        for feature, values in document.items()
    }


@np.errstate(invalid="ignore")  # what is not finite is left out later
def _pooled(parts: list[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    mean, std, low, high = (np.array([part[key] for part in parts]) for key in MOMENTS)
    counts = [part["count"].item() for part in parts]
    centre = np.average(mean, axis=0, weights=counts)
    variance = np.average(std**2 + (mean - centre) ** 2, axis=0, weights=counts)
    return {"mean": centre, "std": np.sqrt(variance), "min": low.min(0), "max": high.max(0)}
