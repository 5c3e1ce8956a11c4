"""Each joint's limits, settled from the parameters and the URDF."""

from dataclasses import dataclass, field

import numpy as np

from sim2real_bridge.contract.parameters import ALL_JOINTS, JointLimit
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.contract.urdf import Urdf

MAX_BRAKING_S = 20.0
UNUSED = {"stiff": (), "compliant": ("acceleration", "jerk")}


@dataclass(frozen=True)
class Limits:
    """One value for each joint, in contract order, in rad or m and seconds."""

    min_position: Array
    max_position: Array
    velocity: Array
    acceleration: Array
    jerk: Array
    effort: Array = field(default_factory=lambda: np.array(np.inf))

    @property
    def braking_s(self) -> Array:
        """An upper bound on the time to stop from any allowed state."""
        peak = np.minimum(self.acceleration, 2 * np.sqrt(self.velocity * self.jerk))
        return np.asarray(self.velocity / self.acceleration + 3 * peak / self.jerk)


def settle_limits(
    joints: list[str], given: dict[str, JointLimit], urdf: Urdf | None, drive: str
) -> Limits:
    require_known(given, [ALL_JOINTS, *joints, *(urdf.joints if urdf else ())], "limits", "joint")
    for name, limit in given.items():
        for kind in limit.model_fields_set.intersection(UNUSED[drive]):
            problem = f"{drive} joints have no such limit. Remove it, or change robot.drive."
            raise SettingError(f"limits.{name}.{kind}", problem)
    limits = Limits(
        **{
            kind: np.array([_settle(joint, kind, given, urdf, drive) for joint in joints])
            for kind in JointLimit.model_fields
        }
    )
    for index, joint in enumerate(joints):
        low, high = limits.min_position[index], limits.max_position[index]
        if low >= high:
            problem = f"min_position {low:g} is not below max_position {high:g}. Correct them."
            raise SettingError(f"limits.{joint}", problem)
        if drive == "stiff" and (braking_s := limits.braking_s[index]) > MAX_BRAKING_S:
            raise SettingError(
                f"limits.{joint}",
                f"stopping could take {braking_s:.0f} s, and at most {MAX_BRAKING_S:.0f} s is "
                "supported. Lower the velocity, or raise the acceleration and jerk.",
            )
    return limits


def _settle(
    joint: str, kind: str, given: dict[str, JointLimit], urdf: Urdf | None, drive: str
) -> float:
    """A joint's own value goes before `all`; neither can be looser than the URDF."""
    own: float | None = getattr(given.get(joint), kind, None)
    shared: float | None = getattr(given.get(ALL_JOINTS), kind, None)
    rated = urdf.joints[joint].limits.get(kind) if urdf else None
    candidates = [value for value in (shared if own is None else own, rated) if value is not None]
    key = f"limits.{joint}.{kind}"
    if not candidates and (kind in UNUSED[drive] or (drive, kind) == ("stiff", "effort")):
        return np.inf
    if not candidates:
        raise SettingError(
            key,
            f"missing, and a hardware limit has no default. Set it, or limits.{ALL_JOINTS}.{kind}, "
            "from the robot's data sheet.",
        )
    tightest = max(candidates) if kind == "min_position" else min(candidates)
    if own is not None and own != tightest:
        raise SettingError(key, f"{own:g} is beyond the URDF's {rated:g}. Keep it within that.")
    return tightest
