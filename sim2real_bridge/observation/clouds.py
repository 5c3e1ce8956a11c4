"""PointCloud2 messages, decoded on demand."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.sources import MAX_POINTS

FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}


class Cloud:
    def __init__(self, columns: list[NDArray[Any]], content: NDArray[Any]) -> None:
        self._columns = columns  # x, y and z
        self.content = content

    @staticmethod
    def from_message(message: Any) -> "Cloud":
        """Raises SensorError."""
        shape, data = (message.height, message.width), np.frombuffer(message.data, np.uint8)
        if shape[0] * shape[1] > MAX_POINTS:
            raise SensorError(f"The cloud has over {MAX_POINTS:,} points. Thin it out first.")
        fields = {field.name: field for field in message.fields}
        order, strides = (
            ">" if message.is_bigendian else "<",
            (message.row_step, message.point_step),
        )
        try:
            columns: list[NDArray[Any]] = [
                np.ndarray(
                    shape,
                    order + FIELD_TYPES[f.datatype],
                    data,
                    f.offset * bool(data.size),
                    strides,
                )
                for f in (fields[axis] for axis in "xyz")
            ]
        except (KeyError, TypeError, ValueError):
            raise SensorError(
                f"The cloud's {len(data)} bytes and fields {sorted(fields)} do not hold x, y and z "
                f"for {shape[1]}x{shape[0]} points. Correct its publisher."
            ) from None
        return Cloud(columns, data)

    @cached_property
    def points_m(self) -> NDArray[np.float32]:
        """(3, count), without the points that mark no return: non-finite ones and the origin."""
        x, y, z = points = np.array([column.ravel() for column in self._columns], np.float32)
        valid = np.isfinite(x + y + z) & ((x != 0) | (y != 0) | (z != 0))
        return points if valid.all() else np.compress(valid, points, axis=1)
