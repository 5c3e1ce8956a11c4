import subprocess
import sys

import numpy as np
import pytest
from onnx import helper
from policy.backend_suite import ROWS, BackendSuite
from safetensors.numpy import save_file
from support.files import REMOVE, ROOT, deployment, save_model, write_yaml

from sim2real_bridge.checks.offline import offline_checks, require_sound, sound_policy
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.policy.loading import load_policy


def save_chunk_model(file, weight, sums):
    nodes = [
        helper.make_node("Add", ["obs", "h_in" if sums else "zero"], ["h_out"]),
        helper.make_node("MatMul", ["h_out", "weight"], ["flat"]),
        helper.make_node("Reshape", ["flat", "shape"], ["action"]),
    ]
    constants = {"weight": weight, "shape": np.array([1, ROWS, 2]), "zero": np.zeros(2, "f")}
    inputs = {"obs": [1, 2]} | ({"h_in": [1, 2]} if sums else {})
    save_model(file, nodes, inputs, {"action": [1, ROWS, 2], "h_out": [1, 2]}, constants)


class TestOnnx(BackendSuite):
    BACKEND, MEMORY = "onnx", (("state", {"h_in": "h_out"}),)

    def model(self, name, weight, sums):
        save_chunk_model(self.folder / f"{name}.onnx", weight, sums)
        return f"{name}.onnx"


class TestPython(BackendSuite):
    BACKEND = "python"
    SOURCE = """
import numpy as np

class Model:
    def reset(self):
        self.total, self.buffer = 0, np.zeros(6)

    def infer(self, inputs):
        self.total = inputs["obs"] + self.total * {sums}
        self.buffer[:] = self.total @ np.array({weight})
        return self.buffer.reshape(-1, 2)
"""

    def model(self, name, weight, sums):
        (self.folder / f"{name}.py").write_text(
            self.SOURCE.format(weight=weight.tolist(), sums=sums)
        )
        return f"{name}.py:Model"


class TestLeapp(BackendSuite):
    BACKEND, INPUT, OUTPUT = "leapp", "net/obs", "net/action"

    def model(self, name, weight, sums, **pipeline):
        save_chunk_model(self.folder / f"{name}.onnx", weight, sums)
        node = {
            "inputs": [{"name": n, "shape": [1, 2]} for n in ["obs", "h_in"][: 1 + sums]],
            "outputs": [
                {"name": "action", "shape": [1, ROWS, 2]},
                {"name": "h_out", "shape": [1, 2]},
            ],
            "parameters": {"model_path": f"{name}.onnx", "sha256sum": pipeline.pop("sha", "")},
        }
        pipeline |= {"inputs": {"net": ["obs"]}, "outputs": {"net": ["action"]}}
        pipeline["feedback_flow"] = {"net/h_out": ["net/h_in"]} if sums else {}
        write_yaml(self.folder / f"{name}.yaml", {"models": {"net": node}, "pipeline": pipeline})
        return f"{name}.yaml"

    def test_feedback_starts_from_the_initial_values(self):
        save_file({"net/h_in": np.array([[1, 0]], "f")}, self.folder / "first.safetensors")
        model = self.model("own", np.ones((2, 6), "f"), True, initial_values="first.safetensors")
        chunk = self.runner(sums=True, contract={"model": model}).step(self.observation([0, 0.5]))
        assert (chunk.positions == 1.5).all()

    def test_a_model_from_another_export_is_refused(self):
        model = self.model("own", np.ones((2, 6), "f"), False, sha="0" * 64)
        with pytest.raises(FileError, match="not the file that the bundle was exported with"):
            self.runner(contract={"model": model})

    def test_feedback_must_be_declared(self):
        with pytest.raises(FileError, match="Write `stateful: true`"):
            self.runner(sums=True, contract={"stateful": False})


def python_policy(folder, source, model="own.py:act", **contract):
    (folder / "own.py").write_text(source)
    return deployment(folder, {"backend": "python", "model": model} | contract)


def test_a_plain_function_may_return_arrays_by_name(tmp_path):
    source = "def act(inputs): return {'x': inputs['obs'][:1], 'y': [7], 'other': None}"
    policy = load_policy(python_policy(tmp_path, source, **{"action.output": ["y", "x"]}))
    assert policy.infer({"obs": np.array([0.5, 0], "f")}).tolist() == [[7, 0.5]]


