import itertools
import os
from pathlib import Path

import pytest
from support.pauses import blame_pauses

DOMAINS = itertools.count(os.getpid())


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
    from support.graph import Graph

    if os.environ.get("ROS_DISTRO") == "humble":
        monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.delenv("ROS_STATIC_PEERS", raising=False)
    graph = Graph(tmp_path, domain=215 + next(DOMAINS) % 17)
    yield graph
    graph.close()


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
