"""A window on the simulated robot."""

import os
import sys
from typing import Any

from sim2real_bridge.contract.errors import BridgeError


def require_display() -> None:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        raise BridgeError("The viewer needs a display, and DISPLAY is not set. Run without it.")


class Viewer:
    def __init__(self, model: Any, data: Any) -> None:
        require_display()
        import mujoco.viewer  # loads OpenGL

        model.vis.headlight.ambient[:] = 0.4
        self._window = mujoco.viewer.launch_passive(
            model, data, show_left_ui=False, show_right_ui=False
        )

    def show(self) -> None:
        if self._window.is_running():
            self._window.sync()
