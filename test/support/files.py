"""Small deployments on disk, with real ONNX models."""

import copy
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from ruamel.yaml import YAML

from sim2real_bridge.contract.deployment import load_deployment

ROOT = Path(__file__).resolve().parents[2]
DEMO_PARAMS = ROOT / "config/demo.yaml"
CONTRACT = {
    "format": 1,
    "model": "policy.onnx",
    "rate_hz": 50,
    "joints": ["a", "b"],
    "inputs": {"obs": {"normalization": "none", "terms": [{"term": "joint_position"}]}},
    "action": {"output": "action", "mode": "absolute"},
}
LIMITS = {
    "min_position": -1.0,
    "max_position": 1.0,
    "velocity": 2.5,
    "acceleration": 15.0,
    "jerk": 500.0,
}
PARAMETERS = {"policy": "policy.yaml", "limits": {"all": LIMITS}}
REMOVE = object()


def changed(document, changes):
    """A copy with each dotted key set, or removed."""
    document = copy.deepcopy(document)
    for dotted, value in (changes or {}).items():
        *parents, leaf = dotted.split(".")
        group = document
        for parent in parents:
            group = group.setdefault(parent, {})
        if value is REMOVE:
            del group[leaf]
        else:
            group[leaf] = copy.deepcopy(value)
    return document


def write_yaml(file, document):
    yaml = YAML()
    yaml.representer.ignore_aliases = lambda *_: True
    yaml.dump(document, file)
    return file


def write_parameters(file, parameters):
    return write_yaml(file, {"/**": {"ros__parameters": parameters}})


def save_model(file, nodes, inputs, outputs, constants=None):
    def describe(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    weights = [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", describe(inputs), describe(outputs), weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), file
    )


def save_linear_model(file, weight, bias=0.0):
    """action = obs @ weight + bias"""
    weight = np.asarray(weight, np.float32)
    constants = {"weight": weight, "bias": np.full(weight.shape[1], bias, np.float32)}
    nodes = [helper.make_node("Gemm", ["obs", "weight", "bias"], ["action"])]
    save_model(file, nodes, {"obs": [1, len(weight)]}, {"action": [1, weight.shape[1]]}, constants)


def write_deployment(folder, contract=None, parameters=None):
    """Two joints and a model that echoes them, with changes. Returns the parameter file."""
    write_yaml(folder / "policy.yaml", changed(CONTRACT, contract))
    if not (folder / "policy.onnx").exists():
        save_linear_model(folder / "policy.onnx", np.eye(2))
    return write_parameters(folder / "params.yaml", changed(PARAMETERS, parameters))


def deployment(folder, contract=None, parameters=None):
    return load_deployment(None, write_deployment(folder, contract, parameters))


def demo_with(folder, parameters):
    """The demo's parameter file, with changes."""
    demo = YAML(typ="safe").load(DEMO_PARAMS)["/**"]["ros__parameters"]
    return write_parameters(folder / "params.yaml", changed(demo, parameters))
