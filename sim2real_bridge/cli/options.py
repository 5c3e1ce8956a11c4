"""Parsing the command line's NAME=VALUE options."""

from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sim2real_bridge.contract.errors import BridgeError, suggest
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.observation.sensors import Reading

SIZES = {"point": 3, "pose": 7}


def parse_settings(settings: list[str]) -> dict[str, Any]:
    overrides = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        try:
            value = YAML(typ="safe", pure=True).load(text)
        except YAMLError:
            value = None
        if value is None:
            raise BridgeError(f"--set {setting}: write NAME=VALUE, such as limits.all.velocity=1.")
        overrides[name.rstrip(":")] = value
    return overrides


def parse_constants(constants: list[str], contract: Contract) -> dict[str, Reading]:
    readings = {}
    for constant in constants:
        name, _, text = constant.partition("=")
        if name not in contract.sources:
            raise BridgeError(f"--source {name}: no such source. {suggest(name, contract.sources)}")
        frame, _, numbers = text.rpartition(":")
        size = SIZES[contract.sources[name].type]
        try:
            readings[name] = Reading(0, frame, np.array(numbers.split(","), float).reshape(size))
        except ValueError:
            problem = f"write {name}=FRAME: and then {size} numbers with commas between them."
            raise BridgeError(f"--source {constant}: {problem}") from None
    return readings
