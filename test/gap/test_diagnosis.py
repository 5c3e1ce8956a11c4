import json
from dataclasses import replace

import numpy as np
import pytest
from support.files import DEMO_PARAMS, ROOT
from support.traces import PUSH_PARAMS, push, record, write_table
from typer.testing import CliRunner

from benchmarks._chain_arm import write_files
from benchmarks._plants import Plant, commands, times
from sim2real_bridge.cli.main import app
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.gap.diagnosis import diagnose
from sim2real_bridge.gap.pairing import NotComparableError
from sim2real_bridge.gap.replay import replay
from sim2real_bridge.gap.run_sections import margins
from sim2real_bridge.trace.loading import load_trace
from sim2real_bridge.trace.schema import IN_FLIGHT_TOPIC, OBSERVATION_TOPIC


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    return {"push": push(folder / "push.mcap"), "arm": record(folder / "arm.mcap")}


def sim2real(*words):
    result = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("gaps", "gap", "quantity", "real"),
    [
        ({"friction_ratio": 0.35 / 0.6}, "contact", "mean excursion", None),
        ({"command_delay_s": 0.1}, "timing", "delay from command to effect", 0.1),
        ({"sensor_delay_s": 0.03}, "timing", "age", 0.03),
        ({"position_bias_rad": 0.005}, "observation", "offset from the command", -0.005),
        ({"position_noise_rad": 0.001}, "observation", "position noise", 0.001),
        ({"motor_gain": 0.6}, "actuator", "error for a given effort", 1 / 0.6),
        ({"effort_ratio": 0.15}, "actuator", "effort ceiling", None),
        ({"payload_kg": 1.5}, "transition", "effort for the same motion", None),
    ],
)
def test_the_pushing_tasks_gap_is_named_and_measured(files, tmp_path, gaps, gap, quantity, real):
    summary = sim2real("diagnose", files["push"], push(tmp_path / "real.mcap", seed=1, **gaps))
    best = summary["ranking"][0]["evidence"][0]
    assert (summary["dominant_gap"], best["quantity"]) == (gap, quantity)
    assert real is None or abs(best["real"]) == pytest.approx(abs(real), rel=0.2)
    if {"friction_ratio", "command_delay_s"} & gaps.keys():  # either way, the puck settles later
        assert any(note.startswith("puck_position settles at") for note in summary["notes"])


def test_other_noise_is_no_gap_and_another_verdict_is_an_evaluation_gap(files, tmp_path):
    real = push(tmp_path / "real.mcap", seed=1)
    assert sim2real("diagnose", files["push"], real)["dominant_gap"] == "none"
    labels = "--sim-outcome", "success", "--real-outcome", "failure"
    assert sim2real("diagnose", files["push"], real, *labels)["dominant_gap"] == "evaluation"


def test_without_a_task_signal_it_says_that_contact_cannot_be_seen(files, tmp_path):
    real = replace(load_trace(push(tmp_path / "real.mcap", friction_ratio=0.58)), signals={})
    found = diagnose([load_trace(files["push"])], [real])
    assert found.dominant_gap != "contact"
    assert any("No task signal" in line for line in found.cannot_tell)


def test_a_camera_that_has_moved_is_an_observation_gap_from_the_start(files, tmp_path):
    summary = sim2real("diagnose", files["arm"], record(tmp_path / "real.mcap", camera_left_m=0.02))
    assert summary["first_divergence"]["gap"] == "observation"
    assert summary["first_divergence"]["time_s"] == 0
    assert summary["repair"].startswith("Calibrate target, which reads 20 mm off")


def test_runs_of_another_robot_policy_or_goal_are_refused(files, tmp_path):
    arm = load_trace(files["arm"])
    others = {
        "share no joint": load_trace(files["push"]),
        "different models": replace(arm, run=replace(arm.run, model_sha256="0" * 64)),
        "different readings of 'target'": load_trace(record(tmp_path / "other.mcap", seed=1)),
    }
    for words, other in others.items():
        with pytest.raises(NotComparableError, match=words):
            diagnose([arm], [other])
    assert "Compared all the same" in diagnose([arm], [other], anyway=True).notes[0]


@pytest.mark.parametrize(
    "given", [("--params", PUSH_PARAMS), ("--model", ROOT / "examples/push/model.xml")]
)
def test_a_real_run_alone_gets_a_simulated_twin(files, tmp_path, given):
    slippery = push(tmp_path / "real.mcap", friction_ratio=0.58)
    assert sim2real("diagnose", slippery, *given)["dominant_gap"] == "contact"
    assert sim2real("diagnose", files["push"], *given)["dominant_gap"] == "none"


