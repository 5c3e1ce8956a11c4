"""The relay's part of a replay: from the new actions and the recorded joints to commands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.gap.replay_feed import Queue, joint_readings
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.pipeline.compliant_relay import CompliantRelay
from sim2real_bridge.pipeline.relays import make_relay
from sim2real_bridge.pipeline.stiff_relay import StiffRelay
from sim2real_bridge.safety.events import Stage
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.trace import Trace

NODES = ("frame_checker", "observation_normalizer", "policy_runner")
WARM_UP_STEPS = 15
Row = tuple[float, Array, Array]


def replay_relay(
    trace: Trace,
    deployment: Deployment,
    chunks: Sequence[tuple[int, ActionChunk]],
    tunings: Sequence[tuple[int, Deployment]],
    rows: list[Row],
) -> tuple[float, str] | None:
    """Adds each command to `rows`, beside the recorded one. Returns when and why it stopped."""
    relay, joints, start_ns = make_relay(deployment), joint_readings(trace), trace.start_ns
    phase_ns, start = _phase_ns(trace, deployment), trace.command.at(np.zeros(1))[0]
    first_ns = start_ns + (phase_ns - start_ns) % relay.step_ns
    stages = Queue((time_ns, Stage(stage)) for time_ns, stage in trace.stages)
    end_ns = start_ns + to_ns(float(trace.time_s[-1]))
    steps = [(time_ns, None) for time_ns in range(first_ns, end_ns, relay.step_ns)]

    changes = Queue(iter(tunings))

    def look(now_ns: int) -> None:
        """The controller is taken to do as it is told, and the other nodes to be well."""
        for reading in joints.until(now_ns):
            relay.robot.joints.add(reading)
        for tuned in changes.until(now_ns):
            relay.tune(tuned)
        relay.on_deadman(True, now_ns)
        for node in NODES:
            relay.on_verdict(node, [], now_ns)
        if (reference := relay.commanded(now_ns) if relay.running else None) is None:
            reference = start
        for watch in relay.robot.controllers:
            watch.on_state(JointReading(now_ns, watch.sink.joints, reference[watch.sink.columns]))

    for now_ns in range(start_ns - WARM_UP_STEPS * relay.step_ns, start_ns + 1, relay.step_ns):
        look(now_ns)
        relay.step(now_ns)  # it must have seen the robot at rest
    if not relay.arm(start_ns, first_ns, Stage(trace.stages[0][1])):
        return 0.0, f"Arming would be refused. {' '.join(relay.blockers)}"
    for now_ns, chunk in sorted([*chunks, *steps], key=lambda event: event[0]):
        if now_ns < start_ns:
            continue
        look(now_ns)
        for stage in stages.until(now_ns):
            relay.shift(stage)
        taken = chunk is None or relay.on_chunk(
            replace(chunk, epoch=relay.supervisor.epoch), now_ns
        )
        if taken and relay.is_due(now_ns, chunk is not None):
            for due_ns, position in _step(relay, deployment, now_ns, chunk is not None):
                if (time_s := trace.since(due_ns)) <= trace.command.time_s[-1]:
                    rows.append((time_s, _recorded(trace, time_s, position), position))
        if not relay.running:
            return float(trace.since(now_ns)), relay.supervisor.reason
    return None


def _step(
    relay: StiffRelay | CompliantRelay, deployment: Deployment, now_ns: int, for_chunk: bool
) -> list[tuple[int, Array]]:
    if isinstance(relay, CompliantRelay):
        return [(s.stamp_ns, s.position) for s in relay.step(now_ns) if s.stiffness.any()]
    if proposal := relay.step(now_ns, for_chunk):
        relay.sent(proposal)
    position = relay.commanded(now_ns)
    return [] if position is None else [(now_ns, position)]


def _recorded(trace: Trace, time_s: float, position: Array) -> Array:
    """A setpoint may have been due a moment sooner or later."""
    moments_s = np.array([0.0, -0.002, 0.002] if trace.command.held else [0.0]) + time_s
    near = trace.command.around(moments_s.min(), moments_s.max()).at(moments_s)
    return np.asarray(near[np.abs(near - position).max(axis=1).argmin()])


def _phase_ns(trace: Trace, deployment: Deployment) -> int:
    """A time at which the recorded relay's timer fired."""
    for _, message in trace.topics.get(schema.IN_FLIGHT_TOPIC, ()):
        if len(message.control_points):
            return nanoseconds(message.start) - to_ns(deployment.parameters.motion.commit_s)
    return trace.start_ns
