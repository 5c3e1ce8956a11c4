"""ROS 2 messages without ROS, from their real definitions."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from sim2real_bridge.contract.files import share_folder
from sim2real_bridge.contract.quantities import NS_PER_S


@cache
def typestore() -> Typestore:
    """The standard messages, and ours."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for file in sorted((share_folder() / "msg").glob("*.msg")):
        store.register(get_types_from_msg(file.read_text(), f"sim2real_bridge/msg/{file.stem}"))
    return store


def message(type_name: str, **fields: Any) -> Any:
    """Like `sensor_msgs/Imu`. Vectors may be given as lists, and nested messages as dicts."""
    make, definitions = _kind(type_name)
    unused = {name: _value(d, None) for name, d in definitions.items() if name not in fields}
    return make(**unused, **{n: _value(definitions[n], value) for n, value in fields.items()})


@cache
def _kind(type_name: str) -> tuple[Any, dict[str, Any]]:
    type_name = type_name if "/msg/" in type_name else type_name.replace("/", "/msg/")
    return typestore().types[type_name], dict(typestore().fielddefs[type_name][1])


def _value(definition: Any, given: Any) -> Any:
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
    if inner_kind == Nodetype.BASE:
        return list(given or ())
    return [_value((inner_kind, inner), item) for item in given or ()]


def stamp(time_ns: int, kind: str = "Time") -> Any:
    return typestore().types[f"builtin_interfaces/msg/{kind}"](*divmod(time_ns, NS_PER_S))


def header(time_ns: int, frame: str = "") -> Any:
    return typestore().types["std_msgs/msg/Header"](stamp(time_ns), frame)


def encode(made: Any) -> bytes:
    return bytes(typestore().serialize_cdr(made, made.__msgtype__))
