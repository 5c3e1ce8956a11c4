"""The robot's parameters. Validation, ROS descriptors and the reference page all come from here."""

from typing import Literal

from pydantic import Field, model_validator

from sim2real_bridge.contract.outputs import Output
from sim2real_bridge.contract.runner_parameters import Runner
from sim2real_bridge.contract.safety_parameters import (
    MIN_SPEED_SCALE,
    Guards,
    Motor,
    Operator,
    Rollout,
    SelfCollision,
    ToolLimit,
    Zone,
)
from sim2real_bridge.contract.schema import Count, Flag, Live, Range, Section
from sim2real_bridge.contract.sources import Axes
from sim2real_bridge.contract.trace_parameters import Drift, Record
from sim2real_bridge.contract.world import JointGaps, World

ALL_JOINTS = "all"
MAX_ACTUATOR_S = 0.12
COMPLIANT_OSCILLATION_HZ = 8.0


class Robot(Section):
    """The robot and its controller."""

    urdf: str = Field(
        "",
        description="The robot's URDF: a path from this file's folder, or a package:// URL. It "
        "gives position and velocity limits; servo emulation and simulation need it.",
    )
    drive: Literal["stiff", "compliant"] = Field(
        "stiff",
        description="stiff joints get trajectories; compliant ones get setpoints with the gains of "
        "the contract's `servo`.",
    )
    mujoco_model: str = Field(
        "",
        description="For compliant joints: a MuJoCo file with a position actuator on each joint, "
        "to predict with. A floating base needs one, with a floor.",
    )
    identified: str = Field(
        "",
        description="What `sim2real identify` wrote. Prediction takes its delay, and for compliant "
        "joints its servo and masses too.",
    )
    setpoint_topic: str = Field("joint_setpoints", description="Where compliant joints listen.")
    controller: str = Field(
        "joint_trajectory_controller",
        description="The joint_trajectory_controller of all joints, unless `outputs` are given.",
    )
    use_controller_state: Flag = Field(
        True,
        description="Start from the controller's reference and watch it. Turn this off only for a "
        "controller that publishes no state; arming then starts from the measured position.",
    )
    temperature_topic: str = Field(
        "dynamic_joint_states",
        description="For `thermal`: a control_msgs/DynamicJointState with the temperatures.",
    )
    temperature_interface: str = Field("temperature", description="Their interface there [°C].")
    prediction: Literal["auto", "none"] = Field(
        "auto", description="none shows the policy the joints as measured, with nothing predicted."
    )
    difference_velocity: Flag = Field(
        False, description="Where the driver reports no velocity, take it from the positions."
    )
    emulate_servo: Flag = Field(
        True, description="Emulate the servo of training, if the contract describes one."
    )


class JointLimit(Section):
    """Limits on the command, under a joint's name or under `all`. They have no defaults."""

    min_position: float | None = Field(
        None, ge=-1e4, le=1e4, description="Lowest position [rad or m]."
    )
    max_position: float | None = Field(
        None, ge=-1e4, le=1e4, description="Highest position [rad or m]."
    )
    velocity: float | None = Field(
        None, ge=1e-3, le=1e3, description="Highest speed [rad/s or m/s]."
    )
    acceleration: float | None = Field(
        None, ge=1e-2, le=1e5, description="Highest acceleration [rad/s^2 or m/s^2]."
    )
    jerk: float | None = Field(
        None, ge=1e-1, le=1e8, description="Highest jerk [rad/s^3 or m/s^3]."
    )
    effort: float | None = Field(
        None,
        ge=1e-3,
        le=1e6,
        description="For compliant joints, in place of acceleration and jerk: the most that "
        "stiffness * (setpoint - position) may be. For stiff ones, if set: the most that the "
        "driver may report [Nm or N].",
    )


