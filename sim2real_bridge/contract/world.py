"""The gaps that a simulated robot can be given. The defaults are a perfect robot."""

from pydantic import Field

from sim2real_bridge.contract.schema import Section


class JointGaps(Section):
    """Under a joint's name, these replace the world's values. A prismatic joint has m and N."""

    position_noise_rad: float = Field(0.0, ge=0, le=1, description="Standard deviation [rad].")
    velocity_noise_rad_s: float = Field(0.0, ge=0, le=10, description="Standard deviation [rad/s].")
    position_bias_rad: float = Field(
        0.0, ge=-1, le=1, description="The encoder reads this much too high [rad]."
    )
    position_quantum_rad: float = Field(0.0, ge=0, le=1, description="The encoder's step [rad].")
    command_gain: float = Field(
        1.0, ge=0, le=10, description="The target that the servo gets, over the one that was sent."
    )
    command_offset_rad: float = Field(0.0, ge=-1, le=1, description="Added to that target [rad].")
    motor_lag_s: float = Field(
        0.0, ge=0, le=5, description="Time constant with which the servo takes it up [s]."
    )
    dead_band_rad: float = Field(
        0.0, ge=0, le=1, description="A smaller error makes no effort [rad]."
    )
    backlash_rad: float = Field(
        0.0, ge=0, le=1, description="The whole play, which is lost at each reversal [rad]."
    )
    motor_gain: float = Field(1.0, ge=0, le=10, description="Real over commanded torque.")
    stiffness_ratio: float = Field(1.0, ge=0, le=10, description="On the servo's stiffness alone.")
    damping_ratio: float = Field(1.0, ge=0, le=10, description="On its damping alone.")
    effort_ratio: float = Field(
        1.0, ge=0.001, le=10, description="Where the torque saturates, over the model's limit."
    )
    joint_friction_nm: float = Field(0.0, ge=0, le=1e4, description="Added dry friction [Nm].")
    joint_friction_ratio: float = Field(1.0, ge=0, le=100, description="On the model's own.")
    joint_drag_nm_s_rad: float = Field(
        0.0, ge=0, le=1e4, description="Added viscous friction [Nm s/rad]."
    )


class BodyGaps(Section):
    """Under a body's name, this replaces the world's value."""

    mass_ratio: float = Field(1.0, ge=0.01, le=100, description="On mass and inertia.")


class World(BodyGaps, JointGaps):
    """How a simulated robot and its surroundings differ from their model."""

    sensor_delay_s: float = Field(0.0, ge=0, le=5, description="Age of joint states and tf [s].")
    camera_delay_s: float = Field(0.0, ge=0, le=5, description="Age of what a camera sees [s].")
    inference_delay_s: float = Field(0.0, ge=0, le=5, description="Time that inference takes [s].")
    command_delay_s: float = Field(0.0, ge=0, le=5, description="Controller to servo [s].")
    jitter: float = Field(0.0, ge=0, le=1, description="Each delay varies by up to this share.")
    sensor_dropout: float = Field(
        0.0, ge=0, le=1, description="Share of the time in which readings are lost."
    )
    command_dropout: float = Field(
        0.0, ge=0, le=1, description="Share of the time in which the servo gets no new target."
    )
    dropout_s: float = Field(0.02, ge=0.001, le=5, description="Length of one such loss [s].")

    attitude_noise_rad: float = Field(
        0.0, ge=0, le=1, description="Of a floating base's IMU [rad]."
    )
    attitude_bias_rad: float = Field(
        0.0, ge=-1, le=1, description="That IMU is mounted with this much pitch [rad]."
    )
    gyro_noise_rad_s: float = Field(0.0, ge=0, le=10, description="Of that IMU's rate [rad/s].")
    gyro_bias_rad_s: float = Field(0.0, ge=-10, le=10, description="On each of its axes [rad/s].")
    odometry_noise_m_s: float = Field(0.0, ge=0, le=10, description="Of its velocity [m/s].")

    payload_kg: float = Field(0.0, ge=0, le=1e4, description="A point mass that is carried [kg].")
    payload_body: str = Field(
        "", description="What carries it. Unset, the floating base, or else the last link."
    )
    friction_ratio: float = Field(1.0, ge=0, le=100, description="On every contact's friction.")
    softness_ratio: float = Field(
        1.0, ge=0.1, le=100, description="On every contact's time constant."
    )
    drag_n_s_m: float = Field(0.0, ge=0, le=1e4, description="On each free body [N s/m].")
    push_m_s: float = Field(
        0.0, ge=0, le=100, description="A level kick to the floating base, in any direction [m/s]."
    )
    push_rad_s: float = Field(
        0.0, ge=0, le=100, description="A kick to each joint, of up to this much [rad/s]."
    )
    push_period_s: float = Field(
        4.0, ge=0.05, le=3600, description="One push comes at some time in each such period [s]."
    )

    camera_forward_m: float = Field(
        0.0, ge=-1, le=1, description="The camera is this far ahead of where tf has it [m]."
    )
    camera_left_m: float = Field(0.0, ge=-1, le=1, description="And this far to the left [m].")
    camera_up_m: float = Field(0.0, ge=-1, le=1, description="And this far above [m].")
    camera_roll_rad: float = Field(0.0, ge=-1, le=1, description="Its right side is lower [rad].")
    camera_pitch_rad: float = Field(0.0, ge=-1, le=1, description="It looks further down [rad].")
    camera_yaw_rad: float = Field(0.0, ge=-1, le=1, description="It looks further left [rad].")
    exposure_ratio: float = Field(1.0, ge=0, le=100, description="On a picture's brightness.")
    light_slope: float = Field(
        0.0, ge=-1, le=1, description="Its right edge gets this share more light, its left less."
    )
    light_warmth: float = Field(
        0.0, ge=-1, le=1, description="The light has this share more red, and less blue."
    )
    object_hue_rad: float = Field(
        0.0, ge=-3.2, le=3.2, description="Turns the colour of what moves [rad]."
    )
    background_hue_rad: float = Field(
        0.0, ge=-3.2, le=3.2, description="Turns the colour of the rest [rad]."
    )

    joints: dict[str, JointGaps] = Field({}, description="By joint name.")
    bodies: dict[str, BodyGaps] = Field({}, description="By body name.")


class EnvWorld(World):
    """Further gaps for a Gymnasium environment, in the units of its observation and action."""

    observation_noise: float = Field(0.0, ge=0, le=1e6, description="On every real number.")
    observation_bias: float = Field(0.0, ge=-1e6, le=1e6, description="Added to each.")
    observation_quantum: float = Field(0.0, ge=0, le=1e6, description="The step of each.")
    action_dead_band: float = Field(0.0, ge=0, le=1e6, description="A smaller action is zero.")
    env: dict[str, float] = Field({}, description="The environment's own attributes, by name.")
