"""Parsing the command line's NAME=VALUE options."""

from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sim2real_bridge.contract.errors import BridgeError, suggest
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.yaml_file import MAX_DEPTH, refuse_expansion
from sim2real_bridge.observation.readings import Reading

PARTS = {
    "point": {"position": 3},
    "pose": {"position": 3, "orientation": 4},
    "twist": {"linear": 3, "angular": 3},
    "wrench": {"force": 3, "torque": 3},
    "array": {"values": 0},
}


def parse_settings(settings: list[str]) -> dict[str, Any]:
    overrides, yaml = {}, YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    for setting in settings:
        name, _, text = setting.partition("=")
        try:
            value = yaml.load(text)
        except (YAMLError, ValueError):
            value = None
        if value is None:
            raise BridgeError(f"--set {setting}: write NAME=VALUE, such as limits.all.velocity=1.")
        refuse_expansion(Path(f"--set {name}"), {name: value})
        overrides[name.rstrip(":")] = value
    return overrides


def parse_constants(constants: list[str], contract: Contract) -> dict[str, Reading]:
    readings = {}
    for constant in constants:
        name, _, text = constant.partition("=")
        if name not in contract.sources:
            raise BridgeError(f"--source {name}: no such source. {suggest(name, contract.sources)}")
        kind = contract.sources[name].type
        if kind == "text":
            readings[name] = Reading(0, payload=text)
            continue
        if kind not in PARTS:
            raise BridgeError(f"--source {name}: a {kind} cannot be given as numbers.")
        frame, _, numbers = text.rpartition(":")
        try:
            values = np.array(numbers.split(","), float)
            sizes = [size or len(values) for size in PARTS[kind].values()]
            parts = np.split(values.reshape(sum(sizes)), np.cumsum(sizes)[:-1])
        except ValueError:
            layout = ", ".join(f"{size or 'its'} {part}" for part, size in PARTS[kind].items())
            problem = f"write {name}=FRAME: and then numbers with commas between them: {layout}."
            raise BridgeError(f"--source {constant}: {problem}") from None
        readings[name] = Reading(0, frame, dict(zip(PARTS[kind], parts, strict=True)))
    return readings
