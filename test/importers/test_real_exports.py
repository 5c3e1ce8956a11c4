"""Other projects' own files."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from importers.helpers import deployed, imported, missing, statuses
from onnx import helper
from ruamel.yaml import YAML
from support.files import save_linear_model, save_model
from support.policy_side import PolicySide, close

from benchmarks._servers import GrootServer
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.importers.importing import import_path

DATASET = "horizon joint_units"
BARE = "action.mode action.scale joints normalization rate_hz terms.obs"
MISSING = {
    "isaaclab_io_descriptors/g1_velocity_history.yaml": "base_frame model terms.locomotion_command",
    "leapp/isaac_ros_deploy_multi_model.yaml": "model_a.onnx model_b.onnx rate_hz servo",
    "leapp/isaac_ros_deploy_single_model.yaml": (
        "base_frame ignore_outputs passthrough_model.onnx rate_hz servo"
    ),
    "leapp/leapp_1_3_feedback.yaml": (
        "artifacts/policy.pt2 joints output pipeline.inputs rate_hz servo state.safetensors"
    ),
    "lerobot_dataset_v21/info.json": DATASET,
    "lerobot_dataset_v21/modality.json": DATASET,
    "lerobot_dataset_v21/stats.json": DATASET,
    "mjlab_onnx/spinkick_safe.onnx": (
        "base_frame rate_hz term_settings terms.command terms.motion_anchor_ori_b terms.time_step"
    ),
    "rl_sar/go2/base.yaml": "base_frame model",
    "rl_sar/go2/himloco/config.yaml": "base_frame model",
    "rsl_rl_onnx/g1_velocity/deploy.yaml": "base_frame motor_joints",
    "rsl_rl_onnx/g1_velocity/policy.onnx": BARE,
    "rsl_rl_onnx/g1_velocity/policy.onnx.data": BARE,
}
UR10 = [
    f"{j}_joint"
    for j in ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
]


def test_every_sample_says_exactly_what_it_lacks(formats):
    files = [f for f in formats.glob("*/**/*") if f.is_file()]
    assert {str(f.relative_to(formats)): " ".join(missing(f)) for f in files} == MISSING


def test_ur10_from_its_env_yaml_reproduces_its_reference_run(third_party):
    folder = third_party("ur10_reach")
    assert missing(folder / "upstream_env.yaml") == ["base_frame", "joints"]
    reference = YAML(typ="safe").load(folder / "policy.yaml")["reference"]
    answers = {
        "base_frame": "base_link",
        "reference": reference | {"file": str(folder / "reference.npz")},
    }
    import_path(folder / "robot.urdf", {"acceleration": 15, "jerk": 500})
    for joints, status in ((UR10, "ok"), (UR10[::-1], "fail")):
        contract = imported(folder / "upstream_env.yaml", answers | {"joints": joints})
        assert statuses(load_deployment("policy.yaml", "robot.yaml"))["reference vectors"] == status
    assert contract["servo"] == {"stiffness": 800, "damping": 40}


def observe(side, position, velocity, gyro=(0.1, 0.2, 0.3), names=None):
    """One tick of a level robot that is told to go 0.5 m/s forward and turn at 0.4 rad/s."""
    xyz = dict(zip("xyz", gyro, strict=True))
    side.publish(
        "sensor_msgs/msg/Imu", "base_link", "imu", angular_velocity=xyz, orientation={"w": 1.0}
    )
    side.publish("geometry_msgs/msg/Twist", None, "cmd_vel", linear={"x": 0.5}, angular={"z": 0.4})
    observation = side.observe(list(position), velocity=list(velocity), names=names)
    assert observation, side.problem
    chunk = side.runner.step(observation)
    side.normalizer.on_action(chunk, side.now_ns)
    return observation.inputs["obs"], chunk


def test_unitree_g1_acts_as_its_own_runtime_would(formats):
    folder, joints = formats / "rsl_rl_onnx/g1_velocity", [f"j{i}" for i in range(29)]
    imported(folder, {"motor_joints": joints, "base_frame": "base_link"})
    export, side = YAML(typ="safe").load(folder / "deploy.yaml"), PolicySide(deployed())
    session, last = onnxruntime.InferenceSession(folder / "policy.onnx"), np.zeros(29)
    action = export["actions"]["JointPositionAction"]
    for moved, velocity in np.random.default_rng(0).uniform(-0.1, 0.1, (3, 2, 29)):
        _, chunk = observe(side, export["default_joint_pos"] + moved, velocity)
        frame = np.r_[0.1, 0.2, 0.3, 0, 0, -1, 0.5, 0, 0.4, moved, velocity, last]
        last = session.run(None, {"obs": frame[None].astype("f")})[0][0]
        close(chunk.positions[0], last * action["scale"] + action["offset"], 1e-4)


def test_rl_sar_maps_the_joints_and_keeps_whole_frames_newest_first(formats):
    save_linear_model(Path("model.onnx"), np.zeros((270, 12)), np.r_[200.0, np.ones(11)])
    contract = imported(formats / "rl_sar/go2", {"model": "model.onnx", "base_frame": "base_link"})
    assert (contract["rate_hz"], contract["servo"]) == (50, {"stiffness": 40, "damping": 1})
    assert contract["joints"][:4] == [
        "FL_hip_joint",
        "FL_thigh_joint",
        "FL_calf_joint",
        "FR_hip_joint",
    ]
    side, rest = PolicySide(deployed()), np.array(contract["default_position"])
    first, chunk = observe(side, rest + 0.1, np.full(12, 3000.0))
    second, _ = observe(side, rest, np.ones(12))
    head = [1.0, 0, 0.1, 0.025, 0.05, 0.075, 0, 0, -1]
    close(first, np.r_[head, [0.1] * 12, [100] * 12, np.zeros(12 + 5 * 45)])
    close(second, np.r_[head, [0] * 12, [0.05] * 12, 100, [1] * 11, first[:225]])
    close(chunk.positions[0, :3], [0.1 + 12.5, 0.8 + 0.25, -1.5 + 0.25])


def test_rl_sar_may_clip_each_joint_in_its_own_way(formats):
    folder = Path(shutil.copytree(formats / "rl_sar/go2", "go2", copy_function=shutil.copyfile))
    file = folder / "himloco/config.yaml"
    file.write_text(file.read_text().replace("upper: [100, 100,", "upper: [1, 2,"))
    save_linear_model(Path("model.onnx"), np.zeros((270, 12)), 3.0)
    rest = imported(folder, {"model": "model.onnx", "base_frame": "base_link"})["default_position"]
    side = PolicySide(deployed())
    _, chunk = observe(side, rest, np.zeros(12))
    close((chunk.positions[0] - rest)[:3], [0.125, 0.5, 0.75])
    close(observe(side, rest, np.zeros(12))[0][33:36], [1, 2, 3])


def test_io_descriptors_keep_each_terms_past_together(formats):
    save_linear_model(Path("model.onnx"), np.zeros((255, 14)), np.r_[100.0, np.ones(13)])
    file = formats / "isaaclab_io_descriptors/g1_velocity_history.yaml"
    answers = {"model": "model.onnx", "base_frame": "base_link"}
    contract = imported(file, answers | {"terms.locomotion_command": "velocity_commands"})
    assert contract["servo"]["stiffness"][:5] == [100, 100, 100, 100, 300]
    side, rest = PolicySide(deployed()), np.array(contract["default_position"])
    observe(side, rest, np.zeros(14), gyro=(1.0, 0.0, 0.0))
    tensor, chunk = observe(side, rest + 0.1, np.ones(14), gyro=(0.0, 1.0, 0.0))
    close(tensor[:45], [0.2, 0, 0] * 4 + [0, 0.2, 0] + [0, 0, -1] * 5 + [0.5, 0, 0.4] * 5)
    close(tensor[45:185], np.r_[np.zeros(56), [0.1] * 14, np.zeros(56), [0.05] * 14])
    close(chunk.positions[0, :2], [10, 0.4])  # the clip is on the target
    with pytest.raises(BridgeError, match="locomotion_command: has 14 values, but training had 3"):
        imported(file, answers | {"terms.locomotion_command": "last_action"})


def test_mjlab_takes_the_terms_that_it_does_not_know_from_the_user(formats):
    def array(source, size):
        return {"term": "array", "source": source, "size": size}

    file = formats / "mjlab_onnx/spinkick_safe.onnx"
    answers = {"rate_hz": 50, "base_frame": "imu", "term_settings": {"joint_vel": {"scale": 0.05}}}
    answers |= {"terms.command": array("motion", 58), "terms.time_step": array("step", 1)}
    contract = imported(file, answers | {"terms.motion_anchor_ori_b": array("anchor", 6)})
    assert statuses(deployed())["model"] == "ok"
    assert contract["inputs"]["obs"]["terms"][4] == {"term": "joint_velocity", "scale": 0.05}
    assert contract["default_position"][3] == 0.669
    assert (contract["action"]["scale"][1], contract["servo"]["damping"][1]) == (0.351, 6.309)
    with pytest.raises(BridgeError, match=r"inputs\.obs: has 153 values, but training had 154"):
        imported(file, answers | {"terms.motion_anchor_ori_b": array("anchor", 5)})


def save_sum(file, inputs, outputs):
    nodes = [helper.make_node("Sum", inputs, [name]) for name in outputs]
    save_model(file, nodes, dict.fromkeys(inputs, (1, 1)), dict.fromkeys(outputs, (1, 1)))


def test_a_leapp_graph_gives_the_series_that_its_file_promises(formats):
    file = shutil.copy(formats / "leapp/isaac_ros_deploy_multi_model.yaml", "bundle.yaml")
    save_sum("model_a.onnx", ["ai1", "ai2", "ai3"], ["ao1", "ao2"])
    save_sum("model_b.onnx", ["bi1", "bi2"], ["bo1", "bo2", "bo3"])
    imported(file, {"rate_hz": 50, "servo": "none"})
    side = PolicySide(deployed())
    assert [side.act([1.0]).positions.item() for _ in range(5)] == [1, 4, 12, 33, 88]


def test_a_leapp_bundle_settles_the_quaternions_order(formats):
    file = shutil.copy(formats / "leapp/isaac_ros_deploy_single_model.yaml", "bundle.yaml")
    sizes = {"joint_pos": 3, "joint_vel": 3, "body_rot": 4, "body_ang_vel": 3}
    names = {n: f"{n}_target{'s' * n.startswith('joint')}" for n in sizes}
    nodes = [helper.make_node("Identity", [n], [output]) for n, output in names.items()]
    inputs = {n: [1, size] for n, size in sizes.items()}
    save_model("passthrough_model.onnx", nodes, inputs, {names[n]: s for n, s in inputs.items()})
    answers = {"rate_hz": 50, "servo": "none", "base_frame": "b", "ignore_outputs": True}
    inputs = imported(file, answers)["inputs"]
    assert inputs["test_pipeline/body_rot"]["terms"][0]["rotation"] == "quaternion_xyzw"
    assert statuses(deployed())["model"] == "ok"


def test_a_groot_dataset_fits_its_server_and_shows_a_wrong_unit(formats):
    keys = {
        "video": (["front", "wrist"], [0]),
        "state": (["single_arm", "gripper"], [0]),
        "action": (["single_arm", "gripper"], range(16)),
        "language": (["annotation.human.task_description"], [0]),
    }

    def answer(seen):
        assert seen["video.front"].shape == (1, 1, 480, 640, 3)
        return {f"action.{k}": seen[f"state.{k}"].repeat(16, 1) for k in ("gripper", "single_arm")}

    with closing(GrootServer(answer, keys)) as server:
        runner = {"endpoint": server.endpoint, "deadline_s": 30.0}
        for unit, status in (("rad", "fail"), ("deg", "ok")):
            contract = imported(
                formats / "lerobot_dataset_v21", {"joint_units": unit, "horizon": 16}
            )
            found = statuses(deployed(runner=runner))
            assert (found["model"], found["units"]) == ("ok", status)
    assert contract["inputs"]["state.gripper"]["terms"][0]["joints"] == ["gripper"]
    close(contract["inputs"]["state.gripper"]["statistics"]["mean"], [10.830866])


def test_a_dataset_without_statistics_is_refused(formats):
    for name in ("info.json", "modality.json"):
        shutil.copy(formats / "lerobot_dataset_v21" / name, name)
    lacking = ["statistics of action", "statistics of observation.state"]
    assert missing("info.json", {"joint_units": "deg", "horizon": 16}) == lacking
