"""The corners of each format, on small files of our own."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
from importers.helpers import deployed, imported, missing, statuses, write_json
from onnx import helper
from safetensors.numpy import save_file
from support.files import REMOVE, changed, save_linear_model, save_model, write_yaml
from support.policy_side import close

from benchmarks._servers import OpenpiServer
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.importers.importing import import_path
from sim2real_bridge.importers.lerobot_dataset import find_dataset

MDP = "isaaclab.envs.mdp.observations:"
JOINTS = {"joints": ["hip", "knee_l", "knee_r"]}
ENV = {
    "sim": {"dt": 0.005},
    "decimation": 4,
    "scene": {
        "robot": {
            "init_state": {"joint_pos": {"knee.*": 0.5}},
            "actuators": {
                "all": {
                    "joint_names_expr": [".*"],
                    "stiffness": {"hip": 10.0, "knee.*": 20.0},
                    "damping": 1.0,
                }
            },
        }
    },
    "observations": {"policy": {"q": {"func": MDP + "joint_pos_rel"}, "off": None}},
    "actions": {
        "legs": {
            "class_type": "x:JointPositionAction",
            "joint_names": ["knee_r", "hip"],
            "scale": {"knee.*": 0.25},
            "use_default_offset": True,
        }
    },
}
POSE = {
    "observations.policy.goal": {
        "func": MDP + "generated_commands",
        "params": {"command_name": "c"},
    },
    "commands.c": {"class_type": "x:UniformPoseCommand", "make_quat_unique": True},
}


def isaac_run(changes=None):
    Path("run/params").mkdir(parents=True, exist_ok=True)
    Path("run/exported").mkdir(exist_ok=True)
    Path("run/exported/policy.pt").write_text("never opened")
    write_yaml(Path("run/params/env.yaml"), changed(ENV, changes))
    return "run"


def terms_of(contract, name="obs"):
    return contract["inputs"][name]["terms"]


def test_isaac_patterns_follow_the_robots_order_unless_it_is_preserved():
    contract = imported(isaac_run({"actions.legs.clip": {"hip": [-1.0, 2.0]}}), JOINTS)
    assert (contract["backend"], contract["model"]) == ("torchscript", "run/exported/policy.pt")
    assert (contract["joints"], contract["default_position"]) == (["hip", "knee_r"], [0, 0.5])
    assert (contract["action"]["scale"], contract["action"]["max_target"]) == ([1, 0.25], [2, 1e6])
    assert contract["servo"] == {"stiffness": [10, 20], "damping": 1}
    assert terms_of(contract) == [{"term": "joint_position", "offset": [0, 0.5, 0.5], **JOINTS}]
    contract = imported(isaac_run({"actions.legs.preserve_order": True}), JOINTS)
    assert (contract["joints"], contract["action"]["scale"]) == (["knee_r", "hip"], [0.25, 1])


def test_isaac_history_of_the_group_and_the_agents_clip():
    group = {
        "history_length": 3,
        "flatten_history_dim": False,
        "last": {"func": MDP + "last_action"},
    }
    run = isaac_run({f"observations.policy.{key}": value for key, value in group.items()})
    write_yaml(Path("run/params/agent.yaml"), {"num_steps_per_env": 24, "clip_actions": 2.0})
    contract = imported(run, JOINTS)
    assert contract["inputs"]["obs"]["history_layout"] == "time_major"
    assert (terms_of(contract)[1]["stage"], contract["action"]["clip"]) == ("clipped", [-2, 2])
    assert [term["history"]["length"] for term in terms_of(contract)] == [3, 3]
    write_yaml(Path("run/params/agent.yaml"), {"params": {"env": {"clip_actions": 1.0}}})
    assert missing(run, JOINTS) == ["clip_actions"]


def test_isaac_pose_commands_and_relative_actions():
    relative = {"class_type": "x:RelativeJointPositionAction", "joint_names": [".*"], "scale": 0.1}
    answers = JOINTS | {"base_frame": "base", "quaternion_order": "xyzw"}
    contract = imported(isaac_run(POSE | {"actions.legs": relative}), answers)
    assert contract["action"]["mode"] == "relative_to_observed"
    assert contract["sources"] == {"goal": {"type": "pose", "command": True}}
    position, goal = terms_of(contract)
    assert position == {"term": "joint_position", "relative_to": "default"}
    assert (goal["rotation"], goal["positive_w"]) == ("quaternion_xyzw", True)


@pytest.mark.parametrize(
    ("changes", "lacking"),
    [
        (POSE, ["base_frame", "quaternion_order"]),
        ({"observations.policy.q.func": "my_task.mdp:joint_pos_rel"}, ["terms.q"]),
        ({"observations.policy.q.modifiers": [{"func": "x:bias"}]}, ["terms.q"]),
        ({"observations.policy.q.params.asset_cfg.name": "cabinet"}, ["terms.q"]),
        ({"observations": {"actor": {}, "critic": {}}}, ["group"]),
        ({"scene.robot.actuators.all.stiffness": None}, ["servo"]),
        ({"actions.legs.chunk_length": 2}, ["actions.legs"]),
        ({"actions.hand": {"class_type": "x:JointEffortAction"}}, ["actions.hand"]),
    ],
)
def test_isaac_asks_where_it_could_only_guess(changes, lacking):
    assert missing(isaac_run(changes), JOINTS) == lacking


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"actions.legs.joint_names": ["ankle"]}, "ankle: matches no joint"),
        ({"actions.legs.joint_names": ["(.*)*x"]}, "it repeats a group"),
        ({"actions.legs.joint_names": ["["]}, "is unusable"),
        ({"observations": REMOVE}, "direct task"),
        ({"sim.dt": "0,005"}, "sim.dt: found '0,005'. Write a number"),
        ({"actions.legs.clip\N{NO-BREAK SPACE}": {}}, "clip: has a no-break space"),
        ({"decimation": REMOVE}, "decimation: missing"),
    ],
)
def test_isaac_mistakes_are_named(changes, words):
    with pytest.raises(BridgeError) as error:
        imported(isaac_run(changes), JOINTS)
    assert words in str(error.value)


def test_python_tags_are_never_run():
    file = Path(isaac_run(), "params/env.yaml")
    file.write_text(file.read_text() + "seed: !!python/object/apply:os.mkdir [made]\n")
    assert imported(file, JOINTS)["rate_hz"] == 50
    assert not Path("made").exists()


def test_unitree_gains_are_in_motor_order_and_the_rest_in_the_policys():
    Path("deploy.yaml").write_text("""
