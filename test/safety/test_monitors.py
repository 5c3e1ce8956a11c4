import numpy as np
import pytest
from support.files import deployment
from support.policy_side import TERMS, PolicySide, watching
from support.rig import MS, Rig

from benchmarks._bags import image
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.safety.causes import likely_cause
from sim2real_bridge.safety.excursions import Excursions, Finding

TRAINED = {
    "joints": ["a", "b", "c"],
    "inputs.obs.statistics": {"mean": [0.9, -0.6, 0.2], "std": 0.03},
}
GREY = {
    "term": "image",
    "width": 4,
    "height": 4,
    "resize": "stretch",
    "layout": "HWC",
    "dtype": "float32",
}


def frame(side, seed, level=120, time_ns=None):
    noise = np.random.default_rng(seed).integers(-5, 5, (8, 8, 3))
    side.receive(image((level + noise).astype(np.uint8), "rgb8", time_ns or side.now_ns))


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        (np.degrees([0.9, -0.6, 0.2]), "degrees for radians."),
        ([0.9, 0.6, 0.2], "a flipped sign in 'b'."),
        ([0.2, -0.6, 0.9], "'a' and 'c' swapped."),
        ([0.2, 0.9, -0.6], "the order shifted by one."),
    ],
)
def test_an_excursion_blocks_arming_and_names_its_likely_cause(tmp_path, position, cause):
    side = PolicySide(deployment(tmp_path, TRAINED))
    side.observe(position, epoch=0)
    assert f"Likely cause: {cause}" in side.problem


def test_no_cause_is_made_up_for_a_pose_that_is_merely_unusual(tmp_path):
    side = PolicySide(deployment(tmp_path, TRAINED))
    side.observe([0.5, -0.6, 0.2], epoch=0)
    assert "'a' is 0.5, and training allows 0.72 to 1.08" in side.problem
    assert "Likely cause" not in side.problem


def test_no_swap_is_looked_for_among_very_many_values():
    centre = np.arange(201.0)
    values, labels = centre[::-1], [str(value) for value in centre]
    assert (
        likely_cause(values[1:], centre[:-1], np.ones(200), labels[1:], {}) == "the order reversed"
    )
    assert likely_cause(values, centre, np.ones(201), labels, {}) is None


def test_an_excursion_that_has_not_worn_off_counts_again_though_it_is_no_longer_reported():
    excursions, finding = Excursions(5000 * MS, 1000 * MS), Finding("s", "range", "far")
    seconds = [[finding]] * 5 + [[]] * 2 + [[finding]] * 3
    judged = [excursions.judge(found, 1000 * MS * s, True) for s, found in enumerate(seconds)]
    assert (judged[6], judged[8], judged[9]) == (([], []), ([], ["far"]), (["far"], []))


@pytest.mark.parametrize(("position", "far"), [(1.5, False), (1.501, True)])
def test_a_joint_far_outside_its_limits(tmp_path, position, far):
    side = PolicySide(deployment(tmp_path))
    side.observe([position, 0.0], epoch=0)
    assert ("far outside its limits" in side.problem) == far


def test_a_depth_image_without_a_single_return(tmp_path):
    depth = {"term": "depth", "width": 4, "height": 4, "resize": "stretch", "layout": "HWC"}
    side = watching(tmp_path, "image", depth | {"invalid": 0.0})
    side.receive(image(np.full((8, 8), np.nan, np.float32), "32FC1", side.now_ns))
    side.observe(epoch=0)
    assert "has no valid depth" in side.problem


@pytest.mark.parametrize(
    ("xyzw", "acceleration", "words"),
    [
        ([0, 0, 0, 1], [0, 0, 9.81], ""),
        ([0, 0, 0, 1], None, ""),
        ([1, 0, 0, 0], [0, 0, 9.81], "the quaternion written w first"),
        ([0, 0, 0, 1], [0, 9.81, 0], "axes that differ between them"),
    ],
)
def test_an_imu_whose_parts_disagree_about_which_way_is_up(tmp_path, xyzw, acceleration, words):
    side = watching(tmp_path, "imu", {"term": "projected_gravity", "frame": "base_link"})
    absent = {"linear_acceleration_covariance": np.array([-1.0] + [0.0] * 8)}
    parts = {"linear_acceleration": acceleration} if acceleration else absent
    side.publish("sensor_msgs/Imu", "base_link", orientation=xyzw, **parts)
    side.observe(epoch=0)
    assert (bool(side.problem), words in side.problem) == (bool(words), True)


def test_an_imu_that_starts_to_report_more_is_checked_again(tmp_path):
    side = watching(tmp_path, "imu", {"term": "projected_gravity", "frame": "base_link"})
    absent = {"linear_acceleration_covariance": np.array([-1.0] + [0.0] * 8)}
    for parts in (absent, {"linear_acceleration": [0, 9.81, 0]}):
        side.publish("sensor_msgs/Imu", "base_link", orientation=[0, 0, 0, 1], **parts)
        side.observe(epoch=0)
    assert "which way is up" in side.problem


def test_a_brief_excursion_is_reported_and_a_sustained_one_stops_the_policy(tmp_path):
    side, usual, unusual = (
        PolicySide(deployment(tmp_path, TRAINED)),
        [0.9, -0.6, 0.2],
        [0.5, -0.6, 0.2],
    )
    assert all(side.observe(unusual) for _ in range(25))
    assert "out of distribution" in side.normalizer.warnings[0]
    assert all(side.observe(usual) for _ in range(101))
    assert side.normalizer.warnings == []
    assert [bool(side.observe(unusual)) for _ in range(26)][-2:] == [True, False]
    assert "out of distribution" in side.problem


