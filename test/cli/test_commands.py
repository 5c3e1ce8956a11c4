import json
import os
import shutil
import subprocess
import sys

import pytest
from support.files import DEMO_PARAMS, ROOT

MAIN = "from sim2real_bridge.cli.main import main; main()"


def sim2real(*words, cwd, source=ROOT):
    """Runs without ROS on the path."""
    return subprocess.run(
        [sys.executable, "-c", MAIN, *map(str, words)],
        cwd=cwd,
        env={"PYTHONPATH": os.pathsep.join([str(source), *_dependencies()]), "HOME": str(cwd)},
        capture_output=True,
        text=True,
        check=False,
    )


def _dependencies():
    return [path for path in sys.path if path.startswith(sys.prefix)]


def test_the_wheel_runs_the_demo_from_any_folder_without_ros(tmp_path):
    # In this order, since looking for pip breaks a later import of setuptools before Python 3.12.
    pytest.importorskip("setuptools", "77", "needs a setuptools that builds it without a network")
    pytest.importorskip("pip")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*"))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--no-index", "--target", tmp_path / "site", source], check=True)
    shutil.rmtree(source)
    assert (tmp_path / "site/bin/sim2real").exists()
    result = sim2real("demo", "--json", cwd=tmp_path, source=tmp_path / "site")
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["held"], summary["raw"]["within_limits"]) == (0, 5, False)
    assert (tmp_path / "sim2real_demo.png").read_bytes().startswith(b"\x89PNG")


def test_run_takes_a_constant_source_and_overrides(tmp_path):
    result = sim2real(
        *("run", ROOT / "examples/reach/policy.yaml", "--params-file", DEMO_PARAMS, "--json"),
        *("--source", "target=camera_optical_frame:0,0.1,0.9", "--duration", "2"),
        *("--set", "limits.all.velocity=0.5"),
        cwd=tmp_path,
    )
    assert result.returncode == 0
    assert 0.3 < json.loads(result.stdout)["peak_velocity"] <= 0.5


def test_a_failed_task_exits_with_1(tmp_path):
    result = sim2real(
        "run", "--params", DEMO_PARAMS, "--set", "task.tolerance_m=1e-6", cwd=tmp_path
    )
    assert result.returncode == 1
    assert "FAILED" in result.stdout


def test_a_bad_file_gives_one_line_and_exits_with_2(tmp_path):
    result = sim2real("run", "missing.yaml", "--params-file", DEMO_PARAMS, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert "missing.yaml: cannot be read" in result.stderr
