import itertools
import os
from pathlib import Path

import pytest

DOMAINS = itertools.count(os.getpid())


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
