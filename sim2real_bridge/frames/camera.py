"""A camera's calibration, against its images and against the camera of training."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.sources import Intrinsics


@dataclass(frozen=True)
class CameraInfo:
    """For the published image, with any binning and region of interest applied."""

    frame: str
    width: int
    height: int
    pinhole: Array  # fx, fy, cx, cy [pixels]


def disagreement(info: CameraInfo, frame: str, size: tuple[int, int]) -> str | None:
    """`frame` and `size` (width, height) are the image's."""
    if info.frame.lstrip("/") != frame.lstrip("/"):
        return (
            f"The image is in frame '{frame}', but its CameraInfo in '{info.frame}'. Give both "
            "the optical frame, or set camera_info_topic to this camera's."
        )
    if info.width and (info.width, info.height) != size:
        return (
            f"The image is {size[0]}x{size[1]}, but its CameraInfo is for {info.width}x"
            f"{info.height}. Calibrate at this resolution, or set camera_info_topic."
        )
    return None


def intrinsics_problem(info: CameraInfo, trained: Intrinsics) -> str | None:
    if not (info.width and info.height and info.pinhole[0] > 0):
        return "Its CameraInfo is empty, so the intrinsics cannot be checked. Calibrate the camera."
    expected = np.array([trained.fx, trained.fy, trained.cx, trained.cy])
    found = info.pinhole * np.tile([trained.width / info.width, trained.height / info.height], 2)
    errors = np.abs(found - expected) / [trained.fx, trained.fy, trained.width, trained.height]
    if errors.max() <= trained.tolerance:
        return None
    worst = errors.argmax()
    return (
        f"Its intrinsics differ from training: {('fx', 'fy', 'cx', 'cy')[worst]} is "
        f"{found[worst]:.1f} at {trained.width}x{trained.height}, not {expected[worst]:.1f}. Use "
        "the lens and aspect ratio of training, or reproject the image."
    )
