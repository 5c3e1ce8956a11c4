import pytest
import torch
from policy.backend_suite import ROWS, WEIGHT, BackendSuite, expected
from support.files import write_yaml
from support.policy_side import close

from sim2real_bridge.contract.errors import FileError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class Model(torch.nn.Module):
    def __init__(self, weight, sums):
        super().__init__()
        self.weight, self.sums = torch.nn.Parameter(torch.tensor(weight)), sums
        self.register_buffer("total", torch.zeros(1, 2))

    def forward(self, obs):
        if self.sums:
            self.total += obs
            obs = self.total
        return (obs @ self.weight).reshape(1, -1, 2)


class TestTorchScript(BackendSuite):
    BACKEND = "torchscript"

    def model(self, name, weight, sums):
        torch.jit.script(Model(weight, sums)).save(self.folder / f"{name}.pt")
        return f"{name}.pt"

    def test_a_memory_that_is_not_declared_is_found(self):
        with pytest.raises(FileError, match="Write `stateful: true`"):
            self.runner(sums=True, contract={"stateful": False})

    def test_a_training_checkpoint_is_refused(self):
        torch.save(Model(WEIGHT, False).state_dict(), self.folder / "model_100.pt")
        with pytest.raises(FileError, match="Give the exported policy, not a checkpoint"):
            self.runner(contract={"model": "model_100.pt"})

    def test_an_exported_program_runs_alone_and_in_a_leapp_bundle(self):
        program = torch.export.export(Model(WEIGHT, False), (torch.zeros(1, 2),))
        torch.export.save(program, self.folder / "own.pt2")
        chunk = self.runner(contract={"model": "own.pt2"}).step(self.observation([0.1, 0.2]))
        close(chunk.positions, expected([0.1, 0.2]))
        node = {
            "inputs": [{"name": "obs", "shape": [1, 2]}],
            "outputs": [{"name": "action", "shape": [1, ROWS, 2]}],
            "parameters": {"model_path": "own.pt2"},
        }
        pipeline = {"inputs": {"n": ["obs"]}, "outputs": {"n": ["action"]}}
        write_yaml(self.folder / "bundle.yaml", {"models": {"n": node}, "pipeline": pipeline})
        self.INPUT, self.OUTPUT = "n/obs", "n/action"
        runner = self.runner(contract={"backend": "leapp", "model": "bundle.yaml"})
        close(runner.step(self.observation([0.1, 0.2])).positions, expected([0.1, 0.2]))
