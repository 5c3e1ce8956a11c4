"""The worlds file: what runs, in which worlds, and what is asked of it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.parameter_file import flatten
from sim2real_bridge.contract.schema import Count, Numbers, Range, Section, SettingError, expecting
from sim2real_bridge.contract.yaml_file import read_mapping

FORMAT_VERSION = 1
MAX_EPISODES = 10_000
FLAT_SECTIONS = ("settings", "nominal", "target", "gradients")
MAX_NAMED = 64  # worlds, candidates, factors or tuned parameters


def _dotted(values: Any) -> Any:
    """A name may be written with dots or by indenting, and a heading may be left empty."""
    if not isinstance(values, dict):
        return {} if values is None else values
    flat: dict[str, Any] = {}
    for name, value in flatten(values):
        if name in flat:
            raise SettingError(name, "is set twice. Keep one.")
        flat[name] = value
    return flat


def _named(values: Any) -> Any:
    """YAML reads a name such as 2024 as a number."""
    return {str(k): v for k, v in values.items()} if isinstance(values, dict) else values


Value = Annotated[float | Range | str, expecting("a number, or a range such as [0.8, 1.2]")]
Gaps = Annotated[dict[str, Value], BeforeValidator(_dotted)]
Settings = Annotated[dict[str, Any], BeforeValidator(_dotted)]
Named = BeforeValidator(_named)
Indices = list[Annotated[Count, Field(ge=0)]]


class Layout(Section):
    """What the numbers of a Gymnasium environment mean. Only some gaps need to know."""

    step_s: float | None = Field(
        None, ge=1e-5, le=3600, description="Unset, the environment's `dt` or `tau` [s]."
    )
    action: Literal["effort", "velocity", "position"] = Field(
        "effort", description="What an action sets."
    )
    action_scale: Numbers = Field(1.0, description="Radians, or rad/s, for one unit of action.")
    action_offset: Numbers = Field(0.0, description="The position for an action of zero [rad].")
    joints: list[str] = Field(
        [], description="One for each action. Unset, those that MuJoCo's actuators drive."
    )
    key: str = Field("", description="For a Dict observation: the entry that the indices are in.")
    position: Indices = Field([], description="Where each joint's position is observed [rad].")
    velocity: Indices = Field([], description="Where its velocity is [rad/s].")
    attitude: Indices = Field([], description="Where roll and pitch, or gravity's x and y, are.")
    gyro: Indices = Field([], description="Where the base's angular velocity is [rad/s].")
    odometry: Indices = Field([], description="Where its linear velocity is [m/s].")


class Command(Section):
    """Random values for a twist or array command, under the source's name."""

    low: list[float] = Field(description="The lowest of each; for a twist vx, vy and yaw rate.")
    high: list[float] = Field(description="The highest of each.")
    every_s: float = Field(5.0, ge=0.02, le=3600, description="Time between draws [s].")

    @model_validator(mode="after")
    def _is_a_box(self) -> "Command":
        if len(self.low) != len(self.high) or any(map(float.__gt__, self.low, self.high)):
            raise SettingError("high", "needs a value at or above each one of low. Correct them.")
        return self


