"""The parameters that say when the robot is held back or stopped."""

from typing import Literal

from pydantic import Field, model_validator

from sim2real_bridge.contract.schema import Capped, Count, Flag, Live, Range, Section, SettingError

MAX_SERVO_LAG_S = 0.5
MIN_SPEED_SCALE = 0.05


class Guards(Section):
    """When the relay stops the robot."""

    max_following_error_rad: Live[float] = Field(
        0.1,
        ge=0.0001,
        le=3,
        description="Furthest that a joint may be from where it was told to be within the last "
        "`servo_lag_s` [rad]. A prismatic joint gets a tenth of it, in metres.",
    )
    servo_lag_s: Live[float] = Field(
        0.1, ge=0, le=MAX_SERVO_LAG_S, description="How late the robot may follow its command [s]."
    )
    max_plan_error_rad: Live[float] = Field(
        0.5,
        ge=0.001,
        le=10,
        description="A command further than this from the policy's plan is an intervention [rad]. "
        "A prismatic joint gets a tenth of it, in metres.",
    )
    max_consecutive_interventions: Live[Count] = Field(
        50,
        ge=1,
        le=10_000,
        description="More relay steps than this in a row stop the robot. At half the speed "
        "scale, it takes twice as many.",
    )
    action_timeout_s: Live[float] = Field(
        1.0,
        ge=0.02,
        le=60,
        description="The robot brakes as soon as it has no action. After this long without one, "
        "the stop latches [s].",
    )
    node_timeout_s: float = Field(
        0.5, ge=0.2, le=10, description="Longest that another node of the bridge may be silent [s]."
    )
    max_sigmas: Live[float] = Field(
        6.0,
        ge=1,
        le=1000,
        description="An input this many standard deviations from training is an excursion. A "
        "range counts as four standard deviations.",
    )
    max_excursion_s: Live[float] = Field(
        0.5,
        ge=0,
        le=60,
        description="Any excursion blocks arming, and a longer one than this stops the robot [s].",
    )
    max_future_s: float = Field(
        0.02, ge=0, le=0.5, description="How far ahead of our clock a stamp may be [s]."
    )
    max_overload_s: Live[float] = Field(
        0.04, ge=0, le=5, description="How long a stiff joint's effort may be over its limit [s]."
    )
    stall_rad: Live[float] = Field(
        0.05,
        ge=0.01,
        le=3,
        description="A stiff joint that stands still while its command moves this far has stalled "
        "[rad]. A compliant one has if it stands still at 90 % of its effort limit.",
    )
    max_stall_s: Live[float] = Field(1.0, ge=0.05, le=60, description="Longest stall [s].")
    oscillation_rad: Live[float] = Field(
        0.02,
        ge=0.001,
        le=3,
        description="Smallest swing, end to end, that is an oscillation [rad].",
    )
    oscillation_hz: Live[float] = Field(
        4.0,
        ge=0.2,
        le=25,
        description="Slowest swinging that is an oscillation [Hz]. For compliant joints the "
        "default is 8, since a trotting knee swings at over 4.",
    )
    max_oscillation_s: Live[float] = Field(2.0, ge=0.1, le=60, description="Longest one [s].")
    max_disagreement_rad: Live[float] = Field(
        0.2,
        ge=0.001,
        le=10,
        description="Largest standard deviation between an ensemble's targets [rad]. A prismatic "
        "joint or a tool gets a tenth of it, in metres.",
    )
    max_tilt_rad: Live[float] = Field(
        1.0,
        ge=0.05,
        le=3.2,
        description="Furthest from upright, for compliant joints whose policy sees gravity [rad].",
    )


class Rollout(Section):
    """The stages before full speed."""

    start_speed_rad_s: Live[float] = Field(
        0.25,
        ge=0.01,
        le=1,
        description="Peak joint speed on the way to the start pose [rad/s]. A prismatic joint gets "
        "a tenth of it, in metres.",
    )
    reduced_speed: Live[float] = Field(
        0.25, ge=MIN_SPEED_SCALE, le=1, description="The speed scale under `arm_reduced`."
    )


class Operator(Section):
    """Switches in a person's hands."""

    stop_topic: str = Field(
        "external_stop",
        min_length=1,
        description="A std_msgs/Bool. True stops the robot, and blocks arming until false follows.",
    )
    deadman_topic: str = Field(
        "", description="If set, a std_msgs/Bool that must keep saying true for the robot to move."
    )
    deadman_button: Count | None = Field(
        None, ge=0, le=127, description="If set, that topic is a sensor_msgs/Joy with this button."
    )
    deadman_timeout_s: float = Field(
        0.25, ge=0.02, le=2, description="Longest time between its messages [s]."
    )

    @model_validator(mode="after")
    def _button_has_a_topic(self) -> "Operator":
        if self.deadman_button is not None and not self.deadman_topic:
            raise SettingError("deadman_topic", "missing, so the button is not heard. Set it.")
        return self


class Zone(Section):
    """A box that some links must stay inside or outside, also while braking."""

    keep: Literal["inside", "outside"] = Field(description="inside or outside.")
    links: list[str] = Field(min_length=1, description="The URDF links whose origins it binds.")
    frame: str = Field(description="The URDF link that the box is fixed to.")
    x: Range = Field(description="Lowest and highest x [m].")
    y: Range = Field(description="Lowest and highest y [m].")
    z: Range = Field(description="Lowest and highest z [m].")
    radius_m: float = Field(0.0, ge=0, le=10, description="Of a ball around each origin [m].")

    @model_validator(mode="after")
    def _is_a_box(self) -> "Zone":
        for axis, (low, high) in (("x", self.x), ("y", self.y), ("z", self.z)):
            if low >= high:
                raise SettingError(axis, "is empty or reversed. Put the lower bound first.")
        return self


class ToolLimit(Section):
    """Under the name of a URDF link."""

    max_speed_m_s: Capped[float] = Field(
        ge=0.005, le=20, description="Of its origin, against the URDF's root [m/s]."
    )


class SelfCollision(Section):
    """For stiff joints whose URDF has collision shapes. A mesh counts as its convex hull."""

    enabled: Flag = Field(True, description="Turn this off to ignore the shapes.")
    margin_m: float = Field(0.01, ge=0.002, le=0.2, description="Nearest that two links come [m].")
    ignore: list[str] = Field(
        [],
        description="Pairs that may touch, each as 'link link'. So may neighbours, and links that "
        "are within the margin in the contract's default pose.",
    )


class Motor(Section):
    """One motor's heat, under its joint's name or under `all`."""

    derate_c: float = Field(ge=20, le=250, description="The robot slows from here on [°C].")
    max_c: Capped[float] = Field(ge=20, le=250, description="It stops here [°C].")
    rated_effort: float | None = Field(
        None,
        gt=0,
        le=1e6,
        description="If the temperature is not published: the effort that, held for ever, ends at "
        "`max_c` [Nm or N].",
    )
    time_constant_s: float | None = Field(
        None, ge=0.1, le=1e5, description="The thermal time constant of that estimate [s]."
    )
    ambient_c: float = Field(25.0, ge=-40, le=150, description="Where that estimate starts [°C].")

    @model_validator(mode="after")
    def _is_consistent(self) -> "Motor":
        if not self.ambient_c < self.derate_c < self.max_c:
            raise SettingError("derate_c", "must lie between ambient_c and max_c. Correct them.")
        if (self.rated_effort is None) != (self.time_constant_s is None):
            raise SettingError("rated_effort", "give it and time_constant_s, or neither.")
        return self
