"""A contract and a robot's parameters, checked against each other."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.identified import for_prediction
from sim2real_bridge.contract.limits import Limits, settle_limits
from sim2real_bridge.contract.outputs import GRIPPER_TYPES, Output, Sink, settle_outputs
from sim2real_bridge.contract.parameter_file import parse_parameters, read_parameter_file
from sim2real_bridge.contract.parameters import ALL_JOINTS, Parameters, SourceBinding
from sim2real_bridge.contract.policy import Contract, load_contract
from sim2real_bridge.contract.quantities import Array, Mask, to_ns
from sim2real_bridge.contract.schema import SettingError, naming, require_known
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.contract.units import LengthUnit
from sim2real_bridge.contract.urdf import Urdf, load_urdf

DEFAULT_MAX_AGE_S = 0.1
TWIST_MAX_AGE_S = 0.5
METRES_PER_RAD = 0.1
FALLS_IF_SLOWED = "a robot that balances falls if it is slowed."


@dataclass(frozen=True)
class Deployment:
    """Everything that one policy on one robot needs, already validated."""

    contract: Contract
    contract_file: Path
    parameters: Parameters
    origin: str  # the file or node that the parameters came from, for messages
    urdf: Urdf | None
    limits: Limits

    @property
    def joints(self) -> list[str]:
        return self.contract.joints

    @property
    def emulates_servo(self) -> bool:
        wanted = self.parameters.robot.emulate_servo and not self.is_compliant
        return wanted and self.contract.servo is not None

    @property
    def is_compliant(self) -> bool:
        return self.parameters.robot.drive == "compliant"

    @cached_property
    def sinks(self) -> list[Sink]:
        """The outputs of stiff joints."""
        only = {self.parameters.robot.controller: Output(type="joint_trajectory")}
        return (
            []
            if self.is_compliant
            else settle_outputs(self.joints, self.parameters.outputs or only)
        )

    @property
    def command_topics(self) -> list[str]:
        """On which nobody else may publish."""
        topics = [sink.topic for sink in self.sinks if sink.type not in GRIPPER_TYPES]
        return [self.parameters.robot.setpoint_topic] if self.is_compliant else topics

    @cached_property
    def grippers(self) -> Mask:
        """These are told to jump, and are meant to be blocked by what they hold."""
        driven = [j for sink in self.sinks if sink.type in GRIPPER_TYPES for j in sink.joints]
        return np.isin(self.joints, [*self.contract.action.grippers, *driven])

    @property
    def balances(self) -> bool:
        """A legged robot, which falls if its policy is slowed."""
        sources = self.contract.sources.values()
        return self.is_compliant and any(s.type in ("imu", "odometry") for s in sources)

    def servo_gains(self) -> tuple[Array, Array]:
        """Stiffness and damping in training."""
        contract, servo = self.contract, self.contract.servo
        assert servo is not None
        return contract.per_joint(servo.stiffness), contract.per_joint(servo.damping)

    def joint_type(self, joint: str) -> str:
        if self.urdf:
            return self.urdf.joints[joint].type
        return self.contract.joint_types.get(joint, "revolute")

    @cached_property
    def tolerance_scale(self) -> Array:
        """Turns a tolerance given in radians into each joint's own unit."""
        prismatic = [self.joint_type(joint) == "prismatic" for joint in self.joints]
        return np.where(prismatic, METRES_PER_RAD, 1.0)

    @cached_property
    def continuous(self) -> Mask:
        """A driver may report these joints wrapped to one turn."""
        return np.array([self.joint_type(joint) == "continuous" for joint in self.joints])

    def binding(self, source: str) -> SourceBinding:
        return self.parameters.sources.get(source, SourceBinding())

    def topic(self, source: str) -> str:
        return self.binding(source).topic or source

    def max_age_ns(self, source: str) -> int | None:
        """None for a command that stays valid until it is replaced."""
        max_age_s = self.binding(source).max_age_s
        spec = self.contract.sources.get(source)
        if max_age_s is None and spec and spec.command:
            return to_ns(TWIST_MAX_AGE_S) if spec.type == "twist" else None
        return to_ns(max_age_s or DEFAULT_MAX_AGE_S)

    def camera_info_topic(self, source: str) -> str:
        image = self.topic(source).removesuffix("/compressed").removesuffix("/compressedDepth")
        return self.binding(source).camera_info_topic or "/".join(
            [*image.split("/")[:-1], "camera_info"]
        )

    def require_urdf(self, purpose: str) -> Urdf:
        if self.urdf is None:
            raise FileError(self.origin, "robot.urdf", f"missing, and {purpose} needs it. Set it.")
        return self.urdf


