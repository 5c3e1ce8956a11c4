import math
import re

import pytest
from support.files import REMOVE, deployment, write_deployment, write_yaml

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.tuning import Tuning


@pytest.fixture
def tuning(tmp_path):
    motor = {"derate_c": 60.0, "max_c": 80.0}
    return Tuning(deployment(tmp_path, parameters={"limits.b.velocity": 0.5, "thermal.a": motor}))


def test_f42_whole_numbers_are_read_as_doubles_and_booleans_are_not(tmp_path):
    rate_hz = deployment(tmp_path, parameters={"motion.rate_hz": 50}).parameters.motion.rate_hz
    assert (rate_hz, type(rate_hz)) == (50.0, float)
    assert deployment(tmp_path, {"default_position": [1, 0.5]}).contract.default_pose()[0] == 1.0
    with pytest.raises(FileError, match=r"limits\.all\.velocity: "):
        deployment(tmp_path, parameters={"limits.all.velocity": True})


def test_f43_a_file_for_another_node_or_with_a_misspelt_key_arms_nothing(tmp_path):
    write_deployment(tmp_path)
    other = {"bridge": {"ros__parameters": {"policy": "policy.yaml"}}}
    with pytest.raises(FileError, match=r"/\*\*"):
        load_deployment(None, write_yaml(tmp_path / "other.yaml", other), namespace="/left")
    with pytest.raises(FileError, match=r"limits\.all\.velocty: unknown key.*'velocity'"):
        deployment(tmp_path, parameters={"limits.all.velocty": 0.2})
    with pytest.raises(FileError, match="missing"):
        deployment(tmp_path, parameters={"limits": REMOVE})


@pytest.mark.parametrize("speed", [0.3, 0.5])
def test_f44_one_joint_s_limit_is_a_scalar_that_can_be_lowered_and_restored(tuning, speed):
    assert tuning.apply({"limits.b.velocity": speed}).limits.velocity.tolist() == [2.5, speed]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"limits.b.velocity": 0.5001}, "0.5001 is outside 0.001 to 0.5"),
        ({"limits.b.velocity": math.nan}, "nan is outside"),
        ({"limits.b.velocity": "fast"}, "limits.b.velocity: "),
        ({"limits.a.min_position": -1.001}, "is outside -1 to 1"),
        ({"limits.a.min_position": 0.5, "limits.a.max_position": 0.4}, "limits.a"),
        ({"thermal.a.max_c": 80.1}, "is outside 20 to 80"),
        ({"thermal.a.max_c": 50.0}, "must lie between"),
        ({"motion.speed_scale": 1.01}, "is outside 0.05 to 1"),
        ({"robot.controller": "other"}, "cannot change while the bridge runs"),
    ],
)
def test_f44_a_refusal_gives_its_reason(tuning, change, words):
    with pytest.raises(FileError, match=re.escape(words)):
        tuning.apply(change)


def test_f45_every_slider_is_described_and_finite(tuning):
    assert {"motion.blend_s", "latency.actuator_s", "guards.stall_rad"} < tuning.tunables.keys()
    for slider in tuning.tunables.values():
        assert slider.description
        assert -math.inf < slider.lowest <= slider.value <= slider.highest < math.inf
    assert tuning.apply({"motion.speed_scale": 0.37}).parameters.motion.speed_scale == 0.37
