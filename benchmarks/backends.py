"""Our time for one inference over the bare runtime's, or the reference client's.

The two take turns call by call. Each model is grown until it takes a millisecond and no further,
since a slower one would hide our share. `tools/with-torch make bench NAME=backends` adds the
backends that need torch.
"""

import importlib.util
import json
import multiprocessing
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, closing
from pathlib import Path

import msgpack_numpy
import numpy as np
import onnx
import onnxruntime
import zmq
from onnx import TensorProto, helper, numpy_helper

from benchmarks._servers import GrootServer, OpenpiServer
from sim2real_bridge.contract.deployment import make_deployment
from sim2real_bridge.pipeline.normalizer import Observation
from sim2real_bridge.pipeline.runner import Runner
from sim2real_bridge.policy.loading import load_policy

JOINTS, ROWS, WIDTH = [f"j{index}" for index in range(12)], 16, 512
CAMERAS = {"small": [], "large": ["front", "left", "right"]}
IMAGE_SHAPE = (480, 640, 3)
MODEL_S, WARM_CALLS, MAX_CALLS, MIN_CALLS, BUDGET_S = 1e-3, 10, 600, 20, 6.0
LIMITS = {
    "min_position": -9.0,
    "max_position": 9.0,
    "velocity": 1.0,
    "acceleration": 9.0,
    "jerk": 99.0,
}
RANDOM = np.random.default_rng(0)
FIRST, HIDDEN, LAST = (
    RANDOM.normal(0, rows**-0.5, (rows, columns)).astype("f")
    for rows, columns in ((12, WIDTH), (WIDTH, WIDTH), (WIDTH, ROWS * 12))
)


class Case:
    def __init__(self, folder, cameras, cleanup):
        self.folder, self.cameras, self.cleanup = folder, cameras, cleanup
        self.state = RANDOM.uniform(-1, 1, 12).astype("f")
        self.images = {name: RANDOM.integers(256, size=IMAGE_SHAPE, dtype="u1") for name in cameras}
        self.inputs = {"state": self.state, **self.images}

    def deploy(
        self, backend, model=None, name=str, output="actions", layout="HWC", rows=ROWS, **runner
    ):
        """`name` turns our name for an input into the backend's."""
        image = {"term": "image", "height": 480, "width": 640, "resize": "none", "dtype": "uint8"}
        terms = {c: image | {"source": c, "layout": layout} for c in self.cameras}
        terms = {key: terms.get(key, {"term": "joint_position"}) for key in self.inputs}
        contract = {
            **{"format": 1, "backend": backend, "model": model, "rate_hz": 30, "joints": JOINTS},
            "sources": {camera: {"type": "image"} for camera in self.cameras},
            "inputs": {name(k): {"normalization": "none", "terms": [t]} for k, t in terms.items()},
            "action": {"output": output, "mode": "absolute", "horizon": rows},
        }
        (file := self.folder / "policy.yaml").write_text(json.dumps(contract))
        parameters = {"policy": str(file), "limits": {"all": LIMITS}, "runner": runner}
        self.deployment = make_deployment(parameters, "the benchmark")
        self.policy = self.cleanup.enter_context(closing(load_policy(self.deployment)))
        self.feed = {name(key): value for key, value in self.inputs.items()}


def median_s(call, count=30):
    return np.median([timed_s(call) for _ in range(count)])


def timed_s(call):
    start_s = time.perf_counter()
    call()
    return time.perf_counter() - start_s


def grown(make):
    """`make` takes a number of layers, and returns the bare call."""
    layers = 4
    while (taken_s := median_s(call := make(layers))) < 1.05 * MODEL_S:
        layers = max(layers + 1, int(layers * MODEL_S / taken_s))
    return call


def onnx_session(case, layers):
    """The images count through a few pixels, so that they add to our work and not the model's."""
    nodes, flow = [helper.make_node("MatMul", ["state", "first"], ["x0"])], "x0"
    for name in case.cameras:
        nodes += [
            helper.make_node("GatherND", [name, "pixel"], [f"{name}1"]),
            helper.make_node("Cast", [f"{name}1"], [f"{name}2"], to=TensorProto.FLOAT),
            helper.make_node("Add", [flow, f"{name}2"], [flow := f"{name}3"]),
        ]
    for layer in range(layers):
        nodes += [
            helper.make_node("MatMul", [flow, "hidden"], [f"y{layer}"]),
            helper.make_node("Tanh", [f"y{layer}"], [flow := f"z{layer}"]),
        ]
    nodes += [
        helper.make_node("MatMul", [flow, "last"], ["flat"]),
        helper.make_node("Reshape", ["flat", "shape"], ["actions"]),
    ]
    constants = {"first": FIRST, "hidden": HIDDEN, "last": LAST, "shape": np.array([ROWS, 12])}
    constants["pixel"] = np.zeros((1, 4), np.int64)
    feed = {name: value[None] for name, value in case.inputs.items()}
    graph = helper.make_graph(
        nodes,
        "model",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for n, v in feed.items()
        ],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [ROWS, 12])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), case.folder / "m.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(
        case.folder / "m.onnx", options, ["CPUExecutionProvider"]
    )
    return lambda: session.run(None, feed)[0]


