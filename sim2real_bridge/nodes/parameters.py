"""Declares our settings as ROS parameters, with the descriptions and ranges of their schema."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from sim2real_bridge.contract.deployment import Deployment, make_deployment
from sim2real_bridge.contract.parameter_file import ROS_OWN_KEYS, with_absolute_paths
from sim2real_bridge.contract.schema import Section, bounds


def load_parameters(node: Node) -> Deployment:
    """The node must have declared its overrides automatically, so that misspelt ones are seen."""
    given = {name: p.value for name, p in node.get_parameters_by_prefix("").items()}
    files = [Path(word) for flag, word in pairwise(sys.argv) if flag == "--params-file"]
    origin = f"{', '.join(map(str, files)) or 'Parameters'} of {node.get_fully_qualified_name()}"
    folder = files[-1].parent if files else Path.cwd()
    deployment = make_deployment(with_absolute_paths(given, folder), origin)
    for name in given:
        if name.partition(".")[0] not in ROS_OWN_KEYS:
            node.undeclare_parameter(name)
    for name, value, field in _settings(deployment.parameters):
        node.declare_parameter(name, value, _descriptor(value, field), ignore_override=True)
    return deployment


def _settings(section: Section, prefix: str = "") -> Iterator[tuple[str, Any, FieldInfo]]:
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from _settings(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from _settings(inner, f"{prefix}{name}.{key}.")
        elif value is not None:
            yield prefix + name, value, field


def _descriptor(value: Any, field: FieldInfo) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description, read_only=True)
    if (limits := bounds(field)) and isinstance(value, float):
        low, high = map(float, limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif limits:
        descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1], step=1)]
    return descriptor
