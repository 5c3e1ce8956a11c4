"""The file that `sim2real identify` writes: what was measured of a robot, with intervals.

Each joint is described from outside, as a servo that is sent `command`:

    target = gain * command(t - delay_s) + offset_rad
    error  = target - x, less dead_band_rad on either side of zero
    x      follows the error with time_constant_s, against friction_rad
    y      = x, behind a play of backlash_rad, plus noise_rad

A value that the motion could not tell is left out.
"""

import statistics
from pathlib import Path

from pydantic import Field, model_validator

from sim2real_bridge.contract import schema
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.parameters import MAX_ACTUATOR_S
from sim2real_bridge.contract.schema import Count, Section, SettingError
from sim2real_bridge.contract.yaml_file import read_mapping

FORMAT_VERSION = 1


class Interval(Section):
    """An estimate, and the range that holds the truth 95 times in 100."""

    value: float = Field(description="The best fit.")
    low: float = Field(description="The lower end.")
    high: float = Field(description="The upper end.")

    @model_validator(mode="after")
    def _is_ordered(self) -> "Interval":
        if not self.low <= self.value <= self.high:
            raise SettingError("value", "is not between low and high. Correct the three.")
        return self


Known = Interval | None


class IdentifiedJoint(Section):
    """Angles are metres for a prismatic joint, and torques newtons."""

    delay_s: Known = Field(None, description="From a command to the start of its effect [s].")
    gain: Known = Field(None, description="Settled position over commanded position.")
    time_constant_s: Known = Field(
        None, description="The servo's lag; 2 * zeta / omega for one of the second order [s]."
    )
    lag_s: Known = Field(None, description="The sum of the two, which slow motion also tells [s].")
    natural_frequency_rad_s: Known = Field(None, description="Omega, for the second order [rad/s].")
    zeta: Known = Field(None, description="For the second order: 1 is critically damped.")
    offset_rad: Known = Field(None, description="Settled position at a command of zero [rad].")
    dead_band_rad: Known = Field(None, description="A smaller error makes no effort [rad].")
    friction_rad: Known = Field(None, description="Dry friction over the stiffness [rad].")
    sticking_rad: Known = Field(None, description="The sum of the two, which is told better [rad].")
    backlash_rad: Known = Field(None, description="The whole play [rad].")
    noise_rad: Known = Field(None, description="Of the position, as a standard deviation [rad].")
    # These need a MuJoCo model.
    stiffness_ratio: Known = Field(None, description="Real over nominal servo stiffness.")
    damping_ratio: Known = Field(None, description="Real over nominal damping, the servo's too.")
    damping_nm_s_rad: Known = Field(None, description="That damping itself [Nm s/rad].")
    drag_nm_s_rad: Known = Field(None, description="What of it the effort overcomes [Nm s/rad].")
    friction_nm: Known = Field(None, description="Dry friction beyond the model's own [Nm].")

    @model_validator(mode="after")
    def _is_physical(self) -> "IdentifiedJoint":
        for name, interval in self:
            if interval and interval.low < 0 and name not in ("gain", "offset_rad"):
                raise SettingError(name, "cannot be negative. Correct it.")
        return self


class IdentifiedBody(Section):
    """One body of the MuJoCo model. Its inertia scales with its mass."""

    mass_kg: Interval = Field(description="Its mass [kg].")
    mass_ratio: Interval = Field(description="The same, over the model's.")

    @model_validator(mode="after")
    def _has_mass(self) -> "IdentifiedBody":
        if min(self.mass_kg.low, self.mass_ratio.low) <= 0:
            raise SettingError("mass_kg", "must be above zero, as must mass_ratio. Correct it.")
        return self


class Identified(Section):
    """What was measured of one robot."""

    format: Count = Field(description=f"The version of this file format: {FORMAT_VERSION}.")
    source: str = Field("", description="The recording that it was fitted to.")
    joints: dict[str, IdentifiedJoint] = Field(min_length=1, description="By joint name.")
    bodies: dict[str, IdentifiedBody] = Field({}, description="By body name.")

    def known(self, name: str) -> dict[str, Interval]:
        """One of a joint's quantities, for the joints that have it."""
        values = {joint: getattr(found, name) for joint, found in self.joints.items()}
        return {joint: interval for joint, interval in values.items() if interval}


def load_identified(file: Path) -> Identified:
    values = read_mapping(file)
    schema.require_format(values, FORMAT_VERSION, file)
    return schema.validate(Identified, values, file)


def for_prediction(file: Path, joints: list[str], compliant: bool) -> dict[str, float]:
    """The parameters that the file stands for."""
    found = load_identified(file)
    if not set(joints) & set(found.joints):
        problem = f"has none of the policy's joints, only {', '.join(found.joints)}."
        raise FileError(file, "joints", f"{problem} Identify this robot.")
    # A stiff joint is predicted as its command, a little late. A compliant one's lag is modelled.
    name, values = "delay_s" if compliant else "lag_s", {}
    if delays_s := [i.value for joint, i in found.known(name).items() if joint in joints]:
        values["latency.actuator_s"] = statistics.median(delays_s)
        if values["latency.actuator_s"] > MAX_ACTUATOR_S:
            problem = f"is over {MAX_ACTUATOR_S:g} s, the most that can be predicted over."
            raise FileError(file, name, f"{problem} Speed the drive up, or train with that delay.")
    for ratio in ("stiffness_ratio", "damping_ratio") if compliant else ():
        own = found.known(ratio)
        values |= {f"model.{j}.{ratio}": own[j].value for j in joints if j in own}
    return values
