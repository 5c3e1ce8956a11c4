import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.policy_side import OPTICAL, watching

from benchmarks._bags import START_NS, header, image, message
from sim2real_bridge.observation.decoding import read_camera_info
from sim2real_bridge.pipeline.frame_checker import FrameChecker

TERM = {
    "term": "image",
    "width": 4,
    "height": 4,
    "resize": "stretch",
    "layout": "HWC",
    "dtype": "uint8",
}
LENS = {"width": 320, "height": 240, "fx": 260, "fy": 260, "cx": 160, "cy": 120}
VGA = {"width": 640, "height": 480, "k": [520, 0, 320, 0, 520, 240, 0, 0, 1]}


def problem(folder, frame, place=None, info=None, **source):
    side = watching(folder, {"type": "image", "axes": "optical", **source}, TERM)
    if place:
        place(side)
    side.receive(image(np.zeros((480, 640, 3), np.uint8), "rgb8", frame=frame))
    checker = FrameChecker(side.deployment, side.tree)
    checker.look_at(side.normalizer.sensors.sources)
    if info:
        fields = {"header": header(START_NS, frame)} | info
        checker.camera_infos["s"] = read_camera_info(message("sensor_msgs/CameraInfo", **fields))
    return " ".join(checker.problems(START_NS))


@pytest.mark.parametrize(
    ("frame", "xyzw", "words"),
    [
        ("lens", OPTICAL, None),
        ("camera_optical", [0, 0, 0, 1], "which is body axes"),
        ("lens", [0.5, -0.5, -0.5, 0.5], "which is OpenGL/USD axes"),
        ("lens", None, "no transform from 'base_link' to 'lens'"),
    ],
)
def test_f14_a_camera_frame_is_checked_by_geometry(tmp_path, frame, xyzw, words):
    found = problem(tmp_path, frame, xyzw and (lambda side: side.frame(frame, xyzw=xyzw)))
    assert words in found if words else found == ""


@pytest.mark.parametrize(
    ("info", "words"),
    [
        (VGA, None),
        (
            {
                "width": 1280,
                "height": 960,
                "binning_x": 2,
                "binning_y": 2,
                "k": 2 * np.array(VGA["k"]),
            },
            None,
        ),
        (VGA | {"header": header(START_NS, "other")}, "but its CameraInfo in 'other'"),
        (VGA | {"width": 320}, "its CameraInfo is for 320x480"),
        (VGA | {"k": [600, 0, 320, 0, 520, 240, 0, 0, 1]}, "fx is 300.0 at 320x240, not 260.0"),
        (VGA | {"k": [0] * 9}, "Calibrate the camera"),
        (None, "No CameraInfo on 'camera_info'"),
    ],
)
def test_f14_camera_info_must_agree_with_the_image_and_with_training(tmp_path, info, words):
    found = problem(tmp_path, "optical", info=info, intrinsics=LENS)
    assert words in found if words else found == ""


def test_a_wrist_camera_is_checked_against_its_own_link(tmp_path):
    def place(side):
        turned = Rotation.from_euler("xyz", [1, 2, 3]).as_quat()
        side.frame("hand", [0.4, 0, 0.3], turned, stamp_ns=START_NS)
        side.frame("lens", [0.05, 0, 0], OPTICAL, parent="hand")

    assert problem(tmp_path, "lens", place, mount={"parent": "hand", "xyz": [0.05, 0, 0]}) == ""
    assert "0.050 m from" in problem(
        tmp_path, "lens", place, mount={"parent": "hand", "xyz": [0, 0, 0]}
    )
    assert "moving link" in problem(tmp_path, "lens", place)
