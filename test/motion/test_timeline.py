import numpy as np
import pytest

from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.motion.timeline import Timeline

STEP_NS = 100_000_000
RAMP = 0.50 + 0.02 * np.arange(10)[:, None]
AT_REST = Spline(0, STEP_NS, np.array([[0.5]]))


def chunk(stamp_steps, rows=RAMP):
    return ActionChunk(1, 0, stamp_steps * STEP_NS, STEP_NS, ["a"], rows)


def timeline(blend_steps=0):
    return Timeline(STEP_NS, blend_steps * STEP_NS, preview_steps=5, start_ns=0)


def test_f15_from_rest_a_chunk_starts_at_its_first_row():
    plan = timeline()
    plan.add(chunk(0), 7 * STEP_NS, AT_REST)
    assert plan.preview(7 * STEP_NS)[0, 0] == pytest.approx(0.50)


def test_f15_rows_that_fell_due_while_others_ran_are_skipped():
    plan = timeline()
    plan.add(chunk(0), 0, AT_REST)
    plan.add(chunk(2), 5 * STEP_NS, AT_REST)
    assert plan.preview(5 * STEP_NS)[0, 0] == pytest.approx(0.56)


def test_f15_after_running_dry_only_executed_time_is_skipped():
    plan = timeline()
    plan.add(chunk(0), 0, AT_REST)
    assert not plan.is_dry(9 * STEP_NS)
    assert plan.is_dry(10 * STEP_NS)
    plan.add(chunk(7), 30 * STEP_NS, AT_REST)
    assert plan.preview(30 * STEP_NS)[0, 0] == pytest.approx(
        0.548
    )  # two rows, and the 40 ms of grace


def test_a_chunk_that_is_wholly_late_changes_nothing():
    plan = timeline()
    plan.add(chunk(0), 0, AT_REST)
    assert not plan.add(chunk(1, RAMP[:3] + 1), 6 * STEP_NS, AT_REST)
    assert plan.preview(6 * STEP_NS)[0, 0] == pytest.approx(0.62)


@pytest.mark.parametrize(
    ("new", "shares"), [(0.501, [0.125, 0.354, 0.650, 1]), (0.9, [1, 1, 1, 1])]
)
def test_a_small_disagreement_fades_in_and_a_change_of_mind_takes_over(new, shares):
    plan = timeline(blend_steps=4)
    plan.add(chunk(0, np.full((10, 1), 0.5)), 0, AT_REST)
    plan.add(chunk(1, np.full((10, 1), new)), STEP_NS, AT_REST)
    np.testing.assert_allclose(
        (plan.preview(STEP_NS)[:4, 0] - 0.5) / (new - 0.5), shares, atol=1e-3
    )


def test_a_gripper_is_neither_blended_nor_anticipated():
    step_ns, rest = 20_000_000, Spline(0, 20_000_000, np.zeros((1, 2)))
    plan = Timeline(step_ns, 10 * step_ns, 5, 0, grippers=np.array([False, True]))
    closing = np.repeat([[0.0], [0.0], [0.04], [0.04], [0.04]], 2, axis=1)
    plan.add(chunk(0, np.zeros((5, 2))), 0, rest)
    plan.add(chunk(0, closing), 0, rest)
    previews = np.array([plan.preview(step * step_ns) for step in range(12)])
    assert previews[:, 0, 1].tolist() == [0.0] * 10 + [0.04] * 2
    assert not previews[:10, :, 1].any()
    assert 0 < previews[8, 0, 0] < 0.04


def test_rows_are_joined_by_a_curve_that_does_not_overshoot_a_jump():
    step_ns, times_s = 20_000_000, np.arange(10) * 0.1
    rows = np.stack([np.sin(3 * times_s), times_s > 0.45], axis=1)
    plan = Timeline(step_ns, 0, 45, 0)
    plan.add(chunk(0, rows), 0, Spline(0, step_ns, np.zeros((1, 2))))
    wave, jump = plan.preview(0).T
    assert np.abs(wave - np.sin(3 * np.arange(45) * 0.02))[5:40].max() < 0.002
    assert (jump.min(), jump.max()) == (0, 1)


def test_a_jump_in_the_last_row_is_not_extrapolated():
    plan = timeline()
    plan.add(chunk(0, np.array([[0.5], [0.5], [0.9]])), 0, AT_REST)
    assert plan.preview(2 * STEP_NS).max() == pytest.approx(0.9)
