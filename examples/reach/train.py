"""Train the demo policy by imitating a scripted expert, and write its model and statistics.

pip install ".[train]" && python -m examples.reach.train    # a few minutes on one core
"""

import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from ruamel.yaml import YAML
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from sim2real_bridge.contract.policy import load_contract

HERE = Path(__file__).parent
SHOULDER_HEIGHT_M, UPPER_ARM_M, FOREARM_M, HAND_M = 0.2, 0.35, 0.32, 0.12  # from arm.urdf
TARGETS_M = ([0.25, -0.33, 0.03], [0.52, 0.33, 0.33])
EXPERT_SPEED_RAD_S, EXPERT_ACCELERATION_RAD_S2 = 2.0, 9.0
SAMPLES, REFERENCE_TICKS = 200_000, 8
SCHEDULE = [(2e-3, 60), (6e-4, 60), (1.5e-4, 40), (3e-5, 20)]  # learning rate, epochs


def goal_pose(target_m):
    """Joint positions that put the tool on the target, pointing down, at a constant heading."""
    x, y, z = target_m.T
    reach, height = np.hypot(x, y), z + HAND_M - SHOULDER_HEIGHT_M
    cosine = (reach**2 + height**2 - UPPER_ARM_M**2 - FOREARM_M**2) / (2 * UPPER_ARM_M * FOREARM_M)
    elbow = np.arccos(np.clip(cosine, -1, 1))
    shoulder = -np.arctan2(height, reach) - np.arctan2(
        FOREARM_M * np.sin(elbow), UPPER_ARM_M + FOREARM_M * np.cos(elbow)
    )
    base = np.arctan2(y, x)
    return np.stack([base, shoulder, elbow, 0 * base, np.pi / 2 - shoulder - elbow, base], axis=1)


def shortened(vectors, longest):
    return vectors / np.maximum(np.abs(vectors).max(axis=1, keepdims=True) / longest, 1)


def expert_chunk(position, velocity, goal, horizon, step_s, substeps=4):
    """The expert's next positions, starting with the present one."""
    rows = []
    for _ in range(horizon):
        rows.append(position)
        for _ in range(substeps):
            wanted = shortened(4.5 * (goal - position), EXPERT_SPEED_RAD_S)
            push = shortened(16 * (wanted - velocity), EXPERT_ACCELERATION_RAD_S2)
            velocity = velocity + push * step_s / substeps
            position = position + velocity * step_s / substeps
    return np.stack(rows, axis=1)


def demonstrations(contract, target_m, random):
    """States on the way to each target, most of them near the end and all disturbed; and chunks."""
    goal, start = goal_pose(target_m), goal_pose(random.uniform(*TARGETS_M, (SAMPLES, 3)))
    remaining = random.uniform(0, 1.05, (SAMPLES, 1)) ** 2
    spread = 0.02 + 0.15 * random.uniform(0, 1, (SAMPLES, 1)) ** 2
    position = goal + remaining * (start - goal) + spread * random.standard_normal(goal.shape)
    cruise = shortened(5.5 * (goal - position), EXPERT_SPEED_RAD_S)
    velocity = random.uniform(-0.2, 1.2, (SAMPLES, 1)) * cruise
    velocity += 3 * spread * random.standard_normal(goal.shape)
    chunk = expert_chunk(position, velocity, goal, contract.action.horizon, 1 / contract.rate_hz)
    actions = (chunk - position[:, None]) / contract.action.scale
    return np.hstack([position, velocity]), actions.reshape(SAMPLES, -1)


def fit(inputs, actions):
    network = MLPRegressor(
        hidden_layer_sizes=(96, 96, 64),
        activation="tanh",
        alpha=0,
        batch_size=256,
        n_iter_no_change=1000,
        warm_start=True,
        random_state=np.random.RandomState(0),
    )
    warnings.simplefilter("ignore", ConvergenceWarning)
    for rate, epochs in SCHEDULE:
        network.set_params(learning_rate_init=rate, max_iter=epochs).fit(inputs, actions)
        print(f"learning rate {rate:g}: loss {network.loss_:.2e}")
    return network


def network_graph(network, contract, input_name):
    """The nodes and weights that lead from `input_name` to the action."""
    weights, nodes = [], []
    names = [input_name, *(f"layer{n}" for n in range(len(network.coefs_)))]
    for n, (before, after) in enumerate(pairwise(names)):
        weights.append(numpy_helper.from_array(network.coefs_[n], f"weight{n}"))
        weights.append(numpy_helper.from_array(network.intercepts_[n], f"bias{n}"))
        nodes.append(helper.make_node("Gemm", [before, f"weight{n}", f"bias{n}"], [f"sum{n}"]))
        if after != names[-1]:
            nodes.append(helper.make_node("Tanh", [f"sum{n}"], [after]))
    shape = [1, contract.action.horizon, len(contract.joints)]
    weights.append(numpy_helper.from_array(np.array(shape), "shape"))
    nodes.append(helper.make_node("Reshape", [nodes[-1].output[0], "shape"], ["actions"]))
    return nodes, weights


def export(folder, contract, nodes, weights):
    def describe(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, *shape])

    takes = [describe(n, spec.tensor_shape(contract.joints)) for n, spec in contract.inputs.items()]
    gives = describe("actions", [contract.action.horizon, len(contract.joints)])
    graph = helper.make_graph(nodes, folder.name, takes, [gives], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / contract.model)


def standardize(folder, input_name, samples):
    """Writes the statistics of the last axis into the contract, and returns the samples by them."""
    flat = samples.reshape(-1, samples.shape[-1])
    mean, std = (
        flat.mean(axis=0, dtype=float).round(3) + 0.0,
        flat.std(axis=0, dtype=float).round(3),
    )
    yaml = YAML()
    yaml.width, yaml.default_flow_style = 1000, None
    yaml.indent(sequence=4, offset=2)
    document = yaml.load(folder / "policy.yaml")
    document["inputs"][input_name]["statistics"].update(mean=mean.tolist(), std=std.tolist())
    yaml.dump(document, folder / "policy.yaml")
    return ((samples - mean) / std).astype(np.float32)


def write_reference(folder, contract, states, actions, **recorded):
    """What the trained network itself gives for a few states, for the bridge to reproduce."""
    position, velocity = np.hsplit(states, 2)
    chunks = actions.reshape(len(states), contract.action.horizon, -1)
    np.savez_compressed(
        folder / contract.reference.file,
        time=np.arange(len(states)) / contract.rate_hz,
        joint_names=contract.joints,
        joint_pos=position,
        joint_vel=velocity,
        action=chunks,
        target=position[:, None] + contract.action.scale * chunks,
        **recorded,
    )


def main():
    contract, random = load_contract(HERE / "policy.yaml"), np.random.default_rng(0)
    target_m = random.uniform(*TARGETS_M, (SAMPLES, 3))
    states, actions = demonstrations(contract, target_m, random)
    inputs = standardize(HERE, "observation", np.hstack([states, target_m]))
    network = fit(inputs, actions.astype(np.float32))
    export(HERE, contract, *network_graph(network, contract, "observation"))
    few = slice(REFERENCE_TICKS)
    predicted = network.predict(inputs[few])
    write_reference(HERE, contract, states[few], predicted, point=target_m[few], obs=inputs[few])


if __name__ == "__main__":
    main()
