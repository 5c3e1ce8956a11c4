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


def test_from_rest_a_chunk_starts_at_its_first_row():
    plan = timeline()
    plan.add(chunk(0), 7 * STEP_NS, AT_REST)
    assert plan.preview(7 * STEP_NS)[0, 0] == pytest.approx(0.50)


def test_rows_that_fell_due_while_others_ran_are_skipped():
    plan = timeline()
    plan.add(chunk(0), 0, AT_REST)
    plan.add(chunk(2), 5 * STEP_NS, AT_REST)
    assert plan.preview(5 * STEP_NS)[0, 0] == pytest.approx(0.56)


def test_after_running_dry_only_executed_time_is_skipped():
    plan = timeline()
    plan.add(chunk(0), 0, AT_REST)
    assert not plan.is_dry(9 * STEP_NS)
    assert plan.is_dry(10 * STEP_NS)
    plan.add(chunk(7), 30 * STEP_NS, AT_REST)
    assert plan.preview(30 * STEP_NS)[0, 0] == pytest.approx(0.54)


def test_a_chunk_that_is_wholly_late_changes_nothing():
    plan = timeline()
    plan.add(chunk(0), 0, AT_REST)
    assert not plan.add(chunk(1, RAMP[:3] + 1), 6 * STEP_NS, AT_REST)
    assert plan.preview(6 * STEP_NS)[0, 0] == pytest.approx(0.62)


def test_a_new_chunk_fades_in():
    plan = timeline(blend_steps=4)
    plan.add(chunk(0, np.full((10, 1), 0.5)), 0, AT_REST)
    plan.add(chunk(1, np.full((10, 1), 0.9)), STEP_NS, AT_REST)
    np.testing.assert_allclose(plan.preview(STEP_NS)[:, 0], [0.6, 0.7, 0.8, 0.9, 0.9])


def test_a_jump_in_the_last_row_is_not_extrapolated():
    plan = timeline()
    plan.add(chunk(0, np.array([[0.5], [0.5], [0.9]])), 0, AT_REST)
    assert plan.preview(2 * STEP_NS).max() == pytest.approx(0.9)
