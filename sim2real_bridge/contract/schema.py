"""The base of every group of settings, and its error messages."""

import reprlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.fields import FieldInfo

from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.quantities import Array


class SettingError(ValueError):
    """A mistake found by a validator, at `key` below the section that raised it."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@contextmanager
def naming(origin: object, prefix: str = "") -> Iterator[None]:
    """Gives a SettingError the file that it is about, and the section within it."""
    try:
        yield
    except SettingError as error:
        raise FileError(origin, prefix + error.key, str(error)) from None


class Section(BaseModel):
    """Strict, immutable settings. An unknown key is an error that suggests the nearest."""

    model_config = ConfigDict(
        strict=True, frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise SettingError(key, f"unknown key. {suggest(str(key), cls.model_fields)}")
            for key, field in cls.model_fields.items():
                if field.is_required() and values.get(key) is None:
                    raise SettingError(key, f"missing. Add it: {field.description}")
        return values


def expecting(what: str) -> WrapValidator:
    """One message for a union, in place of one for each of its members."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"found {reprlib.repr(value)}. Write {what}.") from None

    return WrapValidator(validate)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


T = TypeVar("T")
LIVE, CAPPED = object(), object()
Live = Annotated[T, LIVE]  # may be changed while the robot runs,
Capped = Annotated[T, LIVE, CAPPED]  # and this only below the value that it started with
Count = Annotated[int, BeforeValidator(_whole)]
Flag = Annotated[bool, Strict(False)]  # ROS also reads yes, no, on and off
Range = Annotated[list[float], Field(min_length=2, max_length=2)]
Vector3 = Annotated[list[float], Field(min_length=3, max_length=3)]
Numbers = Annotated[float | list[float], expecting("a finite number, or a list of them")]
PerJoint = Annotated[
    float | list[float] | dict[str, float],
    expecting("one finite number, a list in joint order, or 'joint: number' pairs"),
]


def spread(value: float | Sequence[float], size: int, key: str) -> Array:
    """One number for all `size` elements, or one each."""
    if isinstance(value, Sequence) and len(value) != size:
        raise SettingError(key, f"has {len(value)} values. Give {size}, or one for all.")
    return np.full(size, value, dtype=float)


def per_joint(value: float | list[float] | dict[str, float], joints: list[str], key: str) -> Array:
    if not isinstance(value, dict):
        return spread(value, len(joints), key)
    require_known(value, joints, key, "joint")
    if missing := [joint for joint in joints if joint not in value]:
        raise SettingError(key, f"has no value for {', '.join(missing)}. Give one for each joint.")
    return np.array([value[joint] for joint in joints], dtype=float)


def require_known(names: Any, known: Any, key: str, kind: str) -> None:
    for name in names:
        if name not in known:
            raise SettingError(key, f"there is no {kind} '{name}'. {suggest(name, known)}")


def bounds(field: FieldInfo) -> tuple[float, float] | None:
    """The range that a number's declaration gives it."""
    found = [
        getattr(rule, k) for k in ("ge", "gt", "le") for rule in field.metadata if hasattr(rule, k)
    ]
    return (found[0], found[1]) if len(found) == 2 else None


def require_format(values: dict[str, Any], readable: int, file: object) -> None:
    """Before any other check, whose complaints about another version's keys would mislead."""
    version = values.get("format")
    if isinstance(version, int | float) and version != readable:
        problem = f"found {version}, but this release reads {readable}."
        raise FileError(file, "format", f"{problem} Correct it, or upgrade sim2real_bridge.")


S = TypeVar("S", bound=Section)


def validate(section: type[S], values: dict[str, Any], file: object) -> S:
    """Parse `values`, or raise one error that names the file, the key and the fix."""
    try:
        return section.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
    key = _key_in_file(error["loc"], values)
    context = error.get("ctx", {})
    if cause := context.get("error"):
        inner = str(cause.key) if isinstance(cause, SettingError) else ""
        raise FileError(file, ".".join(filter(None, [key, inner])), str(cause))
    if error["type"] == "union_tag_invalid":
        known = context["expected_tags"].replace("'", "").split(", ")
        raise FileError(file, key, f"unknown '{context['tag']}'. {suggest(context['tag'], known)}")
    if error["type"] == "union_tag_not_found":
        raise FileError(file, key, f"say what this is, with the key {context['discriminator']}.")
    wanted = error["msg"].replace("Input", "It")
    if error["type"] in ("float_type", "int_type") and isinstance(error["input"], str):
        wanted = "Write a number with no quotes or unit, and with a point for decimals"
    if error["type"] in ("model_type", "dict_type", "model_attributes_type"):
        wanted = "It should hold indented 'key: value' lines"
    raise FileError(file, key, f"found {reprlib.repr(error['input'])}. {wanted}.")


def _key_in_file(location: Sequence[int | str], values: Any) -> str:
    """The path as the user wrote it, without the names that pydantic gives to union members."""
    key = ""
    for part in location:
        if isinstance(values, list) and isinstance(part, int):
            key, values = f"{key}[{part}]", values[part]
        elif isinstance(values, dict) and part in values:
            key, values = f"{key}.{part}", values[part]
    return key.lstrip(".")