joint_ids_map: [2, 0]
step_dt: 0.02
stiffness: [10, 0, 30]
damping: [1, 0, 3]
default_joint_pos: [0.3, 0.1]
actions:
  JointPositionAction:
    {scale: [1, 2], offset: [0.3, 0.1], joint_ids: !!python/object/apply:builtins.slice [~, ~, ~]}
observations:
  obs:
    use_gym_history: true
    scale_first: true
    joint_pos_rel: {params: {asset_cfg: {joint_ids: [1]}}, scale: [2], clip: [-1, 1],
      history_length: 2}
    last_action: {params: {}, scale: [1, 1], history_length: 2}
""")
    save_linear_model(Path("policy.onnx"), np.zeros((6, 2)))
    contract = imported(".", {"motor_joints": ["a", "b", "c"]})
    assert (contract["joints"], contract["default_position"]) == (["c", "a"], [0.3, 0.1])
    assert contract["servo"] == {"stiffness": [30, 10], "damping": [3, 1]}
    assert contract["inputs"]["obs"]["history_layout"] == "time_major"
    assert (terms_of(contract)[0]["joints"], terms_of(contract)[0]["order"]) == (
        ["a"],
        "scale_then_clip",
    )


def test_a_current_mjlab_run_needs_no_answer():
    Path("run/params").mkdir(parents=True)
    write_yaml(
        Path("run/params/env.yaml"), {"decimation": 4, "sim": {"mujoco": {"timestep": 0.005}}}
    )
    save_linear_model(Path("run/walk.onnx"), np.zeros((7, 2)))
    model = onnx.load("run/walk.onnx")
    metadata = {
        "joint_names": "a,b",
        "default_joint_pos": "0.100,0.200",
        "joint_stiffness": "5.000,6.000",
        "joint_damping": "1.000,1.000",
        "action_scale": "0.25",
        "command_names": "twist",
        "observation_names": "joint_pos,command",
        "observation_terms_scale": "1.000,2.000;2.000;0.250",
        "observation_terms_clip": "-1.000;1.000,-inf;inf",
        "observation_terms_history_length": "2.000,0.000",
        "observation_terms_flatten_history_dim": "1.000,1.000",
    }
    helper.set_model_props(model, metadata)
    onnx.save(model, "run/walk.onnx")
    contract = imported("run")
    position, command = terms_of(contract)
    assert (contract["rate_hz"], position["clip"], position["history"]["length"]) == (
        50,
        [-1, 1],
        2,
    )
    assert (command["term"], command["scale"], "clip" in command) == ("twist", [2, 2, 0.25], False)
    assert statuses(deployed())["model"] == "ok"


def test_a_bare_onnx_file_gives_a_skeleton_that_is_refused_until_it_is_filled_in():
    nodes = [helper.make_node("Add", ["x", "h_in"], [name]) for name in ("y", "h_out")]
    save_model("net.onnx", nodes, {"x": [1, 2], "h_in": [1, 2]}, {"y": [1, 2], "h_out": [1, 2]})
    file = import_path(Path("net.onnx"), {}).file
    answers = {"rate_hz": 50, "joints": "[a, b]", "terms": "[{term: joint_position}]"}
    answers |= {"normalization": "none", "mode": "absolute", "scale": 1}
    for key, value in answers.items():
        with pytest.raises(BridgeError, match=key):
            deployed()
        file.write_text(file.read_text().replace(f"{key}:\n", f"{key}: {value}\n"))
    assert deployed().contract.state == {"h_in": "h_out"}
    assert statuses(deployed())["model"] == "ok"


CAMERA, STATE = "observation.images.left_wrist", "observation.state"
FEATURES = {
    STATE: {"type": "STATE", "shape": [2]},
    CAMERA: {"type": "VISUAL", "shape": [3, 48, 64]},
    "action": {"type": "ACTION", "shape": [2]},
}
MODES = dict.fromkeys(("STATE", "VISUAL", "ACTION"), "MEAN_STD")
UNITS = {"joint_units": "deg"}


def checkpoint(old=False, without="", names=("a.pos", "b.pos"), **config):
    inputs = {name: FEATURES[name] for name in (STATE, CAMERA)}
    config = {"type": "act", "chunk_size": 10, "normalization_mapping": MODES} | config
    write_json(
        "act/config.json",
        config | {"input_features": inputs, "output_features": {"action": FEATURES["action"]}},
    )
    tensors = {}
    for name, feature in FEATURES.items():
        module = "unnormalize_outputs" if name == "action" else "normalize_inputs"
        key = f"{module}.buffer_{name.replace('.', '_')}" if old else name
        if old or name != without:
            values = np.full(feature["shape"][0], np.inf if name == without else 0.5, "f")
            tensors |= {f"{key}.mean": values, f"{key}.std": values}
    save_file(tensors if old else {"weight": np.zeros(1)}, "act/model.safetensors")
    for side in () if old else ("pre", "post"):
        step = {"config": {"features": FEATURES, "norm_map": MODES}, "state_file": "s.safetensors"}
        write_json(f"act/policy_{side}processor.json", {"steps": [step]})
        save_file(tensors, "act/s.safetensors")
    column = {"shape": [2], "names": list(names)}
    features = {"action": column, STATE: column, CAMERA: {"shape": [48, 64, 3]}}
    write_json("hub/me/cubes/meta/info.json", {"fps": 30, "features": features})
    write_json("act/train_config.json", {"dataset": {"repo_id": "me/cubes", "root": None}})
    return "act"


@pytest.mark.parametrize("old", [False, True])
def test_a_lerobot_checkpoint_finds_its_dataset_and_its_statistics(old):
    assert missing(checkpoint(old)) == ["joint_units"]
    contract = imported("act", UNITS)
    assert (contract["rate_hz"], contract["joints"], contract["action"]["horizon"]) == (
        30,
        ["a", "b"],
        10,
    )
    assert contract["inputs"][CAMERA]["statistics"]["mean"] == [127.5] * 3
    assert (terms_of(contract, CAMERA)[0]["width"], contract["sources"]) == (
        64,
        {"left_wrist": {"type": "image"}},
    )
    assert imported("hub/me/cubes", UNITS | {"checkpoint": "act"}) == contract
    Path("act/train_config.json").unlink()
    assert missing("act") == ["joint_units", "joints", "rate_hz"]
    assert missing("hub/me/cubes") == ["checkpoint", "joint_units"]


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("feature", FEATURES)
def test_missing_lerobot_statistics_are_an_error(old, feature):
    assert missing(checkpoint(old, without=feature), UNITS) == [f"statistics of {feature}"]


def test_lerobot_columns_that_need_not_be_joint_positions_are_asked_about():
    assert missing(checkpoint(names=("x", "y")), UNITS) == ["joints"]


def test_a_language_policy_gets_a_prompt_and_real_time_chunking():
    inputs = imported(checkpoint(type="smolvla"), UNITS)["inputs"]
    assert [inputs[name]["terms"][0]["term"] for name in ("task", "prefix", "delay")] == [
        "text",
        "prefix",
        "delay",
    ]


def test_statistics_by_episode_are_pooled_exactly():
    episodes = np.split(
        np.random.default_rng(0).normal(size=(50, 2)) + np.arange(50)[:, None], [10]
    )
    checkpoint()
    lines = [
        {k: getattr(rows, k)(axis=0).tolist() for k in ("mean", "std", "min", "max")}
        | {"count": [len(rows)]}
        for rows in episodes
    ]
    text = "\n".join(json.dumps({"stats": {"action": line}}) for line in lines)
    Path("hub/me/cubes/meta/episodes_stats.jsonl").write_text(text)
    for key, values in find_dataset(Path("hub/me/cubes")).statistics()["action"].items():
        close(values, getattr(np.vstack(episodes), key)(axis=0))


def norm_stats(count, names=("state", "actions")):
    values = {"mean": [0.1] * count + [0.0] * 4, "std": [0.2] * count + [0.0] * 4, "q01": None}
    write_json("pi/assets/robot/norm_stats.json", {"norm_stats": dict.fromkeys(names, values)})
    joints = [f"j{i}" for i in range(count)]
    return {
        "rate_hz": 15,
        "joints": joints,
        "joint_units": "rad",
        "horizon": 10,
        "action": {"mode": "absolute"},
    }


@pytest.mark.parametrize(
    ("count", "answers", "shapes"),
    [
        (
            8,
            {"family": "droid"},
            {
                "observation/joint_position": (7,),
                "observation/gripper_position": (1,),
                "observation/exterior_image_1_left": (224, 224, 3),
                "observation/wrist_image_left": (224, 224, 3),
            },
        ),
        (
            14,
            {"family": "aloha", "cameras": ["cam_high"]},
            {"state": (14,), "cam_high": (3, 224, 224)},
        ),
        (
            3,
            {"family": "custom", "state_key": "q", "cameras": ["i"]},
            {"q": (3,), "i": (224, 224, 3)},
        ),
    ],
)
def test_openpi_gets_the_request_of_its_family_and_is_not_normalized_twice(count, answers, shapes):
    pytest.importorskip("openpi_client", reason="needs openpi-client")
    imported("pi", norm_stats(count) | answers)
    seen = {}
    with closing(
        OpenpiServer(lambda o: seen.update(o) or {"actions": np.zeros((10, count))})
    ) as server:
        made = deployed(runner={"endpoint": server.endpoint, "deadline_s": 30.0})
        assert statuses(made)["model"] == "ok"
    seen |= seen.pop("images", {})
    assert seen.pop("prompt") == ""
    assert {key: value.shape for key, value in seen.items()} == shapes
    assert not any(spec.is_normalized for spec in made.contract.inputs.values())


def test_openpi_asks_for_all_that_its_file_leaves_out():
    answers = norm_stats(8, ["state"]) | {"family": "droid"}
    assert missing("pi") == sorted([*answers, "statistics of actions"])
    with pytest.raises(BridgeError, match=r"has 7 names, but norm_stats\.json has 8"):
        imported("pi", answers | {"joints": list("abcdefg")})
