"""An ONNX file with mjlab's metadata."""

from typing import Any

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.foreign import Foreign, read_yaml
from sim2real_bridge.contract.schema import Count, require_known, validate
from sim2real_bridge.importers import isaac_lab, networks, terms
from sim2real_bridge.importers.draft import Draft, Positive

# The metadata has the configuration's labels, not its functions. These are mjlab's own.
LABELS = {
    "base_lin_vel": "base_lin_vel",
    "base_ang_vel": "base_ang_vel",
    "projected_gravity": "projected_gravity",
    "joint_pos": "joint_pos_rel",
    "joint_vel": "joint_vel_rel",
    "actions": "last_action",
}
SHAPING_KEYS = {key: f"observation_terms_{key}" for key in isaac_lab.Shaping.model_fields}


class _Mujoco(Foreign):
    timestep: Positive


class _Sim(Foreign):
    mujoco: _Mujoco


class _Env(Foreign):
    sim: _Sim
    decimation: Count


def read(network: networks.Network, draft: Draft) -> None:
    file, env_file = network.file, network.file.parent / "params/env.yaml"
    env = validate(_Env, read_yaml(env_file), env_file) if env_file.is_file() else None
    draft.rate_hz(env.sim.mujoco.timestep * env.decimation if env else None)
    draft.notes += [
        "mjlab rounds to three decimals. Its labels are taken to mean what its own tasks mean.",
        "Its velocities are those of the IMU's site, so base_frame should be the IMU's frame.",
    ]
    everything = _words(network, "joint_names")
    pose = networks.sized(_numbers(network, "default_joint_pos"), len(everything), file, "pose")
    rest, joints = dict(zip(everything, pose, strict=True)), everything
    gains = {key: _numbers(network, f"joint_{key}") for key in ("stiffness", "damping")}
    if (count := len(gains["stiffness"])) != len(everything):
        question = f"The {count} joints that have an actuator, in the order of the model's joints."
        joints = draft.joints("joints", question, count) or everything[:count]
        require_known(joints, everything, "joints", "joint")
    scale, action = _numbers(network, "action_scale"), networks.JointAction(file)
    offsets = [rest[joint] for joint in joints]
    action.add("JointPositionAction", joints, scale[0] if len(scale) == 1 else scale, offsets)
    isaac_lab.read_agent(env_file, draft)
    action.write(draft, rest)
    networks.write_servo(draft, dict(gains))
    labels, entries = _words(network, "observation_names"), []
    shapings = _shapings(network, labels, draft)
    commands = (
        {"command": "velocity_commands"} if network.metadata.get("command_names") == "twist" else {}
    )
    for label, shaping in zip(labels, shapings, strict=True):
        found = terms.look_up(draft, label, (LABELS | commands).get(label, ""))
        terms.on_joints(draft, found, everything, pose)
        entries += shaping.apply(found)
    networks.attach_network(draft, network, {"obs": isaac_lab.as_group(entries, shapings)})


def _shapings(
    network: networks.Network, labels: list[str], draft: Draft
) -> list[isaac_lab.Shaping]:
    if SHAPING_KEYS["scale"] not in network.metadata:
        given = draft.ask(
            "term_settings",
            "This export is too old to have the terms' scale, clip and history_length. Write {} if "
            "none had any, or the like of {joint_vel: {scale: 0.05}}.",
            dict[str, dict[str, Any]],
        )
        require_known(given or (), labels, "term_settings", "term")
        for settings in (given or {}).values():
            require_known(settings, SHAPING_KEYS, "term_settings", "setting")
        return [
            validate(isaac_lab.Shaping, (given or {}).get(x, {}), "--set term_settings")
            for x in labels
        ]
    columns = {key: _words(network, name) for key, name in SHAPING_KEYS.items()}
    if {len(words) for words in columns.values()} != {len(labels)}:
        raise FileError(
            network.file, "observation_terms", "are not one for each term. Export it again."
        )
    shapings = []
    for words in zip(*columns.values(), strict=True):
        values: dict[str, Any] = {
            key: terms.uniform(numbers) if key != "clip" else numbers
            for key, word in zip(columns, words, strict=True)
            for numbers in [_parse(network, SHAPING_KEYS[key], word.split(";"))]
        }
        values["flatten_history_dim"] = bool(values["flatten_history_dim"])
        shapings.append(validate(isaac_lab.Shaping, values, network.file))
    return shapings


def _words(network: networks.Network, key: str) -> list[str]:
    if not network.metadata.get(key):
        raise FileError(network.file, key, "is not in the metadata. Export it again with mjlab.")
    return network.metadata[key].split(",")


def _numbers(network: networks.Network, key: str) -> list[float]:
    return _parse(network, key, _words(network, key))


def _parse(network: networks.Network, key: str, words: list[str]) -> list[float]:
    try:
        return [float(word) for word in words]
    except ValueError as error:
        raise FileError(network.file, key, f"{error}. Export it again with mjlab.") from None
