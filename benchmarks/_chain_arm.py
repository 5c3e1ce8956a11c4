"""Files for an arm of any number of joints, and a small policy that sways it."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LIMITS = {"velocity": 2.5, "acceleration": 15.0, "jerk": 500.0}
REACH_RAD, SWAY_RAD = 2.0, 0.4


def urdf(joints, cameras=()):
    """Each link is 10 cm long. The cameras look along X."""
    moments = 'ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"'
    inertial = f'<inertial><mass value="0.3"/><inertia {moments}/></inertial>'
    parts = ['<link name="base_link"/>']
    for index, (parent, joint) in enumerate(zip(["base", *joints], joints, strict=False)):
        parts.append(
            f'<link name="{joint}_link">{inertial}</link><joint name="{joint}" type="revolute">'
            f'<parent link="{parent}_link"/><child link="{joint}_link"/><origin xyz="0 0 0.1"/>'
            f'<axis xyz="{("0 0 1", "0 1 0")[index % 2]}"/>'
            f'<limit lower="{-REACH_RAD}" upper="{REACH_RAD}" velocity="3" effort="5e4"/></joint>'
        )
    for camera in cameras:
        parts.append(
            f'<link name="{camera}"/><joint name="{camera}" type="fixed"><parent link="base_link"/>'
            f'<child link="{camera}"/><origin rpy="-1.5707963 0 -1.5707963"/></joint>'
        )
    return f'<robot name="chain">{"".join(parts)}</robot>'


def save_model(file, count, horizon=1, cameras=(), side=0):
    """Each row is a sine of the phase, plus a trace of the joints and of a small CNN."""
    random, nodes = np.random.default_rng(0), []
    phases = 1 if horizon == 1 else 2
    shapes = {"state": [1, 2 * count + phases]} | {name: [1, 3, side, side] for name in cameras}
    weight = 1e-4 * random.standard_normal((2 * count + phases + 8 * len(cameras), horizon * count))
    ahead = np.repeat(np.arange(horizon), count) * np.pi / 50  # rows of 20 ms in a 2 s sway
    weight[2 * count : 2 * count + phases] = (
        SWAY_RAD * np.array([np.cos(ahead), np.sin(ahead)])[:phases]
    )
    constants = {"weight": weight, "kernel": 0.1 * random.standard_normal((8, 3, 4, 4))}
    for name in cameras:
        nodes += [
            helper.make_node("Conv", [name, "kernel"], [f"{name}1"], strides=[4, 4]),
            helper.make_node("Relu", [f"{name}1"], [f"{name}2"]),
            helper.make_node("GlobalAveragePool", [f"{name}2"], [f"{name}3"]),
            helper.make_node("Flatten", [f"{name}3"], [f"{name}4"]),
        ]
    nodes += [
        helper.make_node("Concat", ["state", *(f"{name}4" for name in cameras)], ["all"], axis=1),
        helper.make_node("MatMul", ["all", "weight"], ["flat" if horizon > 1 else "action"]),
    ]
    weights = [numpy_helper.from_array(v.astype(np.float32), name) for name, v in constants.items()]
    if horizon > 1:
        weights.append(numpy_helper.from_array(np.array([horizon, count]), "rows"))
        nodes.append(helper.make_node("Reshape", ["flat", "rows"], ["action"]))
    inputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]
    output = helper.make_tensor_value_info("action", TensorProto.FLOAT, [horizon, count])
    graph = helper.make_graph(nodes, "sway", inputs, [output], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), file
    )


def write_files(
    folder, count, horizon=1, cameras=(), lens=None, side=0, parameters=None, camera_hz=30
):
    """Returns the parameter file."""
    folder.mkdir(parents=True, exist_ok=True)
    joints = [f"j{index}" for index in range(count)]
    (folder / "arm.urdf").write_text(urdf(joints, cameras))
    save_model(folder / "policy.onnx", count, horizon, cameras, side)
    phase = {"term": "phase", "period_s": 2.0, "functions": ["sin", "cos"][: 1 + (horizon > 1)]}
    terms = {"state": [{"term": "joint_position"}, {"term": "joint_velocity"}, phase]}
    picture = {"term": "image", "width": side, "height": side, "layout": "CHW", "dtype": "float32"}
    picture |= {"resize": "stretch", "interpolation": "bilinear"}
    terms |= {name: [picture | {"source": name}] for name in cameras}
    camera = {"type": "image", "rate_hz": camera_hz, "axes": "optical", "intrinsics": lens}
    contract = {
        "format": 1,
        "model": "policy.onnx",
        "rate_hz": 50,
        "joints": joints,
        "default_position": 0.0,
        "sources": dict.fromkeys(cameras, camera),
        "inputs": {name: {"normalization": "none", "terms": own} for name, own in terms.items()},
        "action": {"output": "action", "mode": "absolute", "horizon": horizon},
    }
    (folder / "policy.yaml").write_text(json.dumps(contract))
    values = {"policy": "policy.yaml", "robot": {"urdf": "arm.urdf"}, "limits": {"all": LIMITS}}
    values |= {f"sources.{name}.topic": f"{name}/image" for name in cameras} | (parameters or {})
    (folder / "params.yaml").write_text(json.dumps({"/**": {"ros__parameters": values}}))
    return folder / "params.yaml"
