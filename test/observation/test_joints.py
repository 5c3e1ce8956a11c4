import numpy as np
import pytest
from support.files import deployment
from support.rig import MS

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.observation.joints import JointBuffer, JointReading

NOW_NS = 1_800_000_000_000 * MS


@pytest.fixture
def buffer(tmp_path):
    return JointBuffer(deployment(tmp_path), ["a", "b"])


def test_joints_are_bound_by_name(buffer):
    buffer.add(JointReading(NOW_NS, ["b", "other", "a"], [0.2, np.nan, 0.1]))
    assert buffer.read(NOW_NS).position.tolist() == [0.1, 0.2]


def test_two_drivers_may_share_the_topic_and_each_must_stay_fresh(buffer):
    buffer.add(JointReading(NOW_NS - 90 * MS, ["a"], [0.1]))
    buffer.add(JointReading(NOW_NS, ["b"], [0.2]))
    assert buffer.read(NOW_NS).position.tolist() == [0.1, 0.2]
    with pytest.raises(SensorError, match="stale"):
        buffer.read(NOW_NS + 11 * MS)


@pytest.mark.parametrize("age_ms", [100, 0, -20])
def test_a_reading_within_its_limits_is_used(buffer, age_ms):
    buffer.add(JointReading(NOW_NS - age_ms * MS, ["a", "b"], [0.1, 0.2]))
    assert buffer.read(NOW_NS).stamp_ns == NOW_NS - age_ms * MS


@pytest.mark.parametrize(
    ("reading", "words"),
    [
        (JointReading(NOW_NS - 101 * MS, ["a", "b"], [0, 0]), "is 0.101 s old"),
        (JointReading(NOW_NS + 21 * MS, ["a", "b"], [0, 0]), "0.021 s in the future"),
        (JointReading(42_000 * MS, ["a", "b"], [0, 0]), "use_sim_time"),
        (JointReading(0, ["a", "b"], [0, 0]), "has no stamp"),
        (JointReading(NOW_NS, ["a", "c"], [0, 0]), "needs joint 'b'"),
        (JointReading(NOW_NS, ["a", "b"], [0, np.nan]), "no finite position for 'b'"),
        (JointReading(NOW_NS, ["a", "b"], [0]), "malformed"),
    ],
)
def test_a_bad_reading_is_refused(buffer, reading, words):
    buffer.add(reading)
    with pytest.raises(SensorError, match=words):
        buffer.read(NOW_NS)
