"""Asking a controller, or its manager, whether it would execute our commands as they are meant."""

import time
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python

from sim2real_bridge.contract.outputs import Sink
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.nodes.base import BridgeNode
from sim2real_bridge.safety.controller_watch import ControllerWatch, other_joints

PATIENCE_S = 1.0
# Settings under which a streamed window would not be reproduced, and what to do about each.
UNSAFE_SETTINGS = {
    "allow_trajectory_replacement": (
        True,
        "may start a trajectory with a past stamp on arrival, which would be a jump. Set its "
        "allow_trajectory_replacement to false.",
    ),
    "interpolation_method": (
        "none",
        "steps from point to point. Set its interpolation_method to splines.",
    ),
}


class _Question:
    """A service that is asked again and again, one request at a time."""

    def __init__(self, node: BridgeNode, service_type: Any, name: str) -> None:
        self.client = node.create_client(service_type, name)
        self._future: Any = None
        self._asked_s = 0.0

    def ask(self, on_reply: Callable[[Any], None], **fields: Any) -> None:
        if self._future and not self._future.done():
            if time.monotonic() < self._asked_s + PATIENCE_S:
                return
            self.client.remove_pending_request(self._future)
        self._future, self._asked_s = None, time.monotonic()
        if self.client.service_is_ready():
            self._future = self.client.call_async(self.client.srv_type.Request(**fields))
            self._future.add_done_callback(
                lambda done: None if done.cancelled() else on_reply(done.result())
            )


class TrajectoryProbe:
    """Reads the settings of the node that publishes the controller's state."""

    def __init__(self, node: BridgeNode, watch: ControllerWatch) -> None:
        self._node, self._watch = node, watch
        self._owner = ""
        self._questions: list[_Question] = []
        self._problem: str | None = None
        self._next_s = 0.0

    def problem(self, commanding: bool) -> str | None:
        """They are read again only between runs: a controller must be stopped to change them."""
        if commanding or not (owners := self._node.publisher_names(self._watch.topic)):
            return self._problem
        # The middleware forgets a node's name for good when the network was down for a while.
        if "_NODE_NAME_UNKNOWN_" in (owner := owners[0]):
            owner = self._node.resolve_topic_name(self._watch.sink.controller)
        if owner != self._owner:
            for question in self._questions:
                self._node.destroy_client(question.client)
            self._owner, self._next_s = owner, 0.0
            self._problem = f"{self._owner} has not told its parameters yet. Try again in a moment."
            self._questions = [
                _Question(self._node, ListParameters, f"{self._owner}/list_parameters"),
                _Question(self._node, GetParameters, f"{self._owner}/get_parameters"),
            ]
        if time.monotonic() >= self._next_s:
            self._questions[0].ask(self._on_names)
        return self._problem

    def _on_names(self, reply: Any) -> None:
        known = reply.result.names
        self._watch.reports_scaling |= any(name.startswith("speed_scaling.") for name in known)
        names = [name for name in UNSAFE_SETTINGS if name in known]
        self._questions[1].ask(lambda values: self._on_values(names, values), names=names)

    def _on_values(self, names: list[str], reply: Any) -> None:
        values = zip(names, map(parameter_value_to_python, reply.values), strict=False)
        fixes = [UNSAFE_SETTINGS[n][1] for n, value in values if value == UNSAFE_SETTINGS[n][0]]
        self._problem = f"{self._watch.sink.controller} {fixes[0]}" if fixes else None
        self._next_s = time.monotonic() + PATIENCE_S


class ForwardProbe:
    """A forward controller takes a bare array and reports nothing, so its manager is asked."""

    def __init__(self, node: BridgeNode, sink: Sink) -> None:
        from controller_manager_msgs.srv import ListControllers  # only ros2_control has it

        self._name, self._service = sink.controller.rpartition("/")[2], sink.manager_service
        self._sink, self._question = sink, _Question(node, ListControllers, self._service)
        self.order: list[int] | None = None  # for each place in the array, which of our joints
        self._problem: str | None = None
        self._node, self._heard_ns = node, -(2**63)  # its time, which a paused simulator holds

    def problem(self) -> str | None:
        self._question.ask(self._on_reply)
        if abs(self._node.now_ns() - self._heard_ns) > to_ns(PATIENCE_S):
            return f"'{self._service}' does not answer. Start ros2_control, or remap that service."
        return self._problem

    def _on_reply(self, reply: Any) -> None:
        self._heard_ns, self.order, name = self._node.now_ns(), None, self._name
        found = {controller.name: controller for controller in reply.controller}
        if name not in found or found[name].state != "active":
            state = found[name].state if name in found else f"not among {sorted(found)}"
            self._problem = f"The controller {name} is {state}. Load and activate it."
            return
        claimed = [interface.rpartition("/") for interface in found[name].claimed_interfaces]
        if others := {kind for _, _, kind in claimed} - {"position"}:
            self._problem = (
                f"{name} commands {', '.join(sorted(others))}, which would keep the robot moving "
                "if the relay died. Use a controller on position interfaces."
            )
            return
        owned = [joint for joint, _, _ in claimed]
        self._problem = other_joints(self._sink, owned)
        if self._problem is None:
            self.order = [self._sink.joints.index(joint) for joint in owned]
