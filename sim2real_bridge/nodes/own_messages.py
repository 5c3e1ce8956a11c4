"""Conversion between our own messages and the pipeline's plain objects."""

from array import array
from collections.abc import Sequence

from sim2real_bridge import msg
from sim2real_bridge.contract.quantities import to_ns, to_s
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.nodes.messages import doubles, duration_message, time_message
from sim2real_bridge.observation.latency import Estimate
from sim2real_bridge.pipeline.messages import (
    read_chunk,
    read_commands,
    read_observation,
    read_setpoints,
)
from sim2real_bridge.pipeline.normalizer import Observation

__all__ = ["read_chunk", "read_commands", "read_observation", "read_setpoints"]


def write_observation(
    observation: Observation, made_ns: int = 0, sensed_ns: Sequence[int] = ()
) -> msg.Observation:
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
        made=time_message(made_ns),
        sensed=[time_message(time_ns) for time_ns in sensed_ns],
        emulated=observation.emulated,
        step=duration_message(observation.step_ns),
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


def write_commands(epoch: int, command: Spline, speed_scale: float) -> msg.CommandsInFlight:
    return msg.CommandsInFlight(
        start=time_message(command.start_ns),
        step=duration_message(command.step_ns),
        epoch=epoch,
        control_points=doubles(command.points),
        speed_scale=speed_scale,
    )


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
