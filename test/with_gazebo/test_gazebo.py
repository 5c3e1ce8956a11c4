"""gazebo.launch.py against a real Gazebo server."""

from support.files import REMOVE, ROOT, changed, save_model, write_parameters, write_yaml


def start(graph, **arguments):
    """At half speed, which two cores can keep up with."""
    world = (ROOT / "examples/gazebo/world.sdf").read_text()
    (graph.folder / "world.sdf").write_text(world.replace("time_factor>1<", "time_factor>0.5<"))
    return graph.launch("gazebo", world=graph.folder / "world.sdf", **arguments)


def control(graph, request):
    words = "gz service -s /world/demo/control --timeout 20000 --reqtype gz.msgs.WorldControl"
    call = graph.start(*words.split(), "--reptype", "gz.msgs.Boolean", "--req", request)
    graph.until(lambda: call.popen.poll() is not None, "Gazebo's answer")
    assert "true" in call.output


def test_the_demo_policy_reaches_its_targets(gazebo):
    launch = start(gazebo, goals=5)
    gazebo.until(lambda: "running: armed" in launch.output or launch.popen.poll(), "arming")
    assert (launch.wait(), "5 of 5 goals held" in launch.output) == (0, True)


def test_a_pause_is_no_fault_and_after_a_reset_it_can_be_armed_again(gazebo, watch):
    launch = start(gazebo)

    def until_another_goal_is_held():
        held = launch.output.count(" held, within")
        gazebo.until(lambda: launch.output.count(" held, within") > held, "a goal")

    until_another_goal_is_held()
    control(gazebo, "pause: true")
    gazebo.spin(0.5)
    paused = watch.status.stamp
    gazebo.spin(2.0)
    assert (watch.status.stamp, watch.status.state) == (paused, "running")
    control(gazebo, "pause: false")
    until_another_goal_is_held()
    assert watch.status.state == "running"

    control(gazebo, "reset: {all: true}")
    watch.until_state("fault")
    assert watch.status.cause == "clock"
    gazebo.arm()
    until_another_goal_is_held()


def seeing_points(folder, binding):
    """The demo's files, with a policy that takes the camera's cloud."""
    from onnx import helper
    from ruamel.yaml import YAML

    contract = YAML(typ="safe").load(ROOT / "examples/reach/policy.yaml")
    term = {"term": "points", "source": "cloud", "frame": "base_link", "count": 2}
    changes = {
        "sources": {"cloud": contract["sources"]["target"] | {"type": "point_cloud"}},
        "inputs": {"points": {"normalization": "none", "terms": [term]}},
        "action": {"output": "action", "mode": "offset_from_default", "scale": 0.0},
        "reference": REMOVE,
    }
    write_yaml(folder / "policy.yaml", changed(contract, changes))
    flatten = helper.make_node("Flatten", ["points"], ["action"])
    save_model(folder / "policy.onnx", [flatten], {"points": [1, 2, 3]}, {"action": [1, 6]})
    values = YAML(typ="safe").load(ROOT / "config/gazebo.yaml")["/**"]["ros__parameters"]
    cloud = {"topic": "camera/points", "max_age_s": 1.0} | binding
    changes = {"policy": "policy.yaml", "sources": {"cloud": cloud}, "task": REMOVE}
    return write_parameters(folder / "params.yaml", changed(values, changes))


def test_the_cloud_s_x_forward_axes_are_caught_under_its_optical_label(gazebo, watch):
    start(gazebo, params_file=seeing_points(gazebo.folder, {}))
    watch.until_blocked_by("body axes under an optical label")
    corrected = seeing_points(gazebo.folder, {"data_axes": "body"})
    for process in gazebo.processes:
        process.close()
    start(gazebo, params_file=corrected)
    gazebo.arm()
