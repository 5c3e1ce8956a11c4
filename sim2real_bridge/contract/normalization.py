"""Training statistics, and the exact formula that a framework normalizes with."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sim2real_bridge.contract.quantities import Array, Mask
from sim2real_bridge.contract.schema import Numbers, Section, SettingError, spread

STATISTICS_NEEDED = {
    "mean_std": ("mean", "std"),
    "min_max": ("min", "max"),
    "quantile": ("q01", "q99"),
}


class Statistics(Section):
    """The training data just before normalization: one value for each element."""

    mean: Numbers | None = Field(None, description="Mean.")
    std: Numbers | None = Field(None, description="Standard deviation.")
    min: Numbers | None = Field(None, description="Lowest value.")
    max: Numbers | None = Field(None, description="Highest value.")
    q01: Numbers | None = Field(None, description="First percentile.")
    q99: Numbers | None = Field(None, description="99th percentile.")

    def pair(self, method: str, size: int) -> tuple[Array, Array] | None:
        """The two statistics that `method` uses, if both are given."""
        names = STATISTICS_NEEDED[method]
        if any(getattr(self, name) is None for name in names):
            return None
        first, second = (spread(getattr(self, n), size, f"statistics.{n}") for n in names)
        if np.any(second < (0.0 if method == "mean_std" else first)):
            floor = "zero" if method == "mean_std" else names[0]
            raise SettingError(f"statistics.{names[1]}", f"is below {floor}. Export it again.")
        return first, second

    def centre_and_spread(self, size: int) -> tuple[Array, Array] | None:
        """The mean and standard deviation, or the like from a range."""
        if moments := self.pair("mean_std", size):
            return moments
        if ends := self.pair("min_max", size) or self.pair("quantile", size):
            return (ends[0] + ends[1]) / 2, (ends[1] - ends[0]) / 4
        return None


@dataclass(frozen=True)
class Scaler:
    """normalized = (value - origin) * gain + shift"""

    origin: Array
    gain: Array
    shift: Array
    span: Array  # 1 / gain, and 0 where the element is frozen
    degenerate: Mask  # never varied in training

    def astype(self, dtype: type) -> "Scaler":
        numbers: list[Array] = [
            v.astype(dtype) for v in (self.origin, self.gain, self.shift, self.span)
        ]
        return Scaler(numbers[0], numbers[1], numbers[2], numbers[3], self.degenerate)

    def normalize(self, values: Array) -> Array:
        return (values - self.origin) * self.gain + self.shift

    def restore(self, normalized: Array) -> Array:
        return (normalized - self.shift) * self.span + self.origin


class Normalization(Section):
    """A method's name alone is short for this section with only `method`."""

    method: Literal["none", "in_model", "mean_std", "min_max", "quantile"] = Field(
        description="none; in_model when the model normalizes by itself; mean_std; or min_max or "
        "quantile, which map their range to -1..1."
    )
    epsilon: float | None = Field(
        None, ge=0, le=1, description="The framework's guard against a zero denominator."
    )
    epsilon_rule: Literal["add", "add_to_variance", "floor", "replace_by_one", "freeze"] = Field(
        "add",
        description="add it to the denominator; add_to_variance, under the root; floor the "
        "denominator at it; or, where the denominator is at most epsilon, replace_by_one or "
        "freeze the element at 0.",
    )

    @model_validator(mode="after")
    def _epsilon_is_declared(self) -> "Normalization":
        if self.method in STATISTICS_NEEDED and self.epsilon is None:
            raise SettingError("epsilon", "missing. Give the training framework's value, or 0.")
        return self

    def scaler(self, statistics: Statistics, size: int) -> Scaler:
        zeros, ones = np.zeros(size), np.ones(size)
        pairs = {method: statistics.pair(method, size) for method in STATISTICS_NEEDED}
        if self.method not in pairs:
            return Scaler(zeros, ones, zeros, ones, zeros > 0)
        if (pair := pairs[self.method]) is None:
            needed = " and ".join(STATISTICS_NEEDED[self.method])
            raise SettingError("statistics", f"{self.method} normalization needs {needed}.")
        centred = self.method == "mean_std"
        width = pair[1] if centred else pair[1] - pair[0]
        epsilon = self.epsilon or 0.0
        degenerate = width <= epsilon
        frozen = degenerate & (self.epsilon_rule == "freeze")
        denominator = {
            "add": width + epsilon,
            "add_to_variance": np.sqrt(width**2 + epsilon),
            "floor": np.maximum(width, epsilon),
        }.get(self.epsilon_rule, np.where(degenerate, 1.0, width))
        if not denominator.all():
            raise SettingError(
                "normalization.epsilon",
                f"element {denominator.argmin()} never varied in training, so this divides by "
                "zero. Give the framework's epsilon and epsilon_rule.",
            )
        span = denominator if centred else denominator / 2
        shift = zeros if centred else -ones
        return Scaler(pair[0], ~frozen / span, ~frozen * shift, ~frozen * span, degenerate)


def _expand(value: Any) -> Any:
    return {"method": value} if isinstance(value, str) else value


NormalizationSetting = Annotated[Normalization, BeforeValidator(_expand)]
