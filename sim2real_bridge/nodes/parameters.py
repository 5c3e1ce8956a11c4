"""Declares our settings as ROS parameters, with the descriptions and ranges of their schema."""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from sim2real_bridge.contract.deployment import Deployment, make_deployment
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.parameter_file import ROS_OWN_KEYS, with_absolute_paths
from sim2real_bridge.contract.tuning import Tuning, settings


def load_parameters(node: Node, tunable: bool) -> Deployment:
    """The node must have declared its overrides automatically, so that misspelt ones are seen.

    Only one node shows the tunable settings, so that none shows a stale copy.
    """
    given = {name: p.value for name, p in node.get_parameters_by_prefix("").items()}
    files = [Path(word) for flag, word in pairwise(sys.argv) if flag == "--params-file"]
    origin = f"{', '.join(map(str, files)) or 'Parameters'} of {node.get_fully_qualified_name()}"
    folder = files[-1].parent if files else Path.cwd()
    deployment = make_deployment(with_absolute_paths(given, folder), origin)
    for name in given:
        if name.partition(".")[0] not in ROS_OWN_KEYS:
            node.undeclare_parameter(name)
    live = Tuning(deployment).tunables
    # rqt_reconfigure lists them in this order, so the most used come first.
    for name in sorted(live if tunable else (), key=lambda name: not name.startswith("motion.")):
        slider = live[name]
        _declare(node, name, slider.value, slider.description, (slider.lowest, slider.highest))
    for name, value, field in settings(deployment.parameters):
        if name not in live:
            _declare(node, name, value, field.description or "", None)
    return deployment


def _declare(
    node: Node, name: str, value: Any, text: str, ends: tuple[float, float] | None
) -> None:
    """Without `ends` it is read-only. A range past 32 bits there would break rqt_reconfigure."""
    descriptor = ParameterDescriptor(description=text, read_only=ends is None)
    if ends and isinstance(value, float):
        low, high = map(float, ends)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif ends:
        descriptor.integer_range = [IntegerRange(from_value=ends[0], to_value=ends[1], step=1)]
    node.declare_parameter(name, value, descriptor, ignore_override=True)


class LiveParameters:
    """Hands each accepted change to `adopt`, with all changes so far. That may refuse it too."""

    def __init__(
        self, node: Node, start: Deployment, adopt: Callable[[Deployment, dict[str, float]], None]
    ) -> None:
        self._node, self._tuning, self._adopt = node, Tuning(start), adopt
        self._changes: dict[str, float] = {}
        node.add_on_set_parameters_callback(self._on_set)
        if hasattr(node, "add_pre_set_parameters_callback"):  # Humble has none
            node.add_pre_set_parameters_callback(self._as_doubles)

    def _as_doubles(self, parameters: list[Parameter]) -> list[Parameter]:
        """People type 1 for 1.0."""
        doubles = {n for n, t in self._tuning.tunables.items() if isinstance(t.value, float)}
        return [
            Parameter(p.name, value=float(p.value))
            if p.name in doubles and type(p.value) is int
            else p
            for p in parameters
        ]

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        node = self._node
        changes = self._changes | {
            p.name: p.value for p in parameters if p.value != node.get_parameter_or(p.name).value
        }
        try:
            self._adopt(self._tuning.apply(changes), changes)
        except BridgeError as error:
            node.get_logger().warning(str(error))  # a slider does not show the reason
            return SetParametersResult(successful=False, reason=str(error))
        self._changes = changes
        return SetParametersResult(successful=True)
