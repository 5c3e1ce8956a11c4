"""Evidence from between a command and its joint: by the efforts if there are any, else by a fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.gap import identify
from sim2real_bridge.gap.evidence import Evidence, Quantity, between, onset_s
from sim2real_bridge.gap.pairing import Pair
from sim2real_bridge.gap.servo_fit import Servo
from sim2real_bridge.gap.servo_law import Law, Term, fit_law, saturated, velocity_of
from sim2real_bridge.gap.servo_model import P
from sim2real_bridge.gap.timing_evidence import DELAY_FLOOR_S
from sim2real_bridge.gap.uncertainty import Estimate

FIT_S = 20.0
RESOLVED_S = 0.0015  # a delay that is known this well can be told from the servo's own lag
GAIN_FLOOR, OFFSET_FLOOR_RAD, LOST_FLOOR_RAD = 0.015, 0.004, 0.002
SHARE_FLOOR, SPRING_FLOOR_RAD = 0.07, 4e-4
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
SOFTNESS = Quantity(
    "actuator",
    "error for a given effort",
    "%",
    "Correct the servo gain or torque constant of {subject}, or scale the simulator's to match.",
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
    "damping over stiffness",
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
TOP_SPEED = Quantity(
    "actuator",
    "share of its motion at top speed",
    "%",
    "Lower the velocity limit of {subject} to what it can do, and train with that.",
    only_rises=True,
)
NO_EFFORT = "Without efforts, more mass or drag looks the same as a softer servo. Record them."
SLOWNESS = Quantity("transition", "time constant", "ms", IDENTIFY, False, NO_EFFORT, pools=True)
INERTIA = replace(SLOWNESS, name="inverse natural frequency")
FRICTION = replace(SLOWNESS, name="dry friction over stiffness", unit="mrad")
MISFIT = Quantity(
    "actuator",
    "motion that no servo explains",
    "%",
    "Look for saturation in {subject}. Record its effort, which shows it.",
    direct=False,
    caveat="Without efforts, saturation looks the same as an outside force. Record them.",
    only_rises=True,
)


def has_efforts(pair: Pair) -> bool:
    return pair.sim.effort is not None and pair.real.effort is not None


def drive_evidence(pair: Pair) -> Iterator[Evidence]:
    traces = pair.sim, pair.real
    velocities = [velocity_of(trace) for trace in traces]
    if not has_efforts(pair):
        fits = zip(*(identify.servos(trace, FIT_S) for trace in traces), strict=True)
        for index, (ours, theirs) in enumerate(fits):
            if ours and theirs:
                yield from _from_fits(pair.sim.joints[index], ours, theirs, pair.scale[index])
                shares = [_top_speed_share(velocity[:, index]) for velocity in velocities]
                yield Evidence(TOP_SPEED, pair.sim.joints[index], *shares, 0.0, 0.2)  # type: ignore[call-arg]
        return
    for index, joint in enumerate(pair.sim.joints):
        centre, scale = float(pair.sim.position[:, index].mean()), pair.scale[index]
        sim, real = (
            fit_law(trace, velocity, index, centre, scale)
            for trace, velocity in zip(traces, velocities, strict=True)
        )
        if sim and real:
            yield from _from_laws(joint, sim, real, centre, scale)
        yield from _ceiling(pair, index)


def _from_laws(joint: str, sim: Law, real: Law, centre: float, scale: float) -> Iterator[Evidence]:
    change = real.coefficients - sim.coefficients

    def compare(quantity: Quantity, floor: float, *terms: Term) -> Evidence:
        effect = np.abs(real.features[:, terms] @ change[list(terms)])
        since_s = onset_s(real.time_s, effect)
        return between(quantity, joint, sim.sum_of(*terms), real.sum_of(*terms), floor, since_s)

    delay = compare(DELAY, DELAY_FLOOR_S, Term.DELAY)
    if delay.error > RESOLVED_S:
        yield compare(LAG, DELAY_FLOOR_S, Term.DELAY, Term.LAG)
    else:
        yield delay
        floor_s = DELAY_FLOOR_S + 2 * SHARE_FLOOR * abs(sim.coefficients[Term.LAG])
        yield compare(DAMPING, floor_s, Term.LAG)
    gain = compare(GAIN, GAIN_FLOOR, Term.GAIN)
    yield replace(gain, sim=gain.sim + 1, real=gain.real + 1)
    yield _offset(compare(OFFSET, OFFSET_FLOOR_RAD * scale, Term.OFFSET), gain, centre)
    lost = Term.DEAD_BAND, Term.COMMAND_PLAY, Term.OUTPUT_PLAY
    yield compare(LOST, LOST_FLOOR_RAD * scale, *lost)
    compliance = sim.sum_of(Term.COMPLIANCE)
    if compliance.value > 3 * compliance.error:
        spring = max(float(sim.features[:, Term.COMPLIANCE].std()) * compliance.value, 1e-12)
        floor = SHARE_FLOOR + SPRING_FLOOR_RAD * scale / spring
        for quantity, term, more in ((SOFTNESS, Term.COMPLIANCE, 1), (FADE, Term.FADE, 1.5)):
            yield _as_share(compare(quantity, 0.0, term), compliance.value, more * floor)


def _as_share(evidence: Evidence, whole: float, floor: float) -> Evidence:
    sim, real, error = (value / whole for value in (evidence.sim, evidence.real, evidence.error))
    return replace(evidence, sim=sim, real=real, error=error, floor=floor)


def _offset(at_centre: Evidence, gain: Evidence, centre: float) -> Evidence:
    """A gain acts from zero, and so moves the centre too. Only the rest is an offset."""
    explained = np.array([-1, 1]) * 2 * gain.error + gain.difference
    low, high = sorted([0.0, *(explained * centre)])[::2] if gain.score > 0.7 else (0.0, 0.0)
    rest = at_centre.difference - np.clip(at_centre.difference, low, high)
    return replace(at_centre, real=at_centre.sim + float(rest))


def _ceiling(pair: Pair, index: int) -> Iterator[Evidence]:
    sim, real = (np.asarray(trace.effort)[:, index] for trace in (pair.sim, pair.real))
    if (flat := saturated(real)).any() and (peak := np.quantile(np.abs(sim), 0.998)):
        share, since_s = float(np.abs(real[flat]).mean() / peak), pair.real.time_s[flat.argmax()]
        if share < 1 or saturated(sim).any():
            yield Evidence(CEILING, pair.sim.joints[index], 1.0, share, 0.0, 0.08, float(since_s))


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
    """Of the way that a joint went. A sine makes 0.44 of it within a tenth of its top speed."""
    speed = np.abs(velocity)
    top = np.quantile(speed, 0.98)
    return float(speed[speed > 0.8 * top].sum() / max(speed.sum(), 1e-12))