class Run(Section):
    """What one episode is. Paths count from this file's folder."""

    params_file: str = Field("", description="The robot's parameters: run the whole bridge.")
    env: str = Field("", description="A Gymnasium id, or file.py:name that makes an environment.")
    policy: str = Field(
        "",
        description="With `params_file`, the contract if that file names none. Without, an ONNX "
        "file or file.py:name that maps the environment's observation to its action.",
    )
    env_arguments: dict[str, Any] = Field({}, description="Passed to what makes the environment.")
    layout: Layout = Field(Layout(), description="What the environment's numbers mean.")
    success: Literal["info", "terminated", "survived"] = Field(
        "info",
        description="An environment's episode succeeds if its last `info` has `is_success` or "
        "`success` true; if it terminated; or if it did not.",
    )
    min_return: float | None = Field(None, description="If set, success is this return instead.")
    task: str = Field("", description="file.py:Class, your own task on the MuJoCo model.")
    commands: dict[str, Command] = Field({}, description="By source name.")
    start_spread_rad: float = Field(
        0.0, ge=0, le=3, description="Each joint starts up to this far from its start [rad]."
    )
    duration_s: float | None = Field(
        None, ge=0.01, le=3600, description="Unset, until the task or environment ends, or 10 [s]."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> "Run":
        own = ("task", "commands", "start_spread_rad")
        foreign = own if self.env else ("env_arguments", "layout", "success", "min_return")
        for key in self.model_fields_set.intersection(foreign):
            raise SettingError(key, f"is for a run {'without' if self.env else 'with'} `env`.")
        return self


class Curves(Section):
    """Success against each factor."""

    factors: list[str] | None = Field(None, description="Unset, all; `[]` draws none.")
    reach: Annotated[float | dict[str, float], expecting("a number, or 'factor: number' pairs")] = (
        Field(3.0, description="How far, in multiples of the target's gap; for all or by factor.")
    )
    around: Literal["nominal", "target"] = Field(
        "nominal", description="Where the other factors stand meanwhile."
    )
    points: Count = Field(6, ge=1, le=100, description="Evenly spaced, besides zero.")
    bisections: Count = Field(3, ge=0, le=12, description="Further points, at the cliff.")
    cliff_share: float = Field(
        0.9, gt=0, le=1, description="The cliff is where less than this share of success is left."
    )

    @model_validator(mode="after")
    def _reaches(self) -> "Curves":
        reaches = self.reach.values() if isinstance(self.reach, dict) else [self.reach]
        if not all(0 < reach <= 1000 for reach in reaches):
            raise SettingError("reach", "must be above 0 and at most 1000. Correct it.")
        return self


class Gate(Section):
    """What the first candidate must reach, or `sim2real ablate` exits 1."""

    min_success: float | None = Field(
        None, ge=0, le=1, description="For the lower end of the target world's 95 % interval."
    )
    max_cost: float | None = Field(None, description="For the mean cost there.")
    min_margin: dict[str, float] = Field({}, description="For its worst episode, by margin name.")
    min_room: float | None = Field(
        None, gt=0, le=1000, description="No cliff within this many times the target's gap."
    )


class Tune(Section):
    """What `sim2real tune` searches."""

    parameters: Annotated[dict[str, Range], BeforeValidator(_dotted)] = Field(
        min_length=1, max_length=MAX_NAMED, description="Each setting's lowest and highest value."
    )
    objective: Literal["mean", "worst"] = Field("mean", description="Over the worlds.")
    measure: Literal["success", "cost"] = Field(
        "success", description="success counts failures first, and breaks ties by cost."
    )
    trials: Count = Field(60, ge=2, le=10_000, description="Settings tried in each search.")
    episodes: Count = Field(8, ge=1, le=MAX_EPISODES, description="For each trial and world.")

    @model_validator(mode="after")
    def _has_room(self) -> "Tune":
        for name, (low, high) in self.parameters.items():
            if low >= high:
                raise SettingError(f"parameters.{name}", "is empty. Put the lower bound first.")
        return self


class Study(Section):
    """A world maps gaps to a number, or to a range that each episode draws from."""

    format: Count = Field(description=f"The version of this file format: {FORMAT_VERSION}.")
    run: Run = Field(Run(), description="What one episode is.")
    settings: Settings = Field({}, description="Changes to the bridge or the policy, for all runs.")
    nominal: Gaps = Field({}, description="The world of training, on top of the parameters' `sim`.")
    target: Gaps = Field({}, description="The world expected of the robot, on top of the nominal.")
    identified: str = Field(
        "", description="A file from `sim2real identify`. Its intervals join the target's ranges."
    )
    training: Annotated[dict[str, Gaps], Named] = Field(
        {}, max_length=MAX_NAMED, description="Worlds to tune or train in. Unset, the target."
    )
    held_out: Annotated[dict[str, Gaps], Named] = Field(
        {}, max_length=MAX_NAMED, description="Worlds that tuning is only judged in."
    )
    factors: Annotated[dict[str, list[str]], Named] = Field(
        {}, max_length=MAX_NAMED, description="Gaps that change together, under a name of yours."
    )
    candidates: Annotated[dict[str, Settings], Named] = Field(
        {}, max_length=8, description="Settings to compare, by name. The first is the one judged."
    )
    gradients: Annotated[dict[str, Range], BeforeValidator(_dotted)] = Field(
        {}, max_length=8, description="Two values of a setting, between which its slope is taken."
    )
    episodes: Count = Field(50, ge=1, le=MAX_EPISODES, description="For each world and candidate.")
    seed: Count = Field(0, ge=0, le=2**30, description="Of the first episode.")
    curves: Curves = Field(Curves(), description="Success against each factor.")
    gate: Gate = Field(Gate(), description="Thresholds for CI.")
    tune: Tune | None = Field(None, description="What `sim2real tune` searches.")
    not_modelled: list[str] = Field([], description="Your own lines for the report's list.")


def load_study(file: Path, overrides: dict[str, Any] | None = None) -> Study:
    """`overrides` have dotted names, such as gate.min_success."""
    values = read_mapping(file)
    schema.require_format(values, FORMAT_VERSION, file)
    for name, value in (overrides or {}).items():
        is_flat = name.partition(".")[0] in FLAT_SECTIONS
        values = _with(values, name.split(".", 1 if is_flat else 2), value)
    return schema.validate(Study, values, file)


def _with(group: Any, path: list[str], value: Any) -> dict[str, Any]:
    """A copy, since two worlds may be one alias."""
    own: dict[str, Any] = group if isinstance(group, dict) else {}
    key, *rest = path
    if rest:
        return own | {key: _with(own.get(key), rest, value)}
    return (dict(flatten(own)) if "." in key else own) | {key: value}