@pytest.mark.parametrize(("value", "stops"), [(1.5, False), (500.0, True)])
def test_saturation_is_a_warning_until_it_is_gross(tmp_path, value, stops):
    side = watching(tmp_path, "point", {"term": "point", "frame": "base_link", "clip": [-1, 1]})
    side.publish("geometry_msgs/PointStamped", "base_link", point=[value, 0, 0])
    side.observe(epoch=0)
    assert "is saturated" in (side.problem if stops else side.normalizer.warnings[0])
    assert ("millimetres for metres" in side.problem) == stops


@pytest.mark.parametrize(
    ("level", "words"), [(120, None), (60, None), (30, "underexposed"), (230, "overexposed")]
)
def test_exposure_far_from_training(tmp_path, level, words):
    side = watching(
        tmp_path, "image", GREY, contract={"inputs.obs.statistics": {"mean": 0.47, "std": 0.2}}
    )
    frame(side, 0, level)
    side.observe(epoch=0)
    assert words in side.problem if words else side.problem == ""


@pytest.mark.parametrize("moves", [False, True])
def test_identical_frames_are_a_fault_once_the_robot_has_moved(tmp_path, moves):
    side = watching(tmp_path, "image", GREY)
    for step in range(55):
        frame(side, 0)
        side.observe([0.01 * step * moves, 0], epoch=0)
    assert ("is frozen" in side.problem, bool(side.normalizer.warnings)) == (moves, not moves)


@pytest.mark.parametrize(("every", "serious"), [(2, False), (4, True)])
def test_a_slow_source(tmp_path, every, serious):
    side = watching(tmp_path, {"type": "image", "rate_hz": 40}, GREY)
    for step in range(40):
        if step % every == 0:
            frame(side, step)
        side.observe(epoch=0)
    assert f"arrives at {50 / every:.1f} Hz" in (
        side.problem if serious else side.normalizer.warnings[0]
    )


@pytest.mark.parametrize("republished", [False, True])
def test_f19_a_frozen_camera(tmp_path, republished):
    side = watching(
        tmp_path, "image", GREY, parameters={"sources.s": {"max_age_s": 0.2, "topic": "/cam"}}
    )
    taken_ns, rig = side.now_ns, Rig(deployment(tmp_path))
    frame(side, 0)
    side.now_ns -= 10 * MS
    usable = {}
    for _ in range(13):
        if republished:
            frame(side, 0, time_ns=taken_ns)
        observation = side.observe()
        usable[(side.now_ns - taken_ns) // MS] = observation is not None
    assert (usable[150], usable[250]) == (True, False)
    assert "'/cam' is stale: its newest reading is 0.250 s old" in side.problem
    rig.arm()
    rig.relay.on_verdict("observation_normalizer", side.normalizer.problems, rig.now_ns)
    rig.run(0.5, target=[0.5, 0.5])  # with good verdicts again
    assert (rig.state, rig.sent) == ("fault", 0)


@pytest.mark.parametrize(
    ("now_s", "stamp_s", "words"),
    [(1.8e9, 42.0, "use_sim_time"), (42.0, 1.8e9, "use_sim_time"), (42.0, 42.4, "Remove the skew")],
)
def test_f21_two_clocks(tmp_path, now_s, stamp_s, words):
    normalizer = PolicySide(deployment(tmp_path)).normalizer
    normalizer.sensors.joints.add(JointReading(round(stamp_s * 1e9), ["a", "b"], [0, 0]))
    assert normalizer.step(round(now_s * 1e9)) is None
    assert words in normalizer.problems[0]


@pytest.mark.parametrize(("before_ms", "after_ms"), [(120_000, 100), (800, 0)])
def test_f22_a_clock_reset_disarms_and_clears_the_samples(tmp_path, before_ms, after_ms):
    side = watching(tmp_path, "point", {"term": "point", "frame": "base_link"})
    side.now_ns = before_ms * MS
    side.publish("geometry_msgs/PointStamped", "optical", point=[0, 0, 1])
    assert side.observe().epoch == 1
    assert side.normalizer.step(after_ms * MS) is None
    assert "Nothing has arrived" in side.problem
    side.now_ns = (after_ms + 1) * MS
    side.publish("geometry_msgs/PointStamped", "optical", point=[0, 0, 1])
    assert side.observe(epoch=0).epoch == 0

    rig = Rig(deployment(tmp_path, {TERMS: [{"term": "joint_position"}]}))
    rig.step(before_ms * MS - rig.now_ns)
    rig.run(0.2)
    assert rig.arm()
    rig.send([[0.5, 0.5]] * 50)
    rig.step(after_ms * MS - rig.now_ns)
    rig.run(0.3)
    assert (rig.state, rig.cause, rig.sent) == ("fault", "clock", 0)


def test_f22_a_pause_consumes_no_rows_and_causes_no_burst(tmp_path):
    ends = []
    for calls_while_paused in (0, 250):
        rig = Rig(deployment(tmp_path))
        rig.arm()
        rig.send(np.linspace([0, 0], [0.5, 0.5], 50))
        rig.run(0.2)
        for _ in range(calls_while_paused):
            rig.step(0)
        rig.run(0.2)
        ends.append((rig.sent, *rig.position))
    assert ends[0] == ends[1]
    assert ends[0][1] > 0.1
