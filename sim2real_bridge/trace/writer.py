"""Writing a trace: an MCAP file of ROS 2 messages that can be read however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from mcap.writer import Writer

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import create, resolve
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.messages import encode, typestore

FLUSH_NS = to_ns(0.5)


def trace_folder(deployment: Deployment) -> Path:
    """`record.folder`, which is made if need be. Raises FileError."""
    if not (given := deployment.parameters.record.folder):
        raise FileError(deployment.origin, "record.folder", "missing. Say where the traces go.")
    try:
        (folder := resolve(given, Path.cwd())).mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        problem = f"{given} cannot be written to ({error.strerror}). Choose another folder."
        raise FileError(deployment.origin, "record.folder", problem) from None
    return folder


class TraceWriter:
    """Raises FileError if the file exists. After a failed write it raises once, and is closed."""

    def __init__(self, file: Path, run: schema.Run) -> None:
        self.file, self._stream = file, create(file)
        self._writer = Writer(self._stream)
        self._channels: dict[tuple[str, str], int] = {}
        self._flushed_ns: int | None = None
        with self._writing():
            self._writer.start("ros2", "sim2real_bridge")
            self._writer.add_metadata(schema.RUN_RECORD, run.record())
            self._stream.flush()

    @property
    def closed(self) -> bool:
        return self._stream.closed

    def put(self, topic: str, message: Any, time_ns: int) -> None:
        self.put_encoded(topic, message.__msgtype__, encode(message), time_ns)

    def put_encoded(self, topic: str, type_name: str, encoded: bytes, time_ns: int) -> None:
        """`time_ns` is when it arrived."""
        if self.closed:
            return
        with self._writing():
            if (channel := self._channels.get((topic, type_name))) is None:
                channel = self._channels[topic, type_name] = self._register(topic, type_name)
            self._writer.add_message(channel, time_ns, encoded, time_ns)
        if self._flushed_ns is None:
            self._flushed_ns = time_ns
        elif time_ns - self._flushed_ns >= FLUSH_NS:
            self._flushed_ns = time_ns
            self.flush()

    def note_outcome(self, **outcome: object) -> None:
        """`success`, `termination` or `reason`. The last word on each counts."""
        if not self.closed:
            with self._writing():
                self._writer.add_metadata(schema.OUTCOME_RECORD, schema.as_record(outcome))
            self.flush()

    def flush(self) -> None:
        if not self.closed:
            with self._writing():
                self._writer.flush()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        if not self.closed:
            with self._writing():
                self._writer.finish()  # type: ignore[no-untyped-call]
                self._stream.close()

    def _register(self, topic: str, type_name: str) -> int:
        definition, _ = typestore().generate_msgdef(type_name, ros_version=2)
        kind = self._writer.register_schema(type_name, "ros2msg", definition.encode())
        return self._writer.register_channel(topic, "cdr", kind, {"offered_qos_profiles": ""})

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with suppress(OSError):
                self._stream.close()
            problem = f"cannot be written ({error.strerror}). What it holds so far can be read."
            raise FileError(self.file, "", f"{problem} Make room on that disk.") from None
