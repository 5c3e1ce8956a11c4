"""The recorder and the drift monitor, beside the real nodes."""

import signal

import numpy as np
import pytest
from support.files import ROOT, demo_with, write_yaml
from support.traces import record

from benchmarks._chain_arm import write_files
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.gap.diagnosis import diagnose
from sim2real_bridge.gap.replay import replay
from sim2real_bridge.gap.twin import closed_loop_twin
from sim2real_bridge.trace.loading import load_trace


def test_the_graph_records_what_the_simulation_does(graph):
    params_file = demo_with(graph.folder, {"sim.dead_band_rad": 0.002, "task.tolerance_m": 0.03})
    demo = graph.launch("demo", params_file=params_file, goals=1, record="runs", namespace="left")
    assert demo.wait() == 0
    (file,) = (graph.folder / "runs").iterdir()
    real = load_trace(file, everything=True)
    assert (real.success, real.notes) == (True, [])
    sim = load_trace(record(graph.folder / "sim.mcap"), everything=True)
    assert (
        real.topics.keys() - {"/tf", "/tf_static", "/trajectory_relay/tuning"} == sim.topics.keys()
    )
    assert "actuator" in [finding.gap for finding in diagnose([sim], [real]).found]
    again = replay(real, load_deployment(None, params_file), 0.05, lambda _: None).summary()
    assert again["stages"]["action"]["compared"] > 20
    assert again["stages"]["action"]["parts_at_s"] is None


def test_a_drift_is_published_and_a_killed_recorder_leaves_its_trace(graph, watch):
    stronger = {"demo_base": {"gain": {"value": 1.2, "low": 1.19, "high": 1.21}}}
    write_yaml(graph.folder / "identified.yaml", {"format": 1, "joints": stronger})
    settings = {"drift.watch": True, "drift.window_s": 2.0, "robot.identified": "identified.yaml"}
    params_file = demo_with(graph.folder, settings)
    demo = graph.launch("demo", params_file=params_file, goals=0, record="runs")

    def warnings():
        own = [s for d in watch.diagnostics for s in d.status if s.name == "drift_monitor"]
        return [status for status in own if status.level == status.WARN]

    warning = graph.until(warnings, "a drift")[0]
    assert "Gain of demo_base: 120 % when identified" in warning.message
    assert abs(next(float(v.value) for v in warning.values if v.key == "demo_base.gain") - 1) < 0.02
    killed_s = watch.now_s
    demo.child("recorder").send_signal(signal.SIGKILL)
    trace = load_trace(next((graph.folder / "runs").iterdir()))
    assert "cut short" in trace.notes[0]
    assert trace.start_ns * 1e-9 + trace.time_s[-1] > killed_s - 1.0


def test_a_run_that_is_to_be_recorded_waits_for_the_recorder(graph, watch):
    from benchmarks._graph import POLICY_SIDE

    params_file = write_files(graph.folder, 2, 20, parameters={"record.folder": "runs"})
    for name in ("sim_robot", POLICY_SIDE, "trajectory_relay"):
        graph.run(name, params_file, "-p", "use_sim_time:=true")
    graph.until(lambda: watch.status and "recorder" in "".join(watch.status.blockers), "a blocker")
    assert not graph.call("trajectory_relay/arm").success
    graph.run("recorder", params_file, "-p", "use_sim_time:=true")
    graph.arm()
    graph.until(lambda: list(graph.folder.glob("runs/*.mcap")), "its trace")


def recorded(graph, watch, launch_file, params_file, before=lambda: None):
    """Some seconds of a run that the operator arms, stops and labels."""
    from std_srvs.srv import SetBool

    launch = graph.launch(launch_file, params_file=params_file, record="runs")
    before()
    graph.arm()
    end_s = (
        graph.until(lambda: watch.status.state == "running" and watch.status.stamp, "a run").sec + 4
    )
    graph.until(lambda: watch.status.stamp.sec >= end_s or watch.status.cause, "its end")
    graph.call("trajectory_relay/stop")
    watch.until_state("idle")
    assert graph.call("recorder/label", SetBool, data=True).success
    launch.close()
    (file,) = (graph.folder / "runs").iterdir()
    trace = load_trace(file, everything=True)
    assert (trace.success, trace.termination, trace.notes) == (True, "requested", [])
    return trace


def replayed(trace, params_file, tolerance=0.05, **settings):
    deployment = load_deployment(None, params_file, settings)
    return replay(trace, deployment, tolerance, lambda _: None).summary()


@pytest.mark.usefixtures("ros2_control")
def test_what_was_tuned_on_the_real_controller_is_replayed(graph, watch):
    params_file = write_files(graph.folder, 2, 20)

    def slow_down():
        assert graph.set_parameter("motion.speed_scale", 0.5).successful
        graph.arm("trajectory_relay/arm_reduced")
        watch.follow(1.0)

    real = recorded(graph, watch, "mock_hardware", params_file, slow_down)
    assert (real.run.robot, real.tunings[-1][1]) == ("real", {"motion.speed_scale": 0.5})
    assert [stage for _, stage in real.stages] == ["reduced", "full"]
    assert replayed(real, params_file)["first_difference"] is None
    assert replayed(real, params_file, **{"motion.speed_scale": 0.1})["first_difference"]
    twin = closed_loop_twin(real, load_deployment(None, params_file), lambda _: None)
    travels = [np.abs(np.diff(run.position, axis=0)).sum() for run in (twin, real)]
    assert travels[0] == pytest.approx(travels[1], rel=0.15)
    assert "motion.speed_scale to 0.5" in " ".join(diagnose([twin], [real]).notes)


@pytest.mark.long
def test_sampled_outputs_are_recorded_as_one_command(graph, watch):
    outputs = {"outputs.a.type": "forward_position", "outputs.a.joints": ["j1"]}
    outputs["outputs.b.type"] = "joint_trajectory"
    params_file = write_files(graph.folder, 2, 20, parameters=outputs)
    trace = recorded(graph, watch, "demo", params_file)
    assert np.ptp(trace.position, axis=0).min() > 0.7
    assert np.median(np.abs(trace.command.at(trace.time_s) - trace.position), 0).max() < 0.03
    # A relay that is late for a sample starts that joint again, which no replay repeats.
    commands = replay(trace, load_deployment(None, params_file), 0.05, lambda _: None).stages[-1]
    assert np.median(np.abs(np.subtract(*commands.arrays()[1:])), 0).max() < 0.03


@pytest.mark.long
def test_compliant_joints_are_recorded(graph, watch):
    params_file = ROOT / "examples/push/params.yaml"
    trace = recorded(graph, watch, "demo", params_file)
    assert trace.command.held
    assert replayed(trace, params_file)["stages"]["action"]["compared"] > 100
    sim = load_trace(record(graph.folder / "sim.mcap", params_file, 3.0))
    assert diagnose([sim], [trace]).dominant_gap == "none"


@pytest.mark.long
def test_recorded_pictures_replay(graph):
    text = (ROOT / "config/camera_demo.yaml").read_text()
    (params_file := graph.folder / "params.yaml").write_text(f"{text}    record.images: true\n")
    assert graph.launch("demo", params_file=params_file, goals=1, record="runs").wait() == 0
    trace = load_trace(next((graph.folder / "runs").iterdir()), everything=True)
    stages = replayed(trace, params_file)["stages"]
    assert stages["action"]["compared"] > 20
    assert stages["action"]["parts_at_s"] is None
