"""What `sim2real identify` measured, as the gaps of a world."""

import mujoco
import numpy as np

from sim2real_bridge.contract.identified import Identified, Interval
from sim2real_bridge.contract.quantities import Array

JOINT_GAPS = {
    "gain": "command_gain",
    "offset_rad": "command_offset_rad",
    "dead_band_rad": "dead_band_rad",
    "backlash_rad": "backlash_rad",
    "noise_rad": "position_noise_rad",
    "stiffness_ratio": "stiffness_ratio",
    "damping_ratio": "damping_ratio",
    "friction_nm": "joint_friction_nm",
}


def identified_gaps(found: Identified, model: mujoco.MjModel | None) -> dict[str, Array]:
    """The low end, best fit and high end of each, for the robot that `model` simulates."""
    gaps = {
        f"joints.{joint}.{gap}": _ends(interval)
        for quantity, gap in JOINT_GAPS.items()
        for joint, interval in found.known(quantity).items()
    }
    for joint, sticking in found.known("sticking_rad").items():
        if found.joints[joint].friction_nm is None:  # a dead band then stands in for the friction
            gaps[f"joints.{joint}.dead_band_rad"] = _ends(sticking)
    gaps |= {f"bodies.{n}.mass_ratio": _ends(body.mass_ratio) for n, body in found.bodies.items()}

    # The simulated servo has a lag of its own, which must not be counted twice.
    own_s = _servo_lags_s(model) if model else {}
    lags_s, slowness_s = (
        {joint: _ends(interval) - own_s.get(joint, 0.0) for joint, interval in known.items()}
        for known in (found.known("lag_s"), found.known("time_constant_s"))
    )
    if delays_s := [*map(_ends, found.known("delay_s").values())] or [*lags_s.values()]:
        lows, values, highs = np.maximum(delays_s, 0.0).T  # the joints share one bus
        gaps["command_delay_s"] = np.array([lows.min(), np.median(values), highs.max()])
        slowness_s |= {joint: lag_s - np.median(values) for joint, lag_s in lags_s.items()}
    for joint, lag_s in slowness_s.items():
        if found.joints[joint].stiffness_ratio is None:  # else the servo's gains explain it
            gaps[f"joints.{joint}.motor_lag_s"] = np.maximum(lag_s, 0.0)
    return gaps


def _ends(interval: Interval) -> Array:
    return np.array([interval.low, interval.value, interval.high])


def _servo_lags_s(model: mujoco.MjModel) -> dict[str, float]:
    """Damping over stiffness, for each joint with a position actuator."""
    lags_s = {}
    for actuator in np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT):
        joint = model.joint(model.actuator_trnid[actuator, 0])
        stiffness, damping = -model.actuator_biasprm[actuator, 1:3]
        if stiffness > 0:
            lags_s[joint.name] = float((damping + joint.damping[0]) / stiffness)
    return lags_s
