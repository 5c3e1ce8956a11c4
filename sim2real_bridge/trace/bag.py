"""Reading ROS 2 bags, in MCAP or SQLite, without ROS."""

import sqlite3
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from sim2real_bridge.contract.errors import FileError

UNREADABLE = (
    AnyReaderError,
    ReaderError,
    SerdeError,
    OSError,
    ValueError,
    struct.error,
    sqlite3.Error,
)


class Bag:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY))
            self._reader.open()
        except UNREADABLE as error:
            raise self._unreadable(error) from None
        self.types = {c.topic: c.msgtype for c in self._reader.connections}
        self.definitions = {
            c.topic: c.msgdef.data if c.msgdef.format.name == "MSG" else ""
            for c in self._reader.connections
        }

    def close(self) -> None:
        self._reader.close()

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Topic, time of recording and message, in order."""
        known = self._reader.typestore.types
        try:
            for topic, time_ns, data in self.encoded(
                [topic for topic in topics if self.types.get(topic) in known]
            ):
                yield topic, time_ns, self._reader.deserialize(data, self.types[topic])
        except UNREADABLE as error:
            raise self._unreadable(error) from None

    def encoded(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        wanted = [c for c in self._reader.connections if c.topic in topics]
        try:
            for connection, time_ns, data in self._reader.messages(wanted) if wanted else ():
                yield connection.topic, time_ns, data
        except UNREADABLE as error:
            raise self._unreadable(error) from None

    def count(self, topics: Collection[str]) -> int:
        return sum(c.msgcount for c in self._reader.connections if c.topic in topics)

    def _unreadable(self, error: Exception) -> FileError:
        fix = "Give a bag's folder, or its .mcap or .db3 file; `ros2 bag reindex` mends a cut one."
        return FileError(self._path, "", f"is not a readable ROS 2 bag ({error}). {fix}")
