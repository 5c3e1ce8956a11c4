"""isaac.launch.py, against sim_robot with Isaac Sim's topics, tick and frames."""

import time

from ruamel.yaml import YAML
from support.files import DEMO_PARAMS, ROOT, changed, write_parameters


def test_a_camera_on_the_wrong_clock_then_a_goal_then_stop_and_play(graph, watch):
    from sensor_msgs.msg import CameraInfo, Image

    from sim2real_bridge.nodes.messages import time_message

    isaac, demo = (
        YAML(typ="safe").load(ROOT / f"config/{name}.yaml")["/**"]["ros__parameters"]
        for name in ("isaac", "camera_demo")
    )
    changes = {"sim.step_s": 1 / 60, "task": demo["task"], "task.goals": 0}
    changes["sources"] = {"camera": {"topic": "rendered/rgb"}}
    stage = write_parameters(graph.folder / "stage.yaml", changed(isaac, changes))
    uses_system_time = True

    def label(message, publisher):
        message.header.frame_id = "sim_camera"
        if uses_system_time:
            message.header.stamp = time_message(time.time_ns())
        publisher.publish(message)

    for kind, topic in ((Image, "rgb"), (CameraInfo, "camera_info")):
        out = graph.node.create_publisher(kind, topic, 10)
        graph.node.create_subscription(kind, f"rendered/{topic}", lambda m, o=out: label(m, o), 1)
    robot, task = (
        graph.run(n, stage, "-p", "use_sim_time:=true") for n in ("sim_robot", "reach_task")
    )
    graph.launch("isaac")
    watch.until_blocked_by("'rgb' is on another clock")
    uses_system_time = False
    watch.until_state("running")
    graph.until(lambda: " held, within" in task.output or watch.status.cause, "a goal")
    assert watch.status.state == "running"

    robot.close()
    graph.run("sim_robot", stage, "-p", "use_sim_time:=true")
    watch.until_state("fault")
    assert watch.status.cause == "clock"
    graph.arm()


def test_a_file_for_a_trajectory_controller_is_refused(graph):
    launch = graph.launch("isaac", params_file=DEMO_PARAMS)
    assert launch.wait() != 0
    assert "Isaac Sim takes a joint_state output" in launch.output
