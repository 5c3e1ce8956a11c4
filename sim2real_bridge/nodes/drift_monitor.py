"""drift_monitor: fits the joints again and again while the robot runs, and reports what changes."""

import threading
from contextlib import suppress
from pathlib import Path
from queue import Full, Queue

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.serialization import deserialize_message

from sim2real_bridge import msg
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.identified import load_identified
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.gap.drift import DriftWatch
from sim2real_bridge.nodes.reporting import Diagnostics
from sim2real_bridge.nodes.trace_feeds import POLL_S, Entry, ListeningNode
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.loading import trace_of

USED = (schema.JOINTS_TOPIC, schema.COMMAND_TOPIC, schema.SETPOINTS_TOPIC)


class DriftMonitorNode(ListeningNode):
    """It only reports. Nothing that it finds stops the robot or changes a setting."""

    def __init__(self) -> None:
        super().__init__("drift_monitor")
        parameters = self.deployment.parameters
        file = parameters.robot.identified
        self._watch = DriftWatch(load_identified(resolve(file, Path.cwd())) if file else None)
        self._run = schema.Run.of(self.deployment, self.on_sim_time)
        self._window_ns = to_ns(parameters.drift.window_s)
        self._window: list[Entry] = []
        self._moving = False
        self._waiting: Queue[list[Entry]] = Queue(maxsize=1)
        self._report: tuple[str, dict[str, str]] = "", {}
        self._diagnostics = Diagnostics(self)
        self.create_steady_timer(POLL_S, self._poll)
        threading.Thread(target=self._work, name="fitting", daemon=True).start()

    def _poll(self) -> None:
        for entry in self.heard():
            if entry.topic == schema.STATUS_TOPIC:
                status = deserialize_message(entry.encoded, msg.RelayStatus)
                self._moving = status.state == msg.RelayStatus.RUNNING and status.stage != "shadow"
            if not self._moving:
                self._window = []
            elif entry.topic in USED:
                self._window.append(entry)
                if entry.time_ns - self._window[0].time_ns >= self._window_ns:
                    with suppress(Full):  # a slow fit skips windows
                        self._waiting.put_nowait(self._window)
                    self._window = []
        drifts, estimates = self._report
        text = drifts or ("No drift." if estimates else "Waiting for motion.")
        self._diagnostics.update(
            DiagnosticStatus.WARN if drifts else DiagnosticStatus.OK, text, estimates
        )

    def _work(self) -> None:
        watch, known = self._watch, set[str]()
        while True:
            entries = self._waiting.get()
            try:
                watch.update(trace_of(entries, self._run))
            except FileError:  # a window without commands
                continue
            estimates = {
                f"{joint}.{name}": f"{value:.4g}"
                for joint, values in watch.estimates.items()
                for name, value in values.items()
            }
            self._report = " ".join(drift.text for drift in watch.drifts), estimates
            before, known = known, {drift.evidence.quantity.gap for drift in watch.drifts}
            if known - before:
                self.get_logger().warning(f"The robot has drifted. {self._report[0]}")