def onnx_case(case, model="m.onnx", backend="onnx", **options):
    bare = grown(lambda layers: onnx_session(case, layers))
    case.deploy(backend, model, **options)
    return bare


def ensemble_case(case):
    """Each member has weights of its own in memory, so the bare calls do too."""
    layers = []
    grown(lambda count: layers.append(count) or onnx_session(case, count))
    members = [onnx_session(case, layers[-1]) for _ in range(3)]
    case.deploy("onnx", ["m.onnx"] * 3)
    return lambda: [member() for member in members]


def leapp_case(case):
    node = {
        "inputs": [
            {"name": n, "shape": [1, *v.shape], "dtype": str(v.dtype)}
            for n, v in case.inputs.items()
        ],
        "outputs": [{"name": "actions", "shape": [ROWS, 12]}],
        "parameters": {"model_path": "m.onnx"},
    }
    pipeline = {"inputs": {"n": list(case.inputs)}, "outputs": {"n": ["actions"]}}
    (case.folder / "b.yaml").write_text(json.dumps({"models": {"n": node}, "pipeline": pipeline}))
    return onnx_case(case, "b.yaml", "leapp", name="n/{}".format, output="n/actions")


def network(layers, state):
    values = state @ FIRST
    for _ in range(layers):
        values = np.tanh(values @ HIDDEN)
    return (values @ LAST).reshape(ROWS, 12)


def python_case(case):
    def make(layers):
        source = (
            f"from {__spec__.name} import network\nact = lambda i: network({layers}, i['state'])"
        )
        (case.folder / "own.py").write_text(source)
        own = importlib.import_module(__spec__.name).network  # the same weights in memory
        return lambda: own(layers, case.state)

    bare = grown(make)
    case.deploy("python", "own.py:act")
    return bare


def serve(kind, cameras, pipe):
    def answer(observation):
        end_s = time.perf_counter() + MODEL_S
        actions = np.tile(observation["state" if kind == "openpi" else "state.state"], (1, ROWS, 1))
        while time.perf_counter() < end_s:
            pass
        return {"actions" if kind == "openpi" else "action.all": actions}

    keys = {"state": (["state"], [0]), "video": (cameras, [0]), "action": (["all"], range(ROWS))}
    server = OpenpiServer(answer) if kind == "openpi" else GrootServer(answer, keys)
    pipe.send(server.endpoint)
    pipe.recv()


def start_server(case, kind):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(kind, case.cameras, theirs), daemon=True)
    process.start()
    case.cleanup.callback(lambda: (ours.send(None), process.join()))
    return ours.recv()


def openpi_case(case):
    from openpi_client.websocket_client_policy import WebsocketClientPolicy

    endpoint = start_server(case, "openpi")
    client = WebsocketClientPolicy("127.0.0.1", int(endpoint.rpartition(":")[2]))
    case.deploy("openpi", endpoint=endpoint, deadline_s=30.0)
    return lambda: client.infer(case.inputs)["actions"]


def groot_case(case):
    """GR00T's client is not on PyPI. This is the least that one can be: a socket and the codec."""
    endpoint = start_server(case, "groot")
    socket = case.cleanup.enter_context(zmq.Context.instance().socket(zmq.REQ))
    socket.connect(endpoint)
    video = {name: image[None, None] for name, image in case.images.items()}
    observation = {"video": video, "state": {"state": case.state[None, None]}, "language": {}}

    def bare():
        socket.send(
            msgpack_numpy.packb({"endpoint": "get_action", "data": {"observation": observation}})
        )
        return msgpack_numpy.unpackb(socket.recv())[0]["all"]

    def name(key):
        return f"{'video' if key in case.cameras else 'state'}.{key}"

    case.deploy("groot", None, name, "action.all", endpoint=endpoint, deadline_s=30.0)
    return bare


