"""The tf2 tree, behind the pipeline's TransformTree interface."""

from rclpy.qos import QoSProfile
from rclpy.time import Time
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer, ExtrapolationException, TransformException

from sim2real_bridge.frames.transform import Transform
from sim2real_bridge.frames.tree import missing_transform, require_recent
from sim2real_bridge.nodes.base import BridgeNode, latched
from sim2real_bridge.observation.decoding import nanoseconds, read_transform

QUEUE_DEPTH = 100


class TfTree:
    def __init__(self, node: BridgeNode) -> None:
        self._node, self._buffer = node, Buffer()
        self._moving = node.inbox(TFMessage, "/tf", QoSProfile(depth=QUEUE_DEPTH))
        self._static = node.inbox(TFMessage, "/tf_static", latched(QUEUE_DEPTH))
        self._now_ns = 0
        self._fixed: dict[tuple[str, str], Transform] = {}

    def lookup(self, parent: str, child: str, stamp_ns: int) -> Transform:
        parent, child = parent.lstrip("/"), child.lstrip("/")
        for message in self._static.messages():
            self._fixed.clear()
            for transform in message.transforms:
                self._buffer.set_transform_static(transform, "tf_static")
        if fixed := self._fixed.get((parent, child)):
            return fixed
        try:
            # A chain of static transforms has no stamp, and needs none of /tf decoded.
            found = self._buffer.lookup_transform_core(parent, child, Time())
            if nanoseconds(found.header.stamp) == 0:
                return self._fixed.setdefault((parent, child), read_transform(found))
        except TransformException:
            pass
        self._take_moving()
        try:
            return self._lookup_moving(parent, child, stamp_ns)
        except TransformException as error:
            raise missing_transform(parent, child, str(error).strip(" .")) from None

    def _take_moving(self) -> None:
        messages, now_ns = self._moving.messages(), self._node.now_ns()
        if now_ns < self._now_ns:
            self._buffer.clear()  # keeps the static transforms
            messages = []
        self._now_ns = now_ns
        for message in messages:
            for transform in message.transforms:
                self._buffer.set_transform(transform, "tf")

    def _lookup_moving(self, parent: str, child: str, stamp_ns: int) -> Transform:
        try:
            found = self._buffer.lookup_transform_core(parent, child, Time(nanoseconds=stamp_ns))
        except ExtrapolationException:
            found = self._buffer.lookup_transform_core(parent, child, Time())
            require_recent(parent, child, stamp_ns - nanoseconds(found.header.stamp))
        return read_transform(found)
