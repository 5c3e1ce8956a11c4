"""The recorder and the drift monitor, beside the real nodes."""

import signal

from support.files import demo_with
from support.traces import record

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.gap.diagnosis import diagnose
from sim2real_bridge.gap.replay import replay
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


def test_estimates_are_published_and_a_killed_recorder_leaves_its_trace(graph, watch):
    params_file = demo_with(graph.folder, {"drift.watch": True, "drift.window_s": 2.0})
    demo = graph.launch("demo", params_file=params_file, goals=0, record="runs")

    def estimates():
        own = [s for d in watch.diagnostics for s in d.status if s.name == "drift_monitor"]
        return own and {pair.key: float(pair.value) for pair in own[-1].values}

    assert abs(graph.until(estimates, "estimates")["demo_base.gain"] - 1) < 0.02
    killed_s = watch.now_s
    demo.child("recorder").send_signal(signal.SIGKILL)
    trace = load_trace(next((graph.folder / "runs").iterdir()))
    assert "cut short" in trace.notes[0]
    assert trace.start_ns * 1e-9 + trace.time_s[-1] > killed_s - 1.0
