"""recorder: one trace for each arming. It has a process of its own, and only listens."""

import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.interfaces import Nodetype
from rosbags.typesys import get_types_from_msg
from rosidl_runtime_py import get_interface_path
from std_srvs.srv import SetBool

from sim2real_bridge import msg
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.sources import CAMERA_TYPES
from sim2real_bridge.nodes import base
from sim2real_bridge.nodes.reporting import Diagnostics
from sim2real_bridge.nodes.trace_feeds import POLL_S, Entry, ListeningNode
from sim2real_bridge.observation.decoding import accepted_types
from sim2real_bridge.pipeline.tracing import picture_inputs
from sim2real_bridge.safety.events import EVENTS, Cause, Effect, Stage
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.messages import typestore
from sim2real_bridge.trace.writer import TraceWriter, trace_folder

CAMERA_DEPTH, MAX_EARLIER = 15, 100_000
AFTER_FIRST_STAMP = 16  # of a list of transforms
FLUSH_S = 0.5
TF = ["tf2_msgs/msg/TFMessage"]


class RecorderNode(ListeningNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        deployment = self.deployment
        self._settings = settings = deployment.parameters.record
        self._folder = trace_folder(deployment)
        self._run = schema.Run.of(deployment, simulated=self.on_sim_time)
        self._left_out = [] if settings.images else picture_inputs(deployment.contract)
        # Kept however old they are.
        self._standing: dict[str, dict[bytes, Entry]] = {"/tf_static": {}, schema.TUNING_TOPIC: {}}
        self._subscribe()
        self._earlier: deque[Entry] = deque(maxlen=MAX_EARLIER)
        self._writer: TraceWriter | None = None
        self._until_ns: int | None = None  # once the run has ended
        self._epoch, self._labelled = 0, False
        self._problem, self._flush_s = "", 0.0
        self._diagnostics = Diagnostics(self)
        self._unheard = {schema.STATUS_TOPIC, schema.JOINTS_TOPIC, schema.OBSERVATION_TOPIC}
        self.create_steady_timer(POLL_S, self._poll)

    def _subscribe(self) -> None:
        deployment, ours = self.deployment, "sim2real_bridge/msg/"
        self.listen(schema.OBSERVATION_TOPIC, base.OBSERVATION_TOPIC, [ours + "Observation"], 200)
        self.listen(schema.ACTION_TOPIC, base.POLICY_ACTION_TOPIC, [ours + "ActionChunk"])
        self.listen(schema.LATENCY_TOPIC, base.LATENCY_TOPIC, [ours + "LatencyBudget"])
        self.listen(schema.TUNING_TOPIC, base.TUNING_TOPIC, [ours + "Tuning"], once=True)
        self.listen("/tf", "/tf", TF)
        self.listen("/tf_static", "/tf_static", TF, 100, once=True)
        for name, spec in deployment.contract.sources.items():
            traced, topic, types = (
                schema.SOURCES + name,
                deployment.topic(name),
                accepted_types(spec),
            )
            if spec.type not in CAMERA_TYPES:
                self.listen(traced, topic, types, once=spec.command)
            elif self._settings.images:  # one lost packet would lose a whole picture
                self.listen(traced, topic, types, CAMERA_DEPTH, once=True)
            if spec.command:
                self._standing[traced] = {}
        for name, signal in self._settings.signals.items():
            self.listen(schema.SIGNALS + name, signal.topic or name, sorted(schema.SIGNAL_TYPES))

    def wind_down(self) -> bool:
        self._poll()
        if self._writer:
            with self._writing():
                if self._until_ns is None:
                    self._writer.note_outcome(termination="shutdown")
                self._close()
        return True

    def _poll(self) -> None:
        entries = self.heard()
        if self._unheard:
            self._unheard -= {entry.topic for entry in entries}
            if not self._unheard:  # the relay waits for this service before it arms
                self.create_service(SetBool, base.LABEL_SERVICE, self._on_label)
        for entry in entries:
            with self._writing():
                self._take(entry)
        if self._writer and time.monotonic() >= self._flush_s:
            self._flush_s = time.monotonic() + FLUSH_S
            with self._writing():
                self._writer.flush()
                self._require_room()
        text = f"Writing {self._writer.file}." if self._writer else "Waiting for an arming."
        level = DiagnosticStatus.ERROR if self._problem else DiagnosticStatus.OK
        self._diagnostics.update(level, self._problem or text, {})

    def _take(self, entry: Entry) -> None:
        if entry.topic == schema.OBSERVATION_TOPIC and self._left_out:
            seen = deserialize_message(entry.encoded, msg.Observation)
            seen.inputs = [tensor for tensor in seen.inputs if tensor.name not in self._left_out]
            entry = entry._replace(encoded=serialize_message(seen))
        if entry.topic == schema.STATUS_TOPIC:
            self._on_status(deserialize_message(entry.encoded, msg.RelayStatus), entry.time_ns)
        self._remember(entry)
        if self._until_ns is None or entry.time_ns <= self._until_ns:
            self._write(entry)
        elif self._labelled:
            self._close()

    def _remember(self, entry: Entry) -> None:
        earlier, oldest_ns = self._earlier, entry.time_ns - to_ns(self._settings.before_s)
        earlier.append(entry)
        while not oldest_ns <= earlier[0].time_ns <= entry.time_ns + to_ns(self._settings.before_s):
            old = earlier.popleft()
            if (kept := self._standing.get(old.topic)) is not None:
                kept[old.encoded[AFTER_FIRST_STAMP:] if old.topic == "/tf_static" else b""] = old

    def _on_status(self, status: msg.RelayStatus, time_ns: int) -> None:
        running = status.state == msg.RelayStatus.RUNNING
        if running and status.epoch != self._epoch:
            self._epoch = status.epoch
            self._close()
            self._open(time_ns)
        elif self._writer and not running and self._until_ns is None:
            self._until_ns = time_ns + to_ns(self._settings.after_s)
            self._writer.note_outcome(termination=status.cause, reason=status.reason)
            if (
                status.cause
                and EVENTS[Cause(status.cause)].effect(Stage(status.stage)) is Effect.FAULT
            ):
                self._writer.note_outcome(success=False)
        if self._until_ns is not None and status.state == msg.RelayStatus.BRAKING:
            self._until_ns = time_ns + to_ns(self._settings.after_s)

    def _open(self, time_ns: int) -> None:
        self._until_ns, self._labelled, self._problem = None, False, ""
        self._require_room()
        stem = (
            f"{time.strftime('%Y%m%d-%H%M%S')}{self.get_namespace().rstrip('/').replace('/', '-')}"
        )
        names = (self._folder / f"{stem}{f'_{n}' * bool(n)}.mcap" for n in count())
        self._writer = TraceWriter(next(file for file in names if not file.exists()), self._run)
        self.get_logger().info(f"Recording to {self._writer.file}.")
        first_ns = self._earlier[0].time_ns if self._earlier else time_ns
        for kept in self._standing.values():
            for entry in kept.values():
                self._write(entry._replace(time_ns=first_ns))
        for entry in self._earlier:
            # A status from the run before would be taken for the start of this one.
            if entry.topic != schema.STATUS_TOPIC:
                self._write(entry)

    def _write(self, entry: Entry) -> None:
        if self._writer:
            _define(entry.type_name)
            self._writer.put_encoded(entry.topic, entry.type_name, entry.encoded, entry.time_ns)

    def _close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _require_room(self) -> None:
        if shutil.disk_usage(self._folder).free < 1e6 * self._settings.min_free_mb:
            problem = f"has under {self._settings.min_free_mb:g} MB free, so recording has ended."
            raise FileError(self._folder, "", f"{problem} Make room, and arm again.")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A failure ends this trace, and nothing else."""
        try:
            yield
        except (FileError, OSError) as error:
            self._problem = str(error)
            self.get_logger().error(self._problem)
            with suppress(FileError):
                self._close()

    def _on_label(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._poll()
        response.message = "No trace is open. Label a run before the next arming, and only once."
        if writer := self._writer:
            with self._writing():
                writer.note_outcome(success=request.data)
                self._labelled = response.success = True
                response.message = f"{writer.file} is a {'success' if request.data else 'failure'}."
        return response


def _define(type_name: str) -> None:
    """A message of the user's own, from its package."""
    if type_name in (store := typestore()).types:
        return
    found: Any = get_types_from_msg(Path(get_interface_path(type_name)).read_text(), type_name)
    for _, (kind, detail) in found[type_name][1]:
        inner = detail[0] if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE) else (kind, detail)
        if inner[0] == Nodetype.NAME:
            _define(inner[1])
    store.register(found)
