"""A pinhole camera that sees a ball on a table. It needs no OpenGL, so it runs anywhere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.contract.sources import Intrinsics
from sim2real_bridge.contract.world import World
from sim2real_bridge.frames.camera import CameraInfo
from sim2real_bridge.sim.world import PERFECT
from sim2real_bridge.sim.world_vision import relight, turn_hue

BALL_RADIUS_M = 0.035
BALL_RGB, TABLE_RGB = (40, 90, 220), (170, 135, 95)
NOISE_LEVELS = 6


def camera_info(lens: Intrinsics, frame: str) -> CameraInfo:
    return CameraInfo(
        frame, lens.width, lens.height, np.array([lens.fx, lens.fy, lens.cx, lens.cy])
    )


class Camera:
    def __init__(self, lens: Intrinsics, seed: int, world: World = PERFECT) -> None:
        self._lens, self._random = lens, np.random.default_rng([seed, 2])
        shade = np.linspace(0.8, 1.05, lens.height)[:, None, None]
        table_rgb = turn_hue(TABLE_RGB, world.background_hue_rad, 255).round()
        self._table = (shade * np.full((lens.width, 3), table_rgb)).clip(0, 255).astype(np.uint8)
        self._ball_rgb = turn_hue(BALL_RGB, world.object_hue_rad, 255).round().tolist()
        self._world = world

    def render(self, ball_m: Array) -> NDArray[np.uint8]:
        """RGB, for a ball at that point of the optical frame."""
        import cv2  # slow to import

        lens, image = self._lens, self._table.copy()
        if (z := ball_m[2]) > BALL_RADIUS_M:
            circle = [lens.cx + lens.fx * ball_m[0] / z, lens.cy + lens.fy * ball_m[1] / z]
            u, v, radius = (round(16 * px) for px in (*circle, lens.fx * BALL_RADIUS_M / z))
            cv2.circle(image, (u, v), radius, self._ball_rgb, cv2.FILLED, cv2.LINE_AA, shift=4)
        image = np.minimum(relight(image, self._world), 256 - NOISE_LEVELS)
        image += self._random.integers(NOISE_LEVELS, size=image.shape, dtype=np.uint8)
        return np.asarray(image)

    def picture(self, ball_m: Array) -> Any:
        from sim2real_bridge.observation.pictures import Picture

        return Picture.from_array(self.render(ball_m))
