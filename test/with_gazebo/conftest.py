import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from ros.conftest import graph, watch  # noqa: F401

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def relay_prefix(tmp_path_factory):
    """An install space in which relay.py is ros_gz_bridge's parameter_bridge."""
    gazebo, prefix = Path(os.environ["SIM2REAL_GAZEBO"]), tmp_path_factory.mktemp("relay")
    environment = {k: v for k, v in os.environ.items() if k != "LD_LIBRARY_PATH"}
    includes = [f"-I{folder}" for folder in [gazebo / "include", *gazebo.glob("include/gz/*")]]
    libraries = [f"-L{gazebo}/lib", f"-Wl,-rpath,{gazebo}/lib", "-lgz-transport13"]
    protos = gazebo / "share/gz/gz-msgs10/protos"
    types = ["clock", "model", "double", "image", "camera_info", "pointcloud_packed"]
    for command in (
        ["g++", "-std=c++17", *includes, HERE / "pipe.cc", *libraries, "-o", "pipe"],
        [gazebo / "bin/protoc", f"-I{protos}", "--include_imports", "-otypes"]
        + [f"gz/msgs/{name}.proto" for name in types],
    ):
        subprocess.run(command, cwd=prefix, env=environment, check=True)
    script = f'#!/bin/sh\nexec {sys.executable} {HERE}/relay.py "$@"'
    for name, text in {
        "share/ament_index/resource_index/packages/ros_gz_bridge": "",
        "lib/ros_gz_bridge/parameter_bridge": script,
    }.items():
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).write_text(text)
        (prefix / name).chmod(0o755)
    return prefix


@pytest.fixture
def gazebo(graph, relay_prefix):  # noqa: F811
    graph.environment |= {
        "AMENT_PREFIX_PATH": f"{relay_prefix}:{graph.environment['AMENT_PREFIX_PATH']}",
        "SIM2REAL_GAZEBO_RELAY": str(relay_prefix),
        "GZ_PARTITION": uuid.uuid4().hex,
        "GZ_IP": "127.0.0.1",
    }
    return graph
