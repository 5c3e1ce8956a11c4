"""A few of `make bench NAME=faults`, on each kind of output."""

import pytest


def assert_ends_safely(graph, robot, names):
    from benchmarks._fault_kinds import FAULTS
    from benchmarks._fault_scene import Scene
    from benchmarks.faults import run_scenario

    scene, faults = Scene(graph, robot), {fault.name: fault for fault in FAULTS}
    for name in names:
        result = run_scenario(scene, faults[name])
        assert (name, result["violations"], result["wrong"]) == (name, {}, [])


@pytest.mark.usefixtures("ros2_control")
def test_the_real_controller_is_watched(graph):
    names = ["protective stop", "controller deactivated"]
    assert_ends_safely(graph, "real_controller", names)


@pytest.mark.parametrize("robot", ["four_outputs", "compliant"])
def test_f25_a_relay_that_is_interrupted_first_stops_the_outputs_that_it_feeds(graph, robot):
    assert_ends_safely(
        graph,
        robot,
        ["external stop" if robot == "compliant" else "dead-man released", "relay interrupted"],
    )
