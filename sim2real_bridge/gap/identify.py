"""From a trace to the identified robot, leaving out what its motion could not tell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_bridge.contract.identified import (
    FORMAT_VERSION,
    Identified,
    IdentifiedBody,
    IdentifiedJoint,
    Interval,
)
from sim2real_bridge.gap.servo_fit import MAX_DELAY_S, Servo, fit_servo
from sim2real_bridge.gap.servo_model import P
from sim2real_bridge.gap.uncertainty import Z_95, Estimate
from sim2real_bridge.trace.trace import Samples, Trace

MOST_S = 120.0
MAX_UNEXPLAINED = 0.25
SIGNED = ("gain", "offset_rad")
# A value is known if half of its interval is within the first number, or that share of it.
TOLERANCES = {
    "delay_s": (0.005, 0.15),
    "lag_s": (0.005, 0.15),
    "time_constant_s": (0.005, 0.3),
    "gain": (0.05, 0.0),
    "offset_rad": (0.05, 0.0),
    "natural_frequency_rad_s": (0.0, 0.3),
    "zeta": (0.0, 0.3),
}
NONLINEAR = {
    "dead_band_rad": [P.DEAD_BAND],
    "friction_rad": [P.FRICTION],
    "sticking_rad": [P.DEAD_BAND, P.FRICTION],
    "backlash_rad": [P.BACKLASH],
}
STAND_IN_SHARE = 0.015  # of their sum: these stand in for each other more than the slopes show
EXCITE = "Record `sim2real excite`"


@dataclass
class JointResult:
    servo: Servo | None
    values: dict[str, Interval] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def is_known(self) -> bool:
        return bool(self.values.keys() & {"delay_s", "lag_s"}) and "gain" in self.values


@dataclass
class Identification:
    source: str
    joints: dict[str, JointResult]
    bodies: dict[str, IdentifiedBody] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def model(self) -> Identified:
        joints = {name: IdentifiedJoint(**result.values) for name, result in self.joints.items()}
        return Identified(
            format=FORMAT_VERSION, source=self.source, joints=joints, bodies=self.bodies
        )

    def summary(self) -> dict[str, Any]:
        joints = {}
        for name, result in self.joints.items():
            servo = result.servo
            joints[name] = {
                **_plain(dict.fromkeys(IdentifiedJoint.model_fields) | result.values),
                "identified": result.is_known,
                "order": servo and 1 + servo.is_second_order,
                "held_out_error_rad": servo and servo.held_out_error,
                "unexplained_share": servo and servo.unexplained,
                "notes": result.notes,
            }
        return {
            "success": any(result.is_known for result in self.joints.values()),
            "joints": joints,
            "bodies": {name: _plain(dict(body)) for name, body in self.bodies.items()},
            "notes": self.notes,
        }


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    intervals = {name: [v.low, v.high] for name, v in values.items() if v}
    return {name: v and v.value for name, v in values.items()} | {"intervals": intervals}


def interval(estimate: Estimate, lowest: float = -np.inf) -> Interval:
    value, reach = estimate.value, estimate.reach
    ends = (float(max(end, lowest)) for end in (value, value - reach, value + reach))
    return Interval(**dict(zip(("value", "low", "high"), ends, strict=True)))


def servos(trace: Trace, most_s: float) -> Iterator[Servo | None]:
    for index in range(len(trace.joints)):
        position = Samples(trace.time_s, trace.position).column(index)
        yield fit_servo(trace.command.column(index), position, most_s)


def identify(trace: Trace, progress: Callable[[float], None] = lambda _: None) -> Identification:
    joints = {}
    for name, servo in zip(trace.joints, servos(trace, MOST_S), strict=True):
        joints[name] = judge(servo)
        progress(len(joints) / len(trace.joints))
    return Identification(Path(trace.name).name, joints, notes=list(trace.notes))


def quantities(servo: Servo) -> dict[str, Estimate]:
    """By their names in the file."""
    found = {
        "delay_s": servo.sum_of(P.DELAY),
        "gain": servo.sum_of(P.GAIN),
        "time_constant_s": servo.sum_of(P.TIME_CONSTANT),
        "lag_s": servo.sum_of(P.DELAY, P.TIME_CONSTANT),
        "offset_rad": servo.estimate(lambda p: p[P.OFFSET] + servo.middle * (1 - p[P.GAIN])),
    }
    if servo.is_second_order:
        found["natural_frequency_rad_s"] = servo.estimate(lambda p: 1 / p[P.INERTIA])
        found["zeta"] = servo.estimate(lambda p: p[P.TIME_CONSTANT] / (2 * p[P.INERTIA]))
    rich = servo.nonlinear or servo
    doubt = STAND_IN_SHARE * servo.sum_of(P.DEAD_BAND, P.FRICTION, P.BACKLASH).value
    for name, parameters in NONLINEAR.items():
        if P.FRICTION in parameters and not servo.is_second_order:
            continue
        estimate = rich.sum_of(*parameters)
        if not servo.sum_of(*parameters).value:  # none was found, and at most this much was missed
            estimate = Estimate(0.0, estimate.error + estimate.value / Z_95)
        found[name] = Estimate(estimate.value, float(np.hypot(estimate.error, doubt)))
    return found | {"noise_rad": servo.noise}


def judge(servo: Servo | None) -> JointResult:
    if servo is None:
        return JointResult(None, notes=[f"Its command hardly moved. {EXCITE}."])
    result, found = JointResult(servo), quantities(servo)
    if problem := _misfit(servo, found):
        result.notes.append(problem)
        return result
    if found["delay_s"].value < 0:  # it is given as zero, and the two must still add up to the lag
        found["time_constant_s"] = Estimate(found["lag_s"].value, found["time_constant_s"].error)
    vague = []
    for name, estimate in found.items():
        least, share = TOLERANCES.get(name, (0.05 * servo.measured.std(), 0.5))
        if estimate.reach <= max(least, share * abs(estimate.value)):
            result.values[name] = interval(estimate, -np.inf if name in SIGNED else 0.0)
        else:
            vague.append(name)
    apart = {"dead_band_rad", "friction_rad"}
    if apart.intersection(vague) and "sticking_rad" in result.values:
        vague = [name for name in vague if name not in apart]
        result.notes.append("Dead band and friction cannot be told apart. Their sum is given.")
    if vague:
        result.notes.append(
            f"The motion was too poor to tell {', '.join(vague)}. {EXCITE}, with a larger "
            "amplitude or share of the limits."
        )
    if not servo.held_out_moves:
        result.notes.append("It hardly moved in the held-out stretches, so they prove little.")
    if not servo.is_second_order and servo.parameters[P.DEAD_BAND]:
        result.notes.append("In a first-order servo, dry friction counts as dead band.")
    return result


def _misfit(servo: Servo, found: dict[str, Estimate]) -> str:
    gain = found["gain"]
    if servo.measured.std() < 1.2 * servo.noise.value or abs(gain.value) < 0.05:
        return "It did not follow its command. Check that its drive is on, and both units."
    if abs(gain.value) > 9:
        return "It moved over nine times as far as its command. Give both in one unit."
    if servo.unexplained > MAX_UNEXPLAINED:
        return (
            f"No servo explains it: {servo.unexplained:.0%} of its held-out motion is left over. "
            f"Contact, saturation or other joints may have moved it. {EXCITE} in free space."
        )
    if not -0.015 < found["delay_s"].value < 0.98 * MAX_DELAY_S:
        return (
            f"Its delay is negative or over {MAX_DELAY_S:g} s. Stamp commands and positions with "
            "one clock."
        )
    return ""