def load_deployment(
    policy: str | Path | None,
    params_file: str | Path,
    overrides: dict[str, Any] | None = None,
    namespace: str | None = None,
) -> Deployment:
    """Load both files. `policy` and `overrides` (dotted names) go before the parameter file."""
    file = resolve(str(params_file), Path.cwd())
    flat = read_parameter_file(file, namespace) | (overrides or {})
    return make_deployment(flat | ({"policy": str(policy)} if policy else {}), str(file))


def make_deployment(flat_parameters: dict[str, Any], origin: str) -> Deployment:
    parameters = parse_parameters(flat_parameters, origin)
    if not parameters.policy:
        fix = "Give the contract's path here, as an argument, or as a worlds file's run.policy."
        raise FileError(origin, "policy", f"missing. {fix}")
    contract_file = resolve(parameters.policy, Path.cwd())
    if contract_file.is_dir():
        contract_file /= "policy.yaml"
    contract = load_contract(contract_file)
    if parameters.robot.drive == "compliant" and contract.servo is None:
        problem = "missing, and compliant joints are sent these gains. Add those of training."
        raise FileError(contract_file, "servo", problem)
    if parameters.robot.identified:  # what is set by name goes before it
        file, compliant = (
            resolve(parameters.robot.identified, Path.cwd()),
            parameters.robot.drive == "compliant",
        )
        parameters = parse_parameters(
            for_prediction(file, contract.joints, compliant) | flat_parameters, origin
        )
    urdf = load_urdf(resolve(parameters.robot.urdf, Path.cwd())) if parameters.robot.urdf else None
    if urdf:
        with naming(contract_file):
            _check_joints(contract, urdf)
    with naming(origin):
        require_known(parameters.sources, [JOINT_STATES, *contract.sources], "sources", "source")
        require_known(parameters.model, contract.joints, "model", "joint")
        for name, binding in parameters.sources.items():
            if binding.data_axes and not (name in contract.sources and contract.sources[name].axes):
                problem = "needs the frame's own axes. Give that source `axes` in the contract."
                raise SettingError(f"sources.{name}.data_axes", problem)
        limits = settle_limits(contract.joints, parameters.limits, urdf, parameters.robot.drive)
        deployment = Deployment(contract, contract_file, parameters, origin, urdf, limits)
        check_motion(deployment)
    return deployment


def check_motion(deployment: Deployment) -> None:
    """Raises SettingError."""
    parameters = deployment.parameters
    require_known(parameters.thermal, [ALL_JOINTS, *deployment.joints], "thermal", "joint")
    if parameters.outputs and not deployment.sinks:
        raise SettingError("outputs", "compliant joints use robot.setpoint_topic. Remove these.")
    if deployment.balances and parameters.motion.speed_scale < 1:
        raise SettingError("motion.speed_scale", f"{FALLS_IF_SLOWED} Leave it at 1.")


def _check_joints(contract: Contract, urdf: Urdf) -> None:
    require_known(contract.observed_joints, urdf.joints, "joints", f"moving joint in {urdf.file}:")
    for joint in contract.observed_joints:
        actual, unit = urdf.joints[joint].type, contract.joint_unit(joint)
        declared = contract.joint_types.get(joint, actual)
        # A policy that never turns a continuous joint far may treat it as revolute.
        if declared != actual and (declared, actual) != ("revolute", "continuous"):
            problem = f"is {declared}, but {urdf.file} says {actual}. Correct the wrong one."
            raise SettingError(f"joint_types.{joint}", problem)
        wrong_units = ("rad", "deg") if actual == "prismatic" else get_args(LengthUnit)
        if unit and unit.unit in wrong_units:
            problem = (
                f"'{joint}' is {actual}, so it cannot be in {unit.unit}. Give it its own unit."
            )
            raise SettingError("joint_units", problem)
