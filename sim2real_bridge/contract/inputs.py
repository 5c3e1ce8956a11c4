"""One input tensor of the model: its terms, their layout and their normalization."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from sim2real_bridge.contract.camera_terms import Image
from sim2real_bridge.contract.normalization import (
    STATISTICS_NEEDED,
    NormalizationSetting,
    Scaler,
    Statistics,
)
from sim2real_bridge.contract.schema import Count, Section, SettingError
from sim2real_bridge.contract.terms import Term, Text

MAX_INPUT_VALUES = 64_000_000


class Input(Section):
    """One input tensor of the model."""

    terms: list[Term] = Field(min_length=1, description="What it is made of, in order.")
    normalization: NormalizationSetting = Field(
        description="none, in_model, or the formula that training applied outside the model."
    )
    statistics: Statistics = Field(
        Statistics(),
        description="For one step of the joined terms, or for all of their history. For an image "
        "or a point cloud, one value for each channel. The live monitors use them too.",
    )
    history_layout: Literal["term_major", "time_major"] | None = Field(
        None,
        description="Needed when several terms have history: term_major, as in Isaac Lab, keeps "
        "each term's past together; time_major keeps each step together.",
    )
    shape: list[Count] | None = Field(
        None, description="The tensor's exact shape, if the model leaves it open."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> "Input":
        first = self.terms[0]
        if len(self.terms) > 1 and (alone := [t for t in self.terms if t.stands_alone]):
            raise SettingError("terms", f"'{alone[0].term}' needs an input of its own. Move it.")
        lengths = {term.length for term in self.terms}
        if len(self.terms) > 1 and lengths != {1} and self.history_layout is None:
            raise SettingError("history_layout", "missing. Write term_major or time_major.")
        if self.history_layout == "time_major" and len(lengths) > 1:
            raise SettingError("history_layout", "time_major needs one history length. Match them.")
        reshaped = first.clip or first.scale != 1.0 or first.offset != 0.0
        if self.dtype is not np.float32 and (reshaped or self.is_normalized):
            problem = "text and uint8 images cannot be scaled. Use float32, or remove the scaling."
            raise SettingError("terms[0]", problem)
        return self

    @property
    def stands_alone(self) -> bool:
        return self.terms[0].stands_alone

    @property
    def is_normalized(self) -> bool:
        return self.normalization.method in STATISTICS_NEEDED

    @property
    def dtype(self) -> type[np.generic]:
        first = self.terms[0]
        if isinstance(first, Text):
            return np.str_
        return np.uint8 if isinstance(first, Image) and first.dtype == "uint8" else np.float32

    def join(self, stacks: list[NDArray[Any]]) -> NDArray[Any]:
        """Lay out each term's (history, elements) array as the model takes them."""
        if self.history_layout == "time_major":
            return np.concatenate(stacks, axis=1).ravel()
        return np.concatenate([stack.ravel() for stack in stacks])

    def tensor_shape(self, joints: list[str]) -> tuple[int, ...]:
        if self.stands_alone:
            term = self.terms[0]
            natural = (term.length, *term.shape(joints))[term.history is None :]
        else:
            natural = (sum(term.length * len(term.labels(joints)) for term in self.terms),)
        if (size := math.prod(natural)) > MAX_INPUT_VALUES:
            raise SettingError("terms", f"have {size:,} values. At most {MAX_INPUT_VALUES:,} fit.")
        if self.shape is not None and not self.fits(natural, self.shape):
            raise SettingError("shape", f"does not fit the terms' {list(natural)}. Correct it.")
        return tuple(self.shape or natural)

    def fits(self, ours: tuple[int, ...], wanted: list[int]) -> bool:
        """A picture may gain or lose dimensions of 1, but never be folded another way."""
        if self.stands_alone:
            return [d for d in ours if d != 1] == [d for d in wanted if d != 1]
        return math.prod(ours) == math.prod(wanted) and min(wanted, default=1) > 0

    def elements(self, joints: list[str]) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
        """For each value that has statistics: which element of one step it is, and how old."""
        indices, ages, start = [], [], 0
        for term in self.terms:
            size, length = len(term.labels(joints)), 1 if self.stands_alone else term.length
            age = np.arange(length)
            if term.history and term.history.order == "oldest_first":
                age = age[::-1]
            indices.append(np.tile(np.arange(start, start + size), (length, 1)))
            ages.append(np.tile(age[:, None], (1, size)))
            start += size
        return self.join(indices), self.join(ages)

    def newest_places(self, joints: list[str]) -> list[NDArray[np.int_]]:
        """For each term: where its newest values stand among those that have statistics."""
        index, age = self.elements(joints)
        ends = np.cumsum([len(term.labels(joints)) for term in self.terms])
        return [
            np.flatnonzero((age == 0) & (start <= index) & (index < end))
            for start, end in zip([0, *ends], ends, strict=False)
        ]

    def full_statistics(self, joints: list[str]) -> Statistics:
        """With those given for one step repeated over the history."""
        index, _ = self.elements(joints)
        repeated = {
            name: np.array(values)[index].tolist()
            for name, values in self.statistics
            if isinstance(values, list) and len(values) == index.max() + 1
        }
        return self.statistics.model_copy(update=repeated)

    def scaler(self, joints: list[str]) -> Scaler:
        return self.normalization.scaler(
            self.full_statistics(joints), len(self.elements(joints)[0])
        )
