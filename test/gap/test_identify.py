from dataclasses import replace

import numpy as np
import pytest
from support.files import DEMO_PARAMS
from support.traces import PUSH_PARAMS, push, record

from benchmarks._plants import Plant, commands, times
from sim2real_bridge.cli import explaining
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.gap.diagnosis import diagnose
from sim2real_bridge.gap.drift import DriftWatch
from sim2real_bridge.gap.identified_robot import as_identified
from sim2real_bridge.gap.identify import identify
from sim2real_bridge.observation.latency import LatencyBudget
from sim2real_bridge.pipeline.compliant_foresight import CompliantForesight
from sim2real_bridge.policy.excitation import RATE_HZ, Excitation
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.trace.loading import Choices, load_trace


def run(plant, kind="sines", seed=0, duration_s=10):
    random = np.random.default_rng(seed)
    time_s = times(duration_s, 200, random)
    return plant.trace(time_s, commands(kind, time_s, random), random)


@pytest.mark.parametrize(
    ("plant", "kind"),
    [
        (Plant(0.047, 0.85, 0.08, offset_rad=0.03, noise_rad=0.003), "steps"),
        (Plant(0.021, 1.1, 0.04, 20.0), "sweep"),
        (Plant(0.08, 0.9, 0.06, 30.0, dead_band_rad=0.01, backlash_rad=0.02), "sines"),
        (Plant(0.01, 1.0, 0.06, 30.0, friction_rad=0.02), "sines"),
    ],
)
def test_every_quantity_is_found_from_uneven_noisy_samples(plant, kind):
    found = {name: i.value for name, i in identify(run(plant, kind)).joints["joint"].values.items()}
    assert found["delay_s"] == pytest.approx(plant.delay_s, abs=0.001)
    assert found["gain"] == pytest.approx(plant.gain, rel=0.01)
    for name in ("time_constant_s", "natural_frequency_rad_s", "noise_rad"):
        assert found.get(name, 0) == pytest.approx(getattr(plant, name), rel=0.08)
    for name in ("offset_rad", "sticking_rad", "backlash_rad"):
        assert found.get(name, 0) == pytest.approx(getattr(plant, name), abs=0.003)
    for name in found.keys() & {"dead_band_rad", "friction_rad"}:
        assert found[name] == pytest.approx(getattr(plant, name), abs=0.005)


def test_a_joint_that_mirrors_its_command_has_no_time_constant():
    random, time_s = np.random.default_rng(0), times(10, 500)
    sent = commands("sines", time_s, random)
    mirror = sent + random.normal(0, 1e-5, len(sent))
    trace = replace(Plant().trace(time_s, sent, random), position=mirror[:, None])
    found = identify(trace).joints["joint"].values
    assert found["delay_s"].value + found["time_constant_s"].value == found["lag_s"].value


def test_poor_motion_gives_no_number():
    random, time_s = np.random.default_rng(0), times(10, 100)
    plant, slow = Plant(noise_rad=0.004), 0.1 * np.sin(time_s)
    stuck = replace(plant, gain=0.0)
    for own, sent, words in (
        (plant, 0 * time_s, "hardly moved"),
        (plant, slow, "too poor to tell delay_s"),
        (stuck, slow, "did not follow"),
    ):
        result = identify(own.trace(time_s, sent, random)).joints["joint"]
        assert "delay_s" not in result.values
        assert words in result.notes[0]


def test_the_excitation_moves_within_its_bounds_and_returns():
    bounds = [[0.2, 0.2], [0.5, 5.0], [50.0, 3.0], [1e9, 40.0]]
    policy, start = Excitation(*bounds, [-1, -1], [1, 0.55], 12.0, 1), np.array([0.1, 0.5])
    path = np.vstack([policy.infer({"position": start}) for _ in range(700)])
    for order, bound in enumerate(bounds):
        assert (np.abs(np.diff(path - start, order, axis=0)) * RATE_HZ**order <= bound).all()
    assert path[:, 1].max() < 0.55
    assert np.ptp(path, axis=0).min() > 0.04
    assert path[[0, -1]] == pytest.approx(np.array([start, start]))


def excited(folder, params_file, **gaps):
    explaining.excite(explaining.Robot(None, str(params_file), [], None), folder, 0.3, 0.4, 8, None)
    return record(folder / "run.mcap", folder / "params.yaml", 8.0, **gaps)


def test_the_relay_never_has_to_overrule_the_excitation(tmp_path):
    trace = load_trace(excited(tmp_path / "excite", DEMO_PARAMS))
    assert (trace.termination, trace.statuses[-1][1].interventions) == ("finished", 0)
    assert 0.05 < np.abs(trace.position - trace.position[0]).max(axis=0).min() < 0.3


def test_a_robot_that_balances_is_not_excited_on_its_feet(third_party, tmp_path):
    with pytest.raises(BridgeError, match="would fall"):
        excited(tmp_path / "excite", third_party("go1_joystick") / "params.yaml")


def test_what_is_identified_feeds_prediction_and_the_simulator(tmp_path):
    gaps = {"command_delay_s": 0.03, "stiffness_ratio": 0.7, "bodies.paddle.mass_ratio": 1.5}
    gaps |= {"position_noise_rad": 1e-5, "velocity_noise_rad_s": 2e-4}
    file, output = excited(tmp_path / "excite", PUSH_PARAMS, **gaps), tmp_path / "identified.yaml"
    robot = explaining.Robot(None, str(PUSH_PARAMS), [], None)
    summary, _ = explaining.identify(file, Choices(), robot, output, tmp_path / "report.html")
    assert summary["joints"]["push_y"]["delay_s"] == pytest.approx(0.03, abs=0.002)
    low, high = summary["joints"]["push_y"]["intervals"]["stiffness_ratio"]
    assert low < 0.7 < high < 1
    assert summary["bodies"]["paddle"]["mass_kg"] == pytest.approx(1.5, abs=0.1)

    settings = {"robot.identified": str(output), "robot.prediction": "auto"}
    deployment = load_deployment(None, PUSH_PARAMS, settings)
    assert deployment.parameters.latency.actuator_s == pytest.approx(0.03, abs=0.002)
    foresight = CompliantForesight(deployment, LatencyBudget(deployment.parameters.latency))
    assert foresight.predictor.robot.model.body("paddle").mass == pytest.approx(1.5, abs=0.1)

    Simulation(as_identified(load_deployment(None, PUSH_PARAMS), output)).record(
        tmp_path / "sim.mcap", 2.0
    )
    real, like = load_trace(push(tmp_path / "real.mcap", **gaps)), load_trace(tmp_path / "sim.mcap")
    nominal = load_trace(push(tmp_path / "nominal.mcap"))
    errors = [np.abs(sim.position - real.position).max() for sim in (like, nominal)]
    assert errors[0] < errors[1] / 8
    assert diagnose([nominal], [real]).dominant_gap != "none"


def test_estimates_keep_updating_and_a_lasting_change_is_drift():
    new = Plant(0.02, 1.0, 0.06, 25.0)
    worn, watch, seen = replace(new, backlash_rad=0.02), DriftWatch(), []
    for seed, plant in enumerate([new, new, worn, new, worn, worn]):
        watch.update(run(plant, seed=seed, duration_s=5))
        seen.append([drift.evidence.quantity.gap for drift in watch.drifts])
    assert seen == [[], [], [], [], [], ["actuator"]]
    assert watch.estimates["joint"]["backlash_rad"] == pytest.approx(0.02, abs=0.003)
