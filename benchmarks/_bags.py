"""ROS 2 messages and bags, made without ROS from the real message definitions."""

from dataclasses import dataclass, field

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from sim2real_bridge.trace.messages import header, message, stamp, typestore

__all__ = ["START_NS", "TYPES", "Scene", "Stream", "header", "image", "message", "stamp"]

TYPES = typestore()
START_NS = 1_800_000_000 * 10**9


def image(pixels, encoding, time_ns=START_NS, frame="camera"):
    pixels = np.ascontiguousarray(pixels)
    return message(
        "sensor_msgs/Image",
        header=header(time_ns, frame),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        step=pixels[0].nbytes,
        data=pixels.view(np.uint8),
    )


@dataclass
class Stream:
    """`make(stamp_ns)` gives each message, which is recorded `delay_s` after its stamp."""

    make: object
    rate_hz: float
    delay_s: float = 0.002
    edits: list = field(default_factory=list)  # each changes a message in place


@dataclass
class Scene:
    streams: dict
    transforms: dict = field(default_factory=dict)  # child: [parent, xyz, scipy Rotation]

    def record(self, path, duration_s, random, storage=StoragePlugin.MCAP):
        transforms = [
            {
                "header": header(START_NS, parent),
                "child_frame_id": child,
                "transform": {"translation": list(xyz), "rotation": rotation.as_quat()},
            }
            for child, (parent, xyz, rotation) in self.transforms.items()
        ]
        events = [(START_NS, "/tf_static", message("tf2_msgs/TFMessage", transforms=transforms))]
        for topic, stream in self.streams.items():
            for time_s in np.arange(0, duration_s, 1 / stream.rate_hz):
                delay_s = stream.delay_s * random.uniform(0.8, 1.2)
                made = stream.make(START_NS + round((time_s - delay_s) * 1e9))
                for edit in stream.edits:
                    edit(made)
                events.append((START_NS + round(time_s * 1e9), f"/{topic}", made))
        with Writer(path, version=9, storage_plugin=storage) as writer:
            kinds = {topic: made.__msgtype__ for _, topic, made in events}
            connections = {
                t: writer.add_connection(t, k, typestore=TYPES) for t, k in kinds.items()
            }
            for time_ns, topic, made in sorted(events, key=lambda event: event[0]):
                writer.write(connections[topic], time_ns, TYPES.serialize_cdr(made, kinds[topic]))
        return path
