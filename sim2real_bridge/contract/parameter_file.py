"""ROS 2 parameter files, read the same way with and without ROS."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.parameters import Parameters
from sim2real_bridge.contract.yaml_file import read_mapping

NODES = (
    "frame_checker",
    "observation_normalizer",
    "policy_runner",
    "trajectory_relay",
    "sim_robot",
    "reach_task",
    "recorder",
    "drift_monitor",
)
PATH_KEYS = (
    "policy",
    "robot.urdf",
    "robot.mujoco_model",
    "robot.identified",
    "record.folder",
    "sim.model",
)
ROS_OWN_KEYS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested keys as dotted names."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def given_parameters(parameters: Parameters) -> dict[str, Any]:
    """Those that were set, by their dotted names."""
    return dict(flatten(parameters.model_dump(exclude_unset=True, exclude_none=True)))


def read_parameter_file(file: Path, namespace: str | None = None) -> dict[str, Any]:
    """The dotted parameters that `file` gives to our nodes, with paths made absolute.

    Sections for other nodes are skipped. Without a `namespace`, any namespace matches.
    """
    sections = dict(_sections(read_mapping(file), "", file))
    ours = {name: values for name, values in sections.items() if _is_ours(name, namespace)}
    if not ours:
        relay = "/".join(filter(None, [(namespace or "").strip("/"), "trajectory_relay"]))
        problem = f"has no section for /{relay}, only {', '.join(sections)}. Rename it to '/**'."
        raise FileError(file, "", problem)
    for name, values in sections.items():
        if name not in ours and "limits" in values and not _is_ours(name, None):
            hint = suggest(name.rpartition("/")[2], NODES)
            raise FileError(file, name, f"sets limits, but is no node of the bridge. {hint}")
    merged: dict[str, Any] = {}
    for values in ours.values():
        for key, value in flatten(values):
            if value is None:
                raise FileError(file, key, "has no value. Give one, or remove the line.")
            if key in merged and merged[key] != value:
                raise FileError(file, key, "is set twice. The nodes share one value: keep one.")
            merged[key] = value
    return with_absolute_paths(merged, file.parent)


def with_absolute_paths(flat: dict[str, Any], folder: Path) -> dict[str, Any]:
    paths = {key: flat[key] for key in PATH_KEYS if flat.get(key) and isinstance(flat[key], str)}
    return flat | {key: str(resolve(path, folder)) for key, path in paths.items()}


def parse_parameters(flat: dict[str, Any], origin: object) -> Parameters:
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        if name.partition(".")[0] in ROS_OWN_KEYS:
            continue
        *parents, leaf = name.split(".")
        group = nested
        for parent in parents:
            group = group.setdefault(parent, {}) if isinstance(group, dict) else group
        if not isinstance(group, dict) or leaf in group:
            raise FileError(origin, name, "is both a value and a group. Keep one of them.")
        group[leaf] = value
    return schema.validate(Parameters, nested, origin)


def _sections(values: Any, path: str, file: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each node's name pattern, which may be nested by namespace, with its parameters."""
    if not isinstance(values, dict):
        fix = "Put it under the two lines '/**:' and '  ros__parameters:' (two underscores)."
        raise FileError(file, path.strip("/"), f"is outside ros__parameters. {fix}")
    for key, inner in values.items():
        if key == "ros__parameters" and path and isinstance(inner, dict):
            yield path, inner
        else:
            yield from _sections(inner, f"{path}/{str(key).strip('/')}", file)


def _is_ours(pattern: str, namespace: str | None) -> bool:
    parts = pattern.strip("/").split("/")
    if namespace is None or len(parts) == 1:
        return parts[-1] in ("**", "*", *NODES)
    wildcards = {"**": "(/[^/]+)*", "*": "/[^/]+"}
    expression = "".join(wildcards.get(part, "/" + re.escape(part)) for part in parts)
    prefix = f"/{namespace.strip('/')}".rstrip("/")
    return any(re.fullmatch(expression, f"{prefix}/{node}") for node in NODES)