def test_a_member_that_changes_its_input_does_not_reach_the_next(tmp_path):
    source = "def act(inputs):\n    inputs['obs'] += 1\n    return inputs['obs']"
    policy = load_policy(python_policy(tmp_path, source, model=["own.py:act"] * 2))
    assert policy.infer({"obs": np.zeros(2, "f")}).tolist() == [[[1, 1]], [[1, 1]]]


@pytest.mark.parametrize(
    ("source", "contract", "words"),
    [
        ("def act(inputs): return 1 / 0", {}, "own.py:act failed: division by zero"),
        ("def act(inputs): pass", {}, "returns nothing"),
        ("def act(inputs): return {'a': 1}", {}, "returns ['a'], and no 'action'"),
        ("act = 3", {}, "cannot be called"),
        ("import absent_package", {}, "cannot be loaded (ModuleNotFoundError"),
        ("act = len", {"stateful": True}, "Give it a method `reset`"),
        ("", {"model": "own.py"}, "Write file.py:name."),
        ("", {"model": REMOVE}, "model: missing."),
        ("", {"state": {"h": "h"}}, "state: is for ONNX."),
        ("", {"action.quantity": "torque"}, "torque output is refused. It gives no position"),
        ("", {"reference": {"file": "r.npz", "time": "t[0]"}}, "Write the name of an array"),
    ],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, source, contract, words):
    with pytest.raises(FileError) as error:
        load_policy(python_policy(tmp_path, source, **contract))
    assert words in str(error.value)


COUNTING = """
with open({log!r}, "a") as log:
    log.write("x")
act = lambda inputs: inputs["obs"] * {gain}
"""


def with_reference(folder, gain=1.0, seen=((0.1, 0.2),), **reference):
    rows = [[0.1, 0.2]]
    np.savez(folder / "r.npz", joint_names=["a", "b"], joint_pos=rows, action=rows, obs=seen)
    reference |= {"file": "r.npz", "inputs": {"obs": "obs"}}
    source = COUNTING.format(log=str(folder / "loads"), gain=gain)
    return python_policy(folder, source, reference=reference)


def test_each_way_in_loads_the_model_at_most_once(tmp_path):
    made, loads = with_reference(tmp_path), tmp_path / "loads"
    require_sound(made)
    assert not loads.exists()
    sound_policy(made)
    assert loads.read_text() == "x"
    assert ("reference vectors", "ok") in [(c.name, c.status) for c in offline_checks(made)]
    assert loads.read_text() == "xx"


def test_the_reference_is_checked_with_the_model_and_without(tmp_path):
    with pytest.raises(FileError, match="The action differs"):
        sound_policy(with_reference(tmp_path, gain=2.0))
    sound_policy(with_reference(tmp_path, gain=2.0, sampled=True))
    with pytest.raises(FileError, match="Input 'obs' differs"):
        require_sound(with_reference(tmp_path, seen=[[0.2, 0.1]]))


def test_a_missing_extra_names_the_command_that_installs_it(tmp_path):
    made = deployment(tmp_path, {"backend": "groot", "model": REMOVE})
    hidden = (
        "import sys; sys.modules['zmq'] = None; from sim2real_bridge.cli.main import main; main()"
    )
    words = [sys.executable, "-c", hidden, "check", "--params-file", made.origin]
    result = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=False)
    assert "pip install '.[groot]'" in result.stdout


@pytest.mark.parametrize(("actuator_s", "status"), [(0.0, "ok"), (0.05, "warn")])
def test_the_horizon_counts_the_actuator_and_the_continued_rows(tmp_path, actuator_s, status):
    """Three rows at 10 Hz last 200 ms and are continued for 40; two inferences take 230."""
    save_chunk_model(tmp_path / "policy.onnx", np.ones((2, 6), "f"), False)
    contract = {"rate_hz": 10, "action.horizon": ROWS}
    *_, horizon = offline_checks(
        deployment(tmp_path, contract, {"latency.actuator_s": actuator_s}), 0.115
    )
    assert horizon.status == status
    assert "of a 240 ms horizon" in horizon.detail
