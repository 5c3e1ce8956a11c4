"""Writes a simulated run as the messages that the recorder node would have heard."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.contract.sources import CAMERA_TYPES
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.pipeline.normalizer import Normalizer, Observation
from sim2real_bridge.pipeline.relay import Relay
from sim2real_bridge.pipeline.tracing import picture_inputs, sensed_ns
from sim2real_bridge.sim.readings_out import as_message
from sim2real_bridge.sim.timer import Timer
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.messages import header, message, stamp
from sim2real_bridge.trace.writer import TraceWriter

STATUS_PERIOD_NS, LATENCY_PERIOD_NS = to_ns(0.1), to_ns(0.5)


class SimRecorder:
    """Raises FileError if the file exists."""

    def __init__(
        self,
        file: Path,
        deployment: Deployment,
        model: mujoco.MjModel,
        more_sensors: Sequence[str] = (),
    ) -> None:
        self._deployment, self._settings = deployment, deployment.parameters.record
        if file.suffix.lower() != ".mcap":
            raise FileError(file, "", "a trace is an MCAP file. End its name with .mcap.")
        sensors = [model.sensor(index).name for index in range(model.nsensor)]
        if missing := [name for name in self._settings.signals if name not in sensors]:
            problem = f"the MuJoCo model has no sensor of that name. {suggest(missing[0], sensors)}"
            raise FileError(deployment.origin, f"record.signals.{missing[0]}", problem)
        self._sensors = [*self._settings.signals, *more_sensors]
        self.writer = TraceWriter(file, schema.Run.of(deployment, simulated=True))
        self._left_out = () if self._settings.images else picture_inputs(deployment.contract)
        self._joints_ns, self._state = 0, ""
        self._status_timer, self._latency_timer = (
            Timer(period_ns, 0) for period_ns in (STATUS_PERIOD_NS, LATENCY_PERIOD_NS)
        )

    def joints(self, reading: JointReading, now_ns: int) -> None:
        if reading.stamp_ns != self._joints_ns:
            self._joints_ns = reading.stamp_ns
            self._joint_state(schema.JOINTS_TOPIC, reading, now_ns)

    def reference(self, position: Array, now_ns: int) -> None:
        reading = JointReading(now_ns, self._deployment.joints, position)
        self._joint_state(schema.COMMAND_TOPIC, reading, now_ns)

    def sensors(self, data: mujoco.MjData, now_ns: int) -> None:
        for name in self._sensors if data.time else ():  # all zero before a first step
            self.signal(name, data.sensor(name).data, now_ns)

    def signal(self, name: str, values: ArrayLike, now_ns: int) -> None:
        self._put(schema.SIGNALS + name, "std_msgs/Float64MultiArray", now_ns, data=values)

    def source(self, name: str, reading: Reading, now_ns: int) -> None:
        spec = self._deployment.contract.sources[name]
        wanted = self._settings.images or spec.type not in CAMERA_TYPES
        if wanted and (made := as_message(reading, spec)):
            self.writer.put(schema.SOURCES + name, made, now_ns)

    def observation(self, seen: Observation, normalizer: Normalizer, now_ns: int) -> None:
        inputs = [
            {"name": name, "dtype": str(t.dtype), "shape": t.shape, "data": t.view(np.uint8)}
            for name, t in seen.inputs.items()
            if name not in self._left_out
        ]
        self._put(
            schema.OBSERVATION_TOPIC,
            "sim2real_bridge/Observation",
            now_ns,
            **_timing(seen),
            inputs=inputs,
            position=seen.position,
            last_target=seen.last_target,
            made=stamp(now_ns),
            sensed=[stamp(time_ns) for time_ns in sensed_ns(normalizer, now_ns)],
            emulated=seen.emulated,
        )

    def action(self, chunk: ActionChunk, now_ns: int) -> None:
        self._put(
            schema.ACTION_TOPIC,
            "sim2real_bridge/ActionChunk",
            now_ns,
            **_timing(chunk),
            joint_names=chunk.joints,
            positions=chunk.positions,
            raw=chunk.raw,
            inference=stamp(chunk.inference_ns, "Duration"),
            disagreement=chunk.disagreement_rad,
        )

    def commands(
        self, epoch: int, command: Spline | Setpoints | None, now_ns: int, speed_scale: float
    ) -> None:
        if isinstance(command, Setpoints):
            self._put(
                schema.SETPOINTS_TOPIC,
                schema.SETPOINTS,
                now_ns,
                stamp=stamp(command.stamp_ns),
                timeout=stamp(command.timeout_ns, "Duration"),
                epoch=epoch,
                joint_names=self._deployment.joints,
                **{name: getattr(command, name) for name in ("position", "stiffness", "damping")},
            )
            return
        curve: Any = command and {
            "start": stamp(command.start_ns),
            "step": stamp(command.step_ns, "Duration"),
            "control_points": command.points,
            "speed_scale": speed_scale,
        }
        kind = "sim2real_bridge/CommandsInFlight"
        self._put(schema.IN_FLIGHT_TOPIC, kind, now_ns, epoch=epoch, **curve or {})

    def status(self, relay: Relay, normalizer: Normalizer, now_ns: int) -> None:
        supervisor = relay.supervisor
        if self._status_timer.fires(now_ns) or supervisor.state.value != self._state:
            self._state = supervisor.state.value
            self._put(
                schema.STATUS_TOPIC,
                "sim2real_bridge/RelayStatus",
                now_ns,
                stamp=stamp(now_ns),
                state=self._state,
                stage=supervisor.stage.value,
                cause=supervisor.cause.value if supervisor.cause else "",
                message=supervisor.message,
                reason=supervisor.reason,
                warnings=relay.warnings(now_ns),
                speed_scale=relay.speed_scale,
                epoch=supervisor.epoch,
                **asdict(relay.counts),
            )
        if self._latency_timer.fires(now_ns):
            stages = normalizer.latency.estimates()
            self._put(
                schema.LATENCY_TOPIC,
                "sim2real_bridge/LatencyBudget",
                now_ns,
                stamp=stamp(now_ns),
                stages=list(stages),
                p50_s=[to_s(stage.p50_ns) for stage in stages.values()],
                p99_s=[to_s(stage.p99_ns) for stage in stages.values()],
                trusted=[stage.trusted for stage in stages.values()],
                prediction=normalizer.foresight.description,
            )

    def _joint_state(self, topic: str, reading: JointReading, now_ns: int) -> None:
        arrays = {name: getattr(reading, name) for name in ("position", "velocity", "effort")}
        names: Sequence[str] = reading.names
        head = header(reading.stamp_ns)
        self._put(topic, schema.JOINT_STATE, now_ns, header=head, name=names, **arrays)

    def _put(self, topic: str, kind: str, now_ns: int, **fields: Any) -> None:
        self.writer.put(topic, message(kind, **fields), now_ns)


def _timing(tick: Observation | ActionChunk) -> dict[str, Any]:
    step = stamp(tick.step_ns, "Duration")
    return {"stamp": stamp(tick.stamp_ns), "step": step, "epoch": tick.epoch, "tick": tick.tick}
