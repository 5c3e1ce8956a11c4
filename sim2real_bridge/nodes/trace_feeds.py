"""What the recorder and the drift monitor hear. No subscription can hold a publisher back."""

import os
from bisect import bisect
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock

from sim2real_bridge import msg
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.nodes import base, own_messages, wire
from sim2real_bridge.nodes.sources import Topic
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.messages import encode, header, message

POLL_S = 0.05
DEPTH = 4000  # seconds of a fast topic, for a disk that stalls
CLOCK_TICKS = 20_000
SAMPLE_NS = to_ns(0.005)
NICENESS = 10


class Entry(NamedTuple):
    time_ns: int
    topic: str
    type_name: str
    encoded: bytes


class _Sent(bytes):
    """With the wall time at which its publisher sent it."""

    wall_ns: int


class _TimedInbox(base.Inbox):
    def take(self) -> list[bytes]:
        taken: list[bytes] = []
        for encoded, info in islice(iter(self._take, None), self._depth):
            taken.append(sent := _Sent(encoded))
            sent.wall_ns = info["source_timestamp"]
        return taken


class ListeningNode(base.BridgeNode):
    """Reads in batches, at a low priority. Each message still has the time that it was sent."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        os.nice(NICENESS)
        deployment = self.deployment
        self._ticks = (
            self.inbox(Clock, "/clock", base.best_effort(DEPTH)) if self.on_sim_time else None
        )
        self._clock_ticks: deque[tuple[int, int]] = deque(maxlen=CLOCK_TICKS)
        self._feeds: list[tuple[str, Topic]] = []
        self.listen(schema.JOINTS_TOPIC, deployment.topic(JOINT_STATES), [schema.JOINT_STATE])
        self.listen(schema.STATUS_TOPIC, base.STATUS_TOPIC, ["sim2real_bridge/msg/RelayStatus"])
        self.listen(
            schema.IN_FLIGHT_TOPIC, base.COMMANDS_TOPIC, ["sim2real_bridge/msg/CommandsInFlight"]
        )
        if deployment.is_compliant:
            self.listen(schema.SETPOINTS_TOPIC, deployment.command_topics[0], [schema.SETPOINTS])
        watched = deployment.parameters.robot.use_controller_state
        self._readers: dict[str, wire.NamedJoints] = {}
        self._sampled: list[int] = []  # the joints whose command no controller reports
        for sink in deployment.sinks:
            if watched and not sink.is_sampled:
                self._readers[sink.name] = wire.NamedJoints()
                self.listen(
                    sink.name, f"{sink.controller}/controller_state", [schema.CONTROLLER_STATE]
                )
            else:
                self._sampled += sink.columns
        self._curve: Any = None
        self._sampled_ns, self._scaling = 0, 0.0

    def inbox(self, message_type: type, topic: str, qos: QoSProfile | None = None) -> base.Inbox:
        return _TimedInbox(super().inbox(message_type, topic, qos).subscription)

    def listen(
        self, name: str, topic: str, types: list[str], depth: int = DEPTH, once: bool = False
    ) -> None:
        """What may be published only `once` is taken reliably, if it is offered so."""
        self._feeds.append(
            (name, Topic(self, topic, types, "auto", depth, prefer_reliable=once, latched=once))
        )

    def heard(self) -> list[Entry]:
        """Since the last call, in order."""
        taken = [(name, topic.type_name, m) for name, topic in self._feeds for m in topic.take()]
        times_ns = self._on_our_clock([m.wall_ns for *_, m in taken])  # type: ignore[attr-defined]
        entries = sorted(
            (Entry(t, *one) for t, one in zip(times_ns, taken, strict=False)),
            key=lambda e: e.time_ns,
        )
        return [made for entry in entries for made in self._as_traced(entry)]

    def _on_our_clock(self, walls_ns: list[int]) -> list[int]:
        """Simulated time is what /clock last said when each was sent."""
        if self._ticks is None:
            return walls_ns
        ticks = self._clock_ticks
        sent: list[Any] = self._ticks.take()
        ticks.extend((m.wall_ns, nanoseconds(self._ticks.decode(m).clock)) for m in sent)
        if not ticks:
            return [0] * len(walls_ns)
        return [ticks[max(bisect(ticks, (wall_ns,)) - 1, 0)][1] for wall_ns in walls_ns]

    def _as_traced(self, entry: Entry) -> Iterator[Entry]:
        """Every stiff output's command becomes one kind of message."""
        if reader := self._readers.get(entry.topic):
            reference, scaling, *_ = reader.controller_state(entry.encoded)
            if len(reference.position):
                yield _command(
                    entry.time_ns, reference.stamp_ns, reference.names, reference.position
                )
            if scaling != self._scaling:
                self._scaling, kind = scaling, "std_msgs/msg/Float64"
                yield Entry(
                    entry.time_ns, schema.SCALING_TOPIC, kind, encode(message(kind, data=scaling))
                )
            return
        yield entry
        if not self._sampled:
            return
        if entry.topic == schema.IN_FLIGHT_TOPIC:
            heard = deserialize_message(entry.encoded, msg.CommandsInFlight)
            self._curve = own_messages.read_commands(heard, self.deployment.joints)
        if self._curve and entry.time_ns - self._sampled_ns >= SAMPLE_NS:
            self._sampled_ns, names = entry.time_ns, np.array(self.deployment.joints)[self._sampled]
            yield _command(
                entry.time_ns,
                entry.time_ns,
                names.tolist(),
                self._curve.at(entry.time_ns)[self._sampled],
            )


def _command(time_ns: int, stamp_ns: int, names: Any, position: Any) -> Entry:
    state = message(schema.JOINT_STATE, header=header(stamp_ns), name=names, position=position)
    return Entry(time_ns, schema.COMMAND_TOPIC, schema.JOINT_STATE, encode(state))
