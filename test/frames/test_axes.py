import pytest
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.sources import Mount
from sim2real_bridge.frames.axes import CONVENTIONS, axes_problem

OPTICAL = Rotation.from_quat([-0.5, 0.5, -0.5, 0.5])


def test_optical_axes_pass_whatever_the_frame_is_called():
    assert axes_problem("camera_link", OPTICAL, "optical", Mount()) is None


def test_the_optical_convention_looks_along_z_with_x_right_and_y_down():
    forward, right, down = CONVENTIONS["optical"].apply([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
    assert [*forward, *right, *down] == pytest.approx([1, 0, 0, 0, -1, 0, 0, 0, -1])


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (Rotation.identity(), "xyzw [0, 0, 0, 1], which is body axes"),
        (Rotation.identity(), "turned by xyzw [-0.5, 0.5, -0.5, 0.5]"),
        (Rotation.from_quat([0.5, -0.5, -0.5, 0.5]), "which is OpenGL/USD axes"),
        (OPTICAL * OPTICAL, "applied twice"),
        (Rotation.from_euler("y", 0.3) * OPTICAL, "0.30 rad from the contract's mount"),
    ],
)
def test_a_failure_names_the_frame_the_rotation_and_the_fix(found, words):
    problem = axes_problem("camera_optical", found, "optical", Mount())
    assert "'camera_optical'" in problem
    assert words in problem


def test_a_tilted_mount_is_taken_out_before_the_axes_are_judged():
    mount = Mount(rpy=[0.0, 1.2, 2.0])
    body = Rotation.from_euler("xyz", mount.rpy)
    assert axes_problem("f", body * OPTICAL, "optical", mount) is None
    assert axes_problem("f", body, "body", mount) is None
    assert "which is body axes" in axes_problem("f", body, "optical", mount)
