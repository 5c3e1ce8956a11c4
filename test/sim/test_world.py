"""Each gap has its stated effect on the simulated robots."""

import numpy as np
import pytest

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.controller import Trajectory
from sim2real_bridge.sim.robot import SimRobot
from sim2real_bridge.sim.task import ReachTask
from sim2real_bridge.sim.world import World, in_world

DEMO = load_deployment(None, "package://sim2real_bridge/config/demo.yaml")
CAMERA = load_deployment(None, "package://sim2real_bridge/config/camera_demo.yaml")


def arm(**gaps):
    return SimRobot(in_world(DEMO, World.model_validate(gaps)))


def turn(robot, base_rad, duration_s=0.5):
    """Steps the first joint's target, and returns its path."""
    target = robot.commanded.copy()
    target[0] = base_rad
    robot.command(Trajectory(0, [0], target[None, None]))
    path = []
    for _ in range(to_ns(duration_s) // robot.step_ns):
        robot.step()
        path.append(robot.position[0])
    return np.array(path)


@pytest.mark.parametrize(
    ("gaps", "settled_rad"),
    [
        ({}, 0.1),
        ({"command_gain": 0.8}, 0.08),
        ({"command_offset_rad": 0.02}, 0.12),
        ({"backlash_rad": 0.04}, 0.08),
        ({"command_dropout": 1.0}, 0.0),
        ({"command_gain": 0.8, "joints": {"demo_base": {"command_gain": 1.1}}}, 0.11),
        ({"command_gain": 0.8, "joints": {"demo_base": {"command_offset_rad": 0.01}}}, 0.09),
    ],
)
def test_a_joint_settles_where_its_gaps_put_it(gaps, settled_rad):
    assert turn(arm(**gaps), 0.1)[-1] == pytest.approx(settled_rad, abs=1e-3)


def test_a_dead_band_swallows_a_small_step():
    assert abs(turn(arm(dead_band_rad=0.02), 0.015)[-1]) < 1e-6
    assert turn(arm(dead_band_rad=0.02), 0.03)[-1] == pytest.approx(0.01, abs=3e-3)


def test_backlash_is_lost_again_at_a_reversal():
    robot = arm(backlash_rad=0.04)
    turn(robot, 0.1)
    assert turn(robot, 0.07)[-1] == pytest.approx(0.08, abs=1e-3)
    assert turn(robot, 0.0)[-1] == pytest.approx(0.02, abs=1e-3)


@pytest.mark.parametrize(
    "gaps",
    [
        {"motor_lag_s": 0.05},
        {"stiffness_ratio": 0.2},
        {"effort_ratio": 0.1},
        {"mass_ratio": 5.0},
        {"payload_kg": 10.0},
        {"joint_friction_nm": 80.0},
        {"joint_drag_nm_s_rad": 100.0},
    ],
)
def test_these_slow_a_step(gaps):
    assert turn(arm(**gaps), 0.1, 0.03)[-1] < 0.8 * turn(arm(), 0.1, 0.03)[-1]


def test_only_an_added_load_makes_the_arm_sag():
    def sag_rad(**gaps):
        robot = arm(**gaps)
        turn(robot, 0.0)
        return np.abs(robot.position - robot.commanded).max()

    assert sag_rad() < 1e-9
    assert sag_rad(payload_kg=1.0, motor_gain=0.5) == pytest.approx(
        2 * sag_rad(payload_kg=1.0), rel=0.05
    )
    assert sag_rad(payload_kg=1.0) > 1e-4


def test_encoders_are_biased_and_quantized():
    robot = arm(position_bias_rad=0.013, position_quantum_rad=0.01)
    turn(robot, 0.1)
    assert robot.joint_reading.position[0] == pytest.approx(0.11)


def test_dropouts_take_their_share_and_leave_the_noise_as_it_was():
    def readings(**gaps):
        robot, seen = arm(position_noise_rad=0.01, **gaps), {}
        for _ in range(2000):
            robot.step()
            seen[robot.joint_reading.stamp_ns] = robot.joint_reading.position[0]
        return seen

    whole, lossy = readings(), readings(sensor_dropout=0.3, sensor_delay_s=0.01, jitter=0.1)
    assert len(lossy) / len(whole) == pytest.approx(0.7, abs=0.06)
    assert all(whole.get(stamp_ns, value) == value for stamp_ns, value in lossy.items())


def test_a_camera_that_looks_down_sees_the_goal_higher():
    def seen_m(**gaps):
        return ReachTask(in_world(DEMO, World(**gaps))).reading(0).parts["position"]

    assert seen_m(camera_left_m=0.02) - seen_m() == pytest.approx([0.02, 0, 0])
    assert (seen_m(camera_pitch_rad=0.01) - seen_m())[1] == pytest.approx(
        -0.01 * seen_m()[2], rel=0.01
    )


def test_light_and_colours_change_the_picture():
    def picture(**gaps):
        task = ReachTask(in_world(CAMERA, World(**gaps)))
        return task._camera.render(np.array([0, 0, 0.3])).astype(float)

    plain = picture()
    assert picture(exposure_ratio=0.5).mean() == pytest.approx(plain.mean() / 2, rel=0.03)
    assert picture(exposure_ratio=10.0).min() >= 250
    assert picture(light_slope=0.2)[:, -1].mean() > 1.15 * plain[:, -1].mean()
    assert picture(light_warmth=0.2)[0, 0, 2] < 0.85 * plain[0, 0, 2]
    centre = plain.shape[0] // 2, plain.shape[1] // 2
    assert (plain[centre].argmax(), picture(object_hue_rad=2.1)[centre].argmax()) == (2, 0)
    assert (plain[0, 0].argmax(), picture(background_hue_rad=2.1)[0, 0].argmax()) == (0, 1)


def test_a_pushed_walker_slides_further_on_less_friction_and_less_under_drag(third_party):
    go1 = load_deployment(None, third_party("go1_joystick") / "params.yaml")

    def end_m(**gaps):
        robot = CompliantRobot(in_world(go1, World(push_period_s=1.0, **gaps)))
        robot.command(Setpoints(1, robot.now_ns, to_ns(9), robot.position, *go1.servo_gains()))
        for _ in range(200):
            robot.step()
        return robot.plant.data.qpos[:2].copy()

    def slide_m(**gaps):
        return np.linalg.norm(end_m(push_m_s=1.0, **gaps) - end_m(**gaps))

    on_ice = slide_m(friction_ratio=0.02)
    assert on_ice > 2 * slide_m(friction_ratio=0.02, drag_n_s_m=200.0)
    assert on_ice > 5 * slide_m() > 0.01


@pytest.mark.parametrize(
    ("gaps", "message"),
    [
        ({"push_m_s": 1.0}, "sim.push_m_s: the model has no floating base"),
        ({"bodies": {"tol": {"mass_ratio": 2.0}}}, "Did you mean 'tool'"),
        ({"joints": {"demo_bas": {"motor_gain": 2.0}}}, "Did you mean 'demo_base'"),
    ],
)
def test_a_gap_that_the_robot_cannot_have_is_refused(gaps, message):
    with pytest.raises(FileError, match=message):
        arm(**gaps)
