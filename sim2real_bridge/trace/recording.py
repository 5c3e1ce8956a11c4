"""The messages of a trace or a bag, still encoded. An MCAP file is read as far as it is whole."""

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from mcap.exceptions import InvalidMagic, McapError
from mcap.records import Channel, Message, Metadata, Schema
from mcap.stream_reader import StreamReader
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from zstandard import ZstdError

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.trace.bag import Bag
from sim2real_bridge.trace.messages import typestore

Progress = Callable[[float], None]  # is told the share that is done
PROGRESS_EVERY = 20_000
DAMAGED = (McapError, ZstdError, struct.error, ValueError, RuntimeError, KeyError)


@dataclass
class Topic:
    name: str
    type_name: str
    definition: str  # as the file gives it, if it does
    origin: Path
    times_ns: list[int] = field(default_factory=list)  # of arrival
    encoded: list[bytes] = field(default_factory=list)

    def add(self, time_ns: int, encoded: bytes) -> None:
        self.times_ns.append(time_ns)
        self.encoded.append(encoded)

    def decode(self, index: int) -> Any:
        try:
            return self._types.deserialize_cdr(self.encoded[index], self.type_name)
        except (SerdeError, TypesysError, KeyError) as error:
            problem = f"has a {self.type_name} that cannot be decoded ({error}). Record it again."
            raise FileError(self.origin, self.name, problem) from None

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        return ((time_ns, self.decode(index)) for index, time_ns in enumerate(self.times_ns))

    @cached_property
    def _types(self) -> Typestore:
        """Our own messages may have gained fields since, so the file's word goes first."""
        ours = typestore()
        known = self.type_name in ours.types
        if not self.definition or (
            known and ours.generate_msgdef(self.type_name, ros_version=2)[0] == self.definition
        ):
            return ours
        store = get_typestore(Stores.EMPTY)
        store.register(get_types_from_msg(self.definition, self.type_name))
        return store


Sink = Callable[[int, bytes], None]


class Recording:
    """`route` is asked once for each topic who takes its messages, if anyone."""

    def __init__(self, path: Path, route: Callable[[Topic], Sink | None]) -> None:
        self.metadata: dict[str, dict[str, str]] = {}
        self.types: dict[str, str] = {}
        self.cut_short = False
        self._path, self._route = path, route

    def take(self, entries: Iterable[tuple[int, str, str, bytes]]) -> None:
        """In place of a file's messages."""
        sink_for = cache(self._sink)
        for time_ns, topic, type_name, encoded in entries:
            if sink := sink_for(topic, type_name, ""):
                sink(time_ns, encoded)

    def read(self, progress: Progress) -> None:
        self._progress = progress
        if self._path.suffix.lower() == ".mcap" and not self._path.is_dir():
            self._read_mcap()
        else:
            self._read_bag()

    def _sink(self, name: str, type_name: str, definition: str) -> Sink | None:
        self.types[name] = type_name
        return self._route(Topic(name, type_name, definition, self._path))

    def _read_bag(self) -> None:
        with closing(Bag(self._path)) as bag:
            sinks = {n: self._sink(n, kind, bag.definitions[n]) for n, kind in bag.types.items()}
            wanted = {name: sink for name, sink in sinks.items() if sink}
            total = max(bag.count(wanted), 1)
            for number, (name, time_ns, encoded) in enumerate(bag.encoded(wanted)):
                wanted[name](time_ns, bytes(encoded))
                if not number % PROGRESS_EVERY:
                    self._progress(number / total)

    def _read_mcap(self) -> None:
        schemas: dict[int, Schema] = {}
        sinks: dict[int, Sink | None] = {}
        for record in self._records():
            if isinstance(record, Message):
                if sink := sinks.get(record.channel_id):
                    sink(record.log_time, record.data)
            elif isinstance(record, Schema):
                schemas[record.id] = record
            elif isinstance(record, Channel) and record.id not in sinks:
                sinks[record.id], kind = None, schemas.get(record.schema_id)
                if kind and record.message_encoding == "cdr":
                    text = kind.data.decode(errors="replace") * (kind.encoding == "ros2msg")
                    sinks[record.id] = self._sink(record.topic, kind.name, text)
            elif isinstance(record, Metadata):
                self.metadata.setdefault(record.name, {}).update(record.metadata)

    def _records(self) -> Iterator[Any]:
        number = 0
        try:
            size = max(self._path.stat().st_size, 1)
            with self._path.open("rb") as stream:
                reader = StreamReader(stream, validate_crcs=True, record_size_limit=size)
                for number, record in enumerate(reader.records, start=1):
                    yield record
                    if not number % PROGRESS_EVERY:
                        self._progress(stream.tell() / size)
        except OSError as error:
            problem = f"cannot be read ({error.strerror}). Check the path."
            raise FileError(self._path, "", problem) from None
        except DAMAGED as error:
            if not number:
                what = (
                    "is no MCAP file" if isinstance(error, InvalidMagic) else "is cut off at once"
                )
                problem = f"{what}. Give a trace, a ROS 2 bag, or a table that is named .csv."
                raise FileError(self._path, "", problem) from None
            self.cut_short = True
