"""The demo's policy behind an openpi server, through the real ROS graph."""

import signal
import threading
from contextlib import closing

import onnxruntime
import pytest
from ruamel.yaml import YAML
from support.files import REMOVE, ROOT, changed, demo_with, write_yaml

from benchmarks._servers import OpenpiServer

EXAMPLE = ROOT / "examples/reach"


def test_f38_f39_a_silent_server_stops_the_arm_for_good_and_does_not_delay_shutdown(graph, watch):
    from geometry_msgs.msg import PointStamped

    pytest.importorskip("openpi_client", reason="needs openpi-client")
    session = onnxruntime.InferenceSession(EXAMPLE / "policy.onnx")
    talking, waiting = threading.Event(), threading.Event()

    def answer(seen):
        if not talking.is_set():
            waiting.set()
            talking.wait()
        return {"actions": session.run(None, {"observation": seen["observation"][None]})[0][0]}

    contract = YAML(typ="safe").load(EXAMPLE / "policy.yaml")
    changes = {
        "backend": "openpi",
        "model": REMOVE,
        "reference.file": str(EXAMPLE / "reference.npz"),
    }
    write_yaml(graph.folder / "policy.yaml", changed(contract, changes))
    with closing(OpenpiServer(answer)) as server:
        try:
            runner = {"endpoint": server.endpoint, "deadline_s": 0.5}
            changes = {"task": REMOVE, "policy": "policy.yaml", "runner": runner}
            changes |= {"guards.action_timeout_s": 10.0, "sources.target.max_age_s": 5.0}
            params_file = demo_with(graph.folder, changes)
            bridge = graph.launch("bridge", params_file=params_file, use_sim_time=True)
            graph.run("sim_robot", params_file, "-p", "use_sim_time:=true")
            camera = graph.node.create_publisher(PointStamped, "target", 1)

            def see():
                target = PointStamped(header=watch.state().header)
                target.header.frame_id = "camera_optical_frame"
                target.point.y, target.point.z = 0.1, 0.9
                camera.publish(target)

            watch.follow(0.1)
            graph.node.create_timer(0.02, see)
            graph.until(waiting.is_set, "the warm-up")
            assert not graph.call("trajectory_relay/arm").success
            talking.set()
            graph.until(lambda: graph.call("trajectory_relay/arm").success, "arming")
            graph.until(lambda: watch.speed > 0.2, "motion")

            talking.clear()
            watch.until_state("fault")
            assert watch.status.cause == "policy"
            assert f"{server.endpoint} did not answer within" in watch.status.reason
            graph.until(lambda: watch.speed == 0, "rest")

            talking.set()
            graph.until(lambda: not watch.status.blockers, "the server's return")
            held = watch.state().reference.positions
            watch.follow(0.5)
            assert (watch.status.state, watch.state().reference.positions) == ("fault", held)

            waiting.clear()
            talking.clear()
            watch.until_blocked_by("did not answer within")
            bridge.signal_all(signal.SIGINT)  # during a warm-up that may take two minutes
            assert bridge.wait() == 0
            assert "escalating" not in bridge.output
            assert "Traceback" not in bridge.output
        finally:
            talking.set()
