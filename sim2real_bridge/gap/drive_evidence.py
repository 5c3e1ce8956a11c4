"""Evidence from between a command and its joint: by the efforts if there are any, else by a fit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import identify, uncertainty
from sim2real_bridge.gap.evidence import Evidence, Quantity, between, onset_s
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.gap.sensor_evidence import MAX_SAMPLES, quantum
from sim2real_bridge.gap.servo_fit import Servo
from sim2real_bridge.gap.servo_law import Change, JointRun, Law, velocity_of
from sim2real_bridge.gap.servo_model import P
from sim2real_bridge.gap.timing_evidence import DELAY_FLOOR_S
from sim2real_bridge.gap.uncertainty import Estimate

FIT_S = 20.0
RESOLVED_S = 0.0015  # a delay that is known this well can be told from the servo's own lag
GAIN_FLOOR, OFFSET_FLOOR_RAD, LOST_FLOOR_RAD = 0.015, 0.004, 0.002
SHARE_FLOOR, LEAST_RAD = 0.07, 4e-4
IDENTIFY = "Run `sim2real identify`, and simulate and predict with its result."

DELAY = Quantity(
    "timing",
    "delay from command to effect",
    "ms",
    "Find the {difference} in the controller, bus or drive. Or add them to latency.actuator_s and "
    "sim.command_delay_s.",
    pools=True,
)
LAG = replace(
    DELAY,
    name="lag behind the command",
    caveat="This motion is too smooth to tell a delay from a slower servo. `sim2real excite` can.",
)
GAIN = Quantity(
    "actuator",
    "gain",
    "%",
    "Check the transmission ratio and command scale of {subject}, or simulate a gain of {real}.",
    caveat="A wrong gain in the drive looks the same as a wrong scale in its encoder.",
    pools=True,
)
OFFSET = Quantity(
    "observation",
    "offset from the command",
    "mrad",
    "Set the zero of {subject} again: it is {difference} off.",
    caveat="An encoder's wrong zero looks the same as an offset that is added to the command.",
    pools=True,
)
LOST = Quantity(
    "actuator",
    "dead band and play",
    "mrad",
    "Take up the play or the dead band of {subject}, or train with {real} of it.",
    pools=True,
)
DEAD_BAND = replace(
    LOST,
    name="dead band",
    repair="Remove the dead band from the drive of {subject}, or train with {real} of it.",
)
PLAY = replace(
    LOST, name="backlash", repair="Take up the play in {subject}, or train with {real} of it."
)
SOFTNESS = Quantity(
    "actuator",
    "error for a given effort",
    "%",
    "Correct the servo gains or torque constant of {subject}, or divide the simulator's by {real}.",
    pools=True,
)
FADE = Quantity(
    "actuator",
    "loss of stiffness during the run",
    "%",
    "Look for heat or a sagging supply at {subject}, and set `thermal`.",
    pools=True,
)
DAMPING = Quantity(
    "actuator",
    "added damping, over the stiffness,",
    "ms",
    "Correct the damping gain of {subject}, or simulate the real one.",
    pools=True,
)
CEILING = Quantity(
    "actuator",
    "effort ceiling",
    "%",
    "Raise the torque limit of {subject}, or train with it at {real} of the simulated peak.",
)
SOFT = ("softness", "spring", "fade")
BY_TERM = {  # and the least change that matters
    "delay_s": (DELAY, DELAY_FLOOR_S),
    "offset": (OFFSET, OFFSET_FLOOR_RAD),
    "gain": (GAIN, GAIN_FLOOR),
    "dead_band": (DEAD_BAND, LOST_FLOOR_RAD),
    "play": (PLAY, 2 * LOST_FLOOR_RAD),
    "softness": (SOFTNESS, SHARE_FLOOR),
    "spring": (SOFTNESS, SHARE_FLOOR),
    "damping_s": (DAMPING, 1.5 * DELAY_FLOOR_S),
    "fade": (FADE, 1.5 * SHARE_FLOOR),
}
TOP_SPEED = Quantity(
    "actuator",
    "share of its motion at top speed",
    "%",
    "Lower the velocity limit of {subject} to what it can do, and train with that.",
    only_rises=True,
)
NO_EFFORT = "Without efforts, more mass or drag looks the same as a softer servo. Record them."
SLOWNESS = Quantity("transition", "time constant", "ms", IDENTIFY, 1, NO_EFFORT, pools=True)
INERTIA = replace(SLOWNESS, name="inverse natural frequency")
FRICTION = replace(SLOWNESS, name="dry friction over stiffness", unit="mrad")
MISFIT = Quantity(
    "actuator",
    "motion that no servo explains",
    "%",
    "Look for saturation in {subject}. Record its effort, which shows it.",
    tier=1,
    caveat="Without efforts, saturation looks the same as an outside force. Record them.",
    only_rises=True,
)


def has_efforts(pair: Pair) -> bool:
    return pair.sim.effort is not None and pair.real.effort is not None


def drive_evidence(pair: Pair) -> Iterator[Evidence]:
    if has_efforts(pair):
        return law_evidence(pair)
    return fit_evidence(pair, identify.servos(pair.sim, FIT_S), identify.servos(pair.real, FIT_S))


def fit_evidence(
    pair: Pair, sims: Iterable[Servo | None], reals: Iterable[Servo | None]
) -> Iterator[Evidence]:
    velocities = velocity_of(pair.sim), velocity_of(pair.real)
    for index, (joint, sim, real) in enumerate(zip(pair.sim.joints, sims, reals, strict=True)):
        if sim and real:
            yield from _from_fits(joint, sim, real, pair.scale[index])
            ours, theirs = (_top_speed_share(velocity[:, index]) for velocity in velocities)
            if real.unexplained > 2 * sim.unexplained + 0.02:
                yield Evidence(TOP_SPEED, joint, ours, theirs, 0.0, 0.1)


def law_evidence(pair: Pair) -> Iterator[Evidence]:
    traces = pair.sim, pair.real
    velocities = [velocity_of(trace) for trace in traces]
    noise = uncertainty.white_noise(
        pair.real.time_s[:MAX_SAMPLES], pair.real.position[:MAX_SAMPLES]
    )
    step = max(quantum(column) for trace in traces for column in trace.position.T)
    for index, joint in enumerate(pair.sim.joints):
        sim, real = (JointRun(t, v, index) for t, v in zip(traces, velocities, strict=True))
        if not (sim.is_usable and real.is_usable):
            continue
        # Below an encoder's step, a joint seems not to follow at all.
        least = LEAST_RAD * pair.scale[index] + (step + noise[index]) / 2
        law, _ = sim.explain(sim.fit(), 0.0, least)
        livelier = np.clip(real.liveliness / max(sim.liveliness, 1e-12), 1, 10)
        law, changes = real.explain(law, livelier * sim.cost(law) + _noise_cost(real, law), least)
        # The simulator's compliance is known for the efforts that it saw, and no further.
        stretch = max(real.peak / max(sim.peak, 1e-12), 1)
        for change in changes:
            found = _from_change(joint, change, real.time_s, pair.scale[index], least)
            yield replace(found, floor=found.floor * (stretch**2 if change.term in SOFT else 1))
        if real.peak < sim.peak and (since_s := real.saturation_s(law, least)) is not None:
            yield Evidence(CEILING, joint, 1.0, real.peak / sim.peak, 0.0, SHARE_FLOOR, since_s)


def _noise_cost(run: JointRun, law: Law) -> float:
    return float(uncertainty.white_noise(run.time_s, run.residuals(law)[:, None])[0] ** 2)


def _from_change(joint: str, change: Change, time_s: Array, scale: float, least: float) -> Evidence:
    quantity, floor = BY_TERM[change.term]
    if others := [BY_TERM[t][0].name for t in change.rivals if BY_TERM[t][0].gap != quantity.gap]:
        alike = f"In this motion, another {others[0]} would look the same as this {quantity.name}."
        quantity = replace(
            quantity, caveat=f"{alike} A run of `sim2real excite` has more to go by."
        )
    before, after, error = change.before, change.after, change.error
    floor = max(
        floor * (scale if quantity.unit == "mrad" else 1),
        abs(after - before) * least / change.effect,
    )
    return Evidence(quantity, joint, before, after, error, floor, onset_s(time_s, change.excess))


def _offset(at_centre: Evidence, gain: Evidence, centre: float) -> Evidence:
    """A gain acts from zero, and so moves the centre too. Only the rest is an offset."""
    explained = np.array([-1, 1]) * 2 * gain.error + gain.difference
    low, high = sorted([0.0, *(explained * centre)])[::2] if gain.score > 0.7 else (0.0, 0.0)
    rest = at_centre.difference - np.clip(at_centre.difference, low, high)
    return replace(at_centre, real=at_centre.sim + float(rest))


def _from_fits(joint: str, sim: Servo, real: Servo, scale: float) -> Iterator[Evidence]:
    size = float(sim.measured.std())
    sent = np.abs(real.measured - real.measured[0])
    since_s = onset_s(real.time_s, np.minimum(sent, 0.3 * size))

    def compare(quantity: Quantity, floor: float, *terms: P) -> Evidence:
        return between(quantity, joint, sim.sum_of(*terms), real.sum_of(*terms), floor, since_s)

    lag_s = float(sim.parameters[P.TIME_CONSTANT])
    delay = compare(DELAY, DELAY_FLOOR_S, P.DELAY)
    if sim.is_second_order != real.is_second_order:
        # The first order takes the other's faster lag for a delay.
        p = (sim if sim.is_second_order else real).parameters
        delay = replace(delay, error=delay.error + p[P.INERTIA] ** 2 / p[P.TIME_CONSTANT] / 2)
    slowness = compare(SLOWNESS, DELAY_FLOOR_S + SHARE_FLOOR * lag_s, P.TIME_CONSTANT)
    yield from (delay, replace(slowness, error=max(slowness.error, delay.error)))
    if delay.error > RESOLVED_S and max(delay.score, slowness.score) < 1:
        yield compare(LAG, DELAY_FLOOR_S + SHARE_FLOOR * lag_s, P.DELAY, P.TIME_CONSTANT)
    if sim.is_second_order and real.is_second_order:
        floor_s = DELAY_FLOOR_S / 2 + SHARE_FLOOR / 2 * float(sim.parameters[P.INERTIA])
        yield compare(INERTIA, floor_s, P.INERTIA)
        yield compare(FRICTION, LOST_FLOOR_RAD * scale, P.FRICTION)
    yield (gain := compare(GAIN, GAIN_FLOOR, P.GAIN))
    offsets = [_at(servo, sim.middle) for servo in (sim, real)]
    offset = between(OFFSET, joint, offsets[0], offsets[1], OFFSET_FLOOR_RAD * scale, 0.0)
    yield _offset(offset, gain, sim.middle)
    ours, theirs = (s.estimate(lambda p: p[P.DEAD_BAND] + p[P.BACKLASH] / 2) for s in (sim, real))
    yield between(LOST, joint, ours, theirs, LOST_FLOOR_RAD * scale, since_s)
    floor = 0.05 + sim.unexplained + OFFSET_FLOOR_RAD * scale / max(size, 1e-12)
    since_s = onset_s(real.time_s, np.abs(real.measured - real.predicted))
    yield Evidence(MISFIT, joint, sim.unexplained, real.unexplained, 0.0, floor, since_s)


def _at(servo: Servo, command: float) -> Estimate:
    return servo.estimate(lambda p: p[P.OFFSET] + (p[P.GAIN] - 1) * (command - servo.middle))


def _top_speed_share(velocity: Array) -> float:
    """Of the way that a joint went."""
    speed = np.abs(velocity)
    top = np.quantile(speed, 0.98)
    return float(speed[speed > 0.8 * top].sum() / max(speed.sum(), 1e-12))
