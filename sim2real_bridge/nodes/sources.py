"""Subscriptions to the robot's sensors and commands."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import JointState

from sim2real_bridge.nodes.base import BridgeNode, best_effort, latched
from sim2real_bridge.nodes.messages import nanoseconds, read_joint_state, xyz, xyzw
from sim2real_bridge.observation.joints import JointBuffer
from sim2real_bridge.observation.sensors import Reading

MESSAGE_TYPES = {"point": PointStamped, "pose": PoseStamped}
# Deep enough that a slow gripper's message survives among a fast arm's.
JOINT_QUEUE_DEPTH = 100


class JointFeed:
    def __init__(self, node: BridgeNode, buffer: JointBuffer) -> None:
        self._buffer = buffer
        self._inbox = node.inbox(JointState, buffer.topic, best_effort(JOINT_QUEUE_DEPTH))

    def update(self) -> None:
        """Decodes from the newest message back, only until every joint has been seen."""
        seen = None
        for encoded in reversed(self._inbox.take()):
            seen = self._buffer.add(read_joint_state(self._inbox.decode(encoded)), seen)
            if seen.all():
                break


class SourceFeed:
    def __init__(self, node: BridgeNode, name: str) -> None:
        self._node, self._source = node, node.deployment.contract.sources[name]
        self._topic = node.deployment.topic(name)
        self._inboxes = [node.inbox(MESSAGE_TYPES[self._source.type], self._topic)]
        self._may_be_latched = self._source.command

    def newest(self) -> Reading | None:
        """None if nothing has arrived since the last call."""
        messages = [message for inbox in self._inboxes if (message := inbox.newest())]
        if messages:
            self._may_be_latched = False
            return _read(messages[0])
        if self._may_be_latched:
            self._look_for_latched()
        return None

    def _look_for_latched(self) -> None:
        """A goal that was latched before we started only reaches a subscriber that asks for it."""
        subscription = self._inboxes[0].subscription
        publishers = self._node.get_publishers_info_by_topic(subscription.topic_name)
        if any(p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in publishers):
            self._inboxes.append(self._node.inbox(subscription.msg_type, self._topic, latched(1)))
            self._may_be_latched = False


def _read(message: Any) -> Reading:
    if isinstance(message, PointStamped):
        values = xyz(message.point)
    else:
        values = xyz(message.pose.position) + xyzw(message.pose.orientation)
    return Reading(nanoseconds(message.header.stamp), message.header.frame_id, np.array(values))
