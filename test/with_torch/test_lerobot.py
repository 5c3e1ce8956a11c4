"""Checkpoints that the real LeRobot saved, against LeRobot's own control loop."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from importers.helpers import deployed, imported, missing, statuses
from lerobot.configs import FeatureType, NormalizationMode, PolicyFeature, PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.processor import make_default_pre_post_processors
from policy.backend_suite import WEIGHT, BackendSuite
from safetensors.numpy import load_file, save_file
from support.files import REMOVE, demo_with
from support.policy_side import PolicySide, close
from with_torch.tiny_policy.modeling_tiny import TinyConfig, TinyPolicy

from benchmarks._checkpoints import CAMERA, STATE, save_checkpoint
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.policy.loading import load_policy

DEGREES = {"joint_units": "deg"}
SHAPE = (3, 48, 64)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames(count):
    random = np.random.default_rng(0)
    return [
        {
            STATE: random.uniform(-20, 20, 2).astype("f"),
            CAMERA: random.integers(256, size=(48, 64, 3), dtype="u1"),
        }
        for _ in range(count)
    ]


def lerobots_own(folder, frames):
    """The action for each frame, in degrees."""
    config = PreTrainedConfig.from_pretrained(folder)
    policy = get_policy_class(config.type).from_pretrained(folder)
    before, after = make_pre_post_processors(config, folder)
    torch.manual_seed(1)
    with torch.inference_mode():
        batches = (before(prepare_observation_for_inference(dict(f), "cpu")) for f in frames)
        return np.array([after(policy.select_action(batch))[0].numpy() for batch in batches])


def ours(frames):
    """The chunk for each frame, from ROS messages in radians, in degrees."""
    side, chunks = PolicySide(deployed()), []
    assert side.runner
    for frame in frames:
        size = {"height": 48, "width": 64, "step": 192, "data": frame[CAMERA].ravel()}
        side.now_ns += 40_000_000
        side.publish("sensor_msgs/msg/Image", "optical", "camera", -20, encoding="rgb8", **size)
        observation = side.observe(np.radians(frame[STATE].astype(float)).tolist())
        assert observation, side.problem
        torch.manual_seed(1)
        chunks.append(np.degrees(side.runner.infer(observation)[1].positions))
    return chunks


def test_act_gives_the_same_actions_as_in_lerobot():
    folder = save_checkpoint(Path("act"), "act", ["a", "b"], [5, -10], 15, SHAPE)
    assert missing(folder) == ["joint_units"]
    imported(folder, DEGREES)
    assert "fail" not in statuses(deployed()).values()
    theirs = [lerobots_own(folder, [frame] * 20) for frame in frames(2)]
    assert np.abs(theirs[0] - theirs[1]).max() > 0.01
    np.testing.assert_allclose(ours(frames(2)), theirs, rtol=0, atol=1e-5)


def test_diffusion_gets_its_history():
    folder = save_checkpoint(Path("diffusion"), "diffusion", ["a", "b"], [5, -10], 15, SHAPE)
    imported(folder, DEGREES)
    seen = frames(9)
    chunks = ours(seen)
    close(chunks[0], lerobots_own(folder, seen[:8]), 1e-4)
    # LeRobot draws its second chunk at the ninth frame, from the last two.
    policy = get_policy_class("diffusion").from_pretrained(folder)
    before, after = make_pre_post_processors(policy.config, folder)
    for frame in seen:
        torch.manual_seed(1)
        action = after(
            policy.select_action(before(prepare_observation_for_inference(frame, "cpu")))
        )
    close(chunks[8][0], action[0].numpy(), 1e-4)


def as_before_processors(folder):
    """The statistics among the weights, as LeRobot kept them up to 0.3."""
    old = Path(shutil.copytree(folder, "old", ignore=shutil.ignore_patterns("policy_p*")))
    weights = load_file(old / "model.safetensors")
    for key, values in load_file(next(folder.glob("policy_pre*.safetensors"))).items():
        feature, _, name = key.rpartition(".")
        module = "unnormalize_outputs" if feature == "action" else "normalize_inputs"
        weights[f"{module}.buffer_{feature.replace('.', '_')}.{name}"] = values
    save_file(weights, old / "model.safetensors")
    return old


def test_the_older_layout_gives_the_same_actions_and_no_weight_stays_random():
    folder = save_checkpoint(Path("act"), "act", ["a", "b"], [5, -10], 15, SHAPE)
    old = as_before_processors(folder)
    imported(old, DEGREES)
    close(ours(frames(1))[0], lerobots_own(folder, frames(1) * 20))
    for each in (old, folder):
        weights = load_file(each / "model.safetensors")
        del weights["model.action_head.bias"]
        save_file(weights, each / "model.safetensors")
        imported(each, DEGREES)
        with pytest.raises(FileError, match=r"action_head\.bias"):
            load_policy(deployed())


def test_act_drives_the_arm_through_the_ros_graph(graph, watch):
    from sensor_msgs.msg import Image
    from sim2real_bridge.msg import ActionChunk, Observation

    from sim2real_bridge.nodes.base import best_effort
    from sim2real_bridge.nodes.own_messages import read_chunk, read_observation

    joints = [
        f"demo_{name}" for name in ("base", "shoulder", "elbow", "forearm", "wrist", "flange")
    ]
    start = [0, -1.3, 1.8, 0, 1.07, 0]
    goal = np.add(start, [0.3, 0, -0.2, 0, 0, 0])
    folder = save_checkpoint(Path("act").absolute(), "act", joints, goal.tolist(), 0.1, SHAPE)
    imported(folder, {"joint_units": "rad", "default_position": start})
    changes = {"task": REMOVE, "policy": "policy.yaml", "guards.action_timeout_s": 20.0}
    changes |= {"sources": {"camera": {"max_age_s": 10.0, "frozen_after_s": 600.0}}}
    params_file = demo_with(graph.folder, changes)
    graph.launch("bridge", params_file=params_file, use_sim_time=True)
    graph.run("sim_robot", params_file, "-p", "use_sim_time:=true")
    camera, random = graph.node.create_publisher(Image, "camera", 1), np.random.default_rng(0)
    (frame,) = frames(1)

    def see():
        pixels = frame[CAMERA] ^ (random.random((48, 64, 3)) < 0.01)  # a camera's noise
        size = {"height": 48, "width": 64, "step": 192, "data": pixels.tobytes()}
        image = Image(header=watch.state().header, encoding="rgb8", **size)
        image.header.frame_id = "camera_optical_frame"
        camera.publish(image)

    watch.follow(0.1)
    graph.node.create_timer(0.03, see)
    graph.until(lambda: not watch.status.blockers, "readiness")
    graph.until(lambda: graph.call("trajectory_relay/arm").success, "arming")
    graph.until(lambda: watch.state().reference.positions[0] > 0.15, "motion")
    asked = graph.collect(Observation, "observation", best_effort(100))
    answered = graph.collect(ActionChunk, "action_chunk", best_effort(100))
    observation, chunk = graph.until(
        lambda: next(((o, c) for o in asked for c in answered if o.tick == c.tick), None), "a chunk"
    )
    inputs = read_observation(observation).inputs
    seen = {STATE: inputs[STATE], CAMERA: np.moveaxis(inputs[CAMERA], 0, -1)}
    close(read_chunk(chunk).positions, lerobots_own(folder, [seen] * 20))
    assert watch.status.state == "running"


class TestLeRobot(BackendSuite):
    BACKEND, INPUT = "lerobot", STATE

    def model(self, name, weight, sums, statistics=None, **options):
        config = TinyConfig(
            input_features={STATE: PolicyFeature(FeatureType.STATE, (2,))},
            output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
            device="cpu",
            sums=sums,
            **options,
        )
        policy = TinyPolicy(config)
        policy.weight.data = torch.tensor(weight)
        for part in (policy, *make_default_pre_post_processors(config, statistics)):
            part.save_pretrained(self.folder / name)
        return name

    def with_prefix(self, model):
        inputs = {
            name: {"normalization": "in_model", "terms": [term]}
            for name, term in {
                STATE: {"term": "joint_position"},
                "prefix": {"term": "prefix", "rows": 6},
                "delay": {"term": "delay"},
            }.items()
        }
        return self.deploy(contract={"model": model, "inputs": inputs, "action.horizon": 8})

    def test_real_time_chunking_keeps_the_rows_that_are_committed(self):
        statistics = {"action": {"mean": torch.tensor([0.5, -0.5]), "std": torch.full((2,), 0.1)}}
        modes = {"ACTION": NormalizationMode.MEAN_STD}
        options = {"chunk_size": 8, "flows": True, "normalization_mapping": modes}
        model = self.model("flow", np.ones((2, 16), "f"), False, statistics, **options)
        policy = load_policy(self.with_prefix(model))
        inputs = {STATE: np.ones(2, "f"), "prefix": np.tile(np.float32([0.3, -0.2]), 6)}
        inputs["delay"] = np.float32([2])
        free = policy.infer(inputs)  # the first chunk has nothing to follow
        close(free, [[0.7, -0.3]] * 8)
        guided = policy.infer(inputs)
        close(guided[:2], [[0.3, -0.2]] * 2, 1e-3)
        close(guided[6:], free[6:])
        assert 0.31 < guided[5, 0] < 0.69

    def test_a_policy_without_real_time_chunking_refuses_a_prefix(self):
        with pytest.raises(FileError, match="has no real-time chunking"):
            load_policy(self.with_prefix(self.model("own", WEIGHT, False)))

    def test_a_loader_that_gives_up_quietly_is_found_out(self, monkeypatch):
        monkeypatch.setattr(
            TinyPolicy, "from_pretrained", lambda _, config, **__: TinyPolicy(config)
        )
        with pytest.raises(FileError, match="did not load weight"):
            self.runner()

    def test_statistics_are_neither_skipped_nor_applied_twice(self):
        modes = {"ACTION": NormalizationMode.MEAN_STD}
        model = self.model("bare", WEIGHT, False, normalization_mapping=modes)
        with pytest.raises(FileError, match=r"lacks the statistics action\.mean"):
            self.runner(contract={"model": model})
        twice = {"action.normalization": {"method": "mean_std", "epsilon": 0}}
        with pytest.raises(FileError, match="would be done twice"):
            self.runner(contract=twice | {"action.statistics": {"mean": 0, "std": 1}})
