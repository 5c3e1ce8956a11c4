"""Writes the excitation policy for a robot: its contract, its model and its parameters."""

from pathlib import Path
from typing import Any

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import BridgeError, FileError
from sim2real_bridge.contract.files import require_new, write_new
from sim2real_bridge.contract.parameter_file import given_parameters
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.contract.yaml_file import as_yaml
from sim2real_bridge.dynamics.servoed_robot import full_model
from sim2real_bridge.policy.excitation import RATE_HZ

STIFF_HORIZON = 15
UNBOUNDED = 1e9
# These belong to the policy that is set aside. Limits, guards, zones and outputs all stay.
DROPPED = (
    "task.",
    "runner.",
    "sources.",
    "record.signals.",
    "latency.inference_s",
    "sim.inference_delay_s",
)
MODEL = '''"""The bounds are in the order of the contract's joints."""

from sim2real_bridge.contract.yaml_file import as_yaml
from sim2real_bridge.dynamics.servoed_robot import full_model
from sim2real_bridge.policy.excitation import Excitation

policy = Excitation(
{}
)
'''


def write_excitation(
    deployment: Deployment,
    folder: Path,
    amplitude_rad: float,
    share: float,
    duration_s: float,
    gantry: Path | None = None,
) -> Path:
    """Returns the parameter file. The motion takes `share` of each limit."""
    if deployment.balances and not gantry:
        raise BridgeError(
            "This robot balances, and would fall without its policy. Hang it clear of the floor, "
            "and pass --gantry with a MuJoCo model whose base is fixed."
        )
    if gantry and full_model(deployment, str(gantry)).floats:  # type: ignore[union-attr]
        raise FileError(gantry, "", "has a floating base. Remove its free joint.")
    require_new(folder)
    limits, contract = deployment.limits, deployment.contract
    amplitude = amplitude_rad * deployment.tolerance_scale * ~deployment.grippers
    if deployment.is_compliant:
        amplitude = np.minimum(
            amplitude, share * limits.effort / np.maximum(deployment.servo_gains()[0], 1e-9)
        )
    bounds = {name: share * getattr(limits, name) for name in ("velocity", "acceleration", "jerk")}
    bounds |= {
        "amplitude": amplitude,
        "min_position": limits.min_position,
        "max_position": limits.max_position,
    }
    horizon = 1 if deployment.is_compliant else STIFF_HORIZON
    arguments: dict[str, Any] = {
        n: np.clip(v, -UNBOUNDED, UNBOUNDED).round(6).tolist() for n, v in bounds.items()
    }
    arguments |= {"duration_s": duration_s, "horizon": horizon}
    kept = contract.model_dump(
        mode="json", exclude_unset=True, include={"servo"} if deployment.is_compliant else set()
    )
    policy = {
        "format": 1,
        "backend": "python",
        "model": "excitation.py:policy",
        "stateful": True,
        "rate_hz": RATE_HZ,
        "joints": list(contract.joints),
        "joint_types": {
            j: kind for j in contract.joints if (kind := deployment.joint_type(j)) == "prismatic"
        },
        "default_position": contract.default_pose().tolist(),
        "inputs": {"position": {"normalization": "none", "terms": [{"term": "joint_position"}]}},
        "action": {"output": "target", "mode": "absolute", "horizon": horizon},
        **kept,
    }
    if contract.default_position is None:
        del policy["default_position"]
    given = given_parameters(deployment.parameters).items()
    parameters = {
        k: v
        for k, v in given
        if not k.startswith(DROPPED) or k.startswith(f"sources.{JOINT_STATES}.")
    }
    parameters |= {"policy": "policy.yaml", "record.folder": "."}
    if gantry:
        parameters |= dict.fromkeys(("robot.mujoco_model", "sim.model"), str(gantry.absolute()))
    try:
        folder.mkdir()
    except OSError as error:
        raise FileError(folder, "", f"cannot be made ({error.strerror}). Choose another.") from None
    lines = "\n".join(f"    {name}={value}," for name, value in arguments.items())
    write_new(folder / "excitation.py", MODEL.format(lines))
    write_new(folder / "policy.yaml", as_yaml(policy))
    write_new(folder / "params.yaml", as_yaml({"/**": {"ros__parameters": parameters}}))
    return folder / "params.yaml"
