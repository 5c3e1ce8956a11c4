"""What a world does to a camera: its mount, the light and the colours."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.sources import Axes
from sim2real_bridge.frames.axes import relabelling
from sim2real_bridge.frames.transform import Transform
from sim2real_bridge.sim.world import World

GREY = np.ones(3) / np.sqrt(3)


def mount_error(world: World, axes: Axes) -> Transform | None:
    """The real camera's pose in the frame that it is believed to have, whose axes are `axes`."""
    shift_m = np.array([world.camera_forward_m, world.camera_left_m, world.camera_up_m])
    turn_rad = [world.camera_roll_rad, world.camera_pitch_rad, world.camera_yaw_rad]
    if not np.any([*shift_m, *turn_rad]):
        return None
    in_body = Transform(shift_m, Rotation.from_euler("xyz", turn_rad))
    return relabelling(axes, "body") @ in_body @ relabelling("body", axes)


def turn_hue(rgb: ArrayLike, angle_rad: float, brightest: float) -> Array:
    """About the grey axis: a third of a turn takes red to green."""
    turned = np.asarray(rgb, float) @ Rotation.from_rotvec(angle_rad * GREY).as_matrix().T
    return np.asarray(turned.clip(0, brightest))


def relight(image: NDArray[np.uint8], world: World) -> NDArray[np.uint8]:
    """For RGB with the channels last."""
    if (world.exposure_ratio, world.light_slope, world.light_warmth) == (1, 0, 0):
        return image
    across = 1 + world.light_slope * np.linspace(-1, 1, image.shape[-2])[:, None]
    light = world.exposure_ratio * across * (1 + world.light_warmth * np.array([1, 0, -1]))
    return np.asarray(np.rint(image * light).clip(0, 255), np.uint8)
