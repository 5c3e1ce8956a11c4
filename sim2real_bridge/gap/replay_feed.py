"""Hands a trace's readings to the pipeline, in their order."""

from collections.abc import Iterator
from heapq import merge
from operator import itemgetter
from typing import Any, Generic, TypeVar

from sim2real_bridge.checks.bag import add_transforms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.sources import CAMERA_TYPES, JOINT_STATES
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.gap import sources
from sim2real_bridge.observation import decoding
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.observation.sensors import Sensors
from sim2real_bridge.trace.joint_table import Block
from sim2real_bridge.trace.trace import Trace

T = TypeVar("T")
CLOCK_SLACK_NS, LONGEST_WAIT_NS = to_ns(0.005), to_ns(0.5)


class Queue(Generic[T]):
    """Of items with their times of arrival."""

    def __init__(self, items: Iterator[tuple[int, T]]) -> None:
        self._items, self._next = items, next(items, None)

    def until(self, now_ns: int, stamp_ns: int | None = None) -> Iterator[T]:
        """What had arrived. Or, if it is known which stamp was the newest in use, up to that."""
        while (pair := self._next) and (
            pair[0] <= now_ns if stamp_ns is None else pair[1].stamp_ns <= stamp_ns  # type: ignore[attr-defined]
        ):
            yield pair[1]
            self._next = next(self._items, None)


def joint_readings(trace: Trace) -> Queue[JointReading]:
    def of(block: Block) -> Iterator[tuple[int, JointReading]]:
        for row, time_ns in enumerate(block.arrivals_ns.tolist()):
            yield (
                time_ns,
                JointReading(int(block.stamps_ns[row]), block.names, *block.values[:, row]),
            )

    return Queue(merge(*map(of, trace.readings), key=itemgetter(0)))


class Feed:
    def __init__(self, trace: Trace, deployment: Deployment) -> None:
        assert trace.run is not None
        self._joints, self._names = joint_readings(trace), deployment.joints
        self._order = [JOINT_STATES, *trace.run.contract.get("sources", {})]
        self._sources = {}
        for name, spec in deployment.contract.sources.items():
            if name in sources.specs(trace):
                self._sources[name] = Queue(
                    sources.readings(trace, name, None, deployment.binding(name))
                )
            elif not spec.command:
                fix = (
                    "Record with record.images set."
                    if spec.type in CAMERA_TYPES
                    else "Record with this policy."
                )
                raise FileError(trace.name, "", f"has no readings of '{name}'. {fix}")
        self._transforms = {
            t: Queue(iter(trace.topics[t])) for t in ("/tf_static", "/tf") if t in trace.topics
        }
        self.tree: Kinematics | RecordedTree = RecordedTree()
        if deployment.urdf and not self._transforms:  # as in the simulation
            self.tree = Kinematics(deployment.urdf, deployment.joints)

    def fill(self, sensors: Sensors, now_ns: int, observation: Any) -> None:
        """With what the recorded `observation` was made of, or else with what had arrived."""
        stamps_ns = map(decoding.nanoseconds, observation.sensed if observation else ())
        newest_ns = dict(zip(self._order, stamps_ns, strict=False))
        for reading in self._joints.until(now_ns, newest_ns.get(JOINT_STATES)):
            sensors.joints.add(reading)
            if isinstance(self.tree, Kinematics) and set(self._names) <= set(reading.names):
                self.tree.move([reading.position[reading.names.index(j)] for j in self._names])  # type: ignore[arg-type]
        for name, queue in self._sources.items():
            buffer = sensors.sources[name]
            due_ns, stamp_ns = now_ns, newest_ns.get(name)
            if buffer.spec.command and stamp_ns is not None:
                # Its stamp is when the normalizer took it, which can be a while after it was sent.
                due_ns = min(max(stamp_ns + CLOCK_SLACK_NS, now_ns - LONGEST_WAIT_NS), now_ns)
            for one in queue.until(due_ns, None if buffer.spec.command else stamp_ns):
                buffer.add(one)
        for topic, messages in self._transforms.items():
            for message in messages.until(now_ns):
                assert isinstance(self.tree, RecordedTree)
                add_transforms(self.tree, topic == "/tf_static", message)