def torchscript_case(case):
    import torch

    torch.set_num_threads(1)
    first, hidden, last = map(torch.from_numpy, (FIRST, HIDDEN, LAST))

    def make(layers):
        class Model(torch.nn.Module):
            def forward(self, state, *images):
                values = state @ first + sum(image[0, 0, 0, 0] for image in images)
                for _ in range(layers):
                    values = torch.tanh(values @ hidden)
                return (values @ last).reshape(ROWS, 12)

        arrays = [value[None] for value in case.inputs.values()]
        torch.jit.trace(Model(), list(map(torch.from_numpy, arrays))).save(case.folder / "m.pt")
        module = torch.jit.load(case.folder / "m.pt")

        def bare():
            with torch.no_grad():
                return module(*map(torch.from_numpy, arrays)).numpy()

        return bare

    bare = grown(make)
    case.deploy("torchscript", "m.pt")
    return bare


def lerobot_case(case):
    """A small ACT, with one camera or none, as LeRobot's own loop calls it."""
    import torch
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors
    from lerobot.policies.utils import prepare_observation_for_inference

    from benchmarks._checkpoints import CAMERA, ENVIRONMENT, STATE, save_checkpoint

    case.cameras = case.cameras[:1]
    shape = (3, *IMAGE_SHAPE[:2]) if case.cameras else None
    folder = save_checkpoint(case.folder / "act", "act", JOINTS, [0.0] * 12, 1.0, shape)
    frame = {STATE: case.state} | (
        {CAMERA: case.images["front"]} if shape else {ENVIRONMENT: case.state}
    )
    case.inputs = {STATE: case.state} | (
        {"front": np.moveaxis(frame[CAMERA], -1, 0).copy()} if shape else frame
    )
    case.deploy(
        "lerobot", "act", lambda key: CAMERA if key == "front" else key, "action", "CHW", 20
    )
    policy = get_policy_class("act").from_pretrained(folder)
    before, after = make_pre_post_processors(policy.config, folder)

    def bare():
        with torch.inference_mode():
            batch = before(prepare_observation_for_inference(dict(frame), "cpu"))
            return after(policy.predict_action_chunk(batch)).numpy()

    return bare


# By name: the case, and the package that it needs.
CASES = {
    "onnx": (onnx_case, "onnx"),
    "ensemble": (ensemble_case, "onnx"),
    "leapp": (leapp_case, "onnx"),
    "python": (python_case, "numpy"),
    "openpi": (openpi_case, "openpi_client"),
    "groot": (groot_case, "zmq"),
    "torchscript": (torchscript_case, "torch"),
    "lerobot": (lerobot_case, "lerobot"),
}


def measure(case, bare):
    policy, runner, rest = case.policy, Runner(case.deployment, case.policy), np.zeros(12)
    np.testing.assert_allclose(policy.infer(case.feed).ravel(), np.ravel(bare()), atol=1e-4)
    observation = Observation(1, 1, 0, case.feed, rest, rest)
    result = {}
    for key, ours in (
        ("ratio", lambda: policy.infer(case.feed)),
        ("with_runner", lambda: runner.infer(observation)),
    ):
        times_s, end_s = ([], []), time.perf_counter() + BUDGET_S
        for turn in range(-WARM_CALLS, MAX_CALLS):
            for side in (0, 1)[:: 1 if turn % 2 else -1]:
                times_s[side].append(timed_s((ours, bare)[side]))
            if turn >= MIN_CALLS and time.perf_counter() > end_s:
                break
        ours_s, bare_s = np.median(np.array(times_s)[:, WARM_CALLS:], axis=1)
        result.setdefault("bare_ms", round(1000 * float(bare_s), 2))
        result[key] = round(float(ours_s / bare_s), 3)
    return result


def main():
    warnings.simplefilter("ignore")
    results, skipped = (
        {},
        [n for n, (_, needs) in CASES.items() if not importlib.util.find_spec(needs)],
    )
    for name in (name for name in CASES if name not in skipped):
        for size, cameras in CAMERAS.items():
            with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
                case = Case(Path(scratch), cameras, cleanup)
                results[f"{name}_{size}"] = result = measure(case, CASES[name][0](case))
            print(f"{name}, {size}: {result}", file=sys.stderr)
    worst = {key: max(r[key] for r in results.values()) for key in ("ratio", "with_runner")}
    print(
        json.dumps(
            {f"worst_{k}": v for k, v in worst.items()} | {"skipped": skipped, "cases": results}
        )
    )


if __name__ == "__main__":
    main()
