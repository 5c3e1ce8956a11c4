"""Arrays in msgpack, as the policy servers write them. No pickle is ever read."""

import io
from collections.abc import Callable
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

MAX_REPLY_BYTES = 16_000_000
Encoder = Callable[[NDArray[Any]], dict[Any, Any]]


def openpi_array(array: NDArray[Any]) -> dict[Any, Any]:
    data, dtype = _bytes(array), array.dtype.str
    return {b"__ndarray__": True, b"data": data, b"dtype": dtype, b"shape": array.shape}


def msgpack_numpy_array(array: NDArray[Any]) -> dict[Any, Any]:
    data, dtype = _bytes(array), array.dtype.str
    return {b"nd": True, b"type": dtype, b"kind": b"", b"shape": array.shape, b"data": data}


def npy_array(array: NDArray[Any]) -> dict[Any, Any]:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": file.getbuffer()}


def pack(message: Any, encoder: Encoder) -> bytes:
    content: bytes = msgpack.packb(message, default=encoder)
    return content


def unpack(content: bytes | bytearray) -> Any:
    """Arrays stay as they were sent, so that only those that are used are decoded."""
    return msgpack.unpackb(content, strict_map_key=False)


def to_array(value: Any) -> NDArray[Any]:
    """Numbers in any of the three encodings, or in plain lists. Raises ValueError for others."""
    if not isinstance(value, dict):
        array = np.array(value)
    elif "as_npy" in value:
        array = np.lib.format.read_array(io.BytesIO(value["as_npy"]), allow_pickle=False)
    elif value.get(b"kind") or not (b"__ndarray__" in value or value.get(b"nd")):
        raise ValueError("it is no array of numbers")
    else:
        dtype = np.dtype(str(value.get(b"dtype") or value[b"type"]))
        array = np.frombuffer(value[b"data"], dtype).reshape(value[b"shape"])
    if array.dtype.kind not in "fiub":
        raise ValueError("it is no array of numbers")
    return array


def _bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
