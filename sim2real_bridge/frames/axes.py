"""Telling a frame's axis convention from its geometry."""

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.sources import Axes, Mount
from sim2real_bridge.frames.transform import Transform

# Each convention's orientation in the body frame of the same sensor (REP 103).
CONVENTIONS: dict[str, Rotation] = {
    "body": Rotation.identity(),
    "optical": Rotation.from_quat([-0.5, 0.5, -0.5, 0.5]),
    "opengl": Rotation.from_quat([0.5, -0.5, -0.5, 0.5]),
}
DESCRIPTIONS = {
    "body": "body axes (X forward, Y left, Z up)",
    "optical": "optical axes (Z forward, X right, Y down)",
    "opengl": "OpenGL/USD axes (-Z forward, X right, Y up)",
}


def axes_problem(frame: str, found: Rotation, expected: Axes, mount: Mount) -> str | None:
    """Why `frame`, whose rotation in the mount's parent is `found`, lacks the expected axes."""
    in_body = Rotation.from_euler("xyz", mount.rpy).inv() * found

    def angle_to(convention: Rotation) -> float:
        return float((convention.inv() * in_body).magnitude())

    if (error_rad := angle_to(CONVENTIONS[expected])) <= mount.tolerance_rad:
        return None
    evidence = (
        f"Frame '{frame}' should have {DESCRIPTIONS[expected]}, but its rotation in "
        f"'{mount.parent}' is xyzw {_numbers(found.as_quat(canonical=True))}"
    )
    for name, convention in CONVENTIONS.items():
        if angle_to(convention) <= mount.tolerance_rad:
            turn = _numbers((convention.inv() * CONVENTIONS[expected]).as_quat(canonical=True))
            return (
                f"{evidence}, which is {DESCRIPTIONS[name]}. Add a child frame turned by xyzw "
                f"{turn}, and have the driver stamp its messages with that frame."
            )
    if angle_to(CONVENTIONS["optical"] * CONVENTIONS["optical"]) <= mount.tolerance_rad:
        return (
            f"{evidence}: the optical rotation was applied twice. Its parent is already optical, "
            "so remove the rotation between them."
        )
    return (
        f"{evidence}, {error_rad:.2f} rad from the contract's mount (at most "
        f"{mount.tolerance_rad:g}). Mount the sensor as in training, or correct its transform. "
        "If it rides on a moving link, name that link as mount.parent."
    )


def position_problem(frame: str, found_m: Array, mount: Mount) -> str | None:
    if mount.xyz is None or (error_m := np.linalg.norm(found_m - mount.xyz)) <= mount.tolerance_m:
        return None
    return (
        f"Frame '{frame}' is at {_numbers(found_m)} in '{mount.parent}', {error_m:.3f} m from the "
        f"contract's mount (at most {mount.tolerance_m:g}). Mount the sensor as in training, or "
        "correct its transform."
    )


def relabelling(label: Axes, actual: Axes) -> Transform:
    """Takes numbers written in `actual` axes into the frame whose axes are `label`."""
    return Transform(np.zeros(3), CONVENTIONS[label].inv() * CONVENTIONS[actual])


def _numbers(values: Array) -> str:
    return f"[{', '.join(f'{value:g}' for value in np.round(values, 3) + 0.0)}]"
