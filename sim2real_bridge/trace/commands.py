"""The kinds of message in which a recording can hold what the joints were told."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import NS_PER_S
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.joint_table import Block
from sim2real_bridge.trace.recording import Topic

TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
ARRAY = "std_msgs/msg/Float64MultiArray"
DECODED_TYPES = {schema.SETPOINTS, TRAJECTORY, ARRAY}
WANTED = "the controller's state, or the topic that commands it"
Point = tuple[int, tuple[str, ...], Any]  # when it is due, for which joints, and the positions


def candidates(types: dict[str, str], ours: bool) -> list[list[str]]:
    """The nearer to the drive, the better."""
    if ours:
        return [[name] for name in (schema.COMMAND_TOPIC, schema.SETPOINTS_TOPIC) if name in types]

    def of(kind: str) -> list[str]:
        return [name for name, found in types.items() if found == kind]

    def commanding(kind: str, wanted: bool) -> list[str]:
        return [name for name in of(kind) if ("command" in name or "cmd" in name) == wanted]

    states = of(schema.CONTROLLER_STATE)
    # Humble publishes each controller's state twice, under an old and a new name.
    states = [n for n in states if n.replace("/state", "/controller_state") not in {*states} - {n}]
    return [
        states,
        of(schema.SETPOINTS),
        commanding(schema.JOINT_STATE, True),
        commanding(ARRAY, True),
        of(TRAJECTORY),
        commanding(schema.JOINT_STATE, False),
        commanding(ARRAY, False),
    ]


def decode(topic: Topic, order: Sequence[str], readings: list[Block]) -> tuple[list[Block], bool]:
    """And whether each command is held until the next."""
    # Commands without a stamp are moved onto the clock of the joint states.
    offset_ns = int(np.median(readings[0].arrivals_ns - readings[0].stamps_ns))
    offset_ns *= abs(offset_ns) > 60 * NS_PER_S
    queues: dict[tuple[str, ...], list[Point]] = defaultdict(list)
    for time_ns, message in topic:
        points = list(_points(topic, message, time_ns - offset_ns, tuple(order)))
        if not points:
            continue
        queue, from_ns = queues[points[0][1]], points[0][0]
        if topic.type_name == TRAJECTORY:
            from_ns = max(time_ns - offset_ns, _ns(message.header.stamp))
            points = _replacing(queue, points, from_ns)
        while queue and queue[-1][0] >= from_ns:  # a new message withdraws what is not yet due
            queue.pop()
        queue += points
    blocks = []
    for names, queue in queues.items():
        due_ns = np.array([point[0] for point in queue])
        blocks.append(Block(names, due_ns, due_ns, np.array([[point[2] for point in queue]])))
    return blocks, topic.type_name != TRAJECTORY


def _replacing(queue: list[Point], points: list[Point], from_ns: int) -> list[Point]:
    """A trajectory leads on from where the last one was when it came."""
    later = [point for point in points if point[0] > from_ns] or [(from_ns + 1, *points[-1][1:])]
    index = len(queue)
    while index and queue[index - 1][0] >= from_ns:
        index -= 1
    if not (around := queue[max(index - 1, 0) : index + 1]):
        return later
    times_ns, columns = [p[0] - from_ns for p in around], np.array([p[2] for p in around]).T
    return [(from_ns, points[0][1], [np.interp(0, times_ns, c) for c in columns]), *later]


def _points(topic: Topic, message: Any, time_ns: int, order: tuple[str, ...]) -> Iterator[Point]:
    if topic.type_name == ARRAY:
        if len(message.data) != len(order):
            problem = f"has {len(message.data)} values and no names. Give the controller's joints"
            raise FileError(
                topic.origin, topic.name, f"{problem} in order, as --command-joints A,B."
            )
        yield time_ns, order, message.data
    elif topic.type_name == TRAJECTORY:
        start_ns, names = _ns(message.header.stamp) or time_ns, tuple(message.joint_names)
        for point in message.points:
            if len(point.positions) == len(names):
                yield start_ns + _ns(point.time_from_start), names, point.positions
    elif len(message.position) == len(message.joint_names) and message.stiffness.any():
        yield max(_ns(message.stamp), time_ns), tuple(message.joint_names), message.position


def _ns(stamp: Any) -> int:
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)