class SourceBinding(Section):
    """Where one of the contract's sources, or `joint_states`, comes from."""

    topic: str = Field("", description="Its topic. Empty means the source's own name.")
    max_age_s: float | None = Field(
        None,
        ge=0.001,
        le=3600,
        description="An older reading stops the robot [s]. Unset, it is 0.1 for a sensor, and a "
        "command never goes stale, except that a twist command drops to zero after 0.5.",
    )
    reliability: Literal["auto", "reliable", "best_effort"] = Field(
        "auto", description="auto is reliable for commands and cameras whose publisher offers it."
    )
    frame: str = Field(
        "", description="The data's frame, if the message names none or a wrong one."
    )
    data_axes: Axes | None = Field(
        None, description="The axes that the numbers really use, if not those of their frame."
    )
    encoding: str = Field(
        "", description="An image's real encoding, such as bgr8, if it says 8UC3 or a wrong one."
    )
    depth_unit_m: float | None = Field(
        None, ge=1e-6, le=1000, description="Unset, 0.001 for integer depth and 1 for float."
    )
    zero_depth_is_invalid: Flag = Field(
        False, description="For a float depth image that writes 0 for no return."
    )
    camera_info_topic: str = Field("", description="Empty means camera_info beside the image.")
    frozen_after_s: float | None = Field(
        None,
        ge=0.05,
        le=3600,
        description="For a sensor that always has noise: identical data for this long is a fault "
        "[s]. Unset, it is a fault only once the robot has moved.",
    )


class JointModel(Section):
    """What is known of one compliant joint, for prediction only."""

    stiffness_ratio: float = Field(1.0, ge=0.1, le=10, description="Real over commanded stiffness.")
    damping_ratio: float = Field(1.0, ge=0.1, le=10, description="Real over commanded damping.")
    inertia: float | None = Field(
        None,
        ge=1e-7,
        le=1e6,
        description="Predicts a lone joint, if there is no other model [kg m^2].",
    )


class Latency(Section):
    """Priors, which stand until a measurement can be trusted."""

    inference_s: float = Field(0.005, ge=0, le=60, description="From observation to action [s].")
    actuator_s: Live[float] = Field(
        0.0, ge=0, le=MAX_ACTUATOR_S, description="From a command to its effect [s]."
    )
    uncompensated_s: Live[float] = Field(
        0.0,
        ge=0,
        le=1,
        description="Leave this much of the delay alone, for a policy that bears it better than "
        "a prediction's error [s].",
    )
    measure_actuator: Flag = Field(True, description="Turn this off to keep the prior for good.")


class Motion(Section):
    """How actions become a trajectory."""

    rate_hz: float = Field(50.0, ge=10, le=250, description="Trajectories sent a second [Hz].")
    commit_s: float = Field(
        0.04,
        ge=0.02,
        le=0.5,
        description="The stretch ahead that a new trajectory leaves unchanged [s]. Half of it "
        "must cover the transport to the controller, and any offset between the clocks.",
    )
    blend_s: Live[float] = Field(
        0.6,
        ge=0,
        le=5,
        description="Longest time for a new chunk to fade in [s]. One that differs by much "
        "takes 60 ms.",
    )
    bandwidth_rad_s: Live[float] = Field(
        20.0, ge=2, le=200, description="Higher follows the actions closer; lower is smoother."
    )
    speed_scale: Live[float] = Field(
        1.0,
        ge=MIN_SPEED_SCALE,
        le=1,
        description="Scales the velocity limits. On stiff joints the policy runs in slow motion.",
    )


class Realtime(Section):
    """Scheduling of the relay's process. It refuses to start if what is set is not permitted."""

    priority: Count | None = Field(
        None,
        ge=0,
        le=98,
        description="SCHED_FIFO priority, or 0 for ordinary scheduling. Keep it below the "
        "controller's 50. Unset, it is 40 where that is permitted, except on simulated time.",
    )
    cpus: list[Count] = Field([], description="The cores to pin it to. Unset, any.")


class SimJoint(JointGaps):
    """One simulated joint, under its name. A gap given here replaces that of all joints."""

    start_position: float | None = Field(
        None, description="Unset, it is the contract's default position [rad or m]."
    )
    stiffness: float | None = Field(
        None, gt=0, le=1e8, description="Unset, a stiff servo is fitted to the inertia [Nm/rad]."
    )
    damping: float | None = Field(
        None, ge=0, le=1e7, description="Unset, the servo is critically damped [Nm s/rad]."
    )


