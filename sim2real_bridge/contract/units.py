"""The units that a policy may use, against SI."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from sim2real_bridge.contract.schema import Range, Section, SettingError

GRAVITY_M_S2 = 9.81
IN_SI = {
    "rad": 1.0,
    "deg": math.pi / 180,
    "rad/s": 1.0,
    "deg/s": math.pi / 180,
    "m": 1.0,
    "cm": 0.01,
    "mm": 0.001,
    "m/s^2": 1.0,
    "g": GRAVITY_M_S2,
}
LengthUnit = Literal["m", "cm", "mm"]
RAW_DRIVE = (
    "a raw voltage or PWM output is refused. It bypasses the position servo, so no limit can be "
    "enforced and the robot cannot be braked. Train the policy to output joint positions."
)
TORQUE = (
    "a torque output is refused. It gives no position to limit, and a late or wrong torque lets "
    "the robot fall. Train the policy to output joint positions for a PD servo, and give its gains "
    "under `servo`."
)


def refuse_raw_drive(value: Any) -> Any:
    if isinstance(value, str) and value.lower() in ("voltage", "volt", "volts", "v", "pwm", "duty"):
        raise ValueError(RAW_DRIVE)
    if isinstance(value, str) and value.lower() in ("torque", "effort", "force", "current", "nm"):
        raise ValueError(TORQUE)
    return value


class JointUnit(Section):
    """How the policy writes one joint's position. A unit's name alone is short for this section."""

    unit: Annotated[
        Literal["rad", "deg", "m", "cm", "mm", "normalized"], BeforeValidator(refuse_raw_drive)
    ] = Field(description="normalized maps `range` onto `calibration`.")
    range: Range | None = Field(None, description="The policy's two ends, such as [-100, 100].")
    calibration: Range | None = Field(None, description="The joint at those ends [rad or m].")

    @model_validator(mode="after")
    def _is_calibrated(self) -> "JointUnit":
        for key, ends in (("range", self.range), ("calibration", self.calibration)):
            if self.unit != "normalized" and ends:
                raise SettingError(key, "belongs to the unit normalized. Remove one of the two.")
            if self.unit == "normalized" and (not ends or ends[0] == ends[1]):
                raise SettingError(key, "a normalized unit needs two different ends. Give them.")
        return self

    def gain_and_zero(self) -> tuple[float, float]:
        """physical = zero + gain * value"""
        if not (self.range and self.calibration):
            return IN_SI[self.unit], 0.0
        gain = (self.calibration[1] - self.calibration[0]) / (self.range[1] - self.range[0])
        return gain, self.calibration[0] - gain * self.range[0]


JointUnitSetting = Annotated[
    JointUnit, BeforeValidator(lambda value: {"unit": value} if isinstance(value, str) else value)
]
