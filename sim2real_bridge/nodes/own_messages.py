"""Conversion between our own messages and the pipeline's plain objects."""

from array import array

import numpy as np

from sim2real_bridge import msg
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.nodes.messages import doubles, duration_message, time_message
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.observation.latency import Estimate
from sim2real_bridge.pipeline.normalizer import Observation


def _rows(values: "array[float]", columns: int) -> Array:
    """Left flat if they do not fit, for the receiver's check to report."""
    flat = np.array(values)
    return flat.reshape(-1, columns) if columns and len(flat) % columns == 0 else flat


def write_observation(observation: Observation) -> msg.Observation:
    return msg.Observation(
        stamp=time_message(observation.stamp_ns),
        epoch=observation.epoch,
        tick=observation.tick,
        inputs=[
            msg.Tensor(name=name, dtype=str(t.dtype), shape=t.shape, data=array("B", t.tobytes()))
            for name, t in observation.inputs.items()
        ],
        position=doubles(observation.position),
        last_target=doubles(observation.last_target),
        emulated=observation.emulated,
        step=duration_message(observation.step_ns),
    )


def read_observation(message: msg.Observation) -> Observation:
    """Raises ValueError or TypeError if a tensor's data do not match its type and shape."""
    inputs = {t.name: np.frombuffer(t.data, t.dtype).reshape(t.shape) for t in message.inputs}
    anchors = np.array(message.position), np.array(message.last_target)
    stamp_ns = nanoseconds(message.stamp)
    return Observation(
        message.epoch,
        message.tick,
        stamp_ns,
        inputs,
        *anchors,
        message.emulated,
        nanoseconds(message.step),
    )


def write_chunk(chunk: ActionChunk) -> msg.ActionChunk:
    return msg.ActionChunk(
        stamp=time_message(chunk.stamp_ns),
        step=duration_message(chunk.step_ns),
        epoch=chunk.epoch,
        tick=chunk.tick,
        joint_names=chunk.joints,
        positions=doubles(chunk.positions),
        raw=doubles(chunk.raw),
        inference=duration_message(chunk.inference_ns),
        disagreement=chunk.disagreement_rad,
    )


def read_chunk(message: msg.ActionChunk) -> ActionChunk:
    return ActionChunk(
        message.epoch,
        message.tick,
        nanoseconds(message.stamp),
        nanoseconds(message.step),
        list(message.joint_names),
        _rows(message.positions, len(message.joint_names)),
        np.array(message.raw),
        nanoseconds(message.inference),
        message.disagreement,
    )


def write_commands(epoch: int, command: Spline, speed_scale: float) -> msg.CommandsInFlight:
    return msg.CommandsInFlight(
        start=time_message(command.start_ns),
        step=duration_message(command.step_ns),
        epoch=epoch,
        control_points=doubles(command.points),
        speed_scale=speed_scale,
    )


def read_commands(message: msg.CommandsInFlight, joints: list[str]) -> Spline | None:
    """None in shadow."""
    if not message.control_points:
        return None
    points = _rows(message.control_points, len(joints))
    return Spline(nanoseconds(message.start), nanoseconds(message.step), points)


def write_setpoints(setpoints: Setpoints, joints: list[str]) -> msg.JointSetpoints:
    return msg.JointSetpoints(
        stamp=time_message(setpoints.stamp_ns),
        timeout=duration_message(setpoints.timeout_ns),
        epoch=setpoints.epoch,
        joint_names=joints,
        position=doubles(setpoints.position),
        stiffness=doubles(setpoints.stiffness),
        damping=doubles(setpoints.damping),
    )


def read_setpoints(message: msg.JointSetpoints, joints: list[str]) -> Setpoints:
    """In the order of `joints`. The arrays are empty unless it has a finite value for each."""
    arrays, values = (message.position, message.stiffness, message.damping), np.zeros((3, 0))
    if sorted(message.joint_names) == sorted(joints) and all(len(a) == len(joints) for a in arrays):
        ordered = np.array(arrays)[:, [message.joint_names.index(joint) for joint in joints]]
        values = ordered if np.isfinite(ordered).all() else values
    return Setpoints(
        message.epoch, nanoseconds(message.stamp), nanoseconds(message.timeout), *values
    )


def write_latency(
    estimates: dict[str, Estimate], prediction: str, now_ns: int
) -> msg.LatencyBudget:
    return msg.LatencyBudget(
        stamp=time_message(now_ns),
        stages=list(estimates),
        p50_s=[to_s(estimate.p50_ns) for estimate in estimates.values()],
        p99_s=[to_s(estimate.p99_ns) for estimate in estimates.values()],
        trusted=[estimate.trusted for estimate in estimates.values()],
        prediction=prediction,
    )


def read_latency(message: msg.LatencyBudget) -> dict[str, Estimate]:
    rows = zip(message.stages, message.p50_s, message.p99_s, message.trusted, strict=False)
    return {stage: Estimate(to_ns(p50), to_ns(p99), trusted) for stage, p50, p99, trusted in rows}
