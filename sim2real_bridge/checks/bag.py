"""Runs the live checks over a recording."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sim2real_bridge.checks.live import LiveCheck
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.observation import decoding
from sim2real_bridge.trace.bag import Bag


def check_bag(
    deployment: Deployment, path: Path, namespace: str = "", duration_s: float | None = None
) -> LiveCheck:
    """If the bag has /clock, that is the time; otherwise the time of recording is."""
    tree = RecordedTree()
    live = LiveCheck(deployment, tree)
    with closing(Bag(path)) as bag:
        handlers = _Router(deployment, live, tree, bag, namespace).handlers
        on_sim_time, period_ns = "/clock" in bag.types, deployment.contract.period_ns
        now_ns, next_ns, steps = 0, None, 0
        for topic, recorded_ns, message in bag.messages([*handlers, "/clock"]):
            if topic == "/clock" or not on_sim_time:
                now_ns = decoding.nanoseconds(message.clock) if on_sim_time else recorded_ns
                if next_ns is None or now_ns < next_ns - period_ns:
                    next_ns = now_ns + period_ns
                elif now_ns >= next_ns:
                    # Judged just before this message, which is when the others are oldest.
                    live.step(now_ns, at_rest=False)
                    next_ns += ((now_ns - next_ns) // period_ns + 1) * period_ns
                    if duration_s and (steps := steps + 1) * period_ns >= to_ns(duration_s):
                        break
            for handle in handlers.get(topic, ()):
                handle(message, now_ns)
        live.step(now_ns, at_rest=False)
    return live


class _Router:
    """For each topic of the bag, who takes its messages."""

    def __init__(
        self, deployment: Deployment, live: LiveCheck, tree: RecordedTree, bag: Bag, namespace: str
    ) -> None:
        self.handlers: dict[str, list[Callable[[Any, int], object]]] = defaultdict(list)
        self._bag, self._namespace = bag, f"/{namespace.strip('/')}".rstrip("/")
        sensors = live.normalizer.sensors
        sensors.joints.hint = self._route(
            deployment.topic(JOINT_STATES),
            ["sensor_msgs/msg/JointState"],
            lambda message, _: sensors.joints.add(decoding.read_joint_state(message)),
        )
        for name, buffer in sensors.sources.items():
            type_name = bag.types.get(self._absolute(buffer.topic), "")
            receive = partial(decoding.receive, buffer, type_name)
            buffer.hint = self._route(buffer.topic, decoding.accepted_types(buffer.spec), receive)
            if name in live.frames.cameras:
                self._route(
                    deployment.camera_info_topic(name),
                    ["sensor_msgs/msg/CameraInfo"],
                    lambda m, _, n=name: live.frames.camera_infos.update(
                        {n: decoding.read_camera_info(m)}
                    ),  # type: ignore[misc]
                )
        for watch in live.robot.controllers:
            live.with_controller &= not self._route(
                watch.topic,
                ["control_msgs/msg/JointTrajectoryControllerState"],
                lambda m, _, w=watch: w.on_state(*decoding.read_controller_state(m)),  # type: ignore[misc]
            )
        self._route("/tf", ["tf2_msgs/msg/TFMessage"], partial(add_transforms, tree, False))
        self._route("/tf_static", ["tf2_msgs/msg/TFMessage"], partial(add_transforms, tree, True))

    def _absolute(self, topic: str) -> str:
        return topic if topic.startswith("/") else f"{self._namespace}/{topic}"

    def _route(self, topic: str, types: list[str], handle: Callable[[Any, int], object]) -> str:
        """Returns why the topic cannot be used, if it cannot."""
        if (found := self._bag.types.get(topic := self._absolute(topic))) in types:
            self.handlers[topic].append(handle)
            return ""
        if found:
            return decoding.wrong_type(found, types)
        others = [name for name, kind in self._bag.types.items() if kind in types]
        return f"The bag has no {topic}" + (f", but has {', '.join(others)}. " if others else ". ")


def add_transforms(tree: RecordedTree, static: bool, message: Any, _: int = 0) -> None:
    for transform in message.transforms:
        stamp_ns = None if static else decoding.nanoseconds(transform.header.stamp)
        with suppress(SensorError):  # tf2 ignores an invalid rotation too
            pose = decoding.read_transform(transform)
            tree.add(transform.header.frame_id, transform.child_frame_id, pose, stamp_ns)