def test_a_twin_is_shown_the_goals_that_the_robot_saw(tmp_path):
    real = record(tmp_path / "real.mcap", seed=7, dead_band_rad=0.01)
    assert sim2real("diagnose", real, "--params", DEMO_PARAMS)["dominant_gap"] == "actuator"


NOMINAL = Plant(0.01, 1.0, 0.06, 25.0)


@pytest.mark.parametrize(
    ("change", "gap"),
    [
        ({}, "none"),
        ({"delay_s": 0.04}, "timing"),
        ({"gain": 0.9}, "actuator"),
        ({"backlash_rad": 0.03}, "actuator"),
        ({"natural_frequency_rad_s": 17.0}, "transition"),
        ({"noise_rad": 0.005}, "observation"),
    ],
)
def test_sets_of_tables_with_positions_alone_are_enough(tmp_path, change, gap):
    for side, plant in (("sim", NOMINAL), ("real", replace(NOMINAL, **change))):
        (tmp_path / side).mkdir()
        for run in range(2):
            time_s = times(5, 100)
            sent = commands("sines", time_s, np.random.default_rng(run))
            trace = plant.trace(time_s, sent, np.random.default_rng([run, len(side)]))
            write_table(tmp_path / side / f"{run}.csv", trace)
    summary = sim2real("diagnose", tmp_path / "sim", tmp_path / "real")
    assert (summary["dominant_gap"], len(summary["pairs"])) == (gap, 2)


def test_the_report_has_the_verdict_first_and_then_every_section(files, tmp_path):
    real = record(tmp_path / "<b>.mcap", command_delay_s=0.04)
    sim2real("diagnose", files["arm"], real, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    parts = ["<h1>Dominant gap: timing", ">Overlaid traces</h2", ">Latency budget</h2"]
    places = [
        page.index(part) for part in (*parts, ">Interventions</h2", ">Margin to the limits</h2")
    ]
    assert places == sorted(places)
    assert "&lt;b&gt;.mcap" in page
    assert "<b>" not in page


def test_the_margins_are_those_of_the_command(tmp_path):
    summary = sim2real(
        "demo",
        "--record",
        tmp_path / "run.mcap",
        "--plot",
        tmp_path / "p.png",
        "--set",
        "task.goals=1",
    )
    left = margins(load_trace(tmp_path / "run.mcap"))
    for kind, limit in (("velocity", 2.5), ("acceleration", 15), ("jerk", 500)):
        assert left[kind][0] == pytest.approx(1 - summary[f"peak_{kind}"] / limit, abs=0.1)


def test_a_replay_is_exact_until_something_is_changed(files):
    for file in files.values():
        stages = sim2real("replay", file)["stages"].values()
        assert all(s["compared"] > 50 and s["largest_difference"] < 1e-3 for s in stages)
    changes = {"robot.prediction=none": "observation", "limits.all.velocity=0.5": "command"}
    for setting, stage in changes.items():
        assert (
            sim2real("replay", files["arm"], "--set", setting)["first_difference"]["stage"] == stage
        )


@pytest.mark.parametrize("late_tick", [False, True])
def test_a_replay_counts_from_the_tick_that_heard_of_the_arming(tmp_path, late_tick):
    deployment = load_deployment(None, params_file := write_files(tmp_path, 2, 20))
    trace = load_trace(record(tmp_path / "run.mcap", params_file, 1.0), everything=True)
    sent, seen = (list(trace.topics[name]) for name in (IN_FLIGHT_TOPIC, OBSERVATION_TOPIC))
    trace.topics.update({IN_FLIGHT_TOPIC: sent, OBSERVATION_TOPIC: seen})
    first = next(index for index, (_, message) in enumerate(seen) if message.epoch)
    sent.insert(0, (seen[first - 1][0] - 1, sent[0][1]))  # it was a whole period on its way
    if late_tick:
        del seen[first - 1]
    action = replay(trace, deployment, 0.05, lambda _: None).summary()["stages"]["action"]
    assert action["compared"] > 30
    assert action["largest_difference"] < 1e-3


def test_a_replay_shows_where_another_policy_acts_differently(files, tmp_path):
    for name in ("policy.yaml", "policy.py"):
        text = (PUSH_PARAMS.parent / name).read_text()
        (tmp_path / name).write_text(text.replace("0.3, 0.04", "0.3, 0.08"))
    first = sim2real("replay", files["push"], tmp_path / "policy.yaml")["first_difference"]
    assert (first["stage"], first["where"]) == ("action", "push_y")
    assert 0.3 < first["parts_at_s"] < 0.6