class Sim(World):
    """The simulated robot. Ignored on hardware. Delays are rounded up to its step."""

    model: str = Field("", description="A MuJoCo file to simulate, in place of the robot's own.")
    seed: Count = Field(0, ge=0, le=2**31, description="Chooses the goals and the noise.")
    viewer: Flag = Field(False, description="Show the robot in a window.")
    speed: float = Field(1.0, ge=0.01, le=10, description="Of its /clock, against real time.")
    step_s: float = Field(0.005, ge=0.001, le=0.02, description="Period of its clock [s].")
    joints: dict[str, SimJoint] = Field({}, description="Per-joint settings.")  # type: ignore[assignment]


class Task(Section):
    """Random goals to reach, for simulated and mock robots. Ignored on hardware."""

    source: str = Field(description="The contract's point, pose or image source for the goal.")
    tool_frame: str = Field(description="The link that should reach the goal.")
    frame: str = Field("base_link", description="The frame that goals are drawn in.")
    sensor_frame: str = Field("", description="The frame they are published in, if another.")
    x: Range = Field(description="Lowest and highest x [m].")
    y: Range = Field(description="Lowest and highest y [m].")
    z: Range = Field(description="Lowest and highest z [m].")
    roll: Range = Field([0.0, 0.0], description="Lowest and highest roll [rad].")
    pitch: Range = Field([0.0, 0.0], description="Lowest and highest pitch [rad].")
    yaw: Range = Field([0.0, 0.0], description="Lowest and highest yaw [rad].")
    goals: Count = Field(3, ge=0, le=10_000, description="Goals in one run; 0 for no end.")
    goal_duration_s: float = Field(4.0, ge=0.1, le=600, description="Time for each goal [s].")
    hold_s: float = Field(1.0, ge=0.05, le=600, description="Its last part, which is scored [s].")
    tolerance_m: float = Field(0.05, gt=0, le=10, description="Largest error while held [m].")
    max_speed_rad_s: float = Field(0.2, gt=0, le=100, description="Fastest joint while held.")
    plot: str = Field("", description="An image file for the comparison with raw actions.")


class Parameters(Section):
    """Every node reads the same set."""

    policy: str = Field("", description="The policy's contract. `policy:=` overrides it.")
    robot: Robot = Field(Robot(), description="The robot and its controller.")
    limits: dict[str, JointLimit] = Field({}, description="By joint name, or `all`.")
    outputs: dict[str, Output] = Field({}, description="By a name of your choice.")
    sources: dict[str, SourceBinding] = Field({}, description="By source name.")
    model: dict[str, JointModel] = Field({}, description="By joint name.")
    latency: Latency = Field(Latency(), description="Priors for the latency budget.")
    runner: Runner = Field(Runner(), description="Inference.")
    motion: Motion = Field(Motion(), description="How actions become a trajectory.")
    guards: Guards = Field(Guards(), description="When the relay stops the robot.")
    zones: dict[str, Zone] = Field({}, description="By a name of your choice.")
    tools: dict[str, ToolLimit] = Field({}, description="By link name.")
    self_collision: SelfCollision = Field(SelfCollision(), description="Between the robot's links.")
    thermal: dict[str, Motor] = Field({}, description="By joint name, or `all`.")
    operator: Operator = Field(Operator(), description="The external stop and the dead-man switch.")
    rollout: Rollout = Field(Rollout(), description="The stages before full speed.")
    realtime: Realtime = Field(Realtime(), description="Scheduling of the relay.")
    record: Record = Field(Record(), description="Traces.")
    drift: Drift = Field(Drift(), description="The drift monitor.")
    sim: Sim = Field(Sim(), description="The simulated robot.")
    task: Task | None = Field(None, description="Goals for a simulated or mock robot.")

    @model_validator(mode="after")
    def _suits_the_drive(self) -> "Parameters":
        if self.robot.drive == "compliant" and "oscillation_hz" not in self.guards.model_fields_set:
            guards = self.guards.model_copy(update={"oscillation_hz": COMPLIANT_OSCILLATION_HZ})
            object.__setattr__(self, "guards", guards)
        return self
