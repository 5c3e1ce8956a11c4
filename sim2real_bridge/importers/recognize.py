"""Which importer a path is for, by its contents."""

from pathlib import Path

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.foreign import read_json, read_yaml
from sim2real_bridge.importers import (
    bare_onnx,
    groot,
    isaac_descriptors,
    isaac_env,
    isaac_lab,
    leapp,
    lerobot,
    lerobot_dataset,
    mjlab,
    networks,
    openpi,
    rl_sar,
    unitree,
)
from sim2real_bridge.importers.draft import Draft, Name

# In a folder, the first of these that is there tells the most.
PLACES = (
    *("norm_stats.json", "assets/*/norm_stats.json", "assets/*/*/norm_stats.json"),
    *("config.json", "pretrained_model/config.json", "checkpoints/last/*/config.json"),
    *("meta/info.json", "info.json", "params/deploy.yaml", "deploy.yaml"),
    *("io_descriptors/*.yaml", "*IO_descriptors.yaml", "params/env.yaml", "*env.yaml"),
    *("config.yaml", "*/config.yaml", "*.yaml", "*.onnx"),
)
OUR_FILES = ("policy.yaml", "robot.yaml", "params.yaml")
PARTS_OF_A_FOLDER = (
    *("stats.json", "modality.json", "episodes_stats.jsonl", "model.safetensors"),
    *("policy_preprocessor.json", "policy_postprocessor.json", "train_config.json"),
)
KNOWN = (
    "Isaac Lab's env.yaml or IO descriptors, a LEAPP bundle, Unitree's deploy.yaml, rl_sar's "
    "config.yaml, a LeRobot checkpoint or dataset, openpi's norm_stats.json, an ONNX file or a URDF"
)


def read_export(path: Path, draft: Draft) -> str:
    """Fills in the draft, and returns the name of the format."""
    if path.name in PARTS_OF_A_FOLDER and path.is_file():
        path = path.parent
    if path.is_dir():
        path = _in_folder(path, PLACES)
    if path.name.endswith(".onnx.data"):
        path = path.with_suffix("")
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        network = networks.read_network(path)
        is_mjlab = "observation_names" in network.metadata
        (mjlab if is_mjlab else bare_onnx).read(network, draft)
        return "mjlab" if is_mjlab else "ONNX"
    if suffix == ".json" and (name := _read_json(path, draft)):
        return name
    if suffix in (".yaml", ".yml") and (name := _read_yaml(path, draft)):
        return name
    problem = "is no export that is known" if path.exists() else "does not exist"
    raise FileError(path, "", f"{problem}. Give {KNOWN}.")


def _read_json(file: Path, draft: Draft) -> str | None:
    document = read_json(file)
    if "norm_stats" in document:
        openpi.read(file, document, draft)
        return "openpi"
    if "input_features" in document:
        lerobot.read(file.parent, draft)
        return "LeRobot checkpoint"
    if "features" not in document or (dataset := lerobot_dataset.find_dataset(file)) is None:
        return None
    if checkpoint := draft.given("checkpoint", Name):
        lerobot.read(_in_folder(Path(checkpoint).expanduser(), PLACES[3:6]).parent, draft, dataset)
    elif (file.parent / "modality.json").is_file():
        groot.read(dataset, draft)
    else:
        draft.lack("checkpoint", "The folder of the LeRobot policy that was trained on it.")
        draft.joint_units()
    return "LeRobot dataset"


def _read_yaml(file: Path, draft: Draft) -> str | None:
    document = read_yaml(file)
    if "models" in document and "pipeline" in document:
        leapp.read(file, document, draft)
        return "LEAPP"
    if "joint_ids_map" in document:
        unitree.read(file, document, draft)
        return "Unitree"
    if "articulations" in document:
        isaac_descriptors.read(file, document, draft)
        return "Isaac Lab IO descriptors"
    if isinstance(sim := document.get("sim"), dict):
        if "mujoco" in sim:  # mjlab's, whose ONNX file has the names resolved
            return read_export(_in_folder(isaac_lab.run_folder(file), ["*.onnx"]), draft)
        isaac_env.read(file, document, draft)
        return "Isaac Lab env.yaml"
    if rl_sar.is_rl_sar(document, "observations"):
        rl_sar.read(file, document, draft)
        return "rl_sar"
    if rl_sar.is_rl_sar(document, "joint_names") and file.name != "config.yaml":
        return read_export(_in_folder(file.parent, ["*/config.yaml"]), draft)
    return None


def _in_folder(folder: Path, patterns: tuple[str, ...] | list[str]) -> Path:
    for pattern in patterns:
        files = sorted(f for f in folder.glob(pattern) if f.name not in OUR_FILES and f.is_file())
        if len(files) == 1:
            return files[0]
        if files:
            names = ", ".join(str(file.relative_to(folder)) for file in files[:10])
            raise FileError(folder, "", f"has several exports: {names}. Give one of them.")
    wanted = KNOWN if patterns is PLACES else f"a folder with {patterns[0]}"
    raise FileError(folder, "", f"has no export that is known. Give {wanted}.")
