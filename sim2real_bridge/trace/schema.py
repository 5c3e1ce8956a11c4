"""What a trace holds besides its messages, and on which topics those are."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.files import resolve, sha256
from sim2real_bridge.contract.parameter_file import given_parameters

FORMAT_VERSION = 1
RUN_RECORD, OUTCOME_RECORD = "sim2real_bridge.run", "sim2real_bridge.outcome"

# These have no namespace in a trace, whatever the robot's is.
JOINTS_TOPIC = "/joint_states"
COMMAND_TOPIC = "/command"
SETPOINTS_TOPIC = "/joint_setpoints"
IN_FLIGHT_TOPIC = "/commands_in_flight"
OBSERVATION_TOPIC = "/observation"
ACTION_TOPIC = "/policy_action"
STATUS_TOPIC = "/trajectory_relay/status"
TUNING_TOPIC = "/trajectory_relay/tuning"
LATENCY_TOPIC = "/latency"
SCALING_TOPIC = "/speed_scaling"
SOURCES, SIGNALS = "/sources/", "/signals/"

JOINT_STATE = "sensor_msgs/msg/JointState"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"
SETPOINTS = "sim2real_bridge/msg/JointSetpoints"
SIGNAL_TYPES = {
    f"std_msgs/msg/{kind}"
    for kind in (
        "Float64",
        "Float32",
        "Int32",
        "Int64",
        "Bool",
        "Float64MultiArray",
        "Float32MultiArray",
    )
}


@dataclass(frozen=True)
class Run:
    """What was run. `parameters` are the dotted names that were set."""

    robot: str  # simulated or real
    seed: int | None
    model_sha256: str
    contract: dict[str, Any]
    parameters: dict[str, Any]
    limits: dict[str, list[float | None]]  # in the contract's joint order; None for no limit

    @staticmethod
    def of(deployment: Deployment, simulated: bool) -> "Run":
        return Run(
            "simulated" if simulated else "real",
            deployment.parameters.sim.seed if simulated else None,
            model_sha256(deployment),
            deployment.contract.model_dump(mode="json", exclude_unset=True),
            given_parameters(deployment.parameters) | {"policy": str(deployment.contract_file)},
            {
                kind: [float(value) if abs(value) < float("inf") else None for value in values]
                for kind, values in vars(deployment.limits).items()
            },
        )

    def record(self) -> dict[str, str]:
        return as_record({"format": FORMAT_VERSION, **asdict(self)})


def as_record(values: dict[str, Any]) -> dict[str, str]:
    """MCAP's metadata hold only text, so each value is JSON."""
    return {key: json.dumps(value) for key, value in values.items()}


def model_sha256(deployment: Deployment) -> str:
    """Of the bytes of the model's files, in order. Empty for a server's model."""
    contract, files = deployment.contract, list[Path]()
    for model in contract.models:
        name = model.rpartition(":")[0] if contract.backend == "python" else model
        path = resolve(name, deployment.contract_file.parent)
        files += filter(Path.is_file, [path, Path(f"{path}.data"), *sorted(path.rglob("*"))])
    return sha256(files) if contract.models else ""
