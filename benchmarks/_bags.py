"""ROS 2 messages and bags, made without ROS from the real message definitions."""

from dataclasses import dataclass, field

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

TYPES = get_typestore(Stores.ROS2_JAZZY)
START_NS = 1_800_000_000 * 10**9


def message(type_name, **fields):
    """Like `sensor_msgs/Imu`. Vectors may be given as lists, and nested messages as dicts."""
    type_name = type_name if "/msg/" in type_name else type_name.replace("/", "/msg/")
    definitions = dict(TYPES.fielddefs[type_name][1])
    assert fields.keys() <= definitions.keys(), (type_name, fields.keys() - definitions.keys())
    return TYPES.types[type_name](**{n: _value(d, fields.get(n)) for n, d in definitions.items()})


def _value(definition, given):
    kind, detail = definition
    if kind == Nodetype.BASE:
        return given if given is not None else "" if detail[0] == "string" else 0
    if kind == Nodetype.NAME:
        if isinstance(given, list | tuple | np.ndarray):
            given = dict(zip("xyzw", map(float, given), strict=False))
        return message(detail, **(given or {})) if isinstance(given, dict | None) else given
    (inner_kind, inner), length = detail
    if inner_kind == Nodetype.BASE and inner[0] != "string":
        return np.array([0] * length if given is None else given, inner[0]).ravel()
    return [_value((inner_kind, inner), item) for item in given or ()]


def stamp(time_ns):
    return message("builtin_interfaces/Time", sec=time_ns // 10**9, nanosec=time_ns % 10**9)


def header(time_ns, frame=""):
    return {"stamp": stamp(time_ns), "frame_id": frame}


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
