"""A contract and a robot's parameters, checked against each other."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.limits import Limits, settle_limits
from sim2real_bridge.contract.parameter_file import parse_parameters, read_parameter_file
from sim2real_bridge.contract.parameters import Parameters, SourceBinding
from sim2real_bridge.contract.policy import Contract, load_contract
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.contract.urdf import Urdf, load_urdf

DEFAULT_MAX_AGE_S = 0.1
METRES_PER_RAD = 0.1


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
        return self.contract.servo is not None and self.parameters.robot.emulate_servo

    @cached_property
    def tolerance_scale(self) -> Array:
        """Turns a tolerance given in radians into each joint's own unit."""
        types = [self.urdf.joints[name].type if self.urdf else "" for name in self.joints]
        return np.where(np.equal(types, "prismatic"), METRES_PER_RAD, 1.0)

    def binding(self, source: str) -> SourceBinding:
        return self.parameters.sources.get(source, SourceBinding())

    def topic(self, source: str) -> str:
        return self.binding(source).topic or source

    def max_age_ns(self, source: str) -> int | None:
        """None for a command that stays valid until it is replaced."""
        max_age_s = self.binding(source).max_age_s
        if max_age_s is None and source != JOINT_STATES and self.contract.sources[source].command:
            return None
        return to_ns(max_age_s or DEFAULT_MAX_AGE_S)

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
        raise FileError(origin, "policy", "missing. Give the path of the policy's contract.")
    contract_file = resolve(parameters.policy, Path.cwd())
    if contract_file.is_dir():
        contract_file /= "policy.yaml"
    contract = load_contract(contract_file)
    urdf = load_urdf(resolve(parameters.robot.urdf, Path.cwd())) if parameters.robot.urdf else None
    if urdf:
        try:
            require_known(contract.joints, urdf.joints, "joints", f"moving joint in {urdf.file}:")
        except SettingError as error:
            raise FileError(contract_file, error.key, str(error)) from None
    try:
        require_known(parameters.sources, [JOINT_STATES, *contract.sources], "sources", "source")
        limits = settle_limits(contract.joints, parameters.limits, urdf)
    except SettingError as error:
        raise FileError(origin, error.key, str(error)) from None
    return Deployment(contract, contract_file, parameters, origin, urdf, limits)
