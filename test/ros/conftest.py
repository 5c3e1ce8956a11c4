import os
from pathlib import Path

import pytest
from support.pauses import blame_pauses


def pytest_collection_modifyitems(items):
    for item in items:
        if "ros2_control" in item.fixturenames:
            item.add_marker(pytest.mark.flaky(reruns=3, only_rerun="MachinePausedError"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """The real controller runs on the wall clock, and a virtual machine can pause under it.

    The bridge then rightly stops the arm. Only a failure during such a pause is tried again.
    """
    if "ros2_control" not in item.fixturenames:
        return (yield)
    with blame_pauses():
        return (yield)


@pytest.fixture
def graph(tmp_path, monkeypatch):
    """A ROS graph on loopback, in a domain of its own."""
    pytest.importorskip("sim2real_bridge.msg", reason="needs ROS: run it with `make test`")
    from rclpy import get_rmw_implementation_identifier

    from benchmarks._graph import Graph
    from sim2real_bridge.nodes.launching import keep_on_loopback

    environment = dict(os.environ)
    keep_on_loopback(environment, get_rmw_implementation_identifier())
    for name in os.environ.keys() - environment.keys():
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    graph = Graph(tmp_path)
    yield graph
    graph.close()
    for process in graph.processes:
        print(process.output)


@pytest.fixture
def watch(graph):
    from support.graph import Watch

    return Watch(graph)


@pytest.fixture
def ros2_control(graph):
    from ament_index_python.packages import get_packages_with_prefixes

    prefix = get_packages_with_prefixes().get("controller_manager", "")
    if not Path(prefix, "lib/controller_manager/ros2_control_node").exists():
        pytest.skip("needs ros2_control_node, from a full ROS install")
