"""What every backend must do. A subclass only says how to make a model that it can run."""

from contextlib import ExitStack, closing

import numpy as np
import pytest
from support.files import REMOVE, deployment

from sim2real_bridge.checks.offline import offline_checks
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.pipeline.normalizer import Observation
from sim2real_bridge.pipeline.runner import Runner
from sim2real_bridge.policy.loading import load_policy

ROWS = 3
WEIGHT = np.arange(1, 2 * 2 * ROWS + 1, dtype=np.float32).reshape(2, 2 * ROWS) / 100


def expected(position, gain=1.0):
    return (np.array(position) @ (gain * WEIGHT)).reshape(ROWS, 2)


class BackendSuite:
    BACKEND, INPUT, OUTPUT = "", "obs", "action"
    MEMORY = (("stateful", True),)  # the contract's keys for a model with a memory

    def model(self, name, weight, sums):
        """Returns the place of a model for `input @ weight`, as ROWS rows. With `sums`, it takes
        the sum of its inputs since a reset."""
        raise NotImplementedError

    @pytest.fixture(autouse=True)
    def _scratch(self, tmp_path):
        self.folder = tmp_path
        with ExitStack() as self.cleanup:
            yield

    def deploy(self, gains=(1.0,), sums=False, contract=None, parameters=None):
        places = [self.model(f"m{i}", np.float32(g) * WEIGHT, sums) for i, g in enumerate(gains)]
        remote = self.BACKEND in ("openpi", "groot")
        changes = {
            "backend": self.BACKEND,
            "model": REMOVE if remote else places if len(places) > 1 else places[0],
            "inputs": {
                self.INPUT: {"normalization": "none", "terms": [{"term": "joint_position"}]}
            },
            "action.output": self.OUTPUT,
            "action.horizon": ROWS,
            **dict(self.MEMORY if sums else ()),
        }
        runner = {"runner.endpoint": ", ".join(places), "runner.deadline_s": 30.0} if remote else {}
        return deployment(self.folder, changes | (contract or {}), runner | (parameters or {}))

    def runner(self, *arguments, **options):
        made = self.deploy(*arguments, **options)
        return Runner(made, self.cleanup.enter_context(closing(load_policy(made))))

    def observation(self, position, epoch=0, tick=0):
        inputs = {self.INPUT: np.array(position, np.float32)}
        inputs[self.INPUT].flags.writeable = False
        return Observation(epoch, tick, 0, inputs, np.zeros(2), np.zeros(2))

    def test_each_observation_gets_its_own_chunk(self):
        runner, positions = self.runner(), np.random.default_rng(0).uniform(-1, 1, (5, 2))
        chunks = [runner.step(self.observation(p, 1, tick)) for tick, p in enumerate(positions)]
        assert runner.problems == []
        for chunk, position in zip(chunks, positions, strict=True):
            np.testing.assert_allclose(chunk.positions, expected(position), atol=1e-6)

    def test_the_preflight_passes(self):
        checks = {c.name: c.status for c in offline_checks(self.deploy(), latency_s=0.001)}
        assert checks["model"] == "ok"
        assert "fail" not in checks.values()

    @pytest.mark.parametrize("rows", [1, ROWS - 1, 2 * ROWS])
    def test_another_horizon_is_refused_before_any_motion(self, rows):
        try:
            checks = offline_checks(self.deploy(contract={"action.horizon": rows}))
            problem = next(check.detail for check in checks if check.status == "fail")
        except FileError as error:
            problem = str(error)
        assert f"not {rows} row(s) of 2 joints. Correct action.horizon" in problem

    def test_a_non_finite_action_ends_the_epoch_and_a_new_one_works(self):
        runner = self.runner()
        assert runner.step(self.observation([np.nan, 0], epoch=1)) is None
        assert runner.step(self.observation([0.1, 0.2], epoch=1, tick=1)) is None
        assert "non-finite" in runner.problems[0]
        assert runner.step(self.observation([0.1, 0.2], epoch=2)) is not None
        assert runner.problems == []

    def test_an_input_of_the_wrong_size_is_a_problem_on_one_line(self):
        runner = self.runner()
        assert runner.step(self.observation([0.1, 0.2, 0.3])) is None
        assert runner.problems[0].isprintable()
        assert "has not yet run" not in runner.problems[0]

    def test_an_ensemble_gives_the_mean_and_its_disagreement(self):
        chunk = self.runner(gains=(1.0, 3.0)).step(self.observation([0.5, 1.0]))
        np.testing.assert_allclose(chunk.positions, expected([0.5, 1.0], 2.0), atol=1e-6)
        assert chunk.disagreement_rad == pytest.approx(expected([0.5, 1.0]).max(), abs=1e-6)

    def test_a_memory_starts_afresh_at_arming_and_allows_no_lost_tick(self):
        if not self.MEMORY:
            with pytest.raises(FileError, match="no way to reset"):
                self.deploy(contract={"stateful": True})
            return
        runner = self.runner(sums=True)
        for epoch in (1, 2):
            for tick in range(3):
                chunk = runner.step(self.observation([0.1, 0.2], epoch, tick))
                np.testing.assert_allclose(chunk.positions, expected([0.1, 0.2], tick + 1), 1e-5)
        assert runner.step(self.observation([0.1, 0.2], epoch=2, tick=4)) is None
        assert "lost its state" in runner.problems[0]

    def test_a_device_that_cannot_be_used_is_an_error(self):
        with pytest.raises(FileError, match=r"params\.yaml: runner\.device: "):
            self.runner(parameters={"runner.device": "cuda:99"})
