"""Small checkpoints that the real LeRobot makes and saves, with random weights."""

import json

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors

STATE, CAMERA = "observation.state", "observation.images.camera"
ENVIRONMENT = "observation.environment_state"
SMALL = {
    "act": {
        "dim_model": 64,
        "dim_feedforward": 128,
        "n_encoder_layers": 1,
        "chunk_size": 20,
        "n_action_steps": 20,
    },
    "diffusion": {
        "down_dims": (32, 64),
        "horizon": 16,
        "n_action_steps": 8,
        "num_inference_steps": 3,
    },
}


def save_checkpoint(folder, kind, joints, centre, spread, image_shape=None, rate_hz=25):
    """`centre` and `spread` are the joints' statistics. A dataset's info.json goes with it."""
    torch.manual_seed(0)
    vector = (len(joints),)
    inputs = {STATE: PolicyFeature(FeatureType.STATE, vector)}
    if image_shape:
        inputs[CAMERA] = PolicyFeature(FeatureType.VISUAL, image_shape)
    else:  # LeRobot wants a camera or this
        inputs[ENVIRONMENT] = PolicyFeature(FeatureType.ENV, vector)
    config = make_policy_config(
        kind,
        input_features=inputs,
        output_features={"action": PolicyFeature(FeatureType.ACTION, vector)},
        pretrained_backbone_weights=None,
        device="cpu",
        **SMALL[kind],
    )
    mean, std = torch.tensor(centre).float(), torch.full(vector, float(spread))
    of_joints = {"mean": mean, "std": std, "min": mean - 2 * std, "max": mean + 2 * std}
    imagenet = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    statistics = dict.fromkeys([*inputs, "action"], of_joints)
    statistics[CAMERA] = {key: torch.tensor(v).reshape(3, 1, 1) for key, v in imagenet.items()}
    policy = get_policy_class(kind)(config)
    for part in (policy, *make_pre_post_processors(config, dataset_stats=statistics)):
        part.save_pretrained(folder)
    column = {"shape": vector, "names": [f"{joint}.pos" for joint in joints]}
    info = {"fps": rate_hz, "features": {STATE: column, "action": column}}
    (folder / "dataset/meta").mkdir(parents=True)
    (folder / "dataset/meta/info.json").write_text(json.dumps(info))
    training = {"dataset": {"root": str(folder / "dataset")}}
    (folder / "train_config.json").write_text(json.dumps(training))
    return folder
