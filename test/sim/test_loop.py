import numpy as np
import pytest
from support.files import DEMO_PARAMS, ROOT

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.sim.controller import Trajectory
from sim2real_bridge.sim.drivers import RawDriver
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.sim.robot import SimRobot


def demo(overrides=None):
    return load_deployment(None, DEMO_PARAMS, {"task.goals": 2} | (overrides or {}))


def test_the_demo_holds_its_goals_within_the_limits_and_repeats_exactly():
    noisy = demo({"sim.position_noise_rad": 1e-4})
    summary = Simulation(noisy).run().summary()
    assert (summary["success"], summary["held"], summary["underruns"]) == (True, 2, 0)
    assert summary == Simulation(noisy).run().summary()


def test_the_camera_policy_reaches_the_ball_that_it_sees():
    deployment = load_deployment(None, ROOT / "config/camera_demo.yaml", {"task.goals": 2})
    summary = Simulation(deployment).run().summary()
    assert (summary["success"], summary["held"]) == (True, 2)


def test_raw_actions_break_the_limits():
    assert not Simulation(demo(), RawDriver).run().summary()["within_limits"]


def test_the_latency_budget_finds_the_delays_that_it_was_not_told():
    settings = {
        "sim.command_delay_s": 0.04,
        "sim.sensor_delay_s": 0.02,
        "sim.inference_delay_s": 0.045,
    }
    latency = Simulation(demo(settings | {"task.goals": 3})).run().summary()["latency"]
    assert all(stage["trusted"] for stage in latency.values())
    assert latency["inference"]["p50_s"] == 0.045
    servo_lag_s = 0.01
    assert latency["actuator"]["p50_s"] == pytest.approx(0.04 + servo_lag_s, abs=0.005)


def test_inference_slower_than_the_chunk_falls_back_to_stop_and_infer():
    slow = demo({"sim.inference_delay_s": 0.3, "task.goals": 1, "task.goal_duration_s": 20.0})
    summary = Simulation(slow).run().summary()
    assert summary["success"]
    assert summary["underruns"] > 5


def test_a_camera_with_body_axes_blocks_arming(tmp_path):
    urdf = (ROOT / "examples/reach/arm.urdf").read_text()
    (tmp_path / "arm.urdf").write_text(urdf.replace("-1.5707963 0 -1.5707963", "0 0 0"))
    summary = Simulation(demo({"robot.urdf": str(tmp_path / "arm.urdf")})).run().summary()
    assert "which is body axes" in summary["fault"]
    assert summary["peak_velocity"] == 0


def test_a_camera_later_than_its_age_limit_blocks_arming():
    assert "'target' is stale" in Simulation(demo({"sim.camera_delay_s": 0.25})).run().fault


@pytest.mark.parametrize(("command_s", "sensor_s"), [(0.0, 0.0), (0.02, 0.0), (0.01, 0.035)])
def test_the_robot_delays_commands_and_readings_as_set(command_s, sensor_s):
    robot = SimRobot(demo({"sim.command_delay_s": command_s, "sim.sensor_delay_s": sensor_s}))
    start_ns, start = robot.now_ns, robot.plant.position
    robot.command(Trajectory(0, [0], (start + 0.1)[None, None]))
    while np.array_equal(robot.joint_reading.position, start):
        robot.step()
    assert robot.joint_reading.stamp_ns - start_ns == round(command_s * 1e9) + robot.step_ns
    assert robot.now_ns - robot.joint_reading.stamp_ns == round(sensor_s * 1e9)


def test_the_ur10_policy_needs_its_servo_emulated_on_a_stiff_arm(third_party):
    params_file = third_party("ur10_reach") / "params.yaml"
    emulated = Simulation(load_deployment(None, params_file)).run().summary()
    assert (emulated["success"], emulated["held"]) == (True, 3)
    direct = load_deployment(None, params_file, {"robot.emulate_servo": False})
    assert Simulation(direct).run().summary()["held"] == 0


def test_a_trained_servo_without_rotors_does_not_run_wild(third_party):
    """Isaac Lab's export gives none, and the UR10's last link alone is too light to integrate."""
    params_file = third_party("ur10_reach") / "params.yaml"
    contract = params_file.with_name("policy.yaml")
    contract.write_text(contract.read_text().replace("armature: 0.1", "armature: 0"))
    assert Simulation(load_deployment(None, params_file)).run(4.0).summary()["held"] == 1
